//! The simulator's checker as `cuda-safe` uses it, and stand-ins that compile to nothing for a GPU. It is no part of the
//! public interface. `cuda_sim::checker` documents each item.

#[cfg(cuda_sim)]
pub use cuda_sim::checker::*;
#[cfg(not(cuda_sim))]
pub use stand_ins::*;

/// Turns checking on by default if the crate that uses this macro has debug assertions.
///
/// The constructor's priority puts it ahead of those of C++, which can call the runtime.
#[cfg(cuda_sim)]
#[doc(hidden)]
#[macro_export]
macro_rules! check_with_debug_assertions {
    () => {
        #[cfg(debug_assertions)]
        const _: () = {
            #[used]
            // SAFETY: the section holds functions to call at load, and this one only sets a flag.
            #[unsafe(link_section = ".init_array.00099")]
            static CONSTRUCTOR: extern "C" fn() = $crate::checker::check_by_default;
        };
    };
}

#[cfg(not(cuda_sim))]
#[doc(hidden)]
#[macro_export]
macro_rules! check_with_debug_assertions {
    () => {};
}

check_with_debug_assertions!();

#[cfg(not(cuda_sim))]
mod stand_ins {
    #[derive(Clone, Copy)]
    pub struct Slice;

    impl Slice {
        #[inline(always)]
        pub const fn parameter(_: usize, _: usize, _: bool) -> Self {
            Self
        }

        #[inline(always)]
        pub const fn variable(_: usize, _: usize, _: bool) -> Self {
            Self
        }
    }

    #[derive(Clone, Copy)]
    pub struct Caller;

    impl Caller {
        #[inline(always)]
        pub fn current() -> Self {
            Self
        }

        #[inline(always)]
        pub fn act<R>(self, body: impl FnOnce() -> R) -> R {
            body()
        }
    }

    pub struct Findings {
        pub text: String,
        pub fault: Option<u32>,
    }

    #[inline(always)]
    pub fn is_on() -> bool {
        false
    }

    #[inline(always)]
    pub fn launch<R>(_: usize, _: impl Iterator<Item = Slice>, enqueue: impl FnOnce() -> R) -> R {
        enqueue()
    }

    #[inline(always)]
    pub fn guarded<R>(_: Option<(usize, u64)>, _: impl Iterator<Item = bool>, enqueue: impl FnOnce() -> R) -> R {
        enqueue()
    }

    #[inline(always)]
    pub fn guard_fault(_: usize) -> Option<(u64, cuda_guard::Fault)> {
        None
    }

    #[inline(always)]
    pub fn clear_guard_fault(_: usize) {}

    #[inline(always)]
    pub fn inherit_faults(_: std::ops::Range<usize>) -> bool {
        false
    }

    #[inline(always)]
    pub fn forget_faults(_: std::ops::Range<usize>) {}

    #[inline(always)]
    pub fn take(_: Option<usize>) -> Option<Findings> {
        None
    }

    pub fn expecting<R>(body: impl FnOnce() -> R) -> (R, Option<Findings>) {
        (body(), None)
    }
}
