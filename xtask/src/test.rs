//! `cargo xtask test`: all the tests that this machine can run.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use pico_args::Arguments;

use crate::{Result, shell};

/// One `cargo test`.
struct Pass {
    name: &'static str,
    backend: &'static str,
    checking: bool,
    /// Whether it builds cuda-libs, over which nvcc takes a minute for each GPU target.
    libraries: bool,
    targets: &'static [&'static str],
    options: &'static [&'static str],
    /// It replaces the user's filter.
    filter: &'static [&'static str],
    /// Why this machine cannot run it.
    obstacle: Option<&'static str>,
}

struct Machine {
    toolkit: bool,
    /// Whether the toolkit has cuBLAS and cuFFT.
    libraries: bool,
    driver: bool,
    gpus: usize,
    /// The backend that the user asked for.
    only: Option<String>,
}

impl Machine {
    fn examine() -> Result<Self> {
        let toolkit =
            if env::var("CUDA_SAFE_BACKEND").as_deref() == Ok("sim") { None } else { shell::search().toolkit()? };
        let has = |header| toolkit.as_ref().is_some_and(|toolkit| toolkit.include.join(header).exists());
        let listed = shell::probe("nvidia-smi", &["-L"]);
        let library =
            shell::probe("/sbin/ldconfig", &["-p"]).is_some_and(|libraries| libraries.contains("libcuda.so.1"));
        let device = Path::new("/dev/nvidiactl").exists();
        let allowed = env::var("CUDA_VISIBLE_DEVICES").map_or(usize::MAX, |list| {
            list.split(',').take_while(|entry| !["", "-1", "NoDevFiles"].contains(entry)).count()
        });
        Ok(Self {
            toolkit: toolkit.is_some(),
            libraries: has("cublas_v2.h") && has("cufft.h"),
            driver: listed.is_some() || library || device,
            gpus: listed.map_or((device && library).into(), |list| list.matches("UUID: GPU-").count()).min(allowed),
            only: env::var("CUDA_SAFE_BACKEND").ok().filter(|backend| !backend.is_empty()),
        })
    }

    fn passes(&self) -> [Pass; 7] {
        let no_simulator = (self.only.as_deref() == Some("gpu")).then_some("CUDA_SAFE_BACKEND is gpu");
        let no_cuda = match self.only.as_deref() {
            Some("sim") => Some("CUDA_SAFE_BACKEND is sim"),
            _ => (!self.toolkit).then_some("there is no CUDA toolkit; `cargo xtask toolkit` installs one"),
        };
        let no_gpu =
            (self.gpus == 0).then_some("no GPU is visible; `cargo xtask bundle` packs the tests for a node with one");
        let no_libraries = (!self.libraries).then_some("`cargo xtask toolkit --libraries` installs them");
        let pass = |name, backend, obstacle| Pass {
            name,
            backend,
            checking: false,
            libraries: backend == "sim",
            targets: &[],
            options: &[],
            filter: &[],
            obstacle,
        };
        [
            Pass { checking: true, ..pass("all tests on the simulator, with checking", "sim", no_simulator) },
            Pass {
                // The other tests run no kernel, or choose for themselves whether to check.
                targets: &["--test=suite", "--test=alone", "--test=bridge", "--test=numerics"],
                options: &["--skip=injection::", "--skip=end_in_faults", "--skip=checking::"],
                ..pass("the suite on the simulator, without checking", "sim", no_simulator)
            },
            Pass {
                targets: &["--test=layouts", "--test=mistakes", "--test=compiling"],
                ..pass("the bindings, the build step and NVRTC, against the toolkit", "gpu", no_cuda)
            },
            Pass {
                targets: &["--test=suite"],
                filter: &["--ignored", "no_driver"],
                ..pass(
                    "a real build on a machine with no driver",
                    "gpu",
                    no_cuda.or(self.driver.then_some("this machine has a driver")),
                )
            },
            pass("the suite on the GPU", "gpu", no_cuda.or(no_gpu)),
            Pass {
                libraries: true,
                targets: &["--test=numerics"],
                ..pass("the libraries on the GPU", "gpu", no_cuda.or(no_gpu).or(no_libraries))
            },
            Pass {
                targets: &["--test=suite"],
                filter: &["--ignored", "two_devices"],
                ..pass("the tests for two GPUs", "gpu", no_cuda.or((self.gpus < 2).then_some("fewer are visible")))
            },
        ]
    }
}

impl Pass {
    fn run(&self, filter: &[OsString]) -> Result {
        println!("\n=== {}", self.name);
        let cargo = |command| {
            let mut cargo = shell::cargo();
            cargo.env("CUDA_SAFE_BACKEND", self.backend).env("CUDA_SIM_CHECK", if self.checking { "1" } else { "0" });
            cargo.env("CUDA_SAFE_CACHE", shell::root().join("target/module-cache"));
            cargo.args([command, "--workspace", "--features=cuda-kernels/nvml"]);
            cargo.args(self.libraries.then_some("--features=libraries"));
            cargo
        };
        // The suite runs the examples.
        if self.targets.contains(&"--test=suite") {
            shell::run(cargo("build").arg("--examples"))?;
        }
        let mut cargo = cargo("test");
        cargo.arg("--no-fail-fast").args(self.targets).arg("--").args(self.options);
        shell::run(if self.filter.is_empty() { cargo.args(filter) } else { cargo.args(self.filter) })
    }
}

pub fn run(args: Arguments) -> Result {
    let filter = crate::operands(args, usize::MAX)?;
    let mut failed = false;
    let mut summary = String::new();
    for pass in Machine::examine()?.passes() {
        summary += &match pass.obstacle {
            Some(obstacle) => format!("  left out  {}: {obstacle}\n", pass.name),
            None => {
                let passed = pass.run(&filter).inspect_err(|error| eprintln!("error: {error}")).is_ok();
                failed |= !passed;
                format!("  {}    {}\n", if passed { "passed" } else { "FAILED" }, pass.name)
            }
        };
    }
    println!("\n{summary}  left out  the slow tests that build whole crates: .ci/run has them");
    if failed { Err("some tests failed".into()) } else { Ok(()) }
}
