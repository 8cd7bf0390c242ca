//! Graphs replay their work in order with everything else, and keep their buffers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use cuda_kernels::add;
use cuda_safe::{DeviceBuffer, Error, ErrorKind, Graph, Launch, PinnedBuffer, Result};

use crate::support::probes::{affine, slow_copy, slow_fill};
use crate::support::{POISON, assert_same, device, in_child, random, scaled, stream, streams};

const LEN: usize = 1000;

fn stepped(data: &[u32], factor: u32, offset: u32) -> Vec<u32> {
    data.iter().map(|x| x.wrapping_mul(factor).wrapping_add(offset)).collect()
}

#[test]
fn buffers_dropped_before_during_and_after_a_capture_leave_replays_right() {
    let (stream, [a, b]) = (stream(), [1, 2].map(|seed| random::<i32>(seed, LEN)));
    let [gpu_a, gpu_b, mut middle, before, unrelated] =
        [&a, &b, &a, &a, &a].map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());
    let (pinned, mut sums) =
        (PinnedBuffer::<i32>::zeros(device(), LEN).unwrap(), DeviceBuffer::filled(&stream, LEN, -1).unwrap());
    drop(before);
    let graph = Graph::capture(device(), |capturing| {
        add(capturing, &gpu_a, &gpu_b, &mut middle)?;
        drop((gpu_a, unrelated, pinned));
        // Unrelated calls go on working.
        assert_eq!(stream.to_vec(&DeviceBuffer::filled(&stream, 2, 9)?)?, [9, 9]);
        device().trim()?;
        add(capturing, &middle, &gpu_b, &mut sums)
    })
    .unwrap();
    drop((gpu_b, middle));
    assert_same(&stream.to_vec(&sums).unwrap(), &[-1; LEN]);

    let expected: Vec<_> = a.iter().zip(&b).map(|(a, b)| a.wrapping_add(*b).wrapping_add(*b)).collect();
    for _ in 0..3 {
        let bystanders = [(); 4].map(|()| DeviceBuffer::filled(&stream, LEN, POISON).unwrap());
        stream.fill(&mut sums, -1).unwrap();
        graph.launch(&stream).unwrap();
        assert_same(&stream.to_vec(&sums).unwrap(), &expected);
        bystanders.iter().for_each(|buffer| assert_same(&stream.to_vec(buffer).unwrap(), &[POISON; LEN]));
    }
}

#[test]
fn a_replay_is_ordered_against_other_streams_and_outlives_its_graph() {
    let [a, b, c] = streams();
    let [mut from, mut to] = [(); 2].map(|()| DeviceBuffer::filled(&a, LEN, POISON).unwrap());
    let graph = Graph::capture(device(), |stream| {
        slow_copy(stream, &from, &mut to);
        Result::<()>::Ok(())
    });
    slow_fill(&a, &mut from, 4);
    graph.unwrap().launch(&b).unwrap();
    a.fill(&mut from, POISON).unwrap();
    assert_same(&c.to_vec(&to).unwrap(), &[4; LEN]);
}

#[test]
fn an_update_changes_arguments_and_buffers() {
    let (stream, data) = (stream(), random(3, LEN));
    let [mut first, mut second] = [(); 2].map(|()| DeviceBuffer::from_slice(&stream, &data).unwrap());
    let mut graph = Graph::capture(device(), |stream| affine(stream, Launch::over(LEN), &mut first, 3, 1)).unwrap();
    graph.launch(&stream).unwrap();
    graph.update(|stream| affine(stream, Launch::over(LEN), &mut second, 5, 2)).unwrap();
    graph.launch(&stream).unwrap();
    assert_same(&stream.to_vec(&first).unwrap(), &stepped(&data, 3, 1));
    assert_same(&stream.to_vec(&second).unwrap(), &stepped(&data, 5, 2));

    assert!(graph.update(|stream| stream.synchronize()).is_err());
    graph.launch(&stream).unwrap();
    assert_same(&stream.to_vec(&second).unwrap(), &stepped(&stepped(&data, 5, 2), 5, 2));
}

#[test]
fn an_update_of_another_shape_builds_the_graph_anew() {
    let stream = stream();
    let mut buffer = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    let mut graph = Graph::capture(device(), |stream| stream.fill(buffer.slice_mut(..0)?, 1)).unwrap();
    graph.launch(&stream).unwrap();
    graph
        .update(|stream| {
            stream.fill(&mut buffer, 258).and_then(|()| affine(stream, Launch::over(LEN), &mut buffer, 2, 1))
        })
        .unwrap();
    graph.launch(&stream).unwrap();
    assert_same(&stream.to_vec(&buffer).unwrap(), &[517; LEN]);
}

