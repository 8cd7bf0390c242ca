//! What the runtime must know of a kernel before it runs: its static shared memory and its launch bounds.
//!
//! The rewriter leaves these as comments in the assembly, where templates have been instantiated and the
//! functions that a kernel calls are known.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
struct Function<'a> {
    callees: BTreeSet<&'a str>,
    /// Each `__shared__` variable's number and size. Inlining repeats them.
    shared: BTreeSet<(u64, u64)>,
    /// For a kernel: its most threads a block and its cluster's shape, with 0 for none.
    bounds: Option<[u64; 4]>,
}

#[derive(Default)]
pub(crate) struct Facts<'a> {
    functions: BTreeMap<&'a str, Function<'a>>,
    current: &'a str,
}

impl<'a> Facts<'a> {
    pub fn enter(&mut self, function: &'a str) {
        // Clang follows a function's label with that of its local alias.
        if !function.ends_with("$local") {
            self.current = function;
        }
    }

    pub fn call(&mut self, callee: &'a str) {
        self.functions.entry(self.current).or_default().callees.insert(callee);
    }

    pub fn note(&mut self, mut words: impl Iterator<Item = &'a str>) {
        let function = self.functions.entry(self.current).or_default();
        let kind = words.next();
        match (kind, &words.filter_map(|word| word.parse().ok()).collect::<Vec<u64>>()[..]) {
            (Some("shared"), &[variable, size]) => drop(function.shared.insert((variable, size))),
            (Some("kernel"), &[threads, x, y, z]) => function.bounds = Some([threads, x, y, z]),
            _ => {}
        }
    }

    fn shared_bytes(&self, kernel: &'a str) -> u64 {
        let (mut seen, mut pending, mut shared) = (BTreeSet::new(), vec![kernel], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if let (true, Some(function)) = (seen.insert(name), self.functions.get(name)) {
                pending.extend(&function.callees);
                shared.extend(&function.shared);
            }
        }
        shared.iter().map(|&(_, size)| size).sum()
    }

    /// The table that `launch.h` hands to the runtime, whose `Facts` describes a row.
    ///
    /// A function that calls a kernel is a launch whose overload only the compiler could pick. It gets a row too.
    pub fn table(&self) -> String {
        let mut table = String::from("\t.section .data.rel.ro,\"aw\"\n\t.balign 8\ncuda_sim_facts:\n");
        for (name, function) in &self.functions {
            let mut candidates = std::iter::once(name).chain(&function.callees);
            let kernel = candidates.find_map(|&name| Some((name, self.functions.get(name)?.bounds?)));
            if let Some((kernel, [threads, x, y, z])) = kernel {
                let shared = self.shared_bytes(kernel);
                table += &format!("\t.quad {name}, {kernel}, {shared}\n\t.long {threads}, {x}, {y}, {z}\n");
            }
        }
        table + "\t.quad 0, 0, 0, 0, 0\n"
    }
}
