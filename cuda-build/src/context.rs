//! What Cargo and `cuda-safe-sys` tell a build script.

use std::env;
use std::path::{Path, PathBuf};

use cuda_toolkit::{Targets, Version};

use crate::{Build, Error, Result};

/// What the kernels of this build run on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Backend {
    /// A GPU, through this toolkit.
    Gpu(Toolkit),
    /// The CPU simulator.
    Simulator,
}

impl Backend {
    /// Whether this is the simulator.
    pub fn is_simulator(&self) -> bool {
        matches!(self, Self::Simulator)
    }
}

/// The CUDA toolkit of this build.
#[derive(Clone, Debug)]
pub struct Toolkit {
    nvcc: PathBuf,
    include: PathBuf,
    lib: PathBuf,
    pub(crate) version: Version,
    pub(crate) targets: Targets,
}

impl Toolkit {
    /// The compiler.
    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// The folder of the headers.
    pub fn include_dir(&self) -> &Path {
        &self.include
    }

    /// The folder of the libraries.
    pub fn lib_dir(&self) -> &Path {
        &self.lib
    }

    /// The release, such as `(12, 9)`.
    pub fn version(&self) -> (u32, u32) {
        (self.version.major, self.version.minor)
    }
}

/// The backend that `cuda-safe` is built for. This also gives the package `cfg(cuda_sim)` if that is the simulator.
///
/// Ends the build script with an error if the package does not depend on `cuda-safe`.
pub fn backend() -> Backend {
    read_backend().unwrap_or_else(|error| cuda_toolkit::fail(error))
}

/// What `cuda-safe-sys` has published under this key.
fn value(key: &str) -> Result<String> {
    let found = ["CUDA_SAFE", "CUDA_SAFE_SYS"].iter().find_map(|links| env::var(format!("DEP_{links}_{key}")).ok());
    found
        .ok_or_else(|| Error("cuda-build needs `cuda-safe` in the [dependencies] of the package that it builds".into()))
}

fn read_backend() -> Result<Backend> {
    println!("cargo::rustc-check-cfg=cfg(cuda_sim)");
    if value("BACKEND")? == "sim" {
        println!("cargo::rustc-cfg=cuda_sim");
        // Cargo hides the warnings of a dependency from git or a registry, so the user's own package repeats this one.
        if value("FALLBACK").is_ok() {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| cuda_toolkit::warn(cuda_toolkit::FALLBACK_WARNING));
        }
        return Ok(Backend::Simulator);
    }
    read_toolkit("", &value("TARGETS")?).map(Backend::Gpu)
}

/// The toolkit whose keys start with `prefix`.
fn read_toolkit(prefix: &str, targets: &str) -> Result<Toolkit> {
    let value = |key| value(&format!("{prefix}{key}"));
    Ok(Toolkit {
        nvcc: value("NVCC")?.into(),
        include: value("INCLUDE")?.into(),
        lib: value("LIB")?.into(),
        version: Version::parse(&value("VERSION")?).ok_or_else(|| Error("cuda-safe named no CUDA release".into()))?,
        targets: Targets::parse(targets).map_err(|error| Error(error.to_string()))?,
    })
}

pub(crate) struct Context {
    pub backend: Backend,
    /// The toolkit that compiles CUDA files: a GPU's, or that of the simulator's PTX front end.
    pub toolkit: Option<Toolkit>,
    /// The folder of the package's `Cargo.toml`.
    pub package: PathBuf,
    pub out: PathBuf,
}

impl Context {
    pub fn read() -> Result<Self> {
        let folder = |name| {
            env::var_os(name)
                .map(PathBuf::from)
                .ok_or_else(|| Error(format!("{name} is not set: call cuda-build from build.rs")))
        };
        let (package, out, backend) = (folder("CARGO_MANIFEST_DIR")?, folder("OUT_DIR")?, read_backend()?);
        let toolkit = match &backend {
            Backend::Gpu(toolkit) => Some(toolkit.clone()),
            Backend::Simulator => value("PTX_NVCC").ok().map(|_| read_toolkit("PTX_", "compute_90")).transpose()?,
        };
        Ok(Self { backend, toolkit, package, out })
    }

    /// What compiles the CUDA files, and for what.
    pub fn compiler(&self) -> cuda_bridge::Compiler {
        match (&self.backend, &self.toolkit) {
            (Backend::Gpu(_), _) => cuda_bridge::Compiler::Nvcc,
            (Backend::Simulator, Some(_)) => cuda_bridge::Compiler::NvccForSimulator,
            (Backend::Simulator, None) => cuda_bridge::Compiler::Simulator,
        }
    }

    /// Where the files of `library` go. Each backend has its own, so that switching back compiles nothing again.
    pub fn folder(&self, library: &str) -> PathBuf {
        let simulated = if self.toolkit.is_some() { "ptx" } else { "sim" };
        self.out.join(library).join(if self.backend.is_simulator() { simulated } else { "gpu" })
    }

    /// Makes `path` absolute. Links are not resolved, since a compiler looks for headers beside the link.
    pub fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        self.package.join(path).components().collect()
    }

    pub fn includes(&self, build: &Build) -> Vec<PathBuf> {
        build.includes.iter().map(|folder| self.locate(folder)).collect()
    }

    /// `path` as the package's author would write it.
    pub fn short(&self, path: &Path) -> String {
        path.strip_prefix(&self.package).unwrap_or(path).display().to_string()
    }

    /// Makes Cargo run the script again when `path` changes. What the script writes itself would always look changed.
    pub fn watch(&self, path: &Path) {
        if !path.starts_with(&self.out) {
            // A relative path stays true when the package is moved or copied along with its `target`.
            let short = self.short(path);
            println!("cargo::rerun-if-changed={}", if short.is_empty() { "." } else { &short });
        }
    }
}

/// A variable that the build depends on. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}
