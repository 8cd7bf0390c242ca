//! A device's fixed properties.

use cuda_sys::{cudaDeviceAttr as Attr, cudaDeviceProp};

use super::Device;
use crate::error::{Result, attempt};
use crate::process;

/// What a device is and has. It is the same struct for every CUDA release, unlike `cudaDeviceProp`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "cudaDeviceProp")]
pub struct DeviceProps {
    /// The product's name. A simulated device says that it is one.
    pub name: String,
    /// Its identity in every process, whatever its ordinal there, as `nvidia-smi -L` writes it: `GPU-` and hex digits.
    pub uuid: String,
    /// The compute capability, as major and minor.
    pub compute_capability: (u32, u32),
    /// Global memory, in bytes.
    pub total_memory: usize,
    /// Constant memory, in bytes.
    pub constant_memory: usize,
    /// The shared memory that any kernel's block may use, in bytes.
    pub shared_memory_per_block: usize,
    /// The 32-bit registers that a block may use.
    pub registers_per_block: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The peak clock rate, in kHz.
    pub clock_rate_khz: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
}

impl Device {
    /// Reads this device's properties.
    #[doc(alias = "cudaGetDeviceProperties", alias = "cudaDeviceGetAttribute")]
    pub fn props(self) -> Result<DeviceProps> {
        attempt(
            || format!("read the properties of {self}"),
            || {
                process::check()?;
                let mut raw = cudaDeviceProp::default();
                // SAFETY: the pointer is valid for a write.
                unsafe {
                    call!("cudaGetDeviceProperties", cuda_sys::compat::get_device_properties(&mut raw, self.raw()))
                }?;
                let name = bytemuck::cast_slice::<_, u8>(&raw.name).split(|&byte| byte == 0).next().unwrap_or_default();
                Ok(DeviceProps {
                    name: String::from_utf8_lossy(name).into_owned(),
                    uuid: uuid_text(bytemuck::cast(raw.uuid.bytes)),
                    compute_capability: (
                        self.attribute(Attr::cudaDevAttrComputeCapabilityMajor)?,
                        self.attribute(Attr::cudaDevAttrComputeCapabilityMinor)?,
                    ),
                    total_memory: raw.totalGlobalMem,
                    constant_memory: self.attribute(Attr::cudaDevAttrTotalConstantMemory)? as usize,
                    shared_memory_per_block: self.attribute(Attr::cudaDevAttrMaxSharedMemoryPerBlock)? as usize,
                    registers_per_block: self.attribute(Attr::cudaDevAttrMaxRegistersPerBlock)?,
                    max_threads_per_block: self.attribute(Attr::cudaDevAttrMaxThreadsPerBlock)?,
                    clock_rate_khz: self.attribute(Attr::cudaDevAttrClockRate)?,
                    multiprocessors: self.attribute(Attr::cudaDevAttrMultiProcessorCount)?,
                })
            },
        )
    }
}

fn uuid_text(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    format!("GPU-{}", [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]).join("-"))
}
