//! The Laplace solvers against a plain loop, bit for bit.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use cuda_kernels::laplace::{Error, PeerError, Peers, RankSolver, Solver, Stop, solve};
use cuda_safe::{Device, ErrorKind, bytemuck};

use crate::support::{assert_same, assert_says, device, in_child, random, scaled};

#[derive(Clone)]
struct Grid {
    cells: Vec<f64>,
    width: usize,
    height: usize,
}

impl Grid {
    /// Cells from `-scale` to `scale`.
    fn random(width: usize, height: usize, scale: f64) -> Self {
        let bits = random::<i64>((width * 1000 + height) as u64, width * height);
        Self { cells: bits.into_iter().map(|x| x as f64 / i64::MAX as f64 * scale).collect(), width, height }
    }

    /// The cells and the residuals by the plain method.
    fn reference(&self, stop: Stop) -> (Vec<f64>, Vec<f64>) {
        let (mut now, mut residuals, width) = (self.cells.clone(), Vec::new(), self.width);
        while residuals.len() < stop.iterations && residuals.last().is_none_or(|&last| last > stop.tolerance) {
            let (mut next, mut residual) = (now.clone(), 0f64);
            for at in (1..self.height - 1).flat_map(|y| (1..width - 1).map(move |x| y * width + x)) {
                next[at] = 0.25 * (now[at + 1] + now[at - 1] + now[at - width] + now[at + width]);
                residual = residual.max((next[at] - now[at]).abs());
            }
            now = next;
            residuals.push(residual);
        }
        (now, residuals)
    }

    /// The same from a solver on `count` devices, which repeat if there are fewer.
    fn solved(&self, count: usize, stop: Stop) -> (Vec<f64>, Vec<f64>) {
        let devices: Vec<_> = Device::all().unwrap().into_iter().cycle().take(count).collect();
        let mut solver = Solver::new(&devices, self.width, self.height).unwrap();
        let (mut cells, mut residuals) = (vec![f64::NAN; self.cells.len()], Vec::new());
        solver.upload(&self.cells).unwrap();
        let solution = solver.run(stop, |iteration, residual| residuals.insert(iteration, residual)).unwrap();
        solver.download(&mut cells).unwrap();
        assert_eq!(solution.iterations, residuals.len());
        assert_eq!(solution.residual.to_bits(), residuals.last().unwrap_or(&f64::INFINITY).to_bits());
        assert_eq!(solution.converged, solution.residual <= stop.tolerance);
        (cells, residuals)
    }

    #[track_caller]
    fn check(&self, count: usize, stop: Stop) {
        println!("{} x {} on {count} devices, {stop:?}", self.width, self.height);
        assert_same_bits(&self.solved(count, stop), &self.reference(stop));
    }

    /// Stops at exactly this iteration's residual.
    fn stop_after(&self, iterations: usize) -> Stop {
        Stop { iterations: 10_000, tolerance: self.reference(exactly(iterations)).1[iterations - 1] }
    }
}

#[track_caller]
fn assert_same_bits(actual: &(Vec<f64>, Vec<f64>), expected: &(Vec<f64>, Vec<f64>)) {
    assert_same::<u64>(bytemuck::cast_slice(&actual.1), bytemuck::cast_slice(&expected.1));
    assert_same::<u64>(bytemuck::cast_slice(&actual.0), bytemuck::cast_slice(&expected.0));
}

fn exactly(iterations: usize) -> Stop {
    Stop { iterations, tolerance: -1.0 }
}

#[test]
fn tiny_and_odd_grids_match_on_one_to_four_devices() {
    in_child(&[("CUDA_SIM_DEVICES", "4"), ("CUDA_SIM_CHECK", "1")], || {
        let tiny = [(1, 1), (2, 2), (3, 3), (1, 33), (40, 1), (2, 17), (19, 2), (3, 35), (4, 16), (5, 15), (7, 24)];
        for (width, height) in tiny.into_iter().chain([(33, 47), (111, 9), (112, 5), (113, 32), (227, 19), (9, 101)]) {
            for count in 1..=4 {
                Grid::random(width, height, 1.0).check(count, exactly(8 + count));
            }
        }
    });
}

