//! What each report says.

use serde_json::{Value, json};

use super::environment::from_driver;
use super::layout::{Line, Report, Shown};
use super::{Environment, Process, Reading, Unavailable, Usage, Version};
use crate::base::{Result, version};
use crate::runtime::{Device, DeviceProps};

impl Report {
    /// The visible devices and their main properties. It fails if there is no driver or no device.
    pub fn summary() -> Result<Self> {
        Self::of_each_device(|device| Ok(main_properties(&device.props()?)))
    }

    /// Every property of each visible device, and which of them can use each other's memory. It fails if there is no
    /// driver or no device.
    #[doc(alias = "deviceQuery")]
    pub fn properties() -> Result<Self> {
        let mut report = Self::of_each_device(|device| {
            let props = device.props()?;
            Ok([main_properties, identity, memory, launches, features].iter().flat_map(|part| part(&props)).collect())
        })?;
        report.general.extend(versions(from_driver(version::of_runtime()), from_driver(version::of_driver())));
        report.closing.push(peer_access(&Device::all()?)?);
        Ok(report)
    }

    /// What each visible device is doing now. It fails if there is no driver or no device.
    #[doc(alias = "nvidia-smi")]
    pub fn usage() -> Result<Self> {
        Self::of_each_device(|device| {
            let props = device.props()?;
            Ok([name(&props), uuid(&props)].into_iter().chain(usage(device.usage()?)).collect())
        })
    }

    /// The [`Environment`]: how the program was built, what the machine has, and whether the two fit.
    pub fn environment() -> Self {
        let found = Environment::detect();
        let backend = if found.simulated { ["sim", "sim (the CPU simulator)"] } else { ["gpu", "gpu"] };
        let mut general = vec![
            Line::new("cuda_safe_version", "cuda-safe version", env!("CARGO_PKG_VERSION").to_owned()),
            Line::new("platform", "Platform", format!("{} {}", std::env::consts::ARCH, std::env::consts::OS)),
            Line::new("backend", "Backend", Shown(backend[0].into(), backend[1].into())),
            Line::reading("toolkit_version", "Built with CUDA", found.toolkit.map(|version| version.to_string())),
            Line::reading("toolkit_root", "Toolkit folder", found.toolkit_root),
            Line::new("targets", "Built for", words(&found.targets)),
            Line::reading("driver_version", "Driver version", found.driver),
        ];
        general.extend(versions(found.runtime, found.driver_cuda));
        let variable = |(name, value)| Shown(json!({"name": name, "value": value}), format!("{name}={value}"));
        general.push(Line::list("variables", "Variable", found.variables.into_iter().map(variable), "none is set"));
        general.push(device_count(found.devices.len()));
        let devices = found.devices.into_iter().map(|visible| {
            let props = &visible.props;
            let target = Line::reading("target", "Runs the code for", visible.target);
            (visible.device.ordinal(), vec![name(props), uuid(props), capability(props), compute_mode(props), target])
        });
        let closing = vec![
            Line::new("fits", "Everything fits", found.problems.is_empty()),
            Line::list("problems", "Problem", found.problems, "none"),
        ];
        Self { general, devices: devices.collect(), closing }
    }

    fn of_each_device(lines: impl Fn(Device) -> Result<Vec<Line>>) -> Result<Self> {
        let devices: Vec<_> =
            Device::all()?.into_iter().map(|device| Ok((device.ordinal(), lines(device)?))).collect::<Result<_>>()?;
        Ok(Self { general: vec![device_count(devices.len())], devices, closing: Vec::new() })
    }
}

fn words(words: &[String]) -> Shown {
    Shown(words.into(), if words.is_empty() { "the CPU".into() } else { words.join(", ") })
}

fn versions(runtime: Reading<Version>, driver: Reading<Version>) -> [Line; 2] {
    let [runtime, driver] = [runtime, driver].map(|version| version.map(|version| version.to_string()));
    [
        Line::reading("driver_cuda_version", "Driver's CUDA version", driver),
        Line::reading("runtime_version", "Runtime version", runtime),
    ]
}

