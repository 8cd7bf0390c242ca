//! The pipeline for slices that need no staging, or can get none. Chunks pass through a few device buffers on three
//! streams, which the buffers themselves keep in order.

use std::ops::Range;

use super::{Chunk, Job, Place, Route, Start};
use crate::base::{Attempt, Error, Result};
use crate::buffer::DeviceBuffer;
use crate::stream::Stream;
use crate::transfer::RawCopy;

/// One chunk going up, one being computed and one going down.
const DEPTH: usize = 3;
/// The size of a chunk, over all columns.
const CHUNK_BYTES: usize = 16 << 20;
const MIN_CHUNK_BYTES: usize = 768 << 10;

pub(super) fn run<E: From<Error>>(job: &Job<'_, E>, routes: &[Route]) -> Result<(), E> {
    let smallest_device = routes.iter().map(|route| route.compute.context().total_memory).min().unwrap_or(0);
    let longest = job.chunk_len(CHUNK_BYTES.min(smallest_device / 16)).min(job.len);
    let shortest = job.chunk_len(MIN_CHUNK_BYTES).min(longest);
    let streams: Vec<_> = routes.iter().flat_map(|route| [&route.download, &route.compute, &route.upload]).collect();
    let mut sets: Vec<Vec<DeviceBuffer<u8>>> = Vec::new();
    let feed = || -> Result<(), E> {
        let mut done = 0;
        for turn in 0.. {
            // Nothing overlaps the last chunk's kernel and download, so chunks shrink towards the end.
            let left = job.len - done;
            let len = (left / (2 * routes.len()) / shortest * shortest).clamp(shortest, longest).min(left);
            if len == 0 {
                break;
            }
            let (route, set) = (&routes[turn % routes.len()], turn % (DEPTH * routes.len()));
            if set == sets.len() {
                // No later chunk is longer than this one.
                sets.push(allocate(job, route, len)?);
            }
            pass(job, route, &mut sets[set], done..done + len)?;
            done += len;
        }
        Ok(())
    };
    let fed = Stream::draining(mutant!(&streams, &[], "pipeline::it_works_with_staging_turned_off"), feed);
    // Each stream reports now, so that none has a guarded kernel's fault left for the next run.
    let guarded = streams.iter().map(|stream| stream.timeline().report_faults()).fold(Ok(()), Attempt::and);
    fed.map_err(|cause| job.error(cause))??;
    guarded.map_err(|cause| job.error(cause))
}

fn allocate<E>(job: &Job<'_, E>, route: &Route, len: usize) -> Result<Vec<DeviceBuffer<u8>>> {
    let buffer = |column: &super::Column| {
        let stream = if column.start == Start::Uploaded { &route.upload } else { &route.compute };
        // SAFETY: each chunk uploads or zeroes all that its view shows, unless the closure has promised to write it.
        unsafe { DeviceBuffer::uninit(stream, len * column.element_bytes) }
    };
    job.columns.iter().map(|column| buffer(column).inspect(|buffer| buffer.0.allocation.mark_lent())).collect()
}

/// Queues one chunk. The caller drains the streams while the slices are still borrowed.
fn pass<E: From<Error>>(
    job: &Job<'_, E>,
    route: &Route,
    buffers: &mut [DeviceBuffer<u8>],
    range: Range<usize>,
) -> Result<(), E> {
    let prepare = |(column, buffer): (&super::Column, &mut DeviceBuffer<u8>)| -> Attempt<()> {
        let (host, bytes) = column.part(&range);
        let mut to = buffer.slice_mut(..bytes)?;
        let copy = RawCopy::new(to.as_mut_ptr(), host, bytes);
        // SAFETY: both sides have this size, and are kept until the stream is drained.
        let upload = |_| unsafe { copy.enqueue_from_slice(&route.upload) };
        match column.start {
            Start::Uploaded => route.upload.submit([to.access()], upload),
            Start::Zeroed => Ok(route.compute.fill(to, 0)?),
            Start::Unset => Ok(()),
        }
    };
    let download = |(column, buffer): (&super::Column, &DeviceBuffer<u8>)| -> Attempt<()> {
        let (host, bytes) = column.part(&range);
        let from = buffer.slice(..bytes)?;
        let copy = RawCopy::new(host, from.as_ptr(), bytes);
        // SAFETY: as above, and no other chunk uses this part of the slice.
        route.download.submit([from.access()], |_| unsafe { copy.enqueue_to_slice(&route.download) })
    };
    let columns = || job.columns.iter();
    columns().zip(&mut *buffers).try_for_each(prepare).map_err(|cause| job.error(cause))?;
    let places: Vec<_> = buffers.iter().map(|buffer| Place { allocation: &buffer.0.allocation, offset: 0 }).collect();
    (job.work)(&Chunk { stream: &route.compute, range: range.clone() }, &places)?;
    columns()
        .zip(&*buffers)
        .filter(|(column, _)| column.downloads)
        .try_for_each(download)
        .map_err(|cause| job.error(cause))
}
