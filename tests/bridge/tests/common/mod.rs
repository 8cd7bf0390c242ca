//! What the tests of the build step and those of whole crates share.

use std::fs;
use std::path::Path;
use std::process::Command;

/// What Cargo told this package's own build script about the backend and the target.
pub const BUILD_VARIABLES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/variables.rs"));

/// A part of the toolkit that these tests were built with, such as its `NVCC`.
pub fn toolkit(part: &str) -> &'static str {
    let found = BUILD_VARIABLES.iter().find(|(name, _)| name.strip_prefix("DEP_CUDA_SAFE_") == Some(part));
    let value = found.map(|(_, value)| *value).filter(|value| !value.is_empty());
    value.expect("this test needs a toolkit: run `cargo xtask toolkit`")
}

/// Writes a file, and makes its folders.
pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Makes `path` a shell script. Another process writes it, since a file that this one has had open for writing cannot
/// run while a child forked by another test still holds it.
pub fn write_script(path: &Path, body: &str) {
    let text = path.with_extension("sh");
    write(&text, &format!("#!/bin/sh\n{body}\n"));
    passes(Command::new("install").arg(text).arg(path));
}

/// All that a command that has to succeed prints.
#[track_caller]
pub fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    assert!(output.status.success(), "{command:?}\n{printed}");
    printed
}

/// The standard error of a command that has to fail without a panic, and has to say each of `parts`.
#[track_caller]
pub fn fails(command: &mut Command, parts: &[&str]) -> String {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    let has_failed = output.status.code().is_some_and(|code| code != 0);
    assert!(has_failed && !error.contains("panicked at"), "{command:?}: {}\n{error}", output.status);
    says(&error, parts);
    error
}

#[track_caller]
pub fn says(printed: &str, parts: &[&str]) {
    for part in parts {
        assert!(printed.contains(part), "no {part:?} in:\n{printed}");
    }
}
