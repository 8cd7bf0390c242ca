//! The small kernels that a course starts with.

use cuda_safe::{Launch, Result, Stream, View, ViewMut};

cuda_safe::kernels! {
    #[source = "kernels/exercises.cu"]
    unsafe extern "CUDA" {
        #[name = "hello"]
        safe fn hello_kernel();

        #[name = "saxpy"]
        #[requires(x.len() == y.len())]
        #[requires(launch.threads() == launch.grid().x as u64 * launch.block().x as u64)]
        safe fn saxpy_kernel(a: f32, x: &[f32], y: &mut [f32], #[len(y)] n: usize);

        #[name = "square"]
        #[requires(matrix.len() == width * height)]
        #[requires(launch.grid().z == 1 && launch.block().z == 1)]
        safe fn square_kernel(matrix: &mut [i64], width: usize, height: usize);

        #[name = "stencil"]
        #[requires(input.len() == output.len())]
        #[requires(launch.block() == 256.into() && launch.grid() == launch.grid().x.into())]
        safe fn stencil_kernel(input: &[i32], output: &mut [i32], #[len(output)] n: usize);
    }
}

/// The elements that a thread of these kernels takes at a time.
const EACH: usize = 4;

/// Queues a kernel whose threads each print `Hello from block B, thread T`. The lines appear once the host [waits for
/// the device](cuda_safe::Device::synchronize). It fails if the shape is past the limits of the device.
pub fn hello(stream: &Stream, blocks: u32, threads: u32) -> Result<()> {
    hello_kernel(stream, Launch::new(blocks, threads))
}

/// Queues `y[i] = a * x[i] + y[i]`, rounded once as by [`f32::mul_add`]. It fails if the lengths differ.
pub fn saxpy<'x, 'y>(
    stream: &Stream,
    a: f32,
    x: impl Into<View<'x, f32>>,
    y: impl Into<ViewMut<'y, f32>>,
) -> Result<()> {
    let y = y.into();
    saxpy_kernel(stream, Launch::over(y.len().div_ceil(EACH)), a, x.into().lined_up_with(y.view())?, y)
}

/// Queues squaring each cell of a row-major matrix of `width * height` cells, in place. Overflow wraps. A view of
/// another length is an error.
pub fn square<'a>(stream: &Stream, matrix: impl Into<ViewMut<'a, i64>>, width: usize, height: usize) -> Result<()> {
    const MOST_BLOCKS_DOWN: usize = 65_535;
    // A narrow matrix gets tall blocks, so that few threads are idle.
    let across = width.min(256).next_power_of_two() as u32;
    let down = 256 / across;
    let threads_down = height.div_ceil(EACH).min(MOST_BLOCKS_DOWN * down as usize);
    square_kernel(stream, Launch::covering([width, threads_down, 1], (across, down)), matrix.into(), width, height)
}

/// Queues `output[i] = input[i - 3] + … + input[i + 3]`, with 0 for what lies past either end. The two have one length.
/// Overflow wraps. It fails if the lengths differ.
pub fn stencil<'a, 'b>(
    stream: &Stream,
    input: impl Into<View<'a, i32>>,
    output: impl Into<ViewMut<'b, i32>>,
) -> Result<()> {
    let output = output.into().unpadded()?;
    stencil_kernel(stream, Launch::over(output.len().div_ceil(EACH)), input.into().unpadded()?, output)
}
