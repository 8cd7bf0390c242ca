//! Reads the blocks of a `kernels!` and the items in them.

use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Ident, LitStr, Result, Token, Visibility};

use super::attributes;
use super::scope::{Meaning, Outside, Scope};
use crate::{Block, Bridge, Enum, Item, Kernel, Origin, Struct, Type, Variable};

impl Bridge {
    /// Reads the body of a `kernels!`.
    ///
    /// # Errors
    ///
    /// A declaration is malformed, or could not be sound or checked.
    pub fn parse(body: TokenStream, outside: &mut dyn Outside) -> Result<Self> {
        let (mut bridge, mut scope) = (Self::default(), Scope::new(outside));
        let items = |input: ParseStream<'_>| {
            while !input.is_empty() {
                if !bridge.parse_type(input, &[], &mut scope)? {
                    let block = bridge.parse_block(input, &mut scope)?;
                    bridge.blocks.push(block);
                }
            }
            Ok(())
        };
        items.parse2(body)?;
        Ok(Self { assumptions: scope.assumptions, ..bridge })
    }

    /// Reads a struct or an enum, if one is next.
    fn parse_type(&mut self, input: ParseStream<'_>, cfgs: &[Attribute], scope: &mut Scope<'_>) -> Result<bool> {
        let ahead = input.fork();
        let attrs = [cfgs.to_vec(), ahead.call(Attribute::parse_outer)?].concat();
        ahead.parse::<Visibility>()?;
        scope.cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect();
        let (ident, ty): (Ident, Type) = if ahead.peek(Token![struct]) {
            let declared = Rc::new(Struct::parse(syn::ItemStruct { attrs, ..input.parse()? }, scope)?);
            self.structs.push(declared.clone());
            (declared.item.ident.clone(), declared.into())
        } else if ahead.peek(Token![enum]) {
            let declared = Rc::new(Enum::parse(syn::ItemEnum { attrs, ..input.parse()? }, scope)?);
            self.enums.push(declared.clone());
            (declared.item.ident.clone(), declared.into())
        } else if ahead.peek(Token![type]) || ahead.peek(Token![const]) || ahead.peek(Token![use]) {
            return Err(ahead.error("put this outside the `kernels!`, whose declarations can name it there"));
        } else {
            return Ok(false);
        };
        if scope.own.iter().any(|(known, _)| *known == ident) {
            return Err(Error::new(ident.span(), format!("`{ident}` is declared twice")));
        }
        scope.own.push((ident, Meaning::Type(ty)));
        Ok(true)
    }

    fn parse_block(&mut self, input: ParseStream<'_>, scope: &mut Scope<'_>) -> Result<Block> {
        let mut attrs = input.call(Attribute::parse_outer)?;
        let expected = input.error(
            "expected a struct, an enum, or a block that starts with `extern \"CUDA\"` or `unsafe extern \"CUDA\"`",
        );
        let head = || {
            Ok::<_, Error>((
                input.parse::<Option<Token![unsafe]>>()?,
                input.parse::<Token![extern]>()?,
                input.parse::<LitStr>()?,
            ))
        };
        let (promise, _, abi) = head().ok().filter(|(.., abi)| abi.value() == "CUDA").ok_or(expected)?;
        let (source, module) = (attributes::string(&mut attrs, "source")?, attributes::take(&mut attrs, "module")?);
        let gpu_only = attributes::flag(&mut attrs, "gpu_only")?;
        let cfgs: Vec<_> = attrs.iter().filter(|attr| attr.path().is_ident("cfg")).cloned().collect();
        if let Some(other) = attrs.iter().find(|attr| !attr.path().is_ident("doc") && !attr.path().is_ident("cfg")) {
            let message = "a block takes only the attributes `source`, `module`, `gpu_only` and `cfg`";
            return Err(Error::new_spanned(other, message));
        }
        let origin = match (source, module) {
            (Some(source), None) => Origin::File(source),
            (None, Some(module)) => {
                let (vis, ident) =
                    module.parse_args_with(|name: ParseStream<'_>| Ok((name.parse()?, name.parse()?)))?;
                Origin::Module(Item::new(attrs, vis, ident)?)
            }
            _ => {
                let message = "name the block's file above it, as `#[source = \"kernels/file.cu\"]`, or else the type of a \
                               module that is compiled at run time, as `#[module(pub Name)]`";
                return Err(Error::new(abi.span(), message));
            }
        };

        let mut block =
            Block { origin, kernels: Vec::new(), variables: Vec::new(), gpu_only, is_guarded: promise.is_none() };
        let items;
        syn::braced!(items in input);
        while !items.is_empty() {
            if !self.parse_type(&items, &cfgs, scope)? {
                parse_item(&items, &cfgs, &mut block, scope)?;
            }
        }
        Ok(block)
    }
}

