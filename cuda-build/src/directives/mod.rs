//! Compiles C and C++ with OpenMP `target` or OpenACC regions, with g++ or with NVIDIA's nvc++.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::Record;
use crate::context::{Backend, Context, variable};
use crate::error::run;
use crate::headers::prerequisites;
use crate::host::{self, Host};
use crate::parameters::dwarf;
use crate::{Build, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Model {
    OpenMp,
    OpenAcc,
}

impl Model {
    /// Its method of `Build`.
    pub fn name(self) -> &'static str {
        if self == Self::OpenMp { "openmp" } else { "openacc" }
    }
}

/// Refuses a file with regions that its compiler has ignored, which would run on the CPU. `own` is the model that it was
/// compiled for, and `preprocessed` its text with its headers and macros in place.
pub(crate) fn refuse_ignored(preprocessed: &Path, own: Option<Model>) -> Result<()> {
    let text = fs::read(preprocessed).map_err(Error::file(preprocessed))?;
    let model_of = |line: &str| {
        let mut words =
            line.trim_start().strip_prefix("#pragma")?.split([' ', '\t', '(']).filter(|word| !word.is_empty());
        match [words.next()?, words.next()?] {
            ["omp", "target"] => Some(Model::OpenMp),
            ["acc", "parallel" | "kernels" | "serial"] => Some(Model::OpenAcc),
            _ => None,
        }
    };
    let text = String::from_utf8_lossy(&text);
    let Some(ignored) = text.lines().filter_map(model_of).find(|&used| Some(used) != own) else { return Ok(()) };
    Err(Error(format!(
        "it has directives that would be ignored. They belong in a C or C++ file that build.rs names with `.{}(…)`.\n\
         In a file with both kinds, put them under `#ifdef _OPENMP` and `#ifdef _OPENACC`.",
        ignored.name()
    )))
}

/// A compiler for one model. The `Debug` form is the cache key of its objects.
#[derive(Debug)]
pub(crate) struct Offload {
    pub host: Host,
    model: Model,
    standard: String,
    /// The flag that turns the directives on.
    switch: &'static str,
    /// The flags that choose the device.
    device: Vec<String>,
    is_for_gpu: bool,
}

impl Offload {
    /// `cc` has the build's macros and include folders.
    pub fn new(
        model: Model,
        cc: &cc::Build,
        build: &Build,
        standard: &str,
        context: &Context,
        folder: &Path,
    ) -> Result<Self> {
        let tool = host::command_of(cc)?;
        let default = if tool.is_like_clang() { Path::new("g++") } else { tool.path() };
        let mut host = Host::new(&variable("CUDA_SAFE_OFFLOAD_CXX").map_or(default.to_owned(), PathBuf::from))?;
        if host.is_clang() {
            return Err(Error("CUDA_SAFE_OFFLOAD_CXX names a clang++. For directives, name a g++ or an nvc++.".into()));
        }
        let (headers, capabilities) = match &context.backend {
            Backend::Gpu(toolkit) => (toolkit.include_dir().to_owned(), toolkit.targets.capabilities()),
            Backend::Simulator => {
                (cuda_sim_compile::write_headers(folder).map_err(|error| Error(error.to_string()))?, vec![])
            }
        };
        host.flags = [host.accepted(&host::inherited(tool.args())), build.host_flags.clone()].concat();
        host.flags.extend([format!("-I{}", headers.display()), "-O2".into(), "-fPIC".into()]);
        host.flags.extend(context.backend.is_simulator().then(|| "-D__CUDA_SIM__".into()));

        let (switch, device) = match (host.is_nvidias(), capabilities.first()) {
            (true, None) => (["-mp=multicore", "-acc=multicore"], Vec::new()),
            // Relocatable device code would need nvc++ for the final link, which is rustc's.
            (true, Some(_)) => {
                let list: String = capabilities.iter().map(|capability| format!("cc{capability},")).collect();
                (["-mp=gpu", "-acc=gpu"], vec![format!("-gpu={list}nordc")])
            }
            (false, None) => (["-fopenmp", "-fopenacc"], vec!["-foffload=disable".into()]),
            (false, Some(&oldest)) => (["-fopenmp", "-fopenacc"], gcc_device_flags(&host, oldest)?),
        };
        Ok(Self {
            host,
            model,
            standard: standard.into(),
            switch: switch[model as usize],
            device,
            is_for_gpu: !capabilities.is_empty(),
        })
    }

