//! The arithmetic of a transform, on `rustfft`.

use num_complex::{Complex, Complex64};
use rustfft::{FftDirection, FftNum, FftPlannerScalar};

use crate::numbers::{Numbers, Type};
use crate::runtime::Operand;

/// What a plan transforms.
pub(super) struct Problem {
    pub axes: Vec<usize>,
    /// Those of the input and the output.
    pub types: [Type; 2],
    pub batch: usize,
}

/// The input or the output: rows of `len` elements, each `step` after the last.
#[derive(Clone, Copy)]
pub(super) struct Side {
    numbers: Numbers,
    rows: usize,
    len: usize,
    step: usize,
}

impl Side {
    pub fn operand(self, reads: bool, writes: bool) -> Operand {
        let Self { numbers, rows, len, step } = self;
        numbers.operand(if len == step { (1, rows * len, 0) } else { (rows, len, step) }, reads, writes)
    }

    fn places(self) -> impl Iterator<Item = usize> {
        (0..self.rows).flat_map(move |row| row * self.step..row * self.step + self.len)
    }
}

impl Problem {
    fn width(&self) -> usize {
        self.axes[self.axes.len() - 1]
    }

    /// The length of a complex row. A real row's spectrum is symmetric, so only half of it is kept.
    fn kept(&self) -> usize {
        if self.types.iter().all(|ty| ty.is_complex()) { self.width() } else { self.width() / 2 + 1 }
    }

    /// Whether a side is packed, given the sizes of its array's inner axes, and its steps between elements and batches.
    pub fn is_packed(&self, side: usize, (inner, step, distance): (Vec<usize>, usize, Option<usize>)) -> bool {
        let len = if self.types[side].is_complex() { self.kept() } else { self.width() };
        let packed = [&self.axes[..self.axes.len() - 1], &[len]].concat();
        inner == packed[1..] && step == 1 && (self.batch == 1 || distance == Some(packed.iter().product()))
    }

    /// In place, a real row is padded to the size of a complex one.
    pub fn sides(&self, addresses: [usize; 2]) -> [Side; 2] {
        let rows = self.batch * self.axes.iter().product::<usize>() / self.width();
        [0, 1].map(|side| {
            let numbers = Numbers { address: addresses[side], ty: self.types[side] };
            let len = if numbers.ty.is_complex() { self.kept() } else { self.width() };
            let is_padded = !numbers.ty.is_complex() && addresses[0] == addresses[1];
            Side { numbers, rows, len, step: if is_padded { 2 * self.kept() } else { len } }
        })
    }

    /// # Safety
    ///
    /// Only work that lists both sides' operands may call it.
    pub unsafe fn run<T: FftNum + Into<f64>>(&self, [from, to]: [Side; 2], direction: FftDirection) {
        let (width, kept, mut planner) = (self.width(), self.kept(), FftPlannerScalar::<T>::new());
        // Transforms each run of `len` elements that are `step` apart.
        let mut along = |data: &mut [Complex<T>], len: usize, step: usize| {
            let (fft, mut line) = (planner.plan_fft(len, direction), Vec::with_capacity(len));
            for start in (0..data.len()).step_by(len * step).flat_map(|block| block..block + step) {
                line.extend(data[start..].iter().step_by(step).take(len));
                fft.process(&mut line);
                data[start..].iter_mut().step_by(step).zip(line.drain(..)).for_each(|(old, new)| *old = new);
            }
        };
        let narrow = |x: f64| T::from_f64(x).unwrap_or_else(T::zero);
        // SAFETY: the simulator has checked the operand.
        let values = from.places().map(|at| unsafe { from.numbers.get(at) });
        let mut data: Vec<_> = values.map(|z| Complex::new(narrow(z.re), narrow(z.im))).collect();

        if to.numbers.ty.is_complex() {
            along(&mut data, width, 1);
            data = data.chunks(width).flat_map(|row| &row[..kept]).copied().collect();
        }
        self.axes.iter().rev().skip(1).fold(kept, |step, &len| (along(&mut data, len, step), step * len).1);
        if !to.numbers.ty.is_complex() {
            let mirrored = |row: &[Complex<T>], at: usize| if at < kept { row[at] } else { row[width - at].conj() };
            data = data.chunks(kept).flat_map(|row| (0..width).map(|at| mirrored(row, at))).collect();
            along(&mut data, width, 1);
            // SAFETY: as above. cuFFT overwrites this input too.
            from.places().for_each(|at| unsafe { from.numbers.set(at, Complex64::new(f64::NAN, f64::NAN)) });
        }
        let widened = data.iter().map(|z| Complex64::new(z.re.into(), z.im.into()));
        // SAFETY: as above.
        to.places().zip(widened).for_each(|(at, z)| unsafe { to.numbers.set(at, z) });
    }
}
