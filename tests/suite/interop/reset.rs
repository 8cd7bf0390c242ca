//! `Device::reset`, in processes of their own.

use std::mem;

use cuda_safe::{Device, DeviceBuffer, ErrorKind, Graph, Launch, Output, PinnedBuffer, Pipeline, Stream};

use crate::support::probes::{affine, crash};
use crate::support::{FAULTING, POISON, assert_same, device, in_child, random};

/// Uses all that a context caches: its pool, a loaded kernel, the stream for frees, and the staging memory.
fn use_everything(device: Device, seed: u64) {
    let [first, second] = [(); 2].map(|()| Stream::new(device).unwrap());
    let data = random::<u32>(seed, 1_100_000);
    let mut buffer = DeviceBuffer::from_slice(&first, &data).unwrap();
    let graph = Graph::capture(device, |stream| affine(stream, Launch::new(4, 64), &mut buffer, 5, 2)).unwrap();
    graph.launch(&second).unwrap();
    let mut pinned = PinnedBuffer::zeros(device, data.len()).unwrap();
    let (low, high) = pinned.split_at_mut(1000).unwrap();
    first.copy(buffer.slice(..1000).unwrap(), low).unwrap();
    second.copy(buffer.slice(1000..).unwrap(), high).unwrap();
    drop((buffer, graph));
    let mut result = vec![POISON; data.len()];
    let copy = |chunk: &cuda_safe::Chunk<'_>, (from, to): (cuda_safe::View<'_, u32>, cuda_safe::ViewMut<'_, u32>)| {
        chunk.stream().copy(from, to)
    };
    Pipeline::new(&[device]).unwrap().run((&pinned.read().unwrap().to_vec(), Output(&mut result)), copy).unwrap();
    let expected: Vec<_> = data.iter().map(|value| value.wrapping_mul(5).wrapping_add(2)).collect();
    assert_same(&result, &expected);
}

#[test]
fn a_device_works_after_each_reset() {
    in_child(&[], || {
        for round in 0..3 {
            // SAFETY: this process has nothing on the device. The first time, it has not even used it.
            unsafe { device().reset() }.unwrap();
            assert_eq!(device().pool_stats().unwrap().peak_used, 0);
            use_everything(device(), round);
        }
        // Otherwise compute-sanitizer takes the cached staging memory for a leak.
        device().trim().unwrap();
    });
}

/// Not under compute-sanitizer: it leaks on purpose.
#[test]
fn a_reset_frees_what_the_program_leaked() {
    in_child(&[], || {
        let stream = Stream::new(device()).unwrap();
        let leaked = DeviceBuffer::<u8>::shareable(&stream, 1 << 20).unwrap();
        let address = leaked.view().as_ptr();
        let is_allocated = || {
            let mut found = cuda_sys::cudaPointerAttributes::default();
            // SAFETY: the call only looks the address up.
            crate::support::raw::ok(unsafe { cuda_sys::cudaPointerGetAttributes(&mut found, address.cast()) });
            found.type_ == cuda_sys::cudaMemoryType::cudaMemoryTypeDevice
        };
        mem::forget((leaked, stream));
        assert!(is_allocated());
        // SAFETY: nothing can use what was forgotten.
        unsafe { device().reset() }.unwrap();
        assert!(!is_allocated());
        use_everything(device(), 9);
    });
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn a_reset_does_not_hide_faults() {
    in_child(&[FAULTING], || {
        let stream = Stream::new(device()).unwrap();
        crash(&stream, Launch::new(1, 1), &mut DeviceBuffer::zeros(&stream, 1).unwrap(), 0).unwrap();
        drop(stream);
        // SAFETY: all that was made on the device has been dropped.
        assert_eq!(unsafe { device().reset() }.unwrap_err().kind(), ErrorKind::Fault);
        assert_eq!(Stream::new(device()).unwrap_err().kind(), ErrorKind::Fault);
    });
}
