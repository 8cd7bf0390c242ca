//! Imports point down: a top-level module names only the modules listed before it. `docs/architecture.md` has the map.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[test]
fn cuda_safe_imports_point_down() {
    let core = ["vector", "base", "runtime", "view", "stream", "transfer", "buffer"];
    let features = ["kernel", "module", "graph", "pipeline", "interop", "profile", "report"];
    assert_layered("cuda-safe/src", &[&core[..], &features].concat());
}

#[test]
fn cuda_sim_imports_point_down() {
    assert_layered("cuda-sim/src", &["base", "memory", "check", "device", "host", "api"]);
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source = "use crate::{a::{X, y}, b}; use super::sibling; use super::super::c::Z; /// [`crate::doc`]
        pub(crate) fn f() { m!($crate::d::g(), crate::Root) } mod tests { use super::super::*; use super::super::super::e; }";
    assert_eq!(named_at_root(source.parse().unwrap(), 2), ["a", "b", "c", "d", "Root", "e"]);
}

fn assert_layered(source: &str, layers: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(source);
    let mut wrong = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let module = path.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<_> = module.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        if ["lib", "main"].contains(&module[0]) {
            continue;
        }
        let own = layers.iter().position(|&layer| layer == module[0]);
        let allowed = &layers[..=own.unwrap_or_else(|| panic!("{} is in no layer", path.display()))];
        // A name that lib.rs re-exports is refused too, since it hides its layer.
        let named = named_at_root(fs::read_to_string(&path).unwrap().parse().unwrap(), module.len());
        let upward = named.iter().filter(|name| !allowed.contains(&name.as_str()));
        wrong.extend(upward.map(|name| format!("{} names crate::{name}", path.display())));
    }
    assert!(wrong.is_empty(), "these imports do not point to a lower layer:\n{}", wrong.join("\n"));
}

/// The items of the crate's root that paths in `code` start with. `code` lies `depth` modules below the root.
fn named_at_root(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |at: usize, word: &str| tokens.get(at).is_some_and(|token| token.to_string() == word);
    let (mut named, mut climbed) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                let is_module = group.delimiter() == Delimiter::Brace && at >= 2 && is(at - 2, "mod");
                named.extend(named_at_root(group.stream(), depth + usize::from(is_module)));
            }
            TokenTree::Ident(word) => {
                climbed = if word == "super" { climbed + 1 } else { 0 };
                if (word == "crate" || climbed == depth) && is(at + 1, ":") {
                    named.extend(first_words(&tokens[at + 3]));
                }
            }
            _ => {}
        }
    }
    named
}

/// The first word of a path, or of each path in a list such as `{a::b, c}`.
fn first_words(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = token else { return vec![token.to_string()] };
    let tokens: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
    tokens.split(|token| token == ",").filter_map(|path| path.first().cloned()).collect()
}
