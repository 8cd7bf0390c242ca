//! Reads the blocks of a `kernels!` and the items in them.

use std::rc::Rc;

use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, ItemStruct, LitStr, Result, Token, Visibility};

use crate::{Block, Bridge, Item, Kernel, Struct, Variable, attributes};

impl Parse for Bridge {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut bridge = Self { structs: Vec::new(), blocks: Vec::new() };
        while !input.is_empty() {
            if !bridge.parse_struct(input, &[])? {
                let block = bridge.parse_block(input)?;
                bridge.blocks.push(block);
            }
        }
        Ok(bridge)
    }
}

impl Bridge {
    /// Reads a struct, if one is next.
    fn parse_struct(&mut self, input: ParseStream<'_>, cfgs: &[Attribute]) -> Result<bool> {
        let ahead = input.fork();
        ahead.call(Attribute::parse_outer)?;
        ahead.parse::<Visibility>()?;
        if !ahead.peek(Token![struct]) {
            return Ok(false);
        }
        let mut item: ItemStruct = input.parse()?;
        if self.structs.iter().any(|known| known.ident == item.ident) {
            return Err(Error::new(item.ident.span(), format!("`{}` is declared twice", item.ident)));
        }
        item.attrs.extend_from_slice(cfgs);
        self.structs.push(Rc::new(Struct::parse(item, &self.structs)?));
        Ok(true)
    }

    fn parse_block(&mut self, input: ParseStream<'_>) -> Result<Block> {
        let mut attrs = input.call(Attribute::parse_outer)?;
        let expected = input.error("expected a struct, or a block that starts with `unsafe extern \"CUDA\"`");
        let head = || {
            Ok::<_, Error>((
                input.parse::<Token![unsafe]>()?,
                input.parse::<Token![extern]>()?,
                input.parse::<LitStr>()?,
            ))
        };
        let (.., abi) = head().ok().filter(|(.., abi)| abi.value() == "CUDA").ok_or(expected)?;
        let source = attributes::string(&mut attrs, "source")?.ok_or_else(|| {
            Error::new(abi.span(), "name the block's file above it: `#[source = \"kernels/file.cu\"]`")
        })?;
        let gpu_only = attributes::flag(&mut attrs, "gpu_only")?;
        let cfgs = attributes::take_all(&mut attrs, "cfg");
        if let Some(other) = attrs.iter().find(|attr| !attr.path().is_ident("doc")) {
            return Err(Error::new_spanned(other, "a block takes only the attributes `source`, `gpu_only` and `cfg`"));
        }

        let mut block = Block { source, kernels: Vec::new(), variables: Vec::new(), gpu_only };
        let items;
        syn::braced!(items in input);
        while !items.is_empty() {
            if !self.parse_struct(&items, &cfgs)? {
                self.parse_item(&items, &cfgs, &mut block)?;
            }
        }
        Ok(block)
    }

    fn parse_item(&self, input: ParseStream<'_>, cfgs: &[Attribute], block: &mut Block) -> Result<()> {
        let mut attrs = [cfgs.to_vec(), input.call(Attribute::parse_outer)?].concat();
        let vis = input.parse()?;
        let gpu_only = attributes::flag(&mut attrs, "gpu_only")? || block.gpu_only;
        let item = |ident: Ident| {
            Ok::<_, Error>(Item { name: attributes::cpp_name(&mut attrs, &ident)?, attrs, vis, ident, gpu_only })
        };

        if input.parse::<Option<Token![static]>>()?.is_some() {
            let mutable = input.parse::<Option<Token![mut]>>()?.is_some();
            let item = item(input.parse()?)?;
            // Two symbols for one variable would not be ordered against each other.
            if block
                .variables
                .iter()
                .any(|known| known.item.name.trim_start_matches(':') == item.name.trim_start_matches(':'))
            {
                return Err(Error::new(item.ident.span(), format!("the variable `{}` is declared twice", item.name)));
            }
            input.parse::<Token![:]>()?;
            let ty = crate::kernel::element(&input.parse()?, &self.structs)?;
            block.variables.push(Variable { item, ty, mutable });
        } else {
            let safe = parse_safety(input)?;
            input.parse::<Token![fn]>()?;
            block.kernels.push(Kernel::parse(input, item(input.parse()?)?, safe, &self.structs)?);
        }
        input.parse::<Token![;]>().map(drop)
    }
}

/// Whether a kernel is declared `safe`. The author has to choose.
fn parse_safety(input: ParseStream<'_>) -> Result<bool> {
    let neither = input.error(
        "expected `safe fn`, `unsafe fn`, `static` or `struct`. \
         Write `safe fn` to promise that, given its `requires`, the kernel stays inside its arguments",
    );
    if input.parse::<Option<Token![unsafe]>>()?.is_some() {
        return Ok(false);
    }
    input.parse::<Ident>().ok().filter(|word| word == "safe").map(|_| true).ok_or(neither)
}
