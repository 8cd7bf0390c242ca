//! Writes types, and defines the declared structs.

use cuda_bridge::{Field, Struct, Type};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Path, Token};

const ALWAYS_DERIVED: [&str; 6] = ["Clone", "Copy", "Debug", "PartialEq", "Pod", "Zeroable"];

pub(crate) fn path(ty: &Type) -> TokenStream {
    match ty {
        Type::Leaf(leaf) => format!("{}::{}", leaf.module, leaf.rust).parse().expect("built-in types have valid paths"),
        Type::Array(element, length) => {
            let (element, length) = (path(element), Literal::usize_unsuffixed(*length));
            quote!([#element; #length])
        }
        Type::Pointer(to, mutable) => {
            let to = path(to);
            if *mutable { quote!(*mut #to) } else { quote!(*const #to) }
        }
        Type::Struct(declared) => declared.ident.to_token_stream(),
    }
}

pub(crate) fn define(declared: &Struct) -> TokenStream {
    let Struct { attrs, vis, ident, fields, size, align, .. } = declared;
    let cfgs: Vec<_> = attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect();
    let attrs = attrs.iter().map(without_repeated_derives);
    let definitions = fields.iter().map(|Field { attrs, vis, ident, ty, .. }| {
        let ty = path(ty);
        quote!(#(#attrs)* #vis #ident: #ty)
    });
    let (names, offsets): (Vec<_>, Vec<_>) = fields.iter().map(|field| (&field.ident, field.offset)).unzip();
    let alignment = Literal::usize_unsuffixed(*align);
    let pod = declared.why_not_pod().is_none().then(|| {
        quote! {
            // SAFETY: every field is `Pod`, and the layout asserted above leaves no padding.
            unsafe impl __cuda_safe::bytemuck::Zeroable for #ident {}
            // SAFETY: as above.
            unsafe impl __cuda_safe::bytemuck::Pod for #ident {}
        }
    });
    quote! {
        #(#attrs)*
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::cmp::PartialEq)]
        #[repr(C, align(#alignment))]
        #[allow(non_camel_case_types, non_snake_case)]
        #vis struct #ident { #(#definitions,)* }

        // These are the numbers that the C++ compiler checked.
        #(#cfgs)*
        const _: () = {
            ::core::assert!(::core::mem::size_of::<#ident>() == #size && ::core::mem::align_of::<#ident>() == #align);
            #(::core::assert!(::core::mem::offset_of!(#ident, #names) == #offsets);)*
            #pod
            impl __cuda_safe::__bridge::Own for #ident {}
        };
    }
}

fn without_repeated_derives(attr: &Attribute) -> TokenStream {
    match attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) {
        Ok(traits) if attr.path().is_ident("derive") => {
            let repeated = |path: &Path| {
                path.segments.last().is_some_and(|last| ALWAYS_DERIVED.iter().any(|name| last.ident == name))
            };
            let others = traits.iter().filter(|path| !repeated(path));
            quote!(#[derive(#(#others),*)])
        }
        _ => attr.to_token_stream(),
    }
}
