//! The temporary memory of an algorithm.

use cuda_safe::{Result, Stream};

use crate::check::unset;

cuda_safe::kernels! {
    /// A launcher sets `needed`, and does its work only if it has that much memory.
    pub(super) struct Scratch<'a> {
        pub memory: &'a mut [u8],
        #[len(memory)]
        bytes: usize,
        pub needed: *mut usize,
    }
}

/// Calls a launcher with `guess` bytes and a little more, and again if it needs more than that. Asking first would take two
/// calls every time.
pub(super) fn with_scratch(
    stream: &Stream,
    guess: usize,
    mut launch: impl FnMut(Scratch<'_>) -> Result<()>,
) -> Result<()> {
    let mut bytes = guess + (64 << 10);
    loop {
        let mut needed = 0;
        launch(Scratch { memory: unset(stream, bytes)?.view_mut(), needed: &mut needed })?;
        if needed <= bytes {
            return Ok(());
        }
        bytes = needed;
    }
}
