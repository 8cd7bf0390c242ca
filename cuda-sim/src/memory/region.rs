//! One allocation, as kernels and copies see it, and the map that finds it by address.

use super::mapping::{MAX_PAGE, Mapping};
use super::poison;
use super::shadow::Shadow;
use crate::base::{CONFIG, lock};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[derive(Clone, PartialEq)]
pub enum Kind {
    Device,
    Pooled,
    /// From `malloc` in a kernel.
    Malloc,
    /// Another process's.
    Imported,
    Managed,
    Pinned,
    Registered {
        is_read_only: bool,
    },
    Variable(Arc<str>),
    /// A `__shared__` variable, or a block's dynamic shared memory.
    Shared(Option<Arc<str>>),
}

impl Kind {
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Pinned | Self::Registered { .. })
    }

    /// Whether reads of unset bytes can be told. The host writes to the other kinds with no hook.
    fn starts_unset(&self) -> bool {
        matches!(self, Self::Device | Self::Pooled | Self::Malloc | Self::Shared(_))
    }
}

pub struct Region {
    pub kind: Kind,
    pub device: usize,
    pub start: usize,
    /// The most that `size` can be.
    pub capacity: usize,
    /// Changes when a pool's block is reused, in stream order.
    pub size: AtomicUsize,
    /// While a pool's block is free in stream order, the work that freed it, and otherwise 0. Kept only when checking.
    pub freed_by: AtomicU32,
    /// False once the memory has been given back.
    is_mapped: AtomicBool,
    /// A bit for each other device that may touch it.
    pub peers: Arc<AtomicU64>,
    pub shadow: Mutex<Shadow>,
    /// Has unused margins, so that a stray access is seen as such and harms nothing.
    pub mapping: Option<Mapping>,
}

struct Map {
    /// By the start of each region's lower margin.
    regions: BTreeMap<usize, Arc<Region>>,
    /// Freed regions keep their addresses for a while, so that a late access can be named.
    freed: VecDeque<Arc<Region>>,
}

static MAP: Mutex<Map> = Mutex::new(Map { regions: BTreeMap::new(), freed: VecDeque::new() });

static VERSION: AtomicU64 = AtomicU64::new(0);

/// The region whose bytes or margins hold `address`.
pub fn find(address: usize) -> Option<Arc<Region>> {
    overlapping(address..address.saturating_add(1))
}

/// A region whose bytes or margins meet `range`.
pub fn overlapping(range: Range<usize>) -> Option<Arc<Region>> {
    let map = lock(&MAP);
    let (_, region) = map.regions.range(..range.end).next_back()?;
    (range.start < region.reach().end).then(|| region.clone())
}

/// Changes whenever a region is added.
pub fn version() -> u64 {
    VERSION.load(Relaxed)
}

/// The addresses around `address` that no region reaches.
pub fn gap(address: usize) -> Range<usize> {
    let map = lock(&MAP);
    let start = map.regions.range(..=address).next_back().map_or(0, |(_, region)| region.reach().end);
    start..map.regions.range(address..).next().map_or(usize::MAX, |(&start, _)| start)
}

/// Gives back the addresses of freed regions, for a process that has run out of them.
fn forget_freed() {
    let Map { regions, freed } = &mut *lock(&MAP);
    for region in freed.drain(..) {
        regions.remove(&region.reach().start);
    }
}

impl Region {
    /// Maps new memory. `peers` is for memory on a device; every device may touch the other kinds.
    pub fn new(kind: Kind, device: usize, size: usize, peers: Option<Arc<AtomicU64>>) -> Option<Self> {
        let padded = size.checked_next_multiple_of(MAX_PAGE)?;
        let margin = padded.clamp(MAX_PAGE, 16 << 20);
        let (total, is_backed) = (padded.checked_add(2 * margin)?, matches!(kind, Kind::Pinned | Kind::Managed));
        let mapping = Mapping::new(total, is_backed).or_else(|| {
            forget_freed();
            Mapping::new(total, is_backed)
        })?;
        if size >= 4 << 20 {
            mapping.prefer_huge_pages();
        }
        let mut region = Self::over(kind, device, mapping.range().start + margin, size);
        region.peers = peers.unwrap_or(region.peers);
        region.mapping = Some(mapping);
        // A pool's block is poisoned each time that it is handed out.
        if CONFIG.check && region.kind.starts_unset() && region.kind != Kind::Pooled {
            // SAFETY: the memory is new.
            unsafe { poison::fill(&region) };
        }
        Some(region)
    }

    /// A region over existing memory, which it does not own.
    pub fn over(kind: Kind, device: usize, start: usize, size: usize) -> Self {
        let starts_unset = kind.starts_unset();
        Self {
            freed_by: if kind == Kind::Pooled { u32::MAX } else { 0 }.into(),
            kind,
            device,
            start,
            capacity: size,
            size: size.into(),
            is_mapped: true.into(),
            peers: Arc::new(u64::MAX.into()),
            shadow: Mutex::new(Shadow::new(starts_unset)),
            mapping: None,
        }
    }

    /// Lets kernels and copies find this region.
    pub fn publish(self) -> Arc<Self> {
        let region = Arc::new(self);
        lock(&MAP).regions.insert(region.reach().start, region.clone());
        VERSION.fetch_add(1, Relaxed);
        region
    }

    /// Frees the memory. Work that still holds the region finds it unmapped.
    pub fn retire(self: &Arc<Self>) {
        const REMEMBERED: usize = 256;
        self.is_mapped.store(false, Relaxed);
        lock(&self.shadow).clear();
        let mut map = lock(&MAP);
        let forgotten = match &self.mapping {
            Some(mapping) => {
                mapping.discard();
                map.freed.push_back(self.clone());
                if map.freed.len() > REMEMBERED { map.freed.pop_front() } else { None }
            }
            None => Some(self.clone()),
        };
        if let Some(region) = forgotten {
            map.regions.remove(&region.reach().start);
        }
    }

    pub fn is_mapped(&self) -> bool {
        self.is_mapped.load(Relaxed)
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.size.load(Relaxed)
    }

    /// The region's bytes and its margins.
    pub fn reach(&self) -> Range<usize> {
        self.mapping.as_ref().map_or(self.start..self.start + self.capacity, Mapping::range)
    }

    pub fn admits(&self, device: usize) -> bool {
        device == self.device || self.peers.load(Relaxed) >> device & 1 == 1
    }

    pub fn is_read_only(&self) -> bool {
        self.kind == Kind::Registered { is_read_only: true }
    }

    /// Names this region for a report.
    pub fn describe(&self) -> String {
        let size = self.size.load(Relaxed);
        match &self.kind {
            Kind::Device | Kind::Pooled | Kind::Imported => {
                format!("a {size}-byte allocation on device {}", self.device)
            }
            Kind::Malloc => format!("a {size}-byte allocation made by a kernel"),
            Kind::Managed => format!("a {size}-byte managed allocation"),
            Kind::Pinned => format!("a {size}-byte pinned host allocation"),
            Kind::Registered { .. } => format!("a {size}-byte range of registered host memory"),
            Kind::Variable(name) => format!("the {size}-byte device variable `{name}`"),
            Kind::Shared(Some(name)) => format!("the {size}-byte shared variable `{name}`"),
            Kind::Shared(None) => format!("the block's {size} bytes of dynamic shared memory"),
        }
    }
}
