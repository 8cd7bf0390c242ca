//! One decoding step on the GPU: generic kernels up to each residual sum, and BLAS for the product that it adds.

use cuda_libs::algorithms::argmax;
use cuda_libs::blas::{Matrix, Scalar, gemv};
use cuda_safe::{DeviceBuffer, Launch, Result, Stream, ViewMut};

use super::{Affine, CONTEXT, HEAD, Shape, Tensor, Weights};

cuda_safe::kernels! {
    #[cfg(feature = "libraries")]
    #[source = "kernels/transformer.cu"]
    unsafe extern "CUDA" {
        #[instances(T = [f32, bf16])]
        #[launch(Launch::over(n))]
        pub safe fn convert<T>(to: &mut [T], from: &[f32], #[len(to, from)] n: usize);

        #[instances(T = [f32, bf16])]
        #[launch(Launch::over(width))]
        #[requires(of_tokens.len() >= width && of_positions.len() == CONTEXT * width && token.len() == 1 && position.len() == 1)]
        safe fn embed<T>(
            x: &mut [T], #[len(x)] width: usize, of_tokens: &[T], #[len(of_tokens)] token_cells: usize, of_positions: &[T],
            token: &[u32], position: &[u32],
        );

        #[instances(Out = [f32], T = [f32, bf16])]
        #[instances(Out = [bf16], T = [bf16])]
        #[launch(Launch::covering([32 * rows, 1, 1], 128))]
        #[requires(weights.len() == rows * x.len() && x.len() % 8 == 0 && x.len() <= 32 * rows)]
        #[requires(weights.as_ptr().addr() % 16 == 0 && x.as_ptr().addr() % 16 == 0)]
        #[requires(gain.as_ptr().addr() % 16 == 0 && shift.as_ptr().addr() % 16 == 0 && carry.is_some() == carry_bias.is_some())]
        safe fn project<Out, T>(
            out: &mut [Out], #[len(out, bias)] rows: usize, weights: &[T], bias: Option<&[T]>, activates: bool,
            x: &[T], gain: &[T], shift: &[T], #[len(x, gain, shift, carry, carry_bias)] width: i32,
            carry: Option<&mut [T]>, carry_bias: Option<&[T]>,
        );

        #[instances(T = [f32, bf16])]
        #[launch(Launch::new((width / HEAD) as u32, 256))]
        #[requires(qkv.len() == 3 * width && cache.len() == 2 * CONTEXT * width && position.len() == 1)]
        safe fn attend<T>(out: &mut [T], #[len(out)] width: usize, qkv: &[T], cache: &mut [T], position: &[u32]);

        #[launch(Launch::new(1, 1))]
        #[requires(text.len() == CONTEXT && token.len() == 1 && position.len() == 1)]
        safe fn append(text: &mut [u32], token: &[u32], position: &mut [u32]);
    }
}

/// All that changes while a text is decoded. It starts with token 0, at position 0.
pub struct State<T> {
    pub token: DeviceBuffer<u32>,
    pub position: DeviceBuffer<u32>,
    pub text: DeviceBuffer<u32>,
    pub logits: DeviceBuffer<f32>,
    /// Each layer's keys and values.
    caches: Vec<DeviceBuffer<T>>,
    /// The residual sum before a layer's attention, and after it.
    x: DeviceBuffer<T>,
    y: DeviceBuffer<T>,
    heads: DeviceBuffer<T>,
    /// The queries, keys and values, or the hidden units.
    wide: DeviceBuffer<T>,
}

impl<T: Scalar<Factor = f32>> State<T> {
    pub fn new(stream: &Stream, Shape { layers, width, vocabulary }: Shape) -> Result<Self> {
        Ok(Self {
            token: DeviceBuffer::zeros(stream, 1)?,
            position: DeviceBuffer::zeros(stream, 1)?,
            text: DeviceBuffer::zeros(stream, CONTEXT)?,
            logits: DeviceBuffer::zeros(stream, vocabulary)?,
            caches: (0..layers).map(|_| DeviceBuffer::zeros(stream, 2 * CONTEXT * width)).collect::<Result<_>>()?,
            x: DeviceBuffer::zeros(stream, width)?,
            y: DeviceBuffer::zeros(stream, width)?,
            heads: DeviceBuffer::zeros(stream, width)?,
            wide: DeviceBuffer::zeros(stream, 4 * width)?,
        })
    }

    /// Queues all the work that turns the current token into the next.
    pub fn step(&mut self, stream: &Stream, weights: &Weights<T>) -> Result<()> {
        let (Self { token, position, text, logits, caches, x, y, heads, wide }, width) = (self, weights.shape.width);
        embed(stream, x.view_mut(), &weights.of_tokens.gpu, &weights.of_positions.gpu, token.view(), position.view())?;
        // Takes the norm of `from` and multiplies it by `linear`, and starts the sum `to` with the bias of `last`.
        let widen = |out: ViewMut<T>,
                     [norm, linear, last]: [&Affine<T>; 3],
                     activates,
                     from: &DeviceBuffer<T>,
                     to: ViewMut<T>| {
            let (bias, carried) = (Some(linear.bias.gpu.view()), Some(last.bias.gpu.view()));
            project(
                stream,
                out,
                &linear.scale.gpu,
                bias,
                activates,
                from,
                &norm.scale.gpu,
                &norm.bias.gpu,
                Some(to),
                carried,
            )
        };
        for (layer, cache) in weights.layers.iter().zip(caches) {
            widen(
                wide.slice_mut(..3 * width)?,
                [&layer.first_norm, &layer.qkv, &layer.attention_out],
                false,
                x,
                y.view_mut(),
            )?;
            attend(stream, heads.view_mut(), wide.slice(..3 * width)?, cache, position.view())?;
            gemv(stream, 1.0, matrix(&layer.attention_out.scale, width)?, heads.view(), 1.0, y.view_mut())?;

            widen(wide.view_mut(), [&layer.second_norm, &layer.up, &layer.down], true, y, x.view_mut())?;
            gemv(stream, 1.0, matrix(&layer.down.scale, 4 * width)?, wide.view(), 1.0, x.view_mut())?;
        }
        let Affine { scale: gain, bias: shift } = &weights.last_norm;
        project(
            stream,
            logits.view_mut(),
            &weights.to_logits.gpu,
            None,
            false,
            x.view(),
            &gain.gpu,
            &shift.gpu,
            None,
            None,
        )?;
        argmax(stream, logits.view(), token.view_mut())?;
        append(stream, text, token.view(), position)
    }
}

fn matrix<T: Scalar>(tensor: &Tensor<T>, columns: usize) -> Result<Matrix<'_, T>> {
    Matrix::row_major(&tensor.gpu, tensor.gpu.len() / columns, columns)
}
