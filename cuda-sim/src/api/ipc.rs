//! Sharing device memory with another process, through a memory file that it opens under `/proc`.

use super::{Out, call, memory};
use crate::base::{Result, Status, lock, require};
use crate::memory::region::{Kind, Region};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

const MAGIC: [u8; 8] = *b"cuda-sim";

/// `cudaIpcMemHandle_t`, which has no alignment.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct MemoryHandle {
    magic: [u8; 8],
    process: u32,
    descriptor: i32,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    unused: [u8; 40],
}

/// Moves a region's bytes into a file, without changing their address.
fn export(region: &Region) -> Option<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"cuda-sim".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, so the file is its only owner.
    let mut file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
    // SAFETY: the region is mapped, and the caller has let the work that writes to it finish.
    file.write_all(unsafe { std::slice::from_raw_parts(region.start as *const u8, region.capacity) }).ok()?;
    // The checker does not see the other process's writes.
    lock(&region.shadow).assume_set();
    region.mapping.as_ref()?.share(region.bytes(), &file).then_some(file)
}

fn import(handle: MemoryHandle, device: usize) -> Result<Region> {
    let MemoryHandle { magic, process, descriptor, inode, .. } = handle;
    require(magic == MAGIC, Status::INVALID_VALUE)?;
    require(process != std::process::id(), Status::DEVICE_UNINITIALIZED)?;
    let path = format!("/proc/{process}/fd/{descriptor}");
    let metadata = std::fs::metadata(&path).ok().filter(|metadata| metadata.ino() == inode);
    let size = metadata.ok_or(Status::INVALID_RESOURCE_HANDLE)?.len() as usize;
    let file = File::options().read(true).write(true).open(path).or(Err(Status::INVALID_RESOURCE_HANDLE))?;
    let region = Region::new(Kind::Imported, device, size, None).ok_or(Status::MEMORY_ALLOCATION)?;
    let is_mapped = region.mapping.as_ref().is_some_and(|mapping| mapping.share(region.bytes(), &file));
    require(is_mapped, Status::MAP_BUFFER_OBJECT_FAILED)?;
    Ok(region)
}

runtime_calls!(
    fn cudaIpcGetMemHandle(runtime: _, out: Out<MemoryHandle>, address: usize) {
        out.with(|| {
            runtime.current()?;
            let region = runtime.heap.locate(address, 1)?;
            let region = region.filter(|region| region.kind == Kind::Device).ok_or(Status::INVALID_VALUE)?;
            for tail in runtime.tails(Some(region.device)) {
                runtime.stall(&tail);
            }
            let allocation = runtime.heap.live.get_mut(&region.start).ok_or(Status::INVALID_VALUE)?;
            let file = allocation.export.take().or_else(|| export(&region)).ok_or(Status::OPERATING_SYSTEM)?;
            let file = allocation.export.insert(file);
            let inode = file.metadata().or(Err(Status::OPERATING_SYSTEM))?.ino();
            let (process, descriptor) = (std::process::id(), file.as_raw_fd());
            Ok(MemoryHandle { magic: MAGIC, process, descriptor, inode, unused: [0; 40] })
        })
    }

    fn cudaIpcOpenMemHandle(runtime: _, out: Out<usize>, handle: MemoryHandle, flags: u32) {
        let device = runtime.current_device()?;
        require(flags <= 1, Status::INVALID_VALUE)?;
        out.with(|| Ok(runtime.heap.add(import(handle, device)?.publish())))
    }

    fn cudaIpcCloseMemHandle(runtime: _, address: usize) {
        memory::free(runtime, address, |kind| *kind == Kind::Imported, Status::INVALID_VALUE)
    }
);
