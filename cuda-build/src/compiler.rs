//! The compiler of either backend, set up for one build.

use std::env;
use std::path::{Path, PathBuf};

use crate::cache::{self, Record};
use crate::context::Context;
use crate::directives::{Model, Offload, refuse_ignored};
use crate::host::{self, Host};
use crate::nvcc::Nvcc;
use crate::parameters::dwarf;
use crate::{Build, Error, Result};

pub(crate) enum Compiler {
    Nvcc(Box<Nvcc>),
    Offload(Offload),
    Simulator { compiler: cuda_sim_compile::Compiler, host: Host, readelf: PathBuf },
}

impl Compiler {
    /// The compiler for files with these directives, or for CUDA.
    pub fn new(model: Option<Model>, build: &Build, context: &Context, folder: &Path) -> Result<Self> {
        let standard = build.standard.as_deref().unwrap_or("c++17");
        if ["c++98", "c++03", "c++11", "c++14"].contains(&standard) {
            return Err(Error(format!(
                "the standard `{standard}` is too old: the generated checks need `c++17` or later"
            )));
        }
        let mut cc = host::cc();
        for (name, value) in build.defines.iter().filter(|(name, value)| is_plain(name, value)) {
            cc.define(name, value.as_str());
        }
        if let Some(model) = model {
            return Offload::new(model, cc.includes(context.includes(build)), build, standard, context, folder)
                .map(Self::Offload);
        } else if let Some(toolkit) = &context.toolkit {
            return Ok(Self::Nvcc(Box::new(Nvcc::new(cc, build, standard, toolkit, context, folder)?)));
        }

        let tool = host::command_of(cc.includes(context.includes(build)))?;
        let mut host = Host::new(tool.path())?;
        let mut compiler = cuda_sim_compile::Compiler::new(folder.join("simulator"));
        compiler.program(&host.program).flag(format!("-std={standard}"));
        // Kernels are host code here, and these would change their results or hide their accesses from the checker.
        let harmful = ["-fsanitize", "-ffast-math", "-Wp,-D_FORTIFY_SOURCE"];
        host.flags = host::inherited(tool.args());
        host.flags.retain(|flag| !harmful.iter().any(|start| flag.starts_with(start)));
        host.flags.extend_from_slice(&build.host_flags);
        for flag in &host.flags {
            compiler.flag(flag);
        }
        Ok(Self::Simulator { compiler, readelf: host.tool("readelf"), host })
    }

    pub fn host(&self) -> &Host {
        match self {
            Self::Nvcc(nvcc) => &nvcc.host,
            Self::Offload(Offload { host, .. }) | Self::Simulator { host, .. } => host,
        }
    }

    /// Text that changes when the same source would give another object.
    pub fn cache_key(&self) -> String {
        match self {
            Self::Nvcc(nvcc) => format!("{nvcc:?}"),
            Self::Offload(offload) => {
                format!("{offload:?}{:?}", env::current_exe().map(|script| cache::identity(&script)))
            }
            Self::Simulator { compiler, host, .. } => {
                // The simulator's headers are embedded in the build script, so they change only when it does.
                let headers = env::current_exe().map(|script| cache::identity(&script)).ok();
                format!("{compiler:?} {host:?} {headers:?}")
            }
        }
    }

    /// With `has_launchers`, the record has the parameter names of host functions too.
    pub fn compile(&self, source: &Path, object: &Path, has_launchers: bool) -> Result<Record> {
        match self {
            Self::Nvcc(nvcc) => nvcc.compile(source, object, has_launchers),
            Self::Offload(offload) => offload.compile(source, object, source.extension().is_some_and(|it| it == "c")),
            Self::Simulator { compiler, readelf, .. } => {
                let compiled = compiler.compile(source, object).map_err(|error| Error(error.to_string()))?;
                refuse_ignored(&object.with_extension("ii"), None)?;
                Ok(Record {
                    inputs: compiled.dependencies,
                    names: dwarf::read(readelf, object)?,
                    device_symbols: compiled.device_symbols,
                    warnings: compiled.warnings,
                    ..Record::default()
                })
            }
        }
    }
}

/// Whether a macro's text can go through nvcc's command line, which splits at commas and then passes through a shell.
/// Any other macro is defined at the top of the generated file.
pub(crate) fn is_plain(name: &str, value: &str) -> bool {
    name.chars().chain(value.chars()).all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c))
}
