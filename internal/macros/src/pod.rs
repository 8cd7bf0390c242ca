//! Derives bytemuck's `Pod` and `Zeroable` in a crate that knows them only through cuda-safe.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Fields, Ident, LitStr, Meta, Path, Result, Token};

pub(crate) fn zeroable(input: DeriveInput) -> Result<TokenStream> {
    implement(&input, "Zeroable")
}

pub(crate) fn pod(input: DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let mut reprs = Vec::new();
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("repr")) {
        reprs.extend(attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    let has = |name: &str| reprs.iter().any(|repr| matches!(repr, Meta::Path(path) if path.is_ident(name)));
    if !has("C") && !has("transparent") {
        return Err(Error::new(ident.span(), "a `Pod` needs a fixed layout: add `#[repr(C)]`"));
    }
    let mut output = implement(&input, "Pod")?;
    if !has("transparent") && !has("packed") {
        if !input.generics.params.is_empty() {
            let message = "a generic struct may have padding: make it `#[repr(C, packed)]` or `#[repr(transparent)]`";
            return Err(Error::new_spanned(&input.generics, message));
        }
        let types = fields(&input)?.iter().map(|field| &field.ty);
        output.extend(quote! {
            const _: () = if ::core::mem::size_of::<#ident>() != 0 #(+ ::core::mem::size_of::<#types>())* {
                ::core::panic!("a `Pod` can have no padding: fill each gap with a field")
            };
        });
    }
    Ok(output)
}

fn fields(input: &DeriveInput) -> Result<&Fields> {
    match &input.data {
        Data::Struct(data) => Ok(&data.fields),
        _ => Err(Error::new(input.ident.span(), "only a struct can derive this: for an enum, use its integer")),
    }
}

/// Implements the trait `name`, provided that every field does.
fn implement(input: &DeriveInput, name: &str) -> Result<TokenStream> {
    let (ident, path) = (&input.ident, trait_path(input, name)?);
    let mut generics = input.generics.clone();
    for ty in fields(input)?.iter().map(|field| &field.ty) {
        generics.make_where_clause().predicates.push(syn::parse_quote!(#ty: #path));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        // SAFETY: the bounds ask the same of every field, and `pod` checks the layout.
        unsafe impl #parameters #path for #ident #arguments #bounds {}
    })
}

/// The path of the trait `name`, whatever the manifest calls cuda-safe. A derive has no `$crate`, but the trait is
/// exported under the same path as its derive, so the path that the user wrote in `#[derive(..)]` serves.
fn trait_path(input: &DeriveInput, name: &str) -> Result<TokenStream> {
    let name = Ident::new(name, Span::call_site());
    let written = Span::call_site().source_text().and_then(|text| syn::parse_str::<Path>(&text).ok());
    let mut path = written.map_or_else(|| quote!(::cuda_safe::#name), |path| quote!(#path));
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("bytemuck")) {
        attr.parse_nested_meta(|meta| {
            if !meta.path.is_ident("crate") {
                return Err(meta.error("only `#[bytemuck(crate = \"path\")]` is known here"));
            }
            let crate_path: Path = meta.value()?.parse::<LitStr>()?.parse()?;
            path = quote!(#crate_path::#name);
            Ok(())
        })?;
    }
    Ok(path)
}