fn parse_item(input: ParseStream<'_>, cfgs: &[Attribute], block: &mut Block, scope: &mut Scope<'_>) -> Result<()> {
    let mut attrs = input.call(Attribute::parse_outer)?;
    let vis = input.parse()?;
    let gpu_only = attributes::flag(&mut attrs, "gpu_only")? || block.gpu_only;
    if let Origin::Module(_) = block.origin {
        attributes::unconditional(&attrs, "an item of a module")?;
        if gpu_only || attrs.iter().any(|attr| attr.path().is_ident("host")) {
            return Err(input.error("a module has only device code, for both backends: drop `host` and `gpu_only`"));
        }
    }
    let item =
        |ident: Ident| Ok::<_, Error>(Item { gpu_only, ..Item::new([cfgs.to_vec(), attrs].concat(), vis, ident)? });

    if input.parse::<Option<Token![static]>>()?.is_some() {
        let mutable = input.parse::<Option<Token![mut]>>()?.is_some();
        let item = item(input.parse()?)?;
        // Two symbols for one variable would not be ordered against each other.
        let name = item.name.trim_start_matches(':');
        if block.variables.iter().any(|known| known.item.name.trim_start_matches(':') == name) {
            return Err(Error::new(item.ident.span(), format!("the variable `{}` is declared twice", item.name)));
        }
        input.parse::<Token![:]>()?;
        let variable = Variable { item, ty: Type::parse_element(&input.parse()?, scope)?, mutable };
        refuse_in(block, &variable.item, variable.why_unguardable())?;
        block.variables.push(variable);
    } else {
        if block.is_guarded && !input.peek(Token![fn]) {
            return Err(input.error(
                "expected `fn`, `static`, `struct` or `enum`. A block without `unsafe` guards its kernels, so each is a \
                 plain `fn`. A `safe fn` or an `unsafe fn` goes in an `unsafe extern \"CUDA\"` block",
            ));
        }
        let safe = block.is_guarded || parse_safety(input)?;
        input.parse::<Token![fn]>()?;
        // A guarded kernel has advice of its own for a raw pointer.
        let kernel = Kernel::parse(input, item(input.parse()?)?, safe && !block.is_guarded, scope)?;
        refuse_in(block, &kernel.item, kernel.why_unguardable())?;
        block.kernels.push(Kernel { safe, ..kernel });
    }
    input.parse::<Token![;]>().map(drop)
}

/// Refuses an item of a guarded block, if there is a reason why it cannot be guarded.
fn refuse_in(block: &Block, Item { ident, .. }: &Item, why: Option<String>) -> Result<()> {
    let Some(why) = why.filter(|_| block.is_guarded) else { return Ok(()) };
    let message = format!(
        "`{ident}` cannot be guarded: {why}. To vouch for it yourself, declare it in an `unsafe extern \"CUDA\"` block"
    );
    Err(Error::new(ident.span(), message))
}

/// Whether a kernel is declared `safe`. The author has to choose.
fn parse_safety(input: ParseStream<'_>) -> Result<bool> {
    let neither = input.error(
        "expected `safe fn`, `unsafe fn`, `static`, `struct` or `enum`. \
         Write `safe fn` to promise that, given its `requires`, the kernel stays inside its arguments. \
         To have that enforced, drop the block's `unsafe`",
    );
    if input.parse::<Option<Token![unsafe]>>()?.is_some() {
        return Ok(false);
    }
    input.parse::<Ident>().ok().filter(|word| word == "safe").map(|_| true).ok_or(neither)
}
