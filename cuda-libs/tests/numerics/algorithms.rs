//! Sorts, scans, selections, histograms and reductions against the standard library and plain loops.

use std::cmp::Ordering;

use cuda_libs::algorithms::{self, NOWHERE, Number, Reduction};
use cuda_safe::bytemuck::{cast_slice, cast_slice_mut};
use cuda_safe::{BoolBuffer, DeviceBuffer, InPlace, Pod, Result, Stream};
use fastrand::Rng;

use crate::{poisoned, says, scaled, stream};

trait Sample: Number {
    const EXTREMES: &[Self];

    fn of(whole: i32) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The order that the manual states.
    fn order(&self, other: &Self) -> Ordering;
}

macro_rules! samples {
    ($($number:ident: $extremes:expr, $plus:expr, $order:expr;)*) => {$(
        impl Sample for $number {
            const EXTREMES: &[Self] = &$extremes;

            fn of(whole: i32) -> Self {
                whole as Self
            }

            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            fn order(&self, other: &Self) -> Ordering {
                if self == other { Ordering::Equal } else { $order(self, other) }
            }
        }

        mod $number {
            #[test]
            fn agrees_with_plain_loops() -> cuda_safe::Result<()> {
                super::check_all::<core::primitive::$number>()
            }
        }
    )*};
}

samples! {
    i32: [i32::MIN, i32::MAX], i32::wrapping_add, Ord::cmp;
    u32: [0, u32::MAX], u32::wrapping_add, Ord::cmp;
    i64: [i64::MIN, i64::MAX], i64::wrapping_add, Ord::cmp;
    u64: [0, u64::MAX], u64::wrapping_add, Ord::cmp;
    f32: [f32::NEG_INFINITY, f32::INFINITY, f32::NAN, -f32::NAN, -0.0], std::ops::Add::add, f32::total_cmp;
    f64: [f64::NEG_INFINITY, f64::INFINITY, f64::NAN, -f64::NAN, -0.0], std::ops::Add::add, f64::total_cmp;
}

fn is_nan<T: Number>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}

#[track_caller]
fn assert_same<T: Number>(actual: &[T], expected: &[T]) {
    let wrong = actual.iter().zip(expected).position(|(a, b)| a != b && !(is_nan(a) && is_nan(b)));
    assert!(
        actual.len() == expected.len() && wrong.is_none(),
        "{:?} of {}",
        wrong.map(|at| (at, actual[at], expected[at])),
        actual.len()
    );
}

fn check_all<T: Sample>() -> Result<()> {
    let stream = stream()?;
    for (seed, len) in (0..).zip([0, 1, 2, 33, 1000, 1001, 4097, scaled(300_007, 9001)]) {
        // Small whole numbers have many ties, and exact sums.
        let random = &mut Rng::with_seed(seed);
        let mut draw = |_| match seed % 2 == 0 && random.u8(..40) == 0 {
            true => T::EXTREMES[random.usize(..T::EXTREMES.len())],
            false => T::of(random.i32(-20..20)),
        };
        // The input starts at an odd place in its buffer.
        let values: Vec<_> = (0..=len).map(&mut draw).collect();
        let mut buffer = DeviceBuffer::from_slice(&stream, &values)?;
        check_scans_and_selections(&stream, random, &values[1..], &buffer)?;
        check_reductions(&stream, random, &values[1..], &buffer)?;
        check_sorts(&stream, random, &values, &mut buffer)?;
    }
    Ok(())
}

fn check_sorts<T: Sample>(stream: &Stream, random: &mut Rng, all: &[T], buffer: &mut DeviceBuffer<T>) -> Result<()> {
    let (values, mut order) = (&all[1..], (0..all.len() as u32 - 1).collect::<Vec<_>>());
    order.sort_by(|&a, &b| values[a as usize].order(&values[b as usize]));
    let mut indices = poisoned(stream, values.len())?;
    algorithms::argsort(stream, buffer.slice(1..)?, &mut indices)?;
    assert_same(&stream.to_vec(&indices)?, &order);

    fn by_key<T: Sample, V: Pod>(stream: &Stream, random: &mut Rng, keys: &[T], order: &[u32]) -> Result<()> {
        let mut items = vec![V::zeroed(); keys.len()];
        random.fill(cast_slice_mut(&mut items));
        let (mut sorted, mut moved) =
            (DeviceBuffer::from_slice(stream, keys)?, DeviceBuffer::from_slice(stream, &items)?);
        algorithms::sort_by_key(stream, &mut sorted, &mut moved)?;
        let (keys, items): (Vec<_>, Vec<_>) = order.iter().map(|&at| (keys[at as usize], items[at as usize])).unzip();
        assert_same(&stream.to_vec(&sorted)?, &keys);
        assert!(stream.to_vec(moved.view().cast::<u8>()?)? == cast_slice::<V, u8>(&items));
        Ok(())
    }
    by_key::<T, u32>(stream, random, values, &order)?;
    [by_key::<T, [u8; 3]>, by_key::<T, [u32; 3]>, by_key::<T, [u64; 2]>][random.usize(..3)](
        stream, random, values, &order,
    )?;

    algorithms::sort(stream, buffer.slice_mut(1..)?)?;
    let expected: Vec<_> = [all[0]].into_iter().chain(order.iter().map(|&at| values[at as usize])).collect();
    assert!(stream.to_vec(buffer.view().cast::<u8>()?)? == cast_slice::<T, u8>(&expected));
    Ok(())
}

