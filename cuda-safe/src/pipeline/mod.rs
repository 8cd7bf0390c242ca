//! Element-wise work over host slices, with upload, compute and download overlapped.

mod direct;
mod operands;
mod staged;

use std::ops::Range;
use std::sync::Mutex;

use operands::{Column, Place, Start};
pub use operands::{Operands, Output, UninitOutput};

use crate::base::{Cause, Error, ErrorKind, Result, attempt, checker, fork, refuse};
use crate::runtime::{Device, Location};
use crate::stream::Stream;
use crate::transfer::{StoreRates, copy_threads};

/// Runs an element-wise kernel over host slices, a chunk at a time, on one or many GPUs.
///
/// While one chunk is computed, others are on their way up and down, so the whole takes little longer than uploading the
/// inputs. It uses at most 48 MiB of each device's memory, so the data can be larger than the GPU.
///
/// ```no_run
/// # use cuda_safe::{Device, Launch, Output, Pipeline, Result, Stream, View, ViewMut};
/// # fn multiply(_: &Stream, _: Launch, _: View<f32>, _: View<f32>, _: ViewMut<f32>) -> Result<()> { Ok(()) }
/// # let (a, b, mut product) = (vec![2.0; 1000], vec![3.0; 1000], vec![0.0; 1000]);
/// let pipeline = Pipeline::new(&Device::all()?)?;
/// pipeline.run((&a, &b, Output(&mut product)), |chunk, (a, b, product)| {
///     multiply(chunk.stream(), Launch::over(a.len()), a, b, product)
/// })?;
/// # Ok::<(), cuda_safe::Error>(())
/// ```
#[derive(Debug)]
pub struct Pipeline {
    routes: Vec<Route>,
    /// Held by the run that has work on `routes`, and poisoned if that panics. A stream reports a guarded kernel's fault only
    /// once, so any other run makes streams of its own.
    routes_in_use: Mutex<()>,
    rates: StoreRates,
    max_chunk_len: usize,
}

/// One device's streams for slices that the bus reaches directly.
#[derive(Debug)]
struct Route {
    upload: Stream,
    compute: Stream,
    download: Stream,
}

impl Route {
    fn new(device: Device) -> Result<Self> {
        Ok(Self { upload: Stream::new(device)?, compute: Stream::new(device)?, download: Stream::new(device)? })
    }
}

/// One piece of a pipeline's work.
#[derive(Debug)]
pub struct Chunk<'a> {
    stream: &'a Stream,
    range: Range<usize>,
}

impl Chunk<'_> {
    /// The stream to queue this chunk's work on. Its device is the one that the chunk went to.
    pub fn stream(&self) -> &Stream {
        self.stream
    }

    /// Which elements of the slices this chunk is.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

/// One run, with its operands' types erased.
struct Job<'a, E> {
    columns: &'a [Column],
    len: usize,
    max_chunk_len: usize,
    work: &'a Work<'a, E>,
}

/// Takes the place of each column's part of the chunk. The places are disjoint, aligned, and borrowed exclusively.
type Work<'a, E> = dyn Fn(&Chunk<'_>, &[Place<'_>]) -> Result<(), E> + Sync + 'a;

impl<E: From<Error>> Job<'_, E> {
    /// The bytes that one element of every column takes.
    fn row_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.element_bytes).sum()
    }

    /// How many elements fit `bytes`: a round number if there are many, and never none.
    fn chunk_len(&self, bytes: usize) -> usize {
        let Some(len) = bytes.checked_div(self.row_bytes()) else { return self.max_chunk_len };
        (if len > 4096 { len / 4096 * 4096 } else { len }).clamp(1, self.max_chunk_len)
    }

    fn error(&self, cause: Cause) -> E {
        cause.during(format!("run a pipeline over {} elements", self.len)).into()
    }
}

impl Pipeline {
    /// A pipeline that spreads its work over `devices`. Keep it for reuse; several threads can run it at once. An empty
    /// list is an error.
    pub fn new(devices: &[Device]) -> Result<Self> {
        if devices.is_empty() {
            return Err(Cause::new(ErrorKind::InvalidInput, "give it at least one device").during("make a pipeline"));
        }
        Ok(Self {
            routes: devices.iter().copied().map(Route::new).collect::<Result<_>>()?,
            routes_in_use: Mutex::default(),
            rates: StoreRates::default(),
            max_chunk_len: usize::MAX,
        })
    }

    /// Keeps chunks to at most `len` elements, for a kernel that has such a limit. The default suits the bus.
    #[must_use]
    pub fn with_max_chunk_len(self, len: std::num::NonZeroUsize) -> Self {
        Self { max_chunk_len: len.get(), ..self }
    }

    /// Calls `work` for each chunk of `operands`, and blocks until all results are in the slices. It fails if their
    /// lengths differ, if `work` fails, or if a kernel faults.
    ///
    /// The operands are a tuple of slices of one length, and `work` gets a tuple of views; see [`Operands`]. It queues
    /// kernels on the chunk's stream without waiting. It is called from several threads, in no set order, with chunks of
    /// no set length. The views may be of pinned host memory, which a kernel should read once and in order.
    ///
    /// The first error or panic stops the run and is passed on once nothing is in flight. Each element of an output then
    /// holds either its old value or its result.
    pub fn run<O: Operands, E: From<Error> + Send>(
        &self,
        operands: O,
        work: impl for<'v> Fn(&Chunk<'_>, O::Views<'v>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let mut columns = Vec::new();
        operands.list(&mut columns);
        let len = attempt(doing!("run a pipeline"), || common_len(&columns))?;
        let work: &Work<'_, E> = &|chunk, places| {
            // SAFETY: the places are as `Work` promises, one for each column in order.
            let views = unsafe { O::views(&mut places.iter(), chunk.range.len()) };
            work(chunk, views)
        };
        let job = Job { columns: &columns, len, max_chunk_len: self.max_chunk_len, work };
        self.routes[0].compute.device().select().map_err(|cause| job.error(cause))?;
        if len == 0 {
            return Ok(());
        }
        let threads = copy_threads()?;
        let all_pinned = columns.iter().all(|column| Location::is_pinned(column.host, len * column.element_bytes));
        if threads == 0 || all_pinned || !staged::run(&job, &self.routes, threads, &self.rates)? {
            let own = || self.routes.iter().map(|route| Route::new(route.compute.device())).collect::<Result<Vec<_>>>();
            match self.routes_in_use.try_lock() {
                Ok(_in_use) => direct::run(&job, &self.routes),
                Err(_) => direct::run(&job, &own()?),
            }?;
        }
        checker::verdict(None).map_err(|cause| job.error(cause))
    }
}

fn common_len(columns: &[Column]) -> Result<usize, Cause> {
    fork::check()?;
    if columns.iter().any(|column| column.alignment > staged::PLACE_ALIGNMENT) {
        let text = format!("an element's alignment is more than the {} that CUDA gives", staged::PLACE_ALIGNMENT);
        return refuse(ErrorKind::InvalidInput, text);
    }
    let lens: Vec<_> = columns.iter().map(|column| column.len).collect();
    match lens[..] {
        [first, ref rest @ ..] if rest.iter().all(|&len| len == first) => Ok(first),
        _ => refuse(ErrorKind::InvalidInput, format!("the slices have the lengths {lens:?}. Make them the same")),
    }
}
