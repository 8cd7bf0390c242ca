//! Who hears of a mistake. A thread stands for a test here, as it does under `cargo test`.

use std::panic::catch_unwind;
use std::process::Command;
use std::sync::Barrier;
use std::thread;

use cuda_safe::checker::expect_report;
use cuda_safe::{ErrorKind, ManagedBuffer, Output, Pipeline};

use super::*;
use crate::support::probes::{crash, one_thread};
use crate::support::{assert_says, device, run, stream};

type Work = fn(&Stream) -> Result<()>;

const RIGHT: Work = |stream| queue_reversal(stream, true).map(drop);
const RACE: Work = |stream| queue_reversal(stream, false).map(drop);
const ASSERTION: Work = |stream| expect_nonzero(stream, one_thread(), &DeviceBuffer::zeros(stream, 1)?);
const TRAP: Work = |stream| crash(stream, one_thread(), &mut DeviceBuffer::zeros(stream, 1)?, 0);
const WILD: Work = |stream| set_range(stream, one_thread(), &mut DeviceBuffer::zeros(stream, 1)?, 1 << 30, 1 << 30);

fn reverses_rightly(stream: &Stream) {
    let (data, expected) = queue_reversal(stream, true).unwrap();
    assert_eq!(stream.to_vec(&data).unwrap(), expected);
}

#[test]
fn only_the_thread_with_the_mistake_gets_its_report() {
    let tests = [
        (RIGHT, None),
        (RACE, Some(("shared-memory race", ErrorKind::KernelBug))),
        (RACE, Some((&*line_of("the early read").leak(), ErrorKind::KernelBug))),
        (ASSERTION, Some(("failed assertion `x[0] != 0`", ErrorKind::Fault))),
        (ASSERTION, Some((&*line_of("the assertion").leak(), ErrorKind::Fault))),
        (TRAP, Some(("kernel `crash`", ErrorKind::Fault))),
        (WILD, Some(("kernel `set_range`", ErrorKind::Fault))),
        (RIGHT, None),
    ];
    for shares_stream in ["no", "yes"] {
        in_child(&[CHECKED, ("SHARES_STREAM", shares_stream)], || {
            let (shared, all_queued) = (stream(), Barrier::new(tests.len()));
            let test = |work: Work, expected: Option<(&str, ErrorKind)>| {
                let own = stream();
                let stream = if shares_stream == "yes" { &shared } else { &own };
                let queued = work(stream);
                all_queued.wait();
                queued.unwrap();
                let outcome = device().synchronize().and(stream.synchronize());
                assert_eq!(outcome.as_ref().err().map(|error| error.kind()), expected.map(|(_, kind)| kind));
                if let Some((words, _)) = expected {
                    assert_says(outcome.unwrap_err(), &[words]);
                }
                reverses_rightly(stream);
            };
            thread::scope(|scope| {
                tests.iter().for_each(|&(work, expected)| drop(scope.spawn(move || test(work, expected))))
            });
        });
    }
}

#[test]
fn every_kind_of_wait_returns_the_report_once() {
    in_child(&[CHECKED], || {
        let waits: [Work; 8] = [
            Stream::synchronize,
            |stream| stream.to_vec(&DeviceBuffer::<u32>::zeros(stream, 1)?).map(drop),
            |stream| stream.record()?.synchronize(),
            |stream| stream.then(|| ())?.wait(),
            |stream| pollster::block_on(stream.into_future()),
            |stream| {
                std::iter::repeat_with(|| stream.is_done()).find(|done| !matches!(done, Ok(false))).unwrap().map(drop)
            },
            |stream| {
                let mut managed = ManagedBuffer::<u32>::zeros(device(), 1)?;
                stream.fill(&mut managed, 1)?;
                managed.read().map(drop)
            },
            |stream| device().host_scope(|scope| stream.fill(scope.register_mut(vec![0u32].leak())?, 1)),
        ];
        let stream = stream();
        for (work, words) in [(RACE, "shared-memory race"), (ASSERTION, "failed assertion")] {
            for wait in waits {
                work(&stream).unwrap();
                assert_says(wait(&stream).unwrap_err(), &[words]);
                reverses_rightly(&stream);
            }
        }
    });
}

#[test]
fn a_thread_that_waits_for_anothers_stream_gets_the_report() {
    in_child(&[CHECKED], || {
        let stream = stream();
        thread::scope(|scope| drop(scope.spawn(|| RACE(&stream).unwrap())));
        assert_says(stream.synchronize().unwrap_err(), &["shared-memory race"]);
    });
}

