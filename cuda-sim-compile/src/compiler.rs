//! Drives the host's C++ compiler.

use crate::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Compiles `.cu` files into object files that link against the `cuda-sim` crate and the C++ standard library.
#[derive(Clone, Debug)]
pub struct Compiler {
    work_dir: PathBuf,
    program: PathBuf,
    flags: Vec<OsString>,
}

/// What [`Compiler::compile`] learned about a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The source and each header of the user's that it includes, however deeply.
    pub dependencies: Vec<PathBuf>,
    /// The compiler's warnings, or nothing.
    pub warnings: String,
}

impl Compiler {
    /// A compiler that keeps the simulator's headers under `work_dir`. It runs `$CXX`, or else `c++`.
    pub fn new(work_dir: impl Into<PathBuf>) -> Self {
        Self { work_dir: work_dir.into(), program: "c++".into(), flags: Vec::new() }
    }

    /// Runs this C++ compiler, a g++ or a clang++.
    pub fn program(&mut self, program: impl Into<PathBuf>) -> &mut Self {
        self.program = program.into();
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.flag("-I").flag(dir.as_ref())
    }

    /// Defines a macro.
    pub fn define(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        self.flag(value.map_or_else(|| format!("-D{name}"), |value| format!("-D{name}={value}")))
    }

    /// Adds a flag for the host compiler, such as `-std=c++20` or `-fopenmp`.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.flags.push(flag.into());
        self
    }

    /// Compiles `source` into the position-independent object file `object`.
    pub fn compile(&self, source: &Path, object: &Path) -> Result<Compiled, Error> {
        std::fs::create_dir_all(&self.work_dir).map_err(Error::file(&self.work_dir))?;
        Err(Error::Source(format!(
            "{} -> {}: the simulator's headers are not written yet",
            source.display(),
            object.display()
        )))
    }
}
