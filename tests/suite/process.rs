//! Handles at the edges of a process's life.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::thread;

use cuda_safe::{Device, DeviceBuffer, ErrorKind, Event, Graph, PinnedBuffer, Stream};

use crate::support::{assert_same, assert_says, device, in_child, random, stream};

struct Handles {
    stream: Stream,
    buffer: DeviceBuffer<u32>,
    pinned: PinnedBuffer<u32>,
    event: Event,
    graph: Graph,
}

impl Handles {
    fn new(data: &[u32]) -> Self {
        let stream = stream();
        let (buffer, mut pinned) =
            (DeviceBuffer::from_slice(&stream, data).unwrap(), PinnedBuffer::zeros(device(), data.len()).unwrap());
        let graph = Graph::capture(device(), |stream| stream.copy(&buffer, &mut pinned)).unwrap();
        graph.launch(&stream).unwrap();
        Self { event: stream.record().unwrap(), stream, buffer, pinned, graph }
    }
}

/// Not under compute-sanitizer: what a static holds counts as leaked.
#[test]
fn handles_in_statics_and_thread_locals_exit_cleanly() {
    static KEPT: OnceLock<Handles> = OnceLock::new();
    thread_local!(static LOCAL: RefCell<Option<Handles>> = const { RefCell::new(None) });
    for ending in ["return", "exit"] {
        let ran = in_child(&[("ENDING", ending)], || {
            let data = random(1, 1 << 20);
            KEPT.get_or_init(|| Handles::new(&data));
            thread::scope(|scope| drop(scope.spawn(|| LOCAL.set(Some(Handles::new(&data))))));
            LOCAL.set(Some(Handles::new(&data)));
            if ending == "exit" {
                // This thread's locals are then dropped as a main thread's are, on the way out.
                crate::support::exit_from_child();
            }
        });
        let Some(ran) = ran else { continue };
        let is_simulator_notice = |line: &&str| line.starts_with("cuda-sim: ") && !line.contains("error");
        assert_eq!(ran.stderr.lines().find(|line| !is_simulator_notice(line)), None);
    }
}

/// Not under compute-sanitizer: it forks.
#[test]
fn use_in_a_forked_child_fails_with_the_reason_and_the_parent_goes_on() {
    in_child(&[], || {
        let data = random(2, 1 << 20);
        let handles = Handles::new(&data);
        handles.event.synchronize().unwrap();
        // SAFETY: no other thread of this process is at work, and the child leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let errors = [
                Device::new(0).map(drop),
                handles.stream.synchronize(),
                handles.stream.to_vec(&handles.buffer).map(drop),
                DeviceBuffer::<u8>::zeros(&handles.stream, 1).map(drop),
                handles.pinned.read().map(drop),
                handles.event.synchronize(),
                handles.graph.launch(&handles.stream),
                handles.stream.then(|| ()).map(drop),
            ];
            drop(handles);
            let checked = std::panic::catch_unwind(|| {
                for error in errors.map(Result::unwrap_err) {
                    assert_eq!((error.kind(), error.is_recoverable()), (ErrorKind::Forked, false));
                    assert_says(error, &["forked", "Fork before"]);
                }
            });
            // SAFETY: the call has no preconditions.
            unsafe { libc::_exit(checked.is_err().into()) };
        }
        let mut status = -1;
        // SAFETY: the pointer is valid for a write.
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        assert_same(&handles.stream.to_vec(&handles.buffer).unwrap(), &data);
        assert_same(&handles.pinned.read().unwrap(), &data);
    });
}
