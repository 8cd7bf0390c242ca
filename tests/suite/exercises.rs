//! The course's small kernels against plain loops, and their examples.

use cuda_kernels::{Reducible, Reduction, reduce, reduce_into, saxpy, square, stencil};
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Pod, Stream, bytemuck};

use crate::support::{assert_same, assert_says, example, random, run, scaled, stream};

/// Runs `work` on `data` at an odd offset, between guard elements that must survive, and returns what it left there.
fn in_place<T: Pod>(data: &[T], work: impl FnOnce(&Stream, cuda_safe::ViewMut<T>) -> cuda_safe::Result<()>) -> Vec<T> {
    let (stream, guard) = (stream(), random::<T>(99, 5));
    let mut buffer = DeviceBuffer::from_slice(&stream, &[&guard, data, &guard].concat()).unwrap();
    work(&stream, buffer.slice_mut(5..5 + data.len()).unwrap()).unwrap();
    let all = stream.to_vec(&buffer).unwrap();
    for end in [&all[..5], &all[5 + data.len()..]] {
        assert_same::<u8>(bytemuck::cast_slice(end), bytemuck::cast_slice(&guard));
    }
    all[5..5 + data.len()].to_vec()
}

fn lengths() -> [usize; 10] {
    [0, 1, 3, 4, 7, 1023, 1024, 1025, 2051, scaled(3_000_001, 9_001)]
}

/// From -1 to 1, with every bit of the mantissa in use.
fn floats(seed: u64, len: usize) -> Vec<f32> {
    random::<i32>(seed, len).into_iter().map(|x| x as f32 / i32::MAX as f32).collect()
}

#[test]
fn saxpy_rounds_once() {
    for n in lengths() {
        let (x, y) = (floats(1, n), floats(2, n));
        let actual = in_place(&y, |stream, y| saxpy(stream, 1.7, &DeviceBuffer::from_slice(stream, &x)?, y));
        assert_same(&actual, &x.iter().zip(y).map(|(&x, y)| 1.7f32.mul_add(x, y)).collect::<Vec<_>>());
    }
}

#[test]
fn square_reaches_each_cell_once_and_wraps() {
    // On a GPU the last is taller than a grid can be.
    for (width, height) in [(0, 0), (0, 9), (9, 0), (1, 1), (1, 3001), (3001, 1), (37, 53), (129, scaled(270_001, 7))] {
        let cells = random::<i64>(3, width * height);
        let actual = in_place(&cells, |stream, matrix| square(stream, matrix, width, height));
        assert_same(&actual, &cells.iter().map(|cell| cell.wrapping_pow(2)).collect::<Vec<_>>());
    }
}

#[test]
fn stencil_has_zero_halos_and_wraps() {
    for n in lengths() {
        let input = random::<i32>(4, n);
        let poison = random::<i32>(5, n);
        let actual = in_place(&poison, |stream, out| stencil(stream, &DeviceBuffer::from_slice(stream, &input)?, out));
        let window =
            |i: usize| input[i.saturating_sub(3)..n.min(i + 4)].iter().fold(0, |sum: i32, &x| sum.wrapping_add(x));
        assert_same(&actual, &(0..n).map(window).collect::<Vec<_>>());
    }
}

#[test]
fn lengths_that_do_not_fit_together_are_refused() {
    let stream = stream();
    fn zeros<T: Pod>(stream: &Stream, len: usize) -> DeviceBuffer<T> {
        DeviceBuffer::zeros(stream, len).unwrap()
    }
    for outcome in [
        saxpy(&stream, 1.0, &zeros(&stream, 12), &mut zeros(&stream, 13)),
        stencil(&stream, &zeros(&stream, 12), &mut zeros(&stream, 13)),
        square(&stream, &mut zeros(&stream, 12), 13, 1),
        square(&stream, &mut zeros(&stream, 12), (1 << 63) + 6, 2),
        reduce_into::<f32>(&stream, Reduction::Sum, &zeros(&stream, 5), &mut zeros(&stream, 12)),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidLaunch);
        assert_says(error, &["12"]);
    }
}

#[test]
fn a_reduction_into_a_wrong_length_names_the_callers_lengths() {
    let stream = stream();
    let input = DeviceBuffer::<f32>::zeros(&stream, 100_000).unwrap();
    // The first round leaves 7 values.
    for len in [0, 2, 7] {
        let mut output = DeviceBuffer::zeros(&stream, len).unwrap();
        let error = reduce_into(&stream, Reduction::Sum, &input, &mut output).unwrap_err();
        assert_says(error, &[&format!("cannot reduce 100000 elements into {len}: "), "1 element"]);
    }
}

#[test]
fn reductions_in_a_graph_and_beside_it_keep_their_partial_results_apart() {
    let (stream, data) = (stream(), [random::<i32>(1, 100_000), random(2, 70_000)]);
    let inputs = data.each_ref().map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());
    let expected = data.each_ref().map(|data| data.iter().copied().fold(0, i32::wrapping_add));
    let mut sums = DeviceBuffer::filled(&stream, 2, -1).unwrap();
    let both = |on: &Stream| {
        inputs.iter().zip(sums.chunks_mut(1)?).try_for_each(|(input, sum)| reduce_into(on, Reduction::Sum, input, sum))
    };
    let graph = cuda_safe::Graph::capture(stream.device(), both).unwrap();
    for (input, sum) in inputs.iter().zip(expected) {
        stream.fill(&mut sums, -1).and_then(|()| graph.launch(&stream)).unwrap();
        assert_eq!(reduce(&stream, Reduction::Sum, input).unwrap(), sum);
        assert_eq!(stream.to_vec(&sums).unwrap(), expected);
    }
}

