//! The memory that devices can reach, what is remembered of each access to it, and copies within it.

pub mod heap;
pub mod mapping;
pub mod poison;
pub mod region;
pub mod routine;
pub mod shadow;
pub mod transfer;
pub mod variables;
