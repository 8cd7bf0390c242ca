//! Copies and memsets, in rows.

use super::region::Region;
use crate::base::{Result, Status, require};
use std::ops::Range;
use std::sync::Arc;

/// One end of a transfer.
pub struct Rows {
    pub address: usize,
    pub pitch: usize,
    /// How many rows make a slice of a three-dimensional transfer, and the bytes from one slice to the next.
    pub slices: (usize, usize),
    /// `None` for pageable memory.
    pub region: Option<Arc<Region>>,
}

pub enum Source {
    Rows(Rows),
    /// Pageable memory's rows, packed, as they were at the call.
    Staged(Vec<u8>),
    /// These bytes again and again, from the start of each row.
    Fill([u8; 4]),
}

/// Invariant: each end's rows lie in its region, or are pageable memory that the program keeps valid until they run.
pub struct Transfer {
    pub to: Rows,
    pub from: Source,
    pub width: usize,
    /// The rows of all slices.
    pub height: usize,
}

impl Rows {
    /// Whether this is pageable, pinned or registered memory.
    pub fn is_host(&self) -> bool {
        self.region.as_ref().is_none_or(|region| region.kind.is_host())
    }

    pub fn row(&self, row: usize, width: usize) -> Range<usize> {
        let (height, slice_pitch) = self.slices;
        let start = self.address + row / height * slice_pitch + row % height * self.pitch;
        start..start + width
    }
}

impl Transfer {
    pub fn noun(&self) -> &'static str {
        match (&self.from, !self.to.is_host()) {
            (Source::Fill(_), _) => "a memset",
            (Source::Rows(from), true) if !from.is_host() => "a device-to-device copy",
            (Source::Rows(from), false) if !from.is_host() => "a device-to-host copy",
            (_, true) => "a host-to-device copy",
            (_, false) => "a host-to-host copy",
        }
    }

    /// Reads the source now, so that the caller may change it as soon as the call returns.
    pub fn stage(&mut self) {
        let Source::Rows(from) = &self.from else { return };
        let mut bytes = Vec::<u8>::with_capacity(self.width * self.height);
        for row in 0..self.height {
            let (from, to) = (from.row(row, self.width).start, row * self.width);
            // SAFETY: the source is valid by the invariant, and the vector has room. It is read only through pointers.
            unsafe { std::ptr::copy_nonoverlapping(from as *const u8, bytes.as_mut_ptr().add(to), self.width) };
        }
        self.from = Source::Staged(bytes);
    }

    /// The source, unless it is a fill or has been staged.
    pub fn source(&self) -> Option<&Rows> {
        if let Source::Rows(from) = &self.from { Some(from) } else { None }
    }

    /// The bytes that each end spans, and whether they are written.
    pub fn uses(&self) -> Vec<(Range<usize>, bool)> {
        let span = |rows: &Rows| rows.address..rows.row(self.height.saturating_sub(1), self.width).end;
        self.source().map(|from| (span(from), false)).into_iter().chain([(span(&self.to), true)]).collect()
    }

    /// Moves the bytes, unless either end has been freed since the call.
    pub fn run(&self) -> Result {
        let mut regions = self.source().into_iter().chain([&self.to]).flat_map(|rows| &rows.region);
        require(regions.all(|region| region.is_mapped()), Status::ILLEGAL_ADDRESS)?;
        for row in 0..self.height {
            let to = self.to.row(row, self.width).start as *mut u8;
            // SAFETY: both ends are valid by the invariant, and the regions have just been found to be mapped.
            unsafe {
                match &self.from {
                    Source::Rows(from) => to.copy_from(from.row(row, self.width).start as *const u8, self.width),
                    Source::Staged(bytes) => to.copy_from(bytes.as_ptr().add(row * self.width), self.width),
                    Source::Fill(bytes) if *bytes == [bytes[0]; 4] => to.write_bytes(bytes[0], self.width),
                    Source::Fill(bytes) => (0..self.width).for_each(|at| to.add(at).write(bytes[at % 4])),
                }
            }
        }
        Ok(())
    }
}
