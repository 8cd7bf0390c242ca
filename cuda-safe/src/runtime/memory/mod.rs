//! Blocks of memory of every kind: where they are, which host memory is registered, and how each is freed.

mod allocation;
pub(crate) mod deferred;
mod free;
mod host_turns;
mod location;
pub(crate) mod registry;

pub(crate) use allocation::{Allocation, Source, checked_bytes};
pub(crate) use location::Location;
