//! Chooses the backend and the bindings, links the runtime, and tells dependent build scripts what it chose.

use std::env;
use std::path::{Path, PathBuf};

use cuda_toolkit::{Backend, FALLBACK_WARNING, Search, Toolkit, fail, warn};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    println!("cargo::rustc-check-cfg=cfg(cuda_sim, cuda_12, cuda_generated)");
    let mut search = Search::new(folder("CARGO_MANIFEST_DIR").parent());
    let backend = search.backend();
    let scratch = folder("OUT_DIR").join("absent-toolkits");
    // Documentation needs no toolkit. With one, it has the Rust code that a build for the GPU has.
    if env::var_os("DOCS_RS").is_some() && !matches!(backend, Ok(Backend::Gpu(..))) {
        search.watch(None, &scratch);
        return simulator();
    }
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "linux") {
        fail("cuda-safe builds only for Linux");
    }
    let backend = backend.unwrap_or_else(|error| fail(error));
    search.warnings().iter().for_each(|warning| warn(warning));
    match backend {
        Backend::Simulator => {
            let for_ptx = search.simulator_engine().unwrap_or_else(|error| fail(error));
            search.watch(for_ptx.as_ref(), &scratch);
            if let Some(toolkit) = for_ptx {
                publish("ptx_version", toolkit.version);
                for (key, path) in
                    [("ptx_nvcc", toolkit.nvcc), ("ptx_include", toolkit.include), ("ptx_lib", toolkit.lib)]
                {
                    publish(key, path.display());
                }
            }
            if search.warnings().iter().any(|warning| warning == FALLBACK_WARNING) {
                println!("cargo::metadata=fallback=1");
            }
            simulator();
        }
        Backend::Gpu(toolkit, targets) => {
            search.watch(Some(&toolkit), &scratch);
            choose_bindings(&toolkit);
            link(&toolkit.lib);
            publish("backend", "gpu");
            publish("version", toolkit.version);
            publish("targets", targets);
            for (key, path) in
                [("root", toolkit.root), ("nvcc", toolkit.nvcc), ("include", toolkit.include), ("lib", toolkit.lib)]
            {
                publish(key, path.display());
            }
        }
    }
}

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| fail(format!("Cargo did not set {variable}"))).into()
}

/// Hands a value to dependent build scripts, and to this crate's code.
fn publish(key: &str, value: impl std::fmt::Display) {
    println!("cargo::metadata={key}={value}");
    println!("cargo::rustc-env=CUDA_SYS_{}={value}", key.to_uppercase());
}

fn simulator() {
    println!("cargo::rustc-cfg=cuda_sim");
    publish("backend", "sim");
    publish("version", "13.0");
    ["targets", "root", "nvcc", "include", "lib"].iter().for_each(|key| publish(key, ""));
}

fn choose_bindings(toolkit: &Toolkit) {
    if toolkit.version.major == 12 {
        println!("cargo::rustc-cfg=cuda_12");
    }
    #[cfg(feature = "bindgen")]
    {
        let source = toolkit.bindings().unwrap_or_else(|error| fail(error));
        std::fs::write(folder("OUT_DIR").join("bindings.rs"), source).unwrap_or_else(|error| fail(error));
        println!("cargo::rustc-cfg=cuda_generated");
    }
    if toolkit.version.major > 13 && !cfg!(feature = "bindgen") {
        fail(format!(
            "{} is CUDA {}, and cuda-safe comes with bindings for CUDA 12 and 13.\n\
             Turn on the feature `bindgen` to generate them from this toolkit's headers; it needs libclang.",
            toolkit.root.display(),
            toolkit.version
        ));
    }
}

fn link(lib: &Path) {
    println!("cargo::rustc-link-search=native={}", lib.display());
    println!("cargo::rustc-link-lib=static=cudart_static");
    ["dl", "rt", "pthread"].iter().for_each(|name| println!("cargo::rustc-link-lib=dylib={name}"));
}
