//! Compiles the kernels of the features that are on.

fn main() {
    cuda_build::Build::new().bridge("src").compile();
}
