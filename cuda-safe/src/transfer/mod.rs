//! Copies between ordinary host slices and buffers.
//!
//! The bus can only reach page-locked memory, so the driver first copies a plain slice there, on one thread, at a fifth
//! of the bus's speed or less. For large slices several threads do that here instead, through pinned [lanes](lane).

mod crew;
mod dealer;
mod download;
mod enqueue;
mod lane;
mod staged;
mod stores;
mod streaming;
mod upload;

use bytemuck::Pod;

pub(crate) use crew::{Cursor, run_on_crew, try_on_crew};
pub use crew::{copy_threads, set_copy_threads};
pub(crate) use enqueue::{enqueue_copy, enqueue_slice_copy};
pub(crate) use lane::{LANE_BYTES, Lanes, LeasedLane};
use staged::{Direction, Transfer};
pub(crate) use stores::UploadRates;
pub(crate) use streaming::{copy_past_cache, zero_past_cache};

use crate::error::Attempt;
use crate::memory::{View, ViewMut, is_pinned};
use crate::order::Access;
use crate::stream::Stream;

/// Under this size, waking threads can cost more than they gain.
const STAGE_FROM: usize = 4 << 20;
/// Up to this size, a download is a tenth faster through a lane than through the driver's own staging.
const BOUNCE_UP_TO: usize = 64 << 10;
/// One thread beats the driver only on uploads too large for the cache.
const STAGE_ALONE_FROM: usize = 64 << 20;

/// The two have the same length.
pub(crate) fn upload<T: Pod>(stream: &Stream, from: &[T], mut to: ViewMut<'_, T>) -> Attempt<()> {
    let (host, device) = (from.as_ptr().cast_mut().cast(), to.as_mut_ptr().cast());
    // SAFETY: both are borrowed for this call, and an upload only reads the host's side.
    run(stream, to.access(), unsafe { Transfer::new(Direction::Up, host, device, size_of_val(from)) })
}

/// The two have the same length.
pub(crate) fn download<T: Pod>(stream: &Stream, from: View<'_, T>, to: &mut [T]) -> Attempt<()> {
    let (host, device) = (to.as_mut_ptr().cast(), from.as_ptr().cast_mut().cast());
    // SAFETY: both are borrowed for this call, and a download only reads the device's side.
    run(stream, from.access(), unsafe { Transfer::new(Direction::Down, host, device, from.bytes()) })
}

fn run(stream: &Stream, memory: Access<'_>, transfer: Transfer) -> Attempt<()> {
    let threads = copy_threads()?;
    let worth_staging = match threads {
        0 => false,
        1 => transfer.direction == Direction::Up && transfer.bytes >= STAGE_ALONE_FROM,
        _ => transfer.bytes >= STAGE_FROM,
    };
    if threads > 0
        && transfer.direction == Direction::Down
        && (1..=BOUNCE_UP_TO).contains(&transfer.bytes)
        && stream.live().is_ok()
        && let Some(lane) = LeasedLane::take(stream.context())
    {
        return transfer.bounce(stream, memory, &lane);
    }
    stream.submit_and_wait(memory, || {
        if worth_staging && !is_pinned(transfer.host, transfer.bytes) && transfer.stage(stream, threads)? {
            return Ok(());
        }
        transfer.enqueue_directly(stream)
    })
}
