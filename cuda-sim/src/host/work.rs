//! The kinds of work that a stream runs.

use super::order::{Point, Seq};
use super::session::Session;
use super::turn::Ticket;
use super::{Device, Handle, workers};
use crate::check::op::{Op, Subject};
use crate::check::{self, report, unset};
use crate::device::grid::Grid;
use crate::device::kernel::Launch;
use crate::error::Status;
use crate::memory::region::Region;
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
    /// A pool's block comes into use, with this many bytes.
    Allocate(Arc<Region>, usize),
    Release(Arc<Region>),
}

impl Work {
    /// How a report speaks of this work, if it touches memory.
    pub fn subject(&self) -> Option<Subject> {
        match self {
            Self::Nothing | Self::Stamp(_) | Self::Host(_) => None,
            Self::Kernel(launch) => Some(Subject::Kernel(launch.clone())),
            Self::Transfer(transfer) => Some(Subject::Call(transfer.noun())),
            Self::Allocate(..) => Some(Subject::Call("its allocation")),
            Self::Release(_) => Some(Subject::Call("its freeing")),
        }
    }
}

/// Work in a stream.
pub struct Task {
    pub seq: Seq,
    pub stream: Handle,
    pub device: Arc<Device>,
    pub end: Point,
    pub work: Work,
    /// Present when checking.
    pub op: Option<Arc<Op>>,
}

pub enum Progress {
    Done,
    /// A worker will tell the runtime.
    Started,
}

impl Progress {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

impl Task {
    /// Whether a fault ends only this kernel. That is so for a checked launch from Rust, where the fault becomes a
    /// report, so that one test's mistake does not fail the others.
    pub fn contains_faults(&self) -> bool {
        matches!(&self.work, Work::Kernel(launch) if launch.bounds.is_some())
    }

    /// Ends this work, and the use of its device unless the fault is contained. Says whether all was well until now.
    pub fn fault(&self, status: Status) -> bool {
        match (&self.work, &self.op) {
            (Work::Kernel(launch), Some(op)) if self.contains_faults() => {
                report::contained_fault(status, &launch.kernel.name);
                !op.has_faulted.swap(true, Relaxed)
            }
            _ => {
                unset::IS_EXPECTED.store(true, Relaxed);
                self.device.poison(status)
            }
        }
    }

    pub fn has_faulted(&self) -> bool {
        self.device.health().is_err() || self.op.as_ref().is_some_and(|op| op.has_faulted.load(Relaxed))
    }

    /// Does trivial work at once, and gives the rest to a worker. Runs under the runtime's lock.
    pub fn start(self) -> Progress {
        match &self.work {
            Work::Stamp(time) => drop(time.set(Instant::now())),
            Work::Nothing => {}
            Work::Allocate(..) | Work::Release(_) if self.op.is_none() => {}
            _ => {
                let ticket = self.op.as_ref().map(|_| Ticket::in_order(self.seq));
                workers::spawn(self.device.ordinal, ticket, move || self.run());
                return Progress::Started;
            }
        }
        Progress::Done
    }

    /// Returns the work that has now finished. A kernel may still be running on other workers.
    fn run(self) -> Option<(Handle, Seq)> {
        report::attribute_to(self.op.as_ref().map(|op| op.origin));
        match (&self.work, self.device.health(), &self.op) {
            (Work::Host(function), health, _) => {
                // The function may wake a host thread, which then knows that the work before it is done.
                Session::open().learn(&self.end);
                let fault = health.err().or_else(|| report::untaken_fault(|origin| origin.stream == self.stream));
                function(fault.unwrap_or(Status::SUCCESS));
            }
            // Another device may go on to use the memory.
            (Work::Allocate(region, size), _, Some(op)) => check::calls::allocate(op, region, *size),
            (Work::Release(region), _, Some(op)) => check::calls::release(op, region),
            (_, Err(_), _) => unset::IS_EXPECTED.store(true, Relaxed),
            // As on a GPU, it must not run on what the fault left behind.
            (Work::Kernel(_), _, Some(op))
                if report::untaken_fault(|origin| origin.shares_queue(&op.origin)).is_some() => {}
            (Work::Kernel(launch), ..) => return Grid::run(launch.clone(), self),
            (Work::Transfer(transfer), _, op) => {
                if let Err(fault) = transfer.run(op.as_ref()) {
                    self.fault(fault);
                }
            }
            _ => {}
        }
        Some((self.stream, self.seq))
    }
}
