//! The profiler and the reports.

mod exit_report;
mod profiler;
mod reports;
#[cfg(feature = "nvml")]
mod usage;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, process};

use serde_json::Value;

#[track_caller]
fn parse(text: &str) -> Value {
    text.parse().unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

#[track_caller]
fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array:?} is no array"))
}

#[track_caller]
fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_else(|| panic!("{string:?} is no string"))
}

#[track_caller]
fn number(number: &Value) -> f64 {
    number.as_f64().unwrap_or_else(|| panic!("{number:?} is no number"))
}

/// A folder that is removed when dropped.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        let folder = env::temp_dir().join(format!("cuda-safe-{name}-{}", process::id()));
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    /// Compiles C into a shared library here.
    fn library(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        let library = self.0.join(name);
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-x", "c", "-", "-o"]).arg(&library).args(flags);
        let mut cc = cc.stdin(Stdio::piped()).spawn().expect("this test needs a C compiler, `cc`");
        cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        assert!(cc.wait().unwrap().success());
        library
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
