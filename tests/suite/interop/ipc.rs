//! Sharing a buffer with another process.

use std::env;

use cuda_safe::interop::IpcHandle;
use cuda_safe::{DeviceBuffer, ErrorKind, Launch};

use crate::support::probes::{affine, slow_copy};
use crate::support::{assert_same, assert_says, device, in_child, random, stream};

const VARIABLE: &str = "CUDA_SAFE_TEST_HANDLE";

#[test]
fn another_process_reads_and_writes_a_shared_buffer() {
    let (stream, data) = (stream(), random::<u32>(5, 1000));
    if let Ok(text) = env::var(VARIABLE) {
        in_child(&[(VARIABLE, &text)], || {
            let bytes: Vec<u8> = text.split(' ').map(|byte| byte.parse().unwrap()).collect();
            // SAFETY: the parent keeps the buffer, and leaves it alone until this process has ended.
            let mut theirs =
                unsafe { DeviceBuffer::open_ipc(device(), IpcHandle::from_bytes(bytes.try_into().unwrap())) }.unwrap();
            assert_same(&stream.to_vec(&theirs).unwrap(), &data);
            affine(&stream, Launch::over(data.len()), &mut theirs, 3, 1).unwrap();
        });
        return;
    }
    // The first may well be at the start of one of the driver's blocks, which would hide a lost offset.
    let [_first, mut shared] = [(); 2].map(|()| DeviceBuffer::shareable(&stream, data.len()).unwrap());
    let mut late = DeviceBuffer::zeros(&stream, data.len()).unwrap();
    slow_copy(&stream, &DeviceBuffer::from_slice(&stream, &data).unwrap(), &mut late);
    let slow_work = stream.record().unwrap();
    stream.copy(&late, &mut shared).unwrap();
    let text = shared.ipc_handle().unwrap().to_bytes().map(|byte| byte.to_string()).join(" ");
    assert!(slow_work.is_done().unwrap());
    in_child(&[(VARIABLE, &text)], || ());
    let expected: Vec<_> = data.iter().map(|value| value.wrapping_mul(3).wrapping_add(1)).collect();
    assert_same(&stream.to_vec(&shared).unwrap(), &expected);
}

#[test]
fn a_pooled_buffer_or_a_wrong_type_is_refused_and_an_empty_buffer_is_not() {
    let stream = stream();
    let error = DeviceBuffer::<u8>::zeros(&stream, 6).unwrap().ipc_handle().unwrap_err();
    assert_says(error, &["DeviceBuffer::shareable"]);
    let [six, empty] = [6, 0].map(|len| DeviceBuffer::<u8>::shareable(&stream, len).unwrap());
    // SAFETY: the handles are of live buffers.
    let open = |buffer: &DeviceBuffer<u8>| unsafe { DeviceBuffer::<u32>::open_ipc(device(), buffer.ipc_handle()?) };
    assert_says(open(&six).unwrap_err(), &["6 shared bytes", "multiple of 4"]);
    assert!(open(&empty).unwrap().is_empty());
}

#[test]
fn opening_a_handle_in_its_own_process_faults_nothing() {
    let stream = stream();
    let buffer = DeviceBuffer::<u32>::shareable(&stream, 4).unwrap();
    // SAFETY: the handle is of a live buffer.
    let error = unsafe { DeviceBuffer::<u32>::open_ipc(device(), buffer.ipc_handle().unwrap()) }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert_says(error, &["another process"]);
    assert_eq!(stream.to_vec(&buffer).unwrap(), [0; 4]);
}
