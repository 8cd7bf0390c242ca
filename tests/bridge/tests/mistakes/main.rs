//! The build step by itself, with the compiler of the backend in use: what it says of mistakes, and what it recompiles.

mod compilers;
mod declarations;
mod files;
mod jobs;
mod modules;
mod rebuilds;
mod symbols;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// What Cargo told this package's own build script about the backend.
const CHOICE: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/choice.rs"));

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
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    /// Makes a program of a shell script. Another process writes it, since a file that this one has had open for
    /// writing cannot run while a child forked by another test still holds it.
    fn program(&self, name: &str, body: &str) -> String {
        self.write("script", &format!("#!/bin/sh\n{body}\n"));
        passes(Command::new("install").args([self.path("script"), self.path(name)]));
        self.path(name).display().to_string()
    }

    /// The build script, as Cargo would run it in a debug build.
    fn script(&self) -> Command {
        let mut script = Command::new(env!("CARGO_BIN_EXE_build-script"));
        script.arg("bridge=lib.rs").current_dir(self.folder.path()).envs(CHOICE.iter().copied());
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

/// A part of the toolkit that these tests were built with, such as its `NVCC`.
fn toolkit(part: &str) -> &'static str {
    CHOICE.iter().find(|(name, _)| name.strip_prefix("DEP_CUDA_SAFE_") == Some(part)).unwrap().1
}

/// The static library of a build that `printed` this.
fn library(printed: &str) -> PathBuf {
    let folder = printed.lines().find_map(|line| line.strip_prefix("cargo::rustc-link-search=native=")).unwrap();
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "a")).unwrap()
}

/// What a script that has to succeed prints for Cargo.
#[track_caller]
fn passes(script: &mut Command) -> String {
    let output = script.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The error of a script that has to fail, and has to say each of `parts`.
#[track_caller]
fn fails(script: &mut Command, parts: &[&str]) -> String {
    let output = script.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{error}");
    parts.iter().for_each(|part| assert!(error.contains(part), "no {part:?} in:\n{error}"));
    error
}
