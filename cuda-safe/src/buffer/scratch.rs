//! Temporary memory for a library or a kernel, also while a graph is being captured.

use std::sync::Mutex;

use bytemuck::Pod;

use super::DeviceBuffer;
use crate::base::{Error, Result, lock};
use crate::stream::Stream;
use crate::view::ViewMut;

/// The most that a stream keeps. Work that needs more takes long enough to hide an allocation.
const MAX_KEPT: usize = 4 << 20;

impl<T: Pod> DeviceBuffer<T> {
    /// [`Self::zeros`] that also works on the stream of a [capture](crate::Graph::capture), for the temporary memory of
    /// a library or a kernel. There the graph keeps the buffer, and zeroes it again in each launch. It fails if the
    /// device has too little free memory.
    pub fn scratch(stream: &Stream, len: usize) -> Result<Self> {
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::uninit_scratch(stream, len) }?;
        stream.fill_with_bytes(buffer.view_mut(), &[0])?;
        Ok(buffer)
    }

    /// [`Self::scratch`] whose elements are not set. It fails as that does.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub unsafe fn uninit_scratch(stream: &Stream, len: usize) -> Result<Self> {
        let own = stream.is_capturing().then(|| Stream::new(stream.device())).transpose()?;
        // SAFETY: the caller's promise.
        unsafe { Self::uninit(own.as_ref().unwrap_or(stream), len) }
    }
}

impl Stream {
    /// Runs `work` with this many bytes of [scratch memory](DeviceBuffer::uninit_scratch), aligned to 256. It fails if `work`
    /// does, or if the device has too little free memory.
    ///
    /// The stream keeps up to 4 MiB for the next call. In a program that has used many streams, the pool takes 50 µs over
    /// the first allocation after each wait.
    ///
    /// # Safety
    ///
    /// No byte may be read before it is written.
    pub unsafe fn with_scratch<R, E: From<Error>>(
        &self,
        bytes: usize,
        work: impl FnOnce(ViewMut<'_, u8>) -> Result<R, E>,
    ) -> Result<R, E> {
        #[derive(Default)]
        struct Kept(Mutex<Option<DeviceBuffer<u8>>>);

        let Kept(kept) = self.value(|| Result::<_>::Ok(Kept::default()))?;
        let large_enough = lock(kept).take_if(|memory| memory.len() >= bytes);
        // SAFETY: the caller's promise.
        let mut memory = large_enough.map_or_else(|| unsafe { DeviceBuffer::uninit_scratch(self, bytes) }, Ok)?;
        let outcome = work(memory.slice_mut(..bytes)?);
        if memory.len() <= MAX_KEPT {
            // What it replaces is freed once the lock is.
            let _replaced = lock(kept).replace(memory);
        }
        outcome
    }
}
