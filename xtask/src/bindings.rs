//! `cargo xtask bindings`: the committed bindings, from the first release of each major version.
//!
//! A later minor release keeps the first one's functions and the layout of what they take, so its bindings serve them all.

use std::path::PathBuf;

use pico_args::Arguments;

use crate::{Result, shell};

/// Without libclang's bindings in this build, makes one that has them and runs that.
#[cfg(not(feature = "bindgen"))]
pub fn run(mut args: Arguments) -> Result {
    let check = args.contains("--check").then_some("--check");
    let roots =
        crate::operands(args, usize::MAX)?.into_iter().map(std::path::absolute).collect::<Result<Vec<PathBuf>, _>>()?;
    let mut cargo = shell::cargo();
    shell::run(
        cargo
            .args(["run", "--quiet", "--package=xtask", "--features=bindgen", "--", "bindings"])
            .args(check)
            .args(roots),
    )
}

#[cfg(feature = "bindgen")]
pub fn run(mut args: Arguments) -> Result {
    let check = args.contains("--check");
    let mut roots: Vec<PathBuf> = crate::operands(args, usize::MAX)?.into_iter().map(PathBuf::from).collect();
    if roots.is_empty() {
        roots.push(shell::search().toolkit()?.ok_or("found no toolkit: name one, or run `cargo xtask toolkit`")?.root);
    }
    for root in roots {
        let toolkit = crate::toolkit::at_root(&root)?;
        let (version, major) = (toolkit.version, toolkit.version.major);
        if version.minor != 0 {
            return Err(
                format!("{} is CUDA {version}, but the bindings come from CUDA {major}.0", root.display()).into()
            );
        }
        let name = format!("cuda-sys/bindings/cuda{major}.rs");
        let (path, source) = (shell::root().join(&name), toolkit.bindings()?);
        if std::fs::read_to_string(&path).is_ok_and(|committed| committed == source) {
            println!("{name} is up to date");
        } else if check {
            return Err(format!(
                "{name} is not what CUDA {version} gives: run `cargo xtask bindings {}`",
                root.display()
            )
            .into());
        } else {
            shell::write(&path, &source)?;
            println!("wrote {name}");
        }
    }
    Ok(())
}
