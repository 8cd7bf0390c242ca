//! Sort, scan, select, histogram and reduce, on CUB.
//!
//! Results stay on the device, counts and indices too, so that the host need not wait. Each function fails if its buffers'
//! lengths do not agree, or one is past [`MAX_LEN`].

mod histogram;
mod reduce;
mod scan;
mod scratch;
mod sort;

use cuda_safe::{Element, Result};
pub use histogram::histogram;
pub use reduce::{NOWHERE, Reduction, argmax, argmax_segments, argmin, argmin_segments, reduce, reduce_segments};
pub use scan::{exclusive_scan, inclusive_scan, select, unique};
pub use sort::{argsort, sort, sort_by_key};

use crate::check::invalid;

/// The most elements in a buffer. CUB counts in an `int`, and adds to its counts.
pub const MAX_LEN: usize = 2_000_000_000;

/// `i32`, `u32`, `f32`, `i64`, `u64` or `f64`.
pub trait Number: Element + PartialOrd + sealed::Number {}

mod sealed {
    pub trait Number {
        fn to_f64(self) -> f64;
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {}
        impl sealed::Number for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(i32, u32, f32, i64, u64, f64);

fn check_len(operation: &str, len: usize) -> Result<()> {
    if len > MAX_LEN {
        return invalid(
            operation,
            format!("a buffer has {len} elements, and the most is {MAX_LEN}. Work on it in parts"),
        );
    }
    Ok(())
}
