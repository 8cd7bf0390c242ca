//! The search for nvcc: the variables that name it, then the places where it usually is.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;
use crate::install::{Toolkit, Version};

const ROOT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"];

/// A search for a toolkit, which remembers what it read and where it looked.
#[derive(Debug)]
pub struct Search {
    variables: BTreeMap<OsString, OsString>,
    system: PathBuf,
    checkout: Option<PathBuf>,
    pub(crate) read: BTreeSet<&'static str>,
    /// Where an nvcc, if one appeared, would change the result.
    pub(crate) absent: Vec<PathBuf>,
    /// The compilers that were examined, by the names they were found under.
    pub(crate) examined: Vec<PathBuf>,
    pub(crate) tried: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Search {
    /// A search of this machine. `checkout` is the folder where `cargo xtask toolkit` puts `.toolkit`.
    pub fn new(checkout: Option<&Path>) -> Self {
        Self::within(Path::new("/"), env::vars_os(), checkout)
    }

    /// A search that takes `system` for the root of the file system, and `variables` for the environment.
    pub fn within<K: Into<OsString>, V: Into<OsString>>(
        system: &Path,
        variables: impl IntoIterator<Item = (K, V)>,
        checkout: Option<&Path>,
    ) -> Self {
        Self {
            variables: variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            system: system.to_owned(),
            checkout: checkout.map(Path::to_owned),
            read: BTreeSet::new(),
            absent: Vec::new(),
            examined: Vec::new(),
            tried: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// What the user should hear of, though it did not stop the search.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The toolkit to use, or `None` if the machine has no usable one.
    ///
    /// # Errors
    ///
    /// A variable names a toolkit that is missing, incomplete or too old.
    pub fn toolkit(&mut self) -> Result<Option<Toolkit>, Error> {
        if let Some(toolkit) = self.named()? {
            return Ok(Some(toolkit));
        }
        self.tried.push(format!("NVCC, {}: not set", ROOT_VARIABLES.join(", ")));
        let path = self.on_path(Path::new("nvcc"));
        if !path.iter().any(|nvcc| nvcc.is_file()) {
            self.tried.push("PATH: no nvcc".into());
        }
        if let Some(toolkit) = path.iter().find_map(|nvcc| self.consider(nvcc)) {
            return Ok(Some(toolkit));
        }
        for root in self.usual_roots() {
            let nvcc = root.join("bin/nvcc");
            if !nvcc.is_file() {
                self.tried.push(format!("{}: no bin/nvcc", root.display()));
            }
            if let Some(toolkit) = self.consider(&nvcc) {
                return Ok(Some(toolkit));
            }
        }
        Ok(None)
    }

    /// Where `cuda-safe toolkit` installs, for all of this user's builds.
    pub fn user_folder(&mut self) -> Option<PathBuf> {
        let mut absolute = |name| self.variable(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let data = absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")))?;
        Some(data.join("cuda-safe"))
    }

    /// The Rust name of the CPU that the build is for.
    pub(crate) fn arch(&self) -> &str {
        let arch = self.variables.get(&OsString::from("CARGO_CFG_TARGET_ARCH")).and_then(|arch| arch.to_str());
        arch.unwrap_or(env::consts::ARCH)
    }

    /// An empty variable counts as unset.
    pub(crate) fn variable(&mut self, name: &'static str) -> Option<OsString> {
        self.read.insert(name);
        self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty()).cloned()
    }

    pub(crate) fn text(&mut self, name: &'static str) -> Option<String> {
        self.variable(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// The toolkit that the first of the variables names.
    fn named(&mut self) -> Result<Option<Toolkit>, Error> {
        let mut names = ["NVCC"].into_iter().chain(ROOT_VARIABLES);
        let Some((name, value)) = names.find_map(|name| Some((name, PathBuf::from(self.variable(name)?)))) else {
            return Ok(None);
        };
        let wrong =
            |why: &str| Error(format!("{name} is `{}`, but {why}.\nCorrect {name} or unset it.", value.display()));
        let candidates = match name {
            "NVCC" if !value.exists() && value.to_string_lossy().contains(' ') => {
                return Err(wrong(
                    "there is no such program, and it cannot hold a wrapper or arguments. For ccache, name a link called \
                     `nvcc` that points to ccache; flags go in NVCC_APPEND_FLAGS",
                ));
            }
            "NVCC" if value.components().count() == 1 => self.on_path(&value),
            _ if value.is_relative() => return Err(wrong("build scripts run in many folders, so it must be absolute")),
            "NVCC" => vec![value.clone()],
            _ => compilers_under(&value),
        };
        let lack = if name == "NVCC" { "there is no such program" } else { "there is no bin/nvcc in it" };
        let nvcc = candidates.into_iter().find(|nvcc| nvcc.is_file()).ok_or_else(|| wrong(lack))?;
        self.examine(&nvcc).map(Some).map_err(|why| wrong(&why))
    }

    fn on_path(&mut self, program: &Path) -> Vec<PathBuf> {
        let path = self.variable("PATH").unwrap_or_default();
        env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(program)).collect()
    }

    fn usual_roots(&mut self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.checkout.iter().map(|checkout| checkout.join(".toolkit/cuda")).collect();
        for prefix in ["CONDA_PREFIX", "VIRTUAL_ENV"].map(|name| self.variable(name)).into_iter().flatten() {
            let pythons = newest_first(&Path::new(&prefix).join("lib"), "python");
            roots.extend(pythons.iter().map(|python| python.join("site-packages/nvidia/cu13")));
        }
        roots.extend(self.user_folder().map(|folder| folder.join("cuda")));
        roots.extend(["usr/local/cuda", "opt/cuda"].map(|root| self.system.join(root)));
        roots.extend(newest_first(&self.system.join("usr/local"), "cuda-"));
        roots.extend(self.variable("NVHPC_ROOT").map(|sdk| Path::new(&sdk).join("compilers")));
        let sdks = self.system.join(format!("opt/nvidia/hpc_sdk/Linux_{}", env::consts::ARCH));
        roots.extend(newest_first(&sdks, "").iter().map(|sdk| sdk.join("compilers")));
        roots
    }

    /// Examines a compiler that nobody asked for by name, so one that is unusable is passed over.
    fn consider(&mut self, nvcc: &Path) -> Option<Toolkit> {
        if !nvcc.is_file() {
            self.absent.push(nvcc.to_owned());
            return None;
        }
        if self.examined.iter().any(|seen| fs::canonicalize(seen).ok() == fs::canonicalize(nvcc).ok()) {
            return None;
        }
        self.examine(nvcc)
            .inspect_err(|why| {
                self.tried.push(format!("{}: {why}", nvcc.display()));
                self.warnings.push(format!("passed over {}: {why}", nvcc.display()));
            })
            .ok()
    }

    fn examine(&mut self, nvcc: &Path) -> Result<Toolkit, String> {
        self.examined.push(nvcc.to_owned());
        Toolkit::from_nvcc(nvcc, self.arch())
    }
}

/// Where nvcc is, for each meaning that packagers give to `CUDA_HOME`.
fn compilers_under(root: &Path) -> Vec<PathBuf> {
    let mut folders = vec![root.join("bin"), root.join("compilers/bin")];
    if root.ends_with("lib/cuda") {
        folders.push(root.with_file_name("nvidia-cuda-toolkit").join("bin"));
    }
    folders.iter().map(|folder| folder.join("nvcc")).collect()
}

/// The entries of `folder` that are named `prefix` and a version.
fn newest_first(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let versioned =
        |entry: fs::DirEntry| Some((Version::parse(entry.file_name().to_str()?.strip_prefix(prefix)?)?, entry.path()));
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(versioned).collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path).collect()
}
