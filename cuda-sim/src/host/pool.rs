//! Memory pools: they keep freed blocks, and reuse each once its freeing is ordered before the new allocation.

use super::Runtime;
use super::guard::RuntimeGuard;
use super::order::{Order, Point};
use super::work::Work;
use crate::base::{Handle, Line, Result, Seq, Status, require};
use crate::memory::heap::{Allocation, Heap, UNIT};
use crate::memory::region::{Kind, Region};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// A number of bytes, and the most that it has been.
#[derive(Default)]
pub struct Gauge {
    pub now: usize,
    pub high: usize,
}

impl Gauge {
    fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.high = self.high.max(self.now);
    }
}

struct FreeBlock {
    region: Arc<Region>,
    stream: Handle,
    freed: Point,
}

#[derive(Default)]
pub struct Pool {
    pub device: usize,
    limit: usize,
    pub threshold: u64,
    /// The three reuse policies. They are kept, and change nothing.
    pub policies: [i32; 3],
    pub reserved: Gauge,
    pub used: Gauge,
    pub peers: Arc<AtomicU64>,
    /// A destroyed pool stays until its last allocation is freed.
    pub is_destroyed: bool,
    /// The last work enqueued before the last synchronising call. As on a GPU, a query does not release a block.
    synchronized_to: Seq,
    /// By capacity, then age.
    free: BTreeMap<(usize, Seq), FreeBlock>,
}

impl Pool {
    pub fn new(device: usize, limit: usize) -> Self {
        Self { device, limit, policies: [1; 3], ..Self::default() }
    }

    /// Gives back free blocks that no work can still be using, until no more than `keep` bytes are reserved.
    pub fn trim(&mut self, keep: usize, heap: &mut Heap, order: &Order) {
        if self.reserved.now <= keep {
            return;
        }
        self.free.retain(|&(capacity, seq), block| {
            let is_kept = self.reserved.now <= keep || seq > self.synchronized_to || !order.knows(block.stream, seq);
            if !is_kept {
                self.reserved.now -= capacity;
                heap.release(&block.region);
            }
            is_kept
        });
    }

    /// Takes a free block that `is_usable` allows, and that is not wastefully large.
    fn take(&mut self, capacity: usize, is_usable: impl Fn(&FreeBlock) -> bool) -> Option<FreeBlock> {
        let mut fitting = self.free.range((capacity, 0)..=(capacity.saturating_mul(2), Seq::MAX));
        let key = *fitting.find(|(_, block)| is_usable(block))?.0;
        self.free.remove(&key)
    }

    fn grow(&mut self, capacity: usize, heap: &mut Heap) -> Result<Arc<Region>> {
        require(capacity <= self.limit - self.reserved.now, Status::MEMORY_ALLOCATION)?;
        let region = heap.reserve(Kind::Pooled, self.device, capacity, self.peers.clone())?;
        self.reserved.add(capacity);
        Ok(region)
    }

    /// Gives back every free block, whatever work there may be.
    pub fn empty(&mut self, heap: &mut Heap) {
        for ((capacity, _), block) in std::mem::take(&mut self.free) {
            self.reserved.now -= capacity;
            heap.release(&block.region);
        }
    }
}

impl Runtime {
    pub fn pool(&mut self, handle: Handle) -> Result<&mut Pool> {
        self.pools.get_mut(&handle).filter(|pool| !pool.is_destroyed).ok_or(Status::INVALID_VALUE)
    }

    /// What a wait for the work up to `awaited` does. As on a GPU, a pool keeps its excess unless that covers a free.
    pub fn trim_pools(&mut self, awaited: Seq) {
        self.pools.retain(|_, pool| {
            pool.synchronized_to = self.order.last();
            let keep = if pool.is_destroyed { 0 } else { pool.threshold as usize };
            if pool.reserved.now > keep && (pool.is_destroyed || pool.free.keys().any(|&(_, seq)| seq <= awaited)) {
                pool.trim(keep, &mut self.heap, &self.order);
            }
            !pool.is_destroyed || pool.reserved.now > 0
        });
    }

    /// Returns a pool's allocation to it, in `stream`'s order.
    pub fn free_to_pool(&mut self, allocation: Allocation, stream: Handle, caller: Option<Line>) -> Point {
        let freed = self.push(stream, Work::Release(allocation.region.clone()), None, caller);
        if let Some(pool) = allocation.pool.and_then(|pool| self.pools.get_mut(&pool)) {
            pool.used.now -= allocation.size;
            let block = FreeBlock { region: allocation.region, stream, freed: freed.clone() };
            pool.free.insert((block.region.capacity, freed.seq), block);
        }
        freed
    }

    /// A block for an allocation on `stream`, and a point that the stream must wait for first.
    fn find_block(&mut self, handle: Handle, capacity: usize, stream: Handle) -> Result<(Arc<Region>, Option<Point>)> {
        let pool = self.pools.get_mut(&handle).ok_or(Status::INVALID_VALUE)?;
        let tail = &self.streams.get(&stream).ok_or(Status::INVALID_RESOURCE_HANDLE)?.tail;
        if let Some(block) = pool.take(capacity, |block| self.order.precedes(block.stream, block.freed.seq, tail)) {
            return Ok((block.region, None));
        }
        if let Ok(region) = pool.grow(capacity, &mut self.heap) {
            return Ok((region, None));
        }
        pool.take(capacity, |_| true).map(|block| (block.region, Some(block.freed))).ok_or(Status::MEMORY_ALLOCATION)
    }
}

impl RuntimeGuard {
    pub fn allocate_from_pool(&mut self, handle: Handle, size: usize, stream: Handle) -> Result<usize> {
        let capacity = size.checked_next_multiple_of(UNIT).ok_or(Status::MEMORY_ALLOCATION)?;
        let (region, after) = match self.find_block(handle, capacity, stream) {
            Err(Status::MEMORY_ALLOCATION) => {
                self.make_room(handle, capacity)?;
                self.find_block(handle, capacity, stream)
            }
            found => found,
        }?;
        self.pool(handle)?.used.add(size);
        let (start, caller) = (region.start, self.caller);
        self.push(stream, Work::Allocate(region.clone(), size), after, caller);
        self.heap.live.insert(start, Allocation { region, size, pool: Some(handle), export: None });
        Ok(start)
    }

    /// A real pool would remap its free blocks into one. This one waits for them and gives them back.
    fn make_room(&mut self, handle: Handle, capacity: usize) -> Result {
        let pool = self.pool(handle)?;
        let (device, spare) = (pool.device, pool.free.keys().map(|key| key.0).sum::<usize>());
        require(capacity <= self.heap.free_bytes(device) + spare, Status::MEMORY_ALLOCATION)?;
        for block in std::mem::take(&mut self.pool(handle)?.free).into_values() {
            self.stall(&block.freed);
            self.heap.release(&block.region);
            self.pools.entry(handle).and_modify(|pool| pool.reserved.now -= block.region.capacity);
        }
        self.pool(handle).map(drop)
    }
}
