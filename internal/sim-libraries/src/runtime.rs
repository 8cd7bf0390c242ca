//! What the libraries need of the simulator. Addresses and streams are `usize`, and a status of 0 is success.

use std::ffi::{CStr, c_char};

/// Rows of bytes that some work uses. `cuda-sim` declares the same type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operand {
    pub address: usize,
    /// The bytes from one row to the next.
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
    pub reads: bool,
    pub writes: bool,
}

impl Operand {
    /// Each call counts as writing the first bytes of its work area, which shows two streams that share one.
    pub fn work_area(address: usize, bytes: usize) -> Self {
        Self { address, pitch: 0, width: bytes.min(256), height: 1, reads: false, writes: true }
    }
}

type Work = Box<dyn Fn() + Send + Sync>;

unsafe extern "C" {
    /// Calls `run` with `work` each time that the work runs, and `release` once when it can run no more.
    fn cudaSimEnqueue(
        name: *const c_char,
        stream: usize,
        operands: *const Operand,
        count: usize,
        work: usize,
        run: unsafe extern "C" fn(usize),
        release: unsafe extern "C" fn(usize),
    ) -> bool;
}

/// Queues `work`, which uses no device memory but `operands`, and says whether that succeeded. `name` is for reports.
pub fn enqueue(
    name: &'static CStr,
    stream: usize,
    operands: &[Operand],
    work: impl Fn() + Send + Sync + 'static,
) -> bool {
    unsafe extern "C" fn run(work: usize) {
        // SAFETY: it is the box that is made below, and has not been released.
        unsafe { (*(work as *const Work))() }
    }
    unsafe extern "C" fn release(work: usize) {
        // SAFETY: it is the box that is made below, and this is its last use.
        drop(unsafe { Box::from_raw(work as *mut Work) });
    }
    let work = Box::into_raw(Box::<Work>::new(Box::new(work))) as usize;
    // SAFETY: the name is a static C string, the slice has this length, and any thread may run or release the work.
    unsafe { cudaSimEnqueue(name.as_ptr(), stream, operands.as_ptr(), operands.len(), work, run, release) }
}
