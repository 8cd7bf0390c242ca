//! Shadow memory: the latest accesses to each byte of a region, and which bytes have been written.
//!
//! A page is divided no finer than the accesses that it has seen, so a copy costs one entry a page and a kernel one
//! entry an element.

use crate::base::Handle;
use std::ops::Range;

const PAGE_LOG2: u32 = 12;
const PAGE: usize = 1 << PAGE_LOG2;

/// Who touched a byte, and when. An `op` of 0 means nobody.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub op: u32,
    pub block: u32,
    pub time: u32,
    pub thread: u16,
    pub line: u16,
}

/// A kind of access. `ptx/thread.h` passes the first five.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Class {
    Read,
    Write,
    /// A volatile or atomic read.
    SyncRead,
    /// A volatile or atomic store, or an exchange.
    SyncStore,
    /// Not an access: only checks that the address is valid.
    Probe,
    /// An atomic update.
    SyncWrite,
    /// An atomic update that is usually tried after a plain read of the same word, such as compare-and-swap.
    Retry,
}

impl Class {
    #[inline(always)]
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::SyncStore | Self::SyncWrite | Self::Retry)
    }

    pub fn is_sync(self) -> bool {
        matches!(self, Self::SyncRead | Self::SyncStore | Self::SyncWrite | Self::Retry)
    }

    fn conflicts(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_sync() && other.is_sync())
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::SyncRead => "volatile read",
            Self::SyncStore => "volatile or atomic write",
            Self::SyncWrite | Self::Retry => "atomic update",
            Self::Probe => "access",
        }
    }
}

/// One access for each piece of a page, or none at all.
#[derive(Default)]
struct AccessMap {
    piece_log2: u32,
    pieces: Vec<Access>,
}

impl AccessMap {
    fn indices(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start >> self.piece_log2..((bytes.end - 1) >> self.piece_log2) + 1
    }

    /// Calls `visit` with each access to `bytes`, and the first of those bytes that it touched.
    #[inline]
    fn each(&self, bytes: &Range<usize>, mut visit: impl FnMut(&Access, usize)) {
        if !self.pieces.is_empty() {
            for index in self.indices(bytes).filter(|&index| self.pieces[index].op != 0) {
                visit(&self.pieces[index], bytes.start.max(index << self.piece_log2));
            }
        }
    }

    /// The pieces that cover exactly `bytes`, after dividing the page further if need be.
    #[inline]
    fn split(&mut self, bytes: &Range<usize>) -> &mut [Access] {
        let wanted = (bytes.start | bytes.end).trailing_zeros().min(PAGE_LOG2);
        if self.pieces.is_empty() {
            *self = Self { piece_log2: wanted, pieces: vec![Access::default(); PAGE >> wanted] };
        } else if wanted < self.piece_log2 {
            let pieces = (0..PAGE >> wanted).map(|index| self.pieces[index >> (self.piece_log2 - wanted)]).collect();
            *self = Self { piece_log2: wanted, pieces };
        }
        let indices = self.indices(bytes);
        &mut self.pieces[indices]
    }
}

/// The accesses of one class from one stream. Those of later work replace those of earlier work.
struct History {
    stream: Handle,
    class: Class,
    newest: u32,
    latest: AccessMap,
    /// An access of the same kernel that `latest` replaced without being ordered after it.
    displaced: AccessMap,
}

/// Which bytes of a page hold a value.
#[derive(Default)]
enum Written {
    #[default]
    Nothing,
    Everything,
    Bytes(Box<[u64; PAGE / 64]>),
}

#[derive(Default)]
struct Page {
    writes: AccessMap,
    histories: Vec<History>,
    set: Written,
}

/// Calls `visit` with each word of a page's bit map that `bytes` touches, and its bits there.
fn each_word(bytes: &Range<usize>, mut visit: impl FnMut(usize, u64)) {
    for word in bytes.start / 64..bytes.end.div_ceil(64) {
        let (low, high) = (bytes.start.max(word * 64), bytes.end.min(word * 64 + 64));
        visit(word, u64::MAX >> (64 - (high - low)) << (low % 64));
    }
}

impl Written {
    fn any(&self, bytes: &Range<usize>) -> bool {
        let mut any = matches!(self, Self::Everything);
        if let Self::Bytes(words) = self {
            each_word(bytes, |word, bits| any |= words[word] & bits != 0);
        }
        any
    }

    fn mark(&mut self, bytes: &Range<usize>, is_set: bool) {
        match (&mut *self, is_set) {
            (Self::Everything, true) | (Self::Nothing, false) => {}
            _ if bytes.len() == PAGE => *self = if is_set { Self::Everything } else { Self::Nothing },
            (Self::Bytes(words), _) => each_word(bytes, |word, bits| {
                words[word] = if is_set { words[word] | bits } else { words[word] & !bits }
            }),
            _ => {
                *self = Self::Bytes(Box::new([if is_set { 0 } else { u64::MAX }; PAGE / 64]));
                self.mark(bytes, is_set);
            }
        }
    }
}

/// The checker's side of [`Shadow::record`]: it knows which accesses are ordered, and reports those that are not.
pub trait Judge {
    /// An earlier access at `offset` conflicts with the new one, unless they are ordered.
    fn conflict(&mut self, earlier: &Access, class: Class, offset: usize);

