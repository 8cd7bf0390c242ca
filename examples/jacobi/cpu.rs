//! The same solve on CPU threads, as `#pragma omp parallel for reduction(max: …)` over the rows would do it.

use std::mem;
use std::time::{Duration, Instant};

use cuda_kernels::laplace::Stop;
use rayon::prelude::*;

use crate::common::Outcome;

/// Returns the iterations, the checksum and the time. `tick` is told the iterations done after each.
pub fn solve(size: usize, stop: Stop, threads: usize, tick: impl Fn(usize) + Sync) -> Outcome<(usize, u64, Duration)> {
    cuda_safe::ensure_host_memory(2 * size * size * size_of::<f64>())?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| format!("cannot start {threads} threads: {error}"))?.install(|| {
        let (mut now, mut next) = (cuda_safe::host_vec(size * size)?, cuda_safe::host_vec(size * size)?);
        // The threads touch every page before the clock starts, which also spreads the pages over their sockets.
        for grid in [&mut now, &mut next] {
            grid.par_chunks_mut(size).for_each(|row| {
                row.fill(0.0);
                row[0] = 1.0;
            });
        }
        let (start, mut iterations) = (Instant::now(), 0);
        while iterations < stop.iterations {
            let rows = next[size..].par_chunks_mut(size).take(size.saturating_sub(2)).enumerate();
            let residuals = rows.map(|(above, row)| relax_row(row, &now[above * size..][..3 * size]));
            let residual = residuals.reduce(|| 0.0, f64::max);
            mem::swap(&mut now, &mut next);
            iterations += 1;
            tick(iterations);
            if residual <= stop.tolerance {
                break;
            }
        }
        let time = start.elapsed();
        Ok((iterations, super::checksum(&now), time))
    })
}

/// Computes the middle one of `three` rows, and returns its largest change. Both loops vectorise.
fn relax_row(row: &mut [f64], three: &[f64]) -> f64 {
    let (size, inner) = (row.len(), row.len() - 2);
    let [above, left, old, right, below] = [1, size, size + 1, size + 2, 2 * size + 1].map(|at| &three[at..][..inner]);
    let new = &mut row[1..][..inner];
    for x in 0..inner {
        new[x] = 0.25 * (right[x] + left[x] + above[x] + below[x]);
    }

    // One running maximum would make each step wait for the one before.
    let ((new, new_rest), (old, old_rest)) = (new.as_chunks::<8>(), old.as_chunks::<8>());
    let mut largest = [0.0; 8];
    for (new, old) in new.iter().zip(old) {
        for lane in 0..8 {
            let change = (new[lane] - old[lane]).abs();
            largest[lane] = if change > largest[lane] { change } else { largest[lane] };
        }
    }
    new_rest.iter().zip(old_rest).map(|(new, old)| (new - old).abs()).chain(largest).fold(0.0, f64::max)
}
