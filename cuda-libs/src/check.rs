//! The checks, errors and small tools that the libraries share.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_safe::{Device, DeviceBuffer, Error, ErrorKind, Pod, Result, Stream};

/// Bad input. It reads `cannot OPERATION: WHY`.
#[cold]
pub(crate) fn invalid<T>(operation: impl Display, why: impl Display) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidInput, operation.to_string(), why.to_string()))
}

/// Refuses a buffer, such as "the output", that does not have `expected` elements.
pub(crate) fn has_len(operation: impl Display, buffer: &str, len: usize, expected: usize) -> Result<()> {
    if len == expected {
        return Ok(());
    }
    invalid(operation, format!("{buffer} has {len} elements, and needs {expected}. Pass a slice of that length"))
}

/// A status that one of NVIDIA's libraries returned. They have none for a kernel's earlier fault, so the device is asked.
#[cold]
pub(crate) fn failure(device: Device, kind: ErrorKind, operation: &str, why: String, status: u32) -> Error {
    let fault = Stream::new(device).err().filter(|error| !error.is_recoverable());
    fault.unwrap_or_else(|| Error::new(kind, format!("{operation} on {device}"), why).with_code(status))
}

/// Runs `make` again if it ran out of memory, once the pool has given back what it keeps.
pub(crate) fn with_room<T>(device: Device, make: impl Fn() -> Result<T>) -> Result<T> {
    match make() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => device.trim().and_then(|()| make()),
        outcome => outcome,
    }
}

/// Scratch memory, for a library or a launcher that writes it before it reads it.
pub(crate) fn unset<T: Pod>(stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
    // SAFETY: it goes only to those.
    unsafe { DeviceBuffer::uninit_scratch(stream, len) }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
