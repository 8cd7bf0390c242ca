//! Takes the bridge's own attributes out of an item's list, leaving Rust's.

use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Result, Visibility};

use crate::Item;

impl Item {
    /// Takes `#[name]` out of `attrs`.
    pub(crate) fn new(mut attrs: Vec<Attribute>, vis: Visibility, ident: Ident) -> Result<Self> {
        Ok(Self { name: cpp_name(&mut attrs, &ident)?, attrs, vis, ident, gpu_only: false })
    }
}

/// Refuses a `cfg` on a part of a type, since the layout would depend on it.
pub(crate) fn unconditional(attrs: &[Attribute], part: &str) -> Result<()> {
    let cfg = attrs.iter().find(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("cfg_attr"));
    cfg.map_or(Ok(()), |cfg| Err(Error::new_spanned(cfg, format!("{part} cannot be conditional"))))
}

pub(crate) fn take_all(attrs: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    attrs.extract_if(.., |attr| attr.path().is_ident(name)).collect()
}

pub(crate) fn take(attrs: &mut Vec<Attribute>, name: &str) -> Result<Option<Attribute>> {
    let mut found = take_all(attrs, name);
    match found.get(1) {
        Some(second) => Err(Error::new_spanned(second, format!("`{name}` is given twice"))),
        None => Ok(found.pop()),
    }
}

/// `#[name]`
pub(crate) fn flag(attrs: &mut Vec<Attribute>, name: &str) -> Result<bool> {
    take(attrs, name)?.map_or(Ok(false), |attr| attr.meta.require_path_only().map(|_| true))
}

/// `#[name = "text"]`
pub(crate) fn string(attrs: &mut Vec<Attribute>, name: &str) -> Result<Option<LitStr>> {
    let Some(attr) = take(attrs, name)? else { return Ok(None) };
    match &attr.meta.require_name_value()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(Some(text.clone())),
        other => Err(Error::new_spanned(other, format!("write `#[{name} = \"...\"]`, with a string literal"))),
    }
}

/// `#[name = IDENT]`
pub(crate) fn ident(attrs: &mut Vec<Attribute>, name: &str) -> Result<Option<Ident>> {
    let Some(attr) = take(attrs, name)? else { return Ok(None) };
    match &attr.meta.require_name_value()?.value {
        Expr::Path(path) => path.path.require_ident().cloned().map(Some),
        other => Err(Error::new_spanned(other, format!("write `#[{name} = NAME]`, with a name and no quotes"))),
    }
}

/// The C++ name of the item that Rust calls `ident`. It is pasted into C++, so it may hold a name and nothing more.
pub(crate) fn cpp_name(attrs: &mut Vec<Attribute>, ident: &Ident) -> Result<String> {
    let Some(literal) = string(attrs, "name")? else { return Ok(ident.unraw().to_string()) };
    let name = literal.value();
    if is_cpp_name(&name) {
        Ok(name)
    } else {
        Err(Error::new(
            literal.span(),
            format!("{name:?} is not a C++ name, like `scale` or `tiled::transpose<double, 32>`"),
        ))
    }
}

fn is_cpp_name(name: &str) -> bool {
    let mut open = Vec::new();
    let fits = |c: char| match c {
        '<' | '(' | '[' if c == '<' || !open.is_empty() => {
            open.push(c);
            true
        }
        '>' => open.pop() == Some('<'),
        ')' => open.pop() == Some('('),
        ']' => open.pop() == Some('['),
        ',' | ' ' | '*' | '&' | '+' | '-' | '.' => !open.is_empty(),
        _ => c.is_alphanumeric() || c == '_' || c == ':',
    };
    !name.is_empty() && name.chars().all(fits) && open.is_empty()
}

#[cfg(test)]
mod tests {
    use super::is_cpp_name;

    #[test]
    fn a_name_cannot_carry_other_code() {
        for name in ["k", "::a::b", "t<double, 32>", "t<a<unsigned int>, -1>", "t<sizeof(int*)>", "größe"] {
            assert!(is_cpp_name(name), "{name}");
        }
        for name in ["", "a b", "k)", "k(0)", "a, b", "k; int x", "t<a>)", "t<(>)", "t<\"\">", "k//", "t<\n#x>", "t<"] {
            assert!(!is_cpp_name(name), "{name}");
        }
    }
}
