//! The compiler of either backend, set up for one build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::{self, Record};
use crate::context::{Backend, Context};
use crate::error::run;
use crate::nvcc::Nvcc;
use crate::parameters::dwarf;
use crate::{Build, Error, Result};

/// The host's C++ compiler, as `cc` finds it for the target, with `CXXFLAGS` and the build's own flags.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub program: PathBuf,
    pub flags: Vec<String>,
    pub is_clang: bool,
}

impl Host {
    pub fn find(build: &Build) -> Result<Self> {
        let mut finder = cc::Build::new();
        finder.cpp(true).debug(false).opt_level(2).warnings(false).inherit_rustflags(false).cargo_warnings(false);
        let tool = finder.try_get_compiler().map_err(|error| Error(format!("found no C++ compiler: {error}")))?;
        // Each backend sets its own optimisation, and `-w` would hide the warnings that are on by default.
        let flags =
            tool.args().iter().map(|flag| flag.display().to_string()).filter(|flag| flag != "-O2" && flag != "-w");
        let flags = flags.chain(build.host_flags.iter().cloned()).collect();
        Ok(Self { program: tool.path().to_owned(), flags, is_clang: tool.is_like_clang() })
    }

    /// The program of binutils that goes with this compiler, which matters when cross-compiling.
    pub fn tool(&self, name: &str) -> PathBuf {
        let found = run(Command::new(&self.program).arg(format!("-print-prog-name={name}")));
        found.map_or_else(|_| name.into(), |printed| printed.stdout.trim().into())
    }

    /// The folder of LLVM's libraries, if this is a clang.
    pub fn clang_libraries(&self) -> Option<PathBuf> {
        let resources = run(Command::new(&self.program).arg("-print-resource-dir")).ok()?.stdout;
        Path::new(resources.trim()).ancestors().nth(2).map(Path::to_owned)
    }
}

/// The first line of a compiler's `--version`.
pub(crate) fn version_of(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned())
}

/// Whether a macro's text can go through nvcc's command line, which splits at commas and then passes through a shell.
/// Any other is written into the generated file, where only the runtime's own header comes before it.
pub(crate) fn is_plain(name: &str, value: &str) -> bool {
    name.chars().chain(value.chars()).all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c))
}

pub(crate) enum Compiler {
    Nvcc(Box<Nvcc>),
    Simulator { compiler: cuda_sim_compile::Compiler, readelf: PathBuf },
}

impl Compiler {
    pub fn new(build: &Build, context: &Context, host: &Host, folder: &Path) -> Result<Self> {
        let standard = build.standard.as_deref().unwrap_or("c++17");
        if ["c++98", "c++03", "c++11", "c++14"].contains(&standard) {
            return Err(Error(format!(
                "the standard `{standard}` is too old: the generated checks need `c++17` or later"
            )));
        }
        let mut flags = vec![format!("-std={standard}")];
        flags.extend(build.includes.iter().map(|include| format!("-I{}", include.display())));
        let defines = build.defines.iter().filter(|(name, value)| is_plain(name, value));
        flags.extend(defines.map(|(name, value)| format!("-D{name}={value}")));

        if let Backend::Gpu(toolkit) = &context.backend {
            return Ok(Self::Nvcc(Box::new(Nvcc::new(build, toolkit, host, flags)?)));
        }
        require(&host.program)?;
        let mut compiler = cuda_sim_compile::Compiler::new(folder.join("simulator"));
        compiler.program(&host.program);
        for flag in flags.iter().chain(&host.flags) {
            compiler.flag(flag);
        }
        Ok(Self::Simulator { compiler, readelf: host.tool("readelf") })
    }

    /// Text that changes when the same source would give another object.
    pub fn recipe(&self, host: &Host) -> String {
        match self {
            Self::Nvcc(nvcc) => format!("{nvcc:?}"),
            Self::Simulator { compiler, .. } => {
                // The simulator's headers are part of this program.
                let headers = env::current_exe().map(|script| cache::identity(&script)).ok();
                format!("{compiler:?} {:?} {headers:?}", version_of(&host.program))
            }
        }
    }

    pub fn compile(&self, source: &Path, object: &Path) -> Result<Record> {
        match self {
            Self::Nvcc(nvcc) => nvcc.compile(source, object),
            Self::Simulator { compiler, readelf } => {
                let compiled = compiler.compile(source, object).map_err(|error| Error(error.to_string()))?;
                Ok(Record {
                    inputs: compiled.dependencies,
                    names: dwarf::read(readelf, object)?,
                    warnings: compiled.warnings,
                })
            }
        }
    }
}

/// The version of a host compiler that has to exist.
pub(crate) fn require(program: &Path) -> Result<String> {
    version_of(program).ok_or_else(|| {
        Error(format!(
            "cannot run the C++ compiler `{}`. Install g++ or clang++, or name one in CXX.",
            program.display()
        ))
    })
}
