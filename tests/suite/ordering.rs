//! Conflicting work on different streams keeps its order, and other work overlaps.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, thread};

use cuda_safe::{DeviceBuffer, Launch, ManagedBuffer, PinnedBuffer, Stream, View, ViewMut};

use crate::support::probes::{SLOW, affine, meet, slow_copy, slow_fill};
use crate::support::{POISON, assert_same, device, in_child, random, scaled, stream, streams};

const LEN: usize = 1000;

fn poisoned(stream: &Stream) -> DeviceBuffer<u32> {
    DeviceBuffer::from_slice(stream, &[POISON; LEN]).unwrap()
}

#[test]
fn a_read_waits_for_a_write_on_another_stream() {
    let [a, b] = streams();
    let mut buffer = poisoned(&a);
    slow_fill(&a, buffer.slice_mut(10..).unwrap(), 7);
    assert_eq!(b.to_vec(buffer.slice(9..11).unwrap()).unwrap(), [POISON, 7]);
}

#[test]
fn a_write_waits_for_three_readers() {
    let ([first, second, third, writer], data) = (streams(), random(1, LEN));
    let mut source = DeviceBuffer::from_slice(&writer, &data).unwrap();
    let mut copies = [(); 3].map(|()| poisoned(&writer));
    // The first reader ends last, so waiting only for the latest would show.
    slow_fill(&first, &mut copies[0], POISON);
    for (reader, copy) in [first, second, third].iter().zip(&mut copies) {
        slow_copy(reader, &source, copy);
    }
    writer.fill(&mut source, 0).unwrap();
    copies.iter().for_each(|copy| assert_same(&writer.to_vec(copy).unwrap(), &data));
}

#[test]
fn freed_memory_is_not_reused_while_another_stream_writes_it() {
    let [a, b] = streams();
    let mut old = DeviceBuffer::zeros(&a, LEN).unwrap();
    slow_fill(&b, &mut old, POISON);
    drop(old);
    let new = DeviceBuffer::filled(&a, LEN, 7u32).unwrap();
    b.synchronize().unwrap();
    assert_same(&a.to_vec(&new).unwrap(), &[7; LEN]);
}

#[test]
fn freed_memory_is_not_reused_while_several_streams_read_it() {
    let ([a, b, c], data) = (streams(), random(2, LEN));
    let old = DeviceBuffer::from_slice(&a, &data).unwrap();
    let mut copies = [poisoned(&a), poisoned(&a)];
    slow_copy(&b, &old, &mut copies[0]);
    slow_copy(&c, &old, &mut copies[1]);
    drop((old, b, c));
    let _new = DeviceBuffer::filled(&a, LEN, POISON).unwrap();
    copies.iter().for_each(|copy| assert_same(&a.to_vec(copy).unwrap(), &data));
}

#[test]
fn a_launch_right_after_an_upload_or_zeroing_sees_no_stale_value() {
    let [a, b] = streams();
    for round in 0..scaled(4000, 200) as u32 {
        let data = if round % 2 == 0 { random(round.into(), LEN) } else { vec![0; LEN] };
        let made = if round % 2 == 0 { DeviceBuffer::from_slice(&a, &data) } else { DeviceBuffer::zeros(&a, LEN) };
        let (mut buffer, user) = (made.unwrap(), if round % 4 < 2 { &a } else { &b });
        affine(user, Launch::over(LEN), &mut buffer, 3, round).unwrap();
        let expected: Vec<_> = data.iter().map(|x: &u32| x.wrapping_mul(3).wrapping_add(round)).collect();
        assert_same(&user.to_vec(&buffer).unwrap(), &expected);
    }
}

/// No call returns a guard that a wait depends on. This forgets all that the calls do return, and drops the inputs.
#[test]
fn forgetting_what_calls_return_is_a_leak_at_worst() {
    let (stream, data) = (stream(), random(3, LEN));
    let (input, mut output) = (PinnedBuffer::from_slice(device(), &data).unwrap(), poisoned(&stream));
    mem::forget(input.read().unwrap());
    slow_copy(&stream, &input, &mut output);
    mem::forget((stream.record().unwrap(), stream.then(|| ()).unwrap(), (&stream).into_future()));
    drop(input);
    let _reused = PinnedBuffer::from_slice(device(), &[POISON; LEN]).unwrap();
    assert_same(&stream.to_vec(&output).unwrap(), &data);
}

#[test]
fn the_host_waits_for_writers_before_reading_and_for_readers_before_writing() {
    let stream = stream();
    let (mut pinned, mut managed) =
        (PinnedBuffer::zeros(device(), LEN).unwrap(), ManagedBuffer::zeros(device(), LEN).unwrap());
    slow_fill(&stream, &mut pinned, 5);
    assert_same(&pinned.read().unwrap(), &[5; LEN]);
    slow_copy(&stream, &pinned, &mut managed);
    pinned.write().unwrap().fill(POISON);
    assert_same(&managed.read().unwrap(), &[5; LEN]);
    slow_fill(&stream, &mut managed, 6);
    assert_same(&managed.read().unwrap(), &[6; LEN]);
}

