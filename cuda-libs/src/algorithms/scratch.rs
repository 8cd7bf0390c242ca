//! The temporary memory of an algorithm.

use cuda_safe::{DeviceBuffer, Pod, Result, Stream};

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

/// A buffer for a launcher that writes it before it reads it.
pub(super) fn unset<T: Pod>(stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
    // SAFETY: it goes only to such launchers.
    unsafe { DeviceBuffer::uninit_scratch(stream, len) }
}
