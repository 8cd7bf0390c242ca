//! Enums that both languages share.

use syn::{Attribute, Error, Ident, ItemEnum, Result};

use super::{attributes, scope::Scope};
use crate::{Item, Type};

/// An enum with no fields.
pub struct Enum {
    /// Names, and attributes other than `repr`.
    pub item: Item,
    /// The integer that holds it.
    pub repr: Type,
    /// The variants. C++ may have more.
    pub variants: Vec<Variant>,
}

/// An enum's variant.
pub struct Variant {
    /// The attributes that are Rust's own.
    pub attrs: Vec<Attribute>,
    /// The name in Rust.
    pub ident: Ident,
    /// The name in C++.
    pub name: String,
    /// The value.
    pub value: i128,
}

impl Enum {
    pub(crate) fn parse(mut item: ItemEnum, scope: &mut Scope<'_>) -> Result<Self> {
        let written = attributes::take(&mut item.attrs, "repr")?.map(|repr| repr.parse_args::<Ident>()).transpose()?;
        let repr = written.as_ref().filter(|repr| *repr != "C").map_or("i32".into(), Ident::to_string);
        let repr = Type::built_in(&repr).filter(Type::is_integer);
        let is_plain = item.generics.params.is_empty() && item.variants.iter().all(|variant| variant.fields.is_empty());
        let Some(repr) = repr.filter(|_| is_plain && !item.variants.is_empty()) else {
            let message = "an enum needs variants with no fields, and an integer of at most 64 bits as its `repr`";
            return Err(Error::new(item.ident.span(), message));
        };
        let mut variants: Vec<Variant> = Vec::new();
        for syn::Variant { mut attrs, ident, discriminant, .. } in item.variants {
            attributes::unconditional(&attrs, "a variant")?;
            let value = match discriminant {
                Some((_, value)) => scope.evaluate(&value)?,
                None => variants.last().map_or(0, |last| last.value.saturating_add(1)),
            };
            variants.push(Variant { name: attributes::cpp_name(&mut attrs, &ident)?, attrs, ident, value });
        }
        Ok(Self { item: Item::new(item.attrs, item.vis, item.ident)?, repr, variants })
    }
}
