//! What a device is doing now.

mod nvml;

use nvml::{Handle, Nvml};

use crate::device::Device;
use crate::error::Result;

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
    /// Reads what this device is doing now, from the driver's management library, NVML.
    ///
    /// That library is loaded on first use. Without it, or on the simulator, each reading says why it has no value.
    #[doc(alias = "nvidia-smi", alias = "nvml")]
    pub fn usage(self) -> Result<Usage> {
        let found = find(&self.props()?.uuid);
        let own = || found.clone();
        let board = || own().map(Handle::whole_gpu);
        let (memory, busy) = (own().and_then(Handle::memory), own().and_then(Handle::utilisation));
        Ok(Usage {
            memory_used: memory.clone().map(|memory| memory.used as usize),
            memory_free: memory.clone().map(|memory| memory.free as usize),
            memory_total: memory.map(|memory| memory.total as usize),
            gpu_percent: busy.clone().map(|[gpu, _]| gpu),
            memory_percent: busy.map(|[_, memory]| memory),
            temperature_celsius: board().and_then(Handle::temperature),
            power_milliwatts: board().and_then(Handle::power),
            power_limit_milliwatts: board().and_then(Handle::power_limit),
            mig_enabled: board().and_then(Handle::mig_enabled),
            processes: own().and_then(Handle::processes),
        })
    }
}

/// NVML numbers all of a machine's GPUs in its own order, so only the UUID says which one is ours.
fn find(uuid: &str) -> Reading<Handle> {
    let as_instance = uuid.replace("GPU-", "MIG-");
    let found = Nvml::get().and_then(|nvml| nvml.device(uuid).or_else(|why| nvml.device(&as_instance).or(Err(why))));
    found.map_err(|why| if crate::SIMULATED { Unavailable::new("the device is simulated") } else { why })
}

pub(super) fn driver_version() -> Reading<String> {
    crate::process::check().map_err(|_| Unavailable::new("this process was forked"))?;
    Nvml::get()?.driver_version()
}
