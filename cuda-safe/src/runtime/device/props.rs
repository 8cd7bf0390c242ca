//! A device's fixed properties.

use std::ffi::{c_int, c_uint};
use std::fmt;

use cuda_sys::{cudaComputeMode, cudaDeviceAttr as Attr, cudaDeviceProp};

use super::Device;
use crate::base::os::driver;
use crate::base::{Attempt, Result, attempt, fork, from_c_array};

/// What a device is and has. It is the same struct for every CUDA release, unlike `cudaDeviceProp`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "cudaDeviceProp")]
pub struct DeviceProps {
    /// The product's name. A simulated device says that it is one.
    pub name: String,
    /// Its identity in every process, whatever its ordinal there, as `nvidia-smi -L` writes it: `GPU-` and hex digits,
    /// or `MIG-` and its own digits for a MIG slice.
    pub uuid: String,
    /// Where it is on the PCI bus.
    pub pci_address: PciAddress,
    /// The compute capability, as major and minor.
    pub compute_capability: (u32, u32),
    /// Who may use it.
    pub compute_mode: ComputeMode,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The peak clock rate, in kHz.
    pub clock_rate_khz: u32,

    /// Global memory, in bytes.
    pub total_memory: usize,
    /// The memory's peak clock rate, in kHz.
    pub memory_clock_rate_khz: u32,
    /// The width of the memory bus, in bits.
    pub memory_bus_bits: u32,
    /// The L2 cache, in bytes.
    pub l2_cache: usize,
    /// Constant memory, in bytes.
    pub constant_memory: usize,
    /// The shared memory that any kernel's block may use, in bytes.
    pub shared_memory_per_block: usize,
    /// The shared memory that a block may use if its launch asks for it, in bytes.
    pub max_shared_memory_per_block: usize,
    /// The shared memory of a multiprocessor, in bytes.
    pub shared_memory_per_multiprocessor: usize,
    /// The largest pitch of a two-dimensional copy, in bytes.
    pub max_pitch: usize,
    /// The limits of textures.
    pub textures: TextureLimits,

    /// The threads in a warp.
    pub warp_size: u32,
    /// The 32-bit registers that a block may use.
    pub registers_per_block: u32,
    /// The 32-bit registers of a multiprocessor.
    pub registers_per_multiprocessor: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The most threads that a multiprocessor runs at once.
    pub max_threads_per_multiprocessor: u32,
    /// The most blocks that a multiprocessor runs at once.
    pub max_blocks_per_multiprocessor: u32,
    /// The most threads along each dimension of a block.
    pub max_block: [u32; 3],
    /// The most blocks along each dimension of a grid.
    pub max_grid: [u32; 3],

    /// How many copies can run beside kernels.
    pub copy_engines: u32,
    /// Whether kernels of different streams can run at once.
    pub concurrent_kernels: bool,
    /// Whether the driver ends kernels that run for long, as it does on a GPU that drives a display.
    pub kernel_time_limit: bool,
    /// Whether it shares its memory with the host.
    pub integrated: bool,
    /// Whether kernels can use pinned host memory.
    pub maps_host_memory: bool,
    /// Whether error-correcting memory is on.
    pub ecc: bool,
    /// Whether it shares one address space with the host.
    pub unified_addressing: bool,
    /// Whether it has managed memory.
    pub managed_memory: bool,
    /// Whether it has memory pools.
    pub memory_pools: bool,
    /// Whether a running kernel can be interrupted for other work.
    pub compute_preemption: bool,
    /// Whether it takes cooperative launches.
    pub cooperative_launch: bool,
    /// Whether it takes launches in clusters.
    pub cluster_launch: bool,
}

/// The largest textures, in elements. All are 0 on the simulator, which has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureLimits {
    /// The width in one dimension.
    pub max_1d: u32,
    /// The width and height in two.
    pub max_2d: [u32; 2],
    /// The width, height and depth in three.
    pub max_3d: [u32; 3],
    /// The width and layers of a layered texture in one dimension.
    pub max_1d_layered: [u32; 2],
    /// The width, height and layers of a layered texture in two.
    pub max_2d_layered: [u32; 3],
    /// The alignment that a texture's memory needs, in bytes.
    pub alignment: usize,
    /// The alignment that a surface's memory needs, in bytes.
    pub surface_alignment: usize,
}

/// A place on the PCI bus. It displays as `0000:3b:00.0`, like `lspci -D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PciAddress {
    /// The domain.
    pub domain: u32,
    /// The bus in the domain.
    pub bus: u32,
    /// The device on the bus.
    pub device: u32,
}

