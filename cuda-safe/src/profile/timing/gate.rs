//! Holds a stream back until an operation and both of its events are queued.
//!
//! An idle device would otherwise take the first event at once, and the time would include the host's launch call and
//! any pause of its thread. The stream waits for a word of host memory to reach a ticket, which the host then stores.
//!
//! A launch can block until the device has caught up, as under a debugger or while another thread frees memory. So a
//! watchdog opens whatever stays closed, and the gate can delay a program but never hang it.

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use cuda_sys::cudaStream_t;

use crate::base::exit_gate::InCall;
use crate::base::os::driver;

const PATIENCE: Duration = Duration::from_millis(10);
const SCRATCH_BYTES: usize = 256;
/// Threads take words in turn, so that one rarely opens another's gate.
const WORDS: usize = 64;

/// `cuStreamWaitValue32`, which the runtime has no counterpart of. With flags 0 it waits until the word, in wrapping
/// order, is at least the value.
type WaitValue = unsafe extern "C" fn(cudaStream_t, u64, u32, c_uint) -> c_uint;

pub(super) struct Gate {
    wait_value: WaitValue,
    words: Arc<Words>,
    /// The device's address of `words.opened`.
    address: u64,
    /// The address of device memory for [`Closed::warm_up`], or 0.
    scratch: usize,
    turn: AtomicUsize,
    watchdog: Thread,
}

/// Aligned to the largest base page of any system with CUDA, so that its pages are registered for nothing else.
#[repr(C, align(65536))]
struct Words {
    opened: [AtomicU32; WORDS],
    closed: [AtomicU32; WORDS],
    retired: AtomicBool,
}

/// Opens the gate when dropped.
pub(super) struct Closed<'a> {
    gate: &'a Gate,
    word: usize,
    ticket: u32,
}

impl Gate {
    /// A gate for the selected device, if there can be one.
    pub(super) fn new() -> Option<Self> {
        if cuda_sys::SIMULATED || std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value != "0") {
            return None;
        }
        // SAFETY: this is the function's type.
        let wait_value = unsafe { driver::function(c"cuStreamWaitValue32_v2") }?;
        let zeros = || [const { AtomicU32::new(0) }; WORDS];
        let words = Arc::new(Words { opened: zeros(), closed: zeros(), retired: AtomicBool::new(false) });
        let watched = words.clone();
        let watchdog = thread::Builder::new().name("cuda-safe-gate".into()).spawn(move || watched.watch()).ok()?;
        let mut gate = Self {
            wait_value,
            words,
            address: 0,
            scratch: 0,
            turn: AtomicUsize::new(0),
            watchdog: watchdog.thread().clone(),
        };
        let (host, mut address) = (gate.host_address(), ptr::null_mut());
        // SAFETY: the words have this size, and are unregistered before they are freed.
        unsafe { call!(unrecorded cudaHostRegister(host, size_of::<Words>(), cuda_sys::cudaHostRegisterMapped)) }
            .ok()?;
        // SAFETY: the memory is registered, and the pointer is valid for a write.
        unsafe { call!(unrecorded cudaHostGetDevicePointer(&mut address, host, 0)) }.ok()?;
        gate.address = address.addr() as u64;
        // SAFETY: the pointer is valid for a write.
        if unsafe { call!(unrecorded cudaMalloc(&mut address, SCRATCH_BYTES)) }.is_ok() {
            gate.scratch = address.expose_provenance();
        }
        Some(gate)
    }

    fn scratch(&self) -> Option<*mut c_void> {
        (self.scratch != 0).then(|| ptr::with_exposed_provenance_mut(self.scratch))
    }

    fn host_address(&self) -> *mut c_void {
        Arc::as_ptr(&self.words).cast_mut().cast()
    }

    /// `stream` is live, and of this gate's device.
    pub(super) fn close(&self, stream: cudaStream_t) -> Option<Closed<'_>> {
        let word = self.turn.fetch_add(1, Ordering::Relaxed) % WORDS;
        let ticket = self.words.closed[word].fetch_add(1, Ordering::SeqCst).wrapping_add(1);
        let closed = Closed { gate: self, word, ticket };
        self.watchdog.unpark();
        let _in_call = InCall::begin();
        // SAFETY: the stream is live, and the word stays registered until the device has finished its work.
        let status = unsafe { (self.wait_value)(stream, self.address + (word * size_of::<u32>()) as u64, ticket, 0) };
        (status == 0).then_some(closed)
    }
}

/// A gate is dropped only if it was never used, or ahead of a reset or the exit, when the timed work has ended.
impl Drop for Gate {
    fn drop(&mut self) {
        self.words.retired.store(true, Ordering::Release);
        self.watchdog.unpark();
        // SAFETY: no stream waits for the words. If they were never registered, the call fails harmlessly.
        let _ = unsafe { call!(unrecorded cudaHostUnregister(self.host_address())) };
        if let Some(scratch) = self.scratch() {
            // SAFETY: the memory is ours, and no queued work uses it.
            let _ = unsafe { call!(unrecorded cudaFree(scratch)) };
        }
    }
}

impl Words {
    fn open(&self, word: usize, ticket: u32) {
        let advance = |opened: u32| (ticket.wrapping_sub(opened).cast_signed() > 0).then_some(ticket);
        let _ = self.opened[word].fetch_update(Ordering::SeqCst, Ordering::SeqCst, advance);
    }

    fn watch(&self) {
        while !self.retired.load(Ordering::Acquire) {
            thread::park();
            let tickets = self.closed.each_ref().map(|closed| closed.load(Ordering::SeqCst));
            thread::sleep(PATIENCE);
            tickets.into_iter().enumerate().for_each(|(word, ticket)| self.open(word, ticket));
        }
    }
}

impl Closed<'_> {
    /// Queues a tiny memset. The first kernel after a pause or a large copy is up to 8 µs slow to start, which is no part
    /// of its own time; this takes that instead.
    pub(super) fn warm_up(&self, stream: cudaStream_t) {
        if let Some(scratch) = self.gate.scratch() {
            // SAFETY: the stream is live. The memory has this size, outlives the device's work, and is never read.
            let _ = unsafe { call!(unrecorded cudaMemsetAsync(scratch, 0, SCRATCH_BYTES, stream)) };
        }
    }
}

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        self.gate.words.open(self.word, self.ticket);
    }
}
