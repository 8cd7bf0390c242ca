//! Sharing a buffer with another process.

use std::env;

use cuda_safe::interop::IpcHandle;
use cuda_safe::{DeviceBuffer, ErrorKind, Launch, Result};

use crate::support::probes::{affine, slow_copy};
use crate::support::{POISON, assert_same, assert_says, device, in_child, random, stream};

const VARIABLE: &str = "CUDA_SAFE_TEST_HANDLE";

/// In a child, gives `use_it` the parent's handle and returns true.
fn as_guest(use_it: impl FnOnce(IpcHandle)) -> bool {
    let Ok(text) = env::var(VARIABLE) else { return false };
    let bytes: Vec<u8> = text.split(' ').map(|byte| byte.parse().unwrap()).collect();
    in_child(&[(VARIABLE, &text)], || use_it(IpcHandle::from_bytes(bytes.try_into().unwrap())));
    true
}

/// Runs this test's [`as_guest`] in another process.
fn invite(handle: IpcHandle) {
    in_child(&[(VARIABLE, &handle.to_bytes().map(|byte| byte.to_string()).join(" "))], || ());
}

fn open(handle: IpcHandle) -> Result<DeviceBuffer<u32>> {
    // SAFETY: the parent keeps the buffer, and leaves it alone until this process has ended.
    unsafe { DeviceBuffer::open_ipc(device(), handle) }
}

/// Not under initcheck: it takes what another process wrote for unset.
#[test]
fn another_process_finds_only_zeros_around_a_shared_buffer() {
    const BLOCK: usize = (2 << 20) / 4;
    let stream = stream();
    if as_guest(|handle| {
        let theirs = open(handle).unwrap();
        let start = theirs.view().as_ptr().cast_mut();
        assert!(cuda_safe::SIMULATED || start.addr().is_multiple_of(4 * BLOCK));
        // SAFETY: CUDA maps the whole block, and the owner keeps it mapped.
        let block = unsafe { DeviceBuffer::from_raw(&stream, start, BLOCK, theirs) }.unwrap();
        assert_same(&stream.to_vec(&block).unwrap(), &[vec![7; 10], vec![0; BLOCK - 10]].concat());
    }) {
        return;
    }
    let filled = |len, value| {
        let mut buffer = DeviceBuffer::shareable(&stream, len).unwrap();
        stream.fill(&mut buffer, value).map(|()| buffer).unwrap()
    };
    drop(filled(BLOCK, POISON));
    device().trim().unwrap();
    let [_before, shared, _after] = [POISON, 7, POISON].map(|value| filled(10, value));
    invite(shared.ipc_handle().unwrap());
}

/// Not under initcheck: it takes what another process wrote for unset.
#[test]
fn another_process_can_have_a_handle_open_only_once_at_a_time() {
    if as_guest(|handle| {
        let first = open(handle).unwrap();
        let second = std::thread::spawn(move || open(handle).map(drop)).join().unwrap();
        assert_says(second.unwrap_err(), &["open already"]);
        assert_eq!(stream().to_vec(&first).unwrap(), [0; 4]);
        drop(first);
        assert_eq!(stream().to_vec(&open(handle).unwrap()).unwrap(), [0; 4]);
    }) {
        return;
    }
    let shared = DeviceBuffer::<u32>::shareable(&stream(), 4).unwrap();
    // The refusal goes by the handle's bytes.
    assert_eq!(shared.ipc_handle().unwrap().to_bytes(), shared.ipc_handle().unwrap().to_bytes());
    invite(shared.ipc_handle().unwrap());
}

/// Not under initcheck: it takes what another process wrote for unset.
#[test]
fn another_process_reads_and_writes_a_shared_buffer() {
    let (stream, data) = (stream(), random::<u32>(5, 1000));
    if as_guest(|handle| {
        let mut theirs = open(handle).unwrap();
        assert_same(&stream.to_vec(&theirs).unwrap(), &data);
        affine(&stream, Launch::over(data.len()), &mut theirs, 3, 1).unwrap();
    }) {
        return;
    }
    let mut shared = DeviceBuffer::shareable(&stream, data.len()).unwrap();
    let mut late = DeviceBuffer::zeros(&stream, data.len()).unwrap();
    slow_copy(&stream, &DeviceBuffer::from_slice(&stream, &data).unwrap(), &mut late);
    let slow_work = stream.record().unwrap();
    stream.copy(&late, &mut shared).unwrap();
    let handle = shared.ipc_handle().unwrap();
    assert!(slow_work.is_done().unwrap());
    invite(handle);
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

/// Not under compute-sanitizer: CUDA refuses a call on purpose.
#[test]
fn a_handle_is_refused_in_its_own_process() {
    let stream = stream();
    let buffer = DeviceBuffer::<u32>::shareable(&stream, 4).unwrap();
    // SAFETY: the handle is of a live buffer.
    let error = unsafe { DeviceBuffer::<u32>::open_ipc(device(), buffer.ipc_handle().unwrap()) }.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert_says(error, &["another process"]);
    assert_eq!(stream.to_vec(&buffer).unwrap(), [0; 4]);
}
