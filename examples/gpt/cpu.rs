//! The same model in plain loops, as the reference.

use rayon::prelude::*;

use super::{Affine, HEAD, Weights};

/// Each layer's queries, keys and values, for each position so far.
#[derive(Default)]
pub struct Past(Vec<Vec<Vec<f32>>>);

/// The logits of the token that follows `token`.
pub fn step<T>(weights: &Weights<T>, past: &mut Past, token: usize) -> Vec<f32> {
    let width = weights.shape.width;
    past.0.resize(weights.layers.len(), Vec::new());
    let row = |table: &[f32], index: usize| table[index * width..][..width].to_vec();
    let mut x = add(row(&weights.of_tokens.cpu, token), &row(&weights.of_positions.cpu, past.0[0].len()));
    for (layer, past) in weights.layers.iter().zip(&mut past.0) {
        past.push(linear(&layer.qkv, &normalize(&layer.first_norm, &x)));
        let heads: Vec<_> = (0..width).step_by(HEAD).flat_map(|start| attend(past, start, width)).collect();
        x = add(linear(&layer.attention_out, &heads), &x);
        let hidden: Vec<_> = linear(&layer.up, &normalize(&layer.second_norm, &x)).into_iter().map(gelu).collect();
        x = add(linear(&layer.down, &hidden), &x);
    }
    product(&weights.to_logits.cpu, &normalize(&weights.last_norm, &x))
}

/// The output of the head whose features begin at `start`, for the last position.
fn attend(past: &[Vec<f32>], start: usize, width: usize) -> Vec<f32> {
    let query = &past[past.len() - 1][start..][..HEAD];
    let scores: Vec<_> = past.iter().map(|qkv| dot(query, &qkv[width + start..]) / (HEAD as f32).sqrt()).collect();
    let most = scores.iter().copied().fold(f32::MIN, f32::max);
    let shares: Vec<_> = scores.iter().map(|score| (score - most).exp()).collect();
    let feature = |at: usize| past.iter().zip(&shares).map(|(qkv, share)| share * qkv[2 * width + at]).sum::<f32>();
    (start..start + HEAD).map(|at| feature(at) / shares.iter().sum::<f32>()).collect()
}

fn normalize<T>(by: &Affine<T>, x: &[f32]) -> Vec<f32> {
    let mean = x.iter().sum::<f32>() / x.len() as f32;
    let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / x.len() as f32 + 1e-5).sqrt();
    add(x.iter().zip(&by.scale.cpu).map(|(x, gain)| (x - mean) / deviation * gain).collect(), &by.bias.cpu)
}

fn gelu(x: f32) -> f32 {
    x / 2.0 * (1.0 + (std::f32::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn linear<T>(by: &Affine<T>, x: &[f32]) -> Vec<f32> {
    add(product(&by.scale.cpu, x), &by.bias.cpu)
}

fn product(matrix: &[f32], x: &[f32]) -> Vec<f32> {
    matrix.par_chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(mut sum: Vec<f32>, term: &[f32]) -> Vec<f32> {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
    sum
}