/// Who may use a device. An administrator sets it with `nvidia-smi -c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ComputeMode {
    /// Any number of processes.
    Default,
    /// One process at a time.
    Exclusive,
    /// Nobody.
    Prohibited,
}

impl DeviceProps {
    /// The single-precision cores of a multiprocessor. CUDA does not say, so it is `None` for an architecture that is
    /// newer than this crate, and for the simulator.
    pub fn cores_per_multiprocessor(&self) -> Option<u32> {
        match self.compute_capability {
            _ if cuda_sys::SIMULATED => None,
            (6, 0) | (7, _) | (8, 0) => Some(64),
            (5..=12, _) => Some(128),
            _ => None,
        }
    }

    /// The memory's peak bandwidth, in bytes a second: the whole bus, twice a clock.
    pub fn peak_bandwidth(&self) -> u64 {
        (2000 * u64::from(self.memory_clock_rate_khz)).saturating_mul(self.memory_bus_bits.into()) / 8
    }
}

impl Device {
    /// Reads this device's properties. That takes milliseconds, so keep the result. It fails only in a forked child, or
    /// if the driver does.
    #[doc(alias = "cudaGetDeviceProperties", alias = "cudaDeviceGetAttribute", alias = "deviceQuery")]
    pub fn props(self) -> Result<DeviceProps> {
        attempt(doing!("read the properties of {self}"), || self.read_props())
    }

    fn read_props(self) -> Attempt<DeviceProps> {
        fork::check()?;
        let mut raw = cudaDeviceProp::default();
        // SAFETY: the pointer is valid for a write.
        unsafe { call!("cudaGetDeviceProperties", cuda_sys::compat::get_device_properties(&mut raw, self.raw())) }?;
        let count = |attribute| self.attribute(attribute);
        let bytes = |attribute| count(attribute).map(|bytes| bytes as usize);
        let has = |attribute| count(attribute).map(|flag| flag != 0);
        Ok(DeviceProps {
            name: from_c_array(&raw.name),
            uuid: self.uuid(bytemuck::cast(raw.uuid.bytes)),
            pci_address: PciAddress {
                domain: count(Attr::cudaDevAttrPciDomainId)?,
                bus: count(Attr::cudaDevAttrPciBusId)?,
                device: count(Attr::cudaDevAttrPciDeviceId)?,
            },
            compute_capability: (
                count(Attr::cudaDevAttrComputeCapabilityMajor)?,
                count(Attr::cudaDevAttrComputeCapabilityMinor)?,
            ),
            compute_mode: match cudaComputeMode(count(Attr::cudaDevAttrComputeMode)?) {
                cudaComputeMode::cudaComputeModeDefault => ComputeMode::Default,
                cudaComputeMode::cudaComputeModeProhibited => ComputeMode::Prohibited,
                _ => ComputeMode::Exclusive,
            },
            multiprocessors: count(Attr::cudaDevAttrMultiProcessorCount)?,
            clock_rate_khz: count(Attr::cudaDevAttrClockRate)?,
            total_memory: raw.totalGlobalMem,
            memory_clock_rate_khz: count(Attr::cudaDevAttrMemoryClockRate)?,
            memory_bus_bits: count(Attr::cudaDevAttrGlobalMemoryBusWidth)?,
            l2_cache: bytes(Attr::cudaDevAttrL2CacheSize)?,
            constant_memory: bytes(Attr::cudaDevAttrTotalConstantMemory)?,
            shared_memory_per_block: bytes(Attr::cudaDevAttrMaxSharedMemoryPerBlock)?,
            max_shared_memory_per_block: bytes(Attr::cudaDevAttrMaxSharedMemoryPerBlockOptin)?,
            shared_memory_per_multiprocessor: bytes(Attr::cudaDevAttrMaxSharedMemoryPerMultiprocessor)?,
            max_pitch: bytes(Attr::cudaDevAttrMaxPitch)?,
            textures: self.texture_limits()?,
            warp_size: count(Attr::cudaDevAttrWarpSize)?,
            registers_per_block: count(Attr::cudaDevAttrMaxRegistersPerBlock)?,
            registers_per_multiprocessor: count(Attr::cudaDevAttrMaxRegistersPerMultiprocessor)?,
            max_threads_per_block: count(Attr::cudaDevAttrMaxThreadsPerBlock)?,
            max_threads_per_multiprocessor: count(Attr::cudaDevAttrMaxThreadsPerMultiProcessor)?,
            max_blocks_per_multiprocessor: count(Attr::cudaDevAttrMaxBlocksPerMultiprocessor)?,
            max_block: self.attributes([
                Attr::cudaDevAttrMaxBlockDimX,
                Attr::cudaDevAttrMaxBlockDimY,
                Attr::cudaDevAttrMaxBlockDimZ,
            ])?,
            max_grid: self.attributes([
                Attr::cudaDevAttrMaxGridDimX,
                Attr::cudaDevAttrMaxGridDimY,
                Attr::cudaDevAttrMaxGridDimZ,
            ])?,
            copy_engines: count(Attr::cudaDevAttrAsyncEngineCount)?,
            concurrent_kernels: has(Attr::cudaDevAttrConcurrentKernels)?,
            kernel_time_limit: has(Attr::cudaDevAttrKernelExecTimeout)?,
            integrated: has(Attr::cudaDevAttrIntegrated)?,
            maps_host_memory: has(Attr::cudaDevAttrCanMapHostMemory)?,
            ecc: has(Attr::cudaDevAttrEccEnabled)?,
            unified_addressing: has(Attr::cudaDevAttrUnifiedAddressing)?,
            managed_memory: has(Attr::cudaDevAttrManagedMemory)?,
            memory_pools: has(Attr::cudaDevAttrMemoryPoolsSupported)?,
            compute_preemption: has(Attr::cudaDevAttrComputePreemptionSupported)?,
            cooperative_launch: has(Attr::cudaDevAttrCooperativeLaunch)?,
            cluster_launch: has(Attr::cudaDevAttrClusterLaunch)?,
        })
    }

