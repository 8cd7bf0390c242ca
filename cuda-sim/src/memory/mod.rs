//! The memory that devices can reach, and copies within it.

pub mod heap;
pub mod mapping;
pub mod pool;
pub mod region;
pub mod transfer;
pub mod variables;
