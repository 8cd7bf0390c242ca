//! Finds what a name in a declaration stands for: a generic parameter, a type of this `kernels!`, or something outside it.
//!
//! A macro sees only its own tokens. So the build step searches the package for each outside name, and leaves the
//! definitions for the macro, in the order that it read them. The search may guess wrong: the macro has rustc prove each
//! [`Assumption`].

use std::collections::BTreeMap;
use std::rc::Rc;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, BinOp, Error, Expr, Ident, Lit, LitStr, Path, Result, UnOp};

use crate::{Enum, Struct, Type, digest};

/// The definitions outside a `kernels!`.
pub trait Outside {
    /// The `type`, `const`, `struct` or `enum` that the last of `chain` names, or why there is none. Each path is written
    /// in the definition of the one before it, and the first in the `kernels!`.
    fn find(&mut self, chain: &[Path]) -> std::result::Result<syn::Item, String>;
}

/// The definitions that the build step found. A failed search is a `compile_error!` with its reason.
pub struct Replay(std::vec::IntoIter<syn::Item>);

impl Replay {
    /// Reads the value of [`definitions_variable`].
    pub fn new(text: &str) -> Self {
        Self(syn::parse_str::<syn::File>(text).map_or_else(|_| Vec::new(), |file| file.items).into_iter())
    }
}

impl Outside for Replay {
    fn find(&mut self, _: &[Path]) -> std::result::Result<syn::Item, String> {
        match self.0.next() {
            Some(syn::Item::Macro(failure)) => {
                Err(failure.mac.parse_body::<LitStr>().map(|why| why.value()).unwrap_or_default())
            }
            Some(item) => Ok(item),
            None => Err("it is not declared above in this `kernels!`, and no build script bridges this file".into()),
        }
    }
}

/// The variable that holds the outside definitions of the `kernels!` with this body.
pub fn definitions_variable(body: &TokenStream) -> String {
    // rustc and the build step spell a doc comment's text differently, so strings count by their words.
    fn words(tokens: TokenStream) -> String {
        let word = |token| match token {
            TokenTree::Group(group) => words(group.stream()),
            TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
                Lit::Str(text) => text.value().split_whitespace().collect(),
                _ => literal.to_string(),
            },
            other => other.to_string(),
        };
        tokens.into_iter().map(word).collect()
    }
    format!("CUDA_SAFE_DEFINITIONS_{:016x}", digest(words(body.clone())))
}

/// What a name stands for.
#[derive(Clone)]
pub enum Meaning {
    /// A type.
    Type(Type),
    /// An integer, or a `bool` as 0 or 1.
    Constant(i128),
}

/// What an outside name was taken to mean.
pub struct Assumption {
    /// The `cfg`s of the item that has the name.
    pub cfgs: Vec<Attribute>,
    /// The name as written.
    pub path: Path,
    /// What the C++ was checked against.
    pub meaning: Meaning,
}

pub(crate) struct Scope<'a> {
    outside: &'a mut dyn Outside,
    /// The types of this `kernels!`, and then the arguments of the instance that is being read.
    pub own: Vec<(Ident, Meaning)>,
    /// The `cfg`s of the item that is being read.
    pub cfgs: Vec<Attribute>,
    pub assumptions: Vec<Assumption>,
    /// The outside definitions that are being read, outermost first.
    chain: Vec<Path>,
    /// By the text of their chains.
    found: BTreeMap<String, Meaning>,
}

impl<'a> Scope<'a> {
    pub fn new(outside: &'a mut dyn Outside) -> Self {
        let (own, cfgs, assumptions, chain, found) = Default::default();
        Self { outside, own, cfgs, assumptions, chain, found }
    }

    pub fn own(&self, path: &Path) -> Option<Meaning> {
        let found = self.own.iter().rfind(|(name, _)| self.chain.is_empty() && path.is_ident(name));
        found.map(|(_, meaning)| meaning.clone())
    }

