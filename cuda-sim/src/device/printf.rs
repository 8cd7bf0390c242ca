//! A kernel's `printf`, which knows fewer formats than the C library's.

use super::block::current;
use crate::base::Line;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;

const MAX_ARGUMENTS: c_int = 32;

/// On both x86-64 and AArch64, a `va_list` is passed as an address.
type Arguments = *mut c_void;

unsafe extern "C" {
    fn vprintf(format: *const c_char, arguments: Arguments) -> c_int;
    fn vasprintf(text: *mut *mut c_char, format: *const c_char, arguments: Arguments) -> c_int;
}

/// How many arguments `format` takes, up to the first conversion that a GPU does not promise, and where that one is.
fn scan(format: &[u8]) -> (c_int, Option<Range<usize>>) {
    let skip = |at: usize, most: usize, bytes: &[u8]| {
        at + format[at..].iter().take(most).take_while(|byte| bytes.contains(byte)).count()
    };
    let digits = |at| skip(at, usize::MAX, b"0123456789");
    let (mut count, mut at) = (0, 0);
    while let Some(start) = (at..format.len()).find(|&at| format[at] == b'%') {
        let width = skip(start + 1, usize::MAX, b"#0+- ");
        let has_star = format.get(width) == Some(&b'*');
        at = if has_star { width + 1 } else { digits(width) };
        if format.get(at) == Some(&b'.') {
            at = digits(at + 1);
        }
        at = skip(at, 1, b"h").max(skip(at, 2, b"l"));
        let taken = match format.get(at) {
            Some(b'%') => Some(0),
            Some(kind) if b"cdiouxXpeEfFgGaAs".contains(kind) => Some(1 + c_int::from(has_star)),
            _ => None,
        };
        at = format.len().min(at + 1);
        match taken.filter(|taken| count + taken <= MAX_ARGUMENTS) {
            Some(taken) => count += taken,
            None => return (count, Some(start..at)),
        }
    }
    (count, None)
}

/// In a kernel it returns the number of arguments, as on a GPU.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimPrintf(format: *const c_char, arguments: Arguments, line: Line) -> c_int {
    // SAFETY: this is the program's own call, from a `__host__ __device__` function.
    let Some(block) = current() else { return unsafe { vprintf(format, arguments) } };
    if format.is_null() {
        return -1;
    }
    // SAFETY: the program passes a C string.
    let format = unsafe { CStr::from_ptr(format) }.to_bytes();
    let (count, unknown) = scan(format);
    // A GPU prints such a conversion as it is, or takes the wrong arguments from there on.
    let (known, rest) = format.split_at(unknown.as_ref().map_or(format.len(), |unknown| unknown.start));
    if let Some(unknown) = unknown {
        block.report_undefined("bad format for printf", line, || {
            format!(
                "at `{}`: a GPU takes only the sizes `h`, `l` and `ll`, a precision in digits, and {MAX_ARGUMENTS} arguments",
                String::from_utf8_lossy(&format[unknown])
            )
        });
    }
    let (known, mut text) = (CString::new(known).expect("part of a C string has no zero"), std::ptr::null_mut());
    // SAFETY: the program passed these arguments for a format that starts as this one. `text` is read only on success.
    unsafe {
        let Ok(length) = usize::try_from(vasprintf(&mut text, known.as_ptr(), arguments)) else { return -2 };
        block.grid.print(block.number.get(), &[std::slice::from_raw_parts(text.cast(), length), rest].concat());
        libc::free(text.cast());
    }
    count
}
