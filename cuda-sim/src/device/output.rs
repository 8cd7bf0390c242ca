//! What kernels print. As on a GPU, it appears when the host next waits for the device.

use crate::base::lock;
use std::sync::Mutex;

static PENDING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

pub fn append(text: &[u8]) {
    lock(&PENDING).extend(text);
}

pub fn flush() {
    let text = std::mem::take(&mut *lock(&PENDING));
    if !text.is_empty() {
        write(&text);
    }
}

/// Writes through C's `stdout`, to stay in order with the host's own `printf`.
fn write(text: &[u8]) {
    // SAFETY: the bytes are the slice's, and the C library keeps `stdout` valid.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
