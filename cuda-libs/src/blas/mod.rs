//! Matrix products and vector operations, on cuBLAS.
//!
//! A [`Matrix`] is a buffer with a [`Layout`], in row- or column-major order. A vector is any buffer or view, or a
//! [`Vector`] with a step. Sums are accumulated in at least `f32`.

mod layout;
mod matrix;
mod product;
mod scalar;
mod session;
mod vector;

pub use layout::Layout;
pub use matrix::{Matrix, MatrixMut};
pub use product::{gemm, gemm_tf32, gemv};
pub use scalar::Scalar;
pub use vector::{Vector, VectorMut, axpy, dot, dotc, nrm2, scal};
