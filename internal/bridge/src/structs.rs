//! Structs that both languages share, laid out by the rules of C.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::{Attribute, Error, Fields, Ident, ItemStruct, LitInt, Result, Visibility};

use crate::{Type, attributes};

/// A struct, with its layout.
pub struct Struct {
    /// The attributes that are Rust's own, other than `repr`.
    pub attrs: Vec<Attribute>,
    /// The visibility in Rust.
    pub vis: Visibility,
    /// The name in Rust.
    pub ident: Ident,
    /// The name in C++.
    pub name: String,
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
    /// The name in Rust.
    pub ident: Ident,
    /// The name in C++. A `#[padding]` field has none.
    pub name: Option<String>,
    /// The type.
    pub ty: Type,
    /// The offset in bytes.
    pub offset: usize,
}

impl Struct {
    pub(crate) fn parse(mut item: ItemStruct, earlier: &[Rc<Struct>]) -> Result<Self> {
        if !item.generics.params.is_empty() {
            return Err(Error::new_spanned(
                item.generics,
                "declare one instance, named like `#[name = \"Pair<float>\"]`",
            ));
        }
        if !matches!(item.fields, Fields::Named(_)) || item.fields.is_empty() {
            return Err(Error::new(item.ident.span(), "name each field of the struct, as C++ does"));
        }
        let mut align = declared_alignment(&mut item.attrs)?;
        let mut end = 0usize;
        let mut fields = Vec::new();
        for syn::Field { mut attrs, vis, ident, ty, .. } in item.fields {
            let Some(ident) = ident else { continue };
            if let Some(cfg) = attrs.iter().find(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("cfg_attr"))
            {
                return Err(Error::new_spanned(cfg, "a field cannot be conditional"));
            }
            let padding = attributes::flag(&mut attrs, "padding")?;
            let name = Some(attributes::cpp_name(&mut attrs, &ident)?).filter(|_| !padding);
            let ty = Type::parse(&ty, earlier)?;
            let offset = end.next_multiple_of(ty.align());
            (end, align) = (offset + ty.size(), align.max(ty.align()));
            fields.push(Field { attrs, vis, ident, name, ty, offset });
        }
        let name = attributes::cpp_name(&mut item.attrs, &item.ident)?;
        Ok(Self {
            attrs: item.attrs,
            vis: item.vis,
            ident: item.ident,
            name,
            fields,
            size: end.next_multiple_of(align),
            align,
        })
    }

    /// The first field that unnamed padding follows, and the bytes of it.
    pub fn gap(&self) -> Option<(&Field, usize)> {
        let starts = self.fields.iter().skip(1).map(|field| field.offset).chain([self.size]);
        let mut gaps =
            self.fields.iter().zip(starts).map(|(field, next)| (field, next - field.offset - field.ty.size()));
        gaps.find(|&(_, bytes)| bytes > 0)
    }

    /// Why the struct cannot live in device memory, if it cannot.
    pub fn why_not_pod(&self) -> Option<String> {
        self.fields.iter().find_map(|field| field.ty.why_not_pod()).or_else(|| {
            let (Field { ident: field, .. }, bytes) = self.gap()?;
            let taken = self.fields.iter().any(|other| other.ident == "pad");
            let pad = if taken { format!("pad_after_{}", field.unraw()) } else { "pad".into() };
            Some(format!(
                "`{}` has padding after `{field}`: add the field `#[padding] pub {pad}: [u8; {bytes}]` there",
                self.ident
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
