//! A grid's size, and how its rows are shared out.

use std::ops::Range;

use super::error::{Result, require};
use super::pass::{DEPTH, LONGEST_SIDE};

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub width: usize,
    pub height: usize,
}

impl Shape {
    pub fn new(width: usize, height: usize) -> Result<Self> {
        require([width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side)), || {
            format!("cannot solve on a grid of {width} x {height}: each side must have from 1 to {LONGEST_SIDE} cells")
        })?;
        Ok(Self { width, height })
    }

    /// The rows of part number `part` of `parts`. A halo must come from one neighbour, so a part has at least [`DEPTH`]
    /// rows if it has a neighbour. The last parts have none if there are too few.
    pub fn share(self, part: usize, parts: usize) -> Range<usize> {
        let used = parts.min(self.height / DEPTH).max(1);
        let boundary = |part: usize| part.min(used) * self.height / used;
        boundary(part)..boundary(part + 1)
    }

    /// Where the cells of `rows` are in the whole grid.
    pub fn cells(self, rows: Range<usize>) -> Range<usize> {
        rows.start * self.width..rows.end * self.width
    }

    /// Refuses a slice of `len` cells that is not `rows` rows.
    pub fn check_length(self, len: usize, rows: usize) -> Result<()> {
        let width = self.width;
        require(len == rows * width, || {
            format!("the slice has {len} cells, and {rows} rows of {width} are {}", rows * width)
        })
    }
}
