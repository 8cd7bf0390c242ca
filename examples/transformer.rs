//! Decodes tokens with a small GPT-style model: BLAS, generic kernels in two precisions, and one graph launch for each token.
//!
//! `cargo run --release --features libraries --example transformer`
#![forbid(unsafe_code)]

mod common;
mod gpt;

use clap::Parser;
use common::{Outcome, say, timed};
use cuda_libs::blas::Scalar;
use cuda_safe::half::bf16;
use cuda_safe::{Device, Graph, Stream};
use gpt::gpu::State;
use gpt::{CONTEXT, Shape, Weights};

const SMALL: Shape = Shape { layers: 2, width: 128, vocabulary: 500 };
const GPT2: Shape = Shape { layers: 12, width: 768, vocabulary: 50257 };
/// The CPU is slow, so it checks only this many tokens.
const CHECKED: usize = 16;

/// Decodes tokens with a GPT-style model of seeded random weights, in f32 and in bf16
#[derive(Parser)]
struct Args {
    /// How many tokens to decode
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=CONTEXT as i64))]
    tokens: u16,
    /// Use the shape of the smallest GPT-2, which needs 2 GB on the host and on the GPU
    #[arg(long)]
    gpt2: bool,
}

fn decode<T: Scalar<Factor = f32> + Into<f32>>(name: &str, shape: Shape, tokens: usize, tolerance: f32) -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let weights = Weights::<T>::random(&stream, shape, 1)?;
    let mut state = State::new(&stream, shape)?;
    let step = Graph::capture(stream.device(), |stream| state.step(stream, &weights))?;

    // The CPU is given the GPU's choices, since rounding could otherwise send the two down different texts.
    let (mut past, mut checked, mut worst) = (gpt::cpu::Past::default(), vec![0], 0.0f32);
    for position in 0..tokens.min(CHECKED) {
        step.launch(&stream)?;
        let (logits, chosen) = (stream.to_vec(&state.logits)?, stream.get(&state.token, 0)?);
        for (logit, expected) in logits.iter().zip(gpt::cpu::step(&weights, &mut past, checked[position] as usize)) {
            worst = worst.max((logit - expected).abs());
            if logit.is_nan() || worst > tolerance || *logit > logits[chosen as usize] {
                return Err(format!(
                    "in {name}, token {position} has a logit of {logit}, where the CPU has {expected}"
                )
                .into());
            }
        }
        checked.push(chosen);
    }

    // Now from the start again, with no wait between the tokens.
    stream.fill(&mut state.token, 0)?;
    stream.fill(&mut state.position, 0)?;
    let time = timed(|| (0..tokens).try_for_each(|_| step.launch(&stream)).and_then(|()| stream.synchronize()))?;
    common::check(&stream.to_vec(state.text.slice(..checked.len() - 1)?)?, |i| checked[i + 1])?;
    say!(
        "{name}: {:.0} tokens a second. The logits are within {worst:.1e} of the CPU's.",
        tokens as f64 / time.as_secs_f64()
    );
    say!("  The text starts {:?}", &checked[1..]);
    Ok(())
}

fn run(Args { tokens, gpt2 }: Args) -> Outcome {
    let shape = if gpt2 { GPT2 } else { SMALL };
    decode::<f32>("f32", shape, tokens.into(), 1e-3)?;
    decode::<bf16>("bf16", shape, tokens.into(), 0.2)?;
    common::disclaim_simulated_times();
    say!("All right: both precisions agree with the CPU.");
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
