//! Finds the `kernels!` and the `mod`s in one file's tokens, and which of them a `cfg` turns off.

use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Lit, Meta};

use super::cfg;

#[derive(Default)]
pub(super) struct Found {
    /// The body of each `kernels!`, and whether it may be on.
    pub invocations: Vec<(TokenStream, bool)>,
    pub modules: Vec<Module>,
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
    found.walk(tokens, Path::new(""), true, simulated);
    found
}

impl Found {
    fn walk(&mut self, tokens: TokenStream, within: &Path, mut scope_is_on: bool, simulated: bool) {
        use TokenTree::{Group, Ident, Punct};

        let tokens: Vec<_> = tokens.into_iter().collect();
        // What the attributes of the current item say. An item is taken to end at the first `;`, `,` or `}`. That may be
        // too early, which at worst compiles a file that is off.
        let (mut item_is_on, mut path) = (true, None);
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
                }
                [.., Ident(name), Punct(bang), Group(body)] if name == "kernels" && bang.as_char() == '!' => {
                    self.invocations.push((body.stream(), is_on));
                }
                [.., Ident(word), Ident(name), Punct(end)] if word == "mod" && end.as_char() == ';' => {
                    let name = name.unraw().to_string();
                    self.modules.push(Module { within: within.to_owned(), name, path: path.take(), is_on });
                }
                [.., Ident(word), Ident(name), Group(body)] if word == "mod" => {
                    let folder = path.take().unwrap_or_else(|| name.unraw().to_string());
                    self.walk(body.stream(), &within.join(folder), is_on, simulated);
                }
                [.., Group(group)] => self.walk(group.stream(), within, is_on, simulated),
                _ => {}
            }
            let ends = matches!(token, Punct(end) if ";,".contains(end.as_char()));
            if ends || matches!(token, Group(body) if body.delimiter() == Delimiter::Brace) {
                (item_is_on, path) = (true, None);
            }
        }
    }
}

fn path_in(attribute: &Meta) -> Option<String> {
    match &attribute.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