#[test]
fn a_replay_is_refused_while_the_host_borrows_its_memory() {
    let stream = stream();
    let [mut input, mut output] = [(); 2].map(|()| PinnedBuffer::from_slice(device(), &[POISON; LEN]).unwrap());
    let mut middle = DeviceBuffer::zeros(&stream, LEN).unwrap();
    let graph = Graph::capture(device(), |stream| {
        stream.copy(&input, &mut middle).and_then(|()| stream.copy(&middle, &mut output))
    });
    let launch = || graph.as_ref().unwrap().launch(&stream).map_err(|error| error.kind());

    let mut writing = input.write().unwrap();
    writing.fill(8);
    assert_eq!(launch(), Err(ErrorKind::Borrowed));
    drop(writing);
    let reading = output.read().unwrap();
    assert_eq!(launch(), Err(ErrorKind::Borrowed));
    drop(reading);
    let _only_reading = input.read().unwrap();
    assert_eq!(launch(), Ok(()));
    assert_same(&output.read().unwrap(), &[8; LEN]);
}

#[test]
fn what_must_happen_now_is_refused_and_the_capture_goes_on() {
    let (stream, host) = (stream(), vec![1u32; LEN]);
    let mut buffer = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    let (event, other) = (stream.record().unwrap(), Graph::capture(device(), |it| it.fill(&mut buffer, 2)).unwrap());
    let graph = Graph::capture(device(), |capturing| {
        let refusals = [
            DeviceBuffer::<u8>::zeros(capturing, 1).map(drop),
            capturing.upload(&host, &mut buffer),
            capturing.to_vec(&buffer).map(drop),
            capturing.synchronize(),
            capturing.is_done().map(drop),
            capturing.record().map(drop),
            capturing.wait(&event),
            capturing.then(|| ()).map(drop),
            other.launch(capturing),
            device().host_scope(|scope| capturing.copy(scope.register(&host)?, &mut buffer)),
        ];
        assert_eq!(
            refusals.map(|outcome| outcome.map_err(|error: Error| error.kind())),
            [Err(ErrorKind::NotCapturable); 10]
        );
        capturing.fill(&mut buffer, 3)
    });
    graph.unwrap().launch(&stream).unwrap();
    assert_same(&stream.to_vec(&buffer).unwrap(), &[3; LEN]);
}

#[test]
fn a_panic_in_a_capture_runs_nothing_and_leaves_the_device_usable() {
    let stream = stream();
    let mut buffer = DeviceBuffer::filled(&stream, LEN, 1u32).unwrap();
    let capture = || Graph::capture(device(), |stream| stream.fill(&mut buffer, POISON).map(|()| panic!("on purpose")));
    assert!(catch_unwind(AssertUnwindSafe(capture)).is_err());
    device().synchronize().unwrap();
    assert_same(&stream.to_vec(&buffer).unwrap(), &[1; LEN]);
}

#[test]
fn replays_on_other_threads_never_overlap_the_owners_work() {
    let rounds = scaled(2000, 100) as u32;
    let mut counts = DeviceBuffer::zeros(&stream(), LEN).unwrap();
    let graph = Graph::capture(device(), |stream| affine(stream, Launch::over(LEN), &mut counts, 1, 1)).unwrap();
    thread::scope(|scope| {
        for stream in streams::<2>() {
            let graph = &graph;
            scope.spawn(move || (0..rounds).for_each(|_| graph.launch(&stream).unwrap()));
        }
        let stream = stream();
        (0..rounds).for_each(|_| affine(&stream, Launch::over(LEN), &mut counts, 1, 1).unwrap());
    });
    assert_same(&stream().to_vec(&counts).unwrap(), &[3 * rounds; LEN]);
}

/// Each download blocks behind a slow kernel, so there is hardly a moment when none is under way.
#[test]
fn threads_that_keep_downloading_do_not_hold_up_a_replay_for_ever() {
    // Alone, since other tests could hold up its kernels.
    in_child(&[], || {
        const READERS: usize = 4;
        let mut counts = DeviceBuffer::zeros(&stream(), LEN).unwrap();
        let graph = Graph::capture(device(), |stream| affine(stream, Launch::over(LEN), &mut counts, 1, 1)).unwrap();
        let started = Barrier::new(READERS + 1);
        let sees_the_replay = || {
            let stream = stream();
            let mut own = DeviceBuffer::zeros(&stream, 1).unwrap();
            let mut look = || {
                slow_fill(&stream, &mut own, 0);
                stream.to_vec(&counts).unwrap() == [3; LEN]
            };
            started.wait();
            (0..150).any(|_| look())
        };
        thread::scope(|scope| {
            let (readers, stream) = ([(); READERS].map(|()| scope.spawn(sees_the_replay)), stream());
            started.wait();
            for _ in 0..3 {
                thread::sleep(Duration::from_millis(100));
                graph.launch(&stream).unwrap();
            }
            assert_eq!(readers.map(|reader| reader.join().unwrap()), [true; READERS]);
        });
    });
}