/// The sum, minimum and maximum of `data`, from this offset in a buffer.
fn reductions<T: Reducible>(stream: &Stream, data: &[T], offset: usize) -> [T; 3] {
    let buffer = DeviceBuffer::from_slice(stream, &[&random(6, offset), data, &random(7, 3)].concat()).unwrap();
    let view = buffer.slice(offset..offset + data.len()).unwrap();
    [Reduction::Sum, Reduction::Min, Reduction::Max].map(|how| reduce(stream, how, view).unwrap())
}

#[test]
fn integer_reductions_are_exact() {
    macro_rules! check {
        ($element:ident, $n:expr) => {
            let data = random::<$element>($n as u64, $n);
            let start = [0, $element::MAX, $element::MIN];
            let expected = data.iter().fold(start, |[sum, min, max], &x| [sum.wrapping_add(x), min.min(x), max.max(x)]);
            assert_eq!(reductions(&stream(), &data, $n % 3), expected, "{} elements", $n);
        };
    }
    for n in [0, 1, 33, 8192, 8193, 16_383, 16_384, 49_155] {
        check!(i32, n);
        check!(i64, n);
    }
}

/// Not under compute-sanitizer: it would take hours.
#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn a_huge_sum_takes_three_rounds_and_reaches_the_last_element() {
    let _turn = crate::support::huge_memory_turn();
    let (stream, n) = (stream(), (1 << 32) + 5);
    let mut ones = DeviceBuffer::filled(&stream, n, 1i32).unwrap();
    stream.fill(ones.slice_mut(n - 1..).unwrap(), 1000).unwrap();
    assert_eq!(reduce(&stream, Reduction::Sum, &ones).unwrap(), 1004);
    assert_eq!(reduce(&stream, Reduction::Max, &ones).unwrap(), 1000);
}

#[test]
fn a_float_sum_is_accurate_and_has_the_same_bits_at_any_offset_and_on_any_device() {
    let data: Vec<_> = floats(8, scaled(5_000_003, 40_003)).into_iter().map(|x| x + 0.5).collect();
    let wide: Vec<_> = data.iter().map(|&x| f64::from(x)).collect();
    let expected = wide.iter().fold([0.0, 9.0, -9.0], |[sum, min, max], &x| [sum + x, x.min(min), x.max(max)]);

    let first = reductions(&stream(), &data, 0);
    for (actual, tolerance) in [(first.map(f64::from), 1e-6), (reductions(&stream(), &wide, 0), 1e-12)] {
        assert!((actual[0] / expected[0] - 1.0).abs() < tolerance, "{actual:?} against {expected:?}");
        assert_eq!(actual[1..], expected[1..]);
    }
    for (offset, &device) in Device::all().unwrap().iter().cycle().take(4).enumerate() {
        assert_eq!(reductions(&Stream::new(device).unwrap(), &data, offset), first);
    }
}

#[test]
fn a_nan_anywhere_makes_each_reduction_nan_and_nothing_gives_the_identity() {
    for at in [0, 1, 700, 16_384, 19_999] {
        let mut data = floats(9, 20_000);
        data[at] = f32::NAN;
        assert!(reductions(&stream(), &data, 0).iter().all(|value| value.is_nan()), "a NaN at {at}");
    }
    assert_eq!(reductions::<f64>(&stream(), &[], 0), [0.0, f64::INFINITY, f64::NEG_INFINITY]);
}

/// Not under compute-sanitizer: it only starts examples, which have runs of their own there.
#[test]
fn hello_prints_a_line_for_each_thread() {
    let ran = run(&mut example("hello")).exited(0);
    let mut lines: Vec<_> = ran.stdout.lines().filter(|line| line.starts_with("Hello")).collect();
    assert_eq!(lines.remove(0), "Hello from the host");
    lines.sort_unstable();
    assert_eq!(lines, (0..8).map(|i| format!("Hello from block {}, thread {}", i / 4, i % 4)).collect::<Vec<_>>());
}

/// Not under compute-sanitizer: it only starts examples, which have runs of their own there.
#[test]
fn the_examples_print_their_results() {
    for (name, args, parts) in [
        ("saxpy", &["1k"][..], &["[1.0, 3.0, 5.0, 7.0, 9.0]", "All 1000 elements"][..]),
        ("square", &["3", "40"], &["   0   1   4   9  16\n   1   4   9  16  25\n", "All 3 x 40 cells"]),
        ("stencil", &["5"], &["[10, 15, 15, 15, 14]"]),
        ("reduce", &["20k"], &["sum ", "min 0.0", "max 0.9", "the same bits"]),
        ("bandwidth", &["100k"], &["pageable to device", "pinned to device", "device to device", "All 100000 bytes"]),
    ] {
        assert_says(run(example(name).args(args)).exited(0).stdout, parts);
    }
}

/// Not under compute-sanitizer: it only starts examples, which have runs of their own there.
#[test]
fn the_examples_take_no_elements_and_refuse_too_many() {
    for name in ["saxpy", "square", "stencil", "reduce", "bandwidth"] {
        run(example(name).arg("0")).exited(i32::from(name == "bandwidth"));
        assert_says(run(example(name).arg("-1")).exited(2).stderr, &["whole number"]);
        assert_says(run(example(name).arg("1000T")).exited(1).stderr, &["memory"]);
    }
}
