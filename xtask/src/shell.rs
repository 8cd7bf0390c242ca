//! Running programs and writing files, with errors that say which.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use cuda_toolkit::Search;

use crate::Result;

/// The folder of this checkout.
pub fn root() -> PathBuf {
    // Cargo's value at run time stays right when a checkout is moved along with its `target`.
    let xtask = env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    xtask.parent().map_or_else(PathBuf::new, Path::to_owned)
}

/// The search that a build of this checkout makes.
pub fn search() -> Search {
    Search::new(Some(&root()))
}

/// Cargo in this checkout. It does not inherit what `cargo run` set, since build scripts would rerun for the difference.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let describes_xtask = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_xtask)) {
        command.env_remove(name);
    }
    command.current_dir(root());
    command
}

pub fn run(command: &mut Command) -> Result {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// What `command` prints on its standard output. Its errors go to ours.
pub fn output(command: &mut Command) -> Result<String> {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.display().to_string()).collect();
    let name = words.join(" ");
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| format!("cannot run `{name}`: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{name}` failed ({})", output.status).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// What a program that may well be absent prints, if it succeeds.
pub fn probe(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Names `path` in the error of an operation on it.
pub fn at<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| format!("{}: {error}", path.display()).into())
}

fn make_parent(path: &Path) -> Result {
    path.parent().map_or(Ok(()), |parent| at(parent, fs::create_dir_all(parent)))
}

pub fn write(path: &Path, text: &str) -> Result {
    make_parent(path)?;
    at(path, fs::write(path, text))
}

/// Writes a file that must not exist yet.
pub fn write_new(path: &Path, text: &str) -> Result {
    make_parent(path)?;
    at(path, fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())))
}

/// Whether there is nothing at `path`, or an empty folder.
pub fn is_unused(path: &Path) -> Result<bool> {
    match fs::read_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(!path.is_symlink()),
        Err(_) if path.is_file() => Ok(false),
        entries => Ok(at(path, entries)?.next().is_none()),
    }
}

pub fn copy(from: &Path, to: &Path) -> Result {
    make_parent(to)?;
    at(from, fs::copy(from, to)).map(drop)
}

/// Removes a file or a link, if there is one.
pub fn remove_file(path: &Path) -> Result {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => at(path, result),
    }
}
