//! Compiles the kernels that the library, its examples and its tests declare.

fn main() {
    let mut build = cuda_build::Build::new();
    #[cfg(feature = "openmp")]
    build.openmp("kernels/laplace_openmp.cpp");
    #[cfg(feature = "openacc")]
    build.openacc("kernels/laplace_openacc.c");
    build.bridge("src").bridge("examples").bridge("tests/suite").compile();
}
