//! The tutorials' job: add two host vectors into a third.

use std::time::{Duration, Instant};

use cuda_kernels::add_slices;
use cuda_safe::{
    Device, DeviceBuffer, PinnedBuffer, Pipeline, Result, Stream, copy_threads, host_vec, set_copy_threads,
};
use cuda_sys::cudaMemcpyKind;
use rayon::prelude::*;

use super::harness::{Bench, Medians, check_sums, random_floats, time_in_child};
use super::peers::{Cudarc, memcpy};

const N: usize = 10_000_000;

pub fn rows(bench: &mut Bench) {
    let (a, b) = (random_floats(1, N), random_floats(2, N));
    let pipeline = Pipeline::new(&[bench.device]).unwrap();
    slices(bench, &pipeline, &a, &b);
    fresh(bench, &pipeline, &a, &b);
    pinned(bench, &pipeline, &a, &b);
    by_threads(bench, &pipeline, &a, &b);
    if Bench::is_wanted("add_first") {
        first(bench);
    }
}

/// Makes the benchmark a process that adds once, on the side that this variable names.
const FIRST_ADD: &str = "CUDA_SAFE_BENCH_FIRST_ADD";

/// Each time is of a new process: its first add with all the set-up, but with the context started.
fn first(bench: &mut Bench) {
    let [ours, peer] = ["ours", "peer"].map(|side| {
        let mut times = [(); 3].map(|()| time_in_child(&[(FIRST_ADD, side.as_ref())]));
        times.sort();
        times[1]
    });
    bench.measurements.push(("add_first".into(), Medians { ours, peer }));
    bench.add_row("add_first", 2.0, Medians { ours, peer });
}

/// The whole of a process that [`first`] starts. In any other it returns false.
pub fn first_add_only() -> Result<bool> {
    let Ok(side) = std::env::var(FIRST_ADD) else { return Ok(false) };
    let (a, b, mut sums, device) = (random_floats(1, N), random_floats(2, N), vec![f32::NAN; N], Device::new(0)?);
    device.memory()?;
    let start = Instant::now();
    if side == "ours" {
        add_slices(&Pipeline::new(&[device])?, &a, &b, &mut sums)?;
        println!("{}", start.elapsed().as_nanos());
    } else {
        let cudarc = Cudarc::new();
        let (gpu_a, gpu_b) = (cudarc.stream.clone_htod(&a).unwrap(), cudarc.stream.clone_htod(&b).unwrap());
        let mut gpu_c = cudarc.uninit(N);
        cudarc.add(&gpu_a, &gpu_b, &mut gpu_c);
        cudarc.stream.memcpy_dtoh(&gpu_c, &mut sums).and_then(|()| cudarc.stream.synchronize()).unwrap();
        println!("{}", start.elapsed().as_nanos());
    }
    check_sums(&a, &b, &sums);
    Ok(true)
}

fn slices(bench: &mut Bench, pipeline: &Pipeline, a: &[f32], b: &[f32]) {
    let (mut ours, mut theirs) = (vec![f32::NAN; N], vec![f32::NAN; N]);
    let cudarc = Cudarc::new();
    let (mut gpu_a, mut gpu_b, mut gpu_c) = (cudarc.uninit(N), cudarc.uninit(N), cudarc.uninit(N));
    let peer = || {
        cudarc.stream.memcpy_htod(a, &mut gpu_a).unwrap();
        cudarc.stream.memcpy_htod(b, &mut gpu_b).unwrap();
        cudarc.add(&gpu_a, &gpu_b, &mut gpu_c);
        cudarc.stream.memcpy_dtoh(&gpu_c, &mut theirs).unwrap();
        cudarc.stream.synchronize().unwrap();
    };
    if bench.row("add_slices", 5.0, || add_slices(pipeline, a, b, &mut ours).unwrap(), peer) {
        check_sums(a, b, &ours);
        check_sums(a, b, &theirs);
    }
}

