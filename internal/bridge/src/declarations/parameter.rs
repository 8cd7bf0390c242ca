//! A kernel's parameter or a struct's field, and where its value comes from.

use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Ident, Result, Token};

use super::{attributes, scope::Scope, types::type_argument};
use crate::{Kind, Type};

/// A kernel's parameter, or a struct's field.
pub struct Parameter {
    /// Its name.
    pub ident: Ident,
    /// The type that C++ receives, which for a slice is a pointer.
    pub ty: Type,
    /// Where its value comes from.
    pub passing: Passing,
}

/// How a parameter gets its value.
pub enum Passing {
    /// The caller passes it.
    Value,
    /// The caller passes a view of device memory.
    Slice {
        /// Whether it is an `Option`, with `None` for a null pointer.
        optional: bool,
        /// Whether it must be a `PitchedBuffer`, because another parameter is one of its dimensions.
        pitched: bool,
        /// The output that the caller may have it read in place.
        in_place: Option<Ident>,
    },
    /// The caller passes a list of views, and C++ gets a table of their addresses.
    Slices,
    /// The caller passes an `AtomicWord`.
    Word,
    /// The caller passes a struct that holds slices.
    Buffers,
    /// It is worked out from the named slices, which must agree on it.
    Measured(Measure, Vec<Ident>),
    /// It is the stream of the call.
    Stream,
}

/// What can be worked out from a slice.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    /// The number of its elements.
    Len,
    /// A table of the lengths of a list of slices.
    Lens,
    /// The elements in a row of a pitched buffer.
    Width,
    /// Its rows.
    Height,
    /// The elements from one of its rows to the next.
    Pitch,
    /// The same in bytes.
    PitchBytes,
}

impl Measure {
    const ALL: [Self; 6] = [Self::Len, Self::Lens, Self::Width, Self::Height, Self::Pitch, Self::PitchBytes];

    /// The name of its attribute, and of the method that gives it.
    pub fn name(self) -> &'static str {
        ["len", "lens", "width", "height", "pitch", "pitch_bytes"][self as usize]
    }
}

impl Parameter {
    /// Takes the attributes that it knows out of `attrs`. [`Self::link`] comes next.
    pub(crate) fn parse(
        attrs: &mut Vec<Attribute>,
        ident: Ident,
        ty: &syn::Type,
        scope: &mut Scope<'_>,
    ) -> Result<Self> {
        if attributes::flag(attrs, "stream")? {
            return Ok(Self { ident, ty: Type::stream(), passing: Passing::Stream });
        }
        let (ty, mut passing) = read_type(ty, scope)?;
        let refuse = |attr: &Attribute, why: &str| Err(Error::new_spanned(attr, why));
        if let Some(attr) = attributes::take(attrs, "in_place")? {
            match &mut passing {
                Passing::Slice { optional: false, in_place, .. } if !ty.is_mutable() && !ty.target().is("bool") => {
                    *in_place = Some(attr.parse_args()?)
                }
                _ => {
                    return refuse(
                        &attr,
                        "`in_place` goes on an input like `x: &[f32]`, with no `Option`, and names the output",
                    );
                }
            }
        }
        for measure in Measure::ALL {
            let Some(attr) = attributes::take(attrs, measure.name())? else { continue };
            match (measure, &passing) {
                (Measure::Lens, Passing::Slice { optional: false, .. })
                    if ty.target().is_integer() && !ty.is_mutable() => {}
                (Measure::Lens, _) => return refuse(&attr, "a table of lengths must be like `&[i32]`"),
                (_, Passing::Value) if ty.is_integer() => {}
                _ => {
                    return refuse(
                        &attr,
                        "a length, a pitch or a dimension must be an integer, with one such attribute",
                    );
                }
            }
            let slices = attr.parse_args_with(Punctuated::<Ident, Token![,]>::parse_separated_nonempty)?;
            if measure == Measure::Lens && slices.len() > 1 {
                return refuse(&attr, "`lens` names one list of slices");
            }
            passing = Passing::Measured(measure, slices.into_iter().collect());
        }
        Ok(Self { ident, ty, passing })
    }

