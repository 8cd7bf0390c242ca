//! Finds the `kernels!`, the `mod`s and the definitions in one file's tokens, and which of them a `cfg` turns off.

use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Lit, Meta};

use super::cfg;

#[derive(Default)]
pub(super) struct Found {
    pub invocations: Vec<Invocation>,
    pub modules: Vec<Module>,
    /// Those that may be on.
    pub definitions: Vec<Definition>,
}

/// A `kernels!`.
pub(super) struct Invocation {
    pub body: TokenStream,
    /// The inline modules around it, as folders.
    pub within: PathBuf,
    pub is_on: bool,
}

/// A `type` or a `const`, or a `struct` or an `enum` of a `kernels!`.
pub(super) struct Definition {
    pub name: String,
    /// With its attributes, less its doc comments.
    pub tokens: TokenStream,
    pub within: PathBuf,
}

/// A `mod name;`.
pub(super) struct Module {
    /// The inline modules around it, as folders.
    pub within: PathBuf,
    pub name: String,
    /// Its `#[path]`.
    pub path: Option<String>,
    pub is_on: bool,
}

pub(super) fn find(tokens: TokenStream, simulated: bool) -> Found {
    let mut found = Found::default();
    found.walk(tokens, Path::new(""), true, simulated, false);
    found
}

impl Found {
    fn walk(&mut self, tokens: TokenStream, within: &Path, mut scope_is_on: bool, simulated: bool, is_bridged: bool) {
        use TokenTree::{Group, Ident, Punct};

        let tokens: Vec<_> = tokens.into_iter().collect();
        // What the attributes of the current item say. An item is taken to end at the first `;`, `,` or `}`. That may be
        // too early, which at worst compiles a file that is off.
        let (mut item_is_on, mut path, mut start) = (true, None, 0);
        for (index, token) in tokens.iter().enumerate() {
            let is_on = scope_is_on && item_is_on;
            match &tokens[..=index] {
                [.., Punct(hash), Group(attribute)] if hash.as_char() == '#' => {
                    let Ok(meta) = syn::parse2(attribute.stream()) else { continue };
                    item_is_on &= cfg::may_be_on(&meta, simulated);
                    path = path_in(&meta).or(path);
                }
                [.., Punct(hash), Punct(bang), Group(attribute)] if (hash.as_char(), bang.as_char()) == ('#', '!') => {
                    scope_is_on &=
                        syn::parse2(attribute.stream()).map_or(true, |meta| cfg::may_be_on(&meta, simulated));
                    start = index + 1;
                }
                [.., Ident(name), Punct(bang), Group(body)] if name == "kernels" && bang.as_char() == '!' => {
                    self.invocations.push(Invocation { body: body.stream(), within: within.to_owned(), is_on });
                    self.walk(body.stream(), within, is_on, simulated, true);
                }
                [.., Ident(word), Ident(name)] if is_on && is_definition(word, is_bridged, tokens.get(index + 1)) => {
                    let is_last =
                        |token: &TokenTree| if is_bridged { is_braced(token) } else { token.to_string() == ";" };
                    let end = tokens[index..].iter().position(is_last).map_or(tokens.len(), |last| index + last + 1);
                    let tokens = without_docs(tokens[start..end].iter().cloned().collect());
                    self.definitions.push(Definition {
                        name: name.unraw().to_string(),
                        tokens,
                        within: within.to_owned(),
                    });
                }
                [.., Ident(word), Ident(name), Punct(end)] if word == "mod" && end.as_char() == ';' => {
                    let name = name.unraw().to_string();
                    self.modules.push(Module { within: within.to_owned(), name, path: path.take(), is_on });
                }
                [.., Ident(word), Ident(name), Group(body)] if word == "mod" => {
                    let folder = path.take().unwrap_or_else(|| name.unraw().to_string());
                    self.walk(body.stream(), &within.join(folder), is_on, simulated, is_bridged);
                }
                [.., Group(group)] => {
                    let outer = self.definitions.len();
                    self.walk(group.stream(), within, is_on, simulated, is_bridged);
                    // An associated type or constant has no name of its own in the module.
                    if tokens[start..index]
                        .iter()
                        .any(|token| matches!(token, Ident(word) if word == "impl" || word == "trait"))
                    {
                        self.definitions.truncate(outer);
                    }
                }
                _ => {}
            }
            let ends = matches!(token, Punct(end) if ";,".contains(end.as_char()));
            if ends || is_braced(token) {
                (item_is_on, path, start) = (true, None, index + 1);
            }
        }
    }
}

fn is_braced(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
}

/// Whether `word`, a name and `next` start a definition that a declaration can use.
fn is_definition(word: &syn::Ident, is_bridged: bool, next: Option<&TokenTree>) -> bool {
    let is_next = |sign: char| matches!(next, Some(TokenTree::Punct(next)) if next.as_char() == sign);
    if is_bridged {
        word == "struct" || word == "enum"
    } else {
        word == "type" && is_next('=') || word == "const" && is_next(':')
    }
}

/// The definitions travel in a variable of the environment, which holds a line of limited length.
fn without_docs(tokens: TokenStream) -> TokenStream {
    let mut kept: Vec<TokenTree> = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(group)
                if group.stream().into_iter().next().is_some_and(|first| first.to_string() == "doc")
                    && kept.pop_if(|hash| hash.to_string() == "#").is_some() => {}
            TokenTree::Group(group) => {
                kept.push(proc_macro2::Group::new(group.delimiter(), without_docs(group.stream())).into())
            }
            other => kept.push(other),
        }
    }
    kept.into_iter().collect()
}

fn path_in(attribute: &Meta) -> Option<String> {
    match &attribute.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
