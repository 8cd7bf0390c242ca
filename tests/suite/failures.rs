//! Running out of memory, and kernels that fault.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_safe::{DeviceBuffer, Error, ErrorKind, Graph, Launch, Output, PinnedBuffer, Pipeline};

use crate::support::probes::{SLOW, crash, slow_fill};
use crate::support::{
    FAULTING, POISON, TWO_DEVICES, assert_same, assert_says, device, in_child, stream, stream_on, streams,
};

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a device with no memory pools")]
fn running_out_of_memory_without_pools_is_an_error_with_both_sizes() {
    in_child(&[("CUDA_SIM_POOLS", "0"), ("CUDA_SIM_MEMORY", "3000")], || {
        let stream = stream();
        let some = DeviceBuffer::filled(&stream, 2048, 1u8).unwrap();
        let free = device().memory().unwrap().free;
        let error = DeviceBuffer::<u8>::zeros(&stream, 2000).unwrap_err();
        assert_says(error, &[&format!("2000 bytes asked, and {free} bytes free")]);
        assert_same(&stream.to_vec(&some).unwrap(), &[1; 2048]);
    });
}

/// The pool holds most of the device, in a block whose free is still queued on another stream.
#[test]
#[cfg_attr(not(cuda_sim), ignore = "would take a shared GPU's memory from the other tests")]
fn running_out_of_memory_trims_first() {
    in_child(&[("CUDA_SIM_MEMORY", "256M")], || {
        let [a, b] = streams();
        device().set_pool_limit(usize::MAX).unwrap();
        let mut first = DeviceBuffer::<u32>::zeros(&a, 40 << 20).unwrap();
        slow_fill(&a, first.slice_mut(..1).unwrap(), POISON);
        drop(first);
        let second = DeviceBuffer::<u32>::zeros(&b, 50 << 20).unwrap();
        assert_eq!(b.to_vec(second.slice(..2).unwrap()).unwrap(), [0, 0]);
        drop(second);
        device().trim().unwrap();
        assert!(device().memory().unwrap().free > 200 << 20);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a device with no memory pools")]
fn buffers_keep_their_order_without_pools() {
    in_child(&[("CUDA_SIM_POOLS", "0")], || {
        let [a, b] = streams();
        let mut old = DeviceBuffer::zeros(&a, 1000).unwrap();
        slow_fill(&b, &mut old, POISON);
        drop(old);
        let new = DeviceBuffer::filled(&a, 1000, 7u32).unwrap();
        device().trim().unwrap();
        assert_same(&b.to_vec(&new).unwrap(), &[7; 1000]);
        assert_eq!(device().pool_stats().unwrap().reserved, 4000);
    });
}

#[track_caller]
fn assert_is_fault<T>(outcome: Result<T, Error>) {
    let error = outcome.map(drop).unwrap_err();
    assert_eq!((error.kind(), error.is_recoverable()), (ErrorKind::Fault, false), "{error}");
    assert!(error.code().is_some());
    assert_says(error, &["unrecoverable", "restart the process"]);
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn after_a_kernel_faults_every_wait_returns_it_and_everything_drops() {
    for unwinds in ["no", "yes"] {
        in_child(&[FAULTING, ("UNWINDS", unwinds)], || {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                let ([a, b], mut host) = (streams(), vec![0u32; 1 << 20]);
                let (mut buffer, mut pinned) =
                    (DeviceBuffer::zeros(&a, 1 << 20).unwrap(), PinnedBuffer::zeros(device(), 1 << 20).unwrap());
                b.download(&buffer, &mut host).unwrap();
                let graph = Graph::capture(device(), |stream| stream.fill(&mut buffer, 1)).unwrap();
                crash(&a, Launch::new(1, 1), &mut buffer, 10 * SLOW).unwrap();
                // A slow host could see the fault already in these calls.
                let copied = b.copy(&buffer, &mut pinned);
                let (event, callback, task) = (a.record(), a.then(|| unreachable!()), (&b).into_future());

                assert_is_fault(pollster::block_on(task));
                assert_is_fault::<()>(callback.and_then(|callback| callback.wait()));
                assert_is_fault(event.and_then(|event| event.synchronize()));
                assert_is_fault(a.synchronize());
                assert_is_fault(copied.and_then(|()| pinned.read().map(drop)));
                assert_is_fault(b.download(&buffer, &mut host));
                assert_is_fault(graph.launch(&a).and_then(|()| device().synchronize()));
                if unwinds == "yes" {
                    std::panic::panic_any(42);
                }
            }));
            assert_eq!(
                outcome.err().map(|panic| panic.downcast_ref().copied()),
                (unwinds == "yes").then_some(Some(42))
            );
        });
    }
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn a_kernel_that_faults_in_a_pipeline_stops_it() {
    for threads in ["12", "0"] {
        in_child(&[FAULTING, ("CUDA_SAFE_COPY_THREADS", threads)], || {
            let mut data = vec![POISON; 3_000_000];
            let pipeline = Pipeline::new(&[device()]).unwrap();
            assert_is_fault(
                pipeline.run(Output(&mut data), |chunk, data| crash(chunk.stream(), Launch::new(1, 1), data, 0)),
            );
        });
    }
}

/// The second device's work comes after the first's, but after a fault a wait for it returns at once.
#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two devices that fault apart")]
fn a_host_scope_waits_for_one_device_when_a_later_one_faults() {
    let fault = ("CUDA_SIM_FAIL", "cudaStreamSynchronize:1:700,cudaHostUnregister:*:700");
    in_child(&[TWO_DEVICES, ("CUDA_SIM_LAZY", "1"), fault], || {
        let (faulty, healthy) = (stream_on(1), stream());
        let mut host = vec![POISON; 1000];
        let outcome = faulty.device().host_scope(|scope| {
            let mut view = scope.register_mut(&mut host)?;
            slow_fill(&healthy, &mut view, 7);
            // The older stream is waited for first, and the error makes that its only wait.
            faulty.fill(&mut view, 7)?;
            view.slice(..1001).map(drop)
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::InvalidInput);
        healthy.synchronize().unwrap();
        // Zeros stand for what the faulted device was to write. Sevens would have come after the scope.
        assert_same(&host, &[0; 1000]);
        assert_is_fault(faulty.synchronize());
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's failure injection")]
fn both_codes_for_a_kernel_with_no_code_name_the_targets() {
    for code in [98, 209] {
        in_child(&[("CUDA_SIM_FAIL", &format!("cudaFuncGetAttributes:*:{code}"))], || {
            let error = crate::support::probes::AFFINE.attributes(device()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NoKernelImage);
            assert_says(error, &["it was built for [", "CUDAARCHS"]);
        });
    }
}
