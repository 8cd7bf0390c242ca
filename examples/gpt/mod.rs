//! A GPT-2 model with seeded random weights, on the GPU and on the CPU.

pub mod cpu;
pub mod gpu;

use cuda_libs::blas::Scalar;
use cuda_libs::random::Generator;
use cuda_safe::{DeviceBuffer, Result, Stream};

/// The width of an attention head, and the most tokens in a text. `kernels/transformer.cu` has the same.
pub const HEAD: usize = 64;
pub const CONTEXT: usize = 1024;

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    pub width: usize,
    pub vocabulary: usize,
}

/// The same numbers on both sides.
pub struct Tensor<T> {
    gpu: DeviceBuffer<T>,
    cpu: Vec<f32>,
}

/// A matrix with a row for each output, or a layer norm's gains; and a bias.
pub struct Affine<T> {
    scale: Tensor<T>,
    bias: Tensor<T>,
}

pub struct Layer<T> {
    first_norm: Affine<T>,
    qkv: Affine<T>,
    attention_out: Affine<T>,
    second_norm: Affine<T>,
    up: Affine<T>,
    down: Affine<T>,
}

pub struct Weights<T> {
    shape: Shape,
    of_tokens: Tensor<T>,
    of_positions: Tensor<T>,
    layers: Vec<Layer<T>>,
    last_norm: Affine<T>,
    /// With random weights, a model that reused `of_tokens` here would only repeat its input.
    to_logits: Tensor<T>,
}

impl<T: Scalar + Into<f32>> Weights<T> {
    pub fn random(stream: &Stream, shape: Shape, seed: u64) -> Result<Self> {
        let Shape { layers, width, vocabulary } = shape;
        let mut source = Source { stream, generator: Generator::new(stream, seed)? };
        let mut layer = || {
            Ok(Layer {
                first_norm: source.norm(width)?,
                qkv: source.linear(3 * width, width)?,
                attention_out: source.linear(width, width)?,
                second_norm: source.norm(width)?,
                up: source.linear(4 * width, width)?,
                down: source.linear(width, 4 * width)?,
            })
        };
        Ok(Self {
            shape,
            layers: (0..layers).map(|_| layer()).collect::<Result<_>>()?,
            of_tokens: source.tensor(vocabulary * width, 0.0, 1.0)?,
            of_positions: source.tensor(CONTEXT * width, 0.0, 1.0)?,
            last_norm: source.norm(width)?,
            to_logits: source.linear(vocabulary, width)?.scale,
        })
    }
}

struct Source<'a> {
    stream: &'a Stream,
    generator: Generator,
}

impl Source<'_> {
    fn tensor<T: Scalar + Into<f32>>(&mut self, len: usize, mean: f32, deviation: f32) -> Result<Tensor<T>> {
        let (mut drawn, mut gpu) =
            (DeviceBuffer::zeros(self.stream, len)?, DeviceBuffer::<T>::zeros(self.stream, len)?);
        self.generator.normal(self.stream, &mut drawn, mean, deviation)?;
        gpu::convert(self.stream, &mut gpu, &drawn)?;
        Ok(Tensor { cpu: self.stream.to_vec(&gpu)?.into_iter().map(T::into).collect(), gpu })
    }

    fn norm<T: Scalar + Into<f32>>(&mut self, width: usize) -> Result<Affine<T>> {
        Ok(Affine { scale: self.tensor(width, 1.0, 0.1)?, bias: self.tensor(width, 0.0, 0.1)? })
    }

    /// Its outputs are about as large as its inputs.
    fn linear<T: Scalar + Into<f32>>(&mut self, outputs: usize, inputs: usize) -> Result<Affine<T>> {
        let scale = self.tensor(outputs * inputs, 0.0, (inputs as f32).sqrt().recip())?;
        Ok(Affine { scale, bias: self.tensor(outputs, 0.0, 0.1)? })
    }
}
