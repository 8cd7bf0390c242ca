//! Kernels and their launches.

mod arguments;
pub(crate) mod bridge;
mod element;
mod enqueue;
mod exact;
mod function;
mod guard;
mod launch;
mod launcher;
mod limits;
mod symbol;

use std::ffi::{c_int, c_void};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use arguments::{InPlace, Input};
pub use element::Element;
pub(crate) use function::Function;
pub(crate) use guard::{Guard, Pointer, Sites};
pub use launch::{Dim3, Launch};
use limits::Limits;
use symbol::RawSymbol;
pub use symbol::Symbol;

use self::symbol::Variables;
use crate::base::{Attempt, ErrorKind, OnceMap, Result, attempt, fork, refuse};
use crate::runtime::{Allocation, Context, Device, Held};

/// A generated C++ function that returns the address of a kernel or a variable, or null if this backend lacks it.
pub(crate) type Getter = unsafe extern "C" fn() -> *const c_void;

/// Where a kernel or a variable comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// The program itself, which has it for every device.
    Linked(Getter),
    /// A module, which has loaded it on this device alone.
    Module(Device),
}

impl Origin {
    /// The host's address of the item, for its first use in a context.
    fn address(self) -> Attempt<*const c_void> {
        match self {
            // SAFETY: a getter has no preconditions.
            Self::Linked(getter) => match unsafe { getter() } {
                address if address.is_null() => refuse(
                    ErrorKind::Unsupported,
                    "it is marked GPU-only, and this program was built for the simulator. Build with CUDA_SAFE_BACKEND=gpu",
                ),
                address => Ok(address),
            },
            Self::Module(device) => refuse(
                ErrorKind::WrongDevice,
                format!("its module is loaded on {device}. Make a module for each device"),
            ),
        }
    }
}

/// A declared kernel, for asking about its resources. `#[handle = NAME]` on a declaration makes one.
pub struct Kernel {
    name: &'static str,
    origin: Origin,
    symbols: &'static [&'static RawSymbol],
    guard: Option<Guard>,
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
    function: Function,
    attributes: KernelAttributes,
    limits: Limits,
    /// The dynamic shared memory that it may have before opting in to more, and whether it has.
    default_shared_bytes: usize,
    opted_in: AtomicBool,
    symbols: Variables,
    /// Keeps its module loaded, if it has one.
    module: Option<Arc<Allocation>>,
}

impl Loaded {
    /// The device is selected.
    fn new(device: Device, function: Function, symbols: Variables, module: Option<Arc<Allocation>>) -> Attempt<Self> {
        let (raw, limits) = (function.attributes()?, Limits::of(device)?);
        Ok(Self {
            function,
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
            symbols,
            module,
        })
    }

    #[cold]
    fn opt_in(&self, device: Device) -> Attempt<()> {
        device.select()?;
        let attribute = cuda_sys::cudaFuncAttribute::cudaFuncAttributeMaxDynamicSharedMemorySize;
        self.function.set(attribute, self.attributes.max_dynamic_shared_bytes as c_int)?;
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
            let function = self.prepare(device.context()?, &launch)?.function;
            function.blocks_per_multiprocessor(launch.block().count() as c_int, launch.shared_bytes())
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
            let carveout = cuda_sys::cudaFuncAttribute::cudaFuncAttributePreferredSharedMemoryCarveout;
            self.load(device.context()?)?.function.set(carveout, percent.cast_signed())
        })
    }

    /// A kernel of a module that `code` keeps loaded, and whose variables are `symbols`. Its device is selected.
    pub(crate) fn of_module(
        name: &'static str,
        context: &'static Context,
        function: Function,
        symbols: Vec<Held>,
        code: Arc<Allocation>,
        guard: Option<Guard>,
    ) -> Attempt<Self> {
        let kernel = Self { name, origin: Origin::Module(context.device), symbols: &[], guard, loaded: OnceMap::new() };
        kernel.loaded.get_or_make(context.id, || {
            Loaded::new(context.device, function, Variables::of_module(symbols), Some(code))
        })?;
        Ok(kernel)
    }

    #[inline]
    fn load(&self, context: &'static Context) -> Attempt<&Loaded> {
        fork::check()?;
        self.loaded.get_or_make(context.id, || {
            let function = Function::Runtime(self.origin.address()?);
            context.device.select()?;
            Loaded::new(context.device, function, Variables::of(self.symbols, context)?, None)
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
