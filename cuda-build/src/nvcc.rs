//! Runs nvcc.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::cache::{self, Record};
use crate::compiler::{self, Host};
use crate::context::{self, Toolkit, variable};
use crate::error::run;
use crate::parameters::{Names, listing};
use crate::{Build, Error, Result};

/// nvcc with its flags. The debug form is the recipe of its objects.
#[derive(Debug)]
pub(crate) struct Nvcc {
    toolkit: Toolkit,
    /// The flags of both compiling and device linking.
    common: Vec<String>,
    compiling: Vec<String>,
    /// The host compiler's name and version.
    host: String,
    /// What else decides the result: the program itself, and the flags that it reads from the environment.
    _implicit: (String, String),
}

impl Nvcc {
    /// `language` is the flags that any C++ compiler takes.
    pub fn new(build: &Build, toolkit: &Toolkit, host: &Host, language: Vec<String>) -> Result<Self> {
        let implicit =
            ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| variable(name).unwrap_or_default()).join(" ");
        let users: Vec<_> = implicit.split_whitespace().chain(build.nvcc_flags.iter().map(String::as_str)).collect();
        let given =
            |names: &[&str]| users.iter().any(|flag| names.iter().any(|name| flag.split('=').next() == Some(name)));

        let mut common: Vec<_> = toolkit.targets.nvcc_flags().collect();
        common.push("-Wno-deprecated-gpu-targets".into());
        let named = ["NVCC_CCBIN", "CUDAHOSTCXX"].into_iter().find_map(variable).map(PathBuf::from);
        // Left alone, nvcc runs g++, or the compiler that its packager matched to it.
        let is_default = host.program == Path::new("c++") && !host.is_clang;
        let chosen = named.or_else(|| (!is_default).then(|| host.program.clone()));
        let host_name = match chosen {
            _ if given(&["-ccbin", "--compiler-bindir"]) => "the one that -ccbin names".to_owned(),
            Some(program) => {
                common.push(format!("-ccbin={}", program.display()));
                describe(&if program.is_dir() { program.join("g++") } else { program })?
            }
            None => describe(Path::new("g++"))?,
        };
        common.extend(host.flags.iter().map(|flag| for_host(flag)));

        let mut compiling = language;
        if toolkit.version.takes_line_info() && !given(&["-G", "--device-debug"]) {
            compiling.push("-lineinfo".into());
        }
        if !users.iter().any(|flag| flag.starts_with("-O") || flag.starts_with("--optimize")) {
            compiling.push("-O3".into());
        }
        compiling.push(if build.separate { "--device-c" } else { "-c" }.into());
        compiling.extend(build.nvcc_flags.iter().cloned());
        let _implicit = (cache::identity(toolkit.nvcc()), implicit.clone());
        Ok(Self { toolkit: toolkit.clone(), common, compiling, host: host_name, _implicit })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.toolkit.nvcc());
        command.args(&self.common);
        command
    }

    pub fn compile(&self, source: &Path, object: &Path) -> Result<Record> {
        let rule = object.with_extension("d");
        let kept = object.with_extension("kept");
        fs::create_dir_all(&kept).map_err(Error::file(&kept))?;
        let mut command = self.command();
        command
            .args(&self.compiling)
            .args(["--keep", "--keep-dir"])
            .arg(&kept)
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(&rule)
            .arg("-o")
            .arg(object)
            .arg(source);
        let printed = run(&mut command).map_err(|error| self.explain(error))?;
        let inputs = prerequisites(&fs::read_to_string(&rule).map_err(Error::file(&rule))?);
        let names = names_in(&kept)?;
        fs::remove_dir_all(&kept).map_err(Error::file(&kept))?;
        Ok(Record { inputs, names, warnings: printed.stdout + &printed.stderr })
    }

    /// Resolves the device code of separately compiled `objects`, into one more object.
    pub fn device_link(&self, objects: &[PathBuf], output: &Path) -> Result<Record> {
        let mut command = self.command();
        command.arg("--device-link").arg("-L").arg(self.toolkit.lib_dir()).arg("-o").arg(output).args(objects);
        Ok(Record { inputs: objects.to_vec(), warnings: run(&mut command)?.stderr, ..Record::default() })
    }

    /// Adds the two sides and a fix to an error that comes from the machine's setup, and not from the code.
    fn explain(&self, Error(output): Error) -> Error {
        let (cuda, host) = (self.toolkit.version, &self.host);
        let unsupported =
            ["unsupported GNU version", "unsupported clang version", "unsupported Microsoft Visual Studio version"];
        let math = ["\"cospi", "\"sinpi", "\"rsqrt"].iter().any(|name| output.contains(name));
        if let Some(limit) = output.lines().find(|line| unsupported.iter().any(|phrase| line.contains(phrase))) {
            let limit = limit.split('!').nth(1).unwrap_or_default().trim();
            Error(format!(
                "CUDA {cuda} does not support the host compiler, {host}: {limit}.\n\
                 Set NVCC_CCBIN to a compiler that it supports{}, or use a newer toolkit.",
                versioned_compilers()
            ))
        } else if math && output.contains("exception specification is incompatible") {
            Error(format!(
                "the math headers of CUDA {cuda} clash with those of {}, which declares `cospi`, `sinpi` (since glibc 2.41) \
                 and `rsqrt` (since 2.42) too.\nUse a newer toolkit, or set NVCC_CCBIN to a compiler that brings older C \
                 headers, such as conda-forge's `gxx_linux-64`.\n\n{output}",
                c_library()
            ))
        } else {
            Error(output)
        }
    }
}

/// The parameter names in the intermediate files that nvcc kept in `folder`. Each architecture has the same.
fn names_in(folder: &Path) -> Result<Names> {
    let mut files = fs::read_dir(folder).map_err(Error::file(folder))?.flatten().map(|entry| entry.path());
    let Some(file) = files.find(|file| file.extension().is_some_and(|extension| extension == "gpu")) else {
        return Ok(Names::new());
    };
    Ok(listing::read(&String::from_utf8_lossy(&fs::read(&file).map_err(Error::file(&file))?)))
}

fn describe(program: &Path) -> Result<String> {
    Ok(format!("`{}` ({})", program.display(), compiler::require(program)?))
}

fn c_library() -> String {
    let version = run(Command::new("getconf").arg("GNU_LIBC_VERSION"));
    version.map_or_else(|_| "this system's glibc".into(), |printed| printed.stdout.trim().to_owned())
}

/// The compilers like `g++-12` that are installed, as a phrase.
fn versioned_compilers() -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = |name: &String| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let names: Vec<_> = (7..30).map(|major| format!("g++-{major}")).filter(installed).collect();
    if names.is_empty() { String::new() } else { format!(" (this machine has {})", names.join(", ")) }
}

/// nvcc splits the value of `-Xcompiler` at commas, undoes one level of backslashes, and gives the rest to a shell.
fn for_host(flag: &str) -> String {
    let is_word = flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+./:,".contains(c));
    let quoted = if is_word || context::target("ENV") == "msvc" {
        flag.to_owned()
    } else {
        format!("'{}'", flag.replace('\'', r"'\''"))
    };
    format!("-Xcompiler={}", quoted.replace('\\', r"\\").replace(',', r"\,").replace('"', "\\\""))
}

/// The files of a rule that nvcc wrote for `make`, one to a line.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(':').map_or("", |(_, list)| list);
    let paths = list.lines().map(|line| PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " ")));
    paths.filter(|path| path.is_file()).collect()
}
