//! What happens when the last handle of an allocation is dropped. Every way comes after all uses of the memory.

use std::ffi::c_void;
use std::sync::{Arc, atomic::Ordering};
use std::{mem, ptr};

use super::{Allocation, Source, deferred, registry};
use crate::base::{Attempt, fork, retry_once};
use crate::runtime::Timeline;

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes() == 0 || fork::is_forked() {
            return;
        }
        match *self.source() {
            Source::Pool => {
                let queued_on = self.free_in_stream_order().inspect_err(|_| self.free_in_background());
                self.context.pool.note_freed(self.bytes(), queued_on.ok().as_deref());
            }
            Source::Plain | Source::Shareable => {
                self.free_in_background();
                self.context.pool.note_plain_freed(self.bytes());
            }
            Source::Pinned | Source::Managed => self.free_in_background(),
            Source::Registered(host) => self.unregister(host),
            Source::Module(_) => {}
            Source::Foreign(_) => drop(wait!(self.tracker.drain())),
        }
    }
}

impl Allocation {
    /// Queues the free behind every use, and returns the stream that has it. If several streams still use the memory,
    /// that is the context's free stream, so that none of them waits for another.
    fn free_in_stream_order(&self) -> Attempt<Arc<Timeline>> {
        let timeline = match self.tracker.sole_user().filter(|user| user.device() == self.device()) {
            Some(user) => user,
            None => self.context.free_stream()?,
        };
        wait!(self.tracker.order_before(&timeline))?;
        self.device().select()?;
        // SAFETY: the memory is from a pool, and the stream has waited for all its uses.
        unsafe { call!(cudaFreeAsync(self.address().cast(), timeline.raw())) }?;
        timeline.has_frees.store(true, Ordering::Release);
        Ok(timeline)
    }

    /// Leaves the wait for its uses, and the free, to another thread.
    fn free_in_background(&mut self) {
        let (device, address) = (self.device(), self.address().expose_provenance());
        let (tracker, is_pinned) = (mem::take(&mut self.tracker), matches!(self.source(), Source::Pinned));
        tracker.mark_uses();
        deferred::add(self.bytes(), move || {
            let _ = wait!(tracker.drain(), "waits::a_free");
            let address = ptr::with_exposed_provenance_mut(address);
            // SAFETY: each kind goes back the way that it came, and nothing is using it.
            let free = || unsafe { if is_pinned { call!(cudaFreeHost(address)) } else { call!(cudaFree(address)) } };
            let _ = retry_once(|| device.select().and_then(|()| free()));
        });
    }

    /// Blocks, since the slice is about to go back to its owner.
    fn unregister(&self, host: *mut c_void) {
        if wait!(self.tracker.drain(), "waits::a_wait_for_borrowed").is_err_and(|cause| !cause.is_recoverable()) {
            for bytes in self.tracker.tainted_bytes() {
                // SAFETY: these bytes were written, so they are borrowed exclusively, and no work is using them now.
                unsafe { host.byte_add(bytes.start).cast::<u8>().write_bytes(0, bytes.len()) };
            }
        }
        // SAFETY: the memory's uses have ended.
        unsafe { registry::unregister(host, self.bytes()) };
    }
}
