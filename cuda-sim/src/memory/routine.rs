//! A library's work, which runs as host code with no hooks, and so lists the memory that it uses.

use super::region::Region;
use crate::base::{Result, Status, require};
use std::ops::Range;
use std::sync::Arc;

/// Rows of bytes. `cuda-sim-libraries` declares the same type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operand {
    /// Where the first row starts.
    pub address: usize,
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// The bytes in a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// Whether the result depends on them.
    pub reads: bool,
    /// Whether they are all written.
    pub writes: bool,
}

impl Operand {
    /// Whether its end has an address, as the other methods need.
    pub fn is_addressable(&self) -> bool {
        let size = self.pitch as u128 * self.height as u128;
        size.saturating_add(self.address as u128 + self.width as u128) <= usize::MAX as u128
    }

    pub fn span(&self) -> Range<usize> {
        self.address..self.rows().next_back().filter(|_| self.width > 0).map_or(self.address, |last| last.end)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        (0..self.height).map(|row| self.address + row * self.pitch).map(|start| start..start + self.width)
    }
}

pub struct Routine {
    pub name: &'static str,
    pub operands: Vec<(Operand, Arc<Region>)>,
    pub run: Box<dyn Fn() + Send + Sync>,
}

impl Routine {
    /// The bytes that each operand spans, and whether they are written.
    pub fn uses(&self) -> Vec<(Range<usize>, bool)> {
        self.operands.iter().map(|(operand, _)| (operand.span(), operand.writes)).collect()
    }

    /// Does the work, unless an operand has been freed since the call.
    pub fn run(&self) -> Result {
        require(self.operands.iter().all(|(_, region)| region.is_mapped()), Status::ILLEGAL_ADDRESS)
            .map(|()| (self.run)())
    }
}