    pub fn compile(&self, source: &Path, object: &Path, is_c: bool) -> Result<Record> {
        let (rule, around) = (object.with_extension("d"), object.with_extension("around.hpp"));
        let mut command = Command::new(&self.host.program);
        command.args(&self.host.flags).arg(self.switch).args(&self.device);
        // The names of a launcher's parameters are read from its debug information.
        command.args(if self.host.is_nvidias() { &["-gopt"][..] } else { &["-g2", "-gdwarf-4", "-fno-ipa-icf"] });
        if !is_c {
            fs::write(&around, include_str!("around.hpp")).map_err(Error::file(&around))?;
            command.arg(format!("-std={}", self.standard)).arg("-include").arg(&around);
        }
        command.args(["-x", if is_c { "c" } else { "c++" }]).arg(source);
        let preprocessed = object.with_extension("ii");
        run(Command::new(&self.host.program).args(command.get_args()).args(["-E", "-o"]).arg(&preprocessed))?;
        refuse_ignored(&preprocessed, Some(self.model))?;
        let warnings =
            run(command.args(["-c", "-MD", "-MT", "object", "-MF"]).arg(&rule).arg("-o").arg(object))?.stderr;
        let names = dwarf::read(&self.host.tool("readelf"), object)?;
        Ok(Record { inputs: prerequisites(&rule, Path::new(""))?, names, warnings, ..Record::default() })
    }

    /// Whether the objects need [`Self::link`].
    pub fn makes_code_at_link(&self) -> bool {
        self.is_for_gpu && !self.host.is_nvidias()
    }

    /// gcc makes the GPU's code only when it links, and rustc's linker would not. So this links `objects` into one more
    /// object, which has that code, and the table of its regions between gcc's two end markers.
    pub fn link(&self, objects: &[PathBuf], output: &Path) -> Result<Record> {
        let gcc = || Command::new(&self.host.program);
        let marker = |end: &str| {
            run(gcc().arg(format!("-print-file-name=crtoffload{end}.o"))).map(|it| it.stdout.trim().to_owned())
        };
        let mut link = gcc();
        link.args(&self.device).args(["-O2", "-fPIC", "-r", "-nostdlib", "-flinker-output=nolto-rel"]);
        let warnings = run(link.arg(marker("begin")?).args(objects).arg(marker("end")?).arg("-o").arg(output))?.stderr;
        // The intermediate code must not be compiled again, and the table's addresses are set when the program loads.
        let edits =
            ["-w", "-R", ".gnu.offload_lto_*", "--rename-section", ".rodata=.data.rel.ro,alloc,load,data,contents"];
        run(Command::new(self.host.tool("objcopy")).args(edits).arg(output))?;
        Ok(Record { inputs: objects.to_vec(), warnings, ..Record::default() })
    }

    /// The libraries that its objects need. nvc++'s are those that it would give its own linker.
    pub fn runtimes(&self) -> Result<Vec<String>> {
        if !self.host.is_nvidias() {
            return Ok(vec!["dylib=gomp".into()]);
        }
        let printed =
            run(Command::new(&self.host.program).arg(self.switch).args(&self.device).args(["-dryrun", "main.o"]))?;
        let words = || printed.stdout.split_whitespace().chain(printed.stderr.split_whitespace());
        words()
            .filter_map(|word| word.strip_prefix("-L"))
            .for_each(|folder| println!("cargo::rustc-link-search=native={folder}"));
        let is_own = |name: &&str| ["acc", "nv", "cudadevice"].iter().any(|start| name.starts_with(start));
        Ok(words()
            .filter_map(|word| word.strip_prefix("-l"))
            .filter(is_own)
            .map(|name| format!("dylib={name}"))
            .collect())
    }
}

/// gcc emits PTX, which the driver compiles for any later GPU.
fn gcc_device_flags(host: &Host, oldest: u32) -> Result<Vec<String>> {
    if !host.tool("accel/nvptx-none/mkoffload").is_absolute() {
        let version = run(Command::new(&host.program).arg("-dumpversion"))?.stdout;
        return Err(Error(format!(
            "`{}` cannot compile directives for a GPU. On Debian and Ubuntu, install gcc-{}-offload-nvptx and \
             libgomp-plugin-nvptx1.\n  Or name another g++, or an nvc++, in CUDA_SAFE_OFFLOAD_CXX.",
            host.program.display(),
            version.trim().split('.').next().unwrap_or_default()
        )));
    }
    let options = format!("-foffload-options=-misa=sm_{} -g0 -lm", if oldest >= 75 { 75 } else { 53 });
    // A GPU has neither kind of hardening, which distributions turn on.
    Ok(["-foffload=nvptx-none", &options, "-fno-stack-protector", "-fcf-protection=none"].map(String::from).into())
}
