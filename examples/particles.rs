//! Cell lists and a density spectrum: random numbers, sort by key, scan, a struct of buffers and an FFT.
//!
//! `cargo run --release --features libraries --example particles`
#![forbid(unsafe_code)]

mod common;

use std::f64::consts::TAU;

use common::{Outcome, say};
use cuda_libs::algorithms::{argmax, histogram, inclusive_scan, sort_by_key};
use cuda_libs::fft;
use cuda_libs::random::Generator;
use cuda_safe::num_complex::{Complex32, Complex64};
use cuda_safe::vector::uint3;
use cuda_safe::{Device, DeviceBuffer, Launch, Stream};

cuda_safe::kernels! {
    #[cfg(feature = "libraries")]
    #[source = "kernels/particles.cu"]
    unsafe extern "CUDA" {
        #[launch(Launch::over(n))]
        #[requires(waves > 0 && (2..=9).contains(&bits))]
        safe fn bunch(positions: &mut [uint3], cells: &mut [u32], #[len(positions, cells)] n: usize, waves: i32, bits: i32);

        struct CellList<'a> { positions: &'a [uint3], #[len(positions)] n: u32, starts: &'a [u32], bits: i32 }

        #[launch(Launch::over(neighbours.len()))]
        #[requires((2..=9).contains(&list.bits) && list.starts.len() == (1 << (3 * list.bits)) + 1)]
        #[requires(neighbours.len() == list.positions.len())]
        safe fn count_neighbours(neighbours: &mut [u32], list: CellList);

        #[launch(Launch::over(n))]
        safe fn contrast(density: &mut [f32], counts: &[u32], #[len(density, counts)] n: usize, mean: f32);

        #[launch(Launch::over(n))]
        safe fn power_of(power: &mut [f32], spectrum: &[Complex32], #[len(power, spectrum)] n: usize);
    }
}

const WAVES: i32 = 3;

fn run(n: usize) -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    common::ensure_memory(&stream, n.saturating_mul(48))?;
    // A cell gets a few particles.
    let bits = (n.max(1).ilog2() as i32 / 3).clamp(3, 9);
    let (side, cells) = (1 << bits, 1 << (3 * bits));

    let (mut positions, mut keys) = (DeviceBuffer::zeros(&stream, n)?, DeviceBuffer::zeros(&stream, n)?);
    Generator::new(&stream, 1)?.bits(&stream, positions.view_mut().cast::<u32>()?)?;
    bunch(&stream, &mut positions, &mut keys, WAVES, bits)?;
    let unsorted = stream.to_vec(&positions)?;

    // The cell list: the particles in order of their cells, and where each cell's begin.
    let (mut counts, mut starts) = (DeviceBuffer::zeros(&stream, cells)?, DeviceBuffer::zeros(&stream, cells + 1)?);
    sort_by_key(&stream, &mut keys, &mut positions)?;
    histogram(&stream, &keys, 0..cells as u32, &mut counts)?;
    inclusive_scan(&stream, &counts, starts.slice_mut(1..)?)?;
    let mut neighbours = DeviceBuffer::zeros(&stream, n)?;
    count_neighbours(&stream, &mut neighbours, CellList { positions: positions.view(), starts: starts.view(), bits })?;

    let (shape, mut density) = ([side; 3], DeviceBuffer::zeros(&stream, cells)?);
    let mut spectrum = DeviceBuffer::zeros(&stream, fft::spectrum_len(shape))?;
    let (mut power, mut peak) = (DeviceBuffer::zeros(&stream, spectrum.len())?, DeviceBuffer::zeros(&stream, 1)?);
    contrast(&stream, &mut density, &counts, n as f32 / cells as f32)?;
    fft::forward_real(&stream, shape, &density, &mut spectrum)?;
    power_of(&stream, &mut power, &spectrum)?;
    argmax(&stream, &power, &mut peak)?;

    let (neighbours, peak, kept) = (stream.to_vec(&neighbours)?, stream.get(&peak, 0)? as usize, side / 2 + 1);
    let wave = |index: usize| [index % kept, index / kept % side, index / kept / side];
    let pairs = neighbours.iter().map(|&count| u64::from(count)).sum::<u64>() / 2;
    say!("{n} particles in {side}x{side}x{side} cells make {pairs} pairs of neighbours.");
    say!("They were bunched into {WAVES} sheets along x, and the strongest wave of their density is {:?}.", wave(peak));

    check_cell_list(unsorted.clone(), &stream.to_vec(&positions)?, &neighbours, bits)?;
    for index in (1..spectrum.len()).step_by(spectrum.len() / 20).chain([peak].into_iter().filter(|&peak| peak > 0)) {
        check_wave(&unsorted, bits, wave(index), stream.get(&spectrum, index)?)?;
    }
    say!("All right: the order, the neighbours and the spectrum agree with the CPU.");
    Ok(())
}

fn cell(position: &uint3, bits: i32) -> [usize; 3] {
    [position.x, position.y, position.z].map(|coordinate| coordinate as usize >> (32 - bits))
}

/// Checks the whole order, and some particles' neighbours by trying every pair.
fn check_cell_list(mut expected: Vec<uint3>, sorted: &[uint3], neighbours: &[u32], bits: i32) -> Outcome {
    expected.sort_by_key(|position| cell(position, bits).iter().rfold(0, |index, axis| index << bits | axis));
    if sorted != expected {
        return Err("the particles are not in the order of their cells".into());
    }
    let squared = |a: u32, b: u32| u64::from(a.wrapping_sub(b).cast_signed().unsigned_abs()).pow(2);
    let is_near =
        |a: &uint3, b: &uint3| squared(a.x, b.x) + squared(a.y, b.y) + squared(a.z, b.z) < 1 << (64 - 2 * bits);
    let step = sorted.len() / 100 + 1;
    let count = |sample: usize| sorted.iter().filter(|other| is_near(&sorted[sample * step], other)).count() as u32 - 1;
    common::check(&neighbours.iter().copied().step_by(step).collect::<Vec<_>>(), count)
}

/// Checks one number of the spectrum against its sum over the particles.
fn check_wave(positions: &[uint3], bits: i32, wave: [usize; 3], found: Complex32) -> Outcome {
    let phase = |position| cell(position, bits).iter().zip(wave).map(|(at, turns)| at * turns).sum::<usize>() as f64;
    let expected: Complex64 = positions.iter().map(|it| Complex64::cis(-TAU * phase(it) / f64::from(1 << bits))).sum();
    let error = (Complex64::new(found.re.into(), found.im.into()) - expected).norm();
    if error.is_nan() || error > 1e-5 * positions.len() as f64 {
        return Err(format!("the wave {wave:?} is {found}, and should be {expected}").into());
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::run_with_size(
        "Builds cell lists of seeded random particles, and finds their density's spectrum",
        "30000",
        run,
    )
}
