//! The macros of `cuda-safe`. This crate is internal: use them through that one.
//!
//! The expansion names every type by its full path and keeps its own names out of the author's reach, so that what
//! Rust passes is what the C++ compiler checked.

mod arguments;
mod getter;
mod kernel;
mod module;
mod pod;
mod requires;
mod types;

use cuda_bridge::{Block, Bridge, Fingerprint, Item, Origin, Replay, Variable};
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

/// What `cuda_safe::kernels!` expands to. Its input is the path of that crate, as one token, and then the declarations.
#[proc_macro]
pub fn kernels(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let mut input = input.into_iter();
    let crate_path = TokenStream::from(input.next().into_iter().collect::<proc_macro::TokenStream>());
    let body = TokenStream::from(input.collect::<proc_macro::TokenStream>());
    let definitions = cuda_bridge::definitions_variable(&body);
    let mut outside = Replay::new(&std::env::var(&definitions).unwrap_or_default());
    let mut output = Bridge::parse(body, &mut outside).map_or_else(syn::Error::into_compile_error, expand);
    // Shows compiler caches that the expansion depends on the variable.
    output.extend(quote!(
        const _: ::core::option::Option<&::core::primitive::str> = ::core::option_env!(#definitions);
    ));
    with_crate_path(output, &crate_path).into()
}

fn expand(bridge: Bridge) -> TokenStream {
    let mut output = quote!(__cuda_safe::__bridge::check_with_debug_assertions!(););
    output.extend(bridge.structs.iter().map(types::define_struct));
    output.extend(bridge.enums.iter().map(types::define_enum));
    output.extend(bridge.assumptions.iter().map(types::prove));
    for block in &bridge.blocks {
        if let Origin::Module(item) = &block.origin {
            output.extend(module::expand(block, item));
            continue;
        }
        output.extend(block.variables.iter().map(|declared| variable(block, declared)));
        output.extend(block.kernels.iter().map(|declared| kernel::expand(block, declared)));
    }
    output
}

/// Implements `Pod` for a `#[repr(C)]` or `#[repr(transparent)]` struct that has no padding, and only `Pod` fields.
#[proc_macro_derive(Pod, attributes(bytemuck))]
pub fn derive_pod(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    pod::pod(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Implements `Zeroable` for a struct that has only `Zeroable` fields.
#[proc_macro_derive(Zeroable, attributes(bytemuck))]
pub fn derive_zeroable(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    pod::zeroable(syn::parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Puts `crate_path` in place of each `__cuda_safe`, since the user's manifest may give the crate any name.
fn with_crate_path(tokens: TokenStream, crate_path: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(word) if word == "__cuda_safe" => crate_path.clone(),
        TokenTree::Group(old) => {
            let mut group = Group::new(old.delimiter(), with_crate_path(old.stream(), crate_path));
            group.set_span(old.span());
            TokenTree::Group(group).into()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}

fn variable(block: &Block, variable: &Variable) -> TokenStream {
    let Variable { item: item @ Item { attrs, vis, ident, .. }, ty, mutable } = variable;
    let getter = getter::Announced::read(Fingerprint::of_variable(block, item, ty)).getter(item);
    let (ty, name) = (&ty.rust, ident.to_string());
    quote! {
        #(#attrs)*
        #[allow(non_upper_case_globals)]
        #vis static #ident: __cuda_safe::Symbol<#ty> = {
            let __getter = #getter;
            // SAFETY: the C++ compiler checked the variable's type, and the author declared who writes it.
            unsafe { __cuda_safe::__bridge::symbol(#name, __getter, #mutable) }
        };
    }
}
