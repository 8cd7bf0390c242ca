//! Two accesses that nothing orders.

use super::op::Op;
use super::report;
use crate::base::Line;
use crate::memory::region::{Kind, Region};
use crate::memory::shadow::{Access, Class};
use std::sync::Arc;

pub struct Side {
    pub op: Arc<Op>,
    pub access: Access,
    pub class: Class,
}

pub struct Race {
    pub region: Arc<Region>,
    pub offset: usize,
    pub sides: [Side; 2],
}

impl Race {
    pub fn report(mut self) {
        // In the program's order, whichever ran first.
        self.sides.sort_by_key(|side| side.op.id);
        let [first, second] = &self.sides;
        let kind = match &self.region.kind {
            Kind::Shared(_) => report::SHARED_RACE,
            _ if first.op.id == second.op.id => "global-memory race",
            _ if first.op.is_copy() || second.op.is_copy() => "race between a stream and a copy",
            _ => "race between streams",
        };
        report::error(kind, [first, second].map(|side| Line::from_id(side.access.line)), || {
            let [first, second] = [first, second].map(|side| side.op.describe(&side.access, side.class.noun()));
            format!("{}\n  {first}\n  {second}", report::place(&self.region, self.offset as isize))
        });
    }
}
