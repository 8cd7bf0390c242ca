//! The types that cross the bridge, with their spelling and layout in both languages.
//!
//! A type is known by the last word of its path, and the macro writes out the full path itself. So an alias or an
//! import cannot make Rust pass one type where C++ checked another.

use std::fmt;
use std::rc::Rc;

use syn::{Error, Expr, ExprLit, Lit, PointerMutability, Result};

use crate::Struct;

/// A type that both languages have.
#[derive(Clone)]
pub enum Type {
    /// A number, a vector or `void`.
    Leaf(Leaf),
    /// An array, with its length.
    Array(Box<Type>, usize),
    /// A pointer to device memory, and whether the kernel may write through it.
    Pointer(Box<Type>, bool),
    /// A struct of the same `kernels!`.
    Struct(Rc<Struct>),
}

/// A type that is built in.
#[derive(Clone)]
pub struct Leaf {
    /// Its name in Rust.
    pub rust: String,
    /// The Rust module that has it. The macro puts the crate's real path in place of `__cuda_safe`.
    pub module: &'static str,
    /// Its name in C++.
    pub cpp: String,
    size: usize,
    align: usize,
}

const PRIMITIVE: &str = "::core::primitive";
const VECTOR: &str = "__cuda_safe::vector";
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
const LANES: [(&str, usize); 6] = [("char", 1), ("short", 2), ("int", 4), ("longlong", 8), ("float", 4), ("double", 8)];
/// Far beyond any device's memory, and far from overflow.
const LARGEST: usize = 1 << 40;

impl Leaf {
    fn named(name: &str) -> Option<Self> {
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

impl Type {
    /// Reads a type that has a size. `structs` are those declared so far.
    pub(crate) fn parse(ty: &syn::Type, structs: &[Rc<Struct>]) -> Result<Self> {
        let parsed = Self::parse_pointee(ty, structs)?;
        if parsed.is("c_void") {
            Err(Error::new_spanned(ty, "`c_void` can only be behind a raw pointer"))
        } else {
            Ok(parsed)
        }
    }

    fn parse_pointee(ty: &syn::Type, structs: &[Rc<Struct>]) -> Result<Self> {
        let known = match ty {
            syn::Type::Group(group) => return Self::parse_pointee(&group.elem, structs),
            syn::Type::Ptr(pointer) => {
                let mutable = matches!(pointer.mutability, PointerMutability::Mut(_));
                Some(Self::Pointer(Box::new(Self::parse_pointee(&pointer.elem, structs)?), mutable))
            }
            syn::Type::Array(array) => {
                let element = Self::parse(&array.elem, structs)?;
                let Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) = &array.len else {
                    return Err(Error::new_spanned(
                        &array.len,
                        "write the length as a number: the build step reads it too",
                    ));
                };
                let length: usize = literal.base10_parse()?;
                if !(1..=LARGEST / element.size()).contains(&length) {
                    return Err(Error::new_spanned(literal, "an array must be neither empty nor larger than 1 TiB"));
                }
                Some(Self::Array(Box::new(element), length))
            }
            syn::Type::Path(path) if path.qself.is_none() => {
                let last = path.path.segments.last().filter(|last| last.arguments.is_none());
                let own = structs.iter().find(|known| path.path.is_ident(&known.ident)).cloned().map(Self::Struct);
                own.or_else(|| Leaf::named(&last?.ident.to_string()).map(Self::Leaf))
            }
            _ => None,
        };
        known.ok_or_else(|| {
            let message = "a kernel cannot take this type. Use an integer like `i32`, `f32`, `f64`, `f16`, `bf16`, `bool`, \
                           a vector like `float4`, a slice or an array of those, or a struct declared above in this `kernels!`";
            Error::new_spanned(ty, message)
        })
    }

    /// Whether this is the built-in type that Rust calls `name`.
    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Leaf(leaf) if leaf.rust == name)
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, Self::Leaf(leaf) if leaf.module == PRIMITIVE && leaf.rust.starts_with(['i', 'u']))
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.size,
            Self::Array(element, length) => element.size() * length,
            Self::Pointer(..) => 8,
            Self::Struct(declared) => declared.size,
        }
    }

    pub(crate) fn align(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.align,
            Self::Array(element, _) => element.align(),
            Self::Pointer(..) => 8,
            Self::Struct(declared) => declared.align,
        }
    }

    /// This type and every type inside it, outermost first.
    pub fn parts(&self) -> Vec<&Type> {
        let inner = match self {
            Self::Leaf(_) => Vec::new(),
            Self::Array(inner, _) | Self::Pointer(inner, _) => inner.parts(),
            Self::Struct(declared) => declared.fields.iter().flat_map(|field| field.ty.parts()).collect(),
        };
        [vec![self], inner].concat()
    }

    /// Why a value of this type cannot live in device memory, if it cannot.
    pub(crate) fn why_not_pod(&self) -> Option<String> {
        match self {
            Self::Leaf(_) => self.is("bool").then(|| {
                "only a slice of `bool`, or a variable that is one `bool`, keeps each byte true or false. Pass a raw \
                 pointer in an `unsafe fn`, or make this an `unsigned char` in C++ and a `u8` here"
                    .into()
            }),
            Self::Array(element, _) => element.why_not_pod(),
            Self::Pointer(..) => Some("it holds a pointer: pass a raw pointer to it, in an `unsafe fn`".into()),
            Self::Struct(declared) => declared.why_not_pod(),
        }
    }

    /// Text that is the same for two types only if C++ checks the same things of both.
    pub fn layout(&self) -> String {
        let describe = |part: &Type| {
            let fields = if let Self::Struct(declared) = part { &declared.fields[..] } else { &[] };
            let fields: Vec<_> = fields.iter().map(|field| (&field.name, field.offset)).collect();
            format!("{:?}", (part.cpp(), part.size(), part.align(), fields))
        };
        self.parts().into_iter().map(describe).collect()
    }

    /// Its spelling in the generated C++.
    pub fn cpp(&self) -> String {
        match self {
            Self::Leaf(leaf) => leaf.cpp.clone(),
            Self::Array(element, length) => format!("::cuda_safe_bridge::Array<{}, {length}>", element.cpp()),
            Self::Pointer(to, true) => format!("{}*", to.cpp()),
            Self::Pointer(to, false) => format!("{} const*", to.cpp()),
            Self::Struct(declared) => declared.name.clone(),
        }
    }
}

/// Its spelling in Rust.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaf(leaf) => f.write_str(&leaf.rust),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Pointer(to, mutable) => write!(f, "*{} {to}", if *mutable { "mut" } else { "const" }),
            Self::Struct(declared) => declared.ident.fmt(f),
        }
    }
}
