//! Evaluates `cfg` attributes, as far as a build script can.

use std::env;

use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Lit, LitBool, Meta, Token};

/// Whether what has this attribute may be compiled. Only a `cfg` that is known to be false says no.
pub(super) fn may_be_on(attribute: &Meta, simulated: bool) -> bool {
    let Some(cfg) = attribute.require_list().ok().filter(|list| list.path.is_ident("cfg")) else { return true };
    let literal = cfg.parse_args::<LitBool>().ok().map(|literal| literal.value);
    literal.or_else(|| evaluate(&cfg.parse_args().ok()?, simulated)) != Some(false)
}

/// The value of a `cfg` predicate, if a build script can know it. `test`, for one, differs between a package's targets.
fn evaluate(predicate: &Meta, simulated: bool) -> Option<bool> {
    let name = predicate.path().get_ident()?.to_string();
    match predicate {
        Meta::Path(_) if name == "cuda_sim" => Some(simulated),
        Meta::Path(_) if name == "unix" || name == "windows" => {
            Some(env::var_os(format!("CARGO_CFG_{}", name.to_uppercase())).is_some())
        }
        Meta::Path(_) => None,
        Meta::NameValue(pair) => {
            let Expr::Lit(ExprLit { lit: Lit::Str(wanted), .. }) = &pair.value else { return None };
            let values = env::var(format!("CARGO_CFG_{}", name.to_uppercase())).ok()?;
            Some(values.split(',').any(|value| value == wanted.value()))
        }
        Meta::List(list) => {
            let operands = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
            let values: Vec<_> = operands.iter().map(|operand| evaluate(operand, simulated)).collect();
            let decisive = match name.as_str() {
                "not" => return Some(!(*values.first()?)?),
                "all" => false,
                "any" => true,
                _ => return None,
            };
            if values.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!values.contains(&None)).then_some(!decisive)
            }
        }
    }
}
