//! Launches, graphs and copies from many host threads at once, each with a stream and buffers of its own.

use std::sync::Mutex;
use std::time::Duration;

use cuda_safe::{Device, DeviceBuffer, Graph, Launch, Result, Stream};
use cuda_sys::{cudaError, cudaGraphExec_t, cudaStream_t};

use super::calls::{add_plain, peer_graph, peer_launch};
use super::copies::{DOWN, UP};
use super::harness::{Bench, Medians, check_sums, random_floats};
use super::peers::{RawStream, memcpy, ok};

cuda_safe::kernels! {
    #[source = "peers/threads.cuh"]
    unsafe extern "CUDA" {
        #[name = "bias"]
        static BIAS: f32;
        #[launch(Launch::over(n))]
        safe fn add_biased(a: &[f32], b: &[f32], c: &mut [f32], #[len(a, b, c)] n: usize);
    }
}

unsafe extern "C" {
    safe fn peer_set_bias(value: f32) -> cudaError;
    fn peer_launch_biased(
        a: *const f32,
        b: *const f32,
        c: *mut f32,
        n: u32,
        times: usize,
        on: cudaStream_t,
    ) -> cudaError;
}

const N: usize = 256;
/// The launches that each thread makes between two waits.
const BATCH: usize = 500;

/// One thread's own things. Of each pair of outputs, the first is ours and the second the peer's.
struct Worker {
    stream: Stream,
    raw: RawStream,
    data: Vec<f32>,
    input: DeviceBuffer<f32>,
    on_device: [DeviceBuffer<f32>; 2],
    on_host: [Vec<f32>; 2],
    graphs: Option<(Graph, cudaGraphExec_t)>,
}

// SAFETY: CUDA's streams and graphs may be used from any thread.
unsafe impl Send for Worker {}

impl Worker {
    fn new(device: Device, seed: usize, len: usize) -> Result<Self> {
        let (stream, data) = (Stream::new(device)?, random_floats(seed as u64, len));
        let on_device = [DeviceBuffer::filled(&stream, len, f32::NAN)?, DeviceBuffer::filled(&stream, len, f32::NAN)?];
        let (input, on_host) = (DeviceBuffer::from_slice(&stream, &data)?, [(); 2].map(|()| vec![f32::NAN; len]));
        Ok(Self { stream, raw: RawStream::new(), data, input, on_device, on_host, graphs: None })
    }

    fn addresses(&mut self) -> (*const f32, *mut f32) {
        (self.input.view().as_ptr(), self.on_device[1].view_mut().as_mut_ptr())
    }

    fn check_doubled(&mut self) {
        self.on_device.iter().for_each(|sums| check_sums(&self.data, &self.data, &self.stream.to_vec(sums).unwrap()));
    }
}

type Step<'a> = &'a (dyn Fn(&mut Worker) + Sync);

/// Times `ours` and `peer` on all the threads at once, with `prepare` before and `check` after.
fn measure(
    bench: &mut Bench,
    name: &str,
    threads: usize,
    len: usize,
    [prepare, ours, peer, check]: [Step; 4],
) -> Option<Medians> {
    let name = format!("{name}_on_{threads}");
    if !Bench::is_wanted(&name) {
        return None;
    }
    let workers: Vec<_> = (0..threads).map(|seed| Mutex::new(Worker::new(bench.device, seed, len).unwrap())).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let on_all = |step: Step| drop(pool.broadcast(|thread| step(&mut workers[thread.index()].lock().unwrap())));
    on_all(prepare);
    // Launches wait for the driver's lock on both sides, so their ratio is near 1 and needs more samples.
    let time = Duration::from_millis(if len == N { 500 } else { 150 });
    bench.measure_in_turns(&name, time, 1, || on_all(ours), || on_all(peer)).inspect(|_| on_all(check))
}

pub fn rows(bench: &mut Bench) {
    // A bias of 0 lets both kernels share one check.
    BIAS.write(&Stream::new(bench.device).unwrap(), &0.0).unwrap();
    ok(peer_set_bias(0.0));
    let (mut launched, mut replayed, mut copied) = (Vec::new(), Vec::new(), Vec::new());
    for threads in [4, 16] {
        launched.extend([false, true].into_iter().filter_map(|is_biased| launches(bench, threads, is_biased)));
        replayed.extend([1, 10].into_iter().filter_map(|nodes| graphs(bench, threads, nodes)));
        for bytes in [4_000, 4_000_000, 64_000_000] {
            let uploaded = uploads(bench, threads, bytes);
            uploaded
                .filter(|_| (threads, bytes) == (16, 4_000_000))
                .inspect(|&it| bench.add_row("copy_medium", 3.0, it));
            copied.extend(uploaded.into_iter().chain(downloads(bench, threads, bytes)));
        }
    }
    for (name, all) in [("launch_threads", launched), ("graph_threads", replayed), ("copy_threads", copied)] {
        bench.add_worst(name, 0.95, all);
    }
}

fn launches(bench: &mut Bench, threads: usize, is_biased: bool) -> Option<Medians> {
    let ours = |Worker { stream, input, on_device: [sums, _], .. }: &mut Worker| {
        let mut launch = || match is_biased {
            true => add_biased(stream, input.view(), input.view(), sums.view_mut()),
            false => add_plain(stream, Launch::over(N), input.view(), input.view(), sums.view_mut()),
        };
        (0..BATCH).try_for_each(|_| launch()).and_then(|()| stream.synchronize()).unwrap();
    };
    let peer = |worker: &mut Worker| {
        let ((input, sums), launch) = (worker.addresses(), if is_biased { peer_launch_biased } else { peer_launch });
        // SAFETY: both hold `N` elements, and the wait comes before any other use.
        ok(unsafe { launch(input, input, sums, N as u32, BATCH, worker.raw.0) });
        worker.raw.synchronize();
    };
    let name = if is_biased { "launch_threads_constant" } else { "launch_threads_plain" };
    measure(bench, name, threads, N, [&|_| {}, &ours, &peer, &Worker::check_doubled]).map(|medians| medians.per(BATCH))
}

fn graphs(bench: &mut Bench, threads: usize, nodes: usize) -> Option<Medians> {
    let prepare = |worker: &mut Worker| {
        let ((from, to), Worker { stream, raw, input, on_device: [sums, _], graphs, .. }) =
            (worker.addresses(), worker);
        let queue = |on: &Stream| {
            (0..nodes).try_for_each(|_| add_plain(on, Launch::over(N), input.view(), input.view(), sums.view_mut()))
        };
        // SAFETY: both hold `N` elements, and outlive the graph's launches.
        *graphs = Some((Graph::capture(stream.device(), queue).unwrap(), unsafe {
            peer_graph(from, from, to, N as u32, nodes, raw.0)
        }));
    };
    let ours = |Worker { stream, graphs, .. }: &mut Worker| {
        (0..BATCH)
            .try_for_each(|_| graphs.as_ref().unwrap().0.launch(stream))
            .and_then(|()| stream.synchronize())
            .unwrap();
    };
    let peer = |Worker { raw, graphs, .. }: &mut Worker| {
        // SAFETY: the graph and the stream are live.
        (0..BATCH).for_each(|_| ok(unsafe { cuda_sys::cudaGraphLaunch(graphs.as_ref().unwrap().1, raw.0) }));
        raw.synchronize();
    };
    let check = |worker: &mut Worker| {
        // SAFETY: the graph is this worker's.
        ok(unsafe { cuda_sys::cudaGraphExecDestroy(worker.graphs.take().unwrap().1) });
        worker.check_doubled();
    };
    measure(bench, &format!("graph_threads_{nodes}"), threads, N, [&prepare, &ours, &peer, &check])
        .map(|it| it.per(BATCH))
}

/// Small copies are repeated, so that waking the threads does not count.
fn repeats(bytes: usize) -> usize {
    if bytes < 1 << 20 { 100 } else { 1 }
}

fn uploads(bench: &mut Bench, threads: usize, bytes: usize) -> Option<Medians> {
    let times = repeats(bytes);
    let ours = |it: &mut Worker| (0..times).for_each(|_| it.stream.upload(&it.data, &mut it.on_device[0]).unwrap());
    let peer = |it: &mut Worker| {
        // SAFETY: both sides have this length. From a plain slice the call returns before the copy has ended, hence the wait.
        (0..times).for_each(|_| unsafe {
            memcpy(it.addresses().1, it.data.as_ptr(), it.data.len(), UP);
            ok(cuda_sys::cudaStreamSynchronize(std::ptr::null_mut()));
        })
    };
    let check = |it: &mut Worker| assert!(it.on_device.iter().all(|copy| it.stream.to_vec(copy).unwrap() == it.data));
    measure(bench, &format!("copy_threads_up_{bytes}"), threads, bytes / 4, [&|_| {}, &ours, &peer, &check])
        .map(|it| it.per(times))
}

fn downloads(bench: &mut Bench, threads: usize, bytes: usize) -> Option<Medians> {
    let times = repeats(bytes);
    let ours = |it: &mut Worker| (0..times).for_each(|_| it.stream.download(&it.input, &mut it.on_host[0]).unwrap());
    let peer = |it: &mut Worker| {
        // SAFETY: both sides have this length, and nothing writes the source.
        (0..times).for_each(|_| unsafe { memcpy(it.on_host[1].as_mut_ptr(), it.addresses().0, it.data.len(), DOWN) })
    };
    let check = |it: &mut Worker| assert!(it.on_host.iter().all(|copy| *copy == it.data));
    measure(bench, &format!("copy_threads_down_{bytes}"), threads, bytes / 4, [&|_| {}, &ours, &peer, &check])
        .map(|it| it.per(times))
}
