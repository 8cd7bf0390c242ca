//! cuda-libs beside the same libraries called from C++, and the example `transformer` beside PyTorch.

use std::ffi::c_void;
use std::process::Command;
use std::time::Duration;
use std::{env, ptr};

use cuda_libs::blas::{self, Matrix, MatrixMut, Scalar};
use cuda_libs::{algorithms, fft};
use cuda_safe::half::bf16;
use cuda_safe::num_complex::Complex32;
use cuda_safe::{DeviceBuffer, Pod, Result, Stream};
use cuda_sys::cudaStream_t;

use super::harness::{Bench, Medians, random_floats};
use super::peers::RawStream;

unsafe extern "C" {
    fn peer_cublas_start(handle: *mut *mut c_void, stream: cudaStream_t) -> i32;
    fn peer_gemm(
        handle: *mut c_void,
        n: i32,
        is_bf16: bool,
        a: *const u8,
        b: *const u8,
        c: *mut u8,
        times: usize,
    ) -> i32;
    fn peer_cufft_start(plan: *mut i32, n: i32, stream: cudaStream_t) -> i32;
    fn peer_fft(plan: i32, input: *const Complex32, output: *mut Complex32, times: usize) -> i32;
    fn peer_sort(
        from: *const u32,
        keys: *mut u32,
        spare: *mut u32,
        n: i32,
        scratch: *mut u8,
        bytes: usize,
        on: cudaStream_t,
    ) -> i32;
    fn peer_scan(from: *const u32, to: *mut u32, n: i32, scratch: *mut u8, bytes: usize, stream: cudaStream_t) -> i32;
}

/// Both sides' streams.
struct Sides(Stream, RawStream);

pub fn rows(bench: &mut Bench) -> Result<()> {
    if !["gemm_small", "fft", "sort", "scan", "decode_f32"].iter().any(|name| Bench::is_wanted(name)) {
        return Ok(());
    }
    let sides = Sides(Stream::new(bench.device)?, RawStream::new());
    sides.product(bench, "gemm_small", 0.93, 64, 2000, |x| x)?;
    sides.product(bench, "gemm", 0.98, 4096, 20, bf16::from_f32)?;
    sides.transform(bench)?;
    sides.sort_and_scan(bench)?;
    if Bench::is_wanted("decode_f32") {
        decode(bench);
    }
    Ok(())
}

