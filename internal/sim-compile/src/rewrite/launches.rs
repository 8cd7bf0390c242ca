//! `kernel<<<…>>>(…)`, and kernels whose address is cast to `void*`.

use super::Rewriter;
use crate::{Error, unsupported};

/// Words that may stand before an expression without being part of it.
const KEYWORDS: &[&str] = &["return", "else", "do", "if", "for", "while", "switch", "constexpr"];

impl Rewriter<'_> {
    /// Rewrites the launch whose `<<<` is at `open` as a call of `cuda_sim::launch`, which `launch.h` explains.
    pub(super) fn launch(&mut self, open: usize) -> Result<(), Error> {
        let tokens = self.tokens;
        let start = self.kernel_start(open).ok_or_else(|| tokens.error(open, "expected a kernel before `<<<`"))?;
        let close = self.chevrons_after(open).ok_or_else(|| tokens.error(open, "expected `>>>(` after this `<<<`"))?;
        let kernel = tokens.joined(start..open);
        let name = kernel.replace('\\', "\\\\").replace('"', "\\\"");
        let refusal = if self.device_only_code.contains(&open) {
            "::cuda_sim::dynamic_parallelism_is_not_simulated(), ".into()
        } else if self.device_code.contains(&open) {
            // Which side calls a `__host__ __device__` function shows only when it runs.
            format!("::cudaSimRefuse(\"{}\", {{}}), ", unsupported::refusal("dynamic parallelism"))
        } else {
            String::new()
        };
        let last = if tokens.before(open) == ">" { tokens.angle_partner(open - 1).unwrap_or(open) } else { open };
        // What is not a kernel's name may still be a pointer to one.
        let check = match self.kernels.contains(tokens.before(last)) {
            true => String::new(),
            false => format!(
                "static_assert(!::std::is_function<decltype({kernel})>::value, \"`{name}` is not a __global__ function\"); "
            ),
        };
        self.insert_before(
            start,
            format!(
                " {refusal}::cuda_sim::launch(\"{name}\", \
                 [&](auto cuda_sim_tag) -> decltype(::cuda_sim::exact(cuda_sim_tag, {kernel})) {{ {check}return {kernel}; }}, \
                 [&](auto&... cuda_sim_arguments) __attribute__((always_inline)) {{ "
            ),
        );
        self.replace(open, "(cuda_sim_arguments...); }, ");
        self.erase(close..close + 2);
        self.replace(close + 2, ")");
        // `NULL` is an integer once it has been passed through a template.
        for index in close + 3..tokens.skip(close + 3) {
            if tokens.text(index) == "__null" {
                self.replace(index, "nullptr");
            }
        }
        Ok(())
    }

    /// The first token of the postfix expression that ends before `end`.
    fn kernel_start(&self, end: usize) -> Option<usize> {
        let tokens = self.tokens;
        let is_operand = |index: usize| tokens.is_name(index) && !KEYWORDS.contains(&tokens.text(index));
        let mut start = end;
        loop {
            let last = start.checked_sub(1)?;
            match tokens.text(last) {
                ">" => start = tokens.angle_partner(last)?,
                "]" => start = tokens.partner(last)?,
                ")" => {
                    start = tokens.partner(last)?;
                    if !is_operand(start.wrapping_sub(1)) && !matches!(tokens.before(start), ">" | "]") {
                        return Some(start);
                    }
                }
                _ if is_operand(last) => {
                    start = last - usize::from(tokens.before(last) == "template");
                    match tokens.before(start) {
                        "." | "->" => start -= 1,
                        "::" if is_operand(start.wrapping_sub(2)) || tokens.before(start - 1) == ">" => start -= 1,
                        "::" => return Some(start - 1),
                        _ => return Some(start),
                    }
                }
                _ => return None,
            }
        }
    }

    /// Where the `>>>` of a launch starts. It is the statement's last `>>>(`: an earlier one closes templates.
    fn chevrons_after(&self, open: usize) -> Option<usize> {
        let tokens = self.tokens;
        let (mut index, mut found) = (open + 1, None);
        while !matches!(tokens.text(index), "" | ";" | ")" | "]" | "}" | "<<<") {
            if [">", ">", ">", "("].iter().zip(index..).all(|(&text, at)| tokens.text(at) == text) {
                found = Some(index);
            }
            index = tokens.skip(index);
        }
        found
    }

    /// A cast to `void*` loses a kernel's parameter types, so the kernel is registered on its way into one.
    pub(super) fn kernel_cast(&mut self, void: usize) {
        let tokens = self.tokens;
        if tokens.text(void + 1) != "*" {
            return;
        }
        let open = void.wrapping_sub(1 + usize::from(tokens.before(void) == "const"));
        let (operand, cast) = match (tokens.text(open), tokens.text(void + 2), tokens.text(void + 3)) {
            ("(", ")", _) => (void + 3, open),
            ("<", ">", "(") if tokens.before(open) == "reinterpret_cast" => (void + 4, open - 1),
            _ => return,
        };
        let mut last = operand;
        while matches!(tokens.text(last), "&" | "(" | "::") || tokens.text(last + 1) == "::" {
            last += 1;
        }
        let name = tokens.text(last);
        let is_launched = tokens.before(cast) == "(" && tokens.before(cast - 1).starts_with("cudaLaunch");
        if (self.kernels.contains(name) || is_launched) && tokens.is_name(last) {
            // `->*` binds just less tightly than a cast, so it can replace one without knowing where the operand ends.
            if tokens.text(open) == "(" {
                self.erase(open..operand);
            }
            self.insert_before(operand, format!(" ::cuda_sim::Named{{\"{name}\"}} ->* "));
        }
    }
}
