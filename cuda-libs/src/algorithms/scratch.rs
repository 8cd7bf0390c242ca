//! The temporary memory of an algorithm.

use cuda_safe::{Result, Stream};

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
        // SAFETY: the launchers write it before they read it.
        unsafe { stream.with_scratch(bytes, |memory| launch(Scratch { memory, needed: &mut needed })) }?;
        if needed <= bytes {
            return Ok(());
        }
        bytes = needed;
    }
}
