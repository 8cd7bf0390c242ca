//! Device memory: a pool of our own that keeps a bounded amount for reuse, or plain allocation where there are no pools.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cuda_sys::{cudaDeviceAttr, cudaError, cudaMemLocation, cudaMemPool_t, cudaMemPoolAttr as Attr, cudaStream_t};

use super::wait::wait_for_device;
use super::{Context, Device, started_contexts};
use crate::base::call::FREE_IDLE_MEMORY;
use crate::base::{
    Attempt, BackgroundTask, Bytes, Cause, ErrorKind, Result, attempt, lock, retry_once, selected_device,
};
use crate::runtime::{RawEvent, Timeline, deferred};

/// The most idle memory that a pool keeps by default, on a device with at least eight times as much.
const DEFAULT_LIMIT: usize = 2 << 30;

/// How much of a device's memory is free, counting every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// Free bytes. What the pool keeps for reuse does not count as free.
    pub free: usize,
    /// All bytes.
    pub total: usize,
}

/// The state of the pool that a device's buffers come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Bytes in live buffers.
    pub used: usize,
    /// The most that `used` has been.
    pub peak_used: usize,
    /// Bytes taken from the device: those used, and those kept for reuse.
    pub reserved: usize,
    /// The most idle bytes that the pool keeps.
    pub limit: usize,
}

pub(crate) struct Pool {
    /// Null on a device with no pools.
    raw: cudaMemPool_t,
    counts: Mutex<Counts>,
    /// The stream for frees that must wait for several others, so that none of those is held up.
    free_stream: Mutex<Option<Arc<Timeline>>>,
    /// An event behind each queued free that takes the idle memory past the limit.
    excess_frees: Mutex<Vec<RawEvent>>,
}

// SAFETY: the runtime's pool calls may be made from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

#[derive(Default)]
struct Counts {
    /// The bytes of live buffers from the pool, and of those from `cudaMalloc`.
    used: usize,
    plain: usize,
    peak_used: usize,
    limit: usize,
    /// CUDA's release threshold, which counts used memory too and so has to follow it.
    threshold: usize,
    /// At least this many more bytes can be freed before the idle memory passes the limit.
    headroom: usize,
}

/// CUDA gives a pool's excess back only during a wait, and the program may never make another.
static TRIMMER: BackgroundTask =
    BackgroundTask::new("cuda-safe-trim", || started_contexts().filter(|it| it.trim_excess()).count() > 0);

/// Gives back all that the selected device's pool keeps, and says whether there is one. It takes no lock, since any call
/// can run out of memory.
fn empty_selected_pool() -> bool {
    let selected = selected_device();
    let pool = started_contexts().find(|context| Some(context.device.raw()) == selected).map(|context| &context.pool);
    // Memory whose free is still queued cannot be given back.
    pool.is_some_and(|pool| {
        pool.is_ordered() && wait!(wait_for_device(), "releasing::").and_then(|()| pool.trim_to(0)).is_ok()
    })
}

fn location(device: Device) -> cudaMemLocation {
    cudaMemLocation { type_: cuda_sys::cudaMemLocationType::cudaMemLocationTypeDevice, id: device.raw() }
}

/// Of the selected device.
pub(super) fn memory_info() -> Attempt<MemoryInfo> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: both pointers are valid for a write.
    unsafe { call!(cudaMemGetInfo(&mut free, &mut total)) }?;
    Ok(MemoryInfo { free, total })
}

impl Pool {
    pub(super) fn new(device: Device, total_memory: usize) -> Attempt<Self> {
        FREE_IDLE_MEMORY.get_or_init(|| empty_selected_pool);
        let mut raw = ptr::null_mut();
        if device.attribute(cudaDeviceAttr::cudaDevAttrMemoryPoolsSupported)? != 0 {
            let props = cuda_sys::cudaMemPoolProps {
                allocType: cuda_sys::cudaMemAllocationType::cudaMemAllocationTypePinned,
                location: location(device),
                ..Default::default()
            };
            // SAFETY: both pointers are valid.
            unsafe { call!(cudaMemPoolCreate(&mut raw, &props)) }?;
        }
        let counts = Counts { limit: DEFAULT_LIMIT.min(total_memory / 8), ..Counts::default() };
        Ok(Self { raw, counts: Mutex::new(counts), free_stream: Mutex::default(), excess_frees: Mutex::default() })
    }

    /// Whether memory is allocated and freed in stream order.
    pub(crate) fn is_ordered(&self) -> bool {
        !self.raw.is_null()
    }