fn check_scans_and_selections<T: Sample>(
    stream: &Stream,
    random: &mut Rng,
    values: &[T],
    buffer: &DeviceBuffer<T>,
) -> Result<()> {
    let (input, len, mut sums) = (buffer.slice(1..)?, values.len(), vec![T::of(0)]);
    values.iter().for_each(|value| sums.push(sums[sums.len() - 1].plus(*value)));
    let mut output = poisoned(stream, len)?;
    algorithms::inclusive_scan(stream, input, &mut output)?;
    assert_same(&stream.to_vec(&output)?, &sums[1..]);
    stream.copy(input, &mut output)?;
    algorithms::exclusive_scan(stream, InPlace, &mut output)?;
    assert_same(&stream.to_vec(&output)?, &sums[..len]);

    let flags: Vec<_> = values.iter().map(|_| random.bool()).collect();
    let (flagged, mut distinct) =
        (values.iter().zip(&flags).filter(|it| *it.1).map(|it| *it.0).collect(), values.to_vec());
    distinct.dedup();
    for (is_by_flags, mut expected) in [(true, flagged), (false, distinct)] {
        let (mut output, mut count) = (DeviceBuffer::filled(stream, len, T::of(99))?, poisoned(stream, 1)?);
        match is_by_flags {
            true => {
                algorithms::select(stream, input, &BoolBuffer::from_slice(stream, &flags)?, &mut output, &mut count)?
            }
            false => algorithms::unique(stream, input, &mut output, &mut count)?,
        }
        assert_eq!(stream.get(&count, 0)? as usize, expected.len());
        expected.resize(len, T::of(99));
        assert_same(&stream.to_vec(&output)?, &expected);
    }

    for bins in [4, 12, 12_000] {
        let mut counts = poisoned(stream, bins)?;
        algorithms::histogram(stream, input, T::of(3)..T::of(15), &mut counts)?;
        let mut expected = vec![0; bins];
        (0..12).for_each(|i| {
            expected[i * bins / 12] += values.iter().filter(|&&it| it == T::of(3 + i as i32)).count() as u32
        });
        assert_same(&stream.to_vec(&counts)?, &expected);
    }
    Ok(())
}

