//! Checks the work that is not a kernel: copies, memsets, libraries' routines, and allocating and freeing in stream order.

use super::op::{self, Op};
use super::race::{Race, Side};
use super::report;
use crate::base::lock;
use crate::memory::poison;
use crate::memory::region::Region;
use crate::memory::routine::Routine;
use crate::memory::shadow::{Access, Class, Judge};
use crate::memory::transfer::{Rows, Transfer};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Finds one call's races.
struct Call<'a> {
    op: &'a Arc<Op>,
    region: &'a Arc<Region>,
    class: Class,
    /// The work and line of the last conflict. Neighbouring bytes mostly repeat it, and are skipped.
    last: (u32, u16),
}

impl Judge for Call<'_> {
    fn conflict(&mut self, earlier: &Access, class: Class, offset: usize) {
        if std::mem::replace(&mut self.last, (earlier.op, earlier.line)) != self.last
            && let Some(op) = self.op.find_concurrent(earlier.op)
        {
            let own = Side { op: self.op.clone(), access: self.op.access(), class: self.class };
            Race { region: self.region.clone(), offset, sides: [Side { op, access: *earlier, class }, own] }.report();
        }
    }

    fn follows(&self, _: &Access) -> bool {
        true
    }

    fn is_live(id: u32) -> bool {
        op::find(id).is_some()
    }
}

fn record(op: &Arc<Op>, region: &Arc<Region>, range: Range<usize>, class: Class) {
    let mut call = Call { op, region, class, last: (0, 0) };
    lock(&region.shadow).record(range, op.access(), class, op.origin.stream, &mut call);
}

fn report_access(kind: &'static str, op: &Op, region: &Region, offset: usize, class: Class) {
    report::error(kind, [op.caller, None], || {
        format!("{}\n  {}", report::place(region, offset as isize), op.describe(&op.access(), class.noun()))
    });
}

/// The whole of a region, in whole pages, which are cheaper to remember.
fn whole(region: &Region) -> Range<usize> {
    0..region.capacity.next_multiple_of(4096)
}

pub fn allocate(op: &Arc<Op>, region: &Arc<Region>, size: usize) {
    region.size.store(size, Relaxed);
    region.freed_by.store(0, Relaxed);
    report::forget_faults(region.reach());
    record(op, region, whole(region), Class::Write);
    lock(&region.shadow).mark(whole(region), false);
    // SAFETY: the block comes into use only now, and no other work runs in this turn.
    unsafe { poison::fill(region) };
}

pub fn release(op: &Arc<Op>, region: &Arc<Region>) {
    record(op, region, whole(region), Class::Write);
    region.freed_by.store(op.id, Relaxed);
}

/// Checks a transfer that is about to run.
pub fn transfer(op: &Arc<Op>, transfer: &Transfer) {
    let from = transfer.source();
    for (rows, class) in [(from, Class::Read), (Some(&transfer.to), Class::Write)] {
        let Some((region, offset)) = rows.and_then(|rows| row(rows, 0, 0)).map(|(region, bytes)| (region, bytes.start))
        else {
            continue;
        };
        if op.finds_freed(region) {
            report_access(report::FREED, op, region, offset, class);
        }
        if !region.is_mapped() {
            return;
        }
    }
    let mut is_any_set = false;
    for index in 0..transfer.height {
        // A copy passes on which bytes are unset, since moving padding or a half-filled buffer is no fault.
        let mut unset = Vec::new();
        if let Some((region, bytes)) = from.and_then(|from| row(from, index, transfer.width)) {
            record(op, region, bytes.clone(), Class::Read);
            let runs = lock(&region.shadow).unset(bytes.clone());
            unset.extend(runs.iter().map(|run| run.start - bytes.start..run.end - bytes.start));
        }
        is_any_set |= unset.first() != Some(&(0..transfer.width));
        if let Some((region, bytes)) = row(&transfer.to, index, transfer.width) {
            record(op, region, bytes.clone(), Class::Write);
            let mut shadow = lock(&region.shadow);
            shadow.mark(bytes.clone(), true);
            unset.iter().for_each(|run| shadow.mark(bytes.start + run.start..bytes.start + run.end, false));
        }
    }
    let rows = || (0..transfer.height).filter_map(|index| row(from?, index, transfer.width));
    if let Some((region, bytes)) = rows().next().filter(|_| transfer.to.is_host() && !is_any_set)
        && rows().all(|(region, bytes)| poison::is_intact(region, bytes))
    {
        report_access(report::UNSET, op, region, bytes.start, Class::Read);
    }
}

/// Checks a routine that is about to run.
pub fn routine(op: &Arc<Op>, routine: &Routine) {
    for (operand, region) in &routine.operands {
        let class = if operand.writes { Class::Write } else { Class::Read };
        if op.finds_freed(region) {
            return report_access(report::FREED, op, region, operand.address - region.start, class);
        }
        for bytes in operand.rows().map(|row| row.start - region.start..row.end - region.start) {
            let unset = if operand.reads { lock(&region.shadow).unset(bytes.clone()) } else { Vec::new() };
            if let Some(run) = unset.into_iter().find(|run| poison::is_intact(region, run.clone())) {
                report_access(report::UNSET, op, region, run.start, Class::Read);
            }
            record(op, region, bytes.clone(), class);
            if operand.writes {
                lock(&region.shadow).mark(bytes, true);
            }
        }
    }
}

/// A row's region and its bytes there, unless it is pageable.
fn row(rows: &Rows, index: usize, width: usize) -> Option<(&Arc<Region>, Range<usize>)> {
    let (region, bytes) = (rows.region.as_ref()?, rows.row(index, width));
    Some((region, bytes.start - region.start..bytes.end - region.start))
}