    pub(super) fn destroy(&self) {
        lock(&self.free_stream).take();
        lock(&self.excess_frees).clear();
        if self.is_ordered() {
            // SAFETY: the pool is live, and a reset is its last use.
            let _ = retry_once(|| unsafe { call!(cudaMemPoolDestroy(self.raw)) });
        }
    }

    pub(super) fn open_to(&self, peer: Device) -> Attempt<()> {
        if !self.is_ordered() {
            return Ok(());
        }
        let flags = cuda_sys::cudaMemAccessFlags::cudaMemAccessFlagsProtReadWrite;
        let access = cuda_sys::cudaMemAccessDesc { location: location(peer), flags };
        // SAFETY: the pool is live, and the list has the one entry stated.
        unsafe { call!(cudaMemPoolSetAccess(self.raw, &access, 1)) }
    }

    /// Changes the counts, and moves CUDA's release threshold to match. That call is made only once the threshold is off
    /// by a quarter of the limit, so a loop that allocates and frees never makes it.
    fn account(&self, change: impl FnOnce(&mut Counts)) {
        let mut counts = lock(&self.counts);
        change(&mut counts);
        counts.peak_used = counts.peak_used.max(counts.used + counts.plain);
        let (most, slack) = (counts.used.saturating_add(counts.limit), counts.limit / 4);
        if self.is_ordered() && !(most - slack..=most).contains(&counts.threshold) {
            let mut wanted = (most - slack / 2) as u64;
            let value = (&raw mut wanted).cast();
            // SAFETY: the pool is live, and this attribute is a 64-bit integer.
            if unsafe { call!(cudaMemPoolSetAttribute(self.raw, Attr::cudaMemPoolAttrReleaseThreshold, value)) }.is_ok()
            {
                counts.threshold = wanted as usize;
            }
        }
    }

    pub(crate) fn note_plain_freed(&self, bytes: usize) {
        lock(&self.counts).plain -= bytes;
    }

    /// Comes after each free of pool memory, with the stream that it is queued on, whose device is selected.
    pub(crate) fn note_freed(&self, bytes: usize, queued_on: Option<&Timeline>) {
        let mut is_over_limit = false;
        self.account(|counts| {
            counts.used -= bytes;
            let headroom = counts.headroom.checked_sub(bytes).or_else(|| {
                let idle = self.reserved().ok()?.saturating_sub(counts.used);
                counts.limit.checked_sub(idle)
            });
            (counts.headroom, is_over_limit) = (headroom.unwrap_or(0), headroom.is_none());
        });
        if let Some(timeline) = queued_on.filter(|_| is_over_limit)
            && let Ok(event) = RawEvent::untimed(timeline.device())
            && event.record(timeline).is_ok()
        {
            lock(&self.excess_frees).push(event);
            TRIMMER.start();
        }
    }

    /// The bytes that the pool has taken from the device, which is selected.
    fn reserved(&self) -> Attempt<usize> {
        let mut reserved = 0u64;
        if self.is_ordered() {
            let value = (&raw mut reserved).cast();
            // SAFETY: the pool is live, and this attribute is a 64-bit integer.
            unsafe { call!(cudaMemPoolGetAttribute(self.raw, Attr::cudaMemPoolAttrReservedMemCurrent, value)) }?;
        }
        Ok(reserved as usize)
    }

    fn trim_to(&self, bytes: usize) -> Attempt<()> {
        if !self.is_ordered() {
            return Ok(());
        }
        // SAFETY: the pool is live.
        unsafe { call!(unrecorded cudaMemPoolTrimTo(self.raw, bytes)) }
    }
}

impl Context {
    /// Allocates from the pool in the order of `stream`, or plainly without one. The device is selected.
    pub(crate) fn allocate(&'static self, bytes: usize, stream: Option<cudaStream_t>) -> Attempt<*mut c_void> {
        if bytes > self.total_memory {
            return Err(self.out_of_memory(Cause::new(ErrorKind::OutOfMemory, ""), bytes));
        }
        if stream.is_none() {
            deferred::make_room();
            self.device.select()?;
        }
        let mut address = ptr::null_mut();
        // SAFETY: the pointer is valid for a write, and a stream is given only where there is a pool.
        let mut allocate = || unsafe {
            match stream {
                Some(stream) => call!(cudaMallocFromPoolAsync(&mut address, bytes, self.pool.raw, stream)),
                None => call!(cudaMalloc(&mut address, bytes)),
            }
        };
        let is_full = |cause: &Cause| cause.is(cudaError::cudaErrorMemoryAllocation);
        match allocate() {
            Err(cause) if is_full(&cause) => {
                // The call has emptied the pool by itself.
                deferred::free_all();
                self.device.select().and_then(|()| allocate())
            }
            outcome => outcome,
        }
        .map_err(|cause| if is_full(&cause) { self.out_of_memory(cause, bytes) } else { cause })?;
        self.pool.account(|counts| *if stream.is_some() { &mut counts.used } else { &mut counts.plain } += bytes);
        Ok(address)
    }