#[test]
fn a_host_scope_waits_when_it_returns_and_when_it_panics() {
    let (stream, mut data) = (stream(), vec![POISON; LEN]);
    device().host_scope(|scope| scope.register_mut(&mut data).map(|view| slow_fill(&stream, view, 1))).unwrap();
    assert_same(&data, &[1; LEN]);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        device().host_scope(|scope| -> cuda_safe::Result<()> {
            slow_fill(&stream, scope.register_mut(&mut data)?, 2);
            panic!("on purpose");
        })
    }));
    assert!(outcome.is_err());
    assert_same(&data, &[2; LEN]);
}

#[test]
fn order_holds_over_many_small_parts_and_many_streams() {
    let (writers, reader): ([Stream; 40], _) = (streams(), stream());
    let mut buffer = poisoned(&reader);
    slow_fill(&writers[0], buffer.slice_mut(..1).unwrap(), 0);
    for i in 1..LEN {
        writers[i % 40].fill(buffer.slice_mut(i..=i).unwrap(), i as u32).unwrap();
    }
    assert_same(&reader.to_vec(&buffer).unwrap(), &(0..LEN as u32).collect::<Vec<_>>());
}

#[test]
fn halves_are_written_from_two_threads() {
    let mut buffer = poisoned(&stream());
    let (left, right) = buffer.split_at_mut(333).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| slow_fill(&stream(), left, 1));
        scope.spawn(|| slow_fill(&stream(), right, 2));
    });
    assert_same(&stream().to_vec(&buffer).unwrap(), &[&[1; 333][..], &[2; LEN - 333]].concat());
}

/// Two kernels that each wait for the other, up to a time limit. They meet only if nothing put one after the other.
struct Meeting(DeviceBuffer<u32>);

impl Meeting {
    /// In a process of its own, since another test's frees or module loads would hold kernels apart.
    fn alone(test: impl FnOnce(&Meeting)) {
        in_child(&[("CUDA_MODULE_LOADING", "EAGER")], || {
            test(&Meeting(DeviceBuffer::from_slice(&stream(), &[0]).unwrap()))
        });
    }

    fn join(&self, stream: &Stream, shared: View<u32>, met: ViewMut<u32>) {
        // SAFETY: the counter is only used atomically, and outlives the kernels.
        unsafe { meet(stream, Launch::new(1, 1), self.0.view().as_ptr() as u64, 2, shared, met, 200 * SLOW) }.unwrap();
    }
}

// compute-sanitizer runs one kernel at a time, which `huge` in these names keeps them from.
/// Not under compute-sanitizer: its kernels must overlap.
#[test]
fn readers_and_disjoint_halves_overlap() {
    Meeting::alone(|meeting| {
        let [a, b] = streams();
        let (shared, mut met) = (DeviceBuffer::zeros(&a, LEN).unwrap(), DeviceBuffer::filled(&a, 2, POISON).unwrap());
        let (left, right) = met.split_at_mut(1).unwrap();
        a.synchronize().unwrap();
        meeting.join(&a, shared.view(), left);
        meeting.join(&b, shared.view(), right);
        assert_eq!(a.to_vec(&met).unwrap(), [1, 1]);
    });
}

/// Not under compute-sanitizer: its kernels must overlap.
#[test]
fn double_buffering_overlaps() {
    Meeting::alone(|meeting| {
        let [producer, consumer] = streams();
        let [mut ready, mut next, mut consumed, other] =
            [(); 4].map(|()| DeviceBuffer::from_slice(&producer, &[0]).unwrap());
        // A first round, in which the buffer changes streams.
        slow_fill(&producer, &mut ready, 1);
        consumer.copy(&ready, &mut consumed).unwrap();
        // The consumer of `ready` must not wait for the production of `next`, though that was queued before it.
        slow_fill(&producer, &mut ready, 2);
        meeting.join(&producer, other.view(), next.view_mut());
        meeting.join(&consumer, ready.view(), consumed.view_mut());
        assert_eq!([next, consumed].map(|met| consumer.to_vec(&met).unwrap()[0]), [1, 1]);
    });
}

#[test]
fn events_order_and_time_work() {
    let [a, b] = streams();
    let mut buffer = poisoned(&a);
    let start = a.record().unwrap();
    slow_fill(&a, &mut buffer, 1);
    let end = a.record().unwrap();
    b.wait(&end).unwrap();
    b.synchronize().unwrap();
    assert!(end.is_done().unwrap() && b.is_done().unwrap());
    assert!(!end.elapsed_since(&start).unwrap().is_zero());
    crate::support::assert_says(start.elapsed_since(&end).unwrap_err(), &["Swap"]);
}

#[test]
fn a_stream_has_the_priority_asked_for_or_is_refused() {
    let allowed = device().stream_priorities().unwrap();
    assert!(allowed.start() < allowed.end() && allowed.contains(&stream().priority().unwrap()));
    assert_eq!(Stream::with_priority(device(), *allowed.start()).unwrap().priority().unwrap(), *allowed.start());
    crate::support::assert_says(Stream::with_priority(device(), 99).unwrap_err(), &["99", &format!("{allowed:?}")]);
}
