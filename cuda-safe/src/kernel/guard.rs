//! Launches a guarded kernel, which has one more parameter: its record's address, its tag, and its slices' lengths.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use cuda_sys::checker;

use super::arguments::Access;
use super::{Getter, Kernel, Launch, enqueue};
use crate::base::{Result, attempt};
use crate::runtime::guard::{Description, tag};
use crate::stream::Stream;

/// A pointer that a kernel gets, as a parameter or in a struct of buffers.
pub struct Pointer {
    /// Its name in an error.
    pub name: &'static str,
    /// The bytes in each element that it points to.
    pub element: usize,
    /// The number of its parameter, from 0.
    pub parameter: usize,
    /// Its place in that parameter, in bytes.
    pub offset: usize,
    /// Whether a guarded kernel may write through it.
    pub is_mutable: bool,
}

/// How a kernel is guarded, and so where its faults get their lines.
pub enum Sites {
    /// The build rewrote its PTX, and this returns the table of sites as a C string.
    Table(Getter),
    /// Its module's PTX was rewritten, with this table.
    Text(String),
    /// The simulator's source front end checks it as it runs.
    Simulated {
        /// The folder of the package that it is from, or nothing for a module.
        package: &'static str,
    },
}

pub(crate) struct Guard {
    pointers: &'static [Pointer],
    sites: Sites,
    /// The kernel's number in a tag.
    number: OnceLock<u64>,
}

impl Guard {
    pub(crate) const fn new(pointers: &'static [Pointer], sites: Sites) -> Self {
        Self { pointers, sites, number: OnceLock::new() }
    }

    #[cold]
    fn register(&self, name: &'static str) -> u64 {
        let (sites, package) = match &self.sites {
            // SAFETY: the getter has no preconditions, and returns a static C string.
            Sites::Table(getter) => (unsafe { CStr::from_ptr(getter().cast()) }.to_string_lossy().into_owned(), None),
            Sites::Text(text) => (text.clone(), None),
            Sites::Simulated { package } => (String::new(), Some(*package).filter(|it| !it.is_empty())),
        };
        let slices = self.pointers.iter().map(|pointer| (pointer.name, pointer.element)).collect();
        Description { name, slices, sites, package }.register()
    }
}

/// # Safety
///
/// `kernel` is guarded, and `memory` is what its pointers point to, in their order. What it may write is borrowed exclusively.
/// `args` points to a value of each of its declared parameters, and has one more element. `words` has two more than `memory`.
#[inline]
pub unsafe fn launch_guarded(
    kernel: &Kernel,
    stream: &Stream,
    launch: &Launch,
    args: &mut [*mut c_void],
    words: &mut [u64],
    memory: &[Access<'_>],
) -> Result<()> {
    let guard = kernel.guard.as_ref().expect("the kernel is guarded");
    let number = *guard.number.get_or_init(|| guard.register(kernel.name));
    let launching = attempt(doing!("launch `{}` on {}", kernel.name, stream.device()), || {
        stream.timeline().begin_guarded_launch()
    })?;
    let (record, tag) = (launching.record, tag(number, launching.ticket));
    (words[0], words[1]) = (record as u64, tag);
    words[2..].iter_mut().zip(memory).for_each(|(word, access)| *word = access.bytes() as u64);
    args[args.len() - 1] = words.as_mut_ptr().cast();
    let by_simulator = matches!(guard.sites, Sites::Simulated { .. }).then_some((record, tag));
    let may_write = guard.pointers.iter().map(|pointer| pointer.is_mutable);
    // SAFETY: the caller's promise, and the guard keeps the kernel to `memory`, its symbols and the record.
    checker::guarded(by_simulator, may_write, || unsafe { enqueue::launch(kernel, stream, launch, args, memory) })
}
