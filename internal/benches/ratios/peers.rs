//! What the peers need: the raw runtime, and cudarc.

use std::ptr;
use std::sync::Arc;

use cuda_sys::{cudaError, cudaMemcpyKind, cudaStream_t};
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};

#[track_caller]
pub fn ok(status: cudaError) {
    assert_eq!(status, cudaError::cudaSuccess);
}

/// A stream for C++ peers, of the kind that ours are.
pub struct RawStream(pub cudaStream_t);

impl RawStream {
    pub fn new() -> Self {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        ok(unsafe { cuda_sys::cudaStreamCreateWithFlags(&mut raw, cuda_sys::cudaStreamNonBlocking) });
        Self(raw)
    }

    pub fn synchronize(&self) {
        // SAFETY: the stream is live.
        ok(unsafe { cuda_sys::cudaStreamSynchronize(self.0) });
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours.
        ok(unsafe { cuda_sys::cudaStreamDestroy(self.0) });
    }
}

/// A `cudaMemcpy` from pinned memory or to the host, both of which have ended when it returns.
///
/// # Safety
///
/// Both sides hold `len` elements, and nothing else is using them.
pub unsafe fn memcpy<T>(to: *mut T, from: *const T, len: usize, kind: cudaMemcpyKind) {
    // SAFETY: the caller's promise.
    ok(unsafe { cuda_sys::cudaMemcpy(to.cast(), from.cast(), len * size_of::<T>(), kind) });
}

pub struct Cudarc {
    pub stream: Arc<CudaStream>,
    add: CudaFunction,
}

impl Cudarc {
    /// On the default stream, where cudarc records no events and is fastest.
    pub fn new() -> Self {
        let context = CudaContext::new(0).unwrap();
        let ptx = include_str!(concat!(env!("OUT_DIR"), "/add_plain.ptx"));
        let add = context.load_module(ptx.into()).unwrap().load_function("add_plain").unwrap();
        Self { stream: context.default_stream(), add }
    }

    pub fn on_created_stream() -> Self {
        let Self { stream, add } = Self::new();
        Self { stream: stream.context().new_stream().unwrap(), add }
    }

    pub fn add(&self, a: &CudaSlice<f32>, b: &CudaSlice<f32>, c: &mut CudaSlice<f32>) {
        let n = c.len();
        let shape =
            LaunchConfig { grid_dim: (n.div_ceil(256) as u32, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: these are the kernel's parameters, and the three have one length.
        unsafe { self.stream.launch_builder(&self.add).arg(a).arg(b).arg(c).arg(&n).launch(shape) }.unwrap();
    }

    pub fn uninit(&self, len: usize) -> CudaSlice<f32> {
        // SAFETY: the benchmarks write it before they read it.
        unsafe { self.stream.alloc(len) }.unwrap()
    }
}
