//! Compiles the kernels of the tests, and shows the tests of the build step which backend this is.

fn main() {
    cuda_build::Build::new().bridge("tests/bridge/declared").file("kernels/guide.cu").compile();
    cuda_build::Build::new()
        .bridge("tests/bridge/options.rs")
        .file("kernels/linked.cu")
        .include("kernels/include")
        .define("PLAIN", "-42")
        .define("FLAG", None)
        .define("LIST", "3, 4")
        .define("TEXT", r#""a, 'b' $(c) `d` \\""#)
        .std("c++20")
        .nvcc_flag("--use_fast_math")
        .host_flag("-fopenmp")
        .separate_compilation(true)
        .compile();

    let variables: Vec<_> = std::env::vars()
        .filter(|(name, _)| {
            ["DEP_CUDA_SAFE_", "CARGO_CFG_", "TARGET", "HOST"].iter().any(|start| name.starts_with(start))
        })
        .collect();
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    if let cuda_build::Backend::Gpu(toolkit) = cuda_build::backend() {
        println!("cargo::rerun-if-changed=kernels/module.cu");
        for kind in ["ptx", "fatbin"] {
            let mut nvcc = std::process::Command::new(toolkit.nvcc());
            nvcc.args([&format!("-{kind}"), "-Wno-deprecated-gpu-targets", "kernels/module.cu", "-o"]);
            assert!(nvcc.arg(out.join(kind)).status().expect("nvcc runs").success());
        }
    }
    std::fs::write(out.join("variables.rs"), format!("{variables:?}")).expect("OUT_DIR is writable");
}
