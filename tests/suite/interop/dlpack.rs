//! Tensors to and from DLPack.

use std::mem::offset_of;
use std::{ptr, slice};

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::{DLDataType, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLTensor, Element};
use cuda_safe::{DeviceBuffer, Pod, Result, Stream, Zeroable};

use super::{Drops, Token};
use crate::support::probes::{slow_copy, slow_fill};
use crate::support::{POISON, assert_same, assert_says, random, stream, streams};

const UINT32: DLDataType = DLDataType { code: 1, bits: 32, lanes: 1 };

/// Another library's tensor: 2 by 1 by 3 elements, from the third of 8.
#[repr(C)]
struct Produced {
    managed: DLManagedTensorVersioned,
    shape: [i64; 3],
    strides: [i64; 3],
    memory: DeviceBuffer<u32>,
    token: Token,
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: it is the box that `import` made.
    drop(unsafe { Box::from_raw(managed.cast::<Produced>()) });
}

fn import(stream: &Stream, drops: &Drops, change: impl FnOnce(&mut Produced)) -> Result<Tensor<u32>> {
    let mut memory = DeviceBuffer::from_slice(stream, &[10, 11, 12, 13, 14, 15, 16, 17])?;
    let dl_tensor = DLTensor {
        data: memory.view_mut().as_mut_ptr().cast(),
        device: DLDevice { device_type: 2, device_id: 0 },
        ndim: 3,
        dtype: UINT32,
        shape: ptr::dangling_mut(),
        strides: ptr::dangling_mut(),
        byte_offset: 8,
    };
    let managed = DLManagedTensorVersioned {
        version: [1, 3],
        manager_ctx: ptr::null_mut(),
        deleter: Some(delete),
        flags: 0,
        dl_tensor,
    };
    let produced = Produced { managed, shape: [2, 1, 3], strides: [3, 99, 1], memory, token: drops.token() };
    let produced = Box::into_raw(Box::new(produced));
    // SAFETY: the box is live, and is given away. What `change` makes untruthful is refused before it is used.
    unsafe {
        change(&mut *produced);
        let described = &raw mut (*produced).managed.dl_tensor;
        for (field, list) in [
            (&raw mut (*described).shape, &raw mut (*produced).shape),
            (&raw mut (*described).strides, &raw mut (*produced).strides),
        ] {
            if !(*field).is_null() {
                *field = list.cast();
            }
        }
        Tensor::from_dlpack(stream, produced.cast::<DLManagedTensorVersioned>())
    }
}

#[test]
fn the_structs_have_the_layout_of_the_c_header() {
    assert_eq!([offset_of!(DLTensor, device), offset_of!(DLTensor, ndim), offset_of!(DLTensor, dtype)], [8, 16, 20]);
    assert_eq!(
        [offset_of!(DLTensor, shape), offset_of!(DLTensor, strides), offset_of!(DLTensor, byte_offset)],
        [24, 32, 40]
    );
    assert_eq!([offset_of!(DLManagedTensor, manager_ctx), offset_of!(DLManagedTensor, deleter)], [48, 56]);
    type Versioned = DLManagedTensorVersioned;
    assert_eq!(
        [offset_of!(Versioned, deleter), offset_of!(Versioned, flags), offset_of!(Versioned, dl_tensor)],
        [16, 24, 32]
    );
}

#[test]
fn an_import_honours_the_offset_and_is_deleted_once_after_its_uses() {
    let ([theirs, ours], drops) = (streams(), Drops::default());
    let changes: [fn(&mut Produced); 2] = [|_| (), |tensor| tensor.managed.dl_tensor.strides = ptr::null_mut()];
    for (earlier, change) in changes.into_iter().enumerate() {
        let tensor = import(&theirs, &drops, change).unwrap();
        assert_eq!(tensor.shape(), [2, 1, 3]);
        let mut copy = DeviceBuffer::filled(&ours, 6, POISON).unwrap();
        slow_copy(&ours, tensor.view(), &mut copy);
        assert_eq!(drops.count(), earlier);
        drop(tensor);
        assert_eq!(drops.count(), earlier + 1);
        let _reuse = DeviceBuffer::filled(&theirs, 8, POISON).unwrap();
        assert_eq!(ours.to_vec(&copy).unwrap(), [12, 13, 14, 15, 16, 17]);
    }
}

#[test]
fn scalars_and_empty_tensors_are_taken() {
    let (stream, drops) = (stream(), Drops::default());
    let scalar = import(&stream, &drops, |tensor| {
        let described = &mut tensor.managed.dl_tensor;
        (described.ndim, described.shape, described.strides) = (0, ptr::null_mut(), ptr::null_mut());
    });
    assert_eq!(stream.to_vec(scalar.unwrap().view()).unwrap(), [12]);
    let empty =
        import(&stream, &drops, |tensor| (tensor.shape, tensor.managed.dl_tensor.data) = ([2, 0, 9], ptr::null_mut()));
    assert!(empty.unwrap().view().is_empty());
    assert_eq!(drops.count(), 2);
}

