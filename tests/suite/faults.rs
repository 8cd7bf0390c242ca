//! After a kernel faults: which waits report it, and what a healthy device may still do to memory.
//! Not under compute-sanitizer: its kernels fault on purpose.

use std::hint::black_box;
use std::sync::Mutex;

use cuda_safe::{
    Device, DeviceBuffer, ErrorKind, Graph, Launch, Output, Pipeline, PitchedBuffer, Result, Stream, ViewMut,
    set_copy_threads,
};

use crate::support::probes::{SLOW, affine, crash, one_thread, slow_fill};
use crate::support::{FAULTING, POISON, TWO_DEVICES, assert_same, assert_says, device, in_child, stream, stream_on};

fn zeros(stream: &Stream, len: usize) -> DeviceBuffer<u32> {
    let buffer = DeviceBuffer::zeros(stream, len).unwrap();
    stream.synchronize().unwrap();
    buffer
}

#[track_caller]
fn assert_fault<T>(outcome: Result<T>) {
    assert_eq!(outcome.map(drop).map_err(|error| error.kind()), Err(ErrorKind::Fault));
}

#[test]
fn a_host_scope_reports_a_fault_of_its_work() {
    in_child(&[FAULTING], || {
        let (stream, mut data) = (stream(), vec![0; 4]);
        assert_fault(device().host_scope(|scope| crash(&stream, one_thread(), scope.register_mut(&mut data)?, SLOW)));
    });
}

#[test]
fn a_pipeline_reports_a_fault_that_comes_after_a_chunks_last_use() {
    in_child(&[FAULTING], || {
        set_copy_threads(1);
        let (total, pipeline) = (Mutex::new(zeros(&stream(), 100)), Pipeline::new(&[device()]).unwrap());
        let run = |faults| {
            pipeline.run(&vec![1u32; 100], |chunk, from| {
                let total = &mut *total.lock().unwrap();
                chunk.stream().copy(from, &mut *total)?;
                match faults {
                    true => crash(chunk.stream(), one_thread(), total, SLOW),
                    false => affine(chunk.stream(), one_thread(), total, 1, 1),
                }
            })
        };
        // From its second run on, the staging memory records an event after each use.
        run(false).unwrap();
        assert_fault(run(true));
    });
}

#[test]
fn a_device_wait_during_a_capture_reports_a_fault_with_no_stream_left() {
    in_child(&[FAULTING], || {
        // This turns a hang into a failure, which shows what was printed.
        // SAFETY: the call has no preconditions.
        unsafe { libc::alarm(60) };
        let mut waited = Ok(());
        let captured = Graph::capture(device(), |_| {
            let stream = stream();
            crash(&stream, one_thread(), &mut zeros(&stream, 1), 0)?;
            eprintln!("launched");
            eprintln!("the stream's wait: {:?}", stream.synchronize());
            drop(stream);
            waited = device().synchronize();
            eprintln!("the device's wait: {waited:?}");
            Result::<()>::Ok(())
        });
        eprintln!("the capture: {:?}", captured.err());
        assert_fault(waited);
    });
}

/// Gives `test` a stream of device 0, and one of device 1 that it is to crash. Work runs only once it is waited for.
fn apart(variables: &[(&str, &str)], test: impl FnOnce(&Stream, &Stream)) {
    in_child(&[&[FAULTING, TWO_DEVICES, ("CUDA_SIM_LAZY", "1")], variables].concat(), || {
        // The older stream is waited for first.
        let doomed = stream_on(1);
        test(&stream(), &doomed);
        // A fault that the program never saw would fail it.
        let _ = doomed.synchronize();
    });
}

