//! Copies and memsets.

use super::volumes::{Copy3d, End, Extent, PeerCopy3d, Pitched, Size3d};
use super::{Out, call};
use crate::base::{Handle, Result, Status, require};
use crate::host::guard::RuntimeGuard;
use crate::host::work::Work;
use crate::host::{Runtime, ordinal};
use crate::memory::region::{Kind, Region};
use crate::memory::transfer::{Rows, Source, Transfer};
use crate::memory::variables;
use std::sync::Arc;

/// `cudaMemcpyKind`.
const HOST_TO_HOST: u32 = 0;
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const DEFAULT: u32 = 4;

/// A pageable source up to this size is read during the call, so the call need not wait for its stream.
const STAGING: usize = 1 << 20;

fn rows(runtime: &Runtime, end: End, (width, height, depth): Extent, is_on_device: bool) -> Result<Rows> {
    let (address, pitch, slice_pitch) = end;
    let span = || pitch.checked_mul(height - 1)?.checked_add(slice_pitch.checked_mul(depth - 1)?)?.checked_add(width);
    let region = runtime.heap.locate(address, span().ok_or(Status::INVALID_VALUE)?)?;
    require(region.is_some() || !is_on_device, Status::INVALID_VALUE)?;
    Ok(Rows { address, pitch, slices: (height, slice_pitch), region })
}

/// Checks a copy. There is no transfer if it has no bytes.
pub(super) fn plan_copy(runtime: &Runtime, to: End, from: End, extent: Extent, kind: u32) -> Result<Option<Transfer>> {
    let (width, height, depth) = extent;
    if width == 0 || height == 0 || depth == 0 {
        return Ok(None);
    }
    require(kind <= DEFAULT, Status::INVALID_MEMCPY_DIRECTION)?;
    require(width <= to.1 && width <= from.1, Status::INVALID_PITCH_VALUE)?;
    let to = rows(runtime, to, extent, matches!(kind, HOST_TO_DEVICE | DEVICE_TO_DEVICE))?;
    let from = rows(runtime, from, extent, matches!(kind, DEVICE_TO_HOST | DEVICE_TO_DEVICE))?;
    writing(Transfer { to, from: Source::Rows(from), width, height: height * depth })
}

/// As [`plan_copy`], for a memset.
pub(super) fn plan_fill(runtime: &Runtime, to: End, bytes: [u8; 4], extent: Extent) -> Result<Option<Transfer>> {
    let (width, height, depth) = extent;
    if width == 0 || height == 0 || depth == 0 {
        return Ok(None);
    }
    require(width <= to.1 || height == 1, Status::INVALID_VALUE)?;
    let to = rows(runtime, to, extent, true)?;
    writing(Transfer { to, from: Source::Fill(bytes), width, height: height * depth })
}

fn writing(transfer: Transfer) -> Result<Option<Transfer>> {
    let is_writable = transfer.to.region.as_ref().is_none_or(|region| !region.is_read_only());
    require(is_writable, Status::INVALID_VALUE).and(Ok(Some(transfer)))
}

fn is_device_memory(rows: &Rows) -> bool {
    rows.region.as_ref().is_some_and(|region| !region.kind.is_host() && region.kind != Kind::Managed)
}

/// Enqueues a transfer. A synchronous call waits for it, unless it stays on the devices.
fn submit(runtime: &mut RuntimeGuard, mut transfer: Transfer, stream: Handle, is_synchronous: bool) -> Result {
    let from = transfer.source();
    let touches_host = !is_device_memory(&transfer.to) || from.is_some_and(|from| !is_device_memory(from));
    let is_captured = runtime.capture_of(stream).is_some();
    let must_finish = is_synchronous && touches_host || transfer.to.region.is_none();
    let mut must_be_read = from.is_some_and(|from| from.region.is_none());
    if must_be_read && !must_finish && !is_captured && transfer.width * transfer.height <= STAGING {
        transfer.stage();
        must_be_read = false;
    }
    // An upload from pageable memory waits for its stream, but on a GPU it may return before the bytes have arrived.
    let is_upload = must_finish && must_be_read && is_device_memory(&transfer.to) && !is_captured;
    let start = is_upload.then(|| runtime.push(stream, Work::Nothing, None, None));
    let device = runtime.streams[&stream].device.clone();
    let end = runtime.submit(stream, Work::Transfer(Arc::new(transfer)))?;
    if let Some(start) = start {
        runtime.synchronize(&[start]);
        runtime.stall(&end);
    } else if must_finish {
        runtime.synchronize(&[end]);
    } else if must_be_read {
        runtime.stall(&end);
    } else {
        return Ok(());
    }
    device.health()
}

fn copy(runtime: &mut RuntimeGuard, to: End, from: End, extent: Extent, kind: u32, stream: Option<Handle>) -> Result {
    let queue = runtime.healthy_stream(stream.unwrap_or(0))?;
    let Some(transfer) = plan_copy(runtime, to, from, extent, kind)? else { return Ok(()) };
    // The calling thread makes a copy within the host's memory, whichever function asks for it.
    let is_within_host = kind == HOST_TO_HOST || transfer.to.is_host() && transfer.source().is_some_and(Rows::is_host);
    let is_by_host = is_within_host && runtime.capture_of(queue).is_none();
    submit(runtime, transfer, queue, stream.is_none() || is_by_host)
}

