//! Turns a `requires` into a check whose arithmetic can neither wrap nor panic.

use cuda_bridge::{Kernel, Parameter, Passing, Requirement};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, UnOp};

use crate::kernel::private;

const INTEGERS: [&str; 12] = ["i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize"];
/// The integer methods that can wrap or panic, and have a `checked_` twin.
const CHECKED: [&str; 7] =
    ["pow", "next_multiple_of", "next_power_of_two", "ilog2", "ilog10", "div_euclid", "rem_euclid"];

/// The condition as its author wrote it, on one line.
pub(crate) fn text(requirement: &Requirement) -> String {
    let written = requirement.span.source_text();
    let inner = written.as_deref().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
    let text = inner.map_or_else(|| requirement.condition.to_token_stream().to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A statement that returns an error unless the requirement holds for the launch in the variable `shape`.
pub(crate) fn check(kernel: &Kernel, requirement: &Requirement, shape: &Ident) -> TokenStream {
    let (exact, holds) = (private("__exact"), private("__holds"));
    let mut condition = requirement.condition.clone();
    Exact(&exact).visit_expr_mut(&mut condition);

    let words = words(requirement.condition.to_token_stream());
    let used: Vec<_> = kernel.parameters.iter().filter(|parameter| words.contains(&parameter.ident)).collect();
    // A parameter named `launch` hides the shape.
    let launch = words.iter().find(|word| *word == "launch" && used.iter().all(|parameter| parameter.ident != **word));
    let launch = launch.map(|word| quote!(#[allow(unused_variables)] let #word = #shape;));
    let lent = used.iter().filter_map(|Parameter { ident, passing, .. }| match passing {
        Passing::Slice { optional: true } => Some(quote!(#[allow(unused_variables)] let #ident = #ident.as_ref();)),
        _ => None,
    });
    let values = used.iter().map(|Parameter { ident, passing, .. }| {
        let (name, length, view) = (ident.to_string(), format!("{ident}.len()"), private("__view"));
        match passing {
            Passing::Slice { optional: true } => quote!((#length, &#ident.as_ref().map(|#view| #view.len()))),
            Passing::Slice { optional: false } => quote!((#length, &#ident.len())),
            _ => quote!((#name, &#ident)),
        }
    });
    let (name, text) = (kernel.item.ident.to_string(), text(requirement));
    let overflowed = format!("{text}, with no overflow or division by zero");
    quote! {
        let #exact = ::cuda_safe::__bridge::Exact::new();
        #[allow(unused_parens)]
        let #holds: ::core::primitive::bool = { #launch #(#lent)* #condition };
        if !#holds || #exact.failed() {
            let __text = if #exact.failed() { #overflowed } else { #text };
            return ::core::result::Result::Err(::cuda_safe::__bridge::unmet(#name, __text, &#shape, &[#(#values),*]));
        }
    }
}

fn leaves(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| if let TokenTree::Group(group) = token { leaves(group.stream()) } else { vec![token] };
    tokens.into_iter().flat_map(flatten).collect()
}

fn words(tokens: TokenStream) -> Vec<Ident> {
    leaves(tokens)
        .into_iter()
        .filter_map(|token| if let TokenTree::Ident(word) = token { Some(word) } else { None })
        .collect()
}

/// Sends each operation that can overflow through the `Exact` in the variable of this name.
struct Exact<'a>(&'a Ident);

impl Exact<'_> {
    fn rewrite(&self, expr: &Expr) -> Option<TokenStream> {
        let exact = self.0;
        let literal = |expr: &Expr| matches!(expr, Expr::Lit(_));
        let refuse = |why: &str| Some(syn::Error::new_spanned(expr, why).into_compile_error());
        match expr {
            Expr::Binary(binary) => {
                let method = match binary.op {
                    BinOp::Add(_) => "add",
                    BinOp::Sub(_) => "sub",
                    BinOp::Mul(_) => "mul",
                    BinOp::Div(_) => "div",
                    BinOp::Rem(_) => "rem",
                    BinOp::Shl(_) => "shl",
                    BinOp::Shr(_) => "shr",
                    BinOp::AddAssign(_) | BinOp::SubAssign(_) | BinOp::MulAssign(_) | BinOp::ShlAssign(_) => {
                        return refuse("a `requires` cannot assign");
                    }
                    _ => return None,
                };
                let (method, left, right) = (Ident::new(method, Span::call_site()), &binary.left, &binary.right);
                Some(quote!(#exact.#method(#left, #right)))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) && !literal(&unary.expr) => {
                let operand = &unary.expr;
                Some(quote!(#exact.neg(#operand)))
            }
            Expr::Cast(cast) if !literal(&cast.expr) => {
                let (operand, ty) = (&cast.expr, &cast.ty);
                let target = ty.to_token_stream().to_string();
                match target.as_str() {
                    "f32" | "f64" => None,
                    name if INTEGERS.contains(&name) => Some(quote!(#exact.cast::<#ty>(#operand))),
                    _ => refuse("in a `requires`, cast to a number type by its own name, like `usize`"),
                }
            }
            Expr::MethodCall(call) => {
                let (receiver, arguments) = (&call.receiver, &call.args);
                match call.method.to_string().as_str() {
                    "abs" => Some(quote!(#exact.abs(#receiver))),
                    "div_ceil" => Some(quote!(#receiver.div_ceil(#exact.divisor(#arguments)))),
                    "sum" | "product" => refuse("this can overflow unseen: write the arithmetic out, or use `fold`"),
                    name if CHECKED.contains(&name) => {
                        let checked = format_ident!("checked_{}", call.method);
                        Some(quote!(#exact.value(#receiver.#checked(#arguments))))
                    }
                    _ => None,
                }
            }
            Expr::Path(path)
                if (path.qself.is_some() || path.path.segments.len() > 1)
                    && path.path.segments.last().is_some_and(|last| can_overflow(&last.ident)) =>
            {
                refuse("this is checked for overflow only as a method or an operator: write it like `n.pow(2)`")
            }
            Expr::Macro(call) if leaves(call.mac.tokens.clone()).iter().any(is_arithmetic) => {
                refuse("arithmetic inside a macro cannot be checked for overflow: write the comparison out")
            }
            _ => None,
        }
    }
}

fn can_overflow(function: &Ident) -> bool {
    let others = ["abs", "div_ceil", "sum", "product", "add", "sub", "mul", "div", "rem", "shl", "shr", "neg"];
    CHECKED.iter().chain(&others).any(|name| function == name)
}

fn is_arithmetic(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => "+-*/%<".contains(punct.as_char()),
        TokenTree::Ident(word) => word == "as" || can_overflow(word),
        _ => false,
    }
}

impl VisitMut for Exact<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(expr, Expr::Const(_)) {
            return; // The compiler checks these.
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Some(tokens) = self.rewrite(expr) {
            *expr = Expr::Verbatim(tokens);
        }
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(condition: &str) -> bool {
        let mut condition = syn::parse_str(condition).unwrap();
        Exact(&private("exact")).visit_expr_mut(&mut condition);
        condition.to_token_stream().to_string().contains("compile_error")
    }

    #[test]
    fn arithmetic_that_would_escape_the_check_is_refused() {
        for escapes in ["usize::pow(n, 2) == 0", "<i32>::abs(n) > 0", "Mul::mul(a, b) > 0", "matches!(n.abs(), 1)"] {
            assert!(is_refused(escapes), "{escapes}");
        }
        for checked in ["n.pow(2) == sum", "usize::MAX > n * 2", "launch == Launch::over(n)", "matches!(n, 1 | 2)"] {
            assert!(!is_refused(checked), "{checked}");
        }
    }
}
