//! Which of the program's host memory is registered.
//!
//! One thread can copy a shared slice while another registers it. CUDA then copies straight from the registered pages, and
//! loses the context if they are unregistered meanwhile. So queueing a copy and changing a registration take turns where
//! their bytes overlap, and a registration ends only after the copies that found it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, RwLock, Weak};

use cuda_sys::{cudaError, cudaStream_t};

use super::host_turns::{Turn, overlap};
use crate::base::{Attempt, Cause, ErrorKind, read, refuse, retry_once, write};
use crate::runtime::{Device, Timeline};

struct Registry {
    /// By first address. CUDA lets no two overlap.
    registrations: BTreeMap<usize, Registration>,
    /// What a faulted device would not unregister. Its owner frees it all the same, and the next allocation can get the
    /// same addresses on other pages. A healthy device might still find the registration, and copy the old pages.
    stale: Vec<Range<usize>>,
}

struct Registration {
    end: usize,
    device: Device,
    /// How many scopes have registered exactly these bytes, which they can only do to read them.
    holders: usize,
    /// The last ticket of each stream that has copied these bytes as a plain slice.
    copies: Vec<(Weak<Timeline>, u64)>,
}

static REGISTRY: RwLock<Registry> = RwLock::new(Registry { registrations: BTreeMap::new(), stale: Vec::new() });

fn range_of<T>(start: *const T, bytes: usize) -> Range<usize> {
    start.addr()..start.addr() + bytes
}

impl Registry {
    fn is_stale(&self, bytes: &Range<usize>) -> bool {
        self.stale.iter().any(|stale| overlap(stale, bytes))
    }

    fn refuse_stale(&self, bytes: &Range<usize>) -> Attempt<()> {
        if self.is_stale(bytes) {
            let text = "CUDA could not unregister this host memory, as happens after a fault, so no device can use it. \
                        Restart the process";
            return refuse(ErrorKind::Fault, text);
        }
        Ok(())
    }
}

pub(crate) fn is_stale<T>(start: *const T, bytes: usize) -> bool {
    read(&REGISTRY).is_stale(&range_of(start, bytes))
}

/// Runs `enqueue`, which gives CUDA the address of a user's slice for copies on `timeline`.
pub(crate) fn copying_slice<T>(
    start: *const T,
    bytes: usize,
    timeline: &Arc<Timeline>,
    enqueue: impl FnOnce(cudaStream_t) -> Attempt<()>,
) -> Attempt<()> {
    let bytes = range_of(start, bytes);
    let (_turn, registry) = (Turn::take(&bytes, false), read(&REGISTRY));
    registry.refuse_stale(&bytes)?;
    let is_registered = registry.registrations.range(..bytes.end).next_back().is_some_and(|it| it.1.end > bytes.start);
    drop(registry);
    let queued = enqueue(timeline.raw());
    if is_registered {
        let (mut registry, ticket) = (write(&REGISTRY), timeline.issue());
        let found = registry.registrations.range_mut(..bytes.end).rev().take_while(|(_, it)| it.end > bytes.start);
        for (_, Registration { copies, .. }) in found {
            copies.retain(|(other, _)| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(timeline));
            copies.push((Arc::downgrade(timeline), ticket));
        }
    }
    queued
}

/// Page-locks some bytes for every device, until [`unregister`]. `device` is selected.
///
/// # Safety
///
/// `host` is valid for `bytes`, which is not 0, until then. If `writes`, it is borrowed exclusively.
pub(super) unsafe fn register(device: Device, host: *mut c_void, bytes: usize, writes: bool) -> Attempt<()> {
    let range = range_of(host, bytes);
    let (_turn, mut registry) = (Turn::take(&range, true), write(&REGISTRY));
    registry.refuse_stale(&range)?;
    if let Some(same) = registry.registrations.get_mut(&range.start).filter(|other| other.end == range.end) {
        same.holders += 1;
        return Ok(());
    }
    drop(registry);
    let flags = cuda_sys::cudaHostRegisterPortable | cuda_sys::cudaHostRegisterMapped;
    // SAFETY: the caller's promise.
    let register = |flags| unsafe { call!(cudaHostRegister(host, bytes, flags)) };
    // Constants lie in read-only pages, which need a flag that not every device supports.
    let is_refusal = |cause: &Cause| cause.is(cudaError::cudaErrorInvalidValue);
    match register(flags) {
        Err(cause) if !writes && is_refusal(&cause) => register(flags | cuda_sys::cudaHostRegisterReadOnly),
        outcome => outcome,
    }
    .map_err(|cause| {
        if is_refusal(&cause) || cause.is(cudaError::cudaErrorHostMemoryAlreadyRegistered) {
            let text = "some of this memory is already registered or pinned, or cannot be page-locked. Use the view or \
                        the buffer that it already has";
            return cause.reworded(ErrorKind::InvalidInput, text);
        }
        cause
    })?;
    let registration = Registration { end: range.end, device, holders: 1, copies: Vec::new() };
    write(&REGISTRY).registrations.insert(range.start, registration);
    Ok(())
}

/// Undoes one [`register`]. If CUDA will not, the addresses are refused from now on.
///
/// # Safety
///
/// No work is using the bytes through this holder's views.
pub(super) unsafe fn unregister(host: *mut c_void, bytes: usize) {
    let range = range_of(host, bytes);
    let (_turn, mut registry) = (Turn::take(&range, true), write(&REGISTRY));
    let Some(mut registration) = registry.registrations.remove(&range.start) else { return };
    registration.holders -= 1;
    if registration.holders > 0 {
        registry.registrations.insert(range.start, registration);
        return;
    }
    drop(registry);
    // A stream that is gone was drained by the call that used it.
    for (timeline, ticket) in registration.copies.iter().filter_map(|(weak, ticket)| Some((weak.upgrade()?, *ticket))) {
        let _ = wait!(timeline.drain_to(ticket), "registering::");
    }
    let mut ended = false;
    // SAFETY: the range is registered, and nothing is using it.
    let attempt = || registration.device.select().and_then(|()| unsafe { call!(cudaHostUnregister(host)) });
    let _ = retry_once(|| attempt().inspect(|()| ended = true));
    if !ended {
        write(&REGISTRY).stale.push(range);
    }
}
