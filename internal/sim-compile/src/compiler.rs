//! Drives the host's C++ compiler.

use crate::assembly::{self, Arch};
use crate::markers::Sources;
use crate::rewrite::rewrite;
use crate::{Error, headers, unsupported};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// `-O1` keeps each access on its own source line. A higher level would gain little, since the hooks dominate the time.
const CODE_FLAGS: &[&str] = &[
    "-O1",
    // The hooks get their lines from the debug information, and `cuda-build` reads parameter names there.
    "-g2",
    "-gdwarf-4",
    "-fPIC",
    "-fplt",
    "-fno-lto",
    "-fno-semantic-interposition",
    "-fno-optimize-sibling-calls",
    "-fno-strict-aliasing",
    // A large frame must not step over its stack's guard.
    "-fstack-clash-protection",
    "-fsanitize=thread,alignment,shift-exponent,float-cast-overflow,integer-divide-by-zero",
    // As built-ins, these would be expanded after the sanitizer has run, and their accesses would have no hooks.
    "-fno-builtin-memcpy",
    "-fno-builtin-memmove",
    "-fno-builtin-memset",
    "-U_FORTIFY_SOURCE",
    "-Wno-attributes",
];
const GCC_FLAGS: &[&str] = &[
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
    "-fsanitize=bounds,object-size",
    // Tracking where variables live, which only a debugger needs, can take half the time of a large kernel's build.
    "-fno-var-tracking",
    // g++ fuses a multiply and an add at `-O1` only with both of these.
    "-ffp-contract=fast",
    "-fexpensive-optimizations",
];
const CLANG_FLAGS: &[&str] = &[
    "-mllvm",
    "-tsan-distinguish-volatile",
    "-mllvm",
    "-tsan-instrument-read-before-write",
    "-fno-sanitize-thread-func-entry-exit",
    "-fsanitize=local-bounds",
    "-ftrap-function=cudaSimTrap",
    // Each failed check keeps its own line.
    "-mllvm",
    "-enable-tail-merge=false",
    // These would be inlined, and so escape their hooks.
    "-fno-builtin-fmin",
    "-fno-builtin-fminf",
    "-fno-builtin-fmax",
    "-fno-builtin-fmaxf",
    // `on` fuses a multiply and an add within an expression. `fast` does so later, when checks already separate them.
    "-ffp-contract=on",
    "-Qunused-arguments",
];

/// Compiles `.cu` files into object files that link against the `cuda-sim` crate and the C++ standard library.
#[derive(Clone, Debug)]
pub struct Compiler {
    pub(crate) work_dir: PathBuf,
    pub(crate) program: PathBuf,
    flags: Vec<OsString>,
}

/// What [`Compiler::compile`] learned about a file.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The source and each header of the user's that it includes, however deeply.
    pub dependencies: Vec<PathBuf>,
    /// The symbols of the kernels, and of the `extern "C"` functions that are `__device__` without `__host__`.
    pub device_symbols: Vec<String>,
    /// The compiler's warnings, or nothing.
    pub warnings: String,
}

impl Compiler {
    /// A compiler that keeps the simulator's headers under `work_dir`. It runs `$CXX`, or else `c++`.
    pub fn new(work_dir: impl Into<PathBuf>) -> Self {
        let program = std::env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or_else(|| "c++".into());
        Self { work_dir: work_dir.into(), program: program.into(), flags: Vec::new() }
    }

    /// Runs this C++ compiler, a g++ or a clang++.
    pub fn program(&mut self, program: impl Into<PathBuf>) -> &mut Self {
        self.program = program.into();
        self
    }

