//! Jacobi relaxation of the Laplace equation on a rectangle, on one GPU, several, or one in each of many processes.
//!
//! A grid is `f64` cells in row-major order. Its outermost cells are the boundary, and keep their values. An iteration
//! makes each other cell `0.25 * (right + left + above + below)`, added in that order, and its residual is the largest
//! absolute change. Cells, residuals and the stopping iteration have the same bits as from a plain loop, however the rows
//! are split, but for a NaN's sign and payload. If a cell that is used is NaN or infinite, so is the residual.
//!
//! ```no_run
//! use cuda_kernels::laplace::{self, Stop};
//!
//! let (width, height) = (300, 200);
//! let mut grid = vec![0.0; width * height];
//! grid[..width].fill(100.0);
//! let stop = Stop { iterations: 50_000, tolerance: 1e-3 };
//! let solution = laplace::solve(&cuda_safe::Device::all()?, &mut grid, width, height, stop)?;
//! println!("{} iterations, residual {}", solution.iterations, solution.residual);
//! # Ok::<(), laplace::Error>(())
//! ```

mod devices;
mod error;
mod iterate;
mod pass;
mod ranks;
mod shape;
mod slab;

pub use devices::{Solver, solve};
pub use error::{Error, PeerError};
pub use iterate::{Solution, Stop};
pub use ranks::{Peers, RankSolver};
