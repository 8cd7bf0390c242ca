//! The owners of memory that a GPU can use. Each has an allocation, and lends views of it.

#[macro_use]
mod guard;

mod atomic;
mod bools;
mod device;
mod managed;
mod pinned;
mod pitched;
mod registered;
mod scratch;

pub use atomic::{AtomicWord, Word};
pub use bools::BoolBuffer;
pub use device::DeviceBuffer;
pub use guard::{HostMut, HostRef};
pub use managed::{Advice, ManagedBuffer};
pub use pinned::PinnedBuffer;
pub use pitched::PitchedBuffer;
pub use registered::HostScope;
