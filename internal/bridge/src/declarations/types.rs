//! The types that cross the bridge, with their spelling and layout in both languages.
//!
//! A built-in type is known by the last word of its path, and the macro writes out the full path itself. Any other name is
//! proved to mean what it was taken to. So an alias or an import cannot make Rust pass one type where C++ checked another.

use std::fmt;
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, GenericArgument, PathArguments, PointerMutability, Result};

use super::scope::{Meaning, Scope};
use crate::{Enum, Struct};

/// A type that both languages have.
#[derive(Clone)]
pub struct Type {
    /// What it is.
    pub kind: Kind,
    /// How the macro writes it. It puts the crate's real path in place of `__cuda_safe`.
    pub rust: TokenStream,
}

/// The kinds of type.
#[derive(Clone)]
pub enum Kind {
    /// A number, a vector or `void`.
    Leaf(Leaf),
    /// An array, with its length.
    Array(Box<Type>, usize),
    /// A pointer to device memory, and whether the kernel may write through it. With `None`, C++ may say either.
    Pointer(Box<Type>, Option<bool>),
    /// A struct of some `kernels!`.
    Struct(Rc<Struct>),
    /// An enum of some `kernels!`.
    Enum(Rc<Enum>),
}

/// A type that is built in.
#[derive(Clone)]
pub struct Leaf {
    /// Its name in Rust.
    pub rust: String,
    module: &'static str,
    /// Its name in C++.
    pub cpp: String,
    size: usize,
    align: usize,
}

const PRIMITIVE: &str = "::core::primitive";
const VECTOR: &str = "__cuda_safe::vector";
const COMPLEX: &str = "__cuda_safe::num_complex";
/// Name in Rust, module, name in C++, and size, which is also the alignment.
const SCALARS: [(&str, &str, &str, usize); 18] = [
    ("i8", PRIMITIVE, "::std::int8_t", 1),
    ("u8", PRIMITIVE, "::std::uint8_t", 1),
    ("i16", PRIMITIVE, "::std::int16_t", 2),
    ("u16", PRIMITIVE, "::std::uint16_t", 2),
    ("i32", PRIMITIVE, "::std::int32_t", 4),
    ("u32", PRIMITIVE, "::std::uint32_t", 4),
    ("i64", PRIMITIVE, "::std::int64_t", 8),
    ("u64", PRIMITIVE, "::std::uint64_t", 8),
    ("isize", PRIMITIVE, "::std::ptrdiff_t", 8),
    ("usize", PRIMITIVE, "::std::size_t", 8),
    ("f32", PRIMITIVE, "float", 4),
    ("f64", PRIMITIVE, "double", 8),
    ("bool", PRIMITIVE, "bool", 1),
    ("c_void", "::core::ffi", "void", 1),
    ("f16", "__cuda_safe::half", "::__half", 2),
    ("bf16", "__cuda_safe::half", "::__nv_bfloat16", 2),
    ("half2", VECTOR, "::__half2", 4),
    ("bfloat162", VECTOR, "::__nv_bfloat162", 4),
];
/// The names in `core::ffi` that mean the same on every supported target.
const ALIASES: [(&str, &str); 12] = [
    ("c_schar", "i8"),
    ("c_uchar", "u8"),
    ("c_short", "i16"),
    ("c_ushort", "u16"),
    ("c_int", "i32"),
    ("c_uint", "u32"),
    ("c_long", "i64"),
    ("c_ulong", "u64"),
    ("c_longlong", "i64"),
    ("c_ulonglong", "u64"),
    ("c_float", "f32"),
    ("c_double", "f64"),
];
const LANES: [(&str, usize); 6] = [("char", 1), ("short", 2), ("int", 4), ("longlong", 8), ("float", 4), ("double", 8)];
/// Far beyond any device's memory, and far from overflow.
const LARGEST: usize = 1 << 40;

impl Leaf {
    /// Its full path in Rust.
    pub fn path(&self) -> TokenStream {
        format!("{}::{}", self.module, self.rust).parse().expect("built-in types have valid paths")
    }

