//! Where a matrix's elements lie in a buffer.

use std::fmt;

use cuda_safe::{Pod, Result, View};

use crate::check::invalid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    RowMajor,
    ColumnMajor,
}

impl Order {
    pub(super) fn other(self) -> Self {
        if self == Self::RowMajor { Self::ColumnMajor } else { Self::RowMajor }
    }
}

/// The shape and the strides of a matrix, or of a batch of matrices. All distances count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Layout {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) order: Order,
    leading: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl Layout {
    /// One row after another, as in Rust, C and NumPy.
    pub fn row_major(rows: usize, columns: usize) -> Self {
        Self { rows, columns, order: Order::RowMajor, leading: columns, count: 1, stride: 0 }
    }

    /// One column after another, as in Fortran and nalgebra.
    pub fn column_major(rows: usize, columns: usize) -> Self {
        Self::row_major(columns, rows).transposed()
    }

    /// Sets the leading dimension: the distance from one row to the next, or in column-major order from one column.
    pub fn leading(self, leading: usize) -> Self {
        Self { leading, ..self }
    }

    /// Makes it `count` matrices, each `stride` after the last.
    pub fn batched(self, count: usize, stride: usize) -> Self {
        Self { count, stride, ..self }
    }

    /// The same elements, with rows and columns swapped.
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, order: self.order.other(), ..self }
    }

    /// The number of runs of adjacent elements in a matrix, and the length of each.
    fn lines(&self) -> (usize, usize) {
        if self.order == Order::RowMajor { (self.rows, self.columns) } else { (self.columns, self.rows) }
    }

    /// The leading dimension with which the same elements are in `order`. A single row or column can be in both.
    #[inline]
    pub(super) fn leading_in(&self, order: Order) -> Option<usize> {
        match (order == self.order, self.lines()) {
            (true, (1, len)) => Some(len),
            (true, _) => Some(self.leading),
            (false, (1, _)) => Some(1),
            (false, (lines, 1)) if self.leading == 1 => Some(lines),
            (false, _) => None,
        }
    }

    /// Returns how many elements of `view` it spans. Matrices that are written must not overlap.
    #[inline]
    pub(super) fn span<T: Pod>(&self, view: View<'_, T>, is_written: bool) -> Result<usize> {
        let (len, (lines, line), Self { leading, count, stride, .. }) = (view.len(), self.lines(), *self);
        let refuse = |why: String| invalid(format!("view {len} elements as {self}"), why);
        if leading < line {
            return refuse(format!("the leading dimension is {leading}, and must be at least {line}"));
        } else if lines == 0 || line == 0 || count == 0 {
            return Ok(0);
        }
        let reach = |count: usize, step: usize, last: u128| last.saturating_add((count as u128 - 1) * step as u128);
        let one = reach(lines, leading, line as u128);
        let all = reach(count, stride, one);
        if all > len as u128 {
            let stride = if count > 1 { format!(" and a stride of {stride}") } else { String::new() };
            return refuse(format!("with a leading dimension of {leading}{stride}, it needs {all}"));
        }
        let is_side_by_side = stride >= line && reach(count, stride, line as u128) <= leading as u128;
        if is_written && count > 1 && (stride as u128) < one && !is_side_by_side {
            return refuse(format!(
                "with a stride of {stride} its matrices may overlap. Make it at least {one}, or put them side by side within \
                 the leading dimension"
            ));
        }
        if view.has_padding() {
            let mut starts = (0..if stride == 0 { 1 } else { count }).map(|matrix| matrix * stride);
            starts.try_for_each(|start| view.slice(start..)?.unpadded_runs(line, lines, leading).map(drop))?;
        }
        Ok(all as usize)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "a matrix of {}x{}", self.rows, self.columns),
            count => write!(f, "{count} matrices of {}x{}", self.rows, self.columns),
        }
    }
}
