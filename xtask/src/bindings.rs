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
        let mut files = vec![(format!("cuda-sys/bindings/cuda{major}.rs"), toolkit.bindings()?)];
        // The libraries' functions that we use are the same in both releases.
        if major == 13 {
            files.push(("cuda-libs/bindings/types.rs".into(), toolkit.library_types()?));
        }
        for (header, name, items) in LIBRARIES.into_iter().filter(|_| major == 13) {
            if !toolkit.include.join(header).exists() {
                return Err(format!("{} has no {header}: run `cargo xtask toolkit --libraries`", root.display()).into());
            }
            let file = format!("cuda-libs/bindings/{}.rs", name.to_lowercase());
            files.push((file, toolkit.library_bindings(header, name, items)?));
        }
        for (name, source) in files {
            let path = shell::root().join(&name);
            if std::fs::read_to_string(&path).is_ok_and(|committed| committed == source) {
                println!("{name} is up to date");
            } else if check {
                let root = root.display();
                return Err(
                    format!("{name} is not what CUDA {version} gives: run `cargo xtask bindings {root}`").into()
                );
            } else {
                shell::write(&path, &source)?;
                println!("wrote {name}");
            }
        }
    }
    Ok(())
}

/// Each library's header, the name of its struct, and the items that `cuda-libs` uses.
#[cfg(feature = "bindgen")]
const LIBRARIES: [(&str, &str, &str); 2] = [
    (
        "cublas_v2.h",
        "Cublas",
        "cublas(Create|Destroy|SetStream|SetWorkspace|SetPointerMode)_v2|cublasSetMathMode\
         |cublas(Axpy|Scal|Dotc?|Nrm2|Gemm|GemmStridedBatched)Ex",
    ),
    (
        "cufftXt.h",
        "Cufft",
        "cufft(Create|Destroy|SetAutoAllocation|SetStream|SetWorkArea|XtMakePlanMany|XtExec)|CUFFT_(FORWARD|INVERSE)",
    ),
];