    fn named(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
        if let Some((cpp, part)) = [("Complex32", "::float2", 4), ("Complex64", "::double2", 8)]
            .into_iter()
            .find_map(|(rust, cpp, part)| (rust == name).then_some((cpp, part)))
        {
            return Some(Self { rust: name.into(), module: COMPLEX, cpp: cpp.into(), size: 2 * part, align: part });
        }
        if let Some(&(_, module, cpp, size)) = SCALARS.iter().find(|scalar| scalar.0 == name) {
            return Some(Self { rust: name.into(), module, cpp: cpp.into(), size, align: size });
        }
        let (lane, count) =
            [("2", 2), ("3", 3), ("4", 4)].iter().find_map(|&(n, count)| Some((name.strip_suffix(n)?, count)))?;
        let lane = lane.strip_prefix('u').filter(|lane| !["float", "double"].contains(lane)).unwrap_or(lane);
        let &(_, width) = LANES.iter().find(|(known, _)| *known == lane)?;
        let align = if count == 3 { width } else { (width * count).min(16) };
        Some(Self { rust: name.into(), module: VECTOR, cpp: format!("::{name}"), size: width * count, align })
    }
}

impl From<Leaf> for Type {
    fn from(leaf: Leaf) -> Self {
        Self { rust: leaf.path(), kind: Kind::Leaf(leaf) }
    }
}

impl From<Rc<Struct>> for Type {
    fn from(declared: Rc<Struct>) -> Self {
        Self { rust: declared.item.ident.to_token_stream(), kind: Kind::Struct(declared) }
    }
}

impl From<Rc<Enum>> for Type {
    fn from(declared: Rc<Enum>) -> Self {
        Self { rust: declared.item.ident.to_token_stream(), kind: Kind::Enum(declared) }
    }
}

const KNOWN: &str = "a kernel cannot take this type. Use an integer like `i32`, `f32`, `f64`, `f16`, `bf16`, `bool`, \
    `Complex<f32>`, a vector like `float4`, a slice or an array of those, or a struct or an enum of a `kernels!`";

impl Type {
    pub(crate) fn built_in(name: &str) -> Option<Self> {
        Leaf::named(name).map(Self::from)
    }

    pub(crate) fn stream() -> Self {
        let module = "__cuda_safe::__bridge";
        Leaf { rust: "Stream".into(), module, cpp: "::cudaStream_t".into(), size: 8, align: 8 }.into()
    }

