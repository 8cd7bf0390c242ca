//! Philox's published answers, and what each kind of fill makes of its bits.

use cuda_libs::random::Generator;
use cuda_safe::{DeviceBuffer, Graph, Pod, Result, ViewMut};

use crate::{poisoned, says, scaled, stream};

/// What `fill` writes to `len` elements, which start at an odd place and have a guard after them.
fn drawn<T: Pod>(
    generator: &mut Generator,
    len: usize,
    fill: impl FnOnce(&mut Generator, ViewMut<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let stream = stream()?;
    let mut buffer = poisoned::<T>(&stream, len + 2)?;
    fill(generator, buffer.slice_mut(1..=len)?)?;
    for guard in [buffer.slice(..1)?, buffer.slice(len + 1..)?] {
        assert_eq!(stream.to_vec(guard.cast::<u8>()?)?, vec![0xF7; size_of::<T>()]);
    }
    stream.to_vec(buffer.slice(1..=len)?)
}

/// The known answers of Random123, the generator's authors' library: a key, a counter and the output, low words last.
#[test]
fn the_bits_are_philoxs() -> Result<()> {
    let stream = stream()?;
    for (key, counter, expected) in [
        (0, 0, [0x6627e8d5u32, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
        (u64::MAX, u128::MAX, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
        (0x299f31d0_a4093822, 0x03707344_13198a2e_85a308d3_243f6a88, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]),
    ] {
        // Starting earlier reaches the answer through a carry, and a short fill takes a whole block.
        let mut generator = Generator::at(&stream, key, counter.wrapping_sub(302))?;
        drawn::<u32>(&mut generator, 5, |it, out| it.bits(&stream, out))?;
        assert_eq!(drawn::<u32>(&mut generator, 1204, |it, out| it.bits(&stream, out))?[1200..], expected);
        assert_eq!(generator.position(&stream)?, counter.wrapping_add(1));
    }
    Ok(())
}

#[test]
fn integers_and_uniform_floats_follow_from_the_bits() -> Result<()> {
    let stream = stream()?;
    for len in [0, 1, 3, 1003] {
        let new = || Generator::new(&stream, 7 + len as u64);
        let (wide, narrow) = (
            drawn::<u64>(&mut new()?, 2 * len, |it, out| it.bits(&stream, out))?,
            drawn::<u32>(&mut new()?, len, |it, out| it.bits(&stream, out))?,
        );
        let expected: Vec<_> = wide[..len].iter().map(|&bits| ((u128::from(bits) * 13) >> 64) as i32 - 5).collect();
        assert_eq!(drawn(&mut new()?, len, |it, out| it.integers(&stream, out, -5..8))?, expected);
        // The span is 2^64 - 1, so the product's top is the upper word, less a borrow.
        let expected: Vec<_> =
            wide.chunks(2).map(|it| i64::MIN.wrapping_add_unsigned(it[1] - u64::from(it[0] <= it[1]))).collect();
        assert_eq!(drawn(&mut new()?, len, |it, out| it.integers(&stream, out, i64::MIN..i64::MAX))?, expected);
        let expected: Vec<_> =
            narrow.iter().map(|bits| ((bits >> 8) as f32 / 16_777_216.0).mul_add(3.0, -1.0)).collect();
        assert_eq!(drawn(&mut new()?, len, |it, out| it.uniform(&stream, out, -1.0..2.0f32))?, expected);
        let expected: Vec<_> = wide[..len].iter().map(|bits| (bits >> 11) as f64 / (1u64 << 53) as f64).collect();
        assert_eq!(drawn(&mut new()?, len, |it, out| it.uniform(&stream, out, 0.0..1.0))?, expected);
        assert_eq!(drawn(&mut new()?, len, |it, out| it.uniform(&stream, out, 1.0..1.0f32.next_up()))?, vec![1.0; len]);
    }
    Ok(())
}

#[test]
fn normal_floats_have_the_normal_distribution() -> Result<()> {
    let (stream, len) = (stream()?, scaled(4_000_001, 40_001));
    let mut generator = Generator::new(&stream, 3)?;
    let singles = drawn(&mut generator, len, |it, out| it.normal(&stream, out, 5.0f32, 2.0))?;
    let doubles = drawn(&mut generator, len, |it, out| it.normal(&stream, out, 5.0, 2.0))?;
    for values in [singles.into_iter().map(f64::from).collect(), doubles] {
        let z: Vec<f64> = values.iter().map(|value| (value - 5.0) / 2.0).collect();
        let mean = |term: &dyn Fn(usize) -> f64| (1..len).map(term).sum::<f64>() / len as f64;
        let found =
            [mean(&|i| z[i]), mean(&|i| z[i] * z[i]), mean(&|i| z[i] * z[i - 1]), mean(&|i| (z[i] < 1.0).into())];
        for (found, expected) in found.into_iter().zip([0.0, 1.0, 0.0, 0.841345]) {
            assert!((found - expected).abs() < 5.0 / (len as f64).sqrt(), "{found} is not near {expected}");
        }
    }
    Ok(())
}

#[test]
fn each_replay_of_a_graph_goes_on_in_the_sequence() -> Result<()> {
    let stream = stream()?;
    let (mut generator, mut numbers) = (Generator::new(&stream, 9)?, poisoned::<u32>(&stream, 8)?);
    let graph = Graph::capture(stream.device(), |stream| generator.bits(stream, &mut numbers))?;
    for expected in drawn::<u32>(&mut Generator::new(&stream, 9)?, 24, |it, out| it.bits(&stream, out))?.chunks(8) {
        graph.launch(&stream)?;
        assert_eq!(stream.to_vec(&numbers)?, expected);
    }
    Ok(())
}

#[test]
fn ranges_with_no_numbers_are_errors() -> Result<()> {
    let stream = stream()?;
    let (mut generator, mut floats) = (Generator::new(&stream, 1)?, DeviceBuffer::zeros(&stream, 3)?);
    says(generator.uniform(&stream, &mut floats, f32::MIN..f32::MAX), &["a finite width"]);
    says(generator.uniform(&stream, &mut floats, 0.0..f32::NAN), &["0.0..NaN"]);
    says(generator.normal(&stream, &mut floats, 0.0, -1.0), &["a deviation of -1.0"]);
    says(generator.integers(&stream, floats.view_mut().cast()?, 4..4), &["4..4", "empty"]);
    assert_eq!(generator.position(&stream)?, 0);
    Ok(())
}
