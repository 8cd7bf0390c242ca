//! What declarations are written with: `kernels!`, the derives for elements, and the buffer behind a `&[bool]`.

mod bools;

pub use bools::BoolBuffer;
#[doc(hidden)]
pub use cuda_safe_macros::kernels as __kernels;
// These hide bytemuck's derives, which work only in a crate that depends on bytemuck itself. Its traits come through.
pub use cuda_safe_macros::{Pod, Zeroable};
pub use traits::*;

mod traits {
    pub use bytemuck::{Pod, Zeroable};
}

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
#[macro_export]
macro_rules! kernels {
    ($($declarations:tt)*) => {
        $crate::__kernels! { $crate $($declarations)* }
    };
}
