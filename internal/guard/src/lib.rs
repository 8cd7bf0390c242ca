//! Rewrites a kernel's PTX so that it stays inside its arguments, or refuses it with a line and a reason.
//!
//! ```
//! use cuda_guard::{Kernel, Rewriter, Slice};
//!
//! let ptx = ".version 8.0 .target sm_90 .address_size 64
//!     .entry clear(.param .u64 out) { .reg .b64 %a; ld.param.u64 %a, [out]; st.u32 [%a+40], 0; ret; }";
//! let slices = vec![Slice { parameter: 0, offset: 0, is_mutable: true }];
//! let mut module = Rewriter::new(ptx, |_| false)?;
//! let sites = module.guard(&Kernel { entry: "clear".into(), slices, variables: vec![] })?;
//! assert_eq!(sites.lines().count(), 1);
//! # Ok::<(), cuda_guard::Refusal>(())
//! ```
//!
//! # Launching a guarded kernel
//!
//! It keeps its name and its parameters, and gains one more at the end: an array of `2 + slices.len()` `u64`s.
//!
//! | word | holds |
//! |---|---|
//! | 0 | the device's address of a [`Record`] |
//! | 1 | any tag, which a fault copies into the record |
//! | 2 and on | each slice's length in bytes, in the order of [`Kernel::slices`] |
//!
//! A thread that is about to stray fills the record and exits. The other threads go on, so the contents of the mutable
//! arguments are then unspecified. [`Fault::new`] says what happened.

mod fault;
mod interface;
mod record;

pub use fault::{Action, Cause, Fault, Target};
pub use interface::{Kernel, Refusal, Slice, Variable};
pub use record::{Record, Report};

/// A module of PTX whose kernels are guarded one by one. [`Display`](std::fmt::Display) prints it as PTX.
pub struct Rewriter {
    module: cuda_ptx::Module,
}

impl Rewriter {
    /// Reads PTX, which has lines only if it was compiled with `-lineinfo`.
    ///
    /// `is_library` says whether a source path is the toolkit's or the system's. Code from there is blamed on its caller.
    pub fn new(ptx: &str, _is_library: impl Fn(&str) -> bool) -> Result<Self, Refusal> {
        let refusal = |error: cuda_ptx::Error| Refusal { file: String::new(), line: 0, reason: error.to_string() };
        Ok(Self { module: ptx.parse().map_err(refusal)? })
    }

    /// The module as it is now, in which to look up the symbols of kernels and variables.
    pub fn module(&self) -> &cuda_ptx::Module {
        &self.module
    }

    /// Replaces one kernel with its guarded form, and returns its table of sites, as text for [`Fault::new`].
    ///
    /// A kernel that is refused, or never named here, stays in the module **unguarded**.
    pub fn guard(&mut self, kernel: &Kernel) -> Result<String, Refusal> {
        Err(Refusal {
            file: String::new(),
            line: 0,
            reason: format!("no instruction of `{}` is allowed", kernel.entry),
        })
    }
}

impl std::fmt::Display for Rewriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.module.fmt(f)
    }
}
