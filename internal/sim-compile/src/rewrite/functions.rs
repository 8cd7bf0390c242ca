//! `__global__` and `__device__` functions, and what means something else inside them.

use super::Rewriter;

impl Rewriter<'_> {
    /// Rewrites the function or lambda that has a qualifier at `index`.
    pub(super) fn function(&mut self, index: usize) {
        let tokens = self.tokens;
        let is_kernel = tokens.text(index) == "__global__";
        let mut parameters = index + 1;
        while !matches!(tokens.text(parameters), "" | "(" | "{" | ";") {
            let is_operator = tokens.text(parameters) == "operator";
            parameters = if is_operator { tokens.skip(parameters + 1) } else { tokens.skip_specifier(parameters) };
        }
        let start = self.declaration_start(index);
        let has = |word: &str| (start..parameters).any(|at| tokens.text(at) == word);
        let is_device_only = !has("__host__");
        // A kernel must stay a function of its own, for the table of kernels to find it. What it calls is inlined,
        // because the sanitizer does not see a structure go between memory and a call.
        let inlining = if is_kernel { "__attribute__((noinline, noipa, flatten))" } else { "" };
        // As under nvcc, only device code fuses a multiply and an add. A `__host__ __device__` function or a lambda
        // does so where it is inlined into device code.
        let fuses = self.has_fma && is_device_only && tokens.before(start) != "]";
        // Forced inlining into a function that does not fuse would not compile. The kernel inlines it anyway.
        for at in (start..parameters).filter(|&at| fuses && tokens.text(at).trim_matches('_') == "always_inline") {
            self.erase(at..at + 1);
        }
        self.replace(index, format!("{inlining} {}", if fuses { "__attribute__((target(\"fma\")))" } else { "" }));
        if is_kernel {
            self.kernels.insert(tokens.before(parameters));
        }
        let has_c_linkage = has("\"C\"") || self.c_linkage.contains(&index) && tokens.is_outside_functions(start);
        if is_device_only && has_c_linkage {
            self.device_symbols.insert(tokens.before(parameters));
        }
        let Some((open, close)) = self.body(parameters) else { return };
        if !self.device_code.contains(&index) {
            self.device_code = open..close;
        }
        if is_device_only && !self.device_only_code.contains(&index) {
            self.device_only_code = open..close;
        }
        if !has("constexpr") {
            self.note_outer_shared(parameters, open, close);
        }
        if is_kernel {
            let bound = |name: &str| {
                let at = (start..open).find(|&at| tokens.text(at) == name);
                at.map_or_else(|| "()".into(), |at| tokens.joined(at + 1..tokens.skip(at + 1).min(open)))
            };
            let (threads, cluster) = (bound("__launch_bounds__"), bound("__cluster_dims__"));
            let operands = [(&threads, 0), (&cluster, 0), (&cluster, 1), (&cluster, 2)]
                .map(|(list, n)| format!("\"i\"(::cuda_sim::constant<::cuda_sim::nth<{n}>{list}>)"));
            let note =
                format!(" __asm__ volatile(\"/* cuda-sim kernel %c0 %c1 %c2 %c3 */\" :: {});", operands.join(", "));
            self.insert_after(open, note);
            // A thread that gets here did not return early, so it should have met every barrier that the others meet.
            self.insert_before(close, " ::cudaSimReachedEnd(); ");
        }
    }

    /// Whether the name at `index` follows a type's name.
    pub(super) fn is_declared(&self, index: usize) -> bool {
        self.tokens.is_name(index.wrapping_sub(1)) && !matches!(self.tokens.before(index), "return" | "else" | "do")
    }

    /// The braces of the body that follows a parameter list, if this is a definition.
    fn body(&self, parameters: usize) -> Option<(usize, usize)> {
        let tokens = self.tokens;
        let (mut index, mut in_initializers) = (parameters, false);
        loop {
            match tokens.text(index) {
                "" | ";" | ")" | "]" | "}" => return None,
                ":" => in_initializers = true,
                "{" if !in_initializers || matches!(tokens.before(index), ")" | "}" | ".") => {
                    return Some((index, tokens.partner(index)?));
                }
                _ => {}
            }
            index = tokens.skip(index);
        }
    }

    /// Assembly in device code is PTX. It becomes a call that stops the build, unless its function goes unused.
    pub(super) fn inline_assembly(&mut self, index: usize) {
        let tokens = self.tokens;
        let open = index + 1 + usize::from(tokens.text(index + 1).contains("volatile"));
        let is_empty = tokens.text(open + 1) == "\"\"" && matches!(tokens.text(open + 2), ":" | "::" | ")");
        if tokens.text(open) == "(" && !is_empty {
            self.replace(index, " ::cuda_sim::inline_ptx_is_not_simulated()");
            self.erase(index + 1..tokens.skip(open));
        }
    }

    /// `printf` and `clock` are not the C library's on a device.
    pub(super) fn library_call(&mut self, index: usize) {
        let tokens = self.tokens;
        let scope = if tokens.before(index) == "::" { tokens.before(index - 1) } else { "" };
        let is_member = matches!(tokens.before(index), "." | "->");
        let is_foreign = !scope.is_empty() && tokens.is_name(index - 2) && !matches!(scope, "std" | "return" | "else");
        if tokens.text(index + 1) == "(" && !is_member && !self.is_declared(index) && !is_foreign {
            if scope == "std" {
                self.erase(index - 2..index);
            }
            self.replace(index, format!("cuda_sim_{}", tokens.text(index)));
            if tokens.text(index) == "printf" {
                // The empty braces make a `Line`, whose default is the place of the call.
                self.insert_after(index + 1, "{}, ");
            }
        }
    }
}