fn copy_line(
    runtime: &mut RuntimeGuard,
    to: usize,
    from: usize,
    size: usize,
    kind: u32,
    stream: Option<Handle>,
) -> Result {
    copy(runtime, (to, size, 0), (from, size, 0), (size, 1, 1), kind, stream)
}

fn set(runtime: &mut RuntimeGuard, to: End, value: i32, extent: Extent, stream: Option<Handle>) -> Result {
    let queue = runtime.healthy_stream(stream.unwrap_or(0))?;
    let Some(transfer) = plan_fill(runtime, to, [value as u8; 4], extent)? else { return Ok(()) };
    submit(runtime, transfer, queue, stream.is_none())
}

fn variable(runtime: &mut Runtime, symbol: usize) -> Result<Arc<Region>> {
    variables::find(symbol, runtime.current_device()?).ok_or(Status::INVALID_SYMBOL)
}

/// The address of a part of a variable, for a copy whose `kind` may be anything but `wrong_kind` and host to host.
fn part(runtime: &mut Runtime, symbol: usize, offset: usize, size: usize, kind: u32, wrong_kind: u32) -> Result<usize> {
    let variable = variable(runtime, symbol)?;
    require(offset.checked_add(size).is_some_and(|end| end <= variable.capacity), Status::INVALID_VALUE)?;
    require(kind != HOST_TO_HOST && kind != wrong_kind, Status::INVALID_MEMCPY_DIRECTION)?;
    Ok(variable.start + offset)
}

runtime_calls!(
    fn cudaMemcpyPeer(runtime: _, to: usize, to_device: i32, from: usize, from_device: i32, size: usize) {
        // The copy comes after all the work of both devices, and before what follows there.
        for device in [ordinal(to_device)?, ordinal(from_device)?] {
            runtime.synchronize_device(Some(device));
        }
        copy_line(runtime, to, from, size, DEVICE_TO_DEVICE, None)?;
        let device = runtime.current_device()?;
        runtime.synchronize_device(Some(device));
        Ok(())
    }

    fn cudaMemcpyPeerAsync(
        runtime: _,
        to: usize,
        to_device: i32,
        from: usize,
        from_device: i32,
        size: usize,
        stream: Handle,
    ) {
        ordinal(to_device).and(ordinal(from_device))?;
        let queue = runtime.find_stream(stream)?;
        runtime.forbid_capture(queue)?;
        copy_line(runtime, to, from, size, DEVICE_TO_DEVICE, Some(stream))
    }

    fn cudaGetSymbolAddress(runtime: _, out: Out<usize>, symbol: usize) {
        out.with(|| Ok(variable(runtime, symbol)?.start))
    }

    fn cudaGetSymbolSize(runtime: _, out: Out<usize>, symbol: usize) {
        out.with(|| Ok(variable(runtime, symbol)?.capacity))
    }
);

/// Defines each call and its asynchronous twin, which also takes a stream. The body gets that as an `Option`.
macro_rules! twin_calls {
    ($runtime:ident, $stream:ident; $(fn $blocking:ident, $twin:ident($($name:ident: $type:ty),* $(,)?) $body:block)*) => {
        runtime_calls!($(
            fn $blocking($runtime: _, $($name: $type),*) {
                let $stream = None;
                $body
            }

            fn $twin($runtime: _, $($name: $type,)* handle: Handle) {
                let $stream = Some(handle);
                $body
            }
        )*);
    };
}

twin_calls! {
    runtime, stream;

    fn cudaMemcpy, cudaMemcpyAsync(to: usize, from: usize, size: usize, kind: u32) {
        copy_line(runtime, to, from, size, kind, stream)
    }

    fn cudaMemcpy2D, cudaMemcpy2DAsync(
        to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize, kind: u32,
    ) {
        copy(runtime, (to, to_pitch, 0), (from, from_pitch, 0), (width, height, 1), kind, stream)
    }

    fn cudaMemset, cudaMemsetAsync(to: usize, value: i32, size: usize) {
        set(runtime, (to, size, 0), value, (size, 1, 1), stream)
    }

    fn cudaMemset2D, cudaMemset2DAsync(to: usize, pitch: usize, value: i32, width: usize, height: usize) {
        set(runtime, (to, pitch, 0), value, (width, height, 1), stream)
    }

    fn cudaMemcpy3D, cudaMemcpy3DAsync(parameters: Option<&Copy3d>) {
        let (to, from, extent, kind) = parameters.ok_or(Status::INVALID_VALUE)?.parts()?;
        copy(runtime, to, from, extent, kind, stream)
    }

    fn cudaMemcpy3DPeer, cudaMemcpy3DPeerAsync(parameters: Option<&PeerCopy3d>) {
        let (to, from, extent) = parameters.ok_or(Status::INVALID_VALUE)?.parts()?;
        copy(runtime, to, from, extent, DEVICE_TO_DEVICE, stream)
    }

    fn cudaMemset3D, cudaMemset3DAsync(to: Pitched, value: i32, size: Size3d) {
        set(runtime, to.at(Size3d::default(), size)?, value, size.extent(), stream)
    }

    fn cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync(symbol: usize, from: usize, size: usize, offset: usize, kind: u32) {
        let to = part(runtime, symbol, offset, size, kind, DEVICE_TO_HOST)?;
        copy_line(runtime, to, from, size, kind, stream)
    }

    fn cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync(to: usize, symbol: usize, size: usize, offset: usize, kind: u32) {
        let from = part(runtime, symbol, offset, size, kind, HOST_TO_DEVICE)?;
        copy_line(runtime, to, from, size, kind, stream)
    }
}
