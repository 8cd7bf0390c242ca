//! Launching kernels, and asking about them.

use super::{Out, call};
use crate::base::limits::*;
use crate::base::{Geometry, Handle, Result, Shape, Status, require};
use crate::check::arguments::Bounds;
use crate::device::guard;
use crate::device::kernel::{KernelInfo, Launch, Signature};
use crate::host::guard::RuntimeGuard;
use crate::host::work::Work;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimRegisterKernel(kernel: usize, name: *const c_char, signature: Signature) {
    // A forked child may have inherited the lock in any state, and all its calls fail anyway.
    if crate::host::process::enter().is_ok() {
        // SAFETY: the headers pass a C string.
        RuntimeGuard::open().kernels.register(kernel, unsafe { CStr::from_ptr(name) }, signature);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimRegisterKernelTable(table: *const KernelInfo) {
    // SAFETY: the table goes on until a row of zeros.
    let rows = (0..).map(|row| unsafe { table.add(row).read() }).take_while(|info| info.function != 0);
    RuntimeGuard::open().kernels.learn(rows);
}

/// `cudaLaunchConfig_t`.
#[repr(C)]
pub(super) struct Config {
    grid: Shape,
    block: Shape,
    shared: usize,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

impl Config {
    pub fn new(grid: Shape, block: Shape, shared: usize, stream: Handle) -> Self {
        Self { grid, block, shared, stream, attributes: std::ptr::null(), attribute_count: 0 }
    }
}

/// `cudaLaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

/// Checks a launch against the device's limits, and returns the shape of its clusters.
fn validate(config: &Config, info: &KernelInfo, dynamic_limit: usize, cluster: Option<Shape>) -> Result<Shape> {
    let threads = config.block.volume();
    let fits = config.grid.fits(GRID_SHAPE) && config.block.fits(BLOCK_SHAPE) && threads <= BLOCK_THREADS as u64;
    require(fits, Status::INVALID_VALUE)?;
    require(threads <= info.max_threads() as u64 && config.shared <= dynamic_limit, Status::INVALID_VALUE)?;
    let required = info.cluster();
    let cluster = cluster.or(required).unwrap_or(Shape([1; 3]));
    let divides =
        cluster.fits([CLUSTER_BLOCKS; 3]) && (0..3).all(|axis| config.grid.0[axis].is_multiple_of(cluster.0[axis]));
    let is_allowed = cluster.volume() <= CLUSTER_BLOCKS.into() && required.is_none_or(|required| required == cluster);
    require(divides && is_allowed, Status::INVALID_CLUSTER_SIZE)?;
    Ok(cluster)
}

/// # Safety
/// `arguments` must be null or point to a pointer to each of the kernel's parameters.
unsafe fn launch(
    runtime: &mut RuntimeGuard,
    config: &Config,
    function: usize,
    arguments: *const *const u8,
    cluster: Option<Shape>,
    is_cooperative: bool,
) -> Result {
    let (device, stream) = (runtime.current_device()?, runtime.healthy_stream(config.stream)?);
    runtime.kernels.find(function)?;
    require(runtime.streams[&stream].device.ordinal == device, Status::INVALID_RESOURCE_HANDLE)?;
    // SAFETY: the caller's promise.
    let work = unsafe { prepare(runtime, config, function, arguments, cluster, is_cooperative) }?;
    runtime.submit(stream, work).map(drop)
}

/// Checks a launch on the current device, and copies its arguments.
///
/// # Safety
/// As for [`launch`].
pub(super) unsafe fn prepare(
    runtime: &mut RuntimeGuard,
    config: &Config,
    function: usize,
    arguments: *const *const u8,
    cluster: Option<Shape>,
    is_cooperative: bool,
) -> Result<Work> {
    let (device, (kernel, info)) = (runtime.current_device()?, runtime.kernels.find(function)?);
    let cluster = validate(config, &info, runtime.kernels.dynamic_limit(&info, device), cluster)?;
    let resident = PROCESSORS * resident_blocks(config.block.volume() as usize, info.shared + config.shared);
    require(!is_cooperative || config.grid.volume() <= resident as u64, Status::COOPERATIVE_LAUNCH_TOO_LARGE)?;
    // SAFETY: the caller's promise.
    let arguments = unsafe { kernel.copy_arguments(arguments) }?;
    let launch = Launch {
        // SAFETY: the ranges lie in `arguments`, which is alive.
        bounds: unsafe { Bounds::declared(kernel.parameters(&arguments)) },
        guard: guard::declared(),
        arguments,
        resident,
        kernel,
        geometry: Geometry { grid: config.grid, block: config.block, cluster },
        shared: config.shared,
        is_cooperative,
    };
    Ok(Work::Kernel(Arc::new(launch)))
}

fn active_blocks(runtime: &mut RuntimeGuard, kernel: usize, threads: i32, shared: usize) -> Result<i32> {
    let (device, (_, info)) = (runtime.current_device()?, runtime.kernels.find(kernel)?);
    require(threads > 0, Status::INVALID_VALUE)?;
    let can_launch = threads as usize <= BLOCK_THREADS && shared <= runtime.kernels.dynamic_limit(&info, device);
    Ok(if can_launch { resident_blocks(threads as usize, info.shared + shared) as i32 } else { 0 })
}

/// What `<<<…>>>` calls since CUDA 13.
#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaLaunchKernel(
    kernel: usize,
    grid: Shape,
    block: Shape,
    arguments: *const *const u8,
    shared: usize,
    stream: Handle,
) -> Status {
    // SAFETY: the two functions have the same contract.
    unsafe { cudaLaunchKernel(kernel, grid, block, arguments, shared, stream) }
}

/// `cudaFuncAttributes`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    shared: usize,
    constant_and_local: [usize; 2],
    max_threads: i32,
    registers: i32,
    ptx_and_binary_versions: [i32; 2],
    cache_mode: i32,
    max_dynamic_shared: i32,
    carveout: i32,
    needs_cluster: i32,
    cluster: [u32; 3],
    rest: [i32; 18],
}

runtime_calls!(
    fn cudaLaunchKernel(
        runtime: _,
        kernel: usize,
        grid: Shape,
        block: Shape,
        arguments: *const *const u8,
        shared: usize,
        stream: Handle,
    ) {
        let config = Config::new(grid, block, shared, stream);
        // SAFETY: the runtime's contract asks the same of the caller.
        unsafe { launch(runtime, &config, kernel, arguments, None, false) }
    }

    fn cudaLaunchCooperativeKernel(
        runtime: _,
        kernel: usize,
        grid: Shape,
        block: Shape,
        arguments: *const *const u8,
        shared: usize,
        stream: Handle,
    ) {
        let config = Config::new(grid, block, shared, stream);
        // SAFETY: the runtime's contract asks the same of the caller.
        unsafe { launch(runtime, &config, kernel, arguments, None, true) }
    }

    fn cudaLaunchKernelExC(runtime: _, config: Option<&Config>, kernel: usize, arguments: *const *const u8) {
        let config = config.filter(|config| config.attribute_count == 0 || !config.attributes.is_null());
        let config = config.ok_or(Status::INVALID_VALUE)?;
        let (mut cluster, mut is_cooperative) = (None, false);
        for index in 0..config.attribute_count as usize {
            // SAFETY: the caller gives this many attributes. Only the words that an attribute uses are read.
            let (id, word) =
                unsafe { ((*config.attributes.add(index)).id, |n: usize| (*config.attributes.add(index)).value[n]) };
            match id {
                2 => is_cooperative = word(0) != 0,
                4 => cluster = Some(Shape([word(0), word(1), word(2)])),
                // The others only tune speed.
                0..=16 => {}
                _ => return Err(Status::INVALID_VALUE),
            }
        }
        // SAFETY: the runtime's contract asks the same of the caller.
        unsafe { launch(runtime, config, kernel, arguments, cluster, is_cooperative) }
    }

    fn cudaFuncGetAttributes(runtime: _, out: Out<Attributes>, kernel: usize) {
        let (device, (_, info)) = (runtime.current_device()?, runtime.kernels.find(kernel)?);
        out.with(|| {
            Ok(Attributes {
                shared: info.shared,
                max_threads: info.max_threads() as i32,
                // The most that leaves occupancy to threads and shared memory alone.
                registers: 32,
                ptx_and_binary_versions: [90; 2],
                max_dynamic_shared: runtime.kernels.dynamic_limit(&info, device) as i32,
                carveout: -1,
                needs_cluster: info.cluster().is_some().into(),
                cluster: info.cluster().map_or([0; 3], |cluster| cluster.0),
                ..Attributes::default()
            })
        })
    }

    fn cudaFuncSetAttribute(runtime: _, kernel: usize, attribute: u32, value: i32) {
        let (device, (_, info)) = (runtime.current_device()?, runtime.kernels.find(kernel)?);
        match (attribute, value) {
            (8, 0..) if info.shared + value as usize <= BLOCK_SHARED_OPT_IN => {
                runtime.kernels.set_dynamic_limit(&info, device, value as usize)
            }
            (9, -1..=100) | (14, 0 | 1) => {}
            _ => return Err(Status::INVALID_VALUE),
        }
        Ok(())
    }

    fn cudaFuncSetCacheConfig(runtime: _, kernel: usize, preference: u32) {
        runtime.kernels.find(kernel).and(require(preference <= 3, Status::INVALID_VALUE))
    }

    fn cudaFuncSetSharedMemConfig(runtime: _, kernel: usize, bank_size: u32) {
        runtime.kernels.find(kernel).and(require(bank_size <= 2, Status::INVALID_VALUE))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        runtime: _,
        out: Out<i32>,
        kernel: usize,
        threads: i32,
        shared: usize,
    ) {
        out.with(|| active_blocks(runtime, kernel, threads, shared))
    }

    /// The one flag concerns a cache, which limits nothing here.
    fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        runtime: _,
        out: Out<i32>,
        kernel: usize,
        threads: i32,
        shared: usize,
        flags: u32,
    ) {
        require(flags <= 1, Status::INVALID_VALUE)?;
        out.with(|| active_blocks(runtime, kernel, threads, shared))
    }
);