fn check_reductions<T: Sample>(
    stream: &Stream,
    random: &mut Rng,
    values: &[T],
    buffer: &DeviceBuffer<T>,
) -> Result<()> {
    let (input, len) = (buffer.slice(1..)?, values.len());
    // The last segments run backwards, and past the end.
    let mut offsets: Vec<_> = (0..random.usize(..9)).map(|_| random.u32(..=len as u32)).collect();
    offsets.sort();
    offsets.extend([len as u32 / 2, u32::MAX, 1 << 31, 0, len as u32 + 1]);
    let on_device = DeviceBuffer::from_slice(stream, &offsets)?;
    let clamp = |offset: u32| len.min(offset as usize);
    let ranges: Vec<_> = [[0, len as u32].as_slice()]
        .into_iter()
        .chain(offsets.windows(2))
        .map(|it| clamp(it[0])..clamp(it[1]))
        .collect();

    for (how, wins, identity) in [
        (Reduction::Min, Ordering::Less, 1),
        (Reduction::Max, Ordering::Greater, 0),
        (Reduction::Sum, Ordering::Equal, 0),
    ] {
        let (mut output, mut indices) = (poisoned(stream, ranges.len())?, poisoned(stream, ranges.len())?);
        algorithms::reduce(stream, how, input, output.slice_mut(..1)?)?;
        algorithms::reduce_segments(stream, how, input, &on_device, output.slice_mut(1..)?)?;
        let (whole, parts) = indices.split_at_mut(1)?;
        match how {
            Reduction::Min => algorithms::argmin(stream, input, whole)
                .and(algorithms::argmin_segments(stream, input, &on_device, parts))?,
            Reduction::Max => algorithms::argmax(stream, input, whole)
                .and(algorithms::argmax_segments(stream, input, &on_device, parts))?,
            Reduction::Sum => {
                let sums: Vec<_> =
                    ranges.iter().map(|range| range.clone().fold(T::of(0), |sum, at| sum.plus(values[at]))).collect();
                assert_same(&stream.to_vec(&output)?, &sums);
                continue;
            }
        }
        let better =
            |best: usize, at: usize| if values[at].partial_cmp(&values[best]) == Some(wins) { at } else { best };
        let best =
            ranges.iter().map(|range| range.clone().find(|&at| is_nan(&values[at])).or(range.clone().reduce(better)));
        let (at, value): (Vec<_>, Vec<_>) =
            best.map(|at| at.map_or((NOWHERE, T::EXTREMES[identity]), |at| (at as u32, values[at]))).unzip();
        assert_same(&stream.to_vec(&indices)?, &at);
        assert_same(&stream.to_vec(&output)?, &value);
    }
    Ok(())
}

#[test]
fn a_sort_of_many_distinct_keys_gets_the_scratch_memory_that_it_needs() -> Result<()> {
    let (stream, mut random) = (stream()?, Rng::with_seed(1));
    let mut keys: Vec<_> = (0..scaled(3_000_000, 30_000)).map(|_| random.u64(..)).collect();
    let mut buffer = DeviceBuffer::from_slice(&stream, &keys)?;
    algorithms::sort(&stream, &mut buffer)?;
    keys.sort_unstable();
    assert_same(&stream.to_vec(&buffer)?, &keys);
    Ok(())
}

#[test]
fn a_long_scan_of_floats_stays_accurate() -> Result<()> {
    let (stream, len) = (stream()?, 100_000);
    let mut sums = DeviceBuffer::filled(&stream, len, 0.1f32)?;
    algorithms::inclusive_scan(&stream, InPlace, &mut sums)?;
    assert!((stream.get(&sums, len - 1)? - 10_000.0).abs() < 0.1);
    Ok(())
}

#[test]
fn a_histogram_of_the_widest_range_is_exact() -> Result<()> {
    let stream = stream()?;
    let (values, mut counts) =
        (DeviceBuffer::from_slice(&stream, &[i64::MIN, -1, 0, i64::MAX - 1, i64::MAX])?, poisoned(&stream, 2)?);
    algorithms::histogram(&stream, &values, i64::MIN..i64::MAX, &mut counts)?;
    assert_eq!(stream.to_vec(&counts)?, [2, 2]);
    Ok(())
}

#[test]
fn lengths_that_do_not_agree_are_errors_with_their_values() -> Result<()> {
    let stream = stream()?;
    let (mut five, mut four) = (DeviceBuffer::<u32>::zeros(&stream, 5)?, DeviceBuffer::<u32>::zeros(&stream, 4)?);
    let (floats, mut one) = (DeviceBuffer::<f64>::zeros(&stream, 4)?, DeviceBuffer::zeros(&stream, 1)?);
    says(algorithms::sort_by_key(&stream, &mut five, &mut four), &["the buffer of values has 4 elements, and needs 5"]);
    says(algorithms::argsort(&stream, &five, &mut four), &["has 4 elements, and needs 5"]);
    says(algorithms::inclusive_scan(&stream, &five, &mut four), &["the output has 4 elements, and needs 5"]);
    says(algorithms::unique(&stream, &five, &mut four, &mut one), &["the output has 4"]);
    let flags = BoolBuffer::filled(&stream, 3, true)?;
    says(
        algorithms::select(&stream, &four, &flags, five.slice_mut(..4)?, &mut one),
        &["flags has 3 elements, and needs 4"],
    );
    says(algorithms::argmax(&stream, &five, &mut four), &["the output has 4 elements, and needs 1"]);
    says(
        algorithms::reduce_segments(&stream, Reduction::Sum, &one, &four, &mut five),
        &["offsets has 4 elements, and needs 6"],
    );
    says(algorithms::histogram(&stream, &floats, 0.0..f64::INFINITY, &mut five), &["5 bins of 0.0..inf"]);
    Ok(())
}
