//! `Stream::from_raw` and `DeviceBuffer::from_raw`.

use std::ffi::c_void;
use std::ptr;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::DLManagedTensor;
use cuda_safe::{DeviceBuffer, Error, ErrorKind, Graph, PinnedBuffer, Stream};

use super::Drops;
use crate::support::probes::{slow_copy, slow_fill};
use crate::support::{POISON, assert_same, assert_says, device, in_child, random, stream, stream_on, streams};

const LEN: usize = 1000;

/// The handle, which is valid as long as the stream lives.
fn handle(stream: &Stream) -> *mut c_void {
    stream.lend(|loan| Ok::<_, Error>(loan.stream())).unwrap()
}

#[test]
fn work_on_a_borrowed_stream_follows_its_owners_and_is_ordered_with_ours() {
    // Alone, since another test that waits for the device holds every stream meanwhile.
    in_child(&[], || {
        let ([theirs, ours], drops) = (streams(), Drops::default());
        let [mut from, mut to] = [(); 2].map(|()| DeviceBuffer::filled(&ours, LEN, POISON).unwrap());
        let (raw, mut busy) = (handle(&theirs), DeviceBuffer::zeros(&theirs, 1).unwrap());
        slow_fill(&theirs, &mut busy, 1);
        let their_work = theirs.record().unwrap();
        // SAFETY: `theirs` outlives the token, as the test asserts.
        let borrowed = unsafe { Stream::from_raw(device(), raw, drops.token()) }.unwrap();
        slow_fill(&ours, &mut from, 5);
        borrowed.copy(&from, &mut to).unwrap();
        drop(borrowed);
        assert_eq!(drops.count(), 0, "the buffers still need the stream");
        assert_same(&ours.to_vec(&to).unwrap(), &[5; LEN]);
        assert!(their_work.is_done().unwrap());
        drop((from, to));
        assert_eq!(drops.count(), 1);
        theirs.synchronize().expect("the stream is not ours to destroy");
    });
}

#[test]
fn the_default_stream_can_be_borrowed() {
    // SAFETY: the default stream is always live, and cannot be captured.
    let default = unsafe { Stream::from_raw(device(), ptr::null_mut(), ()) }.unwrap();
    let mut buffer = DeviceBuffer::filled(&default, LEN, POISON).unwrap();
    slow_fill(&default, &mut buffer, 9);
    assert_same(&stream().to_vec(&buffer).unwrap(), &[9; LEN]);
}

#[test]
fn a_stream_that_is_per_thread_or_capturing_is_refused() {
    // SAFETY: each stream is live for the call, which keeps neither.
    let borrow = |raw| unsafe { Stream::from_raw(device(), raw, ()) }.map(drop);
    assert_says(borrow(cuda_sys::cudaStreamPerThread.cast()).unwrap_err(), &["each thread"]);
    let error = Graph::capture(device(), |stream| borrow(handle(stream))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotCapturable);
}

#[test]
fn borrowed_memory_is_used_after_its_stream_and_released_after_its_uses() {
    let ([theirs, ours], drops) = (streams(), Drops::default());
    let mut memory = DeviceBuffer::filled(&theirs, LEN, POISON).unwrap();
    let mut copy = DeviceBuffer::filled(&ours, LEN - 1, POISON).unwrap();
    slow_fill(&theirs, &mut memory, 4);
    let address = memory.slice_mut(1..).unwrap().as_mut_ptr();
    // SAFETY: `memory` is not used until the token is dropped.
    let borrowed = unsafe { DeviceBuffer::from_raw(&theirs, address, LEN - 1, drops.token()) }.unwrap();
    ours.copy(&borrowed, &mut copy).unwrap();
    assert_same(&ours.to_vec(&copy).unwrap(), &[4; LEN - 1]);
    slow_copy(&ours, &borrowed, &mut copy);
    drop(borrowed);
    assert_eq!(drops.count(), 1);
    theirs.fill(&mut memory, 0).unwrap();
    assert_same(&ours.to_vec(&copy).unwrap(), &[4; LEN - 1]);
}

