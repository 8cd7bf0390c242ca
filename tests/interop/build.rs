//! Compiles the kernels of the PyTorch extension and of the tests.

fn main() {
    cuda_build::Build::new().bridge("src").bridge("tests").compile();
}
