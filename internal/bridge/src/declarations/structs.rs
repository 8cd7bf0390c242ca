//! Structs that both languages share, laid out by the rules of C.

use syn::ext::IdentExt;
use syn::{Attribute, Error, Fields, ItemStruct, Lifetime, LitInt, Result, Visibility};

use super::{attributes, scope::Scope};
use crate::{Item, Parameter, Passing};

/// A struct, with its layout.
pub struct Struct {
    /// Names, and attributes other than `repr`.
    pub item: Item,
    /// How long a struct of buffers borrows them. No other struct has one.
    pub lifetime: Option<Lifetime>,
    /// The fields, in order.
    pub fields: Vec<Field>,
    /// The size in bytes.
    pub size: usize,
    /// The alignment in bytes.
    pub align: usize,
}

/// A struct's field.
pub struct Field {
    /// The attributes that are Rust's own.
    pub attrs: Vec<Attribute>,
    /// The visibility in Rust.
    pub vis: Visibility,
    /// The name in Rust, the type, and where the value comes from.
    pub parameter: Parameter,
    /// The name in C++. A `#[padding]` field has none.
    pub name: Option<String>,
    /// The offset in bytes.
    pub offset: usize,
}

impl Struct {
    pub(crate) fn parse(mut item: ItemStruct, scope: &mut Scope<'_>) -> Result<Self> {
        let lifetime = item.generics.lifetimes().next().map(|parameter| parameter.lifetime.clone());
        if item.generics.params.len() > lifetime.iter().len() {
            let message = "declare one instance, named like `#[name = \"Pair<float>\"]`, with at most one lifetime";
            return Err(Error::new_spanned(item.generics, message));
        }
        if !matches!(item.fields, Fields::Named(_)) || item.fields.is_empty() {
            return Err(Error::new(item.ident.span(), "name each field of the struct, as C++ does"));
        }
        let mut align = declared_alignment(&mut item.attrs)?;
        let mut end = 0usize;
        let (mut parameters, mut places) = (Vec::new(), Vec::new());
        for syn::Field { mut attrs, vis, ident, ty, .. } in item.fields {
            let Some(ident) = ident else { continue };
            attributes::unconditional(&attrs, "a field")?;
            let padding = attributes::flag(&mut attrs, "padding")?;
            let name = Some(attributes::cpp_name(&mut attrs, &ident)?).filter(|_| !padding);
            let parameter = Parameter::parse(&mut attrs, ident, &ty, scope)?;
            if matches!(parameter.passing, Passing::Slices | Passing::Stream | Passing::Slice { in_place: Some(_), .. })
            {
                return Err(Error::new_spanned(ty, "this can be a parameter, but not a field"));
            }
            let offset = end.next_multiple_of(parameter.ty.align());
            (end, align) = (offset + parameter.ty.size(), align.max(parameter.ty.align()));
            parameters.push(parameter);
            places.push((attrs, vis, name, offset));
        }
        Parameter::link(&mut parameters, "field", &format!("struct `{}`", item.ident))?;
        if lifetime.is_some() == parameters.iter().all(|field| matches!(field.passing, Passing::Value)) {
            let ident = &item.ident;
            let message = format!("a struct has a lifetime if it holds slices, and only then: `struct {ident}<'a>`");
            return Err(Error::new(ident.span(), message));
        }
        let field = |(parameter, (attrs, vis, name, offset))| Field { attrs, vis, parameter, name, offset };
        let fields = parameters.into_iter().zip(places).map(field).collect();
        let item = Item::new(item.attrs, item.vis, item.ident)?;
        Ok(Self { item, lifetime, fields, size: end.next_multiple_of(align), align })
    }

    /// Each field's name, type and way of passing.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.fields.iter().map(|field| &field.parameter)
    }

    /// The first field that unnamed padding follows, and the bytes of it.
    pub fn gap(&self) -> Option<(&Field, usize)> {
        let starts = self.fields.iter().skip(1).map(|field| field.offset).chain([self.size]);
        let mut gaps = self
            .fields
            .iter()
            .zip(starts)
            .map(|(field, next)| (field, next - field.offset - field.parameter.ty.size()));
        gaps.find(|&(_, bytes)| bytes > 0)
    }

    /// Why the struct cannot live in device memory, if it cannot.
    pub fn why_not_pod(&self) -> Option<String> {
        self.parameters().find_map(|field| field.ty.why_not_pod()).or_else(|| {
            let (Field { parameter: Parameter { ident: field, .. }, .. }, bytes) = self.gap()?;
            let taken = self.parameters().any(|other| other.ident == "pad");
            let pad = if taken { format!("pad_after_{}", field.unraw()) } else { "pad".into() };
            Some(format!(
                "`{}` has padding after `{field}`: add the field `#[padding] pub {pad}: [u8; {bytes}]` there",
                self.item.ident
            ))
        })
    }
}

fn declared_alignment(attrs: &mut Vec<Attribute>) -> Result<usize> {
    let mut align = 1;
    for repr in attributes::take_all(attrs, "repr") {
        repr.parse_nested_meta(|meta| {
            if meta.path.is_ident("align") {
                let bytes;
                syn::parenthesized!(bytes in meta.input);
                align = align.max(bytes.parse::<LitInt>()?.base10_parse::<u32>()? as usize);
            } else if !meta.path.is_ident("C") {
                return Err(meta.error("only `repr(C)`, which is implied, and `repr(align(N))` can cross the bridge"));
            }
            Ok(())
        })?;
    }
    Ok(align)
}
