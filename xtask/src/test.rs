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
    /// The simulator's front end.
    engine: &'static str,
    checking: bool,
    /// Whether it builds cuda-libs, over which nvcc takes a minute for each GPU target.
    libraries: bool,
    /// Cargo's profile. With `dev` the suite is optimised, for the sizes that it takes on a GPU.
    profile: &'static str,
    targets: &'static [&'static str],
    options: &'static [&'static str],
    /// It replaces the user's filter.
    filter: &'static [&'static str],
    /// Why this machine cannot run it.
    obstacle: Option<&'static str>,
}

struct Machine {
    toolkit: bool,
    /// Whether the simulator would use its PTX front end.
    ptx: bool,
    /// Whether the toolkit has cuBLAS and cuFFT.
    libraries: bool,
    driver: bool,
    gpus: usize,
    /// The backend that the user asked for.
    only: Option<String>,
}

impl Machine {
    fn examine() -> Result<Self> {
        let only = env::var("CUDA_SAFE_BACKEND").ok().filter(|backend| !backend.is_empty());
        let for_ptx = shell::search().simulator_engine()?;
        let toolkit = if only.as_deref() == Some("sim") { for_ptx.clone() } else { shell::search().toolkit()? };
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
            ptx: for_ptx.is_some(),
            libraries: has("cublas_v2.h") && has("cufft.h"),
            driver: listed.is_some() || library || device,
            gpus: listed.map_or((device && library).into(), |list| list.matches("UUID: GPU-").count()).min(allowed),
            only,
        })
    }

    fn passes(&self) -> [Pass; 11] {
        let no_simulator = (self.only.as_deref() == Some("gpu")).then_some("CUDA_SAFE_BACKEND is gpu");
        let no_cuda = match self.only.as_deref() {
            Some("sim") => Some("CUDA_SAFE_BACKEND is sim"),
            _ => (!self.toolkit).then_some("there is no CUDA toolkit; `cargo xtask toolkit` installs one"),
        };
        let no_gpu =
            (self.gpus == 0).then_some("no GPU is visible; `cargo xtask bundle` packs the tests for a node with one");
        let no_libraries = (!self.libraries).then_some("`cargo xtask toolkit --libraries` installs them");
        let no_ptx =
            no_simulator.or((!self.ptx).then_some("it needs a CUDA toolkit, and CUDA_SIM_ENGINE other than source"));
        let no_cmake = ["make", "cmake"].iter().any(|tool| shell::probe(tool, &["--version"]).is_none());
        let unchecked = if self.ptx {
            "the suite through PTX, without checking"
        } else {
            "the suite from source, without checking"
        };
        let pass = |name, backend, obstacle| Pass {
            name,
            backend,
            engine: if self.ptx { "ptx" } else { "source" },
            checking: false,
            libraries: backend == "sim",
            profile: "test",
            targets: &[],
            options: &[],
            filter: &[],
            obstacle,
        };
        [
            Pass {
                engine: "source",
                checking: true,
                ..pass("all tests on the simulator, from source, with checking", "sim", no_simulator)
            },
            Pass {
                // The other tests run no kernel, or choose for themselves whether to check.
                targets: &["--test=suite", "--test=alone", "--test=bridge", "--test=numerics"],
                options: &["--skip=injection::", "--skip=end_in_faults", "--skip=checking::"],
                ..pass(unchecked, "sim", no_simulator)
            },
            Pass {
                checking: true,
                targets: &["--test=suite", "--test=bridge"],
                // These are slow, and test the host's side.
                options: &["--skip=injection::", "--skip=model::", "--skip=soak"],
                ..pass("the suite through PTX, with checking", "sim", no_ptx)
            },
            Pass {
                targets: &["--test=simulator"],
                options: &["--ignored", "--skip=builds_unchanged", "--skip=nvidias_libraries"],
                ..pass("C++ programs through PTX", "sim", no_ptx)
            },
            Pass {
                targets: &["--test=simulator"],
                filter: &["--ignored", "builds_unchanged"],
                ..pass(
                    "projects for make and CMake",
                    "sim",
                    no_ptx.or(no_cmake.then_some("one of the two is not installed")),
                )
            },
            Pass {
                targets: &["--test=simulator"],
                filter: &["--ignored", "nvidias_libraries"],
                ..pass("cuBLAS and cuFFT from C++, on the simulator", "sim", no_ptx.or(no_libraries))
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
            Pass { profile: "dev", ..pass("the suite on the GPU", "gpu", no_cuda.or(no_gpu)) },
            Pass {
                libraries: true,
                targets: &["--test=numerics"],
                ..pass("the libraries on the GPU", "gpu", no_cuda.or(no_gpu).or(no_libraries))
            },
            Pass {
                profile: "dev",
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
            cargo.env("CUDA_SIM_ENGINE", self.engine);
            cargo.env("CUDA_SAFE_CACHE", shell::root().join("target/module-cache"));
            cargo.args([command, "--workspace", "--features=cuda-kernels/nvml", "--profile", self.profile]);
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
