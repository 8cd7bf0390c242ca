//! `cargo xtask toolkit`: a CUDA compiler from NVIDIA's wheels, without root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuda_toolkit::{Search, Toolkit, Version};
use pico_args::Arguments;

use crate::shell::{self, at};
use crate::{Program, Result, Usage};

/// Each wheel, with its version in CUDA 13.0: the release that every driver of CUDA 13 runs, PTX included.
const WHEELS: [(&str, &str); 6] = [
    ("nvidia-cuda-nvcc", "13.0.88"),
    ("nvidia-cuda-crt", "13.0.88"),
    ("nvidia-nvvm", "13.0.88"),
    ("nvidia-cuda-runtime", "13.0.96"),
    ("nvidia-cuda-cccl", "13.0.85"),
    ("nvidia-cuda-nvrtc", "13.0.88"),
];
/// The same for `--libraries`. Their numbers do not follow the toolkit's, so any other release gets the newest that fit.
const LIBRARY_WHEELS: [(&str, &str); 3] =
    [("nvidia-cublas", "13.1.0.3"), ("nvidia-cufft", "12.0.0.61"), ("nvidia-nvjitlink", "13.0.88")];
/// Where the wheels put the toolkit.
const INSIDE: &str = "nvidia/cu13";

pub fn run(mut args: Arguments, program: Program) -> Result {
    let into: Option<PathBuf> = args.opt_value_from_str("--into")?;
    let libraries = args.contains("--libraries");
    let release = crate::operands(args, 1)?.pop().map_or_else(|| "13.0".into(), |word| word.display().to_string());
    let mut requirements = requirements(&release, libraries)?;
    let (mut search, home, builds) = match program {
        Program::Xtask => (shell::search(), Some(shell::root().join(".toolkit")), "Builds in this checkout"),
        Program::Installed => (Search::new(None), Search::new(None).user_folder(), "Your builds"),
    };
    let home = home.or(into.clone()).ok_or("HOME is not set: name a folder with `--into DIR`")?;
    let folder = std::path::absolute(into.clone().unwrap_or_else(|| home.join(&release)))?;
    let root = folder.join(INSIDE);
    if let Ok(toolkit) = at_root(&root) {
        requirements = self::requirements(&toolkit.version.to_string(), libraries)?;
        requirements.retain(|requirement| !is_installed(requirement, &folder));
    } else if !shell::is_unused(&folder)? {
        return Err(
            format!("{} holds something other than a working toolkit: remove it first", folder.display()).into()
        );
    }
    if !requirements.is_empty() {
        install(&requirements, &folder)?;
    }
    let toolkit = at_root(&root)?;
    println!("CUDA {} is in {}", toolkit.version, root.display());
    if into.is_some() {
        return Ok(());
    }

    link(&Path::new(&release).join(INSIDE), &home.join("cuda"))?;
    match search.toolkit() {
        Ok(Some(found)) if found == toolkit => println!("{builds} now use it."),
        _ => println!(
            "The environment names another toolkit, which comes first. For this one, set NVCC={}",
            toolkit.nvcc.display()
        ),
    }
    Ok(())
}

/// The toolkit whose folder is `root`.
pub fn at_root(root: &Path) -> Result<Toolkit> {
    let found = Search::within(Path::new("/"), [("CUDA_HOME", std::path::absolute(root)?)], None).toolkit()?;
    found.ok_or_else(|| format!("{} is no toolkit", root.display()).into())
}

fn requirements(release: &str, libraries: bool) -> Result<Vec<String>> {
    let minor = match Version::parse(release) {
        _ if release == "latest" => None,
        Some(Version { major: 13, minor, .. }) => Some(minor),
        _ => {
            return Err(Usage(format!(
                "NVIDIA's wheels have a full compiler for CUDA 13.x only, not for `{release}`. For CUDA 12, use conda-forge:\n  \
                 conda create -p DIR -c conda-forge cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-nvrtc"
            ))
            .into());
        }
    };
    let requirement = |&(wheel, first): &(&str, &str)| match minor {
        Some(0) => format!("{wheel}=={first}"),
        // From 13.3 on, this wheel is numbered after the library in it, and not after the toolkit.
        Some(minor) if wheel != "nvidia-cuda-cccl" || minor < 3 => format!("{wheel}==13.{minor}.*"),
        _ => format!("{wheel}==13.*"),
    };
    let library = |&(wheel, first): &(&str, &str)| match minor {
        Some(0) => format!("{wheel}=={first}"),
        _ => format!("{wheel}=={}.*", &first[..2]),
    };
    Ok(WHEELS.iter().map(requirement).chain(LIBRARY_WHEELS.iter().filter(|_| libraries).map(library)).collect())
}

fn is_installed(requirement: &str, folder: &Path) -> bool {
    let record = requirement.split("==").next().unwrap_or_default().replace('-', "_") + "-";
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().starts_with(&record))
}

/// Installs beside `folder` and then renames, so that an interrupted download leaves no half of a toolkit.
fn install(requirements: &[String], folder: &Path) -> Result {
    let pip: &[&str] = if shell::probe("python3", &["-m", "pip", "--version"]).is_some() {
        &["python3", "-m", "pip", "install", "--no-compile", "--no-user", "--disable-pip-version-check"]
    } else if shell::probe("uv", &["--version"]).is_some() {
        &["uv", "pip", "install"]
    } else {
        return Err("downloading the wheels needs pip or uv: try `module load python`, or install python3-pip".into());
    };
    let parent = folder.parent().unwrap_or(folder);
    at(parent, fs::create_dir_all(parent))?;
    let scratch = at(parent, tempfile::Builder::new().prefix("partial-").tempdir_in(parent))?;
    let partial = scratch.path().join("toolkit");
    let mut command = Command::new(pip[0]);
    command.args(&pip[1..]).args(["--no-deps", "--only-binary=:all:", "--target"]).arg(&partial).args(requirements);
    shell::run(command.env("PIP_ROOT_USER_ACTION", "ignore"))?;
    merge(&partial, folder)
}

/// Moves what `from` holds into `to`. A wheel's record sorts after its files, so it arrives last.
fn merge(from: &Path, to: &Path) -> Result {
    if !to.is_dir() {
        return at(to, fs::rename(from, to));
    }
    let mut names: Vec<_> = at(from, fs::read_dir(from))?.flatten().map(|entry| entry.file_name()).collect();
    names.sort();
    names.iter().try_for_each(|name| merge(&from.join(name), &to.join(name)))
}

fn link(target: &Path, link: &Path) -> Result {
    if fs::read_link(link).is_ok_and(|current| current == target) {
        return Ok(());
    }
    if link.exists() && !link.is_symlink() {
        return Err(format!("{} is not the link that this task makes: move it away first", link.display()).into());
    }
    shell::remove_file(link)?;
    at(link, std::os::unix::fs::symlink(target, link))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_is_replaced_by_the_link_to_the_toolkit() {
        let home = tempfile::tempdir().unwrap();
        let (own, ours) = (home.path().join("own"), home.path().join("ours"));
        shell::write(&own.join("bin/nvcc"), "mine").unwrap();
        assert!(link(Path::new("13.0"), &own).unwrap_err().to_string().contains("move it away"));
        link(&own, &ours).unwrap();
        link(Path::new("13.0"), &ours).unwrap();
        assert_eq!(fs::read_link(ours).unwrap(), Path::new("13.0"));
        assert_eq!(fs::read_to_string(own.join("bin/nvcc")).unwrap(), "mine");
    }
}
