//! Sizes, ranges and the kinds of memory.

use std::ops::Bound;

use cuda_safe::{Advice, DeviceBuffer, ErrorKind, Launch, ManagedBuffer, PinnedBuffer, PitchedBuffer, host_vec};

use crate::support::probes::affine;
use crate::support::{POISON, assert_same, assert_says, device, in_child, random, stream};

#[test]
fn a_size_that_overflows_is_refused_before_any_call() {
    let (stream, len) = (stream(), (1 << 61) + 1);
    for error in [
        DeviceBuffer::<u64>::zeros(&stream, len).unwrap_err(),
        PinnedBuffer::<u64>::zeros(device(), len).unwrap_err(),
        ManagedBuffer::<u64>::zeros(device(), len).unwrap_err(),
        PitchedBuffer::<u64>::zeros(&stream, len, 64).unwrap_err(),
    ] {
        assert_eq!((error.kind(), error.code()), (ErrorKind::InvalidInput, None));
        assert_says(error, &[&len.to_string(), "overflows"]);
    }
}

#[test]
fn more_host_memory_than_there_is_is_an_error() {
    for error in [
        host_vec::<u64>(1 << 45).unwrap_err(),
        host_vec::<u64>(usize::MAX).unwrap_err(),
        PinnedBuffer::<u64>::zeros(device(), 1 << 45).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_says(error, &["out of host memory", "available"]);
    }
}

#[test]
fn reused_memory_comes_zeroed() {
    let stream = stream();
    drop(DeviceBuffer::filled(&stream, 1000, POISON).unwrap());
    assert_same(&stream.to_vec(&DeviceBuffer::<u32>::zeros(&stream, 1000).unwrap()).unwrap(), &[0; 1000]);
    drop(PinnedBuffer::from_slice(device(), &[POISON; 1000]).unwrap());
    assert_same(&PinnedBuffer::<u32>::zeros(device(), 1000).unwrap().read().unwrap(), &[0; 1000]);
}

#[test]
fn ranges_are_those_of_a_slice_and_never_panic() {
    let (stream, data) = (stream(), random::<u16>(1, 6));
    let mut buffer = DeviceBuffer::from_slice(&stream, &data).unwrap();
    let bounds = [0, 1, 5, 6, 7, usize::MAX].into_iter().flat_map(|at| [Bound::Included(at), Bound::Excluded(at)]);
    let bounds: Vec<_> = bounds.chain([Bound::Unbounded]).collect();
    for range in bounds.iter().flat_map(|&start| bounds.iter().map(move |&end| (start, end))) {
        let part = buffer.slice(range).ok().map(|view| stream.to_vec(view).unwrap());
        assert_eq!(part.as_deref(), data.get(range), "{range:?}");
    }
    assert_says(buffer.split_at_mut(7).unwrap_err(), &["0..7", "0..6"]);
}

#[test]
fn a_cast_keeps_the_bytes_and_checks_size_and_alignment() {
    let (stream, data) = (stream(), random::<u8>(2, 16));
    let buffer = DeviceBuffer::from_slice(&stream, &data).unwrap();
    let words = stream.to_vec(buffer.slice(4..8).unwrap().cast::<u32>().unwrap()).unwrap();
    assert_eq!(words, [u32::from_ne_bytes(data[4..8].try_into().unwrap())]);
    for range in [1..5, 0..6] {
        assert_says(buffer.slice(range).unwrap().cast::<u32>().unwrap_err(), &["multiple of 4"]);
    }
}

#[test]
fn hints_and_prefetches_leave_managed_memory_as_it_is() {
    let (device, stream, mut expected) = (device(), stream(), random::<u32>(3, 5000));
    let mut buffer = ManagedBuffer::from_slice(device, &expected).unwrap();
    for advice in [
        Advice::ReadMostly(true),
        Advice::ReadMostly(false),
        Advice::PreferHost,
        Advice::PreferDevice(device),
        Advice::NoPreference,
        Advice::AccessedBy(device, true),
        Advice::AccessedBy(device, false),
    ] {
        buffer.advise(advice).unwrap();
        buffer.prefetch_to_device(&stream).unwrap();
        affine(&stream, Launch::over(5000), &mut buffer, 3, 1).unwrap();
        buffer.prefetch_to_host(&stream).unwrap();
        expected.iter_mut().for_each(|x| *x = x.wrapping_mul(3).wrapping_add(1));
        assert_same(&buffer.read().unwrap(), &expected);
    }
}

#[test]
fn registering_twice_is_an_error_and_constants_can_be_registered() {
    static CONSTANT: [u32; 3] = [4, 5, 6];
    let (stream, data) = (stream(), random::<u32>(4, 100));
    let outcome = device().host_scope(|scope| {
        scope.register(&data)?;
        assert_says(scope.register(&data[50..]).unwrap_err(), &["already registered"]);
        stream.to_vec(scope.register(&CONSTANT)?)
    });
    assert_eq!(outcome.unwrap(), CONSTANT);
}

const MIB: usize = 1 << 20;

#[test]
fn the_pool_keeps_freed_memory_up_to_its_limit_and_trimming_returns_it() {
    in_child(&[], || {
        let (device, stream) = (device(), stream());
        let stats = || device.synchronize().and_then(|()| device.pool_stats()).unwrap();
        device.set_pool_limit(128 * MIB).unwrap();
        // What is in use does not count against the limit.
        let held = DeviceBuffer::<u8>::zeros(&stream, 160 * MIB).unwrap();
        drop(DeviceBuffer::<u8>::zeros(&stream, 64 * MIB).unwrap());
        assert_eq!((stats().used, stats().peak_used, stats().limit), (160 * MIB, 224 * MIB, 128 * MIB));
        assert!(stats().reserved >= 224 * MIB, "{:?}", stats());
        drop(held);
        assert!(stats().reserved <= 128 * MIB, "{:?}", stats());
        drop(DeviceBuffer::<u8>::zeros(&stream, 64 * MIB).unwrap());
        assert!(stats().reserved >= 64 * MIB, "{:?}", stats());
        // No wait can name the stream that has this free.
        drop(DeviceBuffer::<u8>::zeros(&crate::support::stream(), 64 * MIB).unwrap());
        device.trim().unwrap();
        assert_eq!((stats().used, stats().reserved), (0, 0));
    });
}
