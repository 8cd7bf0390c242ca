//! Finds the aliases, constants, structs and enums that a `kernels!` names and does not define, and hands them to the macro.
//!
//! Imports are not followed. A name goes to the nearest definition that has it, and rustc proves that guess afterwards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cuda_bridge::{Bridge, Outside};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;

use super::items::Invocation;
use super::modules;
use crate::context::Context;
use crate::{Error, Result};

/// A file, and the inline modules in it as folders.
type Place<'a> = (&'a Path, PathBuf);

/// The definitions in the bridged files, which are read when the first is needed.
pub(super) struct Package<'a> {
    context: &'a Context,
    files: &'a [PathBuf],
    definitions: Option<BTreeMap<String, Vec<(Place<'a>, syn::Item)>>>,
    /// Where the `kernels!` that is being read is, and then each definition that its latest search went through.
    places: Vec<Place<'a>>,
    /// What its searches have given, as Rust source.
    found: String,
}

impl<'a> Package<'a> {
    pub fn new(context: &'a Context, files: &'a [PathBuf]) -> Self {
        Self { context, files, definitions: None, places: Vec::new(), found: String::new() }
    }

    /// Reads a `kernels!` of `file`. It gives `None` for a mistake that the macro will report.
    pub fn parse(&mut self, file: &'a Path, Invocation { body, within, .. }: Invocation) -> Result<Option<Bridge>> {
        static ANNOUNCED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
        (self.places, self.found) = (vec![(file, within)], String::new());
        let (variable, bridge) = (cuda_bridge::definitions_variable(&body), Bridge::parse(body, self).ok());
        let mut announced = ANNOUNCED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if *announced.entry(variable.clone()).or_insert_with(|| self.found.clone()) != self.found {
            return Err(Error(format!(
                "{}: another `kernels!` has the same text as this one, and its names mean other things there.\n  \
                 Give those different names, or declare the kernels once, with generic parameters.",
                self.context.short(file)
            )));
        }
        if !self.found.is_empty() {
            println!("cargo::rustc-env={variable}={}", self.found.replace(['\n', '\r'], " "));
        }
        Ok(bridge)
    }

    fn read(&self) -> BTreeMap<String, Vec<(Place<'a>, syn::Item)>> {
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in self.files {
            for definition in super::read(self.context, file).ok().flatten().unwrap_or_default().definitions {
                use syn::Item::{Const, Enum, Struct, Type};
                if let Ok(item @ (Const(_) | Enum(_) | Struct(_) | Type(_))) = syn::parse2(definition.tokens) {
                    all.entry(definition.name).or_default().push(((&**file, definition.within), item));
                }
            }
        }
        all
    }

    fn search(&mut self, path: &syn::Path) -> std::result::Result<(Place<'a>, syn::Item), String> {
        let mut words = path.segments.iter().rev().map(|segment| segment.ident.unraw().to_string());
        let (name, module) = (words.next().unwrap_or_default(), words.next());
        if self.definitions.is_none() {
            self.definitions = Some(self.read());
        }
        let named = self.definitions.iter().filter_map(|all| all.get(&name)).flatten();
        let mut found: Vec<_> =
            named.filter(|((file, _), _)| !modules::is_off(self.context, file, self.files)).collect();
        let from = &self.places[self.places.len() - 1];
        let distance = |(place, _): &&(Place<'_>, syn::Item)| {
            let shared = full_path(place).iter().zip(&full_path(from)).take_while(|(a, b)| a == b).count();
            let is_named = match module.as_deref() {
                None | Some("self") => place == from,
                Some("super") => full_path(from).parent() == Some(&full_path(place)),
                Some("crate") => {
                    place.1.as_os_str().is_empty() && ["lib.rs", "main.rs"].iter().any(|root| place.0.ends_with(root))
                }
                Some(module) => full_path(place).ends_with(module),
            };
            (!is_named, usize::MAX - shared)
        };
        let nearest = found.iter().map(distance).min();
        found.retain(|definition| Some(distance(definition)) == nearest);
        found.dedup_by_key(|(_, item)| item.to_token_stream().to_string());
        match found[..] {
            [only] => Ok(only.clone()),
            [] => Err(
                "the bridged files have no `type` or `const` of that name, and none of their `kernels!` has such a \
                       `struct` or `enum`. Declare it there, or `bridge` its folder in build.rs. A `use … as` is not \
                       followed: write the first name"
                    .into(),
            ),
            [((one, _), _), ((other, _), _), ..] => Err(format!(
                "it is defined in {} and again in {}. Write it with its module, like `types::{name}`, or rename one",
                self.context.short(one),
                self.context.short(other)
            )),
        }
    }
}

/// The place as the path of its module, as far as the file's name shows that.
fn full_path((file, within): &Place<'_>) -> PathBuf {
    let is_folder = ["mod.rs", "lib.rs", "main.rs"].iter().any(|name| file.ends_with(name));
    if is_folder { file.with_file_name("") } else { file.with_extension("") }.join(within)
}

impl Outside for Package<'_> {
    fn find(&mut self, chain: &[syn::Path]) -> std::result::Result<syn::Item, String> {
        self.places.truncate(chain.len());
        let outcome = self.search(&chain[chain.len() - 1]).map(|(place, item)| {
            self.places.push(place);
            item
        });
        let text = outcome.as_ref().map_or_else(|why| quote!(compile_error!(#why);), ToTokens::to_token_stream);
        self.found += &format!("{text} ");
        outcome
    }
}
