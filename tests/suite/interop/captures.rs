//! Another library captures a graph, as `torch.cuda.graph` does, while this one works.

use std::thread;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::DLManagedTensorVersioned;
use cuda_safe::{Device, DeviceBuffer, PinnedBuffer, Result, Stream};
use cuda_sys::cudaStreamCaptureMode as Mode;

use crate::injection::scenarios;
use crate::support::probes::{slow_copy, slow_fill};
use crate::support::raw::{self, CAPTURE_MODES, RawStream};
use crate::support::{POISON, assert_same, device, in_child, random, stream, streams};

/// Runs `work` during each kind of capture, on the capturing thread and on another, in a process with nothing else in it.
fn during_each_capture(variables: &[(&str, &str)], work: impl Fn() -> Result<()> + Sync) {
    in_child(variables, || {
        for (mode, is_blocking) in CAPTURE_MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)]) {
            let theirs = RawStream::new(is_blocking);
            theirs.capture(mode, || thread::scope(|scope| scope.spawn(&work).join().unwrap())).unwrap();
            theirs.capture(mode, &work).unwrap();
        }
    });
}

#[test]
fn every_part_of_the_library_works_and_the_capture_survives() {
    for profile in ["0", "1"] {
        during_each_capture(&[("CUDA_SAFE_PROFILE", profile)], || {
            use scenarios::{buffers, events_and_callbacks, graphs, host_memory, interop, pipelines, staged_copies};
            let scenarios = [buffers, host_memory, graphs, events_and_callbacks, interop, staged_copies, pipelines];
            scenarios.into_iter().try_for_each(|scenario| scenario())?;
            device().trim()
        });
    }
}

#[test]
fn a_host_scope_returns_only_after_its_kernel() {
    during_each_capture(&[], || {
        let (stream, mut host) = (stream(), vec![POISON; 1000]);
        device().host_scope(|scope| scope.register_mut(&mut host).map(|view| slow_fill(&stream, view, 7)))?;
        assert_same(&host, &[7; 1000]);
        Ok(())
    });
}

#[test]
fn a_device_wait_covers_a_dropped_stream() {
    during_each_capture(&[], || {
        let gone = stream();
        slow_fill(&gone, &mut DeviceBuffer::zeros(&gone, 1)?, 7);
        let end = gone.record()?;
        drop(gone);
        device().synchronize()?;
        end.is_done().map(|is_done| assert!(is_done))
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_a_wait_that_depends_on_another_device_leaves_its_default_stream_alone() {
    during_each_capture(&[crate::support::TWO_DEVICES], || {
        let (here, there) = (stream(), Stream::new(Device::new(1)?)?);
        there.wait(&here.record()?)?;
        there.synchronize()?;
        here.synchronize()
    });
}

#[test]
fn an_export_is_freed_after_its_uses_on_a_stream_of_the_consumer() {
    during_each_capture(&[], || {
        let ([ours, theirs], data) = (streams(), random::<u32>(1, 1000));
        let mut copy = PinnedBuffer::from_slice(device(), &[POISON; 1000])?;
        let tensor = Tensor::new(DeviceBuffer::from_slice(&ours, &data)?, &[1000])?;
        let exported = tensor.into_dlpack::<DLManagedTensorVersioned>(&ours)?;
        // SAFETY: the tensor is ours to give, and its deleter waits for the device.
        unsafe {
            let imported = Tensor::from_dlpack(&ours, exported.as_ptr())?;
            slow_copy(&theirs, imported.view(), &mut copy);
            imported.hand_back(&theirs)?;
        }
        assert!(theirs.is_done()?);
        assert_same(&copy.read()?, &data);
        Ok(())
    });
}

#[test]
fn an_export_can_be_deleted_while_its_consumers_own_stream_captures() {
    in_child(&[], || {
        let theirs = RawStream::new(false);
        // SAFETY: the stream outlives every use, and is captured only once the tensor is the consumer's.
        let consumer = unsafe { Stream::from_raw(device(), theirs.0.cast(), ()) }.unwrap();
        let tensor = Tensor::new(DeviceBuffer::filled(&stream(), 10, 1u32).unwrap(), &[10]).unwrap();
        let exported = tensor.into_dlpack::<DLManagedTensorVersioned>(&consumer).unwrap();
        drop(consumer);
        // SAFETY: this is the tensor's one deletion.
        theirs.capture(Mode::cudaStreamCaptureModeGlobal, || unsafe {
            exported.as_ref().deleter.unwrap()(exported.as_ptr())
        });
        assert_eq!(device().pool_stats().unwrap().used, 0);
    });
}

#[test]
fn a_call_leaves_the_threads_capture_mode_as_it_was() {
    for mut mode in CAPTURE_MODES {
        let chosen = mode;
        // SAFETY: the pointer is valid for a read and a write.
        let mut exchange = || raw::ok(unsafe { cuda_sys::cudaThreadExchangeStreamCaptureMode(&mut mode) });
        exchange();
        stream().synchronize().unwrap();
        exchange();
        assert_eq!(mode, chosen);
    }
}
