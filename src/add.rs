//! Element-wise addition.

use cuda_safe::{Launch, Output, Pipeline, Pod, Result, Stream, View, ViewMut};

cuda_safe::kernels! {
    #[source = "kernels/add.cu"]
    unsafe extern "CUDA" {
        #[name = "add<float>"]
        #[requires(a.len() == c.len() && b.len() == c.len() && is_linear(launch))]
        safe fn add_f32(a: &[f32], b: &[f32], c: &mut [f32], #[len(c)] n: usize);

        #[name = "add<double>"]
        #[requires(a.len() == c.len() && b.len() == c.len() && is_linear(launch))]
        safe fn add_f64(a: &[f64], b: &[f64], c: &mut [f64], #[len(c)] n: usize);

        #[name = "add<int32_t>"]
        #[requires(a.len() == c.len() && b.len() == c.len() && is_linear(launch))]
        safe fn add_i32(a: &[i32], b: &[i32], c: &mut [i32], #[len(c)] n: usize);

        #[name = "add<int64_t>"]
        #[requires(a.len() == c.len() && b.len() == c.len() && is_linear(launch))]
        safe fn add_i64(a: &[i64], b: &[i64], c: &mut [i64], #[len(c)] n: usize);

        #[name = "add_serial"]
        #[requires(a.len() == c.len() && b.len() == c.len() && launch.threads() == 1)]
        safe fn add_on_one_thread(a: &[f32], b: &[f32], c: &mut [f32], #[len(c)] n: usize);
    }
}

/// With a second dimension, several threads would write each element.
fn is_linear(launch: Launch) -> bool {
    launch.threads() == u64::from(launch.grid().x) * u64::from(launch.block().x)
}

/// The element types that [`add`] takes: `f32`, `f64`, `i32` and `i64`. The trait is sealed.
pub trait Addend: Pod + sealed::HasKernel {}

mod sealed {
    use super::{Launch, Result, Stream, View, ViewMut};

    pub trait HasKernel: Sized {
        fn launch(stream: &Stream, launch: Launch, a: View<Self>, b: View<Self>, c: ViewMut<Self>) -> Result<()>;
    }
}

macro_rules! addends {
    ($($element:ty => $kernel:ident),*) => {$(
        impl Addend for $element {}

        impl sealed::HasKernel for $element {
            #[inline]
            fn launch(stream: &Stream, launch: Launch, a: View<Self>, b: View<Self>, c: ViewMut<Self>) -> Result<()> {
                $kernel(stream, launch, a, b, c)
            }
        }
    )*};
}

addends!(f32 => add_f32, f64 => add_f64, i32 => add_i32, i64 => add_i64);

/// Queues `c[i] = a[i] + b[i]`. The three have one length, and may start anywhere in their buffers. Integers wrap.
/// Lengths that differ are an error, and so is a pitched buffer whose rows the others lack.
pub fn add<'a, 'b, 'c, T: Addend>(
    stream: &Stream,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'b, T>>,
    c: impl Into<ViewMut<'c, T>>,
) -> Result<()> {
    let (a, b, c) = (a.into(), b.into(), c.into());
    a.lined_up_with(b)?.lined_up_with(c.view())?;
    let mut threads = c.len().div_ceil(16 / size_of::<T>());
    if a.is_on_host() || b.is_on_host() || c.is_on_host() {
        // These fill the bus. More would read and write in waves, which leaves one direction idle at each end. For the same
        // reason a pipeline's small chunk gives each thread several turns.
        threads = threads.div_ceil(4).min(1 << 15);
    }
    // Large blocks are a little faster once there are enough of them to fill the GPU.
    let block = if threads >= 1 << 20 { 1024 } else { 256 };
    T::launch(stream, Launch::covering([threads, 1, 1], block), a, b, c)
}

/// [`add`] from host slices to a host slice, with upload, kernel and download overlapped. It fails if the lengths
/// differ.
pub fn add_slices<T: Addend>(pipeline: &Pipeline, a: &[T], b: &[T], c: &mut [T]) -> Result<()> {
    // SAFETY: `add` writes every element of `c`, and reads none.
    pipeline.run((a, b, unsafe { Output::uninit(c) }), |chunk, (a, b, c)| add(chunk.stream(), a, b, c))
}

/// [`add`] on a single GPU thread, to show how slow that is. It fails if the lengths differ.
pub fn add_serial<'a, 'b, 'c>(
    stream: &Stream,
    a: impl Into<View<'a, f32>>,
    b: impl Into<View<'b, f32>>,
    c: impl Into<ViewMut<'c, f32>>,
) -> Result<()> {
    let (a, b, c) = (a.into(), b.into(), c.into());
    a.lined_up_with(b)?.lined_up_with(c.view())?;
    add_on_one_thread(stream, Launch::new(1, 1), a, b, c)
}
