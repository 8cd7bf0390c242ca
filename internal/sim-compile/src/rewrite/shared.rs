//! `__shared__` variables: their references, and the notes from which a kernel's static shared memory is counted.

use super::Rewriter;
use super::variables::{Declaration, note, outer_note};

impl Rewriter<'_> {
    pub(super) fn shared(&mut self, declaration: &Declaration, is_dynamic: bool) {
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

    /// Notes which `__shared__` variables from outside a function it uses, since they count against its kernel's limit.
    pub(super) fn note_outer_shared(&mut self, parameters: usize, open: usize, close: usize) {
        let tokens = self.tokens;
        let mut notes = String::new();
        for (&name, variable) in &self.outer_shared {
            let is_mention = |&at: &usize| tokens.text(at) == name && !matches!(tokens.before(at), "." | "->");
            let mentions: Vec<_> = (parameters..close).filter(is_mention).collect();
            if !mentions.is_empty() && !mentions.iter().any(|&at| at < open || self.is_declared(at)) {
                notes += &format!(" __asm__ volatile(\"/* cuda-sim uses {variable} */\");");
            }
        }
        self.insert_after(open, notes);
    }
}
