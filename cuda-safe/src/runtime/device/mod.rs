//! GPUs, and what this crate keeps for each.

mod context;
mod peer;
mod pool;
mod props;
mod task;
mod values;
mod wait;

use std::ffi::c_int;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use cuda_sys::{cudaDeviceAttr, cudaError};

pub(crate) use context::Context;
pub use pool::{MemoryInfo, PoolStats};
pub use props::{ComputeMode, DeviceProps, PciAddress, TextureLimits};
pub use task::{Sharing, Task};

use crate::base::{Attempt, Cause, ErrorKind, Hook, Observer, OnceMap, Result, attempt, checker, fork, os, refuse};
use crate::runtime::guard::Stock;

/// One visible GPU. The handle is free to copy, and holding it or reading its properties creates no context.
#[derive(Clone, Copy)]
pub struct Device(&'static Slot);

struct Slot {
    ordinal: c_int,
    /// Whether no other device is visible, so that this one is always selected.
    is_alone: bool,
    /// The key of the current context. Each reset moves on to a new one.
    resets: AtomicU64,
    contexts: OnceMap<Context>,
}

static SLOTS: OnceLock<Vec<Slot>> = OnceLock::new();

/// The contexts that this crate has started.
pub(crate) fn started_contexts() -> impl Iterator<Item = &'static Context> {
    SLOTS.get().into_iter().flatten().filter_map(|slot| Device(slot).started_context())
}

fn slots() -> Attempt<&'static [Slot]> {
    fork::check()?;
    if let Some(slots) = SLOTS.get() {
        return Ok(slots);
    }
    fork::watch(fork::Part::Cuda);
    let mut count = 0;
    // SAFETY: the pointer is valid for a write.
    unsafe { call!(cudaGetDeviceCount(&mut count)) }?;
    if count == 0 {
        return Err(Cause::of_call("cudaGetDeviceCount", cudaError::cudaErrorNoDevice, 0));
    }
    let slot = |ordinal| Slot { ordinal, is_alone: count == 1, resets: AtomicU64::new(0), contexts: OnceMap::new() };
    Ok(SLOTS.get_or_init(|| (0..count).map(slot).collect()))
}

impl Device {
    /// The visible GPU with this number, counting from 0. It fails if there is no such GPU, or no driver that fits this
    /// build.
    pub fn new(ordinal: usize) -> Result<Self> {
        attempt(doing!("open device {ordinal}"), || {
            let slots = slots()?;
            slots.get(ordinal).map(Self).ok_or_else(|| {
                let text = format!("{} GPU(s) are visible: pick a number from 0 to {}", slots.len(), slots.len() - 1);
                Cause::new(ErrorKind::NoDevice, text)
            })
        })
    }

    /// Every visible GPU. The list is never empty: having none is an error that says why.
    #[doc(alias = "cudaGetDeviceCount")]
    pub fn all() -> Result<Vec<Self>> {
        attempt(doing!("list the GPUs"), || Ok(slots()?.iter().map(Self).collect()))
    }

    /// This device's number among the visible ones.
    pub fn ordinal(self) -> usize {
        self.0.ordinal as usize
    }

    /// Waits for all work on this device, other libraries' too, and flushes what its kernels printed. It fails if any
    /// of that work faulted. It gives a [guarded kernel's fault](ErrorKind::GuardFault) if no other wait has, and each stream
    /// that depends on that still reports it too.
    ///
    /// Unlike CUDA's own call, it works while a graph is being captured, and leaves the capture intact.
    #[doc(alias = "cudaDeviceSynchronize")]
    pub fn synchronize(self) -> Result<()> {
        attempt(doing!("wait for {self}"), || {
            wait!(self.context()?.synchronize(), "waits::streams")?;
            Stock::of(self.context()?).report_unseen().and_then(|()| checker::verdict(None))
        })
    }

    /// Destroys this device's context and all that it holds. Later calls start a new one. After a
    /// [fault](ErrorKind::Fault) it returns that fault, from which only a new process recovers.
    ///
    /// # Safety
    ///
    /// No stream, event, graph, module, pipeline, buffer or [context value](Self::context_value) made with this device may be used
    /// or dropped afterwards, nor any buffer that was used on one of its streams. No other thread or library may be using
    /// the device.
    #[doc(alias = "cudaDeviceReset")]
    pub unsafe fn reset(self) -> Result<()> {
        attempt(doing!("reset {self}"), || {
            self.select()?;
            if let Some(context) = self.started_context() {
                context.release();
            }
            self.0.resets.fetch_add(1, Ordering::AcqRel);
            slots()?.iter().for_each(|slot| Self(slot).forget_peer(self));
            self.select()?;
            Hook::before_reset();
            // After a fault the reset would succeed, and later calls would blame another process for holding the GPU.
            // SAFETY: the call has no preconditions.
            unsafe { wait!(call!(cudaDeviceSynchronize()), "reset::a_reset_does_not_hide") }?;
            // SAFETY: the caller promises that nothing of the context is in use.
            unsafe { call!("cudaDeviceReset", cuda_sys::cudaDeviceReset()) }
        })
    }

    pub(crate) fn raw(self) -> c_int {
        self.0.ordinal
    }

    /// Makes this the calling thread's device. Other code may have changed that since our last call, so always ask.
    #[inline(always)]
    pub(crate) fn select(self) -> Attempt<()> {
        fork::check()?;
        if self.0.is_alone { Ok(()) } else { self.select_among_several() }
    }

    #[inline(never)]
    fn select_among_several(self) -> Attempt<()> {
        let mut current = -1;
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(cudaGetDevice(&mut current)) }?;
        if current == self.raw() { Ok(()) } else { self.make_current() }
    }

    /// Selects the device, and makes its context the thread's current one. The runtime does the latter by itself when a
    /// call needs it, but a library on the driver API does not.
    pub(crate) fn make_current(self) -> Attempt<()> {
        fork::check()?;
        // SAFETY: the call has no preconditions.
        unsafe { call!(cudaSetDevice(self.raw())) }
    }

    /// A quick [`Self::make_current`] for a device that is selected: it does something only on a thread's first call.
    #[inline]
    pub(crate) fn ensure_context(self) -> Attempt<()> {
        let mut context = std::ptr::null();
        // SAFETY: the pointer is valid for a write.
        let _ = unsafe { os::driver::cuCtxGetCurrent(&mut context) };
        if context.is_null() { self.make_current() } else { Ok(()) }
    }

    /// Selects the device, and starts its context on first use.
    pub(crate) fn context(self) -> Attempt<&'static Context> {
        self.select()?;
        self.0.contexts.get_or_make(self.0.resets.load(Ordering::Acquire), || Context::start(self))
    }

    /// The context, if this crate has started one.
    pub(crate) fn started_context(self) -> Option<&'static Context> {
        self.0.contexts.get(self.0.resets.load(Ordering::Acquire))
    }

    /// An attribute that is a count, a size or a flag.
    pub(crate) fn attribute(self, attribute: cudaDeviceAttr) -> Attempt<u32> {
        fork::check()?;
        let mut value = 0;
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(cudaDeviceGetAttribute(&mut value, attribute, self.raw())) }?;
        Ok(value.max(0).cast_unsigned())
    }

    /// Refuses a feature, such as "cluster launches", whose attribute is 0.
    pub(crate) fn require(self, attribute: cudaDeviceAttr, feature: &str) -> Attempt<()> {
        match self.attribute(attribute)? {
            0 => refuse(ErrorKind::Unsupported, format!("{self} does not support {feature}")),
            _ => Ok(()),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.raw().hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.raw()).finish()
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {}", self.raw())
    }
}