fn device_count(count: usize) -> Line {
    Line::new("device_count", "Available CUDA devices", count)
}

fn name(props: &DeviceProps) -> Line {
    Line::new("name", "Name", props.name.clone())
}

fn uuid(props: &DeviceProps) -> Line {
    Line::new("uuid", "UUID", props.uuid.clone())
}

fn capability(&DeviceProps { compute_capability: (major, minor), .. }: &DeviceProps) -> Line {
    Line::new("compute_capability", "Compute capability", format!("{major}.{minor}"))
}

fn compute_mode(props: &DeviceProps) -> Line {
    Line::new("compute_mode", "Compute mode", props.compute_mode.to_string())
}

fn kb(bytes: usize) -> Shown {
    Shown(bytes.into(), (bytes >> 10).to_string())
}

fn mb(bytes: usize) -> Shown {
    Shown(bytes.into(), (bytes >> 20).to_string())
}

fn main_properties(props: &DeviceProps) -> Vec<Line> {
    vec![
        name(props),
        Line::new("total_memory", "Total global memory (MB)", mb(props.total_memory)),
        Line::new("constant_memory", "Total constant memory (KB)", kb(props.constant_memory)),
        Line::new("shared_memory_per_block", "Shared memory per block (KB)", kb(props.shared_memory_per_block)),
        Line::new("registers_per_block", "Total registers per block", props.registers_per_block),
        Line::new("max_threads_per_block", "Maximum threads per block", props.max_threads_per_block),
        Line::new("clock_rate_khz", "Clock rate (kHz)", props.clock_rate_khz),
        Line::new("multiprocessors", "Number of multi-processors", props.multiprocessors),
    ]
}

fn identity(props: &DeviceProps) -> Vec<Line> {
    let cores = props.cores_per_multiprocessor().ok_or(Unavailable::new("not known for this architecture"));
    vec![
        Line::reading("cores_per_multiprocessor", "Cores per multi-processor", cores.clone()),
        Line::reading("cores", "Cores", cores.map(|cores| cores * props.multiprocessors)),
        capability(props),
        uuid(props),
        Line::new("pci_address", "PCI address", props.pci_address.to_string()),
        compute_mode(props),
    ]
}

fn memory(props: &DeviceProps) -> Vec<Line> {
    let (peak, textures) = (props.peak_bandwidth(), props.textures);
    let (opt_in, shared) = (kb(props.max_shared_memory_per_block), kb(props.shared_memory_per_multiprocessor));
    vec![
        Line::new("memory_clock_rate_khz", "Memory clock rate (kHz)", props.memory_clock_rate_khz),
        Line::new("memory_bus_bits", "Memory bus width (bits)", props.memory_bus_bits),
        Line::new(
            "peak_bandwidth",
            "Peak memory bandwidth (GB/s)",
            Shown(peak.into(), format!("{:.1}", peak as f64 / 1e9)),
        ),
        Line::new("l2_cache", "L2 cache (KB)", kb(props.l2_cache)),
        Line::new("max_shared_memory_per_block", "Shared memory per block, on request (KB)", opt_in),
        Line::new("shared_memory_per_multiprocessor", "Shared memory per multi-processor (KB)", shared),
        Line::new("max_pitch", "Maximum memory pitch (bytes)", props.max_pitch),
        Line::new("max_texture_1d", "Maximum 1D texture", textures.max_1d),
        Line::new("max_texture_2d", "Maximum 2D texture", textures.max_2d),
        Line::new("max_texture_3d", "Maximum 3D texture", textures.max_3d),
        Line::new("max_texture_1d_layered", "Maximum 1D texture x layers", textures.max_1d_layered),
        Line::new("max_texture_2d_layered", "Maximum 2D texture x layers", textures.max_2d_layered),
        Line::new("texture_alignment", "Texture alignment (bytes)", textures.alignment),
        Line::new("surface_alignment", "Surface alignment (bytes)", textures.surface_alignment),
    ]
}

