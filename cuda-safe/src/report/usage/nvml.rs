//! Readings from NVIDIA's management library, which is loaded on first use.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;

use super::{Process, Reading, Unavailable, Usage};

fn nvml() -> Reading<&'static Nvml> {
    static NVML: OnceLock<Nvml> = OnceLock::new();
    match NVML.get() {
        Some(nvml) => Ok(nvml),
        None => Nvml::init().map(|nvml| NVML.get_or_init(|| nvml)).map_err(why),
    }
}

pub(super) fn driver_version() -> Reading<String> {
    nvml()?.sys_driver_version().map_err(why)
}

/// NVML numbers all of a machine's GPUs in its own order, so only the UUID says which one is ours.
pub(super) fn usage(uuid: &str) -> Reading<Usage> {
    let nvml = nvml()?;
    let as_mig_slice = |error| nvml.device_by_uuid(uuid.replace("GPU-", "MIG-")).map_err(|_| why(error));
    let own = nvml.device_by_uuid(uuid).or_else(as_mig_slice)?;
    let parent = own.mig_parent_device().ok();
    let board = parent.as_ref().unwrap_or(&own);
    let (memory, busy) = (own.memory_info().map_err(why), own.utilization_rates().map_err(why));
    Ok(Usage {
        memory_used: memory.clone().map(|memory| memory.used as usize),
        memory_free: memory.clone().map(|memory| memory.free as usize),
        memory_total: memory.map(|memory| memory.total as usize),
        gpu_percent: busy.clone().map(|busy| busy.gpu),
        memory_percent: busy.map(|busy| busy.memory),
        temperature_celsius: board.temperature(TemperatureSensor::Gpu).map(u32::cast_signed).map_err(why),
        power_milliwatts: board.power_usage().map_err(why),
        power_limit_milliwatts: board.enforced_power_limit().map_err(why),
        mig_enabled: board.mig_mode().map(|mode| mode.current != 0).map_err(why),
        processes: processes(nvml, &own),
    })
}

fn processes(nvml: &Nvml, device: &nvml_wrapper::Device<'_>) -> Reading<Vec<Process>> {
    // The structs of the `_v3` calls have differed in size between drivers.
    let mut all = device.running_compute_processes_v2().map_err(why)?;
    all.extend(
        [device.running_graphics_processes_v2(), device.mps_running_compute_processes()]
            .into_iter()
            .flatten()
            .flatten(),
    );
    all.sort_by_key(|info| info.pid);
    all.dedup_by_key(|info| (info.pid, info.gpu_instance_id, info.compute_instance_id));
    let processes = all.into_iter().map(|info| Process {
        pid: info.pid,
        name: nvml.sys_process_name(info.pid, 1024).ok().filter(|name| !name.is_empty()),
        memory_used: if let UsedGpuMemory::Used(bytes) = info.used_gpu_memory { Some(bytes as usize) } else { None },
    });
    Ok(processes.collect())
}

fn why(error: NvmlError) -> Unavailable {
    Unavailable::new(match error {
        NvmlError::NotSupported => "not supported by this device".into(),
        NvmlError::NoPermission => "no permission".into(),
        NvmlError::NotFound => "NVML does not list this device".into(),
        NvmlError::LibloadingError(reason) => format!("no NVML: {reason}"),
        other => other.to_string(),
    })
}