    fn out_of_memory(&self, cause: Cause, bytes: usize) -> Cause {
        // A pool keeps what it gathered for the attempt.
        let _ = self.pool.trim_to(0);
        let free = memory_info().map_or_else(|_| "an unknown amount".into(), |info| Bytes(info.free).to_string());
        let text = format!(
            "out of device memory: {} asked, and {free} free of {}. Drop other buffers, or work in pieces, as a \
             Pipeline does",
            Bytes(bytes),
            Bytes(self.total_memory)
        );
        cause.reworded(ErrorKind::OutOfMemory, text)
    }

    /// Waits first, because memory whose free is still queued cannot be given back.
    fn trim_to(&'static self, bytes: usize) -> Attempt<()> {
        wait!(self.synchronize(), "faults::the_healthy_device").and(self.pool.trim_to(bytes))
    }

    /// Gives back the excess whose frees have run, and says whether any are still queued.
    pub(super) fn trim_excess(&self) -> bool {
        let mut frees = lock(&self.pool.excess_frees);
        let done: Vec<_> = frees.extract_if(.., |free| free.is_done().unwrap_or(true)).collect();
        // The pool takes a free for done only once a wait has seen it. A query does not count.
        if done.iter().filter(|free| wait!(free.synchronize(), "releasing::").is_ok()).count() > 0 {
            let threshold = lock(&self.pool.counts).threshold;
            let _ = self.pool.trim_to(threshold);
        }
        !frees.is_empty()
    }

    pub(crate) fn free_stream(&'static self) -> Attempt<Arc<Timeline>> {
        let mut free_stream = lock(&self.pool.free_stream);
        match &*free_stream {
            Some(timeline) => Ok(timeline.clone()),
            None => Ok(free_stream.insert(Timeline::create(self, 0)?).clone()),
        }
    }
}

impl Device {
    /// How much memory is free now. It fails if the device is lost, or another process holds it exclusively.
    #[doc(alias = "cudaMemGetInfo")]
    pub fn memory(self) -> Result<MemoryInfo> {
        attempt(doing!("read the free memory of {self}"), || self.select().and_then(|()| memory_info()))
    }

    /// Waits for the device, then gives back all that is kept for reuse: idle pool memory, pinned staging memory,
    /// [context values](Self::context_value), and dropped buffers that were waiting for the device to go idle. A call
    /// that runs out of memory trims the pool by itself. It fails if work on the device faulted.
    #[doc(alias = "cudaMemPoolTrimTo")]
    pub fn trim(self) -> Result<()> {
        attempt(doing!("trim the memory of {self}"), || {
            let context = self.context()?;
            deferred::free_all();
            let trimmed = context.trim_to(0);
            context.release_idle();
            trimmed
        })
    }

    /// Sets how many idle bytes the pool may keep for reuse. If it holds more, this waits for the device and gives that
    /// back. The default is an eighth of the device's memory, and at most 2 GiB. It fails if work that it waits for
    /// faulted.
    #[doc(alias = "cudaMemPoolSetAttribute", alias = "cudaMemPoolAttrReleaseThreshold")]
    pub fn set_pool_limit(self, bytes: usize) -> Result<()> {
        attempt(doing!("limit the pool of {self} to {}", Bytes(bytes)), || {
            let context = self.context()?;
            let mut most = 0;
            context.pool.account(|counts| {
                (counts.limit, counts.headroom, most) = (bytes, 0, counts.used.saturating_add(bytes));
            });
            if context.pool.reserved()? > most { context.trim_to(most) } else { Ok(()) }
        })
    }

    /// The state of this device's pool. It fails only if the device is lost.
    #[doc(alias = "cudaMemPoolGetAttribute")]
    pub fn pool_stats(self) -> Result<PoolStats> {
        attempt(doing!("read the pool of {self}"), || {
            let pool = &self.context()?.pool;
            let reserved = pool.reserved()?;
            let Counts { used, plain, peak_used, limit, .. } = *lock(&pool.counts);
            Ok(PoolStats { used: used + plain, peak_used, reserved: used.max(reserved) + plain, limit })
        })
    }
}
