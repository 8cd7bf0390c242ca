//! Host callbacks and `.await`.

use std::num::NonZeroUsize;
use std::pin::{Pin, pin};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use cuda_safe::{DeviceBuffer, ErrorKind, Pipeline, Result, Stream, copy_threads};

use crate::support::probes::slow_fill;
use crate::support::{POISON, assert_says, device, in_child, stream};

#[test]
fn callbacks_run_in_order_after_the_work_and_may_use_the_device() {
    let (stream, log) = (stream(), Arc::new(Mutex::new(Vec::new())));
    let mut buffer = DeviceBuffer::filled(&stream, 4, POISON).unwrap();
    slow_fill(&stream, &mut buffer, 7);
    let written = stream.record().unwrap();
    for turn in 0..5 {
        let log = log.clone();
        stream.then(move || log.lock().unwrap().push(turn)).unwrap();
    }
    let last = stream.then(move || (written.is_done().unwrap(), crate::support::stream().to_vec(&buffer).unwrap()));
    assert_eq!(last.unwrap().wait().unwrap(), (true, vec![7; 4]));
    assert_eq!(*log.lock().unwrap(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_panic_in_a_callback_is_an_error_and_later_ones_run() {
    let stream = stream();
    let error = stream.then::<()>(|| panic!("on purpose {}", 1 + 1)).unwrap().wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CallbackPanicked);
    assert_says(error, &["on purpose 2"]);
    assert_eq!(stream.then(|| 5).unwrap().wait().unwrap(), 5);
}

#[test]
fn a_callback_that_waits_for_a_later_one_gets_an_error_instead_of_hanging() {
    let nested = stream().then(|| stream().then(|| ()).unwrap().wait());
    let awaited = stream().then(|| pollster::block_on(stream().then(|| ()).unwrap()));
    for outcome in [nested, awaited] {
        assert_says(outcome.unwrap().wait().unwrap().unwrap_err(), &["cannot wait for a later one"]);
    }
    stream().then(|| (&stream()).into_future().wait()).unwrap().wait().unwrap().unwrap();
}

#[test]
fn the_threads_of_a_callbacks_pipeline_cannot_hang_on_a_later_callback() {
    in_child(&[], || {
        let (sender, receiver) = mpsc::channel();
        let run = move || {
            // Each thread takes one chunk.
            let seats = copy_threads().unwrap().clamp(1, 2);
            let (pipeline, all_in) = (Pipeline::new(&[device()]).unwrap(), Barrier::new(seats));
            let outcome = pipeline.with_max_chunk_len(NonZeroUsize::MIN).run(&vec![0u32; seats], |chunk, _| {
                all_in.wait();
                chunk.stream().then(|| ())?.wait()
            });
            sender.send(outcome).unwrap();
        };
        stream().then(run).unwrap();
        let outcome = receiver.recv_timeout(Duration::from_secs(120)).expect("the run hangs");
        assert_says(outcome.unwrap_err(), &["cannot wait for a later one"]);
    });
}

#[test]
fn streams_and_events_can_be_awaited() {
    let stream = stream();
    let mut buffer = DeviceBuffer::zeros(&stream, 4).unwrap();
    pollster::block_on(async {
        slow_fill(&stream, &mut buffer, 1);
        let event = stream.record().unwrap();
        (&event).await.unwrap();
        assert!(event.is_done().unwrap());
        slow_fill(&stream, &mut buffer, 2);
        let event = stream.record().unwrap();
        (&stream).await.unwrap();
        assert!(event.is_done().unwrap());
    });
}

#[test]
fn a_task_is_woken_once_and_through_its_latest_waker() {
    struct Signal(mpsc::Sender<u8>, u8);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.send(self.1).unwrap();
        }
    }
    let ((woken, wakes), (release, held)) = (mpsc::channel(), mpsc::channel());
    let mut pending = pin!(stream().then(move || held.recv().unwrap()).unwrap());
    let mut poll =
        |id| pending.as_mut().poll(&mut Context::from_waker(&Waker::from(Arc::new(Signal(woken.clone(), id)))));
    assert!(poll(1).is_pending() && poll(2).is_pending());
    release.send(42).unwrap();
    assert_eq!(wakes.recv().unwrap(), 2);
    assert!(matches!(poll(3), Poll::Ready(Ok(42))) && wakes.try_recv().is_err());
}

/// A task that its waker polls in place.
struct InPlace(Mutex<Pin<Box<dyn Future<Output = ()> + Send>>>);

impl Wake for InPlace {
    fn wake(self: Arc<Self>) {
        let _ = self.0.lock().unwrap().as_mut().poll(&mut Context::from_waker(&Waker::from(self.clone())));
    }
}

#[test]
fn a_task_that_its_waker_polls_in_place_can_await_one_callback_after_another() {
    let (sender, outcomes) = mpsc::channel();
    let task = async move {
        let stream = stream();
        let mut data = DeviceBuffer::zeros(&stream, 1).unwrap();
        for round in 0..3 {
            slow_fill(&stream, &mut data, round);
            sender.send(stream.then(move || round).unwrap().await).unwrap();
        }
    };
    Arc::new(InPlace(Mutex::new(Box::pin(task)))).wake();
    (0..3).for_each(|round| assert_eq!(outcomes.recv().unwrap().unwrap(), round));
}

#[test]
fn tasks_that_their_wakers_poll_in_place_can_block_on_later_work() {
    fn busy_stream() -> Stream {
        let stream = stream();
        slow_fill(&stream, &mut DeviceBuffer::zeros(&stream, 1).unwrap(), 1);
        stream
    }
    let waits: [fn() -> Result<()>; 4] = [
        || pollster::block_on(busy_stream().then(|| ())?),
        || pollster::block_on(&busy_stream()),
        || busy_stream().then(|| busy_stream().into_future().wait())?.wait()?,
        || busy_stream().into_future().wait(),
    ];
    in_child(&[], || {
        let (sender, outcomes) = mpsc::channel();
        for wait in waits {
            let sender = sender.clone();
            let task = async move {
                busy_stream().then(|| ()).unwrap().await.unwrap();
                sender.send(wait()).unwrap();
                (&busy_stream()).await.unwrap();
                sender.send(wait()).unwrap();
            };
            Arc::new(InPlace(Mutex::new(Box::pin(task)))).wake();
        }
        (0..8).for_each(|_| outcomes.recv_timeout(Duration::from_secs(120)).expect("a task hangs").unwrap());
    });
}
