//! The program's live allocations, as the host's calls see them, and each device's budget.

use super::mapping;
use super::region::{self, Kind, Region};
use crate::base::{CONFIG, Handle, Result, Status, log, require};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Once};

/// Device memory is counted in units of this many bytes.
pub const UNIT: usize = 512;

pub struct Allocation {
    pub region: Arc<Region>,
    pub size: usize,
    pub pool: Option<Handle>,
    /// The memory file that holds the bytes, once an IPC handle has been made.
    pub export: Option<File>,
}

#[derive(Default)]
pub struct Heap {
    /// By address.
    pub live: FxHashMap<usize, Allocation>,
    used: FxHashMap<usize, usize>,
}

/// What lies at an address.
pub enum Place {
    /// Ordinary host memory, or nothing at all.
    Pageable,
    /// A region, and how many bytes are left in it.
    Inside(Arc<Region>, usize),
    /// A margin, or memory that was freed.
    Stray,
}

/// Says, once, that an allocation failed though its device had room, which the error alone would hide.
fn host_refused(size: usize) -> Status {
    static LOGGED: Once = Once::new();
    LOGGED.call_once(|| log(&format!("the host refused {size} bytes of device memory: {}", mapping::why_refused())));
    Status::MEMORY_ALLOCATION
}

impl Heap {
    /// The free bytes that the program is told of. Under `ulimit -v` the host may run out before the device does.
    pub fn available_bytes(&self, device: usize) -> usize {
        self.free_bytes(device).min(mapping::address_space_left().unwrap_or(usize::MAX))
    }

    pub fn free_bytes(&self, device: usize) -> usize {
        CONFIG.memory - self.used.get(&device).unwrap_or(&0)
    }

    /// Takes memory from a device's budget.
    pub fn reserve(&mut self, kind: Kind, device: usize, size: usize, peers: Arc<AtomicU64>) -> Result<Arc<Region>> {
        let cost = size.checked_next_multiple_of(UNIT).filter(|&cost| cost <= self.free_bytes(device));
        let cost = cost.ok_or(Status::MEMORY_ALLOCATION)?;
        let region = Region::new(kind, device, size, Some(peers)).ok_or_else(|| host_refused(size))?;
        *self.used.entry(device).or_default() += cost;
        Ok(region.publish())
    }

    /// Gives back a region's memory.
    pub fn release(&mut self, region: &Arc<Region>) {
        if matches!(region.kind, Kind::Device | Kind::Pooled) {
            *self.used.entry(region.device).or_default() -= region.capacity.next_multiple_of(UNIT);
        }
        region.retire();
    }

    /// Hands a whole region to the program, and returns its address.
    pub fn add(&mut self, region: Arc<Region>) -> usize {
        let start = region.start;
        self.live.insert(start, Allocation { size: region.capacity, region, pool: None, export: None });
        start
    }

    /// Takes back the allocation that starts at `address`, if it is of a kind that the caller frees.
    pub fn take(&mut self, address: usize, frees: impl Fn(&Kind) -> bool) -> Option<Allocation> {
        self.live.get(&address).filter(|allocation| frees(&allocation.region.kind))?;
        self.live.remove(&address)
    }

    pub fn place(&self, address: usize) -> Place {
        let Some(region) = region::find(address) else { return Place::Pageable };
        let size = match self.live.get(&region.start) {
            Some(allocation) => allocation.size,
            None if matches!(region.kind, Kind::Variable(_) | Kind::Managed) && region.is_mapped() => region.capacity,
            None => 0,
        };
        match address.checked_sub(region.start).filter(|&offset| offset < size) {
            Some(offset) => Place::Inside(region, size - offset),
            None => Place::Stray,
        }
    }

    /// The region that holds `size` bytes at `address`, or `None` for pageable memory.
    pub fn locate(&self, address: usize, size: usize) -> Result<Option<Arc<Region>>> {
        require(address != 0 && address.checked_add(size).is_some(), Status::INVALID_VALUE)?;
        match self.place(address) {
            Place::Pageable => Ok(None),
            Place::Inside(region, room) if size <= room => Ok(Some(region)),
            _ => Err(Status::INVALID_VALUE),
        }
    }

    /// How many allocations of each kind are live.
    pub fn live_counts(&self) -> [(&'static str, usize); 5] {
        let count = |is: fn(&Kind) -> bool| self.live.values().filter(|allocation| is(&allocation.region.kind)).count();
        [
            ("device", count(|kind| matches!(kind, Kind::Device | Kind::Pooled))),
            ("managed", count(|kind| *kind == Kind::Managed)),
            ("pinned", count(|kind| *kind == Kind::Pinned)),
            ("registered", count(|kind| matches!(kind, Kind::Registered { .. }))),
            ("imported", count(|kind| *kind == Kind::Imported)),
        ]
    }
}
