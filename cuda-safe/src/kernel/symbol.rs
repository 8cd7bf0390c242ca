//! `__constant__` and `__device__` variables.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::{fmt, ptr, slice};

use bytemuck::{CheckedBitPattern, NoUninit, checked};

use super::Origin;
use crate::base::{Attempt, ErrorKind, OnceMap, Result, attempt, lock, refuse};
use crate::buffer::DeviceBuffer;
use crate::runtime::{Allocation, Context, Held, Source, Span};
use crate::stream::Stream;
use crate::transfer::RawCopy;

/// A `__constant__` or `__device__` variable declared in `kernels!`. Each device has its own copy.
///
/// `T` is [`Pod`](crate::Pod), or `bool`. Reads and writes are kept in order with the launches of the kernels that are
/// declared beside it, on any stream.
pub struct Symbol<T> {
    pub(super) raw: RawSymbol,
    value: PhantomData<fn(T) -> T>,
}

/// A symbol without its type.
pub struct RawSymbol {
    name: &'static str,
    origin: Origin,
    bytes: usize,
    kernels_write_it: bool,
    memory: OnceMap<Aliases>,
}

/// By context and address. A file that two modules include gives one variable two symbols, which must share its order.
static VARIABLES: Mutex<BTreeMap<(u64, usize), Aliases>> = Mutex::new(BTreeMap::new());

/// Allocations that all stand for one variable. A reader is ordered through one of them and a writer through all, so threads
/// that launch beside the same `__constant__` share no lock.
type Aliases = Arc<[Arc<Allocation>]>;
const ALIASES: usize = 16;

/// The uses that each launch of one kernel makes of its variables, for each choice of alias.
pub(super) struct Variables(Vec<Vec<Held>>);

impl Variables {
    pub(super) fn of(symbols: &[&RawSymbol], context: &'static Context) -> Attempt<Self> {
        let through = |alias| {
            let mut all = Vec::new();
            for symbol in symbols {
                all.extend(symbol.hold(context, symbol.kernels_write_it, alias)?.0);
            }
            Ok(all)
        };
        (0..if symbols.is_empty() { 0 } else { ALIASES }).map(through).collect::<Attempt<_>>().map(Self)
    }

    pub(super) fn of_module(uses: Vec<Held>) -> Self {
        Self(vec![uses])
    }

    #[inline(always)]
    pub(super) fn on(&self, stream: &Stream) -> &[Held] {
        if self.0.is_empty() { &[] } else { &self.0[stream.timeline().id() as usize % self.0.len()] }
    }
}

impl RawSymbol {
    fn hold(&self, context: &'static Context, writes: bool, alias: usize) -> Attempt<(Vec<Held>, *mut u8)> {
        let all = self.memory.get_or_make(context.id, || {
            let symbol = self.origin.address()?;
            context.device.select()?;
            let mut address = ptr::null_mut();
            // SAFETY: `symbol` is a device variable's, and the pointer is valid for a write.
            unsafe { call!(cudaGetSymbolAddress(&mut address, symbol)) }?;
            // SAFETY: the variable has this size, and lives as long as its context.
            let one = |_| unsafe { Allocation::new(context, Source::Foreign(Box::new(())), address, self.bytes) };
            let new = || (0..if self.kernels_write_it { 1 } else { ALIASES }).map(one).collect();
            Ok(lock(&VARIABLES).entry((context.id, address.addr())).or_insert_with(new).clone())
        })?;
        let used =
            if mutant!(writes, false, "symbols::two_handles") { all } else { slice::from_ref(&all[alias % all.len()]) };
        let hold = |memory: &Arc<Allocation>| Held::new(memory.clone(), Span::new(0..self.bytes, writes));
        Ok((used.iter().map(hold).collect(), all[0].address()))
    }
}

// Both directions go through a buffer. A direct copy would block, and keep other threads' launches waiting for their turn.
impl<T: NoUninit + CheckedBitPattern> Symbol<T> {
    pub(super) const fn new(name: &'static str, origin: Origin, kernels_write_it: bool) -> Self {
        let raw = RawSymbol { name, origin, bytes: size_of::<T>(), kernels_write_it, memory: OnceMap::new() };
        Self { raw, value: PhantomData }
    }

    /// # Safety
    ///
    /// `memory` is a module's variable in `context`, and holds a `T`.
    pub(crate) unsafe fn of_module(name: &'static str, context: &'static Context, memory: Arc<Allocation>) -> Self {
        // The module's kernels keep their own list of its variables.
        let symbol = Self::new(name, Origin::Module(context.device), false);
        let _ = symbol.raw.memory.get_or_make(context.id, || Ok([memory].into()));
        symbol
    }

    /// Sets the variable on the stream's device. It blocks as [`Stream::upload`] does. It fails on the stream of a
    /// capture, and if the program has no code for the device.
    #[doc(alias = "cudaMemcpyToSymbol")]
    pub fn write(&self, stream: &Stream, value: &T) -> Result<()> {
        attempt(doing!("write `{}` on {}", self.raw.name, stream.device()), || {
            let buffer = DeviceBuffer::from_slice(stream, bytemuck::bytes_of(value))?;
            let (from, (symbol, to)) = (buffer.view(), self.raw.hold(stream.context(), true, 0)?);
            // SAFETY: both sides hold one `T`, and are kept until the copy ends.
            let copy = |raw| unsafe { RawCopy::new(to, from.as_ptr(), size_of::<T>()).enqueue(raw) };
            stream.submit(symbol.iter().map(Held::access).chain([from.access()]), copy)
        })
    }

    /// Waits for the work that writes the variable on the stream's device, and returns its value. It fails as
    /// [`Self::write`] does, or if that work faulted.
    #[doc(alias = "cudaMemcpyFromSymbol")]
    pub fn read(&self, stream: &Stream) -> Result<T> {
        attempt(doing!("read `{}` on {}", self.raw.name, stream.device()), || {
            let mut buffer = DeviceBuffer::<u8>::zeros(stream, size_of::<T>())?;
            let (mut to, (symbol, from)) =
                (buffer.view_mut(), self.raw.hold(stream.context(), false, stream.timeline().id() as usize)?);
            let target = to.as_mut_ptr();
            // SAFETY: as in `write`.
            let copy = |raw| unsafe { RawCopy::new(target, from, size_of::<T>()).enqueue(raw) };
            stream.submit(symbol.iter().map(Held::access).chain([to.access()]), copy)?;
            checked::try_pod_read_unaligned(&stream.to_vec(&buffer)?)
                .or_else(|_| refuse(ErrorKind::InvalidInput, "a kernel left a `bool` that is neither true nor false"))
        })
    }
}

impl<T> fmt::Debug for Symbol<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Symbol").field(&self.raw.name).finish()
    }
}
