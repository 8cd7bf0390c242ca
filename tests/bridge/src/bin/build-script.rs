//! A build script for the tests to run without Cargo. Each argument is `SETTING=VALUE`.

fn main() {
    let mut build = cuda_build::Build::new();
    for argument in std::env::args().skip(1) {
        match argument.split_once('=') {
            Some(("bridge", path)) => build.bridge(path),
            Some(("file", path)) => build.file(path),
            Some(("openmp", path)) => build.openmp(path),
            Some(("openacc", path)) => build.openacc(path),
            Some(("include", folder)) => build.include(folder),
            Some(("std", standard)) => build.std(standard),
            Some(("nvcc", flag)) => build.nvcc_flag(flag),
            Some(("host", flag)) => build.host_flag(flag),
            Some(("define", name)) => build.define(name, None),
            _ => panic!("unknown setting {argument}"),
        };
    }
    build.compile();
}
