//! `cargo xtask new`: a standalone crate with one kernel, to start from.

use std::path::{Path, PathBuf};

use pico_args::Arguments;
use serde_json::Value;

use crate::shell::{self, at};
use crate::{Program, Result, Usage};

const FILES: [(&str, &str); 5] = [
    (".cargo/config.toml", include_str!("../assets/new/config.toml")),
    ("build.rs", include_str!("../assets/new/build.rs")),
    ("kernels/saxpy.cu", include_str!("../assets/new/saxpy.cu")),
    ("src/main.rs", include_str!("../assets/new/main.rs")),
    (".gitignore", "/target/\n"),
];
/// Names that Cargo keeps for its own folders, or that the new crate's dependencies have.
const RESERVED: [&str; 9] =
    ["build", "deps", "examples", "incremental", "test", "std", "core", "cuda-safe", "cuda-build"];

pub fn run(mut args: Arguments, program: Program) -> Result {
    let git: Option<String> = args.opt_value_from_str("--git")?;
    let folder =
        PathBuf::from(crate::operands(args, 1)?.pop().ok_or_else(|| Usage("name the new crate's folder".into()))?);
    if git.is_none() && program == Program::Installed {
        return Err(Usage("name cuda-safe's repository with `--git URL`".into()).into());
    }
    let folder = unused(&folder)?;
    let git = git.map(url).transpose()?;
    // A JSON string is a TOML string too.
    let source = |name: &str| match &git {
        Some(url) => format!("git = {}", Value::from(url.as_str())),
        None => format!("path = {}", Value::from(shell::root().join(name).to_string_lossy())),
    };
    let manifest = format!(
        include_str!("../assets/new/Cargo.toml.in"),
        name = package_name(&folder),
        cuda_safe = source("cuda-safe"),
        cuda_build = source("cuda-build"),
    );
    for (name, text) in FILES.into_iter().chain([("Cargo.toml", manifest.as_str())]) {
        shell::write_new(&folder.join(name), text)?;
    }
    println!("Wrote {}. There, `cargo run` runs the kernel and `cargo test` checks it.", folder.display());
    Ok(())
}

/// The absolute path of `folder`, if that is new or empty.
fn unused(folder: &Path) -> Result<PathBuf> {
    let absolute = at(folder, std::path::absolute(folder))?;
    // Creating the missing folder in `full/missing/..` would make that path lead to `full`.
    let folder = match absolute.ancestors().find(|start| start.ends_with("..")) {
        Some(start) => at(start, start.canonicalize())?.join(absolute.strip_prefix(start)?).components().collect(),
        None => absolute,
    };
    if shell::is_unused(&folder)? {
        Ok(folder)
    } else {
        Err(format!("{} exists already: name a new or an empty folder", folder.display()).into())
    }
}

/// Cargo takes a repository only as a URL, where git also takes a path or `user@host:path`.
fn url(repository: String) -> Result<String> {
    let path = Path::new(&repository);
    match repository.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => Ok(repository),
        _ if path.is_dir() => Ok(format!("file://{}", at(path, path.canonicalize())?.display())),
        Some((host, rest)) => Ok(format!("ssh://{host}/{}", rest.trim_start_matches('/'))),
        None => Err(Usage(format!("`{repository}` is neither a URL nor a folder")).into()),
    }
}

fn package_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let usable =
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && !RESERVED.contains(&name.replace('_', "-").as_str());
    if usable { name } else { format!("my-{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_name_that_cargo_takes() {
        for (folder, name) in
            [("/a/heat", "heat"), ("/My \"Sim\"", "my--sim-"), ("/2d", "my-2d"), ("/build", "my-build")]
        {
            assert_eq!(package_name(Path::new(folder)), name);
        }
    }

    #[test]
    fn each_way_to_name_a_repository_becomes_a_url() {
        assert_eq!(url("https://example.org/a.git".into()).unwrap(), "https://example.org/a.git");
        assert_eq!(url("git@example.org:a/b.git".into()).unwrap(), "ssh://git@example.org/a/b.git");
        assert_eq!(url("/".into()).unwrap(), "file:///");
        assert!(url("no such folder".into()).is_err());
    }
}