    /// Adds a flag for the host compiler, such as `-Ikernels` or `-std=c++20`.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.flags.push(flag.into());
        self
    }

    /// Compiles `source` into the position-independent object file `object`.
    ///
    /// Intermediate files are written beside `object`. Several threads may compile at once.
    ///
    /// # Errors
    /// If the compiler does not start, targets an unsupported machine or refuses the source; if the source uses
    /// something that the simulator does not model or that nvcc would refuse; or if a file cannot be written.
    pub fn compile(&self, source: &Path, object: &Path) -> Result<Compiled, Error> {
        let headers = headers::write(&self.work_dir)?;
        let (rewritten, listing) = (object.with_extension("ii"), object.with_extension("s"));
        let mut warnings = String::new();

        // The simulator's headers come first, even if `CPATH` or a flag names a toolkit's.
        let mut preprocess = self.command(&["-I".as_ref(), headers.as_ref()]);
        preprocess.args(["-E", "-D__CUDA_SIM__", "-D__CUDACC__"]).args(CODE_FLAGS);
        preprocess.args(has_fma().then_some("-DCUDA_SIM_HOST_HAS_FMA"));
        preprocess.arg("-include").arg(headers.join("cuda_runtime.h")).args(["-x", "c++"]).arg(source);
        let preprocessed = self.run(&mut preprocess, &mut warnings)?;
        // Only for searching. The source goes on as bytes, because its literals need not be UTF-8.
        let text = String::from_utf8_lossy(&preprocessed);
        let arch = Arch::of(&text)?;
        let sources = Sources::of(&text, &headers);
        let (cpp, mut device_symbols) = rewrite(&preprocessed)?;
        write(&rewritten, &cpp)?;

        let is_clang = text.contains("cuda_sim_built_by_clang");
        let family = if is_clang { CLANG_FLAGS } else { GCC_FLAGS };
        let mut compile = self.command(&[]);
        compile.args(CODE_FLAGS).args(family).args(["-S", "-o", "-"]).arg(&rewritten);
        let (assembly, kernels) =
            assembly::instrument(&self.run(&mut compile, &mut warnings)?, arch, is_clang, &sources)?;
        write(&listing, &assembly)?;
        device_symbols.extend(kernels);

        self.run(self.command(&[]).args(["-w", "-g0", "-c"]).arg(&listing).arg("-o").arg(object), &mut warnings)?;
        Ok(Compiled { dependencies: sources.user_files(), device_symbols, warnings })
    }

    /// Compiles plain C++, or C if the file ends in `.c`, as nvcc hands it to the host's compiler. Returns warnings.
    ///
    /// C++ may include the runtime's headers. It has no kernels, and its accesses are not checked.
    ///
    /// # Errors
    /// If the compiler does not start or refuses the source, or the headers cannot be written.
    pub fn compile_host(&self, source: &Path, object: &Path) -> Result<String, Error> {
        let headers = headers::write(&self.work_dir)?;
        let mut compile = self.command(&["-I".as_ref(), headers.as_ref()]);
        if source.extension().is_some_and(|extension| extension == "c") {
            compile = Command::new(&self.program);
            let is_for_cpp = |flag: &&OsString| flag.to_string_lossy().starts_with("-std=");
            compile.arg("-I").arg(&headers).args(self.flags.iter().filter(|flag| !is_for_cpp(flag))).args(["-x", "c"]);
        }
        let mut warnings = String::new();
        compile.args(["-D__CUDA_SIM__", "-O1", "-fPIC", "-c"]).arg(source).arg("-o").arg(object);
        self.run(&mut compile, &mut warnings)?;
        Ok(warnings)
    }

    /// Links objects from [`compile`](Self::compile) into a shared library, for a process that exports the simulator.
    ///
    /// # Errors
    /// If the compiler does not start, or the link fails.
    pub fn link(&self, objects: &[PathBuf], library: &Path) -> Result<(), Error> {
        // The program's own `read` or `time` must win over the C library's, as it would in an executable.
        let mut link = Command::new(&self.program);
        link.args(["-shared", "-Wl,-Bsymbolic", "-pthread"]).args(objects).args(&self.flags).arg("-o").arg(library);
        self.run(&mut link, &mut String::new()).map(drop)
    }

    fn command(&self, first: &[&OsStr]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(first).arg("-std=gnu++17").args(&self.flags);
        command
    }

    /// Runs the compiler or one of its tools, and returns its stdout.
    pub(crate) fn run(&self, command: &mut Command, warnings: &mut String) -> Result<Vec<u8>, Error> {
        let program = PathBuf::from(command.get_program());
        let absent = if program == self.program { Error::NoCompiler } else { Error::File };
        let output = command.output().map_err(|cause| absent(program.clone(), cause))?;
        let diagnostics = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let outcome = format!("`{}` failed ({})", program.display(), output.status);
            return Err(Error::Source(format!("{diagnostics}{}{outcome}", unsupported::explain(&diagnostics))));
        }
        warnings.push_str(&diagnostics);
        Ok(output.stdout)
    }
}

/// Whether this is an x86-64 processor with fused multiply-add. On AArch64 the compiler always uses that.
pub(crate) fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub(crate) fn write(path: &Path, text: &[u8]) -> Result<(), Error> {
    fs::write(path, text).map_err(|cause| Error::File(path.into(), cause))
}