    pub(crate) fn pointer(self, mutable: Option<bool>) -> Self {
        let to = &self.rust;
        let rust = if mutable == Some(true) { quote!(*mut #to) } else { quote!(*const #to) };
        Self { kind: Kind::Pointer(Box::new(self), mutable), rust }
    }

    /// Reads a type that has a size and borrows nothing.
    pub(crate) fn parse(ty: &syn::Type, scope: &mut Scope<'_>) -> Result<Self> {
        Self::parse_any(ty, scope)?.sized(ty)?.owned(ty)
    }

    /// Reads a type that lives in device memory.
    pub(crate) fn parse_element(written: &syn::Type, scope: &mut Scope<'_>) -> Result<Self> {
        let ty = Self::parse(written, scope)?;
        match ty.why_not_pod().filter(|_| !ty.is("bool")) {
            Some(why) => Err(Error::new_spanned(
                written,
                format!("`{ty}` cannot be in device memory or come back from C++, because {why}"),
            )),
            None => Ok(ty),
        }
    }

    pub(crate) fn sized(self, written: &syn::Type) -> Result<Self> {
        if self.is("c_void") {
            return Err(Error::new_spanned(written, "`c_void` can only be behind a raw pointer"));
        }
        Ok(self)
    }

    fn owned(self, written: &syn::Type) -> Result<Self> {
        if self.has_buffers() {
            return Err(Error::new_spanned(written, "a struct that holds slices can only be a parameter or a field"));
        }
        Ok(self)
    }

    pub(crate) fn parse_any(ty: &syn::Type, scope: &mut Scope<'_>) -> Result<Self> {
        match ty {
            syn::Type::Group(group) => Self::parse_any(&group.elem, scope),
            syn::Type::Ptr(pointer) => {
                let mutable = matches!(pointer.mutability, PointerMutability::Mut(_));
                Ok(Self::parse_any(&pointer.elem, scope)?.owned(ty)?.pointer(Some(mutable)))
            }
            syn::Type::Array(array) => {
                let (element, written) = (Self::parse(&array.elem, scope)?, &array.len);
                let length = usize::try_from(scope.evaluate(written)?).unwrap_or(0);
                if !(1..=LARGEST / element.size()).contains(&length) {
                    return Err(Error::new_spanned(written, "an array must be neither empty nor larger than 1 TiB"));
                }
                // A lone name may be a generic parameter. Anything else is the number that C++ was checked against.
                let count = match written {
                    syn::Expr::Path(name) => name.to_token_stream(),
                    _ => length.to_token_stream(),
                };
                let inner = &element.rust;
                Ok(Self { rust: quote!([#inner; #count]), kind: Kind::Array(Box::new(element), length) })
            }
            syn::Type::Path(path) if path.qself.is_none() => Self::parse_name(path.path.clone(), ty, scope),
            _ => Err(Error::new_spanned(ty, KNOWN)),
        }
    }

    fn parse_name(mut path: syn::Path, written: &syn::Type, scope: &mut Scope<'_>) -> Result<Self> {
        let unknown = || Error::new_spanned(written, KNOWN);
        let last = path.segments.last_mut().ok_or_else(unknown)?;
        let (name, arguments) = (last.ident.to_string(), std::mem::take(&mut last.arguments));
        if let Some(part) = type_argument(&arguments) {
            let part = (name == "Complex").then(|| Self::parse(part, scope)).ok_or_else(unknown)??;
            let whole = ["f32", "f64"].into_iter().find(|float| part.is(float)).ok_or_else(unknown)?;
            let (whole, part) = (Self::built_in(&whole.replace('f', "Complex")).ok_or_else(unknown)?, part.rust);
            return Ok(Self { rust: quote!(__cuda_safe::num_complex::Complex<#part>), ..whole });
        }
        let meaning = match (scope.own(&path), Self::built_in(&name)) {
            (Some(own), _) => own,
            (None, Some(built_in)) => return Ok(built_in),
            (None, None) if ["char", "i128", "u128", "str", "String"].contains(&&*name) => return Err(unknown()),
            (None, None) => scope.outside(&path)?,
        };
        let Meaning::Type(Self { kind, .. }) = meaning else { return Err(unknown()) };
        Ok(Self { kind, rust: path.into_token_stream() })
    }

    /// Whether this is the built-in type that Rust calls `name`.
    pub fn is(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Leaf(leaf) if leaf.rust == name)
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(&self.kind, Kind::Leaf(leaf) if leaf.module == PRIMITIVE && leaf.rust.starts_with(['i', 'u']))
    }

    /// Whether it is a complex number, which C++ aligns more strictly than Rust does.
    pub fn is_complex(&self) -> bool {
        matches!(&self.kind, Kind::Leaf(leaf) if leaf.module == COMPLEX)
    }

    pub(crate) fn has_buffers(&self) -> bool {
        matches!(&self.kind, Kind::Struct(declared) if declared.lifetime.is_some())
    }

    /// What it points to, or else itself.
    pub fn target(&self) -> &Self {
        if let Kind::Pointer(to, _) = &self.kind { to } else { self }
    }

    /// Whether it is a pointer that the kernel may write through.
    pub fn is_mutable(&self) -> bool {
        matches!(self.kind, Kind::Pointer(_, Some(true)))
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        match &self.kind {
            Kind::Leaf(leaf) => leaf.size,
            Kind::Array(element, length) => element.size() * length,
            Kind::Pointer(..) => 8,
            Kind::Struct(declared) => declared.size,
            Kind::Enum(declared) => declared.repr.size(),
        }
    }

    pub(crate) fn align(&self) -> usize {
        match &self.kind {
            Kind::Leaf(leaf) => leaf.align,
            Kind::Array(element, _) => element.align(),
            Kind::Struct(declared) => declared.align,
            Kind::Pointer(..) | Kind::Enum(_) => self.size(),
        }
    }

    /// This type and every type inside it, outermost first.
    pub fn parts(&self) -> Vec<&Type> {
        let inner = match &self.kind {
            Kind::Leaf(_) | Kind::Enum(_) => Vec::new(),
            Kind::Array(inner, _) | Kind::Pointer(inner, _) => inner.parts(),
            Kind::Struct(declared) => declared.parameters().flat_map(|field| field.ty.parts()).collect(),
        };
        [vec![self], inner].concat()
    }

    /// Why a value of this type cannot live in device memory, if it cannot.
    pub(crate) fn why_not_pod(&self) -> Option<String> {
        match &self.kind {
            Kind::Leaf(_) => self.is("bool").then(|| {
                "only a slice of `bool`, or a variable that is one `bool`, keeps each byte true or false. Pass a raw \
                 pointer in an `unsafe fn`, or make this an `unsigned char` in C++ and a `u8` here"
                    .into()
            }),
            Kind::Array(element, _) => element.why_not_pod(),
            Kind::Pointer(..) => Some("it holds a pointer: pass a raw pointer to it, in an `unsafe fn`".into()),
            Kind::Struct(declared) => declared.why_not_pod(),
            Kind::Enum(declared) => {
                Some(format!("a kernel could write a value that `{self}` lacks: write `{}` for it here", declared.repr))
            }
        }
    }

    /// Text that is the same for two types only if C++ checks the same things of both.
    pub fn layout(&self) -> String {
        let describe = |part: &Type| {
            let members: Vec<_> = match &part.kind {
                Kind::Struct(it) => it.fields.iter().map(|field| (field.name.as_ref(), field.offset as i128)).collect(),
                Kind::Enum(it) => it.variants.iter().map(|variant| (Some(&variant.name), variant.value)).collect(),
                _ => Vec::new(),
            };
            format!("{:?}", (part.cpp(), part.size(), part.align(), members))
        };
        self.parts().into_iter().map(describe).collect()
    }

    /// Its spelling in the generated C++.
    pub fn cpp(&self) -> String {
        match &self.kind {
            Kind::Leaf(leaf) => leaf.cpp.clone(),
            Kind::Array(element, length) => format!("::cuda_safe_bridge::Array<{}, {length}>", element.cpp()),
            Kind::Pointer(to, Some(true)) => format!("{}*", to.cpp()),
            Kind::Pointer(to, Some(false)) => format!("{} const*", to.cpp()),
            Kind::Pointer(to, None) => format!("::cuda_safe_bridge::ToEither<{}>", to.cpp()),
            Kind::Struct(declared) => declared.item.name.clone(),
            Kind::Enum(declared) => declared.item.name.clone(),
        }
    }
}

/// The `T` of `Name<T>`.
pub(crate) fn type_argument(arguments: &PathArguments) -> Option<&syn::Type> {
    let PathArguments::AngleBracketed(list) = arguments else { return None };
    if let GenericArgument::Type(ty) = list.args.first()? { Some(ty) } else { None }
}

/// Its spelling in Rust, with aliases and generic parameters resolved.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Leaf(leaf) => f.write_str(&leaf.rust),
            Kind::Array(element, length) => write!(f, "[{element}; {length}]"),
            Kind::Pointer(to, _) => write!(f, "*{} {to}", if self.is_mutable() { "mut" } else { "const" }),
            Kind::Struct(declared) => declared.item.ident.fmt(f),
            Kind::Enum(declared) => declared.item.ident.fmt(f),
        }
    }
}
