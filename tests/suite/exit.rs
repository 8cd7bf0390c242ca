//! What the end of the process waits for, and what makes it fail.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use cuda_safe::{Device, DeviceBuffer, Error, ErrorKind, Launch, PinnedBuffer, Pipeline, Stream};

use crate::support::census::{self, Census};
use crate::support::probes::{SLOW, affine, crash, one_thread, say};
use crate::support::{FAULTING, assert_says, device, exit_from_child, in_child, random, spawn_child, stream};

const LATER: Duration = Duration::from_millis(100);

#[test]
fn callbacks_finish_and_so_do_those_that_they_queue() {
    let ran = in_child(&[], || {
        let (stream, path) = (stream(), env::temp_dir().join(format!("cuda-safe-exit-{}", std::process::id())));
        println!("file {}", path.display());
        let save = move || {
            thread::sleep(LATER);
            fs::write(path, random::<u8>(1, 1 << 20)).unwrap();
        };
        let queue_save = || {
            thread::sleep(LATER);
            crate::support::stream().then(save).unwrap();
        };
        stream.then(queue_save).unwrap();
        stream.synchronize().unwrap();
    });
    let Some(ran) = ran else { return };
    let path = ran.stdout.lines().find_map(|line| Some(line.split_once("file ")?.1)).unwrap();
    assert!(fs::read(path).unwrap() == random::<u8>(1, 1 << 20));
    fs::remove_file(path).unwrap();
}

/// Not under compute-sanitizer: its processes fail on purpose.
#[test]
fn unseen_panics_of_callbacks_fail_the_process() {
    for pending in ["dropped", "forgotten"] {
        let ran = spawn_child(&[("PENDING", pending)], || {
            let outcome = stream().then::<()>(|| panic!("on purpose")).unwrap();
            if pending == "forgotten" {
                std::mem::forget(outcome);
            }
        });
        let Some(ran) = ran else { continue };
        assert_says(ran.finished_with(1).stderr, &["on purpose", "1 callback(s) panicked"]);
    }
}

