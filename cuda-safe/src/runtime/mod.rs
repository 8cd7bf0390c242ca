//! What this crate keeps for CUDA, without element types: devices and their contexts, allocations, raw streams and
//! events, and the order of work among them.

pub(crate) mod callback_threads;
mod device;
mod event;
pub(crate) mod exit;
pub(crate) mod guard;
mod memory;
mod order;

pub use device::{ComputeMode, Device, DeviceProps, MemoryInfo, PciAddress, PoolStats, Sharing, Task, TextureLimits};
pub(crate) use device::{Context, started_contexts};
pub(crate) use event::RawEvent;
pub(crate) use memory::{Allocation, Location, Source, checked_bytes, deferred, registry};
pub(crate) use order::{Access, Accesses, Claim, Dependencies, Held, Sources, Span, Timeline, Tracker};
