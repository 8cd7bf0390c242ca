//! Queues one launch.
//!
//! The driver's own code fills a core's instruction cache, so each launch fetches ours anew, and its cost depends on how
//! many cache lines of code it touches. So the usual path is inlined into one function, and every other
//! is `#[cold]` or goes through [`rarely`].

use std::ffi::c_void;

use cuda_sys::checker::{self, Slice};
use cuda_sys::{cudaDeviceAttr, cudaLaunchAttribute, cudaLaunchAttributeID, cudaStream_t};

use super::arguments::Access;
use super::{Dim3, Function, Kernel, Launch};
use crate::base::{Attempt, Result, Work, attempt, observe, rarely};
use crate::runtime::{Accesses, Held, Span};
use crate::stream::Stream;

/// # Safety
///
/// `args` points to a value of each of the kernel's parameters. With those and this shape, the kernel uses only `memory`
/// and its symbols, in the ways stated. What it writes is borrowed exclusively.
pub unsafe fn launch(
    kernel: &Kernel,
    stream: &Stream,
    launch: &Launch,
    args: &mut [*mut c_void],
    memory: &[Access<'_>],
) -> Result<()> {
    let operation = doing!("launch `{}` with {launch} on {}", kernel.name, stream.device());
    let loaded = attempt(operation, || kernel.prepare(stream.context(), launch))?;
    if let (Some(capture), Some(code)) = (stream.capture(), &loaded.module) {
        let keep =
            || capture.record().map(|mut graph| graph.memory.push(Held::new(code.clone(), Span::new(0..0, false))));
        attempt(operation, || rarely(keep))?;
    }
    let call = Call { name: kernel.name, function: loaded.function, stream, launch, args: args.as_mut_ptr() };
    let symbols = loaded.symbols.on(stream);
    let slices = memory.iter().map(|access| access.slice).chain(symbols.iter().filter_map(variable));
    let memory = memory.iter().map(|access| access.order);
    let queued = checker::launch(
        stream.timeline().raw().addr(),
        slices,
        #[inline(always)]
        // SAFETY: the caller's promise.
        || unsafe {
            match symbols {
                [] => call.submit(memory),
                symbols => rarely(|| call.submit(memory.chain(symbols.iter().map(Held::access)))),
            }
        },
    );
    attempt(operation, || queued)
}

/// A symbol as the simulator's checker knows it.
pub(super) fn variable(symbol: &Held) -> Option<Slice> {
    let (access, memory) = (symbol.access(), symbol.access().allocation()?);
    let is_writable = access.span() == Span::new(0..memory.bytes(), true);
    Some(Slice::variable(memory.address().addr(), memory.bytes(), is_writable))
}

/// A launch whose shape has been checked.
struct Call<'a> {
    name: &'static str,
    function: Function,
    stream: &'a Stream,
    launch: &'a Launch,
    args: *mut *mut c_void,
}

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// As for `cudaLaunchKernel`, and the kernel uses only `memory`, in the ways stated.
    #[inline(always)]
    unsafe fn submit(&self, memory: impl Accesses<'a>) -> Attempt<()> {
        self.stream.submit(
            memory.clone(),
            #[inline(always)]
            |raw| match self.launch.grid().count() {
                0 => Ok(()),
                _ => observe(
                    raw,
                    || {
                        let uses_host_memory =
                            { memory }.any(|access| access.allocation().is_some_and(|it| it.is_on_host()));
                        Work::Kernel { name: self.name, launch: self.launch, uses_host_memory }
                    },
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    move || unsafe { self.enqueue(raw) },
                ),
            },
        )
    }

    /// # Safety
    ///
    /// As for `cudaLaunchKernel`.
    #[inline(always)]
    unsafe fn enqueue(&self, raw: cudaStream_t) -> Attempt<()> {
        if self.launch.is_cooperative() || self.launch.cluster().is_some() {
            return rarely(|| {
                let (mut attributes, count) = self.attributes()?;
                // SAFETY: the caller's promise.
                unsafe { self.enqueue_with(raw, &mut attributes[..count]) }
            });
        }
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_with(raw, &mut []) }
    }

    fn attributes(&self) -> Attempt<([cudaLaunchAttribute; 2], usize)> {
        let (device, mut attributes, mut count) = (self.stream.device(), [cudaLaunchAttribute::default(); 2], 0);
        if self.launch.is_cooperative() {
            device.require(cudaDeviceAttr::cudaDevAttrCooperativeLaunch, "cooperative launches")?;
            attributes[count].id = cudaLaunchAttributeID::cudaLaunchAttributeCooperative;
            attributes[count].val.cooperative = 1;
            count += 1;
        }
        if let Some(Dim3 { x, y, z }) = self.launch.cluster() {
            device.require(cudaDeviceAttr::cudaDevAttrClusterLaunch, "clusters, which need compute capability 9.0")?;
            attributes[count].id = cudaLaunchAttributeID::cudaLaunchAttributeClusterDimension;
            let value = &mut attributes[count].val;
            (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (x, y, z);
            count += 1;
        }
        Ok((attributes, count))
    }

    /// Plain launches take the extended call too, which is 0.1 µs faster than `<<<…>>>`.
    ///
    /// # Safety
    ///
    /// As for `cudaLaunchKernel`.
    #[inline(always)]
    unsafe fn enqueue_with(&self, raw: cudaStream_t, attributes: &mut [cudaLaunchAttribute]) -> Attempt<()> {
        let config = cuda_sys::cudaLaunchConfig_t {
            gridDim: self.launch.grid().raw(),
            blockDim: self.launch.block().raw(),
            dynamicSmemBytes: self.launch.shared_bytes(),
            stream: raw,
            attrs: if attributes.is_empty() { std::ptr::null_mut() } else { attributes.as_mut_ptr() },
            numAttrs: attributes.len() as u32,
        };
        // SAFETY: the caller's promise, and the configuration has the attributes that it counts.
        unsafe { self.function.launch(&config, self.args) }
    }
}
