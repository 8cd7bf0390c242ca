//! What a generic kernel, a host launcher and a module cost beside the same call in C++, and what the cache saves.

use std::time::{Duration, Instant};
use std::{env, fs, process};

use cuda_safe::module::Source;
use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream};
use cuda_sys::cudaStream_t;

use super::harness::{Bench, Medians, check_sums, random_floats, time_in_child};
use super::peers::RawStream;

cuda_safe::kernels! {
    #[source = "peers/declared.cuh"]
    unsafe extern "CUDA" {
        #[instances(T = [f32, f64])]
        #[launch(Launch::over(n))]
        safe fn add_generic<T>(a: &[T], b: &[T], c: &mut [T], #[len(a, b, c)] n: usize);

        #[host]
        safe fn run_add(a: &[f32], b: &[f32], c: &mut [f32], #[len(a, b, c)] n: usize, #[stream] stream: Stream);
    }

    #[module(Adder)]
    unsafe extern "CUDA" {
        #[launch(Launch::over(n))]
        safe fn add_plain(a: &[f32], b: &[f32], c: &mut [f32], #[len(a, b, c)] n: usize);
    }
}

type Peer = unsafe extern "C" fn(*const f32, *const f32, *mut f32, usize, usize, cudaStream_t) -> i32;

unsafe extern "C" {
    fn peer_generic(a: *const f32, b: *const f32, c: *mut f32, n: usize, times: usize, stream: cudaStream_t) -> i32;
    fn peer_host(a: *const f32, b: *const f32, c: *mut f32, n: usize, times: usize, stream: cudaStream_t) -> i32;
    fn peer_module(a: *const f32, b: *const f32, c: *mut f32, n: usize, times: usize, stream: cudaStream_t) -> i32;
    fn peer_load(cubin: *const u8) -> i32;
}

const N: usize = 256;
/// The launches between two waits.
const BATCH: usize = 2000;
const TEXT: &str = include_str!("../peers/add_plain.cuh");
/// Makes the benchmark a process that only compiles [`TEXT`], with this variable's value in a macro.
const COMPILE_ONLY: &str = "CUDA_SAFE_BENCH_COMPILE";

fn adder(device: Device, source: &Source) -> Adder {
    // SAFETY: each thread writes its own element.
    unsafe { Adder::compile(device, source) }.unwrap()
}

pub fn rows(bench: &mut Bench) {
    launches(bench, "launch_generic", peer_generic, |stream, a, b, c| add_generic(stream, a, b, c));
    launches(bench, "launch_host", peer_host, |stream, a, b, c| run_add(stream, a, b, c));
    let (source, capability) = (Source::new(TEXT), bench.device.props().unwrap().compute_capability);
    let (module, cubin) = (adder(bench.device, &source), Adder::precompile(capability, &source).unwrap());
    // SAFETY: it is the compiler's output, and the context is current.
    assert_eq!(unsafe { peer_load(cubin.as_ptr()) }, 0);
    if launches(bench, "launch_module", peer_module, |stream, a, b, c| module.add_plain(stream, a, b, c)) {
        cached(bench);
    }
}

type Buffer = DeviceBuffer<f32>;

fn launches(
    bench: &mut Bench,
    name: &'static str,
    peer: Peer,
    launch: impl Fn(&Stream, &Buffer, &Buffer, &mut Buffer) -> Result<()>,
) -> bool {
    let (stream, raw) = (Stream::new(bench.device).unwrap(), RawStream::new());
    let data = [random_floats(6, N), random_floats(7, N), vec![f32::NAN; N], vec![f32::NAN; N]];
    let [a, b, mut ours, mut theirs] = data.each_ref().map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());
    let batch =
        || (0..BATCH).try_for_each(|_| launch(&stream, &a, &b, &mut ours)).and_then(|()| stream.synchronize()).unwrap();
    let batch_in_cpp = || {
        let (a, b, c) = (a.view().as_ptr(), b.view().as_ptr(), theirs.view_mut().as_mut_ptr());
        // SAFETY: the three hold `N` elements, and the wait comes before any other use.
        assert_eq!(unsafe { peer(a, b, c, N, BATCH, raw.0) }, 0);
        raw.synchronize();
    };
    let Some(medians) = bench.measure_in_turns(name, Duration::from_secs(1), 1, batch, batch_in_cpp) else {
        return false;
    };
    bench.add_row(name, 0.95, medians.per(BATCH));
    [ours, theirs].iter().for_each(|sums| check_sums(&data[0], &data[1], &stream.to_vec(sums).unwrap()));
    true
}

/// Each time is of a new process, from the text to a loaded module, with the context started.
fn cached(bench: &mut Bench) {
    let cache = env::temp_dir().join(format!("cuda-safe-bench-{}", process::id()));
    let time = |version: u32| {
        let version = format!("{}{version}", process::id());
        time_in_child(&[(COMPILE_ONLY, version.as_ref()), ("CUDA_SAFE_CACHE", cache.as_ref())])
    };
    let (mut cold, mut warm): (Vec<_>, Vec<_>) = (0..3).map(|version| (time(version), time(version))).unzip();
    fs::remove_dir_all(&cache).unwrap();
    [&mut cold, &mut warm].into_iter().for_each(|times| times.sort());
    let medians = Medians { ours: warm[1], peer: cold[1] };
    bench.measurements.push(("jit_cached".into(), medians));
    bench.add_row("jit_cached", 10.0, medians);
}

/// The whole of a process that [`cached`] starts. In any other it returns false.
pub fn compile_only() -> Result<bool> {
    let Ok(version) = env::var(COMPILE_ONLY) else { return Ok(false) };
    let (stream, data) = (Stream::new(Device::new(0)?)?, random_floats(8, N));
    let (terms, mut sums) = (DeviceBuffer::from_slice(&stream, &data)?, DeviceBuffer::filled(&stream, N, f32::NAN)?);
    let start = Instant::now();
    let module = adder(stream.device(), &Source::new(TEXT).define("VERSION", version));
    println!("{}", start.elapsed().as_nanos());
    module.add_plain(&stream, &terms, &terms, &mut sums)?;
    check_sums(&data, &data, &stream.to_vec(&sums)?);
    Ok(true)
}