#[test]
fn kernels_and_callbacks_behind_a_fault_do_not_run() {
    in_child(&[CHECKED], || {
        let stream = stream();
        let mut data = DeviceBuffer::<u32>::zeros(&stream, 1).unwrap();
        ASSERTION(&stream).unwrap();
        set_range(&stream, one_thread(), &mut data, 0, 0).unwrap();
        let error = stream.then(|| std::process::abort()).unwrap().wait().unwrap_err();
        assert_eq!(error.code(), Some(710));
        assert_eq!(stream.to_vec(&data).unwrap(), [0]);
    });
}

#[test]
fn memory_that_a_fault_spoiled_reaches_no_thread() {
    in_child(&[CHECKED], || {
        // The lengths take the three routes of a download.
        for len in [1, 100_000, 1 << 20] {
            let (own, other) = (stream(), stream());
            let [mut spoiled, mut derived, sound] = [(); 3].map(|()| DeviceBuffer::filled(&own, len, 5u32).unwrap());
            let mut managed = ManagedBuffer::<u32>::zeros(device(), 1).unwrap();
            ASSERTION(&own).unwrap();
            set_range(&own, one_thread(), &mut spoiled, 0, 0).unwrap();
            set_range(&own, one_thread(), &mut managed, 0, 0).unwrap();
            let mut host = vec![9; len];
            let read = || {
                assert_eq!(other.to_vec(&sound).unwrap(), vec![5; len]);
                assert_says(managed.read().unwrap_err(), &["failed assertion"]);
                assert_says(other.download(&spoiled, &mut host).unwrap_err(), &["failed assertion"]);
                pick(&other, one_thread(), &spoiled, &mut derived, 0).unwrap();
                assert_says(other.download(&derived, &mut host).unwrap_err(), &["failed assertion"]);
            };
            thread::scope(|scope| drop(scope.spawn(read)));
            assert_says(own.download(&spoiled, &mut host).unwrap_err(), &["failed assertion"]);
            assert_eq!(host, vec![9; len]);
        }
        let mut host = vec![9u32; 1000];
        let ran = Pipeline::new(&[device()]).unwrap().run((Output(&mut host),), |chunk, (out,)| {
            ASSERTION(chunk.stream()).and_then(|()| set_range(chunk.stream(), one_thread(), out, 0, 0))
        });
        assert_says(ran.unwrap_err(), &["failed assertion"]);
        assert_eq!(host, [9; 1000]);
    });
}

#[test]
fn a_thread_locals_destructor_gets_its_report_while_stderr_is_locked() {
    struct Last;
    impl Drop for Last {
        fn drop(&mut self) {
            let (stream, _lock) = (stream(), std::io::stderr().lock());
            assert_says(RACE(&stream).and_then(|()| stream.synchronize()).unwrap_err(), &["shared-memory race"]);
        }
    }
    thread_local!(static LAST: Last = const { Last });
    in_child(&[CHECKED], || thread::spawn(|| LAST.with(|_| reverses_rightly(&stream()))).join().unwrap());
}

#[test]
fn an_expected_report_is_not_printed_and_any_other_outcome_panics() {
    let ran = in_child(&[CHECKED], || {
        expect_report("shared-memory race", || RACE(&stream())).unwrap();
        expect_report("failed assertion", || {
            let stream = stream();
            ASSERTION(&stream).and_then(|()| stream.synchronize())
        });
        let too_large: Work = |stream| DeviceBuffer::<u8>::zeros(stream, 1 << 50).map(drop);
        for (work, words) in
            [(RIGHT, "found nothing"), (RACE, "found: shared-memory race"), (too_large, "got an error")]
        {
            let panic = catch_unwind(|| expect_report("out-of-bounds", || work(&stream()))).unwrap_err();
            assert_says(panic.downcast_ref::<String>().unwrap(), &[words]);
        }
    });
    assert!(ran.is_none_or(|ran| !ran.stderr.contains("cuda-sim: error")));
}

#[test]
fn a_report_that_no_wait_returned_fails_the_process() {
    const CHOICE: &str = "CUDA_SAFE_TEST_MISTAKE";
    if let Ok(choice) = env::var(CHOICE) {
        return if choice == "shared-memory race" { RACE } else { ASSERTION }(&stream()).unwrap();
    }
    for words in ["shared-memory race", "failed assertion"] {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([thread::current().name().unwrap(), "--exact"]).envs([CHECKED, (CHOICE, words)]);
        assert_says(run(&mut child).exited(66).stderr, &[words, "the run failed, with 1 error"]);
    }
}
