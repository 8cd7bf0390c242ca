//! Writes the function that launches a kernel, or calls a host launcher.

use cuda_bridge::{Block, Fingerprint, Instance, Item, Kernel, Meaning, Measure, Origin, Passing, Pointer};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::GenericParam;

use crate::arguments::Arguments;
use crate::getter::Announced;
use crate::{requires, types};

/// A local variable that the author's names can neither see nor hide.
pub(crate) fn private(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The items for a kernel of a file.
pub(crate) fn expand(block: &Block, kernel: &Kernel) -> TokenStream {
    let (Item { vis, ident, .. }, cfgs) = (&kernel.item, kernel.item.cfgs());
    let ty = if kernel.is_host { quote!(__cuda_safe::__bridge::Launcher) } else { quote!(__cuda_safe::Kernel) };
    let (handles, count) =
        (kernel.instances.iter().map(|instance| handle(block, kernel, instance)), kernel.instances.len());
    let (all, index) = (private("__CUDA_SAFE_INSTANCES"), instance_index(kernel));
    let found = quote!({ static #all: [#ty; #count] = [#(#handles),*]; &#all[#index] });
    let Some(name) = &kernel.handle else { return function(block, kernel, None, found) };

    let doc = format!("The kernel that [`{ident}()`] launches.");
    let (definition, found) = if kernel.generics.params.is_empty() {
        let value = handle(block, kernel, &kernel.instances[0]);
        (quote!(#(#cfgs)* #[doc = #doc] #vis static #name: #ty = #value;), quote!(&#name))
    } else {
        let arguments = kernel.generic_names();
        (handle_function(kernel, name, None, found), quote!(#name::<#(#arguments),*>()))
    };
    [definition, function(block, kernel, None, found)].into_iter().collect()
}

/// The function or method that returns the `Kernel` that `found` gives.
pub(crate) fn handle_function(
    kernel: &Kernel,
    name: &Ident,
    receiver: Option<TokenStream>,
    found: TokenStream,
) -> TokenStream {
    let (Item { vis, ident, .. }, cfgs, (generics, bounds)) = (&kernel.item, kernel.item.cfgs(), generics(kernel));
    let (doc, lifetime) = (format!("The kernel that `{ident}` launches."), receiver.is_none().then(|| quote!('static)));
    quote! {
        #(#cfgs)*
        #[doc = #doc]
        #[allow(non_snake_case)]
        #vis fn #name<#generics>(#receiver) -> &#lifetime __cuda_safe::Kernel where #bounds { #found }
    }
}

/// The function or method that launches what `found` gives.
pub(crate) fn function(
    block: &Block,
    kernel: &Kernel,
    receiver: Option<TokenStream>,
    found: TokenStream,
) -> TokenStream {
    let Item { attrs, vis, ident, .. } = &kernel.item;
    let [stream, launch, memory, arguments, callee] =
        ["stream", "launch", "__memory", "__arguments", "__callee"].map(private);
    let Arguments { inputs, views, measures, tables, accesses, more, values } =
        Arguments::of_parameters(kernel, &memory);
    let slots: Vec<_> = (0..values.len()).map(|index| private(&format!("__argument{index}"))).collect();
    let shape = (!kernel.is_host).then_some(&launch);
    let checks = kernel.requires.iter().map(|requirement| requires::check(kernel, requirement, shape));
    let own_shape = kernel.shape.as_ref().map(|formula| requires::shape(kernel, formula, &launch));
    let given_shape = shape.filter(|_| own_shape.is_none()).map(|launch| quote!(#launch: __cuda_safe::Launch,));
    let list = if more.is_empty() {
        quote!(let #memory = [#(#accesses),*];)
    } else {
        quote!(let mut #memory = ::std::vec![#(#accesses),*];)
    };

    let (output, pointer) = (kernel.instances[0].output.as_ref(), quote!(::core::ffi::c_void));
    let output = output.map_or(quote!(()), |ty| ty.rust.clone());
    let call = if kernel.is_host {
        let takes_stream = kernel.parameters().iter().any(|parameter| matches!(parameter.passing, Passing::Stream));
        quote! {
            #(let mut #slots = __cuda_safe::__bridge::Aligned(#values);)*
            let #arguments = &mut [#((&raw mut #slots).cast::<#pointer>(),)* ::core::ptr::null_mut()];
            // SAFETY: as for a kernel, and the C++ compiler checked the type that it returns.
            unsafe { __cuda_safe::__bridge::call::<#output>(#callee, #stream, #takes_stream, #arguments, &#memory) }
        }
    } else if is_guarded(block, kernel) {
        let (words, count) = (private("__words"), 2 + kernel.instances[0].pointers().len());
        quote! {
            #(let mut #slots = #values;)*
            let (#arguments, #words) = (&mut [#((&raw mut #slots).cast::<#pointer>(),)* ::core::ptr::null_mut()], &mut [0; #count]);
            // SAFETY: the C++ compiler checked the arguments' types, and the memory behind each slice is listed in the
            // order that the guard has for them.
            unsafe { __cuda_safe::__bridge::launch_guarded(#callee, #stream, &#launch, #arguments, #words, &#memory) }
        }
    } else {
        quote! {
            #(let mut #slots = #values;)*
            let #arguments = &mut [#((&raw mut #slots).cast::<#pointer>()),*];
            // SAFETY: the C++ compiler checked the arguments' types, and the memory behind each slice is listed. That the
            // kernel stays inside it is the promise of whoever declared it `safe`, or else of the caller.
            unsafe { __cuda_safe::__bridge::launch(#callee, #stream, &#launch, #arguments, &#memory) }
        }
    };
    let (unsafety, docs, (generics, bounds)) =
        ((!kernel.safe).then(|| quote!(unsafe)), document(block, kernel), generics(kernel));
    quote! {
        #(#attrs)*
        #[doc = #docs]
        #[inline]
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc, clippy::missing_errors_doc)]
        #[allow(clippy::extra_unused_lifetimes, clippy::multiple_bound_locations)]
        #vis #unsafety fn #ident<'__view, #generics>(
            #receiver
            #stream: &__cuda_safe::Stream,
            #given_shape
            #(#inputs,)*
        ) -> __cuda_safe::Result<#output> where #bounds {
            let #callee = #found;
            #(#views)*
            #(#measures)*
            #own_shape
            #(#checks)*
            #(#tables)*
            #list
            #(#more)*
            #call
        }
    }
}

/// `CUDA_SAFE_GUARD` has the build step guard a `safe fn` too: all of its instances, or none.
fn is_guarded(block: &Block, kernel: &Kernel) -> bool {
    let announced = || Announced::read(Fingerprint::of_kernel(block, kernel, &kernel.instances[0]));
    block.is_guarded || matches!(block.origin, Origin::File(_)) && announced().is_guarded()
}

/// A constant list of the instance's pointers.
pub(crate) fn pointers(instance: &Instance) -> TokenStream {
    let each = instance.pointers().into_iter().map(|Pointer { name, element, parameter, offset, is_mutable }| {
        quote!(__cuda_safe::__bridge::Pointer {
            name: #name, element: #element, parameter: #parameter, offset: #offset, is_mutable: #is_mutable,
        })
    });
    quote!(&[#(#each),*])
}

/// The generic parameters, and the predicates of their `where`.
fn generics(kernel: &Kernel) -> (TokenStream, TokenStream) {
    let (parameters, own) =
        (&kernel.generics.params, kernel.generics.where_clause.iter().flat_map(|clause| &clause.predicates));
    let types = parameters.iter().filter_map(|it| if let GenericParam::Type(ty) = it { Some(&ty.ident) } else { None });
    let integers = kernel.parameters().iter().filter_map(|parameter| match parameter.passing {
        Passing::Measured(Measure::Lens, _) => Some(&parameter.ty.target().rust),
        Passing::Measured(..) => Some(&parameter.ty.rust),
        _ => None,
    });
    let integers = integers.filter(|integer| kernel.generic_names().any(|name| *name == integer.to_string()));
    let from_length = quote!(::core::convert::TryFrom<::core::primitive::usize>);
    (quote!(#parameters), quote!(#(#types: __cuda_safe::Element,)* #(#integers: #from_length,)* #(#own,)*))
}

/// A constant for the place of the caller's instance in the list. It does not compile if there is none.
pub(crate) fn instance_index(kernel: &Kernel) -> TokenStream {
    if kernel.generics.params.is_empty() {
        return quote!(0);
    }
    let wide = quote!(::core::primitive::i128);
    let wanted = kernel.generics.params.iter().zip(kernel.generic_names()).map(|(parameter, name)| match parameter {
        GenericParam::Type(_) => quote!(<#name as __cuda_safe::__bridge::Declared>::ID as #wide),
        _ => quote!(#name as #wide),
    });
    let listed = kernel.instances.iter().map(|instance| {
        let keys = instance.arguments.iter().map(|argument| match argument {
            Meaning::Type(ty) => types::id(ty).into_iter().chain(quote!(as #wide)).collect(),
            Meaning::Constant(value) => quote!(#value),
        });
        quote!([#(#keys),*])
    });
    let ident = &kernel.item.ident;
    let message = format!(
        "`{ident}` has no instance for these generic arguments: add them to the `#[instances]` of its declaration, shown here"
    );
    let (index, failure) = (private("__index"), quote_spanned!(ident.span()=> ::core::panic!(#message)));
    quote!(const {
        match __cuda_safe::__bridge::position(&[#(#listed),*], [#(#wanted),*]) {
            ::core::option::Option::Some(#index) => #index,
            ::core::option::Option::None => #failure,
        }
    })
}

/// The name of an instance in errors and in the profiler, like `scale<f32, 4>`.
pub(crate) fn label(kernel: &Kernel, instance: &Instance) -> String {
    let show = |argument: &Meaning| match argument {
        Meaning::Type(ty) => ty.to_string(),
        Meaning::Constant(value) => value.to_string(),
    };
    let (ident, arguments) = (&kernel.item.ident, instance.arguments.iter().map(show).collect::<Vec<_>>());
    if arguments.is_empty() { ident.to_string() } else { format!("{ident}<{}>", arguments.join(", ")) }
}

/// A constant `Kernel` or `Launcher`.
fn handle(block: &Block, kernel: &Kernel, instance: &Instance) -> TokenStream {
    let announced = Announced::read(Fingerprint::of_kernel(block, kernel, instance));
    let (name, getter) = (label(kernel, instance), announced.getter(&kernel.item));
    let symbols = block.variables.iter().map(|variable| {
        let (cfgs, ident) = (variable.item.cfgs(), &variable.item.ident);
        quote!(#(#cfgs)* __cuda_safe::__bridge::raw_symbol(&#ident))
    });
    let (make, guard) = if kernel.is_host {
        (quote!(launcher), None)
    } else if announced.is_guarded() {
        let sites = match announced.sites_getter() {
            Some(getter) => quote!(Table(#getter)),
            None => quote!(Simulated { package: ::core::env!("CARGO_MANIFEST_DIR") }),
        };
        let pointers = pointers(instance);
        (quote!(guarded_kernel), Some(quote!(#pointers, __cuda_safe::__bridge::Sites::#sites)))
    } else {
        (quote!(kernel), None)
    };
    quote!({
        static __CUDA_SAFE_SYMBOLS: &[&__cuda_safe::__bridge::RawSymbol] = &[#(#symbols),*];
        let __getter = #getter;
        // SAFETY: the build step wrote the getter, and the author declared the kernel's variables in its block.
        unsafe { __cuda_safe::__bridge::#make(#name, __getter, __CUDA_SAFE_SYMBOLS, #guard) }
    })
}

fn document(block: &Block, kernel: &Kernel) -> String {
    let (name, source) = (&kernel.item.name, block.source());
    let mut doc = match kernel.is_host {
        true => format!("\n Calls the launcher `{name}` of {source}, in order with the work on `stream`."),
        false => format!("\n Queues the kernel `{name}` of {source} on `stream`."),
    };
    if block.is_guarded {
        doc.push_str(" It is guarded: if it tries to leave its arguments, the next wait fails.");
    }
    doc.extend(kernel.shape.iter().map(|shape| format!(" Its shape is `{}`.", requires::text(shape))));
    if !kernel.generics.params.is_empty() {
        let labels: Vec<_> = kernel.instances.iter().map(|instance| format!("`{}`", label(kernel, instance))).collect();
        doc += &format!("\n\n Its instances are {}.", labels.join(", "));
    }
    if !kernel.requires.is_empty() {
        doc.push_str("\n\n # Errors\n\n Nothing is launched unless:\n");
        doc.extend(kernel.requires.iter().map(|requirement| format!("\n - `{}`", requires::text(requirement))));
    }
    doc
}
