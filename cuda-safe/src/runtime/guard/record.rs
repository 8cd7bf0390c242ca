//! The place for the first fault of some launches, and who has been told of it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use cuda_sys::checker;

use super::message::Contents;
use crate::base::{Attempt, fork, lock, retry_once};
use crate::runtime::Device;

const SLOTS_PER_PAGE: usize = 1024;

/// Pinned memory for records, which has one address for the host and the device.
struct Page(*mut cuda_guard::Record, Device);

// SAFETY: the host uses the records only through atomics, and the memory may be freed from any thread.
unsafe impl Send for Page {}
// SAFETY: as above.
unsafe impl Sync for Page {}

impl Drop for Page {
    fn drop(&mut self) {
        if !fork::is_forked() {
            // SAFETY: the memory is ours, and each launch that has one of its records keeps it until that launch has ended.
            let _ = retry_once(|| self.1.select().and_then(|()| unsafe { call!(cudaFreeHost(self.0.cast())) }));
        }
    }
}

/// The memory of one record.
pub(super) struct Slot {
    page: Arc<Page>,
    index: usize,
}

impl Slot {
    /// A new page of them.
    pub(super) fn allocate(device: Device) -> Attempt<impl Iterator<Item = Self>> {
        let (mut address, bytes) = (ptr::null_mut::<c_void>(), SLOTS_PER_PAGE * size_of::<cuda_guard::Record>());
        device.select()?;
        // SAFETY: the pointer is valid for a write, and the call gives that many bytes.
        unsafe {
            call!(cudaHostAlloc(&mut address, bytes, cuda_sys::cudaHostAllocMapped))?;
            address.cast::<u8>().write_bytes(0, bytes);
        }
        let page = Arc::new(Page(address.cast(), device));
        Ok((0..SLOTS_PER_PAGE).map(move |index| Self { page: page.clone(), index }))
    }

    fn get(&self) -> &cuda_guard::Record {
        // SAFETY: the page has this record, for which zeros and whatever a kernel writes are valid.
        unsafe { &*self.page.0.add(self.index) }
    }

    fn address(&self) -> usize {
        ptr::from_ref(self.get()).expose_provenance()
    }
}

/// The launches of one stream, or of one graph, share a record until the program has been told of a fault in it. The
/// launches behind the one that faulted may give up early, so the one error stands for them too.
pub(crate) struct Record {
    slot: Arc<Slot>,
    /// Where the stream that launches with this record keeps its address.
    current: Arc<AtomicUsize>,
    /// The ticket of the launch that faulted and the message, once they have been read.
    fault: OnceLock<(u64, String)>,
    is_seen: AtomicBool,
    /// The ids of the timelines that have reported the fault.
    reported_by: Mutex<Vec<u64>>,
}

impl Record {
    /// No launch that has `slot` is unfinished.
    pub(super) fn new(slot: Arc<Slot>, current: Arc<AtomicUsize>) -> Self {
        slot.get().clear();
        checker::clear_guard_fault(slot.address());
        Self { slot, current, fault: OnceLock::new(), is_seen: false.into(), reported_by: Mutex::default() }
    }

    /// An empty record at the same address. This one keeps its fault, and no launch that has it is unfinished.
    pub(super) fn successor(&self) -> Self {
        Self::new(self.slot.clone(), Arc::default())
    }

    /// Its memory, unless a successor has that.
    pub(super) fn into_slot(self) -> Option<Slot> {
        Arc::into_inner(self.slot)
    }

    pub(crate) fn address(&self) -> usize {
        self.slot.address()
    }

    fn fault(&self) -> Option<&(u64, String)> {
        // A forked child has none of the pinned memory.
        if self.fault.get().is_none() && !fork::is_forked() {
            let simulated = || checker::guard_fault(self.address()).map(|(tag, fault)| Contents::Simulated(tag, fault));
            if let Some(contents) = self.slot.get().read().map(Contents::Report).or_else(simulated) {
                self.fault.get_or_init(|| contents.explain());
            }
        }
        self.fault.get()
    }

    /// The fault's message, if a launch with a ticket up to `ticket` has had one.
    pub(crate) fn fault_by(&self, ticket: u64) -> Option<&str> {
        self.fault().filter(|(launch, _)| *launch <= ticket).map(|(_, text)| &**text)
    }

    /// Whether the program has been given its fault by any wait.
    pub(crate) fn is_seen(&self) -> bool {
        self.is_seen.load(Ordering::SeqCst)
    }

    pub(crate) fn is_reported_by(&self, timeline: u64) -> bool {
        self.is_seen() && lock(&self.reported_by).contains(&timeline)
    }

    /// Notes that the program is being given the fault, by a wait for this timeline or else for the device. The stream's next
    /// launch then takes a new record.
    pub(crate) fn note_reported(&self, timeline: Option<u64>) {
        let _ = self.current.compare_exchange(self.address(), 0, Ordering::SeqCst, Ordering::SeqCst);
        let mut reported_by = lock(&self.reported_by);
        let new = timeline.filter(|id| !reported_by.contains(id));
        reported_by.extend(new);
        self.is_seen.store(true, Ordering::SeqCst);
    }
}
