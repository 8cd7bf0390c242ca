//! Short uses of each part of the library, which pass every error on and check every result.

use std::num::NonZeroUsize;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::DLManagedTensorVersioned;
use cuda_safe::{
    Advice, Device, DeviceBuffer, Error, Graph, Launch, ManagedBuffer, Output, PinnedBuffer, Pipeline, PitchedBuffer,
    Rectangle, Result, Stream, set_copy_threads,
};

use crate::support::probes::{AFFINE, affine, one_thread};
use crate::support::{POISON, assert_same, random};

cuda_safe::kernels! {
    #[source = "tests/suite/injection/offset.cu"]
    unsafe extern "CUDA" {
        #[name = "offset"]
        static OFFSET: u32;

        #[requires(launch.threads() == 1)]
        safe fn add_offset(data: &mut [u32], #[len(data)] n: usize);
    }
}

fn two_streams() -> Result<(Device, Stream, Stream)> {
    let device = Device::new(0)?;
    Ok((device, Stream::new(device)?, Stream::new(device)?))
}

pub fn buffers() -> Result<()> {
    let (_, first, second) = two_streams()?;
    let mut buffer = DeviceBuffer::from_slice(&first, &[1, 2, 3, 4])?;
    let (mut low, high) = buffer.split_at_mut(2)?;
    affine(&first, one_thread(), &mut low, 10, 1)?;
    second.fill(high, 0x0102)?;
    OFFSET.write(&second, &100)?;
    add_offset(&first, one_thread(), low)?;
    let mut matrix = PitchedBuffer::zeros(&second, 2, 2)?;
    matrix.upload(&first, &[POISON; 4])?;
    let shape = Rectangle { width: 2, height: 2, from_pitch: 2, to_pitch: matrix.pitch() };
    second.copy_2d(&buffer, &mut matrix, shape)?;
    drop(buffer);
    let mut result = [POISON; 4];
    matrix.download(&first, &mut result)?;
    assert_eq!((result, OFFSET.read(&first)?), ([111, 121, 0x0102, 0x0102], 100));
    Ok(())
}

pub fn host_memory() -> Result<()> {
    let (device, first, second) = two_streams()?;
    let (mut pinned, mut managed) = (PinnedBuffer::from_slice(device, &[1, 2])?, ManagedBuffer::zeros(device, 2)?);
    managed.advise(Advice::PreferDevice(device))?;
    managed.prefetch_to_device(&first)?;
    second.copy(&pinned, &mut managed)?;
    pinned.write()?.fill(POISON);
    affine(&first, one_thread(), &mut managed, 3, 0)?;
    assert_eq!(*managed.read()?, [3, 6]);
    let (source, mut result) = (vec![7], vec![POISON; 2]);
    device.host_scope(|scope| {
        first.copy(scope.register(&source)?, managed.slice_mut(1..)?)?;
        second.copy(&managed, scope.register_mut(&mut result)?)
    })?;
    assert_eq!(result, [3, 7]);
    Ok(())
}

pub fn graphs() -> Result<()> {
    let (device, first, second) = two_streams()?;
    let (mut from, mut to) = (DeviceBuffer::filled(&first, 2, 1)?, DeviceBuffer::zeros(&first, 2)?);
    let mut graph = Graph::capture(device, |stream| affine(stream, one_thread(), &mut from, 2, 1))?;
    graph.launch(&second)?;
    graph.update(|stream| affine(stream, one_thread(), &mut from, 10, 0))?;
    graph.launch(&first)?;
    graph.update(|stream| {
        device.synchronize()?;
        stream.copy(&from, &mut to)
    })?;
    drop(from);
    graph.launch(&second)?;
    drop(graph);
    assert_eq!(first.to_vec(&to)?, [30, 30]);
    Ok(())
}

pub fn events_and_callbacks() -> Result<()> {
    let (device, first, _) = two_streams()?;
    let urgent = Stream::with_priority(device, *device.stream_priorities()?.start())?;
    assert!(urgent.priority()? < 0);
    let start = first.record()?;
    urgent.wait(&start)?;
    assert_eq!(urgent.then(|| 5)?.wait()?, 5);
    let end = urgent.record()?;
    pollster::block_on(end.into_future())?;
    pollster::block_on(first.into_future())?;
    end.elapsed_since(&start)?;
    assert!(end.is_done()?);
    urgent.synchronize()?;
    assert!(urgent.is_done()?);
    Ok(())
}

pub fn devices() -> Result<()> {
    let (near, far) = (Device::new(0)?, Device::new(1)?);
    assert!(near.props()?.name.len() > 1 && near.memory()?.free > 0);
    assert!(AFFINE.blocks_per_multiprocessor(near, Launch::new(1, 64))? > 0);
    AFFINE.prefer_shared_memory(near, 50)?;
    near.set_pool_limit(1 << 20)?;
    let result = {
        let (here, there) = (Stream::new(near)?, Stream::new(far)?);
        let (from, mut to) = (DeviceBuffer::filled(&here, 2, 4)?, DeviceBuffer::zeros(&there, 2)?);
        there.copy_peer(&from, &mut to)?;
        near.enable_peer_access(far)?;
        affine(&here, one_thread().cooperative().with_shared_bytes(60_000), &mut to, 2, 1)?;
        there.to_vec(&to)?
    };
    assert_eq!((result, far.pool_stats()?.used), (vec![9, 9], 0));
    // SAFETY: all that was made on the device has been dropped.
    unsafe { far.reset() }
}

pub fn interop() -> Result<()> {
    let (device, first, second) = two_streams()?;
    let raw = second.lend(|loan| Ok::<_, Error>(loan.stream()))?;
    // SAFETY: the owner is the stream itself, which is never captured. Nothing else has a use of it.
    let borrowed = unsafe { Stream::from_raw(device, raw, second) }?;
    let (mut shared, mut result) = (DeviceBuffer::shareable(&first, 2)?, DeviceBuffer::zeros(&first, 2)?);
    shared.ipc_handle()?;
    affine(&first, one_thread(), &mut shared, 1, 6)?;
    let is_copied = borrowed.lend(|loan| {
        // SAFETY: both are lent, and have this length.
        let status =
            unsafe { crate::support::raw::copy(loan.stream(), loan.read(&shared)?, loan.write(&mut result)?, 2) };
        Ok::<_, Error>(status == cuda_sys::cudaError::cudaSuccess)
    })?;
    let exported = Tensor::new(result, &[1, 2])?.into_dlpack::<DLManagedTensorVersioned>(&first)?;
    // SAFETY: the tensor is ours to give.
    let tensor = unsafe { Tensor::<u32>::from_dlpack(&first, exported.as_ptr()) }?;
    assert_eq!(first.to_vec(tensor.view())?, if is_copied { [6, 6] } else { [0, 0] });
    // SAFETY: its deleter waits for the device.
    unsafe { tensor.hand_back(&borrowed) }
}

pub fn staged_copies() -> Result<()> {
    set_copy_threads(2);
    let (_, first, second) = two_streams()?;
    let data = random::<u32>(1, 1 << 20);
    let buffer = DeviceBuffer::from_slice(&first, &data)?;
    let mut result = vec![POISON; data.len()];
    second.download(&buffer, &mut result)?;
    assert_same(&result, &data);
    Ok(())
}

pub fn pipelines() -> Result<()> {
    let pipeline = Pipeline::new(&[Device::new(0)?])?.with_max_chunk_len(NonZeroUsize::new(2).unwrap());
    let data = random::<u32>(2, 7);
    let expected: Vec<_> = data.iter().map(|value| value.wrapping_mul(3)).collect();
    // With no threads, nothing is staged.
    for threads in [1, 0] {
        set_copy_threads(threads);
        let mut result = vec![POISON; data.len()];
        let outcome = pipeline.run((&data, Output(&mut result)), |chunk, (from, mut to)| {
            chunk.stream().copy(from, &mut to)?;
            affine(chunk.stream(), one_thread(), to, 3, 0)
        });
        assert!(result.iter().zip(&expected).all(|(got, right)| got == right || (outcome.is_err() && *got == POISON)));
        outcome?;
    }
    Ok(())
}
