//! What a device is doing now.

use crate::base::{Result, fork};
use crate::runtime::Device;

#[cfg(feature = "nvml")]
mod nvml;

/// A value that not every machine can give.
pub type Reading<T> = Result<T, Unavailable>;

/// Why a [`Reading`] has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

impl Unavailable {
    pub(super) fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// What a device is doing now, for all processes together.
///
/// On a MIG instance, the memory and the processes are the instance's, and the temperature and the power the whole GPU's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The memory that is allocated, in bytes.
    pub memory_used: Reading<usize>,
    /// The memory that can still be allocated, in bytes.
    pub memory_free: Reading<usize>,
    /// All the memory, in bytes, with what the driver keeps for itself.
    pub memory_total: Reading<usize>,
    /// How much of the last second or so a kernel was running.
    pub gpu_percent: Reading<u32>,
    /// How much of that time memory was being read or written.
    pub memory_percent: Reading<u32>,
    /// The chip's temperature.
    pub temperature_celsius: Reading<i32>,
    /// The power that the board draws.
    pub power_milliwatts: Reading<u32>,
    /// The power at which it is slowed down.
    pub power_limit_milliwatts: Reading<u32>,
    /// Whether the GPU is divided into MIG instances.
    pub mig_enabled: Reading<bool>,
    /// The processes that compute or draw on it, by id.
    pub processes: Reading<Vec<Process>>,
}

/// A process that uses a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// Its id, as the driver knows it. In a container that may be the host's id for it.
    pub pid: u32,
    /// Its program, if this process may know.
    pub name: Option<String>,
    /// The device's memory that it holds, in bytes, if the driver knows.
    pub memory_used: Option<usize>,
}

impl Device {
    /// Reads what this device is doing now, from the driver's management library, NVML. It fails only as
    /// [`Self::props`] does.
    ///
    /// That needs this crate's feature `nvml`. Without the feature or the library, or on the simulator, each reading says
    /// why it has no value.
    #[doc(alias = "nvidia-smi", alias = "nvml")]
    pub fn usage(self) -> Result<Usage> {
        Ok(nvml::usage(&self.props()?.uuid).unwrap_or_else(|why| {
            let why = if cuda_sys::SIMULATED { Unavailable::new("the device is simulated") } else { why };
            Usage {
                memory_used: Err(why.clone()),
                memory_free: Err(why.clone()),
                memory_total: Err(why.clone()),
                gpu_percent: Err(why.clone()),
                memory_percent: Err(why.clone()),
                temperature_celsius: Err(why.clone()),
                power_milliwatts: Err(why.clone()),
                power_limit_milliwatts: Err(why.clone()),
                mig_enabled: Err(why.clone()),
                processes: Err(why),
            }
        }))
    }
}

pub(super) fn driver_version() -> Reading<String> {
    fork::check().map_err(|_| Unavailable::new("this process was forked"))?;
    nvml::driver_version()
}

#[cfg(not(feature = "nvml"))]
mod nvml {
    use super::{Reading, Unavailable, Usage};

    const LEFT_OUT: &str = "rebuild with the feature `nvml`";

    pub(super) fn usage(_: &str) -> Reading<Usage> {
        Err(Unavailable::new(LEFT_OUT))
    }

    pub(super) fn driver_version() -> Reading<String> {
        Err(Unavailable::new(LEFT_OUT))
    }
}