#[test]
fn grids_of_random_shapes_match() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..scaled(40, 4) {
        let [width, height] = [(); 2].map(|()| rng.usize(3..scaled(1500, 250)));
        Grid::random(width, height, 1e3).check(rng.usize(1..=4), exactly(rng.usize(1..scaled(40, 12))));
    }
}

#[test]
fn subnormal_cells_match_so_nothing_is_fused_or_flushed() {
    Grid::random(21, 19, 1e-320).check(1, exactly(9));
}

#[test]
fn it_stops_at_the_first_iteration_within_the_tolerance_wherever_in_a_pass_that_is() {
    let grid = Grid::random(23, 18, 1.0);
    for iterations in (1..=18).chain([32, 33]) {
        let stop = grid.stop_after(iterations);
        grid.check(1 + iterations % 2, stop);
        if iterations % 5 == 1 {
            grid.check(1, Stop { tolerance: stop.tolerance.next_down(), ..stop });
        }
    }
    grid.check(1, exactly(0));
    Grid::random(2, 9, 1.0).check(1, Stop { iterations: usize::MAX, tolerance: 0.0 });
}

#[test]
fn a_solver_goes_on_where_it_stopped_and_takes_a_new_grid() {
    let grid = Grid::random(13, 30, 1.0);
    let mut solver = Solver::new(&[device(); 2], 13, 30).unwrap();
    solver.upload(&[f64::NAN; 13 * 30]).unwrap();
    solver.run(exactly(3), |_, _| ()).unwrap();
    solver.upload(&grid.cells).unwrap();
    let (mut cells, mut residuals) = (grid.cells.clone(), Vec::new());
    for stop in [grid.stop_after(5), exactly(9), exactly(1)] {
        solver.run(stop, |_, residual| residuals.push(residual)).unwrap();
        solver.download(&mut cells).unwrap();
    }
    assert_same_bits(&(cells, residuals), &grid.reference(exactly(15)));
}

#[test]
fn a_nan_or_an_infinity_never_counts_as_converged_but_for_an_unused_corner() {
    let stop = Stop { iterations: 10, tolerance: f64::MAX };
    for value in [f64::NAN, -f64::NAN, f64::INFINITY] {
        for at in [3, 9, 9 * 5 + 4] {
            let mut grid = Grid::random(9, 9, 1.0);
            grid.cells[at] = value;
            let residuals = grid.solved(1, stop).1;
            assert!(residuals.len() == 10 && !residuals.iter().any(|residual| residual.is_finite()), "{residuals:?}");
        }
        let mut grid = Grid::random(9, 9, 1.0);
        [0, 8, 72, 80].into_iter().for_each(|corner| grid.cells[corner] = value);
        grid.check(1, exactly(10));
    }
}

#[test]
fn fixed_cells_that_are_not_finite_are_no_change() {
    for side in [1, 3, 5, 7] {
        let mut grid = Grid::random(3, 3, 1.0);
        grid.cells[side] = f64::INFINITY;
        grid.check(1, exactly(1));
    }
    let mut no_interior = Grid::random(2, 3, 1.0);
    no_interior.cells[2] = f64::NAN;
    no_interior.check(1, Stop { iterations: 5, tolerance: 0.0 });
}

#[test]
fn wrong_sizes_and_settings_are_refused() {
    let refusal = |devices: &[Device], len, width, height, tolerance| {
        solve(devices, &mut vec![0.0; len], width, height, Stop { iterations: 1, tolerance }).unwrap_err()
    };
    assert_says(refusal(&[device()], 11, 3, 4, 0.0), &["11 cells", "4 rows of 3"]);
    assert_says(refusal(&[device()], 0, 0, 4, 0.0), &["0 x 4", "from 1 to"]);
    assert_says(refusal(&[device()], 0, 1 << 32, 1 << 32, 0.0), &["from 1 to 536870912"]);
    assert_says(refusal(&[], 12, 3, 4, 0.0), &["no device"]);
    assert_says(refusal(&[device()], 12, 3, 4, f64::NAN), &["tolerance is NaN"]);
}

