//! Compiles the kernels that the library and its tests declare.

fn main() {
    cuda_build::Build::new().bridge("src").bridge("examples").bridge("tests/suite").compile();
}