/// Keeps `healthy` busy with the low half of `memory`, and crashes on the high half.
fn write_and_crash(healthy: &Stream, doomed: &Stream, memory: ViewMut<u32>) {
    let (low, high) = memory.into_split_at(1).unwrap();
    slow_fill(healthy, low, 7);
    crash(doomed, one_thread(), high, 0).unwrap();
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn dropping_borrowed_memory_waits_for_the_healthy_device() {
    apart(&[], |healthy, doomed| {
        doomed.device().enable_peer_access(healthy.device()).unwrap();
        let mut memory = zeros(healthy, 2);
        // SAFETY: `memory` outlives the borrowed buffer, and is not used meanwhile.
        let mut borrowed = unsafe { DeviceBuffer::from_raw(healthy, memory.view_mut().as_mut_ptr(), 2, ()) }.unwrap();
        write_and_crash(healthy, doomed, borrowed.view_mut());
        drop(borrowed);
        assert!(healthy.is_done().unwrap());
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_failed_wait_for_the_healthy_device_is_tried_again() {
    // Unregistering would wait too, but fails in a context that has faulted.
    apart(&[("CUDA_SIM_FAIL", "cudaStreamSynchronize:2:999,cudaHostUnregister:*:719")], |healthy, doomed| {
        let mut host = vec![0; 2];
        let outcome = doomed.device().host_scope(|scope| {
            write_and_crash(healthy, doomed, scope.register_mut(&mut host)?);
            // An error leaves the scope's drop as its only wait.
            Device::new(99)
        });
        outcome.unwrap_err();
        host[0] = 1;
        healthy.synchronize().unwrap();
        assert_eq!(black_box(&host)[0], 1, "a device wrote the slice after its scope");
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_wait_on_the_healthy_device_names_the_one_that_faulted() {
    apart(&[], |healthy, doomed| {
        let (mut from, mut to) = (zeros(doomed, 1), zeros(healthy, 1));
        crash(doomed, one_thread(), &mut from, 0).unwrap();
        healthy.copy_peer(&from, &mut to).unwrap();
        assert_says(stream().to_vec(&to).unwrap_err(), &["depends on device 1", "unrecoverable"]);
        assert_fault(device().trim());
    });
    apart(&[("STREAM", "dropped")], |_, doomed| {
        crash(doomed, one_thread(), &mut zeros(doomed, 1), 0).unwrap();
        stream().wait(&doomed.record().unwrap()).unwrap();
        assert_fault(device().synchronize());
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_device_wait_during_a_capture_waits_for_every_stream() {
    apart(&[], |dependent, doomed| {
        let free = stream();
        let mut data = zeros(&free, 1);
        crash(doomed, one_thread(), &mut zeros(doomed, 1), 0).unwrap();
        dependent.wait(&doomed.record().unwrap()).unwrap();
        Graph::capture(device(), |capturing| {
            capturing.fill(&mut data, 2)?;
            slow_fill(&free, &mut data, 1);
            assert_fault(device().synchronize());
            free.is_done().map(|is_done| assert!(is_done, "the wait left a stream running"))
        })
        .unwrap();
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_download_of_what_the_fault_left_unset_leaves_the_slice_alone() {
    // One for each way: through a ring, direct, and staged.
    for len in [1 << 10, 1 << 15, 1 << 21] {
        apart(&[("LEN", &len.to_string())], |healthy, doomed| {
            let mut to = PitchedBuffer::<u32>::zeros(healthy, len, 1).unwrap();
            crash(doomed, one_thread(), &mut zeros(doomed, 1), 0).unwrap();
            healthy.copy_peer(&DeviceBuffer::zeros(doomed, len).unwrap(), &mut to).unwrap();
            let mut host = vec![POISON; len];
            assert_fault(healthy.download(&to, &mut host));
            assert_fault(to.download(healthy, &mut host));
            assert_same(&host, &vec![POISON; len]);
        });
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_pipeline_that_needed_the_faulted_device_leaves_the_old_values() {
    // With no threads, nothing is staged.
    for threads in ["0", "1"] {
        apart(&[("CUDA_SAFE_COPY_THREADS", threads)], |healthy, doomed| {
            let (mut table, local) = (zeros(doomed, 1000), Mutex::new(zeros(healthy, 1000)));
            crash(doomed, one_thread(), &mut table, 0).unwrap();
            let mut output = vec![POISON; 1000];
            assert_fault(Pipeline::new(&[device()]).unwrap().run(Output(&mut output), |chunk, to| {
                let local = &mut *local.lock().unwrap();
                chunk.stream().copy_peer(&table, &mut *local)?;
                chunk.stream().copy(local.slice(chunk.range())?, to)
            }));
            assert_same(&output, &[POISON; 1000]);
        });
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_host_scope_that_needed_the_faulted_device_shows_no_freed_memory() {
    apart(&[], |healthy, doomed| {
        drop(DeviceBuffer::filled(doomed, 100, POISON).unwrap());
        crash(doomed, one_thread(), &mut zeros(doomed, 1000), 0).unwrap();
        // The fault comes before the zeroing of the reused memory.
        let (reused, mut host) = (DeviceBuffer::zeros(doomed, 100).unwrap(), vec![5; 101]);
        assert_fault(
            device().host_scope(|scope| healthy.copy_peer(&reused, scope.register_mut(&mut host)?.into_slice(1..)?)),
        );
        assert_same(&host, &[&[5][..], &[0; 100]].concat());
    });
}

fn fault(doomed: &Stream) {
    crash(doomed, one_thread(), &mut zeros(doomed, 1), 0).unwrap();
    assert_fault(doomed.synchronize());
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn the_healthy_device_still_runs_out_of_memory_and_trims() {
    apart(&[("CUDA_SIM_MEMORY", "64M")], |dependent, doomed| {
        dependent.wait(&doomed.record().unwrap()).unwrap();
        fault(doomed);
        let fresh = stream();
        let held = zeros(&fresh, 10 << 20);
        assert_eq!(DeviceBuffer::<u32>::zeros(&fresh, 10 << 20).unwrap_err().kind(), ErrorKind::OutOfMemory);
        drop(held);
        drop(zeros(&fresh, 1 << 20));
        assert_fault(device().trim());
        assert_eq!(device().pool_stats().unwrap().reserved, 0);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_new_pipeline_does_not_depend_on_the_devices_that_an_old_one_did() {
    apart(&[("CUDA_SAFE_COPY_THREADS", "1")], |healthy, doomed| {
        let (table, local) = (DeviceBuffer::zeros(doomed, 100).unwrap(), Mutex::new(zeros(healthy, 100)));
        let (pipeline, mut data) = (|| Pipeline::new(&[device()]).unwrap(), vec![3u32; 100]);
        pipeline().run(&data, |chunk, _| chunk.stream().copy_peer(&table, &mut *local.lock().unwrap())).unwrap();
        fault(doomed);
        pipeline().run(&mut data, |chunk, data| affine(chunk.stream(), Launch::over(100), data, 2, 1)).unwrap();
        assert_same(&data, &[7; 100]);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn addresses_that_a_faulted_device_kept_registered_are_refused() {
    apart(&[("CUDA_SIM_FAIL", "cudaHostUnregister:*:719")], |healthy, doomed| {
        let mut host = vec![0; 1 << 16];
        let (kept, beside) = host.split_at_mut(1 << 15);
        assert_fault(doomed.device().host_scope(|scope| crash(doomed, one_thread(), scope.register_mut(kept)?, 0)));
        let mut buffer = PitchedBuffer::<u32>::zeros(healthy, kept.len(), 1).unwrap();
        assert_says(healthy.upload(kept, &mut buffer).unwrap_err(), &["could not unregister", "Restart"]);
        assert_fault(healthy.download(&buffer, kept));
        assert_fault(buffer.upload(healthy, kept));
        assert_fault(buffer.download(healthy, kept));
        assert_fault(device().host_scope(|scope| scope.register(kept).map(drop)));
        healthy.upload(beside, &mut buffer).unwrap();
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn the_staging_memory_of_a_faulted_device_spoils_no_later_vector() {
    apart(&[("CUDA_SAFE_COPY_THREADS", "1")], |healthy, doomed| {
        let mut target = zeros(healthy, 1 << 18);
        // After this, glibc keeps a freed ring's addresses for the next allocations.
        drop(black_box(vec![1u8; 24 << 20]));
        let pipeline = Pipeline::new(&[doomed.device()]).unwrap();
        assert_fault(pipeline.run(&mut vec![1u32; 1000], |chunk, data| crash(chunk.stream(), one_thread(), data, 0)));
        let fresh: Vec<_> = (0..16).map(|_| vec![7u32; 1 << 18]).collect();
        fresh.iter().for_each(|vector| healthy.upload(vector, &mut target).unwrap());
    });
}