    /// Whether an earlier access of the same kernel is ordered before the new one.
    fn follows(&self, earlier: &Access) -> bool;

    /// Whether the work `op` can still race with anything. If not, its accesses may be forgotten.
    fn is_live(op: u32) -> bool;
}

pub struct Shadow {
    pages: Vec<Page>,
    tracks_unset: bool,
    /// For shared memory: the kernel and block that the history belongs to.
    owner: (u32, u32),
}

/// Each page that `range` touches, with the bytes of it.
fn pages(range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    (range.start / PAGE..range.end.div_ceil(PAGE))
        .map(move |page| (page, range.start.saturating_sub(page * PAGE)..PAGE.min(range.end - page * PAGE)))
}

impl Shadow {
    pub fn new(tracks_unset: bool) -> Self {
        Self { pages: Vec::new(), tracks_unset, owner: (0, 0) }
    }

    pub fn clear(&mut self) {
        self.pages = Vec::new();
    }

    /// Starts shared memory afresh for each block, and says whether this is the block's first access to it.
    pub fn claim(&mut self, access: &Access) -> bool {
        let is_first = std::mem::replace(&mut self.owner, (access.op, access.block)) != self.owner;
        if is_first {
            self.pages.clear();
        }
        is_first
    }

    pub fn assume_set(&mut self) {
        self.tracks_unset = false;
    }

    fn page(&mut self, index: usize) -> &mut Page {
        if index >= self.pages.len() {
            self.pages.resize_with(index + 1, Page::default);
        }
        &mut self.pages[index]
    }

    pub fn any_set(&self, range: Range<usize>) -> bool {
        !self.tracks_unset
            || pages(range).any(|(index, bytes)| self.pages.get(index).is_some_and(|page| page.set.any(&bytes)))
    }

    pub fn mark(&mut self, range: Range<usize>, is_set: bool) {
        if self.tracks_unset {
            pages(range).for_each(|(index, bytes)| self.page(index).set.mark(&bytes, is_set));
        }
    }

    /// The runs of unset bytes in `range`.
    pub fn unset(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut add = |run: Range<usize>| match runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => runs.push(run),
        };
        for (index, bytes) in pages(range).filter(|_| self.tracks_unset) {
            let start = index * PAGE;
            match self.pages.get(index).map_or(&Written::Nothing, |page| &page.set) {
                Written::Everything => {}
                Written::Nothing => add(start + bytes.start..start + bytes.end),
                Written::Bytes(words) => each_word(&bytes, |word, bits| {
                    let unset = bits & !words[word];
                    let unset = (0..if unset == 0 { 0 } else { 64 }).filter(|bit| unset >> bit & 1 == 1);
                    unset.map(|bit| start + word * 64 + bit).for_each(|byte| add(byte..byte + 1));
                }),
            }
        }
        runs
    }

    /// Shows `judge` the earlier accesses to `range` that conflict with a new one, and remembers the new one. Of each
    /// class, the latest comes first.
    #[inline]
    pub fn record<J: Judge>(
        &mut self,
        range: Range<usize>,
        access: Access,
        class: Class,
        stream: Handle,
        judge: &mut J,
    ) {
        for (index, bytes) in pages(range) {
            let page = self.page(index);
            page.writes.each(&bytes, |earlier, byte| judge.conflict(earlier, Class::Write, index * PAGE + byte));
            for history in page.histories.iter().filter(|history| history.class.conflicts(class)) {
                for map in [&history.latest, &history.displaced] {
                    map.each(&bytes, |earlier, byte| judge.conflict(earlier, history.class, index * PAGE + byte));
                }
            }
            if class != Class::Write {
                page.history(stream, class, J::is_live).add(&bytes, access, judge);
                continue;
            }
            if bytes.len() == PAGE {
                (page.writes, page.histories) = Default::default();
            }
            page.writes.split(&bytes).fill(access);
        }
    }
}

impl Page {
    fn history(&mut self, stream: Handle, class: Class, is_live: impl Fn(u32) -> bool) -> &mut History {
        let found = self.histories.iter().position(|history| history.stream == stream && history.class == class);
        let index = found.unwrap_or_else(|| {
            self.histories.retain(|history| is_live(history.newest));
            let (latest, displaced) = Default::default();
            self.histories.push(History { stream, class, newest: 0, latest, displaced });
            self.histories.len() - 1
        });
        &mut self.histories[index]
    }
}

impl History {
    #[inline]
    fn add(&mut self, bytes: &Range<usize>, access: Access, judge: &impl Judge) {
        self.newest = access.op;
        let pieces = self.latest.split(bytes);
        let size = bytes.len() / pieces.len();
        for (index, piece) in pieces.iter_mut().enumerate() {
            let earlier = std::mem::replace(piece, access);
            if earlier.op == access.op && !judge.follows(&earlier) {
                let start = bytes.start + index * size;
                // Keep another block's access over one from this block: a later `__syncthreads` cannot order it.
                let slots = self.displaced.split(&(start..start + size)).iter_mut();
                slots
                    .filter(|slot| slot.op != access.op || slot.block == access.block || earlier.block != access.block)
                    .for_each(|slot| *slot = earlier);
            }
        }
    }
}