    pub fn outside(&mut self, path: &Path) -> Result<Meaning> {
        self.chain.push(path.clone());
        let chain = &self.chain;
        let key = quote::quote!(#(#chain),*).to_string();
        let meaning = self.found.get(&key).cloned().map_or_else(|| self.read_definition(), Ok);
        self.chain.pop();
        let name = path.to_token_stream().to_string().replace(' ', "");
        let meaning = meaning.map_err(|why| Error::new(path.span(), format!("cannot use `{name}`: {why}")))?;
        self.found.insert(key, meaning.clone());
        if self.chain.is_empty() {
            self.assumptions.push(Assumption { cfgs: self.cfgs.clone(), path: path.clone(), meaning: meaning.clone() });
        }
        Ok(meaning)
    }

    fn read_definition(&mut self) -> Result<Meaning> {
        // Messages about a type point to where this `kernels!` uses it.
        let used_at = self.chain[0].span();
        if self.chain.len() > 16 {
            return Err(Error::new(used_at, "its definition goes in a circle"));
        }
        Ok(match self.outside.find(&self.chain).map_err(|why| Error::new(used_at, why))? {
            syn::Item::Type(alias) => Meaning::Type(Type::parse_any(&alias.ty, self)?),
            syn::Item::Const(constant) => Meaning::Constant(self.evaluate(&constant.expr)?),
            syn::Item::Struct(mut item) => {
                item.ident.set_span(used_at);
                Meaning::Type(Rc::new(Struct::parse(item, self)?).into())
            }
            syn::Item::Enum(mut item) => {
                item.ident.set_span(used_at);
                Meaning::Type(Rc::new(Enum::parse(item, self)?).into())
            }
            _ => return Err(Error::new(Span::call_site(), "it is neither a type nor a constant")),
        })
    }

    /// The value of a constant expression.
    pub fn evaluate(&mut self, expr: &Expr) -> Result<i128> {
        let value = match expr {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(number) => Some(number.base10_parse()?),
                Lit::Bool(truth) => Some(truth.value.into()),
                _ => None,
            },
            Expr::Path(path) if limit(&path.path).is_some() => limit(&path.path),
            Expr::Path(path) if path.qself.is_none() => {
                match self.own(&path.path).map_or_else(|| self.outside(&path.path), Ok)? {
                    Meaning::Constant(value) => Some(value),
                    Meaning::Type(_) => None,
                }
            }
            Expr::Paren(inner) => Some(self.evaluate(&inner.expr)?),
            Expr::Group(inner) => Some(self.evaluate(&inner.expr)?),
            Expr::Cast(cast) => Some(self.evaluate(&cast.expr)?),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => self.evaluate(&unary.expr)?.checked_neg(),
            Expr::Binary(binary) => {
                let (left, right) = (self.evaluate(&binary.left)?, self.evaluate(&binary.right)?);
                let power = u32::try_from(right).ok().and_then(|bits| 2i128.checked_pow(bits));
                match binary.op {
                    BinOp::Add(_) => left.checked_add(right),
                    BinOp::Sub(_) => left.checked_sub(right),
                    BinOp::Mul(_) => left.checked_mul(right),
                    BinOp::Div(_) => left.checked_div(right),
                    BinOp::Rem(_) => left.checked_rem(right),
                    BinOp::Shl(_) => power.and_then(|power| left.checked_mul(power)),
                    BinOp::Shr(_) => power.map(|power| left.div_euclid(power)),
                    BinOp::BitOr(_) => Some(left | right),
                    BinOp::BitAnd(_) => Some(left & right),
                    _ => None,
                }
            }
            _ => None,
        };
        let message = "the build step cannot work this out: write integers, named constants and arithmetic";
        value.ok_or_else(|| Error::new_spanned(expr, message))
    }
}

/// The value of a name like `i32::MIN`.
fn limit(path: &Path) -> Option<i128> {
    let words: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let [name, end] = &words[..] else { return None };
    let ty = Type::built_in(name).filter(|ty| ty.is_integer() && name.starts_with(['i', 'u']))?;
    let (bits, is_signed) = (8 * ty.size(), name.starts_with('i'));
    let least = if is_signed { -(1 << (bits - 1)) } else { 0 };
    [("MIN", least), ("MAX", least + (1 << bits) - 1)].into_iter().find(|(word, _)| word == end).map(|(_, value)| value)
}
