//! Device memory that C++ sees as `bool`s.

use super::DeviceBuffer;
use crate::base::Result;
use crate::stream::Stream;
use crate::view::{View, ViewMut};

/// An array of `bool` on a device: what a kernel's `&[bool]` or `&mut [bool]` takes.
///
/// Any bytes can be put in a [`DeviceBuffer`], and C++ must never read a `bool` that is neither 0 nor 1. Safe code can put
/// only those two in here.
#[derive(Debug)]
pub struct BoolBuffer(DeviceBuffer<u8>);

impl BoolBuffer {
    /// A buffer of `len` copies of `value`. It fails if the device has too little free memory.
    pub fn filled(stream: &Stream, len: usize, value: bool) -> Result<Self> {
        DeviceBuffer::filled(stream, len, value.into()).map(Self)
    }

    /// A buffer with a copy of `data`. It blocks, as [`Stream::upload`] does. It fails if the device has too little
    /// free memory.
    pub fn from_slice(stream: &Stream, data: &[bool]) -> Result<Self> {
        DeviceBuffer::from_slice(stream, bytemuck::cast_slice(data)).map(Self)
    }

    /// Replaces the contents with `data`, of the same length. It blocks, as [`Stream::upload`] does. It fails if the
    /// lengths differ.
    pub fn upload(&mut self, stream: &Stream, data: &[bool]) -> Result<()> {
        stream.upload(bytemuck::cast_slice(data), &mut self.0)
    }

    /// Waits for the work that writes the buffer, and returns its contents. It fails if that work faulted.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<bool>> {
        Ok(stream.to_vec(&self.0)?.into_iter().map(|byte| byte != 0).collect())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The elements as bytes, for a copy or for another library.
    pub fn bytes(&self) -> View<'_, u8> {
        self.0.view()
    }

    /// The elements as bytes to write.
    ///
    /// # Safety
    ///
    /// Only 0 and 1 may be written.
    pub unsafe fn bytes_mut(&mut self) -> ViewMut<'_, u8> {
        self.0.view_mut()
    }
}
