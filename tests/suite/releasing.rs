//! Dropped memory goes back with no further call, and holds up no one.

use cuda_safe::{DeviceBuffer, Graph, Launch, ManagedBuffer, PinnedBuffer};
use cuda_sys::cudaMemoryType;

use crate::support::probes::{AFFINE, SLOW, affine, meet, one_thread, slow_fill};
use crate::support::{POISON, device, eventually, in_child, raw, stream, streams};

const MIB: usize = 1 << 20;

#[test]
fn the_pools_limit_holds_with_no_wait() {
    for (case, pieces) in [("one", 1), ("many", 40)] {
        in_child(&[("CASE", case)], || {
            device().set_pool_limit(32 * MIB).unwrap();
            let (stream, mut small) = (stream(), DeviceBuffer::zeros(&stream(), 1).unwrap());
            // SAFETY: nothing reads them.
            let piece = |_| unsafe { DeviceBuffer::<u8>::uninit(&stream, 320 * MIB / pieces) }.unwrap();
            let buffers: Vec<_> = (0..pieces).map(piece).collect();
            // The frees are queued behind this, on a stream that is then gone.
            slow_fill(&stream, &mut small, 1);
            drop((buffers, stream));
            eventually(|| device().pool_stats().unwrap().reserved <= 64 * MIB);
        });
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's failure injection")]
fn any_call_that_runs_out_of_memory_empties_the_pool_and_tries_again() {
    for function in ["cudaFuncGetAttributes", "cudaLaunchKernelExC", "cudaGraphInstantiateWithFlags"] {
        in_child(&[("CUDA_SIM_FAIL", &format!("{function}:1:2"))], || {
            let stream = stream();
            let mut data = DeviceBuffer::filled(&stream, 2, 3).unwrap();
            drop(DeviceBuffer::<u8>::zeros(&stream, MIB).unwrap());
            AFFINE.attributes(device()).unwrap();
            let graph = Graph::capture(device(), |stream| affine(stream, one_thread(), &mut data, 2, 1)).unwrap();
            graph.launch(&stream).unwrap();
            assert_eq!(stream.to_vec(&data).unwrap(), [7, 7]);
            assert!(device().pool_stats().unwrap().reserved < MIB);
        });
    }
}

fn is_allocated(address: *const u32) -> bool {
    let mut found = cuda_sys::cudaPointerAttributes::default();
    // SAFETY: the call only looks the address up, and the other pointer is valid for a write.
    raw::ok(unsafe { cuda_sys::cudaPointerGetAttributes(&mut found, address.cast()) });
    found.type_ != cudaMemoryType::cudaMemoryTypeUnregistered
}

/// The first kernel ends only once the second has been launched, so a drop that waited for it, or a free that stalled
/// the launch, would make it give up.
/// Not under compute-sanitizer: its kernels must overlap.
#[test]
fn a_drop_waits_for_no_unrelated_kernel() {
    in_child(&[], || {
        let [first, second] = streams();
        let pinned = PinnedBuffer::<u32>::zeros(device(), 10).unwrap();
        let managed = ManagedBuffer::<u32>::zeros(device(), 10).unwrap();
        let mut shareable = DeviceBuffer::shareable(&second, 10).unwrap();
        let addresses = [pinned.view().as_ptr(), managed.view().as_ptr(), shareable.view().as_ptr()];
        second.copy(&pinned, &mut shareable).unwrap();
        let (counter, mut met) =
            (DeviceBuffer::from_slice(&first, &[0]).unwrap(), DeviceBuffer::from_slice(&first, &[POISON; 2]).unwrap());
        let (left, right) = met.split_at_mut(1).unwrap();
        // SAFETY: the counter is only used atomically, and outlives the kernels.
        let join = |stream, met| unsafe {
            meet(stream, Launch::new(1, 1), counter.view().as_ptr() as u64, 2, counter.slice(..0)?, met, 200 * SLOW)
        };
        join(&first, left).unwrap();
        drop((pinned, managed, shareable));
        std::thread::sleep(std::time::Duration::from_millis(50));
        join(&second, right).unwrap();
        assert_eq!(first.to_vec(&met).unwrap(), [1, 1]);
        eventually(|| !addresses.into_iter().any(is_allocated));
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs a small device with no memory pools")]
fn an_allocation_gets_the_memory_of_buffers_that_are_still_to_be_freed() {
    in_child(&[("CUDA_SIM_POOLS", "0"), ("CUDA_SIM_MEMORY", "3M")], || {
        let (stream, mut small) = (stream(), DeviceBuffer::zeros(&stream(), 1).unwrap());
        for _ in 0..3 {
            let large = DeviceBuffer::<u8>::zeros(&stream, 2 * MIB).unwrap();
            slow_fill(&stream, &mut small, 1);
            drop(large);
        }
        assert_eq!(device().pool_stats().unwrap().used, 4);
    });
}
