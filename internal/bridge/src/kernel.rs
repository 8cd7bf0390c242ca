//! Reads a kernel's signature.

use std::rc::Rc;

use syn::parse::ParseStream;
use syn::{Attribute, Error, GenericArgument, Ident, PathArguments, Result, Token};

use crate::{Item, Kernel, Parameter, Passing, Requirement, Struct, Type, attributes};

impl Kernel {
    /// Reads what follows the kernel's name.
    pub(crate) fn parse(input: ParseStream<'_>, mut item: Item, safe: bool, structs: &[Rc<Struct>]) -> Result<Self> {
        if input.peek(Token![<]) {
            return Err(
                input.error("declare each instance of a template by itself, named like `#[name = \"scale<float>\"]`")
            );
        }
        let list;
        syn::parenthesized!(list in input);
        let mut parameters = Vec::new();
        while !list.is_empty() {
            parameters.push(Parameter::parse(&list, structs)?);
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        if input.peek(Token![->]) {
            return Err(input.error("a kernel returns nothing: give it a `&mut [T]` for its result"));
        }
        let requirement = |attr: &Attribute| {
            Ok(Requirement { condition: attr.parse_args()?, span: attr.meta.require_list()?.delimiter.span().join() })
        };
        let requires =
            attributes::take_all(&mut item.attrs, "requires").iter().map(requirement).collect::<Result<_>>()?;
        let handle = attributes::ident(&mut item.attrs, "handle")?;
        let kernel = Self { item, safe, parameters, requires, handle };
        kernel.parameters.iter().try_for_each(|parameter| kernel.check(parameter))?;
        Ok(kernel)
    }

    fn check(&self, Parameter { ident, ty, passing }: &Parameter) -> Result<()> {
        let kernel = &self.item.ident;
        let refuse =
            |why: &str| Err(Error::new(ident.span(), format!("parameter `{ident}` of kernel `{kernel}` {why}")));
        let named = |name: &Ident| self.parameters.iter().filter(|other| other.ident == *name).collect::<Vec<_>>();
        match passing {
            _ if named(ident).len() > 1 => refuse("is declared twice"),
            Passing::Value if matches!(ty, Type::Array(..)) => {
                refuse("is an array, which C++ passes as a pointer: use a slice")
            }
            Passing::Value if self.safe && ty.parts().iter().any(|part| matches!(part, Type::Pointer(..))) => {
                refuse("holds a raw pointer, which cannot be checked: use a slice, or declare the kernel `unsafe fn`")
            }
            Passing::Length(_) if !ty.is_integer() => refuse("is a length, so it must be an integer"),
            Passing::Length(of) if !named(of).iter().any(|slice| matches!(slice.passing, Passing::Slice { .. })) => {
                refuse(&format!("is the length of `{of}`, but the kernel has no slice of that name"))
            }
            _ => Ok(()),
        }
    }
}

impl Parameter {
    fn parse(input: ParseStream<'_>, structs: &[Rc<Struct>]) -> Result<Self> {
        let mut attrs = input.call(Attribute::parse_outer)?;
        let length_of = attributes::take(&mut attrs, "len")?.map(|attr| attr.parse_args::<Ident>()).transpose()?;
        if let Some(other) = attrs.first() {
            return Err(Error::new_spanned(other, "a parameter takes only the attribute `#[len(slice)]`"));
        }
        let ident = input.parse()?;
        input.parse::<Token![:]>()?;
        let written: syn::Type = input.parse()?;
        let inner = inside_option(&written);
        let (ty, passing) = match inner.unwrap_or(&written) {
            syn::Type::Reference(reference) => {
                let syn::Type::Slice(slice) = &*reference.elem else {
                    return Err(Error::new_spanned(
                        reference,
                        "a pointer in C++ is a slice here: write `&[T]` or `&mut [T]`",
                    ));
                };
                let pointer = Type::Pointer(Box::new(element(&slice.elem, structs)?), reference.mutability.is_some());
                (pointer, Passing::Slice { optional: inner.is_some() })
            }
            _ => (Type::parse(&written, structs)?, Passing::Value),
        };
        Ok(Self { ident, ty, passing: length_of.map_or(passing, Passing::Length) })
    }

    /// The parameter's type as its author wrote it.
    pub fn spelling(&self) -> String {
        let (Type::Pointer(element, mutable), Passing::Slice { optional }) = (&self.ty, &self.passing) else {
            return self.ty.to_string();
        };
        let slice = format!("&{}[{element}]", if *mutable { "mut " } else { "" });
        if *optional { format!("Option<{slice}>") } else { slice }
    }
}

/// Reads a type that lives in device memory.
pub(crate) fn element(written: &syn::Type, structs: &[Rc<Struct>]) -> Result<Type> {
    let ty = Type::parse(written, structs)?;
    match ty.why_not_pod().filter(|_| !ty.is("bool")) {
        Some(why) => Err(Error::new_spanned(written, format!("`{ty}` cannot be in device memory, because {why}"))),
        None => Ok(ty),
    }
}

fn inside_option(ty: &syn::Type) -> Option<&syn::Type> {
    let syn::Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}
