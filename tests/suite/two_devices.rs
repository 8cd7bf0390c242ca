//! Two devices: the simulator's, or those of a machine that has two GPUs.

use std::thread;

use cuda_kernels::add;
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Graph, Launch, PinnedBuffer, Stream};

use crate::support::probes::{SLOW, affine, crash, one_thread, slow_copy, slow_fill};
use crate::support::{
    FAULTING, POISON, TWO_DEVICES, assert_same, assert_says, in_child, random, spawn_child, stream_on,
};

/// Turns peer access on, or asserts that it is refused where the hardware has no link. The simulator has one.
fn links(from: &Stream, to: &Stream) -> bool {
    let can = cuda_safe::SIMULATED || from.device().can_access(to.device()).unwrap();
    let outcome = from.device().enable_peer_access(to.device()).map_err(|error| error.kind());
    assert_eq!(outcome, if can { Ok(()) } else { Err(ErrorKind::Unsupported) });
    can
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn handles_work_on_a_fresh_thread_and_an_unused_device_gets_no_context() {
    let ran = in_child(&[TWO_DEVICES, ("CUDA_SIM_REPORT", "1")], || {
        Device::new(0).unwrap().props().unwrap();
        let (stream, data) = (stream_on(1), random::<u32>(1, 1 << 20));
        let (buffer, event) = (DeviceBuffer::from_slice(&stream, &data).unwrap(), stream.record().unwrap());
        let mut pinned = PinnedBuffer::zeros(stream.device(), data.len()).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert_same(&stream.to_vec(&buffer).unwrap(), &data));
            scope.spawn(|| stream.copy(&buffer, &mut pinned).unwrap());
        });
        thread::scope(|scope| {
            scope.spawn(move || assert_same(&pinned.read().unwrap(), &data));
            scope.spawn(move || drop(buffer));
            scope.spawn(move || drop(event));
            scope.spawn(move || drop(stream));
        });
    });
    if let Some(ran) = ran.filter(|_| cuda_safe::SIMULATED) {
        assert_says(ran.stderr, &["report: contexts 1\n"]);
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn a_stream_of_another_device_is_an_error_that_names_both() {
    in_child(&[TWO_DEVICES], || {
        let (zero, one) = (stream_on(0), stream_on(1));
        let (mut here, mut there) = (DeviceBuffer::zeros(&zero, 4).unwrap(), DeviceBuffer::filled(&one, 4, 5).unwrap());
        let graph = Graph::capture(one.device(), |stream| stream.fill(&mut there, 0)).unwrap();
        for outcome in [
            affine(&zero, Launch::over(4), &mut there, 1, 1),
            zero.fill(&mut there, 1),
            zero.upload(&[1; 4], &mut there),
            zero.copy(&there, &mut here),
            graph.launch(&zero),
            one.record().unwrap().elapsed_since(&zero.record().unwrap()).map(drop),
        ] {
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::WrongDevice);
            assert_says(error, &["device 0", "device 1"]);
        }
        assert_eq!(one.to_vec(&there).unwrap(), [5; 4]);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn other_code_may_select_another_device_between_calls() {
    in_child(&[TWO_DEVICES], || {
        // SAFETY: the call has no preconditions.
        let meddle = || assert_eq!(unsafe { cuda_sys::cudaSetDevice(0) }.0, 0);
        let stream = stream_on(1);
        meddle();
        let mut buffer = DeviceBuffer::from_slice(&stream, &[1, 2]).unwrap();
        meddle();
        affine(&stream, Launch::over(2), &mut buffer, 10, 1).unwrap();
        meddle();
        stream.record().unwrap().synchronize().unwrap();
        meddle();
        assert_eq!(stream.to_vec(&buffer).unwrap(), [11, 21]);
        assert_eq!([0, 1].map(|ordinal| Device::new(ordinal).unwrap().pool_stats().unwrap().peak_used), [0, 8]);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn peer_copies_and_pinned_memory_keep_their_order_across_devices() {
    in_child(&[TWO_DEVICES], || {
        let (zero, one) = (stream_on(0), stream_on(1));
        let [mut here, mut there] = [&zero, &one].map(|stream| DeviceBuffer::filled(stream, 100, POISON).unwrap());
        let mut pinned = PinnedBuffer::zeros(zero.device(), 100).unwrap();
        slow_fill(&zero, &mut here, 3);
        one.copy_peer(&here, &mut there).unwrap();
        drop(here);
        slow_copy(&one, &there, &mut pinned);
        assert_same(&zero.to_vec(&pinned).unwrap(), &[3; 100]);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn a_peer_copy_goes_between_pinned_memory_and_another_device() {
    in_child(&[TWO_DEVICES], || {
        let (zero, one, data) = (stream_on(0), stream_on(1), crate::support::random::<u32>(1, 100));
        let mut there = DeviceBuffer::filled(&one, 100, POISON).unwrap();
        let mut back = PinnedBuffer::from_slice(zero.device(), &[POISON; 100]).unwrap();
        zero.copy_peer(&PinnedBuffer::from_slice(zero.device(), &data).unwrap(), &mut there).unwrap();
        zero.copy_peer(&there, &mut back).unwrap();
        assert_same(&back.read().unwrap(), &data);

        back.write().unwrap().fill(POISON);
        let mut record = || Graph::capture(zero.device(), |stream| stream.copy_peer(&there, &mut back));
        assert_says(record().unwrap_err(), &["peer copy", "enable_peer_access"]);
        if links(&zero, &one) {
            record().unwrap().launch(&zero).unwrap();
            assert_same(&back.read().unwrap(), &data);
        }
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn peer_access_lets_kernels_of_one_device_use_the_others_memory() {
    in_child(&[TWO_DEVICES], || {
        let (zero, one) = (stream_on(0), stream_on(1));
        let (mut here, mut there) =
            (DeviceBuffer::filled(&zero, 3, -1).unwrap(), DeviceBuffer::from_slice(&one, &[1, 2, 3]).unwrap());
        let is_linked = links(&zero, &one) && links(&zero, &one);
        assert_eq!(add(&zero, &there, &there, &mut here).is_ok(), is_linked);
        assert_eq!(zero.to_vec(&here).unwrap(), if is_linked { [2, 4, 6] } else { [-1; 3] });
        assert_eq!(add(&one, &here, &here, &mut there).unwrap_err().kind(), ErrorKind::WrongDevice);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn seeing_the_fault_of_one_device_does_not_excuse_anothers() {
    let ran = spawn_child(&[FAULTING, TWO_DEVICES], || {
        let streams = [0, 1].map(stream_on);
        streams.iter().for_each(|on| crash(on, one_thread(), &mut DeviceBuffer::zeros(on, 1).unwrap(), SLOW).unwrap());
        streams[1].synchronize().unwrap_err();
    });
    let Some(stderr) = ran.map(|ran| ran.finished_with(1).stderr) else { return };
    assert!(stderr.contains("left on device 0") && !stderr.contains("left on device 1"), "{stderr}");
}
