//! `__shared__`, `__device__`, `__constant__` and `__managed__` variables.
//!
//! Each becomes a thread-local reference to memory that the runtime owns. A host thread serves one device and runs
//! one block at a time, so each block has its own shared variables and each device its own copy of the others.
//! The declaration itself stays, under another name, so its type is never parsed.

use super::Rewriter;
use crate::{Error, unsupported};
use std::ops::Range;

const QUALIFIERS: &[&str] = &["__device__", "__shared__", "__constant__", "__managed__"];

pub(super) struct Declaration {
    /// The tokens before the first name.
    pub specifiers: Range<usize>,
    pub names: Vec<usize>,
    has_initializer: bool,
    pub semicolon: usize,
}

/// A statement that leaves a variable's size in the assembly, for `kernel_table.rs`.
pub(super) fn note(kind: &str, variable: usize, sized: &str) -> String {
    format!(" __asm__ volatile(\"/* cuda-sim {kind} {variable} %c0 */\" :: \"i\"(sizeof({sized})));")
}

/// The same as a declaration, for outside functions.
pub(super) fn outer_note(kind: &str, variable: usize, sized: &str) -> String {
    format!(" __attribute__((used)) static void cuda_sim_note_{variable}() {{{} }}", note(kind, variable, sized))
}

impl Rewriter<'_> {
    /// Rewrites the declaration that has a qualifier at `index`, and says whether it declares variables.
    pub(super) fn variable(&mut self, index: usize) -> Result<bool, Error> {
        let tokens = self.tokens;
        let start = self.declaration_start(index);
        let is_lambda = tokens.before(start) == "]" || tokens.text(index + 1) == "(";
        let Some(declaration) = self.declaration(start).filter(|_| !is_lambda && tokens.text(index) != "__global__")
        else {
            return match tokens.text(index) {
                "__device__" | "__global__" | "static" => Ok(false),
                qualifier => Err(tokens.error(index, &format!("expected a named variable after `{qualifier}`"))),
            };
        };
        let specifiers = declaration.specifiers.clone();
        self.done = specifiers.end;
        let is_template = tokens.before(start) == ">";
        // Only the type of a shared variable's declaration is needed, and a template cannot be a `typedef`.
        let no_storage = if is_template { "extern" } else { "typedef" };
        for at in specifiers.clone().filter(|&at| QUALIFIERS.contains(&tokens.text(at))) {
            self.replace(at, if tokens.text(at) == "__shared__" { no_storage } else { " " });
        }
        let outermost = std::iter::successors(Some(start), |&at| Some(tokens.skip_specifier(at)));
        let words: Vec<_> = outermost.take_while(|&at| at < specifiers.end).map(|at| tokens.text(at)).collect();
        let after_last_star = words.rsplit(|&word| word == "*").next().unwrap_or(&[]);
        let is_definition = !words.contains(&"extern") || declaration.has_initializer;
        if words.contains(&"__shared__") {
            self.shared(&declaration, words.contains(&"extern"));
        } else if after_last_star.contains(&"const") || words.contains(&"constexpr") {
            // A constant is the same on every device, and may be needed in constant expressions.
        } else if is_template {
            return Err(tokens.error(index, &unsupported::needs_ptx("device variable templates")));
        } else {
            self.global(&declaration, &words, is_definition);
        }
        if words.contains(&"__constant__") && is_definition && !is_template && tokens.is_outside_functions(start) {
            for &at in &declaration.names {
                self.insert_after(declaration.semicolon, outer_note("constant", at, tokens.text(at)));
            }
        }
        Ok(true)
    }

    fn global(&mut self, declaration: &Declaration, words: &[&str], is_definition: bool) {
        let is_local = self.device_code.contains(&declaration.semicolon);
        let storage = match ["static", "inline"].into_iter().find(|word| words.contains(word)) {
            _ if !is_definition => "extern",
            None if is_local => "static",
            storage => storage.unwrap_or(""),
        };
        let is_managed = words.contains(&"__managed__");
        for &at in &declaration.names {
            let name = self.tokens.text(at);
            let image = format!("cuda_sim_image_{name}");
            let value = format!(" = ::cuda_sim::variable({image}, \"{name}\", {is_managed})");
            let value = if is_definition { &value } else { "" };
            let reference = format!(" {storage} thread_local decltype({image})& {name}{value};");
            self.insert_after(declaration.semicolon, reference);
            self.replace(at, image);
        }
    }

    /// The first specifier of the declaration that `index` is in, after any `template<…>`.
    pub(super) fn declaration_start(&self, index: usize) -> usize {
        let tokens = self.tokens;
        let mut start = index;
        loop {
            let last = start.wrapping_sub(1);
            start = match (tokens.text(last), tokens.partner(last)) {
                (")", Some(open)) if tokens.is_attribute(open.wrapping_sub(1)) => open.wrapping_sub(1),
                (">", _) => match tokens.angle_partner(last) {
                    Some(open) if tokens.before(open) != "template" => open,
                    _ => return start,
                },
                ("::" | "*" | "\"C\"", _) => last,
                _ if tokens.is_name(last) => last,
                _ => return start,
            };
        }
    }

    /// Finds the names in a declaration of variables. A function gives `None`.
    fn declaration(&self, start: usize) -> Option<Declaration> {
        let tokens = self.tokens;
        let (mut names, mut name, mut at) = (Vec::new(), None, start);
        let (mut in_class_head, mut is_named, mut has_initializer) = (false, false, false);
        loop {
            match tokens.text(at) {
                "" | ")" | "]" | "}" | "operator" => return None,
                end @ ("," | ";") => {
                    names.push(name.take()?);
                    is_named = false;
                    if end == ";" {
                        let specifiers = start..names[0];
                        return Some(Declaration { specifiers, names, has_initializer, semicolon: at });
                    }
                }
                _ if is_named && tokens.text(at) != "=" => {}
                _ if tokens.is_attribute(at) => {}
                "struct" | "union" | "class" | "enum" => in_class_head = true,
                "{" if in_class_head => (in_class_head, name) = (false, None),
                "=" | "{" => (is_named, has_initializer) = (true, true),
                "[" => is_named = true,
                "(" if tokens.text(at + 1) == "*" => {
                    name =
                        (at + 1..).find(|&at| !matches!(tokens.text(at), "*" | "const" | "volatile" | "__restrict__"));
                    name.filter(|&name| tokens.is_name(name) && tokens.text(name + 1) != "(")?;
                    is_named = true;
                }
                "(" => return None,
                word if tokens.is_name(at) && !QUALIFIERS.contains(&word) => name = Some(at),
                _ => {}
            }
            at = tokens.skip_specifier(at);
        }
    }
}
