//! `__shared__`, `__device__`, `__constant__` and `__managed__` variables.
//!
//! Each becomes a thread-local reference to memory that the runtime owns. A host thread serves one device and runs
//! one block at a time, so each block has its own shared variables and each device its own copy of the others.
//! The declaration itself stays, under another name, so its type is never parsed.

use super::Rewriter;
use crate::{Error, unsupported};
use std::ops::Range;

const QUALIFIERS: &[&str] = &["__device__", "__shared__", "__constant__", "__managed__"];

struct Declaration {
    /// The tokens before the first name.
    specifiers: Range<usize>,
    names: Vec<usize>,
    has_initializer: bool,
    semicolon: usize,
}

/// A statement that leaves a variable's size in the assembly, for `facts.rs`.
fn note(kind: &str, variable: usize, sized: &str) -> String {
    format!(" __asm__ volatile(\"/* cuda-sim {kind} {variable} %c0 */\" :: \"i\"(sizeof({sized})));")
}

/// The same as a declaration, for outside functions.
fn outer_note(kind: &str, variable: usize, sized: &str) -> String {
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
            return Err(tokens.error(index, &unsupported::refusal("device variable templates")));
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

    fn shared(&mut self, declaration: &Declaration, is_dynamic: bool) {
        let (tokens, start) = (self.tokens, declaration.specifiers.start);
        // The runtime aligns every variable to a page. An attribute in a class's head or after its body is the class's.
        let (mut at, mut is_of_class) = (start, false);
        while at < declaration.semicolon {
            let next = tokens.skip_specifier(at);
            match tokens.text(at) {
                "struct" | "union" | "class" | "{" => is_of_class = true,
                "__attribute__" if is_of_class => {}
                "alignas" if is_of_class && tokens.before(at) != "}" => {}
                "static" | "extern" | "\"C\"" | "alignas" | "__attribute__" => self.erase(at..next),
                _ => is_of_class = false,
            }
            at = next;
        }
        let template = self.template_head(start);
        for &at in &declaration.names {
            let name = tokens.text(at);
            let alias = format!("cuda_sim_type_{name}");
            let ty = template
                .as_ref()
                .map_or_else(|| alias.clone(), |(_, arguments)| format!("decltype({alias}<{arguments}>)"));
            let memory = if is_dynamic {
                "cudaSimDynamicShared()".into()
            } else {
                format!("cudaSimShared(sizeof({ty}), \"{name}\")")
            };
            let mut text = format!(" static thread_local {ty}& {name} = *static_cast<{ty}*>(::{memory});");
            if !is_dynamic && template.is_none() && tokens.is_outside_functions(start) {
                self.outer_shared.insert(name, at);
                text += &outer_note("outer", at, &ty);
            } else if !is_dynamic {
                text += &note("shared", at, &ty);
            }
            // g++ does not initialise a thread-local variable template, so it becomes a function, and each use a call.
            if let Some((head, _)) = &template {
                self.shared_templates.insert(name);
                text = format!(" {head} static {ty}& {name}() {{{text} return {name}; }}");
            }
            self.replace(at, alias);
            self.insert_after(declaration.semicolon, text);
        }
    }

    /// Rewrites a use of a `__shared__` variable template, whose name is at `index`.
    pub(super) fn shared_instance(&mut self, index: usize) {
        let tokens = self.tokens;
        if let Some(close) = tokens.angle_partner(index + 1).filter(|_| !matches!(tokens.before(index), "." | "->")) {
            self.insert_after(close, "()");
        }
    }

    /// The `template<…>` before the declaration at `start`, and its parameters as a list of arguments.
    fn template_head(&self, start: usize) -> Option<(String, String)> {
        let tokens = self.tokens;
        let close = start.checked_sub(1).filter(|&close| tokens.text(close) == ">")?;
        let open = tokens.angle_partner(close)?;
        let (mut arguments, mut first, mut at) = (Vec::new(), open + 1, open + 1);
        while at <= close {
            if at == close || tokens.text(at) == "," {
                let name = (first..at).find(|&at| tokens.text(at) == "=").unwrap_or(at) - 1;
                arguments.push(format!("{}{}", tokens.text(name), if tokens.before(name) == "." { "..." } else { "" }));
                first = at + 1;
            }
            at = tokens.skip_specifier(at);
        }
        Some((format!("template {}", tokens.joined(open..start)), arguments.join(", ")))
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
            self.insert_after(
                declaration.semicolon,
                format!(" {storage} thread_local decltype({image})& {name}{value};"),
            );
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
                        return Some(Declaration {
                            specifiers: start..names[0],
                            names,
                            has_initializer,
                            semicolon: at,
                        });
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