#[test]
fn what_a_kernel_prints_appears_with_no_wait() {
    for ending in ["return", "exit"] {
        let ran = in_child(&[("ENDING", ending)], || {
            let stream = stream();
            say(&stream, one_thread(), 42, SLOW).unwrap();
            if ending == "exit" {
                exit_from_child();
            }
        });
        let Some(ran) = ran else { continue };
        assert_says(ran.stdout, &["the kernel says 42"]);
    }
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn unseen_faults_fail_the_process_and_seen_ones_do_not() {
    for case in ["no wait", "live stream", "dropped callback", "made-up fault", "failed pipeline", "seen"] {
        let status = i32::from(case != "seen");
        let ran = spawn_child(&[FAULTING, ("CASE", case)], || {
            let stream = stream();
            if case == "failed pipeline" {
                let ran = Pipeline::new(&[device()]).unwrap().run((&mut [0u32][..],), |chunk, (data,)| {
                    crash(chunk.stream(), one_thread(), data, SLOW).and(Err(Error::new(
                        ErrorKind::Other,
                        "go on",
                        "no",
                    )))
                });
                return assert_says(ran.unwrap_err(), &["cannot go on"]);
            }
            crash(&stream, one_thread(), &mut DeviceBuffer::zeros(&stream, 1).unwrap(), 5 * SLOW).unwrap();
            match case {
                "made-up fault" => drop(Error::new(ErrorKind::Fault, "go on", "no")),
                "live stream" => exit_from_child(),
                "dropped callback" => drop(stream.then(|| ()).unwrap()),
                "seen" => assert_eq!(stream.synchronize().unwrap_err().kind(), ErrorKind::Fault),
                _ => {}
            }
        });
        let Some(ran) = ran else { continue };
        let stderr = ran.finished_with(status).stderr;
        assert_eq!(stderr.contains("cannot finish the work left on device 0 at the exit"), status == 1, "{stderr}");
    }
}

/// Not under compute-sanitizer: its process fails on purpose.
#[test]
fn a_context_values_destructor_can_queue_work_and_panic() {
    struct Value;
    impl Drop for Value {
        fn drop(&mut self) {
            stream().then(|| (thread::sleep(LATER), println!("saved"))).unwrap();
            panic!("on purpose");
        }
    }
    let Some(ran) = spawn_child(&[], || drop(device().context_value(|| Ok::<_, Error>(Value)))) else { return };
    assert_says(&ran.stdout, &["saved"]);
    assert_says(ran.finished_with(1).stderr, &["a context value panicked"]);
}

/// Not under compute-sanitizer: it exits with work running.
#[test]
fn the_exit_gives_up_on_endless_work() {
    for (work, named) in [("kernel", "work on a device"), ("callback", "1 callback(s)")] {
        let ran = spawn_child(&[("CUDA_SAFE_EXIT_WAIT", "0.2"), ("WORK", work)], || match work {
            "kernel" => say(&stream(), one_thread(), 0, 1000 * SLOW).unwrap(),
            _ => drop(stream().then(|| thread::sleep(Duration::MAX)).unwrap()),
        });
        let Some(ran) = ran else { continue };
        assert_says(ran.finished_with(1).stderr, &["gave up", named, "200ms", "CUDA_SAFE_EXIT_WAIT"]);
    }
}

#[test]
fn a_wrong_time_limit_is_refused_at_the_start() {
    for limit in ["soon", "0", "-1", "NaN"] {
        in_child(&[("CUDA_SAFE_EXIT_WAIT", limit)], || {
            assert_says(Stream::new(Device::new(0).unwrap()).unwrap_err(), &["CUDA_SAFE_EXIT_WAIT", limit, "seconds"]);
        });
    }
}

/// Not under compute-sanitizer: it leaks on purpose.
#[test]
fn a_callback_can_end_the_process() {
    in_child(&[], || stream().then(|| exit_from_child()).unwrap().wait().unwrap());
}

/// The runtime's shutdown would free its state under their calls.
/// Not under compute-sanitizer: it exits with buffers in use.
#[test]
fn detached_threads_make_no_calls_during_the_shutdown() {
    static ROUNDS: AtomicU64 = AtomicU64::new(0);
    const THREADS: u64 = 4;
    /// It is registered before the runtime starts, so it runs after the runtime's own handler.
    extern "C" fn watch() {
        let before = ROUNDS.load(Ordering::SeqCst);
        thread::sleep(LATER);
        // Each thread may have been between its last call and its count.
        println!("stopped: {}", ROUNDS.load(Ordering::SeqCst) - before <= THREADS);
    }
    let work = || {
        let (stream, data) = (stream(), random::<u32>(2, 1000));
        loop {
            let mut buffer = DeviceBuffer::from_slice(&stream, &data).unwrap();
            affine(&stream, Launch::over(1000), &mut buffer, 3, 1).unwrap();
            stream.to_vec(&buffer).unwrap();
            stream.then(|| ()).unwrap();
            ROUNDS.fetch_add(1, Ordering::SeqCst);
        }
    };
    for run in 0..crate::support::scaled(12, 2) {
        let ran = in_child(&[("RUN", &run.to_string())], || {
            // SAFETY: the handler can run at any time.
            unsafe { libc::atexit(watch) };
            (0..THREADS).for_each(|_| drop(thread::spawn(work)));
            crate::support::eventually(|| ROUNDS.load(Ordering::SeqCst) > 20);
        });
        let Some(ran) = ran else { continue };
        assert_says(&ran.stdout, &["stopped: true"]);
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's count of what is left")]
fn nothing_that_was_kept_for_reuse_is_left() {
    // Lazy work cannot end by itself before the exit.
    let ran = in_child(&[("CUDA_SIM_LAZY", "1"), census::ASK], || {
        let stream = stream();
        let mut buffer = DeviceBuffer::filled(&stream, 4, 7u32).unwrap();
        assert_eq!(stream.to_vec(&buffer).unwrap(), [7; 4]);
        device().synchronize().unwrap();
        stream.fill(&mut buffer, 8).unwrap();
        stream.copy(&buffer, &mut PinnedBuffer::zeros(device(), 4).unwrap()).unwrap();
    });
    let Some(ran) = ran else { return };
    let live = Census::of(&ran).live;
    assert_eq!([live["registered"], live["pinned"], live["device"]], [0; 3]);
}
