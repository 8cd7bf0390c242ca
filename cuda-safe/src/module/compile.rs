//! Compiles a source together with the checks of its declarations, unless the cache has the result.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, fs};

use cuda_bridge::diagnose::{self, Check};
use cuda_sys::{SIMULATED, simulated_modules};

use super::cache::{self, Compiled};
use super::{Source, guard, nvrtc};
use crate::base::{Attempt, Cause, ErrorKind};
use crate::kernel::Pointer;

const GLUE: &str = "cuda_safe_checks.h";

/// What a `#[module]` block declares.
pub struct Interface {
    /// The C++ header that proves it.
    pub glue: &'static str,
    /// The line of each check in that header, and the fields of its `Check`.
    pub checks: &'static [(usize, &'static str, &'static str, bool)],
    /// Every instance of every kernel.
    pub kernels: &'static [Entry],
    /// The variables.
    pub variables: &'static [Entry],
    /// Whether the kernels must be guarded.
    pub is_guarded: bool,
    /// On the simulator, the same guarded block as NVRTC needs it.
    pub for_ptx: Option<&'static Interface>,
}

/// A kernel or a variable.
pub struct Entry {
    /// Its name in errors and in the profiler.
    pub label: &'static str,
    /// Its name in C++.
    pub name: &'static str,
    /// For NVRTC the expression for its address, and for the simulator the function that returns that.
    pub address: &'static str,
    /// The size of each parameter, or of the variable.
    pub sizes: &'static [usize],
    /// A kernel's pointers.
    pub pointers: &'static [Pointer],
    /// Whether kernels write the variable.
    pub is_written: bool,
}

/// Also says whether the result came from the cache.
pub(super) fn compile(source: &Source, interface: &Interface, capability: (u32, u32)) -> Attempt<(Compiled, bool)> {
    source.check()?;
    let (library, interface) = match interface.for_ptx.and_then(|other| Some((nvrtc::find_for_simulator()?, other))) {
        Some((library, other)) => (Some(library), other),
        None => ((!SIMULATED).then(nvrtc::find).transpose()?, interface),
    };
    let macros: String = source.macros.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
    let main = format!("#include \"{GLUE}\"\n{macros}#include \"{}\"\n#include \"{GLUE}\"\n", source.name());
    let mut files = vec![("cuda_safe_main.cu", &*main), (GLUE, interface.glue)];
    files.extend(source.files.iter().map(|(name, text)| (&**name, &**text)));
    let options: Vec<_> = source.options.iter().map(String::as_str).collect();
    let addresses: Vec<_> = interface.kernels.iter().chain(interface.variables).map(|entry| entry.address).collect();

    // The compiler is known by its file, since loading it would take far longer than the rest. The simulator's is
    // mostly in this program, as are the guard and what it is told of the declarations.
    let compiler = identity(&library.clone().unwrap_or_else(|| "/proc/self/exe".into()));
    let host = SIMULATED.then(|| (env::var_os("CXX"), crate::base::os::host_name()));
    let guard = interface.is_guarded.then(|| {
        let written: Vec<_> = interface.variables.iter().map(|entry| entry.is_written).collect();
        (identity("/proc/self/exe".as_ref()), written)
    });
    let key =
        format!("{:?}", (env!("CARGO_PKG_VERSION"), compiler, host, guard, capability, &options, &addresses, &files));
    let entry = cache::Entry::new(key).filter(|_| !source.may_read_files());
    if let Some(compiled) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok((compiled, true));
    }

    let outcome = match &library {
        Some(library) => nvrtc::compile(library, &files, &options, &addresses, capability, interface.is_guarded)?,
        None => simulate(&files, &options, &addresses),
    };
    let mut compiled = outcome.map_err(|log| explain(&log, interface))?;
    if interface.is_guarded && library.is_some() {
        let own: Vec<_> = source.files.iter().map(|(name, _)| &**name).collect();
        compiled = guard::rewrite(compiled, interface, &own)?;
    }
    entry.inspect(|entry| entry.write(&compiled));
    Ok((compiled, false))
}

/// The simulator's code for a module of PTX. Also says whether that came from the cache.
pub(super) fn translate(ptx: &[u8]) -> Attempt<(Vec<u8>, bool)> {
    let ptx = String::from_utf8_lossy(ptx);
    let host = (identity("/proc/self/exe".as_ref()), env::var_os("CXX"), crate::base::os::host_name());
    let entry = cache::Entry::new(format!("{host:?}{ptx}"));
    if let Some(compiled) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok((compiled.image, true));
    }
    let image = simulated_modules::translate(&ptx).map_err(|why| Cause::new(ErrorKind::Compilation, why))?;
    let compiled = Compiled { image, symbols: Vec::new(), sites: None, log: String::new() };
    entry.inspect(|entry| entry.write(&compiled));
    Ok((compiled.image, false))
}

/// Text that changes when the file is replaced.
fn identity(path: &Path) -> String {
    let stamp = fs::metadata(path).map(|file| (file.len(), file.mtime(), file.mtime_nsec())).ok();
    format!("{:?}", (fs::canonicalize(path).ok(), stamp))
}

fn simulate(files: &[(&str, &str)], options: &[&str], getters: &[&str]) -> Result<Compiled, String> {
    let spellings =
        [("--define-macro=", "-D"), ("--undefine-macro=", "-U"), ("--include-path=", "-I"), ("--std=", "-std=")];
    let translate = |option: &&str| {
        let value =
            |(long, short)| Some(format!("{short}{}", option.strip_prefix(long).or(option.strip_prefix(short))?));
        spellings.into_iter().find_map(value)
    };
    let flags: Vec<_> = options.iter().filter_map(translate).collect();
    let (image, log) =
        simulated_modules::compile(files, &flags.iter().map(String::as_str).collect::<Vec<_>>(), getters)?;
    Ok(Compiled { image, log, sites: None, symbols: getters.iter().map(|&getter| getter.into()).collect() })
}

/// The mistakes in declarations that the compiler's `log` shows, or else the log.
fn explain(log: &str, interface: &Interface) -> Cause {
    let check = |&(line, subject, problem, fundamental): &(usize, &str, &str, bool)| {
        (line, Check { subject: subject.into(), problem: problem.into(), fundamental })
    };
    let mistakes = diagnose::mistakes(log, GLUE, &interface.checks.iter().map(check).collect());
    let is_ours = |line: &&str| line.contains("cuda_safe_main.cu") && line.contains("included from");
    let own_words = || {
        log.lines().filter(|line| !is_ours(line)).fold("the compiler says:".to_owned(), |all, line| all + "\n" + line)
    };
    Cause::new(ErrorKind::Compilation, mistakes.unwrap_or_else(own_words).trim_end())
}
