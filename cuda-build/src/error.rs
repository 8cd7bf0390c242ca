//! The error of a build.

use std::path::Path;
use std::process::Command;
use std::{fmt, io};

/// Why a build failed. It displays as a message for the person who is building.
#[derive(Debug)]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// What a program printed.
pub(crate) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command`. If it fails, the error is what it printed.
pub(crate) fn run(command: &mut Command) -> crate::Result<Printed> {
    let program = command.get_program().display().to_string();
    let output =
        command.env("LC_ALL", "C").output().map_err(|error| Error(format!("cannot run `{program}`: {error}")))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        Ok(Printed { stdout, stderr })
    } else {
        Err(Error(format!("{stdout}{stderr}\n`{program}` failed ({})", output.status)))
    }
}
