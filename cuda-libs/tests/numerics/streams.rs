//! Every library is ordered across streams, and works in graphs, from many threads, and under the profiler and the checker.

use cuda_libs::algorithms::{self, Reduction};
use cuda_libs::blas::{self, Matrix, MatrixMut};
use cuda_libs::fft;
use cuda_libs::random::Generator;
use cuda_safe::num_complex::Complex32;
use cuda_safe::profile::Profiler;
use cuda_safe::{BoolBuffer, DeviceBuffer, Graph, InPlace, PitchedBuffer, Result, Stream};

use crate::{assert_near, poisoned, stream};

const SIDE: usize = 32;

struct Chain {
    generator: Generator,
    drawn: DeviceBuffer<f32>,
    square: DeviceBuffer<f32>,
    spectrum: DeviceBuffer<Complex32>,
    results: DeviceBuffer<f32>,
}

impl Chain {
    fn new(stream: &Stream, seed: u64) -> Result<Self> {
        let (drawn, square) = (poisoned(stream, SIDE * SIDE)?, poisoned(stream, SIDE * SIDE)?);
        let (spectrum, results) = (poisoned(stream, fft::spectrum_len([SIDE, SIDE]))?, poisoned(stream, 3)?);
        Ok(Self { generator: Generator::new(stream, seed)?, drawn, square, spectrum, results })
    }

    /// Each step needs the one before, and takes the next of `streams`.
    fn queue(&mut self, streams: &[&Stream]) -> Result<()> {
        let (Self { generator, drawn, square, spectrum, results }, mut streams) = (self, streams.iter().cycle());
        let mut next = || *streams.next().unwrap();
        generator.uniform(next(), drawn.view_mut(), 0.0..1.0)?;
        algorithms::sort(next(), drawn.view_mut())?;
        let matrix = Matrix::row_major(drawn.view(), SIDE, SIDE)?;
        blas::gemm(
            next(),
            1.0,
            matrix,
            matrix.transposed(),
            0.0,
            MatrixMut::row_major(square.view_mut(), SIDE, SIDE)?,
        )?;
        fft::forward_real(next(), [SIDE, SIDE], square.view(), spectrum.view_mut())?;
        blas::nrm2(next(), spectrum.slice(..1)?, results.slice_mut(..1)?)?;
        algorithms::reduce(next(), Reduction::Sum, square.view(), results.slice_mut(1..2)?)?;
        algorithms::inclusive_scan(next(), InPlace, square.view_mut())?;
        next().copy(square.slice(SIDE * SIDE - 1..)?, results.slice_mut(2..)?)
    }

    /// Each result is the sum of the product's elements, which is that of the squares of the columns' sums.
    fn check(&self, stream: &Stream) -> Result<()> {
        let (results, drawn) = (stream.to_vec(&self.results)?, stream.to_vec(&self.drawn)?);
        let column = |at: usize| drawn[at..].iter().step_by(SIDE).map(|&x| f64::from(x)).sum::<f64>();
        assert!(drawn.is_sorted() && drawn[0] >= 0.0);
        assert_near(&results, &[(0..SIDE).map(|at| column(at).powi(2)).sum::<f64>().into(); 3], 0.1, "the sum");
        Ok(())
    }
}

