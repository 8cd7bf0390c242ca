//! Turns a `requires` or a `launch` into code whose arithmetic is exact, and cannot panic.

mod names;
mod rewrite;

use cuda_bridge::{Formula, Kernel, Measure, Parameter, Passing};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Lifetime;
use syn::visit_mut::VisitMut;

use crate::kernel::private;
use rewrite::Rewriter;

/// The expression as its author wrote it, on one line.
pub(crate) fn text(formula: &Formula) -> String {
    let written = formula.span.source_text();
    let inner = written.as_deref().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    let text = inner.map_or_else(|| formula.expression.to_token_stream().to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A statement that returns an error unless the requirement holds, for the launch in the variable `shape` if any.
pub(crate) fn check(kernel: &Kernel, requirement: &Formula, shape: Option<&Ident>) -> TokenStream {
    let (value, error) = evaluate(kernel, requirement, shape, &format!("`{}`", text(requirement)));
    let exact = private("__exact");
    quote! {
        let #exact = __cuda_safe::__bridge::Exact::new();
        let ::core::option::Option::Some(true) = #value else { return ::core::result::Result::Err(#error) };
    }
}

/// A statement that puts the kernel's own shape in the variable `shape`.
pub(crate) fn shape(kernel: &Kernel, formula: &Formula, shape: &Ident) -> TokenStream {
    let (value, error) = evaluate(kernel, formula, None, &format!("the shape `{}`", text(formula)));
    let exact = private("__exact");
    quote! {
        let #exact = __cuda_safe::__bridge::Exact::new();
        let ::core::option::Option::Some(#shape): ::core::option::Option<__cuda_safe::Launch> = #value else {
            return ::core::result::Result::Err(#error);
        };
    }
}

/// An expression for the formula's value, which is `None` if it is not exact, and one for the error that shows `text`.
fn evaluate(kernel: &Kernel, formula: &Formula, shape: Option<&Ident>, text: &str) -> (TokenStream, TokenStream) {
    let (exact, value) = (private("__exact"), private("__value"));
    let mut expression = formula.expression.clone();
    let label = Lifetime::new("'__formula", Span::mixed_site());
    let leave = quote!(break #label ::core::option::Option::None);
    Rewriter { exact: exact.clone(), leave }.visit_expr_mut(&mut expression);

    let words = words(formula.expression.to_token_stream());
    let is_used = |parameter: &&Parameter| {
        words.contains(&parameter.ident)
            && !matches!(parameter.passing, Passing::Stream | Passing::Measured(Measure::Lens, _))
    };
    let used: Vec<_> = kernel.parameters().iter().filter(is_used).collect();
    // A parameter named `launch` hides the shape.
    let launch = words.iter().find(|word| *word == "launch" && used.iter().all(|parameter| parameter.ident != **word));
    let launch = launch.zip(shape).map(|(word, shape)| quote!(#[allow(unused_variables)] let #word = #shape;));
    let lent = used.iter().filter_map(|Parameter { ident, passing, .. }| match passing {
        Passing::Slice { optional: true, .. } => Some(quote!(#[allow(unused_variables)] let #ident = #ident.as_ref();)),
        _ => None,
    });
    let values = used.iter().map(|Parameter { ident, passing, .. }| {
        let (name, length, view) = (ident.to_string(), format!("{ident}.len()"), private("__view"));
        match passing {
            Passing::Slice { optional: true, .. } => quote!((#length, &#ident.as_ref().map(|#view| #view.len()))),
            Passing::Slice { .. } => quote!((#length, &#ident.len())),
            Passing::Slices => {
                let lengths = format!("the lengths of {ident}");
                quote!((#lengths, &#ident.iter().map(|#view| #view.len()).collect::<::std::vec::Vec<_>>()))
            }
            _ => quote!((#name, &#ident)),
        }
    });
    let name = kernel.item.ident.to_string();
    let overflowed = format!("{text}, with no overflow, division by zero or other operation that has no exact result");
    let rounded = format!("{text}, with no float that is rounded");
    let shape =
        shape.map_or(quote!(::core::option::Option::None), |shape| quote!(::core::option::Option::Some(&#shape)));
    let value = quote!(({
        #[allow(unused_parens, unused_labels)]
        #[deny(overflowing_literals)]
        let #value = #label: { #launch #(#lent)* ::core::option::Option::Some(#expression) };
        if #exact.failed() { ::core::option::Option::None } else { #value }
    }));
    (
        value,
        quote!(__cuda_safe::__bridge::unmet(#name, #exact.choose([#text, #overflowed, #rounded]), #shape, &[#(#values),*])),
    )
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