fn launches(props: &DeviceProps) -> Vec<Line> {
    let (threads, blocks) = (props.max_threads_per_multiprocessor, props.max_blocks_per_multiprocessor);
    vec![
        Line::new("warp_size", "Warp size", props.warp_size),
        Line::new("registers_per_multiprocessor", "Registers per multi-processor", props.registers_per_multiprocessor),
        Line::new("max_threads_per_multiprocessor", "Maximum threads per multi-processor", threads),
        Line::new("max_blocks_per_multiprocessor", "Maximum blocks per multi-processor", blocks),
        Line::new("max_block", "Maximum block", props.max_block),
        Line::new("max_grid", "Maximum grid", props.max_grid),
    ]
}

fn features(props: &DeviceProps) -> Vec<Line> {
    vec![
        Line::new("copy_engines", "Copy engines", props.copy_engines),
        Line::new("concurrent_kernels", "Concurrent kernels", props.concurrent_kernels),
        Line::new("kernel_time_limit", "Time limit on kernels", props.kernel_time_limit),
        Line::new("integrated", "Shares the host's memory", props.integrated),
        Line::new("maps_host_memory", "Maps pinned host memory", props.maps_host_memory),
        Line::new("ecc", "ECC", props.ecc),
        Line::new("unified_addressing", "Unified addressing", props.unified_addressing),
        Line::new("managed_memory", "Managed memory", props.managed_memory),
        Line::new("memory_pools", "Memory pools", props.memory_pools),
        Line::new("compute_preemption", "Compute preemption", props.compute_preemption),
        Line::new("cooperative_launch", "Cooperative launches", props.cooperative_launch),
        Line::new("cluster_launch", "Cluster launches", props.cluster_launch),
    ]
}

/// Row `i` says whose memory device `i` can use. The diagonal is `null`, or `-` in text.
fn peer_access(devices: &[Device]) -> Result<Line> {
    let row = |&device: &Device| {
        let cell = |&peer: &Device| match device == peer {
            true => Ok((Value::Null, format!("#{} -  ", peer.ordinal()))),
            false => {
                device.can_access(peer).map(|can| (can.into(), format!("#{} {:3}", peer.ordinal(), Shown::from(can).1)))
            }
        };
        let (json, text): (Vec<_>, Vec<_>) = devices.iter().map(cell).collect::<Result<_>>()?;
        Ok(Shown(json.into(), format!("from #{} to  {}", device.ordinal(), text.join("  ").trim_end())))
    };
    Ok(Line::list("peer_access", "Peer access", devices.iter().map(row).collect::<Result<Vec<_>>>()?, ""))
}

fn usage(usage: Usage) -> [Line; 10] {
    let watts = |milliwatts: u32| Shown(milliwatts.into(), format!("{:.1}", f64::from(milliwatts) / 1e3));
    [
        Line::reading("memory_used", "Memory in use (MB)", usage.memory_used.map(mb)),
        Line::reading("memory_free", "Memory free (MB)", usage.memory_free.map(mb)),
        Line::reading("memory_total", "Memory in all (MB)", usage.memory_total.map(mb)),
        Line::reading("gpu_percent", "GPU utilisation (%)", usage.gpu_percent),
        Line::reading("memory_percent", "Memory utilisation (%)", usage.memory_percent),
        Line::reading("temperature_celsius", "Temperature (C)", usage.temperature_celsius),
        Line::reading("power_milliwatts", "Power (W)", usage.power_milliwatts.map(watts)),
        Line::reading("power_limit_milliwatts", "Power limit (W)", usage.power_limit_milliwatts.map(watts)),
        Line::reading("mig_enabled", "MIG mode", usage.mig_enabled),
        match usage.processes {
            Ok(processes) => Line::list("processes", "Process", processes.into_iter().map(process), "none"),
            Err(why) => Line::unavailable("processes", "Process", why),
        },
    ]
}

fn process(Process { pid, name, memory_used }: Process) -> Shown {
    let memory = memory_used.map_or("memory unavailable".into(), |bytes| format!("{} MB", bytes >> 20));
    let text = format!("{pid}, {}, {memory}", name.as_deref().unwrap_or("name unavailable"));
    Shown(json!({"pid": pid, "name": name, "memory_used": memory_used}), text)
}
