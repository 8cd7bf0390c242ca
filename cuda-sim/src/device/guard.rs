//! Guards a kernel of the source front end, which has no PTX to rewrite, whether or not checking is on.
//!
//! A hook cannot skip its access, so the first fault ends the whole kernel. An access does not say which pointer it came
//! from, so it may be anywhere in the launch's slices, and a fault is blamed on the nearest one.

use super::block::Block;
use super::fibers::Stop;
use crate::base::{Line, lock};
use crate::check::arguments::Slice;
use crate::memory::region::{self, Kind, Region};
use crate::memory::shadow::Class;
use cuda_guard::{Action, Cause, Fault, Target};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// An empty or absent slice is in no allocation. An access at most this far from one is blamed on it.
const NEAR: usize = 4096;

/// The first fault of each record, by its address, with the tag of its launch.
static FAULTS: Mutex<FxHashMap<usize, (u64, Fault)>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

thread_local! {
    /// The guard of the launch that this thread is making. It has no destructor, so that other destructors can launch kernels.
    static DECLARED: Cell<ManuallyDrop<Option<Guard>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

#[derive(Clone)]
pub struct Guard {
    pub record: usize,
    pub tag: u64,
    /// The parameters' in their declared order, and then the variables.
    pub slices: Vec<Slice>,
}

/// Sets the guard of this thread's next launches, and returns the one that was set before.
pub fn declare(guard: Option<Guard>) -> Option<Guard> {
    ManuallyDrop::into_inner(DECLARED.replace(ManuallyDrop::new(guard)))
}

pub fn declared() -> Option<Guard> {
    declare(None).inspect(|guard| _ = declare(Some(guard.clone())))
}

/// The first fault of the source front end's kernels that were given the record at this address, with its launch's tag.
pub fn guard_fault(record: usize) -> Option<(u64, Fault)> {
    lock(&FAULTS).get(&record).cloned()
}

/// Forgets that fault.
pub fn clear_guard_fault(record: usize) {
    lock(&FAULTS).remove(&record);
}

impl Guard {
    /// Its slices have had only their permissions, and now get their places, and the variables after them.
    pub fn with_places(self, all: &[Slice]) -> Self {
        let mut slices = all.to_vec();
        slices.iter_mut().zip(&self.slices).for_each(|(slice, permitted)| slice.is_writable &= permitted.is_writable);
        Self { slices, ..self }
    }

    /// Whether the kernel may make an access that starts in `region` or its margins.
    pub fn allows(&self, region: &Region, bytes: Range<usize>, class: Class) -> bool {
        let needs_no_declaration = match region.kind {
            Kind::Shared(_) => true,
            Kind::Variable(_) => !class.writes(),
            _ => false,
        };
        class == Class::Probe
            || needs_no_declaration && region.bytes().start <= bytes.start && bytes.end <= region.bytes().end
            || self.slices.iter().any(|slice| slice.holds(&bytes) && (slice.is_writable || !class.writes()))
    }
}

impl Block {
    /// If the kernel is guarded, ends it for an access that it may not make.
    #[cold]
    pub fn stop_access(&self, address: usize, size: usize, class: Class, is_misaligned: bool, line: Line) {
        let Some(guard) = &self.grid.launch.guard else { return };
        let region = super::shared::find(address).or_else(|| region::find(address));
        let is_near = |slice: &Slice| match &region {
            Some(region) => region.reach().contains(&slice.start),
            None => slice.distance(address) <= NEAR,
        };
        let bytes = address..address.saturating_add(size);
        let nearest = (guard.slices.iter().enumerate().filter(|(_, slice)| !slice.is_variable && is_near(slice)))
            .min_by_key(|(_, slice)| {
                (slice.distance(address), !slice.holds(&bytes), class.writes() != slice.is_writable)
            });
        let (target, whole) = match (nearest, region.as_ref().map(|region| (&region.kind, region.bytes()))) {
            (Some((index, slice)), _) => (Target::Slice(index), slice.start..slice.start + slice.len),
            (_, Some((Kind::Variable(name), whole))) => (Target::Variable(name.to_string()), whole),
            (_, Some((Kind::Shared(name), whole))) => (Target::Shared(name.as_deref().unwrap_or("").into()), whole),
            _ => (Target::Unknown, 0..0),
        };
        drop(region);
        let cause = match whole.start <= bytes.start && bytes.end <= whole.end {
            is_inside if is_misaligned && (is_inside || target == Target::Unknown) => Cause::Misaligned,
            true => Cause::Forbidden,
            false => Cause::OutOfBounds,
        };
        let action = match class {
            Class::Read | Class::SyncRead | Class::Probe => Action::Read,
            Class::Write | Class::SyncStore => Action::Write,
            Class::SyncWrite | Class::Retry => Action::Atomic,
        };
        let (size, offset, length) = (size as u64, address.wrapping_sub(whole.start) as i64, whole.len() as u64);
        self.stop_guarded(|| Fault { cause: Some(cause), size, target, offset, length, ..at(line.place(), action) });
    }

    /// If the kernel is guarded, records the fault and ends it. The device stays usable.
    pub fn stop_guarded(&self, fault: impl FnOnce() -> Fault) {
        let Some(guard) = &self.grid.launch.guard else { return };
        lock(&FAULTS).entry(guard.record).or_insert_with(|| (guard.tag, fault()));
        self.grid.is_stopped.store(true, Relaxed);
        loop {
            self.stop(Stop::Faulted);
        }
    }
}

/// A fault with no address, at this file and line.
pub fn at((file, line): (String, u32), action: Action) -> Fault {
    Fault { file, line, action, cause: None, size: 0, target: Target::Unknown, offset: 0, length: 0 }
}
