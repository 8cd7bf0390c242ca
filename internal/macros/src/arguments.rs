//! Turns what a caller passes into the values that C++ gets, and the list of the memory behind them.

use cuda_bridge::{Kernel, Kind, Measure, Parameter, Passing, Struct};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Lifetime;

use crate::kernel::private;

/// The code for all the parameters of a function, or all the fields of a struct, in the order that it runs.
#[derive(Default)]
pub(crate) struct Arguments {
    /// The parameters' places in the signature.
    pub inputs: Vec<TokenStream>,
    /// Turn what the caller gave into views.
    pub views: Vec<TokenStream>,
    /// Check the views, and work out lengths and dimensions from them.
    pub measures: Vec<TokenStream>,
    /// Put tables on the device, once the requirements hold.
    pub tables: Vec<TokenStream>,
    /// The memory behind the plain slices.
    pub accesses: Vec<TokenStream>,
    /// Add memory of no fixed count to the list.
    pub more: Vec<TokenStream>,
    /// What C++ gets.
    pub values: Vec<TokenStream>,
}

/// The type of a field, or of a parameter once it is converted.
pub(crate) fn held_type(Parameter { ty, passing, .. }: &Parameter, lifetime: Option<&Lifetime>) -> TokenStream {
    let (element, whole) = (&ty.target().rust, &ty.rust);
    let (reference, view) = match ty.is_mutable() {
        true => (quote!(&#lifetime mut), quote!(__cuda_safe::ViewMut)),
        false => (quote!(&#lifetime), quote!(__cuda_safe::View)),
    };
    match passing {
        Passing::Slice { optional, pitched, .. } => {
            let held = match pitched {
                true => quote!(#reference __cuda_safe::PitchedBuffer<#element>),
                false if ty.target().is("bool") => quote!(#reference __cuda_safe::BoolBuffer),
                false => quote!(#view<#lifetime, #element>),
            };
            if *optional { quote!(::core::option::Option<#held>) } else { held }
        }
        Passing::Word => quote!(&#lifetime __cuda_safe::AtomicWord<#element>),
        Passing::Buffers => quote!(#whole<#lifetime>),
        _ => whole.clone(),
    }
}

/// The type of what C++ gets for a field.
pub(crate) fn raw_type(Parameter { ty, passing, .. }: &Parameter) -> TokenStream {
    let whole = &ty.rust;
    match passing {
        Passing::Buffers => quote!(<#whole<'static> as __cuda_safe::__bridge::Buffers>::Raw),
        Passing::Slice { .. } | Passing::Word => quote!(*const ::core::ffi::c_void),
        _ => whole.clone(),
    }
}

/// The names that the generated code has for its surroundings.
struct Names<'a> {
    /// An expression for the kernel's name.
    kernel: TokenStream,
    memory: &'a Ident,
    /// Whether each parameter's name stands for a reference to it, as in a pattern over a struct.
    by_reference: bool,
}

impl Names<'_> {
    fn borrow(&self, ident: &Ident) -> TokenStream {
        if self.by_reference { quote!(#ident) } else { quote!(&#ident) }
    }
}

impl Arguments {
    pub fn of_parameters(kernel: &Kernel, memory: &Ident) -> Self {
        let (mut code, name) = (Self::default(), kernel.item.ident.to_string());
        let names = Names { kernel: quote!(#name), memory, by_reference: false };
        kernel.parameters().iter().for_each(|parameter| code.receive(parameter));
        for (index, parameter) in kernel.parameters().iter().enumerate() {
            code.pass(parameter, kernel.parameters().iter(), &names);
            let mut each = kernel.instances.iter().flat_map(|instance| instance.parameters[index].ty.parts());
            code.check_alignment(parameter, each.any(|part| part.is_complex()), &names);
        }
        code
    }

    pub fn of_fields(declared: &Struct, kernel: &Ident, memory: &Ident) -> Self {
        let (mut code, names) = (Self::default(), Names { kernel: quote!(#kernel), memory, by_reference: true });
        for field in declared.parameters() {
            code.pass(field, declared.parameters(), &names);
            code.check_alignment(field, field.ty.parts().iter().any(|part| part.is_complex()), &names);
        }
        code
    }

    /// Adds a parameter to the signature, and converts what the caller gives for it.
    fn receive(&mut self, parameter @ Parameter { ident, ty, passing }: &Parameter) {
        let lifetime = Lifetime::new("'__view", proc_macro2::Span::call_site());
        let (held, into) = (held_type(parameter, Some(&lifetime)), quote!(::core::convert::Into));
        let (input, view) = match passing {
            Passing::Measured(..) | Passing::Stream => return,
            Passing::Slice { in_place: Some(output), .. } => {
                // This comes after the other views, since the output may be declared later.
                let view = quote!(__cuda_safe::Input::into_view(#ident).unwrap_or_else(|| #output.view()));
                self.measures.push(quote!(let #ident = #view;));
                let element = &ty.target().rust;
                (quote!(impl __cuda_safe::Input<#lifetime, #element>), None)
            }
            Passing::Slice { optional: false, pitched: false, .. } if !ty.target().is("bool") => {
                (quote!(impl #into<#held>), Some(quote!(let #ident: #held = #into::into(#ident);)))
            }
            Passing::Slices => {
                let passing = Passing::Slice { optional: false, pitched: false, in_place: None };
                let one =
                    held_type(&Parameter { ident: ident.clone(), ty: ty.target().clone(), passing }, Some(&lifetime));
                let views = quote!(::core::iter::IntoIterator::into_iter(#ident).map(#into::into).collect());
                (
                    quote!(impl ::core::iter::IntoIterator<Item: #into<#one>>),
                    Some(quote!(let #ident: ::std::vec::Vec<#one> = #views;)),
                )
            }
            Passing::Buffers if writes(parameter) => (
                quote!(impl ::core::borrow::BorrowMut<#held>),
                Some(
                    quote!(let mut #ident = #ident; let #ident: &#held = ::core::borrow::BorrowMut::borrow_mut(&mut #ident);),
                ),
            ),
            Passing::Buffers => (
                quote!(impl ::core::borrow::Borrow<#held>),
                Some(quote!(let #ident: &#held = ::core::borrow::Borrow::borrow(&#ident);)),
            ),
            _ => (held, None),
        };
        self.inputs.push(quote!(#ident: #input));
        self.views.extend(view);
    }

    fn pass<'a>(&mut self, parameter: &Parameter, all: impl Iterator<Item = &'a Parameter>, names: &Names<'_>) {
        let (Parameter { ident, ty, passing }, Names { kernel, memory, .. }) = (parameter, names);
        let (bridge, borrowed, stream) = (quote!(__cuda_safe::__bridge), names.borrow(ident), private("stream"));
        let own = private(&format!("__value{}", self.values.len()));
        let value = match passing {
            Passing::Value if names.by_reference => quote!(*#ident),
            Passing::Value => quote!(#ident),
            Passing::Stream => quote!(#bridge::raw_stream(#stream)),
            Passing::Slice { .. } | Passing::Word => {
                self.accesses.push(quote!(#bridge::Memory::access(#borrowed)));
                quote!(#bridge::Memory::address(#borrowed))
            }
            Passing::Buffers => {
                let list = if names.by_reference { quote!(#memory) } else { quote!(&mut #memory) };
                self.more.push(quote!(let #own = #bridge::Buffers::pass(#ident, #kernel, #list)?;));
                quote!(#own)
            }
            Passing::Slices => {
                self.more.push(quote!(#memory.extend(#ident.iter().map(#bridge::Memory::access));));
                return self.table(&own, quote!(#bridge::address_table(#stream, &#ident)));
            }
            Passing::Measured(Measure::Lens, lists) => {
                let (integer, name, list) = (&ty.target().rust, ident.to_string(), &lists[0]);
                return self.table(&own, quote!(#bridge::length_table::<#integer>(#stream, #kernel, #name, #list.iter().map(|slice| slice.len()))));
            }
            Passing::Measured(measure, slices) => {
                let (integer, name, method) = (&ty.rust, ident.to_string(), format_ident!("{}", measure.name()));
                let found =
                    all.filter(|other| slices.contains(&other.ident)).map(|Parameter { ident, passing, .. }| {
                        let (label, view) = (format!("{ident}.{method}()"), private("__view"));
                        match passing {
                            Passing::Slice { optional: true, .. } => {
                                quote!((#label, #ident.as_ref().map(|#view| #view.len())))
                            }
                            _ => quote!((#label, ::core::option::Option::Some(#ident.#method()))),
                        }
                    });
                let found: Vec<_> = found.collect();
                let count = found.len();
                self.measures
                    .push(quote!(let #ident = #bridge::measure::<#integer, #count>(#kernel, #name, [#(#found),*])?;));
                quote!(#ident)
            }
        };
        self.values.push(value);
    }

    /// Passes the buffer that `make` puts on the device.
    fn table(&mut self, name: &Ident, make: TokenStream) {
        self.tables.push(quote!(let #name = #make?; let #name = #name.view();));
        self.accesses.push(quote!(__cuda_safe::__bridge::Memory::access(&#name)));
        self.values.push(quote!(__cuda_safe::__bridge::Memory::address(&#name)));
    }

    fn check_alignment(&mut self, Parameter { ident, ty, passing }: &Parameter, has_complex: bool, names: &Names<'_>) {
        let (slices, element) = match passing {
            Passing::Slice { .. } if has_complex => (names.borrow(ident), &ty.target().rust),
            Passing::Slices if has_complex => (quote!(&#ident), &ty.target().target().rust),
            _ => return,
        };
        let slices = if matches!(passing, Passing::Slices) { slices } else { quote!(::core::slice::from_ref(#slices)) };
        let (kernel, name) = (&names.kernel, ident.to_string());
        self.measures.push(quote!(__cuda_safe::__bridge::check_alignment::<#element>(#kernel, #name, #slices)?;));
    }
}

/// Whether C++ may write through the parameter, or through any of its fields.
fn writes(Parameter { ty, passing, .. }: &Parameter) -> bool {
    match (passing, &ty.kind) {
        (Passing::Buffers, Kind::Struct(declared)) => declared.parameters().any(writes),
        (Passing::Slice { .. }, _) => ty.is_mutable(),
        _ => false,
    }
}
