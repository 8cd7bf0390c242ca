//! When to stop.
//!
//! Reading the residuals makes the host wait, and across ranks it takes a message to all. So iterations run in batches. A
//! batch that turns out to have gone past the stopping iteration is done again from its start, up to that iteration.

use std::ops::Range;

use super::error::{Result, require};
use super::pass::DEPTH;

pub(super) const LONGEST_BATCH: usize = 32 * DEPTH;

/// A run stops after the first iteration whose residual is at most `tolerance`, or after `iterations`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    /// The most iterations to do.
    pub iterations: usize,
    /// The residual that is small enough. A negative one is never reached.
    pub tolerance: f64,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// The iterations that were done.
    pub iterations: usize,
    /// The residual of the last, or infinity if there was none.
    pub residual: f64,
    /// Whether an iteration reached the tolerance.
    pub converged: bool,
}

/// All of a grid that this process holds.
pub(super) trait Slabs {
    /// Keeps the cells as they are now, for [`Self::rewind`].
    fn start_batch(&mut self) -> Result<()>;
    /// Queues these iterations of the batch, at most [`DEPTH`], and the exchange of halos after them.
    fn pass(&mut self, iterations: Range<usize>) -> Result<()>;
    /// Waits for the batch, and raises each of `residuals` to the bits of the whole grid's.
    fn raise(&mut self, residuals: &mut [u64]) -> Result<()>;
    fn rewind(&mut self);
}

fn batch(slabs: &mut dyn Slabs, iterations: usize) -> Result<Vec<f64>> {
    slabs.start_batch()?;
    (0..iterations).step_by(DEPTH).try_for_each(|first| slabs.pass(first..iterations.min(first + DEPTH)))?;
    let mut residuals = vec![0; iterations];
    slabs.raise(&mut residuals)?;
    Ok(residuals.into_iter().map(f64::from_bits).collect())
}

pub(super) fn iterate(slabs: &mut dyn Slabs, stop: Stop, observe: &mut dyn FnMut(usize, f64)) -> Result<Solution> {
    require(!stop.tolerance.is_nan(), || "the tolerance is NaN. Give a number, such as 1e-6".into())?;
    let mut solution = Solution { iterations: 0, residual: f64::INFINITY, converged: false };
    while solution.iterations < stop.iterations && !solution.converged {
        // Batches start short, so that a short run does not overshoot by much.
        let length = solution.iterations.clamp(DEPTH, LONGEST_BATCH).min(stop.iterations - solution.iterations);
        let mut residuals = batch(slabs, length)?;
        if let Some(last) = residuals.iter().position(|&residual| residual <= stop.tolerance) {
            solution.converged = true;
            if last + 1 < length {
                slabs.rewind();
                residuals = batch(slabs, last + 1)?;
            }
        }
        for residual in residuals {
            observe(solution.iterations, residual);
            solution = Solution { iterations: solution.iterations + 1, residual, ..solution };
        }
    }
    Ok(solution)
}
