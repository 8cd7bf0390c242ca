//! Kernels as people write them, launched through `kernels!`. The same tests run on a GPU and on the simulator.

mod declared {
    mod buffers;
    mod checked;
    mod everyday;
    mod generic;
    mod grids;
    mod guarded;
    mod guide;
    mod launchers;
    mod manual;
    mod modules;
    mod named;
    mod names;
    mod shared;
    mod types;
    mod variables;
    mod words;
}
mod options;

use cuda_safe::{Device, DeviceBuffer, Error, Graph, Launch, Result, Stream};

/// More than a block, and no multiple of a warp.
const N: usize = 1003;

fn stream() -> Result<Stream> {
    Stream::new(Device::new(0)?)
}

fn one_thread() -> Launch {
    Launch::new(1, 1)
}

/// `N` values, the same on every run with this `seed`.
fn random<T>(seed: u64, mut draw: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut generator = fastrand::Rng::with_seed(seed);
    (0..N).map(|_| draw(&mut generator)).collect()
}

fn integers(seed: u64) -> Vec<i32> {
    random(seed, |generator| generator.i32(-1000..1000))
}

fn floats(seed: u64) -> Vec<f32> {
    integers(seed).into_iter().map(|value| value as f32).collect()
}

fn mapped<T: Copy, U>(values: &[T], map: impl FnMut(T) -> U) -> Vec<U> {
    values.iter().copied().map(map).collect()
}

/// Asserts that the outcome is an error whose text has each of `parts`.
#[track_caller]
fn says<T>(outcome: Result<T>, parts: &[&str]) -> Error {
    let error = outcome.err().expect("it should fail");
    parts.iter().for_each(|part| assert!(error.to_string().contains(part), "no {part:?} in: {error}"));
    error
}

/// Checks work that turns each `x` into `expected(x, y)`: first between uses of its buffers on other streams, and then as
/// a graph whose input is written anew and dropped. The checker reports any wait that is missing.
fn on_another_stream_and_in_a_graph(
    work: impl Fn(&Stream, &mut DeviceBuffer<i32>, &DeviceBuffer<i32>) -> Result<()>,
    expected: impl Fn(i32, i32) -> i32,
) -> Result<()> {
    let (before, own, after, values) = (stream()?, stream()?, stream()?, integers(99));
    let (mut x, mut y) = (DeviceBuffer::zeros(&before, N)?, DeviceBuffer::zeros(&before, N)?);
    before.copy(&DeviceBuffer::from_slice(&before, &values)?, &mut x)?;
    before.fill(&mut y, 3)?;
    work(&own, &mut x, &y)?;
    after.fill(&mut y, -4)?;
    assert_eq!(after.to_vec(&x)?, mapped(&values, |x| expected(x, 3)));

    let graph = Graph::capture(own.device(), |stream| work(stream, &mut x, &y))?;
    before.fill(&mut y, 6)?;
    drop((y, work));
    graph.launch(&own)?;
    graph.launch(&before)?;
    assert_eq!(after.to_vec(&x)?, mapped(&values, |x| expected(expected(expected(x, 3), 6), 6)));
    Ok(())
}