    /// The runtime may give a MIG slice the UUID of its whole GPU, which the other slices have too.
    fn uuid(self, from_runtime: Uuid) -> String {
        match self.uuids_from_driver() {
            Some([whole, own]) if own != whole && [whole, own].contains(&from_runtime) => uuid_text("MIG", own),
            _ => uuid_text("GPU", from_runtime),
        }
    }

    /// The UUID of the whole GPU, and the device's own. They differ for a MIG slice.
    fn uuids_from_driver(self) -> Option<[Uuid; 2]> {
        type Query<T> = unsafe extern "C" fn(*mut T, c_int) -> c_uint;
        let (mut device, mut uuids) = (0, [[0; 16]; 2]);
        // SAFETY: this is the function's type, and the pointer is valid for a write.
        (unsafe { driver::function::<Query<c_int>>(c"cuDeviceGet")?(&mut device, self.raw()) } == 0).then_some(())?;
        for (name, uuid) in [c"cuDeviceGetUuid", c"cuDeviceGetUuid_v2"].into_iter().zip(&mut uuids) {
            // SAFETY: as above.
            (unsafe { driver::function::<Query<Uuid>>(name)?(uuid, device) } == 0).then_some(())?;
        }
        Some(uuids)
    }

    fn texture_limits(self) -> Attempt<TextureLimits> {
        Ok(TextureLimits {
            max_1d: self.attribute(Attr::cudaDevAttrMaxTexture1DWidth)?,
            max_2d: self.attributes([Attr::cudaDevAttrMaxTexture2DWidth, Attr::cudaDevAttrMaxTexture2DHeight])?,
            max_3d: self.attributes([
                Attr::cudaDevAttrMaxTexture3DWidth,
                Attr::cudaDevAttrMaxTexture3DHeight,
                Attr::cudaDevAttrMaxTexture3DDepth,
            ])?,
            max_1d_layered: self
                .attributes([Attr::cudaDevAttrMaxTexture1DLayeredWidth, Attr::cudaDevAttrMaxTexture1DLayeredLayers])?,
            max_2d_layered: self.attributes([
                Attr::cudaDevAttrMaxTexture2DLayeredWidth,
                Attr::cudaDevAttrMaxTexture2DLayeredHeight,
                Attr::cudaDevAttrMaxTexture2DLayeredLayers,
            ])?,
            alignment: self.attribute(Attr::cudaDevAttrTextureAlignment)? as usize,
            surface_alignment: self.attribute(Attr::cudaDevAttrSurfaceAlignment)? as usize,
        })
    }

    fn attributes<const N: usize>(self, attributes: [Attr; N]) -> Attempt<[u32; N]> {
        let mut values = [0; N];
        for (value, attribute) in values.iter_mut().zip(attributes) {
            *value = self.attribute(attribute)?;
        }
        Ok(values)
    }
}

type Uuid = [u8; 16];

fn uuid_text(kind: &str, bytes: Uuid) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    [kind, &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:04x}:{:02x}:{:02x}.0", self.domain, self.bus, self.device))
    }
}

impl fmt::Display for ComputeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::Exclusive => "exclusive",
            Self::Prohibited => "prohibited",
        })
    }
}
