//! Rewrites a kernel's PTX so that it stays inside its arguments, or refuses it with a line and a reason.
//!
//! ```
//! use cuda_guard::{Kernel, Rewriter, Slice};
//!
//! let ptx = ".version 8.0 .target sm_90 .address_size 64
//!     .entry clear(.param .u64 out) { .reg .b64 %a; ld.param.u64 %a, [out]; st.u32 [%a+40], 0; ret; }";
//! let slices = vec![Slice { parameter: 0, offset: 0, is_mutable: true }];
//! let (mut module, mut sites) = (Rewriter::new(ptx, |_| false)?, String::new());
//! module.guard(&Kernel { entry: "clear".into(), slices, variables: vec![] }, &mut sites)?;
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
//!
//! # The passes
//!
//! | module | does |
//! |---|---|
//! | `inline`, `names`, `allowed` | flatten the kernel into `code`, and refuse what is not on the list |
//! | `regions` | list the memory that it may use |
//! | `vectors`, `registers`, `addresses` | leave no load wider than its use, no register unset, and each address in one of two forms |
//! | `trace`, `printf` | find the region of each address |
//! | `schedule`, `checks` | batch the checks, and write them |
//! | `zeroing`, `loops`, `report` | clear shared and local memory, end loops after a fault, and fill the record |
//! | `rewrite` | run all these, and put the kernel together |

mod addresses;
mod allowed;
mod checks;
mod code;
mod fault;
mod inline;
mod interface;
mod lines;
mod loops;
mod names;
mod output;
mod printf;
mod record;
mod regions;
mod registers;
mod report;
mod rewrite;
mod schedule;
mod symbols;
mod trace;
mod vectors;
mod zeroing;

pub use fault::{Action, Cause, Fault, Target};
pub use interface::{Kernel, Refusal, Slice, Variable};
pub use record::{Record, Report};
pub use symbols::plain_name;

use code::MARK;
use cuda_ptx::{Item, Module};
use lines::Files;

/// A module of PTX whose kernels are guarded one by one. [`Display`](std::fmt::Display) prints it as PTX.
pub struct Rewriter {
    module: Module,
    files: Files,
}

impl Rewriter {
    /// Reads PTX, which has lines only if it was compiled with `-lineinfo`.
    ///
    /// `is_library` says whether a source path is the toolkit's or the system's. Code from there is blamed on its caller.
    pub fn new(ptx: &str, is_library: impl Fn(&str) -> bool) -> Result<Self, Refusal> {
        let module: Module = ptx.parse().map_err(Refusal::of_module)?;
        if ptx.contains(MARK) {
            return Err(Refusal::of_module(format!(
                "the PTX is guarded already, or has `{MARK}` in a name: rename that"
            )));
        }
        // ptxas might end such a string earlier than the parser here, and so see code that was not guarded.
        if ptx.contains("\\\"") {
            return Err(Refusal::of_module("a path or a pragma in the PTX has a quotation mark: remove it"));
        }
        if module.target.iter().any(|it| it == "debug") {
            return Err(Refusal::of_module("code for a debugger cannot be guarded: use `-lineinfo` in place of `-G`"));
        }
        if module.address_size != Some(64) {
            return Err(Refusal::of_module("only PTX with `.address_size 64` can be guarded"));
        }
        Ok(Self { files: Files::new(&module, is_library), module })
    }

    /// The module as it is now, in which to look up the symbols of kernels and variables.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Replaces one kernel with its guarded form, and adds to `sites` the places where it can fault.
    ///
    /// That is a table for [`Fault::new`], which starts as an empty text. One may serve several kernels or architectures.
    ///
    /// A kernel that is refused, or never named here, stays in the module **unguarded**.
    pub fn guard(&mut self, kernel: &Kernel, sites: &mut String) -> Result<(), Refusal> {
        let entry = &kernel.entry;
        let definitions: Vec<_> = self.module.functions().filter(|it| it.name == *entry && it.body.is_some()).collect();
        let guarded = match definitions[..] {
            [it] if it.parameters.iter().any(|parameter| parameter.name.contains(MARK)) => {
                return Err(Refusal::of_module(format!("`{entry}` is guarded already: declare it once")));
            }
            [it] if it.is_kernel => rewrite::rewrite(&self.module, it, kernel, &self.files, sites)?,
            _ => return Err(Refusal::of_module(format!("the PTX does not define exactly one kernel `{entry}`"))),
        };
        for item in &mut self.module.items {
            match item {
                Item::Function(it) if it.name == *entry && it.body.is_some() => *it = guarded.clone(),
                Item::Function(it) if it.name == *entry => it.parameters = guarded.parameters.clone(),
                _ => {}
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Rewriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.module.fmt(f)
    }
}
