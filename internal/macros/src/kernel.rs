//! Writes the function that launches a kernel.

use cuda_bridge::{Block, Fingerprint, Item, Kernel, Parameter, Passing, Type};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::{getter, requires, types};

/// A local variable that the author's names can neither see nor hide.
pub(crate) fn private(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The code that one parameter adds to the function.
#[derive(Default)]
struct ParameterCode {
    /// Its place in the signature.
    input: Option<TokenStream>,
    /// Turns what the caller gave into a view.
    view: Option<TokenStream>,
    /// Works out a length, once all views exist.
    length: Option<TokenStream>,
    /// What the kernel receives.
    value: TokenStream,
    /// The memory that the launch uses through it.
    access: Option<TokenStream>,
}

pub(crate) fn expand(block: &Block, kernel: &Kernel) -> TokenStream {
    let Item { attrs, vis, ident, .. } = &kernel.item;
    let (stream, launch) = (private("stream"), private("launch"));
    let parameters: Vec<_> = kernel.parameters.iter().map(|parameter| parameter_code(kernel, parameter)).collect();
    let inputs = parameters.iter().filter_map(|code| code.input.as_ref());
    let views = parameters.iter().filter_map(|code| code.view.as_ref());
    let lengths = parameters.iter().filter_map(|code| code.length.as_ref());
    let accesses = parameters.iter().filter_map(|code| code.access.as_ref());
    let values = parameters.iter().map(|code| &code.value);
    let slots: Vec<_> = (0..parameters.len()).map(|index| private(&format!("__argument{index}"))).collect();
    let checks = kernel.requires.iter().map(|requirement| requires::check(kernel, requirement, &launch));
    let (arguments, memory) = (private("__arguments"), private("__memory"));

    let handle = kernel.handle.clone().unwrap_or_else(|| private("__CUDA_SAFE_KERNEL"));
    let definition = define_handle(block, kernel, &handle);
    let (outside, inside) = if kernel.handle.is_some() { (Some(definition), None) } else { (None, Some(definition)) };
    let unsafety = (!kernel.safe).then(|| quote!(unsafe));
    let docs = document(block, kernel);
    quote! {
        #outside

        #(#attrs)*
        #[doc = #docs]
        #[inline]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc, clippy::missing_errors_doc)]
        #vis #unsafety fn #ident<'__view>(
            #stream: &__cuda_safe::Stream,
            #launch: __cuda_safe::Launch,
            #(#inputs,)*
        ) -> __cuda_safe::Result<()> {
            #inside
            #(#views)*
            #(#lengths)*
            #(#checks)*
            #(let mut #slots = #values;)*
            let #arguments = &mut [#((&raw mut #slots).cast::<::core::ffi::c_void>()),*];
            let #memory = &[#(#accesses),*];
            // SAFETY: the C++ compiler checked the arguments' types, and the memory behind each slice is listed. That the
            // kernel stays inside it is the promise of whoever declared it `safe`, or else of the caller.
            unsafe { __cuda_safe::__bridge::launch(&#handle, #stream, &#launch, #arguments, #memory) }
        }
    }
}

fn define_handle(block: &Block, kernel: &Kernel, handle: &Ident) -> TokenStream {
    let Item { vis, ident, .. } = &kernel.item;
    let (name, cfgs) = (ident.to_string(), kernel.item.cfgs());
    let doc = format!("The kernel that [`{name}()`] launches.");
    let getter = getter::import(&kernel.item, Fingerprint::of_kernel(block, kernel));
    let symbols = block.variables.iter().map(|variable| {
        let (cfgs, ident) = (variable.item.cfgs(), &variable.item.ident);
        quote!(#(#cfgs)* __cuda_safe::__bridge::raw_symbol(&#ident))
    });
    let vis = kernel.handle.as_ref().map(|_| vis);
    quote! {
        #(#cfgs)*
        #[doc = #doc]
        #vis static #handle: __cuda_safe::Kernel = {
            static __CUDA_SAFE_SYMBOLS: &[&__cuda_safe::__bridge::RawSymbol] = &[#(#symbols),*];
            let __getter = #getter;
            // SAFETY: the build step wrote the getter, and the author declared the kernel's variables in its block.
            unsafe { __cuda_safe::__bridge::kernel(#name, __getter, __CUDA_SAFE_SYMBOLS) }
        };
    }
}

fn document(block: &Block, kernel: &Kernel) -> String {
    let mut doc = format!("\n Queues the kernel `{}` of `{}` on `stream`.", kernel.item.name, block.source.value());
    if !kernel.requires.is_empty() {
        doc.push_str("\n\n # Errors\n\n Nothing is launched unless:\n");
        doc.extend(kernel.requires.iter().map(|requirement| format!("\n - `{}`", requires::text(requirement))));
    }
    doc
}

fn parameter_code(kernel: &Kernel, Parameter { ident, ty, passing }: &Parameter) -> ParameterCode {
    match (passing, ty) {
        (Passing::Slice { optional }, Type::Pointer(element, mutable)) if element.is("bool") => {
            bools(ident, *mutable, *optional)
        }
        (Passing::Slice { optional }, Type::Pointer(element, mutable)) => {
            slice(ident, types::path(element), *mutable, *optional)
        }
        (Passing::Length(of), _) => {
            let (ty, kernel_name, name) = (types::path(ty), kernel.item.ident.to_string(), ident.to_string());
            let optional =
                |slice: &Parameter| slice.ident == *of && matches!(slice.passing, Passing::Slice { optional: true });
            let view = private("__view");
            let len = match kernel.parameters.iter().any(optional) {
                true => quote!(#of.as_ref().map_or(0, |#view| #view.len())),
                false => quote!(#of.len()),
            };
            let length = quote!(let #ident = __cuda_safe::__bridge::length::<#ty>(#kernel_name, #name, #len)?;);
            ParameterCode { length: Some(length), value: quote!(#ident), ..ParameterCode::default() }
        }
        _ => {
            let ty = types::path(ty);
            ParameterCode { input: Some(quote!(#ident: #ty)), value: quote!(#ident), ..ParameterCode::default() }
        }
    }
}

/// A slice of `bool` is taken as a `BoolBuffer`, and launched as its bytes.
fn bools(ident: &Ident, mutable: bool, optional: bool) -> ParameterCode {
    let buffer = quote!(__cuda_safe::BoolBuffer);
    let (mut ty, mut bytes) = match mutable {
        true => (
            quote!(&'__view mut #buffer),
            // SAFETY: only the kernel writes through this view, and C++ has it as a `bool*`.
            quote!(unsafe { #buffer::bytes_mut(#ident) }),
        ),
        false => (quote!(&'__view #buffer), quote!(#buffer::bytes(#ident))),
    };
    if optional {
        (ty, bytes) = (quote!(::core::option::Option<#ty>), quote!(#ident.map(|#ident| #bytes)));
    }
    let code = slice(ident, quote!(::core::primitive::u8), mutable, optional);
    ParameterCode { input: Some(quote!(#ident: #ty)), view: Some(quote!(let #ident = #bytes;)), ..code }
}

fn slice(ident: &Ident, element: TokenStream, mutable: bool, optional: bool) -> ParameterCode {
    let (view, access) = match mutable {
        true => (quote!(__cuda_safe::ViewMut), quote!(__cuda_safe::__bridge::writes)),
        false => (quote!(__cuda_safe::View), quote!(__cuda_safe::__bridge::reads)),
    };
    if optional {
        ParameterCode {
            input: Some(quote!(#ident: ::core::option::Option<#view<'__view, #element>>)),
            value: quote!(#ident.as_ref().map_or(::core::ptr::null(), #view::as_ptr)),
            access: Some(quote!(#ident.as_ref().map_or(__cuda_safe::__bridge::Access::NONE, #access))),
            ..ParameterCode::default()
        }
    } else {
        ParameterCode {
            input: Some(quote!(#ident: impl ::core::convert::Into<#view<'__view, #element>>)),
            view: Some(quote!(let #ident: #view<'__view, #element> = ::core::convert::Into::into(#ident);)),
            value: quote!(#view::as_ptr(&#ident)),
            access: Some(quote!(#access(&#ident))),
            length: None,
        }
    }
}
