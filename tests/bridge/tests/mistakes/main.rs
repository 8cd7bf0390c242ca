//! The build step by itself, with the compiler of the backend in use: what it says of mistakes, and what it recompiles.

#[path = "../common/mod.rs"]
mod common;
mod compilers;
mod declarations;
mod directives;
mod files;
mod guard;
mod jobs;
mod modules;
mod rebuilds;
mod symbols;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::{BUILD_VARIABLES, fails, passes, toolkit};

/// A package with spaces in its path, whose `lib.rs` declares the kernels of its `k.cu`.
struct Package {
    folder: tempfile::TempDir,
}

impl Package {
    fn new(cuda: &str, declarations: &str) -> Self {
        Self::named("a package ", cuda, declarations)
    }

    fn named(prefix: &str, cuda: &str, declarations: &str) -> Self {
        let package = Self { folder: tempfile::Builder::new().prefix(prefix).tempdir().unwrap() };
        package.write("k.cu", cuda).declare(declarations);
        package
    }

    fn declare(&self, declarations: &str) -> &Self {
        self.write(
            "lib.rs",
            &format!("kernels! {{\n#[source = \"k.cu\"] unsafe extern \"CUDA\" {{\n{declarations}\n}} }}"),
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        common::write(&self.path(name), text);
        self
    }

    /// Writes a shell script, and returns its path.
    fn program(&self, name: &str, body: &str) -> String {
        common::write_script(&self.path(name), body);
        self.path(name).display().to_string()
    }

    /// The build script, as Cargo would run it in a debug build.
    fn script(&self) -> Command {
        let mut script = Command::new(env!("CARGO_BIN_EXE_build-script"));
        script.arg("bridge=lib.rs").current_dir(self.folder.path()).envs(BUILD_VARIABLES.iter().copied());
        script.env("CARGO_MANIFEST_DIR", self.folder.path()).env("OUT_DIR", self.path("out"));
        script.envs([
            ("OPT_LEVEL", "0"),
            ("DEBUG", "true"),
            ("NUM_JOBS", "1"),
            ("DEP_CUDA_SAFE_TARGETS", "compute_80"),
        ]);
        script
    }
}

/// The static library of a build that `printed` this.
fn library(printed: &str) -> PathBuf {
    let folder = printed.lines().find_map(|line| line.strip_prefix("cargo::rustc-link-search=native=")).unwrap();
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "a")).unwrap()
}
