//! Checks a kernel that was launched from Rust against the bounds and mutability of its slices.
//!
//! An access carries no record of the pointer that it came from. So only allocations that hold a slice are judged, and
//! only until the kernel gets another pointer into them: as a raw parameter, in a struct, or read from memory.

use super::report;
use crate::memory::region::{self, Region};
use crate::memory::shadow::Class;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const WORD: usize = size_of::<usize>();

thread_local! {
    /// The slices of the launches that this thread is making. It has no destructor, so that other destructors can launch kernels.
    static DECLARED: Cell<ManuallyDrop<Option<Vec<Slice>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Sets the slices of this thread's next launches, and returns those that were set before.
pub fn declare(slices: Option<Vec<Slice>>) -> Option<Vec<Slice>> {
    ManuallyDrop::into_inner(DECLARED.replace(ManuallyDrop::new(slices)))
}

/// Memory that a launch declares.
#[derive(Clone, Copy)]
pub struct Slice {
    pub(crate) start: usize,
    pub(crate) len: usize,
    pub(crate) is_writable: bool,
    pub(crate) is_variable: bool,
}

impl Slice {
    /// `len` bytes whose address is a parameter.
    pub const fn parameter(start: usize, len: usize, is_writable: bool) -> Self {
        Self { start, len, is_writable, is_variable: false }
    }

    /// A device variable.
    pub const fn variable(start: usize, len: usize, is_writable: bool) -> Self {
        Self { start, len, is_writable, is_variable: true }
    }

    pub(crate) fn holds(&self, bytes: &Range<usize>) -> bool {
        self.start <= bytes.start && bytes.end <= self.start + self.len
    }

    /// How many bytes lie between this slice and `address`.
    pub(crate) fn distance(&self, address: usize) -> usize {
        self.start.saturating_sub(address).max(address.saturating_sub(self.start + self.len))
    }
}

/// An allocation that holds some of the slices.
struct Allocation {
    reach: Range<usize>,
    /// Each with its place among the kernel's parameters, from 1.
    slices: Vec<(Slice, Option<usize>)>,
    has_raw_pointer: AtomicBool,
}

pub struct Bounds(Vec<Allocation>);

impl Bounds {
    /// The bounds that were declared for the launch that this thread is making, if any were.
    ///
    /// # Safety
    /// `parameters` must give the addresses of each parameter's bytes, which must be readable.
    pub unsafe fn declared(parameters: impl Iterator<Item = Range<usize>>) -> Option<Self> {
        // They stay declared, since a host launcher may launch several kernels.
        let declared = declare(None)?;
        let mut slices: Vec<_> = declared.iter().map(|&slice| (slice, None)).collect();
        declare(Some(declared));
        let mut others = Vec::new();
        for (number, bytes) in (1..).zip(parameters) {
            // SAFETY: the caller's promise.
            for word in unsafe { words(bytes) } {
                match slices.iter_mut().find(|(slice, at)| at.is_none() && !slice.is_variable && slice.start == word) {
                    Some((_, at)) => *at = Some(number),
                    None => others.push(word),
                }
            }
        }
        let mut bounds = Self(Vec::new());
        for slice in slices {
            let Some(reach) = region::find(slice.0.start).map(|region| region.reach()) else { continue };
            match bounds.0.iter_mut().find(|allocation| allocation.reach == reach) {
                Some(allocation) => allocation.slices.push(slice),
                None => bounds.0.push(Allocation { reach, slices: vec![slice], has_raw_pointer: false.into() }),
            }
        }
        others.into_iter().for_each(|word| bounds.note_pointer(word));
        Some(bounds)
    }

    /// The bytes of each parameter's slice, and whether the kernel may write them. Variables are left out, since
    /// unrelated tests share them.
    pub fn uses(&self) -> Vec<(Range<usize>, bool)> {
        let slices = self.0.iter().flat_map(|allocation| &allocation.slices).filter(|(slice, _)| !slice.is_variable);
        slices.map(|(slice, _)| (slice.start..slice.start + slice.len, slice.is_writable)).collect()
    }

    #[inline]
    fn note_pointer(&self, word: usize) {
        for allocation in &self.0 {
            // A slice that is no parameter comes through a table of addresses.
            let is_from_table =
                |(slice, at): &(Slice, Option<usize>)| at.is_none() && !slice.is_variable && slice.start == word;
            if (allocation.reach.start..=allocation.reach.end).contains(&word)
                && !allocation.slices.iter().any(is_from_table)
            {
                allocation.has_raw_pointer.store(true, Relaxed);
            }
        }
    }

    /// The kind and the place of the error, if the access is one.
    ///
    /// # Safety
    /// `bytes` must lie in `region`, and that must be mapped.
    #[inline]
    pub unsafe fn judge(&self, region: &Region, bytes: Range<usize>, class: Class) -> Option<(&'static str, String)> {
        if !class.writes() {
            // SAFETY: the caller's promise.
            unsafe { words(bytes.clone()) }.for_each(|word| self.note_pointer(word));
        }
        let allocation = self.0.iter().find(|allocation| allocation.reach.contains(&bytes.start))?;
        let allows = |slice: &Slice| slice.holds(&bytes) && (slice.is_writable || !class.writes());
        if allocation.slices.iter().any(|(slice, _)| allows(slice)) || allocation.has_raw_pointer.load(Relaxed) {
            return None;
        }
        allocation.explain(region, bytes, class)
    }
}

impl Allocation {
    #[cold]
    fn explain(&self, region: &Region, bytes: Range<usize>, class: Class) -> Option<(&'static str, String)> {
        let nearness =
            |slice: &Slice| (slice.distance(bytes.start), !slice.holds(&bytes), class.writes() != slice.is_writable);
        let (slice, number) = self.slices.iter().min_by_key(|(slice, _)| nearness(slice))?;
        let (kind, remark) = match slice.holds(&bytes) {
            true => (report::READ_ONLY, ", which Rust declares without `mut`"),
            false => (report::OUT_OF_BOUNDS, ""),
        };
        let what = match number {
            Some(number) => format!("the {}-byte slice in parameter {number}", slice.len),
            None if slice.is_variable => region.describe(),
            None => format!("a {}-byte slice", slice.len),
        };
        Some((kind, format!(", at byte {} of {what}{remark}", bytes.start.wrapping_sub(slice.start) as isize)))
    }
}

/// The values in `bytes` that could be pointers.
///
/// # Safety
/// The bytes must stay readable while the iterator is in use.
#[inline]
unsafe fn words(bytes: Range<usize>) -> impl Iterator<Item = usize> {
    // SAFETY: the caller's promise, and the word is aligned. Any value will do, even from padding or a racing store.
    (bytes.start.div_ceil(WORD)..bytes.end / WORD)
        .map(|word| unsafe { ((word * WORD) as *const usize).read_volatile() })
}
