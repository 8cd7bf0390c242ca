//! One decoding step on the GPU: BLAS for the products, and generic kernels between them.

use cuda_libs::algorithms::argmax;
use cuda_libs::blas::{Matrix, Scalar, gemv};
use cuda_safe::{DeviceBuffer, Launch, Result, Stream};

use super::{Affine, CONTEXT, HEAD, Shape, Tensor, Weights};

cuda_safe::kernels! {
    #[cfg(feature = "libraries")]
    #[source = "kernels/transformer.cu"]
    unsafe extern "CUDA" {
        #[instances(To = [f32], From = [f32, bf16])]
        #[instances(To = [bf16], From = [f32])]
        #[launch(Launch::over(n))]
        pub safe fn convert<To, From>(to: &mut [To], from: &[From], #[len(to, from)] n: usize);

        #[instances(T = [f32, bf16])]
        #[launch(Launch::over(width))]
        #[requires(of_tokens.len() >= width && of_positions.len() == CONTEXT * width && token.len() == 1 && position.len() == 1)]
        safe fn embed<T>(
            x: &mut [T], #[len(x)] width: usize, of_tokens: &[T], #[len(of_tokens)] token_cells: usize, of_positions: &[T],
            token: &[u32], position: &[u32],
        );

        #[instances(T = [f32, bf16])]
        #[launch(Launch::new(1, 256))]
        #[requires(width <= 1024)]
        safe fn normalize<T>(
            out: &mut [T], x: &mut [T], pending: Option<&[T]>, gain: &[T], bias: &[T],
            #[len(out, x, pending, gain, bias)] width: i32,
        );

        #[instances(T = [f32, bf16])]
        #[launch(Launch::new((width / HEAD) as u32, 256))]
        #[requires(qkv.len() == 3 * width && bias.len() == 3 * width && cache.len() == 2 * CONTEXT * width && position.len() == 1)]
        safe fn attend<T>(out: &mut [T], #[len(out)] width: usize, qkv: &[T], bias: &[T], cache: &mut [T], position: &[u32]);

        #[instances(T = [f32, bf16])]
        #[launch(Launch::over(n))]
        safe fn activate<T>(x: &mut [T], bias: &[T], #[len(x, bias)] n: usize);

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
    x: DeviceBuffer<T>,
    narrow: DeviceBuffer<T>,
    /// Room for the widest result of a product.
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
            narrow: DeviceBuffer::zeros(stream, width)?,
            wide: DeviceBuffer::zeros(stream, vocabulary.max(4 * width))?,
        })
    }

    /// Queues all the work that turns the current token into the next.
    pub fn step(&mut self, stream: &Stream, weights: &Weights<T>) -> Result<()> {
        let (Self { token, position, text, logits, caches, x, narrow, wide }, width) = (self, weights.shape.width);
        embed(stream, x.view_mut(), &weights.of_tokens.gpu, &weights.of_positions.gpu, token.view(), position.view())?;
        // A product adds itself to `x`, and leaves its bias to the next kernel.
        let mut pending = None;
        let norm = |out: &mut DeviceBuffer<T>, x: &mut DeviceBuffer<T>, pending, by: &Affine<T>| {
            normalize(stream, out, x, pending, &by.scale.gpu, &by.bias.gpu)
        };
        for (layer, cache) in weights.layers.iter().zip(caches) {
            norm(narrow, x, pending, &layer.first_norm)?;
            gemv(stream, 1.0, matrix(&layer.qkv.scale, width)?, narrow.view(), 0.0, wide.slice_mut(..3 * width)?)?;
            attend(stream, narrow.view_mut(), wide.slice(..3 * width)?, &layer.qkv.bias.gpu, cache, position.view())?;
            gemv(stream, 1.0, matrix(&layer.attention_out.scale, width)?, narrow.view(), 1.0, x.view_mut())?;

            norm(narrow, x, Some(layer.attention_out.bias.gpu.view()), &layer.second_norm)?;
            let mut hidden = wide.slice_mut(..4 * width)?;
            gemv(stream, 1.0, matrix(&layer.up.scale, width)?, narrow.view(), 0.0, &mut hidden)?;
            activate(stream, &mut hidden, &layer.up.bias.gpu)?;
            gemv(stream, 1.0, matrix(&layer.down.scale, 4 * width)?, &hidden, 1.0, x.view_mut())?;
            pending = Some(layer.down.bias.gpu.view());
        }
        norm(narrow, x, pending, &weights.last_norm)?;
        let mut scores = wide.slice_mut(..logits.len())?;
        gemv(stream, 1.0, matrix(&weights.to_logits, width)?, narrow.view(), 0.0, &mut scores)?;
        convert(stream, logits.view_mut(), &scores)?;
        argmax(stream, logits.view(), token.view_mut())?;
        append(stream, text, token.view(), position)
    }
}

fn matrix<T: Scalar>(tensor: &Tensor<T>, columns: usize) -> Result<Matrix<'_, T>> {
    Matrix::row_major(&tensor.gpu, tensor.gpu.len() / columns, columns)
}
