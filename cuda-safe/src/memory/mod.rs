//! Memory that a GPU can use. Every kind is an [`Allocation`], and every operation takes views of one.

#[macro_use]
mod view;

mod allocation;
pub(crate) mod deferred;
mod device_buffer;
#[macro_use]
mod guard;
mod host;
mod managed;
mod pinned;
mod pitched;
mod registered;
mod registry;

pub(crate) use allocation::{Allocation, Source, checked_bytes};
pub use device_buffer::DeviceBuffer;
pub use guard::{HostMut, HostRef};
pub(crate) use host::{HugePages, is_pinned};
pub use host::{ensure_host_memory, host_vec};
pub use managed::{Advice, ManagedBuffer};
pub use pinned::PinnedBuffer;
pub use pitched::PitchedBuffer;
pub use registered::HostScope;
pub(crate) use registry::copying_slice;
pub(crate) use view::Elements;
pub use view::{View, ViewMut};
