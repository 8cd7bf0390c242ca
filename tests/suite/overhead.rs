//! What calls do not do: allocate, record events, pin without bound, or run when idle or waiting.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{fs, thread};

use cuda_kernels::{add, add_slices};
use cuda_safe::{Chunk, DeviceBuffer, PinnedBuffer, Pipeline, PitchedBuffer, ViewMut};

use crate::support::probes::slow_fill;
use crate::support::{assert_says, device, in_child, stream, streams};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Returns how often the launches after the first used the heap.
fn launch_100_times() -> usize {
    let stream = stream();
    let [a, b, mut c] = [1, 2, -1].map(|value| DeviceBuffer::filled(&stream, 100, value).unwrap());
    add(&stream, &a, &b, &mut c).unwrap();
    let before = ALLOCATIONS.get();
    (1..100).for_each(|_| add(&stream, &a, &b, &mut c).unwrap());
    let allocations = ALLOCATIONS.get() - before;
    assert_eq!(stream.to_vec(&c).unwrap(), [3; 100]);
    allocations
}

#[test]
#[cfg_attr(cuda_sim, ignore = "the simulator uses the same heap")]
fn a_launch_on_the_same_stream_allocates_nothing() {
    assert_eq!(launch_100_times(), 0);
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's count of calls")]
fn work_on_one_stream_uses_no_event() {
    if let Some(ran) = in_child(&[("CUDA_SIM_REPORT", "1")], || _ = launch_100_times()) {
        assert_says(&ran.stderr, &["calls cudaLaunchKernelExC 100\n"]);
        assert!(!ran.stderr.contains("EventRecord") && !ran.stderr.contains("WaitEvent"), "{}", ran.stderr);
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's count of calls")]
fn staging_pins_at_most_15_rings_of_8_mib_until_a_trim_or_the_exit() {
    let ran = in_child(&[("CUDA_SIM_REPORT", "1")], || {
        // Each level holds its ring while the next one runs.
        fn nest(pipeline: &Pipeline, depth: usize) -> cuda_safe::Result<()> {
            if depth == 0 { Ok(()) } else { pipeline.run(&[0u8][..], |_, _| nest(pipeline, depth - 1)) }
        }
        let pipeline = Pipeline::new(&[device()]).unwrap();
        (0..2).for_each(|_| nest(&pipeline, 20).unwrap());
        device().trim().unwrap();
        nest(&pipeline, 2).unwrap();
    });
    if let Some(ran) = ran {
        assert_says(ran.stderr, &["calls cudaHostRegister 17\n", "live registered 0\n"]);
    }
}

#[test]
fn our_threads_sleep_when_idle() {
    // For each of them, its state and how often it has been scheduled.
    let snapshot = || -> Vec<Vec<String>> {
        let statuses = fs::read_dir("/proc/self/task")
            .unwrap()
            .map(|task| fs::read_to_string(task.unwrap().path().join("status")));
        let facts = |status: String| {
            status.lines().filter(|line| line.contains("State:") || line.contains("ctxt")).map(String::from).collect()
        };
        statuses.flatten().filter(|status| status.starts_with("Name:\tcuda-safe")).map(facts).collect()
    };
    in_child(&[], || {
        let (a, mut c) = (vec![1; 1 << 19], vec![0; 1 << 19]);
        add_slices(&Pipeline::new(&[device()]).unwrap(), &a, &a, &mut c).unwrap();
        stream().then(|| ()).unwrap().wait().unwrap();
        let settled = (0..100).any(|_| {
            let before = snapshot();
            thread::sleep(Duration::from_millis(200));
            !before.is_empty() && before == snapshot() && before.iter().all(|facts| facts[0].contains("sleeping"))
        });
        assert!(settled, "{:?}", snapshot());
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's count of calls")]
fn a_table_that_is_set_once_soon_costs_its_readers_no_events() {
    let ran = in_child(&[("CUDA_SIM_REPORT", "1")], || {
        let [writer, reader] = streams();
        let [table, mut sums] =
            [(&writer, 1), (&reader, -1)].map(|(on, value)| DeviceBuffer::filled(on, 4, value).unwrap());
        (0..2000).for_each(|_| add(&reader, &table, &table, &mut sums).unwrap());
        assert_eq!(reader.to_vec(&sums).unwrap(), [2; 4]);
    });
    if let Some(ran) = ran {
        let events = ran.stderr.lines().find_map(|line| line.split_once("calls cudaEventRecord ")).unwrap().1;
        assert!(events.parse::<usize>().unwrap() < 300, "{events}");
    }
}

/// The share of a core that this thread and the copy threads each use during `wait`, at most.
fn busy_share(wait: impl FnOnce()) -> f64 {
    let ticks = || -> Vec<u64> {
        let stats =
            fs::read_dir("/proc/self/task").unwrap().map(|task| fs::read_to_string(task.unwrap().path().join("stat")));
        let own = fs::read_to_string("/proc/thread-self/stat").unwrap();
        let used = |stat: String| {
            stat.rsplit(')').next().unwrap().split(' ').skip(12).take(2).map(|it| it.parse::<u64>().unwrap()).sum()
        };
        [own].into_iter().chain(stats.flatten().filter(|stat| stat.contains("(cuda-safe-copy)"))).map(used).collect()
    };
    let (before, start) = (ticks(), Instant::now());
    wait();
    let most = ticks().iter().zip(before).map(|(after, before)| after - before).max().unwrap();
    // A tick is 10 ms.
    most as f64 * 0.01 / start.elapsed().as_secs_f64()
}

/// Not under compute-sanitizer: the tool does the waiting.
#[test]
fn long_waits_sleep() {
    in_child(&[("CUDA_SAFE_COPY_THREADS", "2")], || {
        let (stream, pipeline, mut host) = (stream(), Pipeline::new(&[device()]).unwrap(), vec![0u32; 1 << 15]);
        let (medium, pitched) =
            (DeviceBuffer::<u32>::zeros(&stream, 1 << 15).unwrap(), PitchedBuffer::zeros(&stream, 3, 3).unwrap());
        let [mut pinned, mut later] = [(); 2].map(|()| PinnedBuffer::<u32>::zeros(device(), 1).unwrap());
        for way in ["stream", "event", "device", "guard", "download", "pitched"] {
            (0..10).for_each(|_| slow_fill(&stream, &mut pinned, 7));
            let event = stream.record().unwrap();
            stream.fill(&mut later, 1).unwrap();
            let share = busy_share(|| {
                match way {
                    "stream" => stream.synchronize(),
                    "event" => event.synchronize(),
                    "device" => device().synchronize(),
                    "guard" => pinned.read().map(drop),
                    "download" => stream.download(&medium, &mut host),
                    _ => pitched.download(&stream, &mut host[..9]),
                }
                .unwrap();
            });
            assert!(share < 0.5 && pinned.read().unwrap()[0] == 7, "{way}: {share}");
        }

        let mut host = vec![0u32; 1 << 17];
        let mut fill = |times: usize| {
            let slowly = |chunk: &Chunk, mut part: ViewMut<u32>| {
                (0..times).for_each(|_| slow_fill(chunk.stream(), part.slice_mut(..1).unwrap(), 7));
                cuda_safe::Result::<()>::Ok(())
            };
            pipeline.run(&mut host, slowly).unwrap();
        };
        // The first run starts the copy thread.
        fill(0);
        let share = busy_share(|| fill(10));
        assert!(share < 0.5 && host[0] == 7, "pipeline: {share}");
    });
}
