//! What a launch and an allocation cost the host.

use std::time::Duration;

use cuda_safe::{DeviceBuffer, Graph, Launch, Stream};
use cuda_sys::{cudaError, cudaGraphExec_t, cudaStream_t};

use super::copies::DOWN;
use super::harness::{Bench, check_sums, random_floats};
use super::peers::{Cudarc, RawStream, ok};

cuda_safe::kernels! {
    #[source = "peers/add_plain.cuh"]
    unsafe extern "CUDA" {
        #[requires(a.len() == c.len() && b.len() == c.len())]
        pub safe fn add_plain(a: &[f32], b: &[f32], c: &mut [f32], #[len(c)] n: usize);
    }

    #[source = "peers/add_plain.cuh"]
    extern "CUDA" {
        #[name = "add_plain"]
        #[requires(a.len() == c.len() && b.len() == c.len())]
        fn add_guarded(a: &[f32], b: &[f32], c: &mut [f32], #[len(c)] n: usize);
    }
}

unsafe extern "C" {
    pub fn peer_launch(
        a: *const f32,
        b: *const f32,
        c: *mut f32,
        n: u32,
        times: usize,
        stream: cudaStream_t,
    ) -> cudaError;
    pub fn peer_graph(
        a: *const f32,
        b: *const f32,
        c: *mut f32,
        n: u32,
        times: usize,
        stream: cudaStream_t,
    ) -> cudaGraphExec_t;
}

const N: usize = 256;
/// The launches between two waits, and those in a graph.
const BATCH: usize = 2000;
const GRAPH: usize = 100;
const TIME: Duration = Duration::from_millis(1000);

pub fn rows(bench: &mut Bench) {
    launches(bench);
    alloc(bench);
}

fn launches(bench: &mut Bench) {
    let (stream, raw) = (Stream::new(bench.device).unwrap(), RawStream::new());
    let (a, b) = (random_floats(6, N), random_floats(7, N));
    let [gpu_a, gpu_b] = [&a, &b].map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());
    let poisoned = || DeviceBuffer::from_slice(&stream, &[f32::NAN; N]).unwrap();
    let check = |sums: &DeviceBuffer<f32>| check_sums(&a, &b, &stream.to_vec(sums).unwrap());

    let queue = |stream: &Stream, c: &mut DeviceBuffer<f32>, times| {
        (0..times).try_for_each(|_| add_plain(stream, Launch::over(N), &gpu_a, &gpu_b, &mut *c))
    };
    let batch = |c: &mut DeviceBuffer<f32>| queue(&stream, c, BATCH).and_then(|()| stream.synchronize()).unwrap();
    let batch_in_cpp = |c: &mut DeviceBuffer<f32>| {
        let (a, b, c) = (gpu_a.view().as_ptr(), gpu_b.view().as_ptr(), c.view_mut().as_mut_ptr());
        // SAFETY: the three hold `N` elements, and the wait comes before any other use.
        ok(unsafe { peer_launch(a, b, c, N as u32, BATCH, raw.0) });
        raw.synchronize();
    };

    // Once two streams have had launches of their own, the GPU takes longer over each node of any graph. So this row comes
    // first, where it gives what it gives alone, and `graph_late` is the same again after the others.
    let (mut replayed, mut theirs) = (poisoned(), poisoned());
    let graph = Graph::capture(bench.device, |stream| queue(stream, &mut replayed, GRAPH)).unwrap();
    let replay =
        || (0..BATCH / GRAPH).try_for_each(|_| graph.launch(&stream)).and_then(|()| stream.synchronize()).unwrap();
    if let Some(medians) = bench.measure("graph", TIME, replay, || batch_in_cpp(&mut theirs)) {
        bench.add_row("graph", 3.5, medians.per(BATCH / GRAPH));
        [&replayed, &theirs].into_iter().for_each(check);
    }

    let (mut ours, mut theirs) = (poisoned(), poisoned());
    if let Some(medians) = bench.measure_in_turns("launch", TIME, 1, || batch(&mut ours), || batch_in_cpp(&mut theirs))
    {
        bench.add_row("launch", 0.95, medians.per(BATCH));
        [ours, theirs].iter().for_each(check);
    }

    let (mut ours, mut theirs) = (poisoned(), poisoned());
    let guarded = || {
        let queued = (0..BATCH).try_for_each(|_| add_guarded(&stream, Launch::over(N), &gpu_a, &gpu_b, &mut ours));
        queued.and_then(|()| stream.synchronize()).unwrap();
    };
    if let Some(medians) = bench.measure_in_turns("launch_guarded", TIME, 1, guarded, || batch(&mut theirs)) {
        bench.add_row("launch_guarded", 0.90, medians.per(BATCH));
        [ours, theirs].iter().for_each(check);
    }

    // These show what polling costs a short wait, and a download behind a kernel.
    let (mut ours, mut theirs, large) = (poisoned(), poisoned(), DeviceBuffer::<f32>::zeros(&stream, 1 << 16).unwrap());
    let (pa, pb, pc) = (gpu_a.view().as_ptr(), gpu_b.view().as_ptr(), theirs.view_mut().as_mut_ptr());
    for (name, len) in [("launch_and_wait", 0), ("launch_and_download", large.len())] {
        let [mut our_copy, mut their_copy] = [(); 2].map(|()| vec![f32::NAN; len]);
        let once = || {
            queue(&stream, &mut ours, 1).unwrap();
            if len == 0 { stream.synchronize() } else { stream.download(&large, &mut our_copy) }.unwrap();
        };
        // SAFETY: each has the length given, and the wait comes before any other use.
        let once_in_cpp = || unsafe {
            ok(peer_launch(pa, pb, pc, N as u32, 1, raw.0));
            if len > 0 {
                ok(cuda_sys::cudaMemcpyAsync(
                    their_copy.as_mut_ptr().cast(),
                    large.view().as_ptr().cast(),
                    4 * len,
                    DOWN,
                    raw.0,
                ));
            }
            raw.synchronize();
        };
        if bench.measure_in_turns(name, TIME / 5, 100, once, once_in_cpp).is_some() {
            [&ours, &theirs].into_iter().for_each(check);
            assert!(our_copy.iter().chain(&their_copy).all(|&zero| zero == 0.0));
        }
    }

    let (cudarc, mut ours) = (Cudarc::on_created_stream(), poisoned());
    let [their_a, their_b, mut their_c] =
        [&a, &b, &vec![f32::NAN; N]].map(|data| cudarc.stream.clone_htod(data).unwrap());
    let batch_in_cudarc = || {
        (0..BATCH).for_each(|_| cudarc.add(&their_a, &their_b, &mut their_c));
        cudarc.stream.synchronize().unwrap();
    };
    if let Some(medians) = bench.measure_in_turns("launch_cudarc", TIME, 1, || batch(&mut ours), batch_in_cudarc) {
        bench.add_row("launch_cudarc", 1.35, medians.per(BATCH));
        check(&ours);
        check_sums(&a, &b, &cudarc.stream.clone_dtoh(&their_c).unwrap());
    }

    let mut theirs = poisoned();
    stream.fill(&mut replayed, f32::NAN).unwrap();
    if bench.measure("graph_late", TIME / 2, replay, || batch_in_cpp(&mut theirs)).is_some() {
        [&replayed, &theirs].into_iter().for_each(check);
    }

    // The GPU sets the pace of a replay. This shows what the same graph gets from C++.
    let mut theirs = poisoned();
    let (a, b, c) = (gpu_a.view().as_ptr(), gpu_b.view().as_ptr(), theirs.view_mut().as_mut_ptr());
    // SAFETY: the three hold `N` elements, and outlive the graph's launches.
    let in_cpp = unsafe { peer_graph(a, b, c, N as u32, GRAPH, raw.0) };
    let replay_in_cpp = || {
        // SAFETY: the graph and the stream are live.
        (0..BATCH / GRAPH).for_each(|_| ok(unsafe { cuda_sys::cudaGraphLaunch(in_cpp, raw.0) }));
        raw.synchronize();
    };
    if bench.measure("graph_cpp", TIME / 2, replay, replay_in_cpp).is_some() {
        [replayed, theirs].iter().for_each(check);
    }
    // SAFETY: the graph is ours.
    ok(unsafe { cuda_sys::cudaGraphExecDestroy(in_cpp) });
}

/// Neither side sets the memory.
fn alloc(bench: &mut Bench) {
    const LEN: usize = 10_000_000;
    let (stream, cudarc) = (Stream::new(bench.device).unwrap(), Cudarc::new());
    let ours = || {
        // SAFETY: nothing reads it.
        assert_eq!(unsafe { DeviceBuffer::<f32>::uninit(&stream, LEN) }.unwrap().len(), LEN);
        stream.synchronize().unwrap();
    };
    let peer = || {
        assert_eq!(cudarc.uninit(LEN).len(), LEN);
        cudarc.stream.synchronize().unwrap();
    };
    bench.row("alloc", 20.0, ours, peer);
}
