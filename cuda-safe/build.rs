//! Passes the choice of backend and toolkit on to the build scripts of dependent crates, where `cuda-build` reads it.
//! Cargo shows a build script's metadata to direct dependents only.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for (name, value) in std::env::vars_os() {
        if let Some(key) = name.to_str().and_then(|name| name.strip_prefix("DEP_CUDA_SAFE_SYS_")) {
            println!("cargo::metadata={key}={}", value.display());
        }
    }
}
