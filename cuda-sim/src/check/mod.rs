//! Finds races and reads of unset memory.
//!
//! Each byte's shadow remembers its last write and the other accesses since. A new access races with a remembered one
//! if either writes and nothing that the program did orders them.

pub mod arguments;
pub mod caller;
pub mod calls;
pub mod host;
pub mod kernel;
pub mod op;
mod peeks;
mod race;
pub mod report;
