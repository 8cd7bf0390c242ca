//! The options of a build reach the compiler.

use std::ffi::{CStr, c_char};

use cuda_safe::{DeviceBuffer, Result};

use crate::{one_thread, stream};

cuda_safe::kernels! {
    #[source = "kernels/options.cu"]
    unsafe extern "CUDA" {
        #[requires(out.len() == 6 && launch.threads() == 1)]
        safe fn report(out: &mut [i32]);
    }
}

unsafe extern "C" {
    safe fn openmp_threads() -> i32;
    safe fn defined_text() -> *const c_char;
}

#[test]
fn a_kernel_sees_includes_defines_the_standard_and_another_file() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 6, i32::MIN)?;
    report(&stream, one_thread(), &mut out)?;
    assert_eq!(stream.to_vec(&out)?, [100, -42, 1, 4, 42, 2020]);
    Ok(())
}

#[test]
fn host_code_has_openmp() {
    assert_eq!(openmp_threads(), 3);
}

#[test]
fn a_macros_text_passes_through_no_shell() {
    // SAFETY: the function returns a string literal.
    assert_eq!(unsafe { CStr::from_ptr(defined_text()) }, c"a, 'b' $(c) `d` \\");
}
