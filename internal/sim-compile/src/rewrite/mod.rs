//! Turns CUDA's extensions into plain C++ that calls the simulator's headers.

mod functions;
mod launches;
mod shared;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;

use crate::Error;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use tokens::{Tokens, line_ends};

/// Rewrites the CUDA in `source` as C++ for the simulator's headers.
///
/// Every token that is kept stays on its line with its own bytes, and text with no CUDA in it comes back unchanged.
/// Macros are not expanded, so the source must be preprocessed. Also returns the names for
/// [`Compiled::device_symbols`](crate::Compiled::device_symbols).
pub(crate) fn rewrite(source: &[u8]) -> Result<(Vec<u8>, Vec<String>), Error> {
    let tokens = Tokens::new(source);
    let mut rewriter = Rewriter {
        tokens: &tokens,
        edits: Vec::new(),
        kernels: HashSet::new(),
        device_symbols: BTreeSet::new(),
        c_linkage: 0..0,
        outer_shared: BTreeMap::new(),
        shared_templates: BTreeSet::new(),
        device_code: 0..0,
        device_only_code: 0..0,
        done: 0,
        has_fma: false,
    };
    for index in 0..tokens.len() {
        rewriter.visit(index)?;
    }
    for span in &tokens.directives {
        let pragma = source[span.clone()].strip_prefix(b"#pragma ").unwrap_or_default().trim_ascii_start();
        if ["unroll", "nv_", "hd_warning"].iter().any(|name| pragma.starts_with(name.as_bytes())) {
            rewriter.edits.push((span.clone(), line_ends(&source[span.clone()])));
        }
    }
    let symbols = rewriter.device_symbols.iter().map(|&name| name.into()).collect();
    Ok((rewriter.apply(source), symbols))
}

struct Rewriter<'a> {
    tokens: &'a Tokens<'a>,
    /// Bytes of the source, and what takes their place.
    edits: Vec<(Range<usize>, String)>,
    /// The names of the kernels declared so far.
    kernels: HashSet<&'a str>,
    /// The names of the functions with C linkage that only a device has.
    device_symbols: BTreeSet<&'a str>,
    /// The tokens of the latest outermost `extern "C"` block.
    c_linkage: Range<usize>,
    /// The `__shared__` variables declared outside functions so far, each with the token of its name.
    outer_shared: BTreeMap<&'a str, usize>,
    /// The names of the `__shared__` variable templates so far.
    shared_templates: BTreeSet<&'a str>,
    /// The tokens of the latest outermost `__device__` or `__global__` function's body.
    device_code: Range<usize>,
    /// The same, for functions that are not also `__host__`.
    device_only_code: Range<usize>,
    /// Qualifiers before this token belong to a variable that is already rewritten.
    done: usize,
    /// Whether device code should ask for x86-64's fused multiply-add.
    has_fma: bool,
}

impl Rewriter<'_> {
    fn visit(&mut self, index: usize) -> Result<(), Error> {
        let tokens = self.tokens;
        let on_device = self.device_code.contains(&index);
        match tokens.text(index) {
            "<<<" if tokens.before(index) != "operator" => self.launch(index)?,
            "cuda_sim_built_with_fma" => self.has_fma = true,
            "void" => self.kernel_cast(index),
            "__device__" | "__shared__" | "__constant__" | "__managed__" | "__global__" if index >= self.done => {
                self.qualified(index)?
            }
            "{" if tokens.before(index) == "\"C\"" && !self.c_linkage.contains(&index) => {
                self.c_linkage = index..tokens.skip(index)
            }
            "__host__" => self.erase(index..index + 1),
            "static" if on_device && index >= self.done => drop(self.variable(index)?),
            "__launch_bounds__" | "__cluster_dims__" | "__maxnreg__" => self.erase(index..tokens.skip(index + 1)),
            // The standard library spells an attribute this way, so it cannot be a macro.
            "__noinline__" if !matches!(tokens.before(index), "(" | "," | "::" | "[") => self.erase(index..index + 1),
            "asm" | "__asm" | "__asm__" if on_device => self.inline_assembly(index),
            "printf" | "clock" if on_device => self.library_call(index),
            name if self.shared_templates.contains(name) && tokens.text(index + 1) == "<" => {
                self.shared_instance(index)
            }
            _ => {}
        }
        Ok(())
    }

    fn qualified(&mut self, index: usize) -> Result<(), Error> {
        if !self.variable(index)? {
            self.function(index);
        }
        Ok(())
    }

    fn replace(&mut self, index: usize, text: impl Into<String>) {
        self.edits.push((self.tokens.span(index), text.into()));
    }

    fn insert_before(&mut self, index: usize, text: impl Into<String>) {
        let start = self.tokens.span(index).start;
        self.edits.push((start..start, text.into()));
    }

    fn insert_after(&mut self, index: usize, text: impl Into<String>) {
        let end = self.tokens.span(index).end;
        self.edits.push((end..end, text.into()));
    }

    /// Removes tokens, but not the line ends inside a raw string.
    fn erase(&mut self, range: Range<usize>) {
        for index in range.start..range.end.min(self.tokens.len()) {
            self.replace(index, format!(" {}", line_ends(self.tokens.bytes(index))));
        }
    }

    fn apply(mut self, source: &[u8]) -> Vec<u8> {
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut out, mut copied) = (Vec::with_capacity(source.len() + 4096), 0);
        for (span, text) in self.edits {
            // Of two edits to one token, the first holds.
            if span.start >= copied {
                out.extend_from_slice(&source[copied..span.start]);
                out.extend_from_slice(text.as_bytes());
                copied = span.end;
            }
        }
        out.extend_from_slice(&source[copied..]);
        out
    }
}
