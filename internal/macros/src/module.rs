//! Writes the struct for a block whose code comes at run time. It carries the C++ that proves the declarations.

use cuda_bridge::diagnose::Check;
use cuda_bridge::{Block, Compiler, Fingerprint, Glue, Item};
use proc_macro2::TokenStream;
use quote::quote;

use crate::kernel;

pub(crate) fn expand(block: &Block, item: &Item) -> TokenStream {
    let (Item { attrs, vis, ident, .. }, cfgs) = (item, item.cfgs().collect::<Vec<_>>());
    let (mut methods, mut first) = (TokenStream::new(), 0usize);
    for declared in &block.kernels {
        let (index, receiver) = (kernel::instance_index(declared), || Some(quote!(&self,)));
        let found = quote!(__cuda_safe::__bridge::kernel_of(&self.__module, #first, #index));
        methods.extend(
            declared.handle.iter().map(|name| kernel::handle_function(declared, name, receiver(), found.clone())),
        );
        methods.extend(kernel::function(block, declared, receiver(), found));
        first += declared.instances.len();
    }
    let fields = block.variables.iter().map(|variable| {
        let (Item { attrs, vis, ident, .. }, ty) = (&variable.item, &variable.ty.rust);
        quote!(#(#attrs)* #vis #ident: __cuda_safe::Symbol<#ty>)
    });
    let (indices, variables): (Vec<_>, Vec<_>) = block.variables.iter().map(|it| &it.item.ident).enumerate().unzip();
    let (simulated, real) = (interface(block, Compiler::Simulator), interface(block, Compiler::Nvrtc));
    let (bridge, module) = (quote!(__cuda_safe::__bridge), kernel::private("module"));
    let [device, source, image, capability] = ["device", "source", "image", "capability"].map(kernel::private);
    // The guard needs the text, so a guarded block cannot load code.
    let load = (!block.is_guarded).then(|| quote! {
        /// Loads PTX, a cubin or a fatbin on `device`.
        ///
        /// # Errors
        ///
        /// The code is damaged, is for another GPU, or lacks a declared item; or this is the simulator.
        ///
        /// # Safety
        ///
        /// The code is a compiler's, its items have the declared types, and each `safe fn` keeps its promise.
        #[allow(dead_code)]
        #vis unsafe fn load(#device: __cuda_safe::Device, #image: &[::core::primitive::u8]) -> __cuda_safe::Result<Self> {
            // SAFETY: the caller's promise.
            unsafe { #bridge::load(#device, #image, Self::__INTERFACE) }.map(Self::__new)
        }
    });
    let (safety, unsafety) = match block.is_guarded {
        true => ("", None),
        false => {
            (" # Safety\n\n Each `safe fn` that is launched keeps its promise with this text.", Some(quote!(unsafe)))
        }
    };
    // The simulator guards PTX where it has NVRTC to make that.
    let for_ptx = if block.is_guarded {
        quote!(::core::option::Option::Some(&#real))
    } else {
        quote!(::core::option::Option::None)
    };
    let simulated = quote!(#bridge::Interface { for_ptx: #for_ptx, ..#simulated });
    quote! {
        #[derive(::core::fmt::Debug)]
        #(#attrs)*
        #[allow(non_snake_case)]
        #vis struct #ident { __module: __cuda_safe::module::Module, #(#fields,)* }

        #(#cfgs)*
        impl #ident {
            const __INTERFACE: &'static #bridge::Interface = if __cuda_safe::SIMULATED { &#simulated } else { &#real };

            /// Compiles `source` for `device`, or takes it from the cache, and loads it there.
            ///
            /// # Errors
            ///
            /// The compiler is missing, the text does not compile, does not match the declarations, or cannot be guarded.
            ///
            #[doc = #safety]
            #[allow(dead_code)]
            #vis #unsafety fn compile(#device: __cuda_safe::Device, #source: &__cuda_safe::module::Source) -> __cuda_safe::Result<Self> {
                #bridge::compile(#device, #source, Self::__INTERFACE).map(Self::__new)
            }

            /// Compiles `source` for a compute capability such as `(9, 0)`, with no GPU. It checks the declarations, fills
            /// the cache, and returns the compiled code.
            ///
            /// # Errors
            ///
            /// As for [`Self::compile`].
            #[allow(dead_code)]
            #vis fn precompile(
                #capability: (::core::primitive::u32, ::core::primitive::u32),
                #source: &__cuda_safe::module::Source,
            ) -> __cuda_safe::Result<::std::vec::Vec<::core::primitive::u8>> {
                #bridge::precompile(#capability, #source, Self::__INTERFACE)
            }

            #load

            fn __new(#module: __cuda_safe::module::Module) -> Self {
                Self {
                    // SAFETY: each variable has the type that the interface gave for its place.
                    #(#variables: unsafe { #bridge::symbol_of(&#module, #indices) },)*
                    __module: #module,
                }
            }

            #methods
        }

        #(#cfgs)*
        impl ::core::ops::Deref for #ident {
            type Target = __cuda_safe::module::Module;

            fn deref(&self) -> &Self::Target {
                &self.__module
            }
        }
    }
}

/// A constant `Interface`.
fn interface(block: &Block, compiler: Compiler) -> TokenStream {
    const LIBRARY: &str = "cuda_safe_module";
    let Glue { text, checks, addresses, .. } = &Glue::write(&[(block, &|_| String::new())], LIBRARY, compiler);
    let entry = |label: String,
                 name: &str,
                 fingerprint: Fingerprint,
                 sizes: Vec<usize>,
                 pointers: TokenStream,
                 is_written: bool| {
        let address =
            if compiler == Compiler::Nvrtc { addresses[&fingerprint].clone() } else { fingerprint.getter(LIBRARY) };
        quote!(__cuda_safe::__bridge::Entry {
            label: #label, name: #name, address: #address, sizes: &[#(#sizes),*], pointers: #pointers, is_written: #is_written,
        })
    };
    let instances = block.kernels.iter().flat_map(|declared| declared.instances.iter().map(move |it| (declared, it)));
    let kernels = instances.map(|(declared, instance)| {
        let sizes = instance.parameters.iter().map(|parameter| parameter.ty.size()).collect();
        entry(
            kernel::label(declared, instance),
            &instance.name,
            Fingerprint::of_kernel(block, declared, instance),
            sizes,
            kernel::pointers(instance),
            false,
        )
    });
    let variables = block.variables.iter().map(|it| {
        let fingerprint = Fingerprint::of_variable(block, &it.item, &it.ty);
        entry(it.item.ident.to_string(), &it.item.name, fingerprint, vec![it.ty.size()], quote!(&[]), it.mutable)
    });
    let checks = checks
        .iter()
        .map(|(line, Check { subject, problem, fundamental })| quote!((#line, #subject, #problem, #fundamental)));
    let is_guarded = block.is_guarded;
    quote!(__cuda_safe::__bridge::Interface {
        glue: #text, checks: &[#(#checks),*], kernels: &[#(#kernels),*], variables: &[#(#variables),*],
        is_guarded: #is_guarded, for_ptx: ::core::option::Option::None,
    })
}
