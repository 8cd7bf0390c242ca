//! C++'s `bool` in device memory is `bool` in Rust too.
#![forbid(unsafe_code)]

use cuda_safe::{BoolBuffer, Launch, Result};

use crate::{N, random, stream};

cuda_safe::kernels! {
    #[source = "kernels/bools.cu"]
    unsafe extern "CUDA" {
        #[name = "inverted"]
        static INVERTED: bool;
        #[name = "first_chosen"]
        static mut FIRST_CHOSEN: bool;

        #[requires(mask.len() == chosen.len() && also.is_none_or(|also| also.len() == chosen.len()))]
        #[requires(launch == Launch::over(chosen.len()))]
        safe fn choose(mask: &[bool], also: Option<&[bool]>, chosen: &mut [bool], #[len(chosen)] n: i32);
    }
}

#[test]
fn bools_are_slices_and_variables() -> Result<()> {
    let (stream, a, b) = (stream()?, random(1, fastrand::Rng::bool), random(2, fastrand::Rng::bool));
    let (mask, also) = (BoolBuffer::from_slice(&stream, &a)?, BoolBuffer::from_slice(&stream, &b)?);
    let mut chosen = BoolBuffer::filled(&stream, N, true)?;
    for (inverted, both) in [(false, false), (true, false), (false, true), (true, true)] {
        let expected: Vec<_> = a.iter().zip(&b).map(|(a, b)| (*a && (!both || *b)) != inverted).collect();
        chosen.upload(&stream, &expected.iter().map(|right| !right).collect::<Vec<_>>())?;
        INVERTED.write(&stream, &inverted)?;
        choose(&stream, Launch::over(N), &mask, both.then_some(&also), &mut chosen)?;
        assert_eq!(chosen.to_vec(&stream)?, expected);
        assert_eq!(FIRST_CHOSEN.read(&stream)?, expected[0]);
    }
    Ok(())
}
