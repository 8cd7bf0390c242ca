//! How the fault of a guarded kernel gets to the host.
//!
//! Each launch is given the address of a [`Record`] in pinned memory, and a [tag](tag). A kernel that is about to stray
//! fills the record in, and the host only looks at it. `order/faults.rs` says which streams report it.

mod message;
mod record;
mod stock;

pub(crate) use message::{Description, tag, verdict};
pub(crate) use record::Record;
pub(crate) use stock::Stock;
