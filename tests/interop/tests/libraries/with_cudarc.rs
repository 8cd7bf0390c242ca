//! Buffers and a stream shared with cudarc, in both directions.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use cuda_safe::{Device, DeviceBuffer, Error, Stream};
use cudarc::driver::{CudaContext, CudaStream, DevicePtrMut};

use crate::{double_late, stream, whole_numbers};

const LEN: usize = 1000;

/// A new stream of cudarc's, and the same stream as one of ours.
fn shared_stream() -> (Arc<CudaStream>, Stream) {
    let theirs = CudaContext::new(0).unwrap().new_stream().unwrap();
    // SAFETY: the owner keeps the stream, which is never captured.
    let ours = unsafe { Stream::from_raw(Device::new(0).unwrap(), theirs.cu_stream().cast(), theirs.clone()) };
    (theirs, ours.unwrap())
}

fn doubled(values: &[f32]) -> Vec<f32> {
    values.iter().map(|value| value * 2.0).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn our_kernel_works_on_a_buffer_of_cudarc() {
    let ((theirs, shared), data) = (shared_stream(), whole_numbers(3, LEN));
    let mut slice = theirs.clone_htod(&data).unwrap();
    {
        let (address, _records_a_write) = slice.device_ptr_mut(&theirs);
        let address = ptr::with_exposed_provenance_mut(address as usize);
        // SAFETY: cudarc's buffer is borrowed until ours is handed back, and is used and freed on that stream.
        unsafe {
            let mut buffer = DeviceBuffer::<f32>::from_raw(&shared, address, LEN, ()).unwrap();
            double_late(&stream(), &mut buffer);
            buffer.hand_back(&shared).unwrap();
        }
    }
    assert_eq!(theirs.clone_dtoh(&slice).unwrap(), doubled(&data));
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_reads_and_writes_our_buffers() {
    let ((theirs, shared), ours, data) = (shared_stream(), stream(), whole_numbers(4, LEN));
    let mut from = DeviceBuffer::from_slice(&ours, &data).unwrap();
    let mut to = DeviceBuffer::filled(&ours, LEN, f32::NAN).unwrap();
    double_late(&ours, &mut from);
    let copy = shared.lend(|loan| {
        // SAFETY: each buffer has this length, is used on the lent stream alone, and is never freed by cudarc.
        let [from, mut to] = [loan.read(&from)?.addr(), loan.write(&mut to)?.addr()]
            .map(|address| ManuallyDrop::new(unsafe { theirs.upgrade_device_ptr::<f32>(address as u64, LEN) }));
        theirs.memcpy_dtod(&*from, &mut *to).unwrap();
        for slice in [from, to] {
            ManuallyDrop::into_inner(slice).leak();
        }
        Ok::<_, Error>(())
    });
    copy.unwrap();
    assert_eq!(stream().to_vec(&to).unwrap(), doubled(&data));
}