#[test]
fn an_unfit_tensor_is_refused_with_the_reason_and_deleted() {
    type Change = fn(&mut Produced);
    let cases: [(Change, &str); 15] = [
        (|tensor| tensor.managed.version = [2, 0], "DLPack 2.0"),
        (|tensor| tensor.managed.dl_tensor.dtype.code = 2, "are float32. Convert it to uint32"),
        (|tensor| tensor.managed.dl_tensor.dtype.bits = 64, "are uint64"),
        (|tensor| tensor.managed.dl_tensor.dtype.lanes = 4, "are uint32x4"),
        (|tensor| tensor.managed.dl_tensor.device.device_type = 1, "not on a CUDA device"),
        (|tensor| tensor.managed.dl_tensor.device.device_id = 5, "is on device 5"),
        (|tensor| tensor.managed.dl_tensor.ndim = -1, "-1 dimensions"),
        (|tensor| tensor.managed.dl_tensor.ndim = i32::MAX, "not 0 to 64"),
        (|tensor| tensor.managed.dl_tensor.shape = ptr::null_mut(), "shape is null"),
        (|tensor| tensor.managed.dl_tensor.byte_offset = 2, "multiple of 4"),
        (|tensor| tensor.managed.dl_tensor.byte_offset = u64::MAX, "overflows"),
        (|tensor| tensor.shape = [2, -1, 3], "negative"),
        (|tensor| tensor.shape = [i64::MAX, 0, 3], "overflows"),
        (|tensor| tensor.strides = [1, 1, 2], "strides [1, 1, 2]"),
        (|tensor| tensor.strides = [0, 1, 1], "contiguous()"),
    ];
    let (stream, drops) = (stream(), Drops::default());
    for (change, text) in cases {
        assert_says(import(&stream, &drops, change).unwrap_err(), &[text]);
    }
    assert_eq!(drops.count(), cases.len());
    // SAFETY: null is allowed.
    assert_says(
        unsafe { Tensor::<u32>::from_dlpack(&stream, ptr::null_mut::<DLManagedTensor>()) }.unwrap_err(),
        &["null"],
    );
}

#[test]
fn a_read_only_tensor_stays_read_only() {
    let (stream, drops) = (stream(), Drops::default());
    let read_only = || import(&stream, &drops, |tensor| tensor.managed.flags = 1).unwrap();
    assert_says(read_only().view_mut().unwrap_err(), &["read-only"]);
    assert_says(read_only().into_dlpack::<DLManagedTensor>(&stream).unwrap_err(), &["read-only", "Versioned"]);
    let exported = read_only().into_dlpack::<DLManagedTensorVersioned>(&stream).unwrap();
    // SAFETY: the tensor is live, and ours to give.
    let again = unsafe { Tensor::<u32>::from_dlpack(&stream, exported.as_ptr()) };
    assert_says(again.unwrap().view_mut().unwrap_err(), &["read-only"]);
    assert_eq!(drops.count(), 3);
}

#[test]
fn an_export_describes_the_buffer_and_is_ready_on_the_consumers_stream() {
    let [ours, consumer] = streams();
    let mut buffer = DeviceBuffer::filled(&ours, 24, POISON).unwrap();
    slow_fill(&ours, &mut buffer, 8);
    let address = buffer.view().as_ptr();
    let exported = Tensor::new(buffer, &[2, 3, 4]).unwrap().into_dlpack::<DLManagedTensor>(&consumer).unwrap();
    // SAFETY: the tensor is live until it is given away.
    let back = unsafe {
        let raw = exported.as_ref().dl_tensor;
        assert_eq!((raw.data.cast_const().cast(), raw.byte_offset, raw.ndim), (address, 0, 3));
        assert_eq!((raw.dtype, raw.device), (UINT32, DLDevice { device_type: 2, device_id: 0 }));
        assert_eq!(
            [slice::from_raw_parts(raw.shape, 3), slice::from_raw_parts(raw.strides, 3)],
            [[2, 3, 4], [12, 4, 1]]
        );
        Tensor::<u32>::from_dlpack(&consumer, exported.as_ptr()).unwrap()
    };
    assert_same(&consumer.to_vec(back.view()).unwrap(), &[8; 24]);
}

#[test]
fn an_export_is_freed_only_after_the_consumers_work_on_any_stream() {
    let ([ours, consumer, other], data) = (streams(), random::<u32>(4, 1000));
    let mut copy = DeviceBuffer::filled(&other, 1000, POISON).unwrap();
    let tensor = Tensor::new(DeviceBuffer::from_slice(&ours, &data).unwrap(), &[1000]).unwrap();
    let exported = tensor.into_dlpack::<DLManagedTensorVersioned>(&consumer).unwrap();
    // SAFETY: the tensor is ours to give, and its deleter waits for the device.
    unsafe {
        let theirs = Tensor::from_dlpack(&consumer, exported.as_ptr()).unwrap();
        slow_copy(&other, theirs.view(), &mut copy);
        theirs.hand_back(&other).unwrap();
    }
    let _reuse = DeviceBuffer::filled(&consumer, 1000, POISON).unwrap();
    assert_same(&other.to_vec(&copy).unwrap(), &data);
}

#[test]
fn a_shape_must_fit_the_buffer() {
    let stream = stream();
    let shaped = |len, shape: &[usize]| Tensor::new(DeviceBuffer::<f32>::zeros(&stream, len).unwrap(), shape);
    assert_says(shaped(6, &[2, 4]).unwrap_err(), &["6 elements", "has 8"]);
    assert_says(shaped(0, &[0, usize::MAX]).unwrap_err(), &["overflows"]);
    assert_says(shaped(1, &[1; 65]).unwrap_err(), &["at most 64"]);
    assert!(shaped(1, &[]).unwrap().shape().is_empty());
}

#[test]
fn an_element_whose_name_has_another_size_is_refused() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[bytemuck(crate = "cuda_safe::bytemuck")]
    #[repr(C)]
    struct Byte(u8);
    impl Element for Byte {
        const DTYPE: DLDataType = UINT32;
    }
    let buffer = DeviceBuffer::<Byte>::zeros(&stream(), 6).unwrap();
    assert_says(Tensor::new(buffer, &[6]).unwrap_err(), &["Byte", "8 bits", "uint32"]);
}
