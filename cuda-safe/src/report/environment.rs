//! How the program was built, what the machine has, and whether the two fit.

use std::{env, fs};

use cuda_sys::build_info;

use super::targets::{self, Facts};
use super::usage::{self, Reading, Unavailable};
use crate::base::{Result, Version, version};
use crate::runtime::{ComputeMode, Device, DeviceProps};
use crate::transfer::copy_threads;

/// Beside `CUDA_*`, the variables that decide which driver and devices a program gets.
const VARIABLES: [&str; 7] = [
    "LD_LIBRARY_PATH",
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "SLURM_JOB_ID",
    "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",
    "SLURM_GPUS_ON_NODE",
];

/// How this program was built, what this machine has, and whether the two fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Environment {
    /// Whether kernels run on the CPU simulator.
    pub simulated: bool,
    /// The release of the toolkit that built the program.
    pub toolkit: Reading<Version>,
    /// That toolkit's folder, on the machine that built the program.
    pub toolkit_root: Reading<String>,
    /// The machine codes and PTX that the kernels were compiled to, such as `sm_90` and `compute_90`.
    pub targets: Vec<String>,
    /// The release of the CUDA runtime in the program.
    pub runtime: Reading<Version>,
    /// The NVIDIA driver's own version, such as `580.65.06`.
    pub driver: Reading<String>,
    /// The newest CUDA release that the driver supports.
    pub driver_cuda: Reading<Version>,
    /// The variables that are set and bear on CUDA, by name.
    pub variables: Vec<(String, String)>,
    /// The visible devices. If there are none, a problem says why.
    pub devices: Vec<VisibleDevice>,
    /// What does not fit, each with its fix.
    pub problems: Vec<String>,
}

/// A device in an [`Environment`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VisibleDevice {
    /// Its handle.
    pub device: Device,
    /// Its properties.
    pub props: DeviceProps,
    /// Which of [`Environment::targets`] it runs. The driver compiles a `compute_` one when the program starts.
    pub target: Reading<String>,
}

impl Environment {
    /// Looks at the program and the machine. It works with no GPU and no driver.
    pub fn detect() -> Self {
        let built = |text: &str| match cuda_sys::SIMULATED {
            true => Err(Unavailable::new("the simulator needs no toolkit")),
            false => Ok(text.to_owned()),
        };
        let mut found = Self {
            simulated: cuda_sys::SIMULATED,
            toolkit: built(build_info::TOOLKIT_VERSION).and_then(|text| parse_version(&text)),
            toolkit_root: built(build_info::TOOLKIT_ROOT),
            targets: build_info::TARGETS.split_terminator(',').map(String::from).collect(),
            runtime: from_driver(version::of_runtime()),
            driver: usage::driver_version().or_else(|why| kernel_module_version().ok_or(why)),
            driver_cuda: from_driver(version::of_driver()),
            variables: variables(),
            devices: Vec::new(),
            problems: Vec::new(),
        };
        if let (true, Ok(driver)) = (found.simulated, &found.driver) {
            found.problems.push(format!(
                "this machine has NVIDIA driver {driver}, and the program was built for the CPU simulator. To use the \
                 GPU, install a CUDA toolkit and rebuild with CUDA_SAFE_BACKEND=gpu"
            ));
        }
        match Device::all() {
            Ok(devices) => devices.into_iter().for_each(|device| {
                if let Err(error) = found.add(device) {
                    found.problems.push(error.to_string());
                }
            }),
            Err(error) => found.problems.push(error.to_string()),
        }
        found.problems.extend(copy_threads().err().map(|error| error.to_string()));
        found
    }

    fn add(&mut self, device: Device) -> Result<()> {
        let props = device.props()?;
        let target = match (&self.toolkit, &self.driver_cuda) {
            (&Ok(toolkit), &Ok(driver)) => {
                let facts = Facts { capability: props.compute_capability, toolkit, driver };
                targets::choose(&self.targets, facts).map(String::from).map_err(|problem| {
                    self.problems.push(format!("{device} {problem}"));
                    Unavailable::new("none fits")
                })
            }
            _ if self.simulated => Ok("the CPU".into()),
            (Err(why), _) | (_, Err(why)) => Err(why.clone()),
        };
        if props.compute_mode == ComputeMode::Prohibited {
            self.problems.push(format!(
                "{device} is in the compute mode that prohibits all use. Pick another, or ask an administrator to run \
                 `nvidia-smi -c DEFAULT`"
            ));
        }
        self.devices.push(VisibleDevice { device, props, target });
        Ok(())
    }
}

fn parse_version(text: &str) -> Reading<Version> {
    let mut numbers = text.split('.').map_while(|number| number.parse().ok());
    let version = numbers.next().zip(numbers.next()).map(|(major, minor)| Version { major, minor });
    version.ok_or_else(|| Unavailable::new(format!("`{text}` is not a version")))
}

/// A version that the runtime gives only if there is a driver.
pub(super) fn from_driver(version: Option<Version>) -> Reading<Version> {
    version.ok_or_else(|| Unavailable::new("no usable driver"))
}

/// For a machine that has the driver's kernel module but not its libraries, such as a container.
fn kernel_module_version() -> Option<String> {
    Some(fs::read_to_string("/sys/module/nvidia/version").ok()?.trim().to_owned())
}

fn variables() -> Vec<(String, String)> {
    let all = env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let mut kept: Vec<_> = all.filter(|(name, _)| name.starts_with("CUDA_") || VARIABLES.contains(&&**name)).collect();
    kept.sort();
    kept
}
