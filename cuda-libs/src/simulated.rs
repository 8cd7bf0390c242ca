//! The tables of C functions, filled with the simulator's versions.

/// Each function has the C interface of its field, with plain integers for the enums and the pointers.
macro_rules! table {
    ($table:path, $library:ident: $($name:ident)*) => {{
        use $table as Table;
        #[allow(clippy::missing_transmute_annotations)]
        Table {
            // What the table keeps loaded: here, the program itself.
            __library: libloading::os::unix::Library::this().into(),
            // SAFETY: both types describe the same C function.
            $($name: unsafe { std::mem::transmute(cuda_sim_libraries::$library::$name as *const ()) },)*
        }
    }};
}

#[cfg(feature = "blas")]
pub(crate) fn cublas() -> crate::sys::cublas::Cublas {
    table!(crate::sys::cublas::Cublas, blas:
        cublasCreate_v2 cublasDestroy_v2 cublasSetStream_v2 cublasSetWorkspace_v2 cublasSetPointerMode_v2 cublasSetMathMode
        cublasAxpyEx cublasScalEx cublasDotEx cublasDotcEx cublasNrm2Ex cublasGemmEx cublasGemmStridedBatchedEx)
}

#[cfg(feature = "fft")]
pub(crate) fn cufft() -> crate::sys::cufft::Cufft {
    table!(crate::sys::cufft::Cufft, fft:
        cufftCreate cufftDestroy cufftSetAutoAllocation cufftSetStream cufftSetWorkArea cufftXtMakePlanMany cufftXtExec)
}