    /// Checks what the parameters or fields of `owner` say of each other, and marks the pitched ones.
    pub(crate) fn link(all: &mut [Self], noun: &str, owner: &str) -> Result<()> {
        let mut pitched = Vec::new();
        for Self { ident, ty, passing } in all.iter() {
            let refuse = |why: String| Err(Error::new(ident.span(), format!("{noun} `{ident}` of {owner} {why}")));
            let named = |name: &Ident| all.iter().position(|other| other.ident == *name);
            if all.iter().filter(|other| other.ident == *ident).count() > 1 {
                return refuse("is declared twice".into());
            }
            if let Passing::Slice { in_place: Some(output), .. } = passing {
                let is_output = |other: &Self| {
                    matches!(other.passing, Passing::Slice { optional: false, .. })
                        && other.ty.is_mutable()
                        && other.ty.target().layout() == ty.target().layout()
                };
                if !named(output).is_some_and(|at| is_output(&all[at])) {
                    return refuse(format!("can be `{output}` in place only if that is a `&mut [{}]`", ty.target()));
                }
            }
            let Passing::Measured(measure, slices) = passing else { continue };
            for slice in slices {
                let found = named(slice).map(|at| (at, &all[at].passing));
                match (measure, found) {
                    (Measure::Len, Some((_, Passing::Slice { .. }))) => {}
                    (Measure::Len | Measure::Lens, Some((_, Passing::Slices))) => {}
                    (Measure::Len, _) => {
                        return refuse(format!("is the length of `{slice}`, but it has no slice of that name"));
                    }
                    (Measure::Lens, _) => return refuse(format!("needs `{slice}` to be like `&[&[f32]]`")),
                    (_, Some((at, Passing::Slice { optional: false, .. }))) if !all[at].ty.target().is("bool") => {
                        pitched.push(at)
                    }
                    _ => return refuse(format!("needs `{slice}` to be like `&[f32]`, for a `PitchedBuffer`")),
                }
            }
        }
        for at in pitched {
            let Self { ident, passing: Passing::Slice { pitched, in_place, .. }, .. } = &mut all[at] else { continue };
            if in_place.is_some() {
                return Err(Error::new(ident.span(), "a pitched input cannot be `in_place`"));
            }
            *pitched = true;
        }
        Ok(())
    }

    /// Whether the caller gives it an address that nothing checks.
    pub(crate) fn has_raw_pointer(&self) -> bool {
        match (&self.passing, &self.ty.kind) {
            (Passing::Buffers, Kind::Struct(declared)) => declared.parameters().any(Self::has_raw_pointer),
            (Passing::Value, _) => self.ty.parts().iter().any(|part| matches!(part.kind, Kind::Pointer(..))),
            _ => false,
        }
    }

    /// The parameter's type as its author wrote it.
    pub fn spelling(&self) -> String {
        let slice = |ty: &Type| format!("&{}[{}]", if ty.is_mutable() { "mut " } else { "" }, ty.target());
        match self.passing {
            Passing::Slice { optional: true, .. } => format!("Option<{}>", slice(&self.ty)),
            Passing::Slice { .. } | Passing::Measured(Measure::Lens, _) => slice(&self.ty),
            Passing::Slices => format!("&[{}]", slice(self.ty.target())),
            Passing::Word => format!("&AtomicWord<{}>", self.ty.target()),
            _ => self.ty.to_string(),
        }
    }
}

fn read_type(written: &syn::Type, scope: &mut Scope<'_>) -> Result<(Type, Passing)> {
    let inner = inside("Option", written);
    let syn::Type::Reference(reference) = inner.unwrap_or(written) else {
        let ty = Type::parse_any(written, scope)?.sized(written)?;
        return Ok((ty.clone(), if ty.has_buffers() { Passing::Buffers } else { Passing::Value }));
    };
    let refuse = |why: &str| Err(Error::new_spanned(written, why));
    if let Some(word) = inside("AtomicWord", &reference.elem) {
        let word = Type::parse(word, scope)?;
        if inner.is_some() || !["bool", "i32", "u32", "i64", "u64"].iter().any(|name| word.is(name)) {
            return refuse("write `&AtomicWord<T>`, where `T` is `bool`, `i32`, `u32`, `i64` or `u64`");
        }
        return Ok((word.pointer(None), Passing::Word));
    }
    let syn::Type::Slice(slice) = &*reference.elem else {
        return refuse("a pointer in C++ is a slice here: write `&[T]` or `&mut [T]`. A struct goes by value");
    };
    if let syn::Type::Reference(_) = &*slice.elem {
        return match read_type(&slice.elem, scope)? {
            (ty, Passing::Slice { .. }) if inner.is_none() && !ty.target().is("bool") => {
                Ok((ty.pointer(None), Passing::Slices))
            }
            _ => refuse("a `T**` is `&[&[T]]` or `&[&mut [T]]` here, of any element but `bool`"),
        };
    }
    let pointer = Type::parse_element(&slice.elem, scope)?.pointer(Some(reference.mutability.is_some()));
    Ok((pointer, Passing::Slice { optional: inner.is_some(), pitched: false, in_place: None }))
}

/// The `T` of `wrapper<T>`.
fn inside<'a>(wrapper: &str, ty: &'a syn::Type) -> Option<&'a syn::Type> {
    let syn::Type::Path(path) = ty else { return None };
    type_argument(&path.path.segments.last().filter(|last| last.ident == wrapper)?.arguments)
}
