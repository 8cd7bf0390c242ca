//! The kinds of work that a stream runs.

use super::guard::RuntimeGuard;
use super::order::Point;
use crate::base::{Seq, Status};
use crate::check::op::Subject;
use crate::check::{self, report};
use crate::device::grid::Grid;
use crate::device::kernel::Launch;
use crate::device::task::Task;
use crate::device::turn::Ticket;
use crate::device::workers;
use crate::memory::poison;
use crate::memory::region::Region;
use crate::memory::routine::Routine;
use crate::memory::transfer::Transfer;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

#[derive(Clone)]
pub enum Work {
    Nothing,
    /// Records an event's time.
    Stamp(Arc<OnceLock<Instant>>),
    /// A function of the program's, which is told whether the device has faulted.
    Host(Arc<dyn Fn(Status) + Send + Sync>),
    Kernel(Arc<Launch>),
    Transfer(Arc<Transfer>),
    Routine(Arc<Routine>),
    /// A pool's block comes into use, with this many bytes.
    Allocate(Arc<Region>, usize),
    Release(Arc<Region>),
}

impl Work {
    /// A function of the program's that does not run after a fault.
    pub fn host_function(function: extern "C" fn(usize), data: usize) -> Self {
        Self::Host(Arc::new(move |status| {
            if status == Status::SUCCESS {
                function(data);
            }
        }))
    }

    /// Names this work for a report, if it touches memory.
    pub fn subject(&self) -> Option<Subject> {
        match self {
            Self::Nothing | Self::Stamp(_) | Self::Host(_) => None,
            Self::Kernel(launch) => Some(Subject::Kernel(launch.kernel.name.clone(), launch.geometry)),
            Self::Transfer(transfer) => Some(Subject::Call(transfer.noun())),
            Self::Routine(routine) => Some(Subject::Call(routine.name)),
            Self::Allocate(..) => Some(Subject::Call("its allocation")),
            Self::Release(_) => Some(Subject::Call("its freeing")),
        }
    }
}

/// Work in a stream's queue.
pub struct Queued {
    pub work: Work,
    pub task: Task,
    /// The work of other streams that must finish first.
    pub waits: Vec<Seq>,
    pub end: Point,
}

impl Queued {
    /// Does trivial work at once and returns true, or else gives the work to a worker. Runs under the runtime's lock.
    pub fn start(self) -> bool {
        match &self.work {
            Work::Stamp(time) => drop(time.set(Instant::now())),
            Work::Nothing => {}
            Work::Allocate(..) | Work::Release(_) if self.task.op.is_none() => {}
            _ => {
                let ticket = self.task.op.as_ref().map(|_| Ticket::in_order(self.task.seq));
                workers::spawn(self.task.device.ordinal, ticket, move || self.run());
                return false;
            }
        }
        true
    }

    /// Runs on a worker. Returns the task, unless it is a kernel that other workers are still running.
    fn run(self) -> Option<Task> {
        let Self { work, task, end, .. } = self;
        report::attribute_to(task.op.as_ref().map(|op| op.origin));
        match (work, task.device.health(), &task.op) {
            (Work::Host(function), health, _) => {
                // The function may wake a host thread, which then knows that the work before it is done.
                RuntimeGuard::open().learn(&end);
                let fault = health.err().or_else(|| report::untaken_fault(task.stream));
                function(fault.unwrap_or(Status::SUCCESS));
            }
            // These are recorded even after a fault, because another device may go on to use the memory.
            (Work::Allocate(region, size), _, Some(op)) => check::calls::allocate(op, &region, size),
            (Work::Release(region), _, Some(op)) => check::calls::release(op, &region),
            (_, Err(_), _) => poison::IS_UNSET_EXPECTED.store(true, Relaxed),
            // As on a GPU, no kernel runs and no data reaches the host after a fault that the program has yet to hear of.
            (Work::Kernel(launch), _, Some(op)) if launch.inherits_faults(op) => {}
            (Work::Transfer(transfer), _, Some(op))
                if report::inherit_faults(op.origin, &transfer.uses(), false) && transfer.to.is_host() => {}
            (Work::Routine(routine), _, Some(op)) if report::inherit_faults(op.origin, &routine.uses(), true) => {}
            (Work::Routine(routine), _, op) => {
                op.iter().for_each(|op| check::calls::routine(op, &routine));
                let _ = routine.run().map_err(|fault| task.poison_device(fault));
            }
            (Work::Kernel(launch), ..) => return Grid::run(launch, task),
            (Work::Transfer(transfer), _, op) => {
                if let Some(op) = op {
                    check::calls::transfer(op, &transfer);
                }
                if let Err(fault) = transfer.run() {
                    task.poison_device(fault);
                }
            }
            _ => {}
        }
        Some(task)
    }
}
