//! Kernels and their launches.

pub mod bridge;
mod enqueue;
mod exact;
mod launch;
mod limits;
mod symbol;

use std::ffi::{c_int, c_void};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

pub use launch::{Dim3, Launch};
use limits::Limits;
use symbol::RawSymbol;
pub use symbol::Symbol;

use crate::base::{Attempt, ErrorKind, OnceMap, Result, attempt, fork, refuse};
use crate::runtime::{Context, Device, Held};

/// A generated C++ function that returns the address of a kernel or a variable, or null if this backend lacks it.
type Getter = unsafe extern "C" fn() -> *const c_void;

fn address_from(getter: Getter) -> Attempt<*const c_void> {
    // SAFETY: a getter has no preconditions.
    match unsafe { getter() } {
        address if address.is_null() => refuse(
            ErrorKind::Unsupported,
            "it is marked GPU-only, and this program was built for the simulator. Build with CUDA_SAFE_BACKEND=gpu",
        ),
        address => Ok(address),
    }
}

/// A declared kernel, for asking about its resources. `#[handle = NAME]` on a declaration makes one.
pub struct Kernel {
    name: &'static str,
    getter: Getter,
    symbols: &'static [&'static RawSymbol],
    loaded: OnceMap<Loaded>,
}

/// What a kernel needs, as compiled for one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "cudaFuncAttributes")]
pub struct KernelAttributes {
    /// The largest block that it can be launched with.
    pub max_threads_per_block: u32,
    /// The registers of each thread.
    pub registers: u32,
    /// The bytes of `__shared__` variables in each block.
    pub static_shared_bytes: usize,
    /// The most dynamic shared memory that a launch may ask for.
    pub max_dynamic_shared_bytes: usize,
    /// The bytes of local memory of each thread: its stack, and spilled registers.
    pub local_bytes: usize,
    /// The bytes of constant memory.
    pub constant_bytes: usize,
}

/// A kernel in one context.
struct Loaded {
    address: *const c_void,
    attributes: KernelAttributes,
    limits: Limits,
    /// The dynamic shared memory that it may have before opting in to more, and whether it has.
    default_shared_bytes: usize,
    opted_in: AtomicBool,
    symbols: Vec<Held>,
}

// SAFETY: the address only names a function.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    #[cold]
    fn opt_in(&self, device: Device) -> Attempt<()> {
        device.select()?;
        let attribute = cuda_sys::cudaFuncAttribute::cudaFuncAttributeMaxDynamicSharedMemorySize;
        let most = self.attributes.max_dynamic_shared_bytes as c_int;
        // SAFETY: the address is a kernel's.
        unsafe { call!(cudaFuncSetAttribute(self.address, attribute, most)) }?;
        self.opted_in.store(true, Ordering::Release);
        Ok(())
    }
}

impl Kernel {
    /// The kernel's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the kernel needs on `device`. It fails if the program has no code for that device.
    #[doc(alias = "cudaFuncGetAttributes")]
    pub fn attributes(&self, device: Device) -> Result<KernelAttributes> {
        attempt(doing!("load `{}` on {device}", self.name), || Ok(self.load(device.context()?)?.attributes))
    }

    /// How many blocks of this launch's size and shared memory one multiprocessor runs at once. It fails if the launch
    /// is past a limit of the kernel or the device.
    #[doc(alias = "cudaOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn blocks_per_multiprocessor(&self, device: Device, launch: Launch) -> Result<u32> {
        attempt(doing!("find the occupancy of `{}` with {launch} on {device}", self.name), || {
            let function = self.prepare(device.context()?, &launch)?.address;
            let (mut blocks, threads, shared) = (0, launch.block().count() as c_int, launch.shared_bytes());
            // SAFETY: the address is a kernel's, and the pointer is valid for a write.
            unsafe { call!(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared)) }?;
            Ok(blocks.cast_unsigned())
        })
    }

    /// Hints what percentage of a multiprocessor's on-chip memory should be shared memory rather than L1 cache while
    /// this kernel runs. A percentage above 100 is an error.
    #[doc(alias = "cudaFuncSetAttribute", alias = "cudaFuncAttributePreferredSharedMemoryCarveout")]
    pub fn prefer_shared_memory(&self, device: Device, percent: u32) -> Result<()> {
        attempt(doing!("give `{}` {percent}% shared memory on {device}", self.name), || {
            if percent > 100 {
                return refuse(ErrorKind::InvalidInput, "pick a percentage from 0 to 100");
            }
            let function = self.load(device.context()?)?.address;
            let carveout = cuda_sys::cudaFuncAttribute::cudaFuncAttributePreferredSharedMemoryCarveout;
            // SAFETY: the address is a kernel's.
            unsafe { call!(cudaFuncSetAttribute(function, carveout, percent.cast_signed())) }
        })
    }

    #[inline]
    fn load(&self, context: &'static Context) -> Attempt<&Loaded> {
        fork::check()?;
        self.loaded.get_or_make(context.id, || {
            let address = address_from(self.getter)?;
            context.device.select()?;
            let mut raw = cuda_sys::cudaFuncAttributes::default();
            // SAFETY: the address is a kernel's, and the pointer is valid for a write.
            unsafe { call!(cudaFuncGetAttributes(&mut raw, address)) }?;
            let limits = Limits::of(context.device)?;
            Ok(Loaded {
                address,
                attributes: KernelAttributes {
                    max_threads_per_block: raw.maxThreadsPerBlock.cast_unsigned(),
                    registers: raw.numRegs.cast_unsigned(),
                    static_shared_bytes: raw.sharedSizeBytes,
                    max_dynamic_shared_bytes: limits.shared_bytes.saturating_sub(raw.sharedSizeBytes),
                    local_bytes: raw.localSizeBytes,
                    constant_bytes: raw.constSizeBytes,
                },
                limits,
                default_shared_bytes: raw.maxDynamicSharedSizeBytes.max(0) as usize,
                opted_in: AtomicBool::new(false),
                symbols: self.symbols.iter().map(|symbol| symbol.use_by_kernels(context)).collect::<Attempt<_>>()?,
            })
        })
    }

    /// Checks `launch` against the limits, and opts in to the shared memory that it needs.
    #[inline(always)]
    fn prepare(&self, context: &'static Context, launch: &Launch) -> Attempt<&Loaded> {
        let loaded = self.load(context)?;
        loaded.limits.check(launch, &loaded.attributes)?;
        if launch.shared_bytes() > loaded.default_shared_bytes && !loaded.opted_in.load(Ordering::Acquire) {
            loaded.opt_in(context.device)?;
        }
        Ok(loaded)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name).finish()
    }
}
