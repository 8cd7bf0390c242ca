//! The `kernels!` macro. Use it as `cuda_safe::kernels!`.
//!
//! The expansion names every type by its full path and keeps its own names out of the author's reach, so that what
//! Rust passes is what the C++ compiler checked.

mod getter;
mod kernel;
mod requires;
mod types;

use cuda_bridge::{Block, Bridge, Fingerprint, Item, Variable};
use proc_macro2::TokenStream;
use quote::quote;

/// Declares CUDA C++ kernels, each of which becomes a typed Rust function.
///
/// The package's build script must name the file that holds the declarations, as in
/// `cuda_build::Build::new().bridge("src/main.rs").compile()`. The C++ compiler then proves each one.
///
/// ```text
/// cuda_safe::kernels! {
///     #[source = "kernels/saxpy.cu"]
///     unsafe extern "CUDA" {
///         #[requires(x.len() == y.len())]
///         pub safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(y)] n: usize);
///     }
/// }
///
/// saxpy(&stream, Launch::over(y.len()), 2.0, &x, &mut y)?;
/// ```
///
/// | in a block | means |
/// |---|---|
/// | `safe fn` | A kernel that, given its `requires`, stays inside its arguments and has no data race. |
/// | `unsafe fn` | A kernel whose caller makes that promise. It may take raw pointers. |
/// | `static X: T`, `static mut X: T` | A variable on the device that kernels only read, or also write. |
/// | `struct` | A struct that C++ also defines. Its layout is checked. |
///
/// | attribute | means |
/// |---|---|
/// | `#[source = "file.cu"]` | The block's file, relative to the package's folder. |
/// | `#[name = "ns::f<float>"]` | The name in C++, if it differs. |
/// | `#[requires(condition)]` | Checked before each launch, over the parameters and `launch`. An inexact result breaks it. |
/// | `#[len(slice)]` | This parameter is the length of `slice`, so callers leave it out. |
/// | `#[handle = NAME]` | Also declares `static NAME: Kernel`, for queries about the kernel. |
/// | `#[gpu_only]` | The simulator leaves this item, or this block's file, out. |
/// | `#[padding]` | This field fills a gap, and C++ does not have it. |
///
/// `docs/kernels.md` in the repository is the full reference.
#[proc_macro]
pub fn kernels(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let bridge = syn::parse_macro_input!(input as Bridge);
    let mut output: TokenStream = bridge.structs.iter().map(|declared| types::define(declared)).collect();
    output.extend(quote!(::cuda_safe::__bridge::check_with_debug_assertions!();));
    for block in &bridge.blocks {
        output.extend(block.variables.iter().map(|declared| variable(block, declared)));
        output.extend(block.kernels.iter().map(|declared| kernel::expand(block, declared)));
    }
    output.into()
}

fn variable(block: &Block, variable: &Variable) -> TokenStream {
    let Variable { item: item @ Item { attrs, vis, ident, .. }, ty, mutable } = variable;
    let getter = getter::import(item, Fingerprint::of_variable(block, item, ty));
    let (ty, name) = (types::path(ty), ident.to_string());
    quote! {
        #(#attrs)*
        #[allow(non_upper_case_globals)]
        #vis static #ident: ::cuda_safe::Symbol<#ty> = {
            let __getter = #getter;
            // SAFETY: the C++ compiler checked the variable's type, and the author declared who writes it.
            unsafe { ::cuda_safe::__bridge::symbol(#name, __getter, #mutable) }
        };
    }
}
