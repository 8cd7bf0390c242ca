//! What the runtime must know of a kernel before it runs: its static shared memory and its launch bounds.
//! A file that exceeds nvcc's limits on shared or constant memory is refused here.
//!
//! The rewriter leaves the sizes and bounds as comments in the assembly, where templates have been instantiated and the
//! functions that a kernel calls are known.

use crate::Error;
use std::collections::{BTreeMap, BTreeSet};

/// The bytes that nvcc allows a kernel's static shared memory, and a file's constant memory.
pub(crate) const MAX_SHARED: u64 = 48 << 10;
pub(crate) const MAX_CONSTANT: u64 = 64 << 10;

#[derive(Default)]
struct Function<'a> {
    callees: BTreeSet<&'a str>,
    /// Each `__shared__` variable's number and size. Inlining repeats them.
    shared: BTreeSet<(u64, u64)>,
    /// The numbers of the `__shared__` variables that it uses and that are declared outside functions.
    outer_shared: BTreeSet<u64>,
    /// For a kernel: its file and line.
    place: String,
    /// For a kernel: its most threads a block and its cluster's shape, with 0 for none.
    bounds: Option<[u64; 4]>,
}

#[derive(Default)]
pub(crate) struct KernelTable<'a> {
    functions: BTreeMap<&'a str, Function<'a>>,
    current: &'a str,
    /// The size of each `__shared__` variable outside functions, by its number.
    outer_shared: BTreeMap<u64, u64>,
    /// Each `__constant__` variable's size, file and line.
    constants: Vec<(u64, String)>,
}

impl<'a> KernelTable<'a> {
    pub fn enter(&mut self, function: &'a str) {
        // Clang follows a function's label with that of its local alias.
        if !function.ends_with("$local") {
            self.current = function;
        }
    }

    pub fn call(&mut self, callee: &'a str) {
        self.functions.entry(self.current).or_default().callees.insert(callee);
    }

    /// Reads one of the rewriter's comments, such as `shared 12 4096`. `place` is its file and line.
    pub fn note(&mut self, mut words: impl Iterator<Item = &'a str>, place: String) {
        let function = self.functions.entry(self.current).or_default();
        let kind = words.next();
        match (kind, &words.filter_map(|word| word.parse().ok()).collect::<Vec<u64>>()[..]) {
            (Some("shared"), &[variable, size]) => drop(function.shared.insert((variable, size))),
            (Some("kernel"), &[threads, x, y, z]) => {
                (function.bounds, function.place) = (Some([threads, x, y, z]), place)
            }
            (Some("uses"), &[variable]) => drop(function.outer_shared.insert(variable)),
            (Some("outer"), &[variable, size]) => drop(self.outer_shared.insert(variable, size)),
            (Some("constant"), &[_, size]) => self.constants.push((size, place)),
            _ => {}
        }
    }

    /// The symbols of the kernels.
    pub fn kernels(&self) -> impl Iterator<Item = String> {
        self.functions.iter().filter(|(_, function)| function.bounds.is_some()).map(|(name, _)| name.to_string())
    }

    fn shared_bytes(&self, kernel: &'a str) -> u64 {
        let (mut seen, mut pending, mut shared) = (BTreeSet::new(), vec![kernel], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if let (true, Some(function)) = (seen.insert(name), self.functions.get(name)) {
                pending.extend(&function.callees);
                shared.extend(function.shared.iter().copied());
                shared.extend(function.outer_shared.iter().filter_map(|n| Some((*n, *self.outer_shared.get(n)?))));
            }
        }
        shared.iter().map(|&(_, size)| size).sum()
    }

    /// The table that `launch.h` hands to the runtime, whose `KernelInfo` describes a row.
    ///
    /// A function that calls a kernel gets a row too: it is the wrapper that launches an overloaded kernel.
    pub fn assembly(&self) -> Result<String, Error> {
        let constant: u64 = self.constants.iter().map(|(size, _)| size).sum();
        if let Some((_, largest)) = self.constants.iter().max().filter(|_| constant > MAX_CONSTANT) {
            return Err(Error::Source(format!(
                "{largest}: error: this file has {constant} bytes of constant memory, and a GPU has {MAX_CONSTANT}: \
                 make this variable `__device__`"
            )));
        }
        let mut table = String::from("\t.section .data.rel.ro,\"aw\"\n\t.balign 8\ncuda_sim_kernel_table:\n");
        for (name, function) in &self.functions {
            let mut candidates = std::iter::once(name).chain(&function.callees);
            let kernel = candidates.find_map(|&name| Some((name, self.functions.get(name)?.bounds?)));
            if let Some((kernel, [threads, x, y, z])) = kernel {
                let shared = self.shared_bytes(kernel);
                if shared > MAX_SHARED {
                    return Err(Error::Source(format!(
                        "{}: error: this kernel has {shared} bytes of static shared memory, and a GPU allows \
                         {MAX_SHARED}: for more, use `extern __shared__` and raise the kernel's limit",
                        self.functions[kernel].place
                    )));
                }
                table += &format!("\t.quad {name}, {kernel}, {shared}\n\t.long {threads}, {x}, {y}, {z}\n");
            }
        }
        Ok(table + "\t.quad 0, 0, 0, 0, 0\n")
    }
}
