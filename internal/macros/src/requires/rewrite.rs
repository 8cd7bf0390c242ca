//! Rewrites a condition so that it stops at the first operation that has no exact result.
//!
//! A method is accepted only if it is known to be exact, or if its receiver's methods are the author's own. So one that
//! Rust gains later, or that a trait adds to a number, does not compile.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprLit, ExprMethodCall, ExprPath, Lit, Macro, Stmt, UnOp};

use super::names::{Treatment, is_standard, treatment};

pub(super) struct Rewriter {
    /// The variable that holds the `Exact`.
    pub(super) exact: Ident,
    /// An expression that leaves the condition, or the closure that is being visited.
    pub(super) leave: TokenStream,
}

type Rewritten = Result<Option<TokenStream>, &'static str>;

impl Rewriter {
    /// The value inside `option`. With none, the requirement is broken, and nothing more of it runs.
    fn or_leave(&self, option: TokenStream) -> Rewritten {
        let (Self { exact, leave }, value) = (self, crate::kernel::private("__value"));
        Ok(Some(quote!((match #exact.note(#option) {
            ::core::option::Option::Some(#value) => #value,
            ::core::option::Option::None => #leave,
        }))))
    }

    /// What replaces `expr`, whose parts are rewritten already.
    fn rewrite(&self, expr: &Expr) -> Rewritten {
        let exact = &self.exact;
        match expr {
            Expr::Binary(binary) => {
                let method = match binary.op {
                    BinOp::Add(_) => quote!(add),
                    BinOp::Sub(_) => quote!(sub),
                    BinOp::Mul(_) => quote!(mul),
                    BinOp::Div(_) => quote!(div),
                    BinOp::Rem(_) => quote!(rem),
                    BinOp::Shl(_) => quote!(shl),
                    BinOp::Shr(_) => quote!(shr),
                    BinOp::And(_) | BinOp::Or(_) | BinOp::BitAnd(_) | BinOp::BitOr(_) | BinOp::BitXor(_) => {
                        return Ok(None);
                    }
                    BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_) => {
                        return Ok(None);
                    }
                    _ => return Err("a `requires` cannot assign"),
                };
                let (left, right) = (&binary.left, &binary.right);
                self.or_leave(quote!(#exact.#method(#left, #right)))
            }
            Expr::Assign(_) => Err("a `requires` cannot assign: compare with `==`"),
            Expr::Return(_) => Err("a `requires` cannot return"),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) && !matches!(*unary.expr, Expr::Lit(_)) => {
                let operand = &unary.expr;
                self.or_leave(quote!(#exact.neg(#operand)))
            }
            Expr::Cast(cast) => {
                let (operand, ty) = (&cast.expr, &cast.ty);
                match &**operand {
                    // Left to itself, such a literal would be an `i32`.
                    Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) if number.suffix().is_empty() => {
                        self.or_leave(quote!(#exact.cast::<::core::primitive::i128, #ty>(#operand)))
                    }
                    // This is how a float literal is given its type.
                    Expr::Lit(ExprLit { lit: Lit::Float(_), .. }) if is_float(ty) => Ok(None),
                    _ => self.or_leave(quote!(#exact.cast::<_, #ty>(#operand))),
                }
            }
            Expr::Index(index) => {
                let (array, index) = (&index.expr, &index.index);
                Ok(self.or_leave(quote!(#array.get(#index)))?.map(|element| quote!((*#element))))
            }
            Expr::MethodCall(call) => self.method(call),
            Expr::Path(path) => self.path(path),
            Expr::Macro(call) if !call.mac.path.is_ident("cfg") => Err(MACRO),
            _ => Ok(None),
        }
    }

    fn method(&self, call: &ExprMethodCall) -> Rewritten {
        let (exact, ExprMethodCall { receiver, method, turbofish, args, .. }) = (&self.exact, call);
        if let Expr::Paren(inner) = &**receiver
            && let Expr::Range(range) = &*inner.expr
            && (method == "count" || range.end.is_none() && method != "contains")
        {
            return Err("counting through this range can overflow: write the arithmetic out");
        }
        match treatment(&method.to_string()) {
            // A closure that meets an inexact operation returns a default value, so stop before the result is used.
            Some(Treatment::Kept) if args.iter().any(|argument| matches!(argument, Expr::Closure(_))) => {
                self.or_leave(quote!(::core::option::Option::Some(#call)))
            }
            Some(Treatment::Kept) => Ok(None),
            Some(Treatment::Checked) => {
                let checked = format_ident!("checked_{method}");
                self.or_leave(quote!(#receiver.#checked(#args)))
            }
            Some(Treatment::Replaced) if method == "into" => Ok(Some(quote!(#exact.convert(#receiver)))),
            Some(Treatment::Replaced) => self.or_leave(quote!(#exact.#method(#receiver, #args))),
            Some(Treatment::Rounds) => Ok(Some(quote!(#exact.rounded(#call)))),
            Some(Treatment::Unwraps) => self
                .or_leave(quote!(::core::iter::Iterator::next(&mut ::core::iter::IntoIterator::into_iter(#receiver)))),
            Some(Treatment::Refused(why)) => Err(why),
            None => Ok(Some(quote_spanned!(method.span()=> #exact.own(&#receiver).#method #turbofish(#args)))),
        }
    }

    /// A function, called or passed on, or a constant.
    fn path(&self, ExprPath { qself, path, .. }: &ExprPath) -> Rewritten {
        let words: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let Some((name, before)) = words.split_last().filter(|(_, before)| qself.is_some() || !before.is_empty())
        else {
            return Ok(None);
        };
        let (exact, value) = (&self.exact, crate::kernel::private("__value"));
        let standard = qself.is_some() || before.iter().any(|word| is_standard(word));
        match treatment(name) {
            _ if name == "from" && matches!(before, [ty] if ty == "f32" || ty == "f64") => {
                let ty = &path.segments[0];
                Ok(Some(quote!((|#value| #exact.convert::<_, #ty>(#value)))))
            }
            Some(Treatment::Kept) => Ok(None),
            Some(_) => Err("this is checked only as a method or an operator: write it like `n.pow(2)`"),
            None if standard && name.starts_with(char::is_lowercase) => {
                Err("a `requires` cannot check this function: write the arithmetic out, or call a function of your own")
            }
            None => Ok(None),
        }
    }
}

const MACRO: &str = "a `requires` cannot check what a macro does: write it out, or call a function of your own";

fn is_float(ty: &syn::Type) -> bool {
    matches!(ty, syn::Type::Path(ty) if ty.path.is_ident("f32") || ty.path.is_ident("f64"))
}

/// `matches!` as the `match` that it stands for, whose operand and guard can be checked.
fn expand_matches(call: &Macro) -> Option<Expr> {
    let parts = |input: ParseStream<'_>| {
        let (operand, _) = (input.parse::<Expr>()?, input.parse::<syn::Token![,]>()?);
        let mut arm: Vec<_> = input.parse::<TokenStream>()?.into_iter().collect();
        arm.pop_if(|last| last.to_string() == ",");
        syn::parse2(quote!((match (#operand) { #(#arm)* => true, _ => false })))
    };
    call.path.is_ident("matches").then(|| call.parse_body_with(parts).ok())?
}

fn refusal(at: impl ToTokens, why: &str) -> Expr {
    let error = syn::Error::new_spanned(at, why).into_compile_error();
    Expr::Verbatim(quote!((#error)))
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Macro(call) = expr
            && let Some(expanded) = expand_matches(&call.mac)
        {
            *expr = expanded;
        }
        match expr {
            Expr::Const(_) => {}
            Expr::Repeat(array) => self.visit_expr_mut(&mut array.expr),
            Expr::Closure(closure) => {
                let outer = std::mem::replace(&mut self.leave, quote!(return ::core::default::Default::default()));
                self.visit_expr_mut(&mut closure.body);
                self.leave = outer;
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        match self.rewrite(expr) {
            Ok(Some(tokens)) => *expr = Expr::Verbatim(tokens),
            Ok(None) => {}
            Err(why) => *expr = refusal(&expr, why),
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        if let Stmt::Macro(call) = statement {
            *statement = Stmt::Expr(refusal(&call.mac, MACRO), Some(syn::Token![;](Span::call_site())));
        }
        visit_mut::visit_stmt_mut(self, statement);
    }

    // What these hold is constant, or is the author's own function.
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_path_mut(&mut self, _: &mut syn::Path) {}
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(condition: &str) -> bool {
        let mut condition = syn::parse_str(condition).unwrap();
        Rewriter { exact: crate::kernel::private("exact"), leave: quote!(return) }.visit_expr_mut(&mut condition);
        condition.to_token_stream().to_string().contains("compile_error")
    }

    #[test]
    fn arithmetic_that_would_escape_the_check_is_refused() {
        for escapes in [
            "w.mul(h) == 6",
            "n.neg() > 0",
            "w.wrapping_mul(h) == 6",
            "w.strict_add(h) == 6",
            "n.checked_shl(3) == Some(8)",
            "sizes.iter().product::<u32>() == 6",
            "usize::pow(n, 2) == 0",
            "<i32>::abs(n) > 0",
            "c_int::isqrt(n) > 0",
            "u32::midpoint(a, b) > 0",
            "Mul::mul(a, b) > 0",
            "Some(n).map(Neg::neg).is_some()",
            "Option::unwrap(x).is_empty()",
            "matches!(n, 1 if n.mul(n) > 0)",
            "area!(w, h) == 6",
            "{ assert!(n > 0); true }",
            "{ let mut m = n; m /= k; m > 0 }",
            "(n..).any(|i| i == 0)",
            "(0..=n).count() > 0",
            "return Ok(())",
        ] {
            assert!(is_refused(escapes), "{escapes}");
        }
        for checked in [
            "n.pow(2) == sum",
            "usize::MAX > n * 2",
            "launch == Launch::over(n)",
            "matches!(n * 2, -4..=-1 | 2,)",
            "std::mem::size_of::<f32>() <= std::cmp::min(a, b)",
            "(1..).contains(&n) && tiles::count_of(n) > 0",
        ] {
            assert!(!is_refused(checked), "{checked}");
        }
    }
}
