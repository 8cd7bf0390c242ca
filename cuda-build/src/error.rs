//! The error of a build.

use std::io;
use std::path::Path;
use std::process::Command;

/// Why a build failed. It displays as a message for the person who is building.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}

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