/// Each side's time takes in dropping its last result.
fn fresh(bench: &mut Bench, pipeline: &Pipeline, a: &[f32], b: &[f32]) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let cudarc = Cudarc::new();
    let peer = || {
        let (gpu_a, gpu_b) = (cudarc.stream.clone_htod(a).unwrap(), cudarc.stream.clone_htod(b).unwrap());
        let mut gpu_c = cudarc.uninit(N);
        cudarc.add(&gpu_a, &gpu_b, &mut gpu_c);
        theirs = cudarc.stream.clone_dtoh(&gpu_c).unwrap();
        cudarc.stream.synchronize().unwrap();
    };
    let add = || {
        ours = host_vec(N).unwrap();
        add_slices(pipeline, a, b, &mut ours).unwrap();
    };
    if bench.row("add_fresh", 6.0, add, peer) {
        check_sums(a, b, &ours);
        check_sums(a, b, &theirs);
    }
}

fn pinned(bench: &mut Bench, pipeline: &Pipeline, a: &[f32], b: &[f32]) {
    let stream = Stream::new(bench.device).unwrap();
    let both = [a, b].concat();
    let inputs = PinnedBuffer::from_slice(bench.device, &both).unwrap();
    let mut sums = PinnedBuffer::from_slice(bench.device, &vec![f32::NAN; N]).unwrap();
    let mut uploaded = DeviceBuffer::filled(&stream, 2 * N, f32::NAN).unwrap();
    stream.synchronize().unwrap();
    let (from, to) = (inputs.view().as_ptr(), uploaded.view_mut().as_mut_ptr());
    // SAFETY: both buffers have this length, and only this writes `uploaded`.
    let upload = || unsafe { memcpy(to, from, 2 * N, cudaMemcpyKind::cudaMemcpyHostToDevice) };

    // The kernel reads and writes the pinned buffers in place.
    let add = || {
        cuda_kernels::add(&stream, inputs.slice(..N).unwrap(), inputs.slice(N..).unwrap(), &mut sums).unwrap();
        stream.synchronize().unwrap();
    };
    if bench.row("add_pinned", 0.87, add, upload) {
        check_sums(a, b, &sums.read().unwrap());
        assert!(stream.to_vec(&uploaded).unwrap() == both);
    }

    let mut plain = vec![f32::NAN; N];
    if bench.row("add_floor", 0.77, || add_slices(pipeline, a, b, &mut plain).unwrap(), upload) {
        check_sums(a, b, &plain);
    }

    let (inputs, mut sums) = (inputs.read().unwrap(), sums.write().unwrap());
    sums.fill(f32::NAN);
    let add = || add_slices(pipeline, &inputs[..N], &inputs[N..], &mut sums).unwrap();
    if bench.measure("add_pinned_pipeline", Duration::from_millis(200), add, upload).is_some() {
        check_sums(a, b, &sums);
    }
}

/// Here the peer is the CPU alone, on as many threads.
fn by_threads(bench: &mut Bench, pipeline: &Pipeline, a: &[f32], b: &[f32]) {
    let most = copy_threads().unwrap();
    for threads in [1, 2, 4, 6, 8, 12].into_iter().filter(|&threads| threads <= most) {
        set_copy_threads(threads);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (mut ours, mut theirs) = (vec![f32::NAN; N], vec![f32::NAN; N]);
        let on_cpu = || {
            let chunks = theirs.par_chunks_mut(1 << 16).zip(a.par_chunks(1 << 16).zip(b.par_chunks(1 << 16)));
            pool.install(|| {
                chunks.for_each(|(c, (a, b))| c.iter_mut().zip(a.iter().zip(b)).for_each(|(c, (a, b))| *c = a + b))
            });
        };
        let add = || add_slices(pipeline, a, b, &mut ours).unwrap();
        if bench.measure(&format!("add_threads_{threads}"), Duration::from_millis(300), add, on_cpu).is_some() {
            check_sums(a, b, &ours);
            check_sums(a, b, &theirs);
        }
    }
    set_copy_threads(most);
}