impl Sides {
    /// Measures `times` calls to a wait, each side on a poisoned output of its own, and returns the two outputs.
    fn row<T: Pod>(
        &self,
        bench: &mut Bench,
        (name, target, times): (&'static str, f64, usize),
        (len, poison): (usize, T),
        ours: impl Fn(&mut DeviceBuffer<T>) -> Result<()>,
        mut peer: impl FnMut(*mut T) -> i32,
    ) -> Result<Vec<Vec<T>>> {
        let Self(stream, raw) = self;
        let (mut own, mut theirs) =
            (DeviceBuffer::filled(stream, len, poison)?, DeviceBuffer::filled(stream, len, poison)?);
        // The first call loads the library, which the peer then uses too.
        ours(&mut own).and_then(|()| stream.synchronize())?;
        let batch = || (0..times).try_for_each(|_| ours(&mut own)).and_then(|()| stream.synchronize()).unwrap();
        let batch_in_cpp = || (assert_eq!(peer(theirs.view_mut().as_mut_ptr()), 0), raw.synchronize()).1;
        let Some(medians) = bench.measure_in_turns(name, Duration::from_millis(500), 1, batch, batch_in_cpp) else {
            return Ok(vec![]);
        };
        bench.add_row(name, target, medians.per(times));
        [own, theirs].iter().map(|output| stream.to_vec(output)).collect()
    }

    fn product<T: Scalar<Factor = f32> + Into<f32>>(
        &self,
        bench: &mut Bench,
        name: &'static str,
        target: f64,
        n: usize,
        times: usize,
        narrow: fn(f32) -> T,
    ) -> Result<()> {
        let [a, b] = [1, 2].map(|seed| random_floats(seed, n * n).into_iter().map(narrow).collect::<Vec<_>>());
        let (on_a, on_b) = (DeviceBuffer::from_slice(&self.0, &a)?, DeviceBuffer::from_slice(&self.0, &b)?);
        let (left, right, mut handle) =
            (Matrix::row_major(&on_a, n, n)?, Matrix::row_major(&on_b, n, n)?, ptr::null_mut::<c_void>());
        let ours = |c: &mut DeviceBuffer<T>| blas::gemm(&self.0, 1.0, left, right, 0.0, MatrixMut::row_major(c, n, n)?);
        // SAFETY: the three have this size, and the wait comes before any other use.
        let peer = |c: *mut T| unsafe {
            assert!(!handle.is_null() || peer_cublas_start(&mut handle, self.1.0) == 0);
            peer_gemm(
                handle,
                n as i32,
                size_of::<T>() == 2,
                on_a.view().as_ptr().cast(),
                on_b.view().as_ptr().cast(),
                c.cast(),
                times,
            )
        };
        for c in self.row(bench, (name, target, times), (n * n, narrow(f32::NAN)), ours, peer)? {
            for at in (0..n * n).step_by(n + 1) {
                let expected: f32 = (0..n).map(|k| a[at / n * n + k].into() * b[k * n + at % n].into()).sum();
                assert!((c[at].into() / expected - 1.0).abs() < 0.01, "a wrong product");
            }
        }
        Ok(())
    }

    fn transform(&self, bench: &mut Bench) -> Result<()> {
        let (n, times, mut plan) = (4096, 20, None);
        let values: Vec<_> =
            random_floats(3, 2 * n * n).chunks(2).map(|it| Complex32::new(it[0] - 0.5, it[1] - 0.5)).collect();
        let input = DeviceBuffer::from_slice(&self.0, &values)?;
        let ours = |output: &mut DeviceBuffer<_>| fft::forward(&self.0, [n, n], &input, output);
        // SAFETY: both have this size, and the wait comes before any other use.
        let peer = |output| unsafe {
            let start = |mut made| (assert_eq!(peer_cufft_start(&mut made, n as i32, self.1.0), 0), made).1;
            peer_fft(*plan.get_or_insert_with(|| start(0)), input.view().as_ptr(), output, times)
        };
        // At half the highest frequency across, each column counts with a power of -i.
        let turned = values.iter().enumerate().map(|(at, value)| value * (-Complex32::I).powu(at as u32 % 4));
        let expected: Complex32 = turned.collect::<Vec<_>>().chunks(n).map(|row| row.iter().sum::<Complex32>()).sum();
        for output in self.row(bench, ("fft", 0.98, times), (n * n, f32::NAN.into()), ours, peer)? {
            assert!(
                (output[n / 4] - expected).norm() < 0.1 && output.iter().all(|it| it.is_finite()),
                "a wrong transform"
            );
        }
        Ok(())
    }

    fn sort_and_scan(&self, bench: &mut Bench) -> Result<()> {
        let (Self(stream, raw), n, times, mut random) = (self, 1 << 26, 5, fastrand::Rng::with_seed(4));
        let values: Vec<_> = (0..n).map(|_| random.u32(..)).collect();
        let (input, mut spare) =
            (DeviceBuffer::from_slice(stream, &values)?, DeviceBuffer::<u32>::zeros(stream, 2 * n)?);
        let (from, spare) = (input.view().as_ptr(), spare.view_mut().as_mut_ptr());
        let (scratch, bytes) = (spare.wrapping_add(n).cast(), 4 * n);

        let ours = |keys: &mut DeviceBuffer<u32>| {
            stream.copy(&input, keys.view_mut()).and_then(|()| algorithms::sort(stream, keys))
        };
        // SAFETY: each has `n` elements, and the wait comes before any other use.
        let peer =
            |keys| (0..times).map(|_| unsafe { peer_sort(from, keys, spare, n as i32, scratch, bytes, raw.0) }).sum();
        let mixed = |keys: &[u32]| keys.iter().map(|&key| u64::from(key.wrapping_mul(key | 1))).sum::<u64>();
        for keys in self.row(bench, ("sort", 0.98, times), (n, u32::MAX), ours, peer)? {
            assert!(keys.is_sorted() && mixed(&keys) == mixed(&values), "a wrong order");
        }

        let ours = |sums: &mut DeviceBuffer<u32>| algorithms::inclusive_scan(stream, &input, sums);
        // SAFETY: as above.
        let peer =
            |sums| (0..4 * times).map(|_| unsafe { peer_scan(from, sums, n as i32, scratch, bytes, raw.0) }).sum();
        for sums in self.row(bench, ("scan", 0.98, 4 * times), (n, u32::MAX), ours, peer)? {
            let is_right = |at: usize| sums[at] == sums[at - 1].wrapping_add(values[at]);
            assert!(sums[0] == values[0] && (1..n).all(is_right), "a wrong scan");
        }
        Ok(())
    }
}

/// Each side is a program that prints its tokens a second. The example checks its own results.
fn decode(bench: &mut Bench) {
    let rates = |command: &mut Command| {
        let output = command.arg("256").output().ok().filter(|output| output.status.success());
        let printed = String::from_utf8(output?.stdout).ok()?;
        let rate =
            |name| printed.lines().find_map(|line| line.strip_prefix(name)?.split(' ').next()?.parse::<f64>().ok());
        Some([rate("bf16: ")?, rate("f32: ")?].map(|rate| Duration::from_secs_f64(1.0 / rate)))
    };
    let Some(peers) = rates(Command::new("python3").args(["-c", include_str!("../peers/decode.py")])) else {
        return println!("`decode` is left out: python3 has no PyTorch that can use this GPU");
    };
    let example = env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("transformer");
    let ours = rates(Command::new(&example).args(["--gpt2", "--tokens"]))
        .unwrap_or_else(|| panic!("{example:?} is missing, or failed"));
    for (name, (ours, peer)) in ["decode", "decode_f32"].into_iter().zip(ours.into_iter().zip(peers)) {
        bench.measurements.push((name.into(), Medians { ours, peer }));
        bench.add_row(name, 4.0, Medians { ours, peer });
    }
}