#[test]
fn handing_back_puts_the_owners_stream_after_our_uses() {
    let ([theirs, ours], drops, data) = (streams(), Drops::default(), random::<u32>(3, LEN));
    let origin = DeviceBuffer::from_slice(&ours, &data).unwrap();
    let mut memory = DeviceBuffer::filled(&theirs, LEN, POISON).unwrap();
    // SAFETY: `memory` is not used until the buffer is handed back, and then only on `theirs`.
    unsafe {
        let mut borrowed = DeviceBuffer::from_raw(&theirs, memory.view_mut().as_mut_ptr(), LEN, drops.token()).unwrap();
        slow_copy(&ours, &origin, &mut borrowed);
        borrowed.hand_back(&theirs).unwrap();
    }
    assert_eq!(drops.count(), 1);
    assert_same(&theirs.to_vec(&memory).unwrap(), &data);
}

#[test]
fn a_graph_keeps_the_owner_of_memory_that_is_handed_back() {
    let (stream, drops) = (stream(), Drops::default());
    let mut memory = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    let address = memory.view_mut().as_mut_ptr();
    // SAFETY: `memory` is not used until the token is dropped.
    let mut borrowed = unsafe { DeviceBuffer::from_raw(&stream, address, LEN, drops.token()) }.unwrap();
    let graph = Graph::capture(device(), |stream| stream.fill(&mut borrowed, 6)).unwrap();
    // SAFETY: as above.
    unsafe { borrowed.hand_back(&stream) }.unwrap();
    graph.launch(&stream).unwrap();
    assert_eq!(drops.count(), 0);
    drop(graph);
    assert_eq!(drops.count(), 1);
    assert_same(&stream.to_vec(&memory).unwrap(), &[6; LEN]);
}

#[test]
fn an_address_that_is_not_the_devices_is_refused_and_its_owner_dropped() {
    let (stream, drops) = (stream(), Drops::default());
    let (mut plain, mut pinned) = ([0u32; 4], PinnedBuffer::<u32>::zeros(device(), 4).unwrap());
    let mut memory = DeviceBuffer::<u32>::zeros(&stream, 4).unwrap();
    let good = memory.view_mut().as_mut_ptr();
    let cases = [
        (ptr::null_mut(), 4, "not in device"),
        (plain.as_mut_ptr(), 4, "not in device"),
        (pinned.view_mut().as_mut_ptr(), 4, "not in device"),
        (good, 1 << 56, "not in device"),
        (good, usize::MAX, "overflows"),
        (good.wrapping_byte_add(2), 2, "multiple of 4"),
    ];
    for (address, len, text) in cases {
        // SAFETY: each is refused before it is used.
        let error = unsafe { DeviceBuffer::from_raw(&stream, address, len, drops.token()) }.unwrap_err();
        assert_says(error, &[text]);
    }
    assert_eq!(drops.count(), cases.len());
    // SAFETY: no address is needed for no elements.
    assert!(unsafe { DeviceBuffer::<u32>::from_raw(&stream, ptr::null_mut(), 0, ()) }.unwrap().is_empty());
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_a_stream_or_memory_of_another_device_is_refused() {
    let (here, there) = (stream(), stream_on(1));
    let mut memory = DeviceBuffer::<u32>::zeros(&there, 4).unwrap();
    // SAFETY: both are live, and are refused before they are used.
    let errors = unsafe {
        [
            Stream::from_raw(device(), handle(&there), ()).unwrap_err(),
            DeviceBuffer::from_raw(&here, memory.view_mut().as_mut_ptr(), 4, ()).unwrap_err(),
            Tensor::new(memory, &[4]).unwrap().into_dlpack::<DLManagedTensor>(&here).unwrap_err(),
        ]
    };
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::WrongDevice; 3]);
}
