//! `cuda-sim-nvcc`: takes nvcc's place in a build, and makes programs that run on the simulator.
//!
//! The real nvcc compiles each file. Its object then gets the translation of its PTX, and a link gets the simulator
//! as its runtime. The host's linker joins device code too, so a device link has nothing to do.
//!
//! Its one option of its own is `--print-library-path`, for a build that links with another program than nvcc.

mod arguments;
mod stand_in;

use arguments::{Arguments, Phase, Word};
use cuda_sim_compile::{Compiler, NVCC_FLAGS, Nvcc, Scratch};
use cuda_toolkit::{Search, Toolkit};
use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Set for the programs that this one starts, so that it cannot start itself without end.
const IS_INSIDE: &str = "CUDA_SIM_NVCC_IS_RUNNING";

/// The real toolkit. `make NVCC=cuda-sim-nvcc` exports that variable, so it does not count here.
fn toolkit() -> Result<Toolkit> {
    let variables = env::vars_os().filter(|(name, _)| name != "NVCC");
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    Ok(Search::within(Path::new("/"), variables, checkout).toolkit_for_ptx()?)
}

struct Build {
    arguments: Arguments,
    toolkit: Toolkit,
    compiler: Compiler,
    /// The options that every run of nvcc gets, beyond the user's others.
    common: Vec<OsString>,
    scratch: Scratch,
}

impl Build {
    fn new(arguments: Arguments, toolkit: Toolkit) -> Result<Self> {
        let scratch = Scratch::new()?;
        let (mut compiler, mut common) = (Compiler::new(&scratch.0), Vec::new());
        // nvcc does not read `CXX`.
        let program = arguments.host_compiler.clone().or(env::var_os("NVCC_CCBIN").map(PathBuf::from));
        let program = program.unwrap_or_else(|| "g++".into());
        compiler.program(if program.is_dir() { program.join("g++") } else { program });
        common.extend(arguments.host_compiler.iter().flat_map(|program| ["-ccbin".into(), program.into()]));
        Ok(Self { arguments, toolkit, compiler, common, scratch })
    }

    fn language(&self) -> impl Iterator<Item = OsString> {
        self.arguments.language.iter().flat_map(|language| ["-x".into(), language.clone()])
    }

    fn compile(&self, source: &Path, object: &Path) -> Result<()> {
        let is_for_link =
            |option: &&OsString| ["-lib", "--lib", "-run", "--run", "-link", "--link"].iter().any(|it| option == it);
        let options = self.arguments.options().filter(|option| !is_for_link(option)).chain(&self.common);
        let flags: Vec<_> = options.cloned().chain(self.language()).collect();
        let Toolkit { nvcc, include, version, .. } = self.toolkit.clone();
        let nvcc = Nvcc { program: nvcc, include, major: version.major };
        eprint!("{}", self.compiler.compile_with(&nvcc, &flags, source, object)?);
        Ok(())
    }

    /// Where a file goes that nvcc would call `name`.
    fn output(&self, name: PathBuf) -> PathBuf {
        let Arguments { output, output_folder, .. } = &self.arguments;
        output.clone().unwrap_or_else(|| output_folder.clone().unwrap_or_default().join(name))
    }

    /// Returns the exit status.
    fn run(&self) -> Result<i32> {
        let mut command = Command::new(&self.toolkit.nvcc);
        command.args(NVCC_FLAGS).args(&self.common);
        let sources: Vec<_> = self.arguments.sources().collect();
        match self.arguments.phase {
            Phase::Compile if sources.len() > 1 && self.arguments.output.is_some() => {
                return Err("-o names one object, and there are several sources".into());
            }
            Phase::Compile if !sources.is_empty() => {
                for source in sources {
                    self.compile(
                        source,
                        &self.output(Path::new(source.file_name().unwrap_or_default()).with_extension("o")),
                    )?;
                }
                return Ok(0);
            }
            Phase::DeviceLink => {
                let empty = self.scratch.0.join("empty.cpp");
                fs::write(&empty, "")?;
                self.compiler.compile_host(&empty, &self.output("a_dlink.o".into()))?;
                return Ok(0);
            }
            Phase::Link => {
                let folder = stand_in::folder(&self.compiler, &self.toolkit)?;
                // CMake takes the first such line for the toolkit's folder, and looks for the libraries there.
                if self.arguments.is_verbose {
                    eprintln!("#$ TOP={}", folder.display());
                }
                command.args(["-cudart=static", "--no-device-link", "-L"]).arg(folder.join("lib"))
            }
            Phase::Archive => &mut command,
            _ => command.args(self.language()),
        };
        let links = matches!(self.arguments.phase, Phase::Link | Phase::Archive);
        for (index, word) in self.arguments.words.iter().enumerate() {
            match word {
                Word::Source(source) if links => {
                    let object = self.scratch.0.join(format!("{index}.o"));
                    self.compile(source, &object)?;
                    command.arg(object)
                }
                Word::Source(file) | Word::Compiled(file) => command.arg(file),
                Word::Option(option) => command.arg(option),
            };
        }
        for (option, path) in [("-o", &self.arguments.output), ("-odir", &self.arguments.output_folder)] {
            command.args(path.iter().flat_map(|path| [option.as_ref(), path.as_os_str()]));
        }
        Ok(command.status()?.code().unwrap_or(1))
    }
}

fn run() -> Result<i32> {
    if env::var_os(IS_INSIDE).is_some() {
        return Err("the toolkit's nvcc is this command itself: set CUDA_HOME to the real toolkit".into());
    }
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var(IS_INSIDE, "1") };
    let words: Vec<_> = env::args_os().skip(1).collect();
    let (arguments, toolkit) = (Arguments::parse(words.clone())?, toolkit()?);
    if arguments.phase == Phase::Other {
        return Ok(Command::new(&toolkit.nvcc).args(words).status()?.code().unwrap_or(1));
    }
    let build = Build::new(arguments, toolkit)?;
    if words.iter().any(|word| word == "--print-library-path") {
        let folder = stand_in::folder(&build.compiler, &build.toolkit)?;
        return Ok(writeln!(io::stdout(), "{}", folder.join("lib").display()).map(|()| 0)?);
    }
    build.run()
}

fn main() {
    exit(run().unwrap_or_else(|problem| {
        // A compiler's own lines start with their files, which editors and CMake look for.
        let text = problem.to_string();
        let (earlier, last) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        eprintln!("{earlier}cuda-sim-nvcc: {last}");
        1
    }))
}
