//! The host's C++ compiler, and which of the environment's flags it gets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::run;
use crate::{Error, Result};

/// The C++ compiler that the simulator uses, that nvcc runs, or that compiles directives.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub program: PathBuf,
    /// The first line of its `--version`.
    pub version: String,
    /// The flags that it is given.
    pub flags: Vec<String>,
}

impl Host {
    pub fn new(program: &Path) -> Result<Self> {
        let output = Command::new(program).arg("--version").output().map_err(|_| {
            let program = program.display();
            Error(format!("cannot run the C++ compiler `{program}`. Install g++ or clang++, or name one in CXX."))
        })?;
        let version = String::from_utf8_lossy(&output.stdout).trim().lines().next().unwrap_or_default().to_owned();
        Ok(Self { program: program.to_owned(), version, flags: Vec::new() })
    }

    pub fn is_clang(&self) -> bool {
        self.version.contains("clang")
    }

    pub fn is_nvidias(&self) -> bool {
        self.version.starts_with("nvc++")
    }

    /// The program of binutils that goes with this compiler, which matters when cross-compiling.
    pub fn tool(&self, name: &str) -> PathBuf {
        let found = run(Command::new(&self.program).arg(format!("-print-prog-name={name}")));
        found.ok().filter(|_| !self.is_nvidias()).map_or_else(|| name.into(), |printed| printed.stdout.trim().into())
    }

    /// The folder of LLVM's libraries, if this is a clang.
    pub fn clang_libraries(&self) -> Option<PathBuf> {
        let resources = run(Command::new(&self.program).arg("-print-resource-dir")).ok()?.stdout;
        Path::new(resources.trim()).ancestors().nth(2).map(Path::to_owned)
    }

    /// Those of another compiler's `flags` that this one takes too.
    pub fn accepted(&self, flags: &[String]) -> Vec<String> {
        let takes = |flags: &[String]| {
            run(Command::new(&self.program).args(flags).args(["-Werror", "-E", "-x", "c++", "-"])).is_ok()
        };
        if takes(flags) {
            return flags.to_vec();
        }
        // A flag's value may be the next word.
        let with_values = flags.chunk_by(|flag, next| !next.starts_with('-') || flag == "-mllvm" || flag == "-Xclang");
        with_values.filter(|flag| takes(flag)).flatten().cloned().collect()
    }
}

/// `cc`, set up for C++. It finds the compiler and the flags for Cargo's target, and reads `CXX` and `CXXFLAGS`.
pub(crate) fn cc() -> cc::Build {
    let mut build = cc::Build::new();
    // With debug information, `cc` would give nvcc `-G`, which turns optimisation off.
    build.cpp(true).debug(false).opt_level(2).warnings(false).inherit_rustflags(false).cargo_warnings(false);
    build
}

/// The program and the arguments that `build` would run.
pub(crate) fn command_of(build: &cc::Build) -> Result<cc::Tool> {
    build.try_get_compiler().map_err(|error| Error(format!("found no C++ compiler: {error}")))
}

/// The flags from `cc` and `CXXFLAGS`, less the standard, optimisation, object format and warnings, which `Build` sets.
pub(crate) fn inherited<'a>(flags: impl IntoIterator<Item = &'a OsString>) -> Vec<String> {
    let starts = |flag: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
    let is_ours = |flag: &str| {
        let language = starts(flag, &["-std=", "--std=", "-ansi", "-O"]);
        // Objects are read and rewritten afterwards, so they must hold machine code and their own debug information.
        let format = starts(flag, &["-flto", "-ffat-lto", "-fwhole-program", "-gsplit-dwarf"]);
        // What the host compiler sees is generated code, which no project's rules of style were written for.
        let warning = flag == "-w" || starts(flag, &["-W", "-pedantic"]) && !starts(flag, &["-Wno-", "-Wp,", "-Wa,"]);
        language || format || warning
    };
    flags.into_iter().map(|flag| flag.display().to_string()).filter(|flag| !is_ours(flag)).collect()
}