/// Not under initcheck: it checks a graph's copies as the graph is first launched, before the sort has written their source.
#[test]
fn threads_run_chains_across_streams_and_in_graphs() -> Result<()> {
    let shared = stream()?;
    let work = |seed: u64| {
        let (first, second) = (stream()?, stream()?);
        let mut chain = Chain::new(&first, seed)?;
        // The graph comes first, so that handles and plans are made during a capture.
        let graph = Graph::capture(first.device(), |stream| chain.queue(&[stream]))?;
        (0..3).try_for_each(|_| {
            graph.launch(&second).and_then(|()| chain.check(&first))?;
            chain.queue(&[&first, &shared, &second]).and_then(|()| chain.check(&first))
        })
    };
    let threads = if std::env::var("CUDA_SAFE_SANITIZER").is_ok_and(|tool| tool == "racecheck") { 1 } else { 4 };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|seed| scope.spawn(move || work(seed))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn each_call_has_its_name_in_the_profile() -> Result<()> {
    let (stream, profiler) = (stream()?, Profiler::start()?);
    let mut chain = Chain::new(&stream, 1)?;
    chain.queue(&[&stream]).and_then(|()| chain.check(&stream))?;
    let profile = profiler.finish()?;
    for name in ["random_uniform<f32>", "sort<f32>", "gemm", "fft_real", "nrm2", "reduce<f32>", "scan<f32>"] {
        assert!(profile.activities().iter().any(|row| row.name == name), "{name}");
    }
    Ok(())
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the checker")]
fn the_checker_sees_what_a_library_reads() {
    cuda_safe::checker::expect_report("by cuBLAS's scal", || {
        let stream = stream()?;
        // SAFETY: the simulator's memory is the host's, and holds some bits.
        let mut unset = unsafe { DeviceBuffer::<f32>::uninit(&stream, 8) }?;
        blas::scal(&stream, 2.0, &mut unset)
    });
}

#[test]
fn no_function_takes_a_pitched_buffers_padding_for_data() -> Result<()> {
    let stream = &stream()?;
    let (mut padded, mut flat) =
        (PitchedBuffer::<f32>::zeros(stream, 32, 2)?, DeviceBuffer::<f32>::zeros(stream, 128)?);
    let (mut words, mut spectrum) = (DeviceBuffer::<u32>::zeros(stream, 129)?, DeviceBuffer::zeros(stream, 68)?);
    let ((mut one, mut indices), flags) = (words.split_at_mut(1)?, BoolBuffer::from_slice(stream, &[true; 128])?);
    let mut generator = Generator::new(stream, 1)?;
    let outcomes = [
        algorithms::sort(stream, &mut padded),
        algorithms::sort_by_key(stream, &mut flat, &mut padded),
        algorithms::argsort(stream, &padded, &mut indices),
        algorithms::inclusive_scan(stream, &padded, &mut flat),
        algorithms::exclusive_scan(stream, &flat, &mut padded),
        algorithms::select(stream, &padded, &flags, &mut flat, &mut one),
        algorithms::unique(stream, &flat, &mut padded, &mut one),
        algorithms::histogram(stream, &padded, 0.0..1.0, &mut indices),
        algorithms::reduce(stream, Reduction::Min, &padded, flat.slice_mut(..1)?),
        algorithms::argmin(stream, &padded, &mut one),
        fft::forward_real(stream, [2, 32], &padded, &mut spectrum),
        blas::nrm2(stream, &padded, flat.slice_mut(..1)?),
        blas::axpy(stream, 1.0, &flat, &mut padded),
        blas::nrm2(stream, blas::Vector::strided(&padded, 32)?, flat.slice_mut(..1)?),
        Matrix::new(&padded, blas::Layout::row_major(2, 32)).map(drop),
        Matrix::new(&padded, blas::Layout::row_major(1, 32).batched(2, 32)).map(drop),
        // Only the second row of the second matrix reaches the padding.
        Matrix::new(&padded, blas::Layout::row_major(2, 8).leading(16).batched(2, 12)).map(drop),
        MatrixMut::row_major(&mut padded, 2, 64).map(drop),
        algorithms::reduce_segments(stream, Reduction::Sum, &padded, indices.slice(..2)?, flat.slice_mut(..1)?),
        generator.uniform(stream, padded.slice_mut(..64)?, 0.0..1.0),
        generator.normal(stream, &mut padded, 0.0, 1.0),
        generator.bits(stream, padded.view_mut().cast::<u32>()?),
        generator.integers(stream, padded.view_mut().cast::<u32>()?, 0..2),
        // The lengths are wrong as well, because of the padding.
        fft::forward_real(stream, [2, 32], &padded, spectrum.slice_mut(..34)?),
        blas::axpy(stream, 1.0, flat.slice(..64)?, &mut padded),
        // One element in the padding is no place for a result.
        blas::dot(stream, &flat, &flat, padded.slice_mut(32..33)?),
        blas::nrm2(stream, &flat, padded.slice_mut(32..33)?),
        algorithms::unique(
            stream,
            flat.slice(..1)?,
            spectrum.slice_mut(..1)?.cast()?,
            padded.slice_mut(32..33)?.cast()?,
        ),
        algorithms::select(stream, &flat, &flags, indices.view_mut().cast()?, padded.slice_mut(32..33)?.cast()?),
    ];
    outcomes.into_iter().for_each(|outcome| crate::says(outcome, &["padding of a PitchedBuffer"]));
    Matrix::new(&padded, blas::Layout::row_major(2, 32).leading(padded.pitch())).map(drop)
}
