//! Makes nvcc's objects run on the simulator, through its PTX front end.

use std::env;
use std::path::{Path, PathBuf};

use cuda_sim_compile::{Compiler, NVCC_FLAGS, Nvcc};

use crate::context::{Context, Toolkit};
use crate::host::Host;
use crate::{Error, Result, cache};

#[derive(Debug)]
pub(super) struct Translator {
    compiler: Compiler,
    nvcc: Nvcc,
    package: PathBuf,
    /// Makes the cache key change with the build script, which holds the translation's rules.
    _identity: Option<String>,
}

impl Translator {
    pub fn new(host: &Host, toolkit: &Toolkit, context: &Context) -> Self {
        let mut compiler = Compiler::new(context.out.join("simulator"));
        compiler.program(&host.program);
        Self {
            compiler,
            nvcc: Nvcc {
                program: toolkit.nvcc().into(),
                include: toolkit.include_dir().into(),
                major: toolkit.version.major,
            },
            package: context.package.clone(),
            _identity: env::current_exe().map(|script| cache::identity(&script)).ok(),
        }
    }

    /// What nvcc gets in place of the flags for GPUs.
    pub fn flags(&self) -> Result<Vec<String>> {
        let for_host = self.compiler.host_flags(true).map_err(|error| Error(error.to_string()))?;
        Ok(NVCC_FLAGS.into_iter().map(String::from).chain([for_host]).collect())
    }

    /// `kept` has nvcc's intermediate files, whose names start with `stem`.
    pub fn translate(&self, kept: &Path, stem: &str, object: &Path) -> Result<()> {
        let ptx = kept.join(format!("{stem}.ptx"));
        let added = self.compiler.add_device_code(&self.nvcc, Some(&ptx), object, Some(&self.package));
        added.map_err(|error| Error(error.to_string()))
    }
}
