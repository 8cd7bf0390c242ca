//! Drives the host's C++ compiler.

use crate::assembly::{self, Arch};
use crate::markers::Sources;
use crate::rewrite::rewrite_and_list;
use crate::{Error, headers, unsupported};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// At `-O1` accesses keep their own lines, and the calls before them cost more than better code would save.
const CODE_FLAGS: &[&str] = &[
    "-O1",
    "-g1",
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
    // These would be expanded after the calls are added.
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
    // Only with both are products fused.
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
    // `fast` would not fuse across the checks.
    "-ffp-contract=on",
    "-Qunused-arguments",
];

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
    /// The functions with C linkage that only a device has: kernels, and `__device__` functions that are not `__host__`.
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
    ///
    /// Intermediate files are written beside `object`. Several threads may compile at once.
    pub fn compile(&self, source: &Path, object: &Path) -> Result<Compiled, Error> {
        let headers = headers::write(&self.work_dir)?;
        let (rewritten, listing) = (object.with_extension("ii"), object.with_extension("s"));
        let mut warnings = String::new();

        // The simulator's headers come first, even if `CPATH` or a flag names a toolkit's.
        let mut preprocess = self.command(&["-I".as_ref(), headers.as_ref()]);
        preprocess.args(["-E", "-D__CUDA_SIM__", "-D__CUDACC__"]).args(CODE_FLAGS);
        preprocess.args(has_fused_products().then_some("-DCUDA_SIM_HOST_HAS_FMA"));
        preprocess.arg("-include").arg(headers.join("cuda_runtime.h")).args(["-x", "c++"]).arg(source);
        let text = self.run(&mut preprocess, &mut warnings)?;
        let arch = Arch::of(&text)?;
        let sources = Sources::of(&text, &headers);
        let (cpp, device_symbols) = rewrite_and_list(&text)?;
        write(&rewritten, &cpp)?;

        let is_clang = text.contains("cuda_sim_built_by_clang");
        let family = if is_clang { CLANG_FLAGS } else { GCC_FLAGS };
        let mut compile = self.command(&[]);
        compile.args(CODE_FLAGS).args(family).args(["-S", "-o", "-"]).arg(&rewritten);
        write(&listing, &assembly::instrument(&self.run(&mut compile, &mut warnings)?, arch, is_clang, &sources)?)?;

        self.run(self.command(&[]).args(["-w", "-g0", "-c"]).arg(&listing).arg("-o").arg(object), &mut warnings)?;
        Ok(Compiled { dependencies: sources.user_files(), device_symbols, warnings })
    }

    /// Compiles a file of plain C++, or of C if it ends in `.c`, as nvcc hands it to the host's compiler. Returns warnings.
    ///
    /// C++ may include the runtime's headers. It has no kernels, and its accesses are not checked.
    pub fn compile_host(&self, source: &Path, object: &Path) -> Result<String, Error> {
        let headers = headers::write(&self.work_dir)?;
        let mut compile = self.command(&["-I".as_ref(), headers.as_ref()]);
        if source.extension().is_some_and(|extension| extension == "c") {
            compile = Command::new(&self.program);
            let is_for_cpp = |flag: &&OsString| flag.to_string_lossy().starts_with("-std=");
            compile.arg("-I").arg(&headers).args(self.flags.iter().filter(|flag| !is_for_cpp(flag))).args(["-x", "c"]);
        }
        let mut warnings = String::new();
        self.run(
            compile.args(["-D__CUDA_SIM__", "-O1", "-fPIC", "-c"]).arg(source).arg("-o").arg(object),
            &mut warnings,
        )?;
        Ok(warnings)
    }

    /// Links objects from [`compile`](Self::compile) into a shared library, for a process that exports the simulator.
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

    fn run(&self, command: &mut Command, warnings: &mut String) -> Result<String, Error> {
        let output = command.output().map_err(|cause| Error::NoCompiler { program: self.program.clone(), cause })?;
        let diagnostics = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let outcome = format!("`{}` failed ({})", self.program.display(), output.status);
            return Err(Error::Source(format!("{diagnostics}{}{outcome}", unsupported::explain(&diagnostics))));
        }
        warnings.push_str(&diagnostics);
        Ok(decode(&output.stdout))
    }
}

/// Whether this is an x86-64 processor that can round `a * b + c` once. Every AArch64 one can, unasked.
fn has_fused_products() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Comments are gone by now, so a byte that is not UTF-8 is in a literal, where an octal escape means the same.
fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::file(path))
}
