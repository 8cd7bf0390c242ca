//! The Laplace solver against one sweep for each pass, and the sum against CUB.

use std::ptr;
use std::time::{Duration, Instant};

use cuda_kernels::laplace::{Solver, Stop};
use cuda_kernels::{Reduction, reduce_into};
use cuda_safe::{DeviceBuffer, Stream, bytemuck};
use cuda_sys::{cudaError, cudaStream_t};

use super::harness::{Bench, Medians, random_floats};
use super::peers::{RawStream, ok};

unsafe extern "C" {
    fn peer_cub_sum(
        scratch: *mut u8,
        scratch_bytes: &mut usize,
        input: *const f32,
        output: *mut f32,
        n: i32,
        stream: cudaStream_t,
    ) -> cudaError;
    fn peer_jacobi(
        now: *mut f64,
        next: *mut f64,
        n: i32,
        iterations: i32,
        residuals: *mut f64,
        stream: cudaStream_t,
    ) -> cudaError;
}

pub fn rows(bench: &mut Bench) {
    laplace(bench);
    sum(bench);
}

/// Each call uploads the default problem afresh. The row `laplace` has only the solves.
fn laplace(bench: &mut Bench) {
    const SIZE: usize = 4096;
    let stop = Stop { iterations: 1000, tolerance: 1e-6 };
    let mut grid: Vec<_> = (0..SIZE * SIZE).map(|at| f64::from(at % SIZE == 0)).collect();

    let mut solver = Solver::new(&[bench.device], SIZE, SIZE).unwrap();
    let (mut our_times, mut our_residuals) = (Vec::new(), vec![f64::NAN; stop.iterations]);
    let ours = || {
        solver.upload(&grid).unwrap();
        let start = Instant::now();
        solver.run(stop, |iteration, residual| our_residuals[iteration] = residual).unwrap();
        our_times.push(start.elapsed());
    };

    let (stream, raw, mut plain_times) = (Stream::new(bench.device).unwrap(), RawStream::new(), Vec::new());
    let [mut now, mut next, mut residuals] =
        [grid.len(), grid.len(), stop.iterations].map(|len| DeviceBuffer::zeros(&stream, len).unwrap());
    let plain = || {
        stream.upload(&grid, &mut now).unwrap();
        stream.copy(&now, &mut next).unwrap();
        stream.fill(&mut residuals, 0.0).unwrap();
        stream.synchronize().unwrap();
        let [now, next, residuals] = [&mut now, &mut next, &mut residuals].map(|buffer| buffer.view_mut().as_mut_ptr());
        let start = Instant::now();
        // SAFETY: the buffers have these sizes, and the wait comes before any other use.
        ok(unsafe { peer_jacobi(now, next, SIZE as i32, stop.iterations as i32, residuals, raw.0) });
        raw.synchronize();
        plain_times.push(start.elapsed());
    };

    if bench.measure("laplace_with_upload", Duration::from_millis(500), ours, plain).is_some() {
        let [ours, peer] = [our_times, plain_times].map(|mut times| {
            times.sort();
            times[times.len() / 2]
        });
        bench.measurements.push(("laplace".into(), Medians { ours, peer }));
        // The peer is bound by memory, which is faster on an H200.
        let target = if bench.device.props().unwrap().name.contains("H200") { 6.0 } else { 8.0 };
        bench.add_row("laplace", target, Medians { ours, peer });
        solver.download(&mut grid).unwrap();
        for (ours, theirs) in [(grid, now), (our_residuals, residuals)] {
            let theirs = stream.to_vec(&theirs).unwrap();
            assert!(bytemuck::cast_slice::<_, u64>(&ours) == bytemuck::cast_slice::<_, u64>(&theirs), "different bits");
        }
    }
}

/// CUB's scratch memory is made beforehand. Ours is the stream's.
fn sum(bench: &mut Bench) {
    const N: usize = 1 << 28;
    const LAUNCHES: usize = 4;
    let (stream, raw, numbers) = (Stream::new(bench.device).unwrap(), RawStream::new(), random_floats(6, N));
    let input = DeviceBuffer::from_slice(&stream, &numbers).unwrap();
    let [mut ours, mut theirs] = [(); 2].map(|()| DeviceBuffer::filled(&stream, 1, f32::NAN).unwrap());
    let (from, to, mut bytes) = (input.view().as_ptr(), theirs.view_mut().as_mut_ptr(), 0);
    // SAFETY: with no scratch memory the call only sets `bytes`.
    ok(unsafe { peer_cub_sum(ptr::null_mut(), &mut bytes, from, to, N as i32, raw.0) });
    let mut scratch = DeviceBuffer::<u8>::zeros(&stream, bytes).unwrap();
    stream.synchronize().unwrap();

    let reduce = || {
        (0..LAUNCHES).for_each(|_| reduce_into(&stream, Reduction::Sum, &input, &mut ours).unwrap());
        stream.synchronize().unwrap();
    };
    let cub = || {
        let scratch = scratch.view_mut().as_mut_ptr();
        // SAFETY: the buffers have these sizes, and the wait comes before any other use.
        (0..LAUNCHES).for_each(|_| ok(unsafe { peer_cub_sum(scratch, &mut bytes, from, to, N as i32, raw.0) }));
        raw.synchronize();
    };
    if let Some(medians) = bench.measure("sum", Duration::from_millis(500), reduce, cub) {
        bench.add_row("sum", 0.98, medians.per(LAUNCHES));
        let precise: f64 = numbers.iter().map(|&x| f64::from(x)).sum();
        for sum in [ours, theirs].map(|sum| f64::from(stream.to_vec(&sum).unwrap()[0])) {
            assert!((sum / precise - 1.0).abs() < 1e-5, "{sum} should be {precise}");
        }
    }
}
