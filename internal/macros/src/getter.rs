//! Links a declaration to the C++ that the build step wrote for it.

use cuda_bridge::{Fingerprint, Item};
use proc_macro2::TokenStream;
use quote::quote;

/// What the build step said about one declaration. [`Fingerprint::variable`] has the format.
pub(crate) struct Announced {
    fingerprint: Fingerprint,
    /// Present if the declaration is guarded.
    guard: Option<String>,
    /// The kind and the name of each.
    libraries: Vec<(String, String)>,
}

impl Announced {
    pub fn read(fingerprint: Fingerprint) -> Self {
        let text = std::env::var(fingerprint.variable()).unwrap_or_default();
        let entries =
            text.split(',').filter_map(|entry| entry.split_once('=')).map(|(kind, name)| (kind.into(), name.into()));
        let (mut guard, libraries): (Vec<(String, String)>, _) = entries.partition(|(kind, _)| kind == "guard");
        Self { fingerprint, guard: guard.pop().map(|(_, prefix)| prefix), libraries }
    }

    pub fn is_guarded(&self) -> bool {
        self.guard.is_some()
    }

    fn rewritten(&self) -> Option<&str> {
        self.guard.as_deref().filter(|prefix| !prefix.is_empty())
    }

    /// An expression for the C function that returns the item's address, or an error if the build step did not check it.
    pub fn getter(&self, item: &Item) -> TokenStream {
        let Some((_, library)) = self.libraries.first() else {
            let message = format!(
                "the build script has not checked `{}` against its C++. Add `cuda-build` to [build-dependencies], and name \
                 this file in build.rs:\n    fn main() {{ cuda_build::Build::new().bridge(\"src/this_file.rs\").compile(); }}\n\
                 The `kernels!` must be written out in that file, not made by another macro.",
                item.ident
            );
            return syn::Error::new(item.ident.span(), message).into_compile_error();
        };
        self.import(&self.fingerprint.getter(self.rewritten().unwrap_or(library)))
    }

    /// An expression for the C function that returns the table of sites, if the kernel was rewritten.
    pub fn sites_getter(&self) -> Option<TokenStream> {
        self.rewritten().map(|prefix| self.import(&self.fingerprint.sites_getter(prefix)))
    }

    fn import(&self, symbol: &str) -> TokenStream {
        let (variable, (kinds, libraries)): (_, (Vec<_>, Vec<_>)) =
            (self.fingerprint.variable(), self.libraries.iter().cloned().unzip());
        // Cargo gives a build script's libraries to the package's library alone, so examples and tests ask for their own.
        quote! {{
            #(#[link(name = #libraries, kind = #kinds)])*
            unsafe extern "C" {
                #[link_name = #symbol]
                fn __cuda_safe_getter() -> *const ::core::ffi::c_void;
            }
            // Shows compiler caches that the expansion depends on the variable.
            const _: &::core::primitive::str = ::core::env!(#variable);
            __cuda_safe_getter
        }}
    }
}