/// Not under compute-sanitizer: it takes all of the memory.
#[test]
fn a_huge_grid_is_out_of_memory() {
    let error = Solver::new(&[device()], 1 << 20, 1 << 20).unwrap_err();
    assert!(matches!(&error, Error::Cuda(error) if error.kind() == ErrorKind::OutOfMemory), "{error}");
}

/// Ranks that are threads, with a channel for each ordered pair.
struct Channels {
    rank: usize,
    to: Vec<Sender<Vec<u64>>>,
    from: Vec<Receiver<Vec<u64>>>,
}

fn channels(count: usize) -> Vec<Channels> {
    let mut all: Vec<_> = (0..count).map(|rank| Channels { rank, to: Vec::new(), from: Vec::new() }).collect();
    for pair in 0..count * count {
        let (sender, receiver) = channel();
        all[pair / count].to.push(sender);
        all[pair % count].from.push(receiver);
    }
    all
}

impl Peers for Channels {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.to.len()
    }

    fn swap(&mut self, rank: usize, outgoing: &[f64], incoming: &mut [f64]) -> Result<(), PeerError> {
        self.to[rank].send(bytemuck::cast_slice(outgoing).to_vec())?;
        incoming.copy_from_slice(bytemuck::cast_slice(&self.from[rank].recv()?));
        Ok(())
    }

    fn max(&mut self, values: &mut [u64]) -> Result<(), PeerError> {
        self.to.iter().try_for_each(|to| to.send(values.to_vec()))?;
        for from in &self.from {
            values.iter_mut().zip(from.recv()?).for_each(|(value, theirs)| *value = theirs.max(*value));
        }
        Ok(())
    }
}

#[test]
fn ranks_match_even_if_they_outnumber_the_rows() {
    for (count, width, height) in [(1, 9, 9), (2, 115, 16), (3, 17, 61), (4, 6, 35), (4, 11, 23), (5, 20, 3)] {
        let grid = Grid::random(width, height, 1.0);
        let stop = grid.stop_after(19);
        let rank = |peers| {
            let mut solver = RankSolver::new(device(), peers, width, height).unwrap();
            let own = &grid.cells[solver.rows().start * width..solver.rows().end * width];
            let (mut cells, mut residuals) = (vec![f64::NAN; own.len()], Vec::new());
            solver.upload(own).unwrap();
            solver.run(stop, |_, residual| residuals.push(residual)).unwrap();
            solver.download(&mut cells).unwrap();
            (cells, residuals)
        };
        let (cells, residuals): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let threads: Vec<_> = channels(count).into_iter().map(|peers| scope.spawn(|| rank(peers))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
        });
        for residuals in residuals {
            assert_same_bits(&(cells.concat(), residuals), &grid.reference(stop));
        }
    }
}

#[test]
fn a_lost_rank_is_an_error() {
    let mut solver = RankSolver::new(device(), channels(2).swap_remove(0), 4, 16).unwrap();
    assert!(matches!(solver.upload(&[0.0; 32]), Err(Error::Peers(_))));
}

#[test]
fn the_manuals_problem_converges() -> Result<(), Error> {
    let (width, height) = (30, 20);
    let mut grid = vec![0.0; width * height];
    grid[..width].fill(100.0);
    let stop = Stop { iterations: 50_000, tolerance: 1e-3 };
    let solution = solve(&Device::all()?, &mut grid, width, height, stop)?;
    assert!(solution.iterations < stop.iterations && (50.0..100.0).contains(&grid[width + width / 2]));
    Ok(())
}
