//! A test that takes all of the device's memory for a moment. Test binaries run one at a time, so here it starves no other.

use cuda_safe::{Device, DeviceBuffer, ErrorKind, Stream};

#[test]
fn running_out_of_memory_is_one_error_with_both_sizes() {
    let device = Device::new(0).unwrap();
    let (stream, total) = (Stream::new(device).unwrap(), device.memory().unwrap().total);
    let terms = DeviceBuffer::from_slice(&stream, &[1, 2, 3]).unwrap();
    // The first fails in the runtime, and the second before it.
    for (bytes, code) in [(total, Some(2)), (total * 100, None)] {
        let error = DeviceBuffer::<u8>::zeros(&stream, bytes).unwrap_err();
        assert_eq!((error.kind(), error.code(), error.is_recoverable()), (ErrorKind::OutOfMemory, code, true));
        let text = error.to_string();
        let free: usize = text.split_once(" asked, and ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        assert!(text.contains(&format!("{bytes} bytes")) && (1..total).contains(&free), "{text}");
        assert!(device.pool_stats().unwrap().reserved < total / 8);

        let mut sums = DeviceBuffer::filled(&stream, 3, -1).unwrap();
        cuda_kernels::add(&stream, &terms, &terms, &mut sums).unwrap();
        assert_eq!(stream.to_vec(&sums).unwrap(), [2, 4, 6]);
        // SAFETY: the call has no preconditions.
        assert_eq!(unsafe { cuda_sys::cudaGetLastError() }, cuda_sys::cudaError::cudaSuccess);
    }
}
