//! One declaration covers a template's instances, and says its shape once.

use cuda_safe::half::bf16;
use cuda_safe::profile::Profiler;
use cuda_safe::{DeviceBuffer, Element, InPlace, Launch, Result, Stream};

use crate::{N, floats, integers, mapped, on_another_stream_and_in_a_graph, says, stream};

cuda_safe::kernels! {
    #[source = "kernels/generic.cu"]
    unsafe extern "CUDA" {
        #[instances(T = [f32, bf16], TILE = [16, 32])]
        #[instances(T = [f64], TILE = [16])]
        #[launch(Launch::covering([columns as usize, rows as usize, 1], (TILE as u32, TILE as u32)))]
        #[requires(input.len() == (rows * columns) as usize && out.len() == input.len())]
        safe fn transpose<T, const TILE: usize>(out: &mut [T], input: &[T], rows: i32, columns: i32);

        #[instances(T = [f32, i32])]
        #[launch(Launch::over(n))]
        #[handle = add_kernel]
        safe fn add<T>(out: &mut [T], #[in_place(out)] a: &[T], #[in_place(out)] b: &[T], #[len(out, a, b)] n: usize);

        #[name = "row_sums<NEGATE, I, WIDTH, 7>"]
        #[instances(I = [i32, u64], WIDTH = [2, 3], NEGATE = [false, true])]
        #[launch(Launch::over(sums.len()))]
        safe fn row_sums<I, const WIDTH: usize, const NEGATE: bool>(
            sums: &mut [i32],
            rows: &[[i32; WIDTH]],
            #[len(sums, rows)] n: I,
        );
    }
}

fn transposed<T: Element, const TILE: usize>(stream: &Stream, matrix: &[T], rows: i32, columns: i32) -> Result<Vec<T>> {
    let input = DeviceBuffer::from_slice(stream, matrix)?;
    let mut out = DeviceBuffer::zeros(stream, matrix.len())?;
    transpose::<T, TILE>(stream, &mut out, &input, rows, columns)?;
    stream.to_vec(&out)
}

#[test]
fn a_generic_function_reaches_each_instance() -> Result<()> {
    fn check<T: Element + PartialEq, const TILE: usize>(convert: fn(f32) -> T) -> Result<()> {
        let matrix = mapped(&floats(1), |x| convert(x + 0.5));
        let expected: Vec<_> = (0..N).map(|at| matrix[at % 17 * 59 + at / 17]).collect();
        assert_eq!(transposed::<T, TILE>(&stream()?, &matrix, 17, 59)?, expected);
        Ok(())
    }
    check::<f32, 16>(|x| x)?;
    check::<f32, 32>(|x| x)?;
    check::<bf16, 16>(bf16::from_f32)?;
    check::<bf16, 32>(bf16::from_f32)?;
    check::<f64, 16>(f64::from)
}

#[test]
fn arguments_go_where_the_name_puts_them() -> Result<()> {
    let (stream, values) = (stream()?, integers(2));
    let (pairs, triples) = (values.as_chunks::<2>().0, values.as_chunks::<3>().0);
    let mut sums = DeviceBuffer::filled(&stream, pairs.len(), i32::MIN)?;
    row_sums::<u64, 2, true>(&stream, &mut sums, &DeviceBuffer::from_slice(&stream, pairs)?)?;
    assert_eq!(stream.to_vec(&sums)?, mapped(pairs, |[a, b]| -(a + b + 7)));
    let mut sums = DeviceBuffer::filled(&stream, triples.len(), i32::MIN)?;
    row_sums::<i32, 3, false>(&stream, &mut sums, &DeviceBuffer::from_slice(&stream, triples)?)?;
    assert_eq!(stream.to_vec(&sums)?, mapped(triples, |[a, b, c]| a + b + c + 7));
    Ok(())
}

#[test]
fn an_input_can_be_the_output() -> Result<()> {
    let (stream, first, second) = (stream()?, integers(3), integers(4));
    let (mut x, y) = (DeviceBuffer::from_slice(&stream, &first)?, DeviceBuffer::from_slice(&stream, &second)?);
    add(&stream, &mut x, InPlace, &y)?; // x = x + y
    add(&stream, &mut x, InPlace, InPlace)?; // x = x + x
    assert_eq!(stream.to_vec(&x)?, first.iter().zip(&second).map(|(a, b)| 2 * (a + b)).collect::<Vec<_>>());
    add(&stream, &mut x, &y, &y)?;
    assert_eq!(stream.to_vec(&x)?, mapped(&second, |b| 2 * b));
    assert!(add_kernel::<i32>().attributes(stream.device())?.max_threads_per_block >= 256);
    Ok(())
}

fn add_twice(stream: &Stream, x: &mut DeviceBuffer<i32>, y: &DeviceBuffer<i32>) -> Result<()> {
    add(stream, x.view_mut(), InPlace, y)?;
    add(stream, x.view_mut(), InPlace, y)
}

#[test]
fn it_is_ordered_captured_and_profiled() -> Result<()> {
    let profiler = Profiler::start()?;
    on_another_stream_and_in_a_graph(add_twice, |x, y| x + 2 * y)?;
    assert!(profiler.finish()?.activities().iter().any(|row| row.name == "add<i32>"));
    Ok(())
}

#[test]
fn lengths_that_differ_and_a_shape_with_no_value_are_errors() -> Result<()> {
    let stream = stream()?;
    let (mut out, long) = (DeviceBuffer::<f32>::zeros(&stream, 6)?, DeviceBuffer::zeros(&stream, 7)?);
    says(
        add(&stream, &mut out, InPlace, &long),
        &["`n` requires these to be equal: out.len() = 6, a.len() = 6, b.len() = 7"],
    );
    let input = long.slice(..6)?;
    says(
        transpose::<f32, 16>(&stream, &mut out, input, -2, -3),
        &["the shape `Launch::covering", "rows = -2, columns = -3"],
    );
    says(
        transpose::<f32, 16>(&stream, &mut out, input, 2, 4),
        &["it requires `input.len() == (rows", "1 blocks of 16x16"],
    );
    Ok(())
}
