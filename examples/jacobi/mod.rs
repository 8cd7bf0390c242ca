//! What `laplace` and `laplace_mpi` share: the problem, the options and the output.

mod args;
mod cpu;
pub mod plot;
mod report;

pub use args::Args;
pub use report::Report;

use crate::common::Outcome;

/// Rows of the starting grid: all 0 but for the first column, which is 1.
pub fn initial_rows(rows: usize, size: usize) -> Outcome<Vec<f64>> {
    let mut cells = cuda_safe::host_vec(rows * size)?;
    cells.iter_mut().step_by(size).for_each(|cell| *cell = 1.0);
    Ok(cells)
}

/// The wrapping sum of the cells' bits.
pub fn checksum(cells: &[f64]) -> u64 {
    cells.iter().fold(0, |sum, cell| sum.wrapping_add(cell.to_bits()))
}
