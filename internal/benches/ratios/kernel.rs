//! The add kernel on data that is already on the device.

use std::time::Duration;

use cuda_safe::{DeviceBuffer, Stream};
use cuda_sys::{cudaError, cudaStream_t};

use super::harness::{Bench, check_sums, random_floats};
use super::peers::{RawStream, ok};

unsafe extern "C" {
    fn peer_cub_add(a: *const f32, b: *const f32, c: *mut f32, n: usize, stream: cudaStream_t) -> cudaError;
}

const ALL: usize = 1 << 28;

pub fn rows(bench: &mut Bench) {
    let (stream, raw) = (Stream::new(bench.device).unwrap(), RawStream::new());
    let (a, b) = (random_floats(4, ALL), random_floats(5, ALL));
    let [gpu_a, gpu_b] = [&a, &b].map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());

    for (name, n, launches) in [("add_kernel", ALL, 4), ("add_kernel_10m", 10_000_000, 104)] {
        // Successive launches take successive parts of the 3 GiB, so that none finds its data in the L2 cache.
        let starts = || (0..launches).map(|launch| launch % (ALL / n) * n);
        let [mut ours, mut theirs] = [(); 2].map(|()| DeviceBuffer::filled(&stream, ALL, f32::NAN).unwrap());
        stream.synchronize().unwrap();
        let add = || {
            for at in starts() {
                let (a, b) = (gpu_a.slice(at..at + n).unwrap(), gpu_b.slice(at..at + n).unwrap());
                cuda_kernels::add(&stream, a, b, ours.slice_mut(at..at + n).unwrap()).unwrap();
            }
            stream.synchronize().unwrap();
        };
        let cub = || {
            let (a, b, c) = (gpu_a.view().as_ptr(), gpu_b.view().as_ptr(), theirs.view_mut().as_mut_ptr());
            // SAFETY: each part is within its buffer, and the wait comes before any other use.
            starts().for_each(|at| ok(unsafe { peer_cub_add(a.add(at), b.add(at), c.add(at), n, raw.0) }));
            raw.synchronize();
        };
        if let Some(medians) = bench.measure(name, Duration::from_millis(500), add, cub) {
            bench.add_row(name, 0.99, medians.per(launches));
            let len = ALL / n * n;
            for sums in [ours, theirs] {
                check_sums(&a[..len], &b[..len], &stream.to_vec(sums.slice(..len).unwrap()).unwrap());
            }
        }
    }
}
