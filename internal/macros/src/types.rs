//! Defines the declared structs and enums, and proves what other names were taken to mean.

use std::rc::Rc;

use cuda_bridge::{Assumption, Enum, Item, Kind, Meaning, Passing, Struct, Type, Variant};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Path, Token};

use crate::arguments::{self, Arguments};

const STRUCTS_DERIVE: &[&str] = &["Clone", "Copy", "Debug", "PartialEq", "Pod", "Zeroable"];
const ENUMS_DERIVE: &[&str] = &["Clone", "Copy", "Debug", "PartialEq", "Eq", "Hash"];

/// An expression for the `Declared::ID` that a Rust type has if it is `ty`.
pub(crate) fn id(ty: &Type) -> TokenStream {
    let compound = |inner: &Type, tag: u64| {
        let inner = id(inner);
        quote!(__cuda_safe::__bridge::compound_id(#inner, #tag))
    };
    match &ty.kind {
        Kind::Leaf(leaf) => {
            let path = leaf.path();
            quote!(<#path as __cuda_safe::__bridge::Declared>::ID)
        }
        Kind::Array(element, length) => compound(element, *length as u64),
        Kind::Pointer(to, _) => compound(to, u64::MAX - u64::from(ty.is_mutable())),
        Kind::Struct(_) | Kind::Enum(_) => cuda_bridge::digest(ty.layout()).to_token_stream(),
    }
}

pub(crate) fn prove(Assumption { cfgs, path, meaning }: &Assumption) -> TokenStream {
    let (holds, taken_for) = match meaning {
        Meaning::Type(ty) => {
            let (id, own) = (id(ty), quote_spanned!(path.span()=> <#path as __cuda_safe::__bridge::Declared>::ID));
            (quote!(#own == #id), ty.to_string())
        }
        Meaning::Constant(value) => (quote!(#path as ::core::primitive::i128 == #value), value.to_string()),
    };
    let message = format!(
        "the build step took `{}` for a definition that gives `{taken_for}`, and here it is another. Give it a name that \
         no other item of the package has, and `bridge` the folder that holds it. A constant must not count on a cast or a \
         shift dropping bits",
        path.to_token_stream()
    );
    let failure = quote_spanned!(path.span()=> ::core::panic!(#message));
    quote!(#(#cfgs)* #[allow(clippy::all)] const _: () = if !(#holds) { #failure };)
}

pub(crate) fn define_enum(declared: &Rc<Enum>) -> TokenStream {
    let Enum { item: item @ Item { attrs, vis, ident, .. }, repr, variants } = &**declared;
    let (cfgs, id) = (item.cfgs(), id(&declared.clone().into()));
    let attrs = attrs.iter().map(|attr| without_repeated_derives(attr, ENUMS_DERIVE));
    let variants = variants.iter().map(|Variant { attrs, ident, value, .. }| {
        let value = Literal::i128_unsuffixed(*value);
        quote!(#(#attrs)* #ident = #value)
    });
    let repr = quote::format_ident!("{}", repr.to_string());
    quote! {
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #[derive(::core::cmp::PartialEq, ::core::cmp::Eq, ::core::hash::Hash)]
        #(#attrs)*
        #[repr(#repr)]
        #[allow(non_camel_case_types)]
        #vis enum #ident { #(#variants,)* }

        #(#cfgs)*
        const _: () = {
            // SAFETY: the number is that of this definition.
            unsafe impl __cuda_safe::__bridge::Declared for #ident { const ID: ::core::primitive::u64 = #id; }
            impl __cuda_safe::__bridge::Own for #ident {}
        };
    }
}

pub(crate) fn define_struct(declared: &Rc<Struct>) -> TokenStream {
    let Struct { item: item @ Item { attrs, vis, ident, .. }, lifetime, fields, size, align } = &**declared;
    let (cfgs, id) = (item.cfgs(), id(&declared.clone().into()));
    let attrs = attrs.iter().map(|attr| without_repeated_derives(attr, STRUCTS_DERIVE));
    let given = fields.iter().filter(|field| !matches!(field.parameter.passing, Passing::Measured(..)));
    let definitions = given.map(|field| {
        let (attrs, vis, ident) = (&field.attrs, &field.vis, &field.parameter.ident);
        let ty = arguments::held_type(&field.parameter, lifetime.as_ref());
        quote!(#(#attrs)* #vis #ident: #ty)
    });
    let (names, offsets): (Vec<_>, Vec<_>) = fields.iter().map(|field| (&field.parameter.ident, field.offset)).unzip();
    let alignment = Literal::usize_unsuffixed(*align);
    let plain = quote! {
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::cmp::PartialEq)]
        #[repr(C, align(#alignment))]
    };
    let (plain, whole, raw, rest) = match lifetime {
        Some(_) => (None, quote!(#ident<'_>), quote!(__CudaSafeRaw), buffers(declared, plain)),
        None if declared.why_not_pod().is_some() => (Some(plain), quote!(#ident), quote!(#ident), quote!()),
        None => {
            let pod = quote! {
                // SAFETY: every field is `Pod`, and the layout asserted above leaves no padding.
                unsafe impl __cuda_safe::bytemuck::Zeroable for #ident {}
                // SAFETY: as above.
                unsafe impl __cuda_safe::bytemuck::Pod for #ident {}
            };
            (Some(plain), quote!(#ident), quote!(#ident), pod)
        }
    };
    quote! {
        #[derive(::core::fmt::Debug)]
        #(#attrs)*
        #plain
        #[allow(non_camel_case_types, non_snake_case)]
        #vis struct #ident<#lifetime> { #(#definitions,)* }

        // These are the numbers that the C++ compiler checked.
        #(#cfgs)*
        const _: () = {
            ::core::assert!(::core::mem::size_of::<#raw>() == #size && ::core::mem::align_of::<#raw>() == #align);
            #(::core::assert!(::core::mem::offset_of!(#raw, #names) == #offsets);)*
            #rest
            // SAFETY: the number is that of this definition.
            unsafe impl __cuda_safe::__bridge::Declared for #whole { const ID: ::core::primitive::u64 = #id; }
            impl __cuda_safe::__bridge::Own for #whole {}
        };
    }
}

/// The struct that C++ gets in place of a struct of buffers, and the code that fills it in.
fn buffers(declared: &Struct, plain: TokenStream) -> TokenStream {
    let Item { vis, ident, .. } = &declared.item;
    let (kernel, memory) = (crate::kernel::private("__kernel"), crate::kernel::private("__memory"));
    let (names, types): (Vec<_>, Vec<_>) = declared.parameters().map(|it| (&it.ident, arguments::raw_type(it))).unzip();
    let given = declared.parameters().filter(|it| !matches!(it.passing, Passing::Measured(..))).map(|it| &it.ident);
    let Arguments { measures, values, accesses, more, .. } = Arguments::of_fields(declared, &kernel, &memory);
    quote! {
        #plain
        #[allow(non_snake_case)]
        #vis struct __CudaSafeRaw { #(#names: #types,)* }

        // SAFETY: `Raw` has the layout that C++ checked, and each address in it is listed.
        unsafe impl __cuda_safe::__bridge::Buffers for #ident<'_> {
            type Raw = __CudaSafeRaw;

            #[inline]
            #[allow(non_snake_case)]
            fn pass<'__own>(
                &'__own self,
                #kernel: &'static ::core::primitive::str,
                #memory: &mut ::std::vec::Vec<__cuda_safe::__bridge::Access<'__own>>,
            ) -> __cuda_safe::Result<Self::Raw> {
                let Self { #(#given,)* } = self;
                #(#measures)*
                #(#memory.push(#accesses);)*
                #(#more)*
                ::core::result::Result::Ok(__CudaSafeRaw { #(#names: #values,)* })
            }
        }
    }
}

fn without_repeated_derives(attr: &Attribute, derived: &[&str]) -> TokenStream {
    match attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) {
        Ok(traits) if attr.path().is_ident("derive") => {
            let repeated =
                |path: &Path| path.segments.last().is_some_and(|last| derived.iter().any(|name| last.ident == name));
            let others = traits.iter().filter(|path| !repeated(path));
            quote!(#[derive(#(#others),*)])
        }
        _ => attr.to_token_stream(),
    }
}
