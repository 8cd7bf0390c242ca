//! Turns a `requires` into a check whose arithmetic is exact, and cannot panic.

mod names;
mod rewrite;

use cuda_bridge::{Kernel, Parameter, Passing, Requirement};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Lifetime;
use syn::visit_mut::VisitMut;

use crate::kernel::private;
use rewrite::Rewriter;

/// The condition as its author wrote it, on one line.
pub(crate) fn text(requirement: &Requirement) -> String {
    let written = requirement.span.source_text();
    let inner = written.as_deref().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    let text = inner.map_or_else(|| requirement.condition.to_token_stream().to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A statement that returns an error unless the requirement holds for the launch in the variable `shape`.
pub(crate) fn check(kernel: &Kernel, requirement: &Requirement, shape: &Ident) -> TokenStream {
    let (exact, holds) = (private("__exact"), private("__holds"));
    let mut condition = requirement.condition.clone();
    let label = Lifetime::new("'__condition", Span::mixed_site());
    Rewriter { exact: exact.clone(), leave: quote!(break #label false) }.visit_expr_mut(&mut condition);

    let words = words(requirement.condition.to_token_stream());
    let used: Vec<_> = kernel.parameters.iter().filter(|parameter| words.contains(&parameter.ident)).collect();
    // A parameter named `launch` hides the shape.
    let launch = words.iter().find(|word| *word == "launch" && used.iter().all(|parameter| parameter.ident != **word));
    let launch = launch.map(|word| quote!(#[allow(unused_variables)] let #word = #shape;));
    let lent = used.iter().filter_map(|Parameter { ident, passing, .. }| match passing {
        Passing::Slice { optional: true } => Some(quote!(#[allow(unused_variables)] let #ident = #ident.as_ref();)),
        _ => None,
    });
    let values = used.iter().map(|Parameter { ident, passing, .. }| {
        let (name, length, view) = (ident.to_string(), format!("{ident}.len()"), private("__view"));
        match passing {
            Passing::Slice { optional: true } => quote!((#length, &#ident.as_ref().map(|#view| #view.len()))),
            Passing::Slice { optional: false } => quote!((#length, &#ident.len())),
            _ => quote!((#name, &#ident)),
        }
    });
    let (name, text) = (kernel.item.ident.to_string(), text(requirement));
    let overflowed = format!("{text}, with no overflow, division by zero or other operation that has no exact result");
    let rounded = format!("{text}, with no float that is rounded");
    quote! {
        let #exact = __cuda_safe::__bridge::Exact::new();
        #[allow(unused_parens, unused_labels)]
        #[deny(overflowing_literals)]
        let #holds: ::core::primitive::bool = #label: { #launch #(#lent)* #condition };
        if !#holds || #exact.failed() {
            let __text = #exact.choose([#text, #overflowed, #rounded]);
            return ::core::result::Result::Err(__cuda_safe::__bridge::unmet(#name, __text, &#shape, &[#(#values),*]));
        }
    }
}

fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| if let TokenTree::Group(group) = token { leaves(group.stream()) } else { vec![token] };
    tokens.into_iter().flat_map(flatten).collect()
}

fn words(tokens: TokenStream) -> Vec<Ident> {
    leaves(tokens)
        .into_iter()
        .filter_map(|token| if let TokenTree::Ident(word) = token { Some(word) } else { None })
        .collect()
}
