//! Finds and opens NVIDIA's libraries at run time, so that a program that links none of them starts anywhere.

use std::env;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use cuda_sys::build_info;

use crate::base::{Attempt, Cause, ErrorKind};

/// Where a library is, given its file's names in CUDA 12 and 13. The build's own release comes first, since the driver is
/// known to run that. `fix` says how to install it.
pub(crate) fn find(mut names: [&str; 2], fix: &str) -> Attempt<PathBuf> {
    names.rotate_left((!build_info::TOOLKIT_VERSION.starts_with("12.")).into());
    let folders = folders();
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    paths.find(|path| path.is_file()).ok_or_else(|| {
        let tried: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
        let (names, tried) = (names.join(" or "), tried.join(", "));
        Cause::new(
            ErrorKind::MissingLibrary,
            format!("there is no {names} in {tried}. {fix}, or name its folder in CUDA_SAFE_LIBRARY_PATH"),
        )
    })
}

fn folders() -> Vec<PathBuf> {
    let list = |name: &str| {
        env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|path| path != Path::new("")).collect()
    };
    let mut folders: Vec<PathBuf> = list("CUDA_SAFE_LIBRARY_PATH");
    if folders.is_empty() {
        folders = list("LD_LIBRARY_PATH");
        folders.extend(Some(build_info::TOOLKIT_LIBRARIES).filter(|path| !path.is_empty()).map(PathBuf::from));
        let roots = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"].into_iter().flat_map(list);
        folders.extend(
            roots
                .chain(["/usr/local/cuda".into(), "/opt/cuda".into()])
                .flat_map(|root| ["lib64", "lib"].map(|lib| root.join(lib))),
        );
        folders.extend([format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into(), "/usr/lib64".into()]);
    }
    folders
}

/// A library that stays loaded until the process ends.
pub(crate) struct Library(ManuallyDrop<libloading::Library>, PathBuf);

impl Library {
    /// # Safety
    ///
    /// The library's initialisers run.
    pub(crate) unsafe fn open(path: &Path) -> Attempt<Self> {
        // SAFETY: the caller's promise.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| unusable(path, &error))?;
        Ok(Self(ManuallyDrop::new(library), path.to_owned()))
    }

    /// # Safety
    ///
    /// `F` is the type of a pointer to the function of that name.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Attempt<F> {
        // SAFETY: the caller's promise.
        unsafe { self.0.get::<F>(name) }.map(|function| *function).map_err(|error| unusable(&self.1, &error))
    }
}

pub(crate) fn unusable(path: &Path, error: &dyn std::error::Error) -> Cause {
    let text = format!(
        "{} is damaged or of another release: {}. Install it again, or name another folder in CUDA_SAFE_LIBRARY_PATH",
        path.display(),
        error.source().unwrap_or(error)
    );
    Cause::new(ErrorKind::MissingLibrary, text)
}
