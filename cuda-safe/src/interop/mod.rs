//! Sharing streams and memory with other libraries and processes, with the order of their uses kept.
//!
//! | to | use |
//! |---|---|
//! | call a library such as cuBLAS on our buffers | [`Stream::lend`] |
//! | wrap such a library in a crate | [`open_library`], [`Stream::call_library`] |
//! | keep that library's handle, and give it temporary memory | [`Device::context_value`], [`Stream::value`], [`DeviceBuffer::scratch`] |
//! | queue our work on another library's stream | [`Stream::from_raw`] |
//! | use another library's memory | [`DeviceBuffer::from_raw`], [`DeviceBuffer::hand_back`] |
//! | exchange tensors with PyTorch, CuPy or JAX | [`Tensor`] |
//! | share a buffer with another process | [`DeviceBuffer::shareable`], [`IpcHandle`] |
//!
//! A raw stream is a `*mut c_void`. Cast it to and from the `cudaStream_t` or `CUstream` of any bindings. Both sides must
//! use the device's primary context, as every user of the CUDA runtime does.

mod borrow;
pub mod dlpack;
mod green;
mod ipc;
mod library;
mod loan;
mod tensor;

pub use ipc::IpcHandle;
pub use library::{Use, open_library};
pub use loan::Loan;
pub use tensor::Tensor;

#[cfg(doc)]
use {crate::buffer::DeviceBuffer, crate::runtime::Device, crate::stream::Stream};
