//! The settings of a build.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::directives::Model;

/// A set of CUDA files that share their settings, and become one static library.
///
/// Paths are relative to the package's folder. For files that need different settings, use several builds.
///
/// ```no_run
/// cuda_build::Build::new()
///     .bridge("src")
///     .file("kernels/launchers.cu")
///     .include("third_party/include")
///     .define("TILE", "32")
///     .nvcc_flag("--use_fast_math")
///     .compile();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) bridges: Vec<PathBuf>,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) directives: Vec<(PathBuf, Model)>,
    pub(crate) includes: Vec<PathBuf>,
    pub(crate) defines: Vec<(String, String)>,
    pub(crate) standard: Option<String>,
    pub(crate) nvcc_flags: Vec<String>,
    pub(crate) host_flags: Vec<String>,
    pub(crate) separate: bool,
}

impl Build {
    /// A build of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles the sources that each `kernels!` in this Rust file names, and checks its declarations against them.
    /// A folder stands for every `.rs` file under it.
    pub fn bridge(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.bridges.push(path.as_ref().to_owned());
        self
    }

    /// Compiles a file that no `kernels!` names. Rust can call its `extern "C"` host functions.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files.push(path.as_ref().to_owned());
        self
    }

    /// Compiles a C or C++ file that has OpenMP `target` regions, with g++ or with the compiler in `CUDA_SAFE_OFFLOAD_CXX`.
    ///
    /// Declare its functions as `#[host]` launchers. Their `#[source]` is a C++ file itself, or the `.h` beside a `.c`.
    pub fn openmp(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.directives.push((path.as_ref().to_owned(), Model::OpenMp));
        self.file(path)
    }

    /// The same as [`Self::openmp`], for OpenACC's regions.
    pub fn openacc(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.directives.push((path.as_ref().to_owned(), Model::OpenAcc));
        self.file(path)
    }

    /// Searches this folder for headers.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.includes.push(folder.as_ref().to_owned());
        self
    }

    /// Defines a macro, as 1 if `value` is `None`.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.defines.push((name.to_owned(), value.into().unwrap_or("1").to_owned()));
        self
    }

    /// Sets the language standard, such as `c++20`. The default, and the oldest allowed, is `c++17`.
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.standard = Some(standard.to_owned());
        self
    }

    /// Passes one argument to nvcc, such as `--use_fast_math`, or `-G` to debug kernels. The simulator's source front end
    /// ignores it.
    ///
    /// The device link gets it too. `-rdc=true` and `-dlto` turn on [separate compilation](Self::separate_compilation).
    pub fn nvcc_flag(&mut self, flag: &str) -> &mut Self {
        self.nvcc_flags.push(flag.to_owned());
        self
    }

    /// Passes one argument to the host's C++ compiler, on either backend. `-fopenmp` also links OpenMP's library.
    pub fn host_flag(&mut self, flag: &str) -> &mut Self {
        self.host_flags.push(flag.to_owned());
        self
    }

    /// Lets device code use functions and variables of the build's other files. Calls between files cannot be inlined.
    #[doc(alias = "rdc", alias = "device-c")]
    pub fn separate_compilation(&mut self, on: bool) -> &mut Self {
        self.separate = on;
        self
    }

    /// Compiles, and tells Cargo what to link. On an error, prints it and ends the build script.
    pub fn compile(&self) {
        self.try_compile().unwrap_or_else(|error| cuda_toolkit::fail(error));
    }

    /// Compiles, and tells Cargo what to link.
    ///
    /// # Errors
    ///
    /// A file is missing or does not compile, or a declaration does not match its C++.
    pub fn try_compile(&self) -> Result<(), Error> {
        crate::library::make(self)
    }
}
