//! The record of a graph's guarded kernels. Its address is built into the graph, so all launches share it.

use std::sync::Arc;

use crate::base::Attempt;
use crate::runtime::Timeline;
use crate::runtime::guard::{Record, Stock};

pub(super) struct Guarded {
    record: Arc<Record>,
    /// The stream and the ticket of the latest launch. CUDA runs each launch of a graph after those before it.
    latest: Option<(Arc<Timeline>, u64)>,
}

impl Guarded {
    /// `None` if `capture` has recorded no guarded kernel.
    pub(super) fn of(capture: &Timeline) -> Option<Self> {
        capture.captured_record().map(|record| Self { record, latest: None })
    }

    /// Comes before each launch. If the program has seen a fault, this waits until the record can be emptied.
    pub(super) fn prepare(&mut self) -> Attempt<()> {
        if let Some((timeline, ticket)) = self.latest.as_ref().filter(|_| self.record.is_seen()) {
            wait!(timeline.wait_on_host(*ticket), "guard_faults::")?;
            self.record = Stock::of(timeline.context()).renew(&self.record);
        }
        Ok(())
    }

    /// Comes once a launch is queued, before it has its ticket. A fault does not say which launch had it.
    pub(super) fn queued(&self, timeline: &Timeline) {
        timeline.depend_on(&self.record, u64::MAX);
    }

    /// Comes once it has its ticket.
    pub(super) fn launched(&mut self, timeline: &Arc<Timeline>) {
        self.latest = Some((timeline.clone(), timeline.last_ticket()));
    }
}
