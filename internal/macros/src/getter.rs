//! Links a declaration to the C++ that the build step wrote for it.

use cuda_bridge::{Fingerprint, Item};
use proc_macro2::TokenStream;
use quote::quote;

/// An expression for the C function that returns the item's address, or an error if the build step did not check it.
pub(crate) fn import(item: &Item, fingerprint: Fingerprint) -> TokenStream {
    let variable = fingerprint.variable();
    let announced = std::env::var(&variable).unwrap_or_default();
    let (kinds, libraries): (Vec<_>, Vec<_>) =
        announced.split(',').filter_map(|library| library.split_once('=')).unzip();
    let Some(library) = libraries.first() else {
        let message = format!(
            "the build script has not checked `{}` against its C++. Add `cuda-build` to [build-dependencies], and name \
             this file in build.rs:\n    fn main() {{ cuda_build::Build::new().bridge(\"src/this_file.rs\").compile(); }}\n\
             The `kernels!` must be written out in that file, not made by another macro.",
            item.ident
        );
        return syn::Error::new(item.ident.span(), message).into_compile_error();
    };
    let symbol = fingerprint.getter(library);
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
