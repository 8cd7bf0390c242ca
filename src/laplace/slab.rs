//! The rows that one device holds.

use std::ops::Range;

use cuda_safe::{Device, DeviceBuffer, Rectangle, Result, Stream, View, ViewMut};

use super::iterate::LONGEST_BATCH;
use super::pass::{DEPTH, Passes};
use super::shape::Shape;

#[derive(Clone, Copy)]
pub(super) enum Side {
    Above,
    Below,
}

/// Consecutive rows of the grid, between halos of [`DEPTH`] rows where it has neighbours.
///
/// The rows that the neighbours need are computed first, on an urgent stream that also moves the halos. The rest go on
/// beside that, on another. The buffers order the two streams.
pub(super) struct Slab {
    /// Its rows in the whole grid.
    pub rows: Range<usize>,
    /// The same rows in a buffer.
    own: Range<usize>,
    passes: Passes,
    /// Passes go back and forth between two of these, while the third keeps the start of the batch.
    buffers: [DeviceBuffer<f64>; 3],
    now: usize,
    kept: usize,
    middle: Lane,
    /// Absent if there are no neighbours.
    edges: Option<Lane>,
}

/// A stream, and the residuals of the rows that it has computed in this batch.
struct Lane {
    stream: Stream,
    residuals: DeviceBuffer<u64>,
}

impl Lane {
    fn new(device: Device, priority: i32) -> Result<Self> {
        let stream = Stream::with_priority(device, priority)?;
        Ok(Self { residuals: DeviceBuffer::zeros(&stream, LONGEST_BATCH)?, stream })
    }
}

impl Slab {
    /// A slab of zeros.
    pub fn new(device: Device, shape: Shape, rows: Range<usize>) -> Result<Self> {
        let [above, below] =
            [rows.start > 0, rows.end < shape.height].map(|has_neighbour| DEPTH * has_neighbour as usize);
        let (passes, middle) = (Passes::new(device, shape.width)?, Lane::new(device, 0)?);
        let urgent = *device.stream_priorities()?.start();
        let buffer = || DeviceBuffer::zeros(&middle.stream, (above + rows.len() + below) * passes.pitch);
        Ok(Self {
            buffers: [buffer()?, buffer()?, buffer()?],
            own: above..above + rows.len(),
            edges: (above + below > 0).then(|| Lane::new(device, urgent)).transpose()?,
            now: 0,
            kept: 0,
            rows,
            passes,
            middle,
        })
    }

    /// Sets its own rows. The halos are stale until the next exchange.
    pub fn upload(&mut self, cells: &[f64]) -> Result<()> {
        let (stream, own, shape) = (&self.middle.stream, self.passes.cells(self.own.clone()), self.unpadding());
        let [now, spare] = pair(&mut self.buffers, self.now, self.kept);
        stream.upload(cells, spare.slice_mut(..cells.len())?)?;
        let padding = Rectangle { from_pitch: shape.to_pitch, to_pitch: shape.from_pitch, ..shape };
        stream.copy_2d(&*spare, now.slice_mut(own)?, padding)?;
        stream.synchronize()
    }

    pub fn download(&mut self, cells: &mut [f64]) -> Result<()> {
        let (stream, own, shape) = (&self.middle.stream, self.passes.cells(self.own.clone()), self.unpadding());
        let [now, spare] = pair(&mut self.buffers, self.now, self.kept);
        stream.copy_2d(now.slice(own)?, &mut *spare, shape)?;
        stream.download(spare.slice(..cells.len())?, cells)
    }

    fn unpadding(&self) -> Rectangle {
        let Passes { width, pitch, .. } = self.passes;
        Rectangle { width, height: self.own.len(), from_pitch: pitch, to_pitch: width }
    }

    /// Keeps the cells as they are now, for [`Self::rewind`], and clears the residuals.
    pub fn start_batch(&mut self) -> Result<()> {
        self.kept = self.now;
        let mut lanes = self.edges.iter_mut().chain([&mut self.middle]);
        lanes.try_for_each(|lane| lane.stream.fill(&mut lane.residuals, 0))
    }

    pub fn rewind(&mut self) {
        self.now = self.kept;
    }

    /// Queues these iterations of the batch, at most [`DEPTH`]. The halos are stale until the next exchange.
    pub fn pass(&mut self, iterations: Range<usize>) -> Result<()> {
        let Range { start, end } = self.own;
        // An edge is as deep as the halo beside it, and the two can meet.
        let top = 2 * start;
        let bottom = (end - (self.buffers[0].len() / self.passes.pitch - end)).max(top);
        let mut queue = |lane: &mut Lane, rows| {
            let buffers = pair(&mut self.buffers, self.now, self.kept);
            self.passes.queue(&lane.stream, buffers, rows, lane.residuals.slice_mut(iterations.clone())?)
        };
        if let Some(edges) = &mut self.edges {
            queue(edges, start..top)?;
            queue(edges, bottom..end)?;
        }
        queue(&mut self.middle, top..bottom)?;
        self.now = spare(self.now, self.kept);
        Ok(())
    }

    /// Waits for the batch, and raises each of `residuals` to this slab's.
    pub fn raise(&self, residuals: &mut [u64]) -> Result<()> {
        for lane in self.edges.iter().chain([&self.middle]) {
            let own = lane.stream.to_vec(lane.residuals.slice(..residuals.len())?)?;
            residuals.iter_mut().zip(own).for_each(|(all, own)| *all = own.max(*all));
        }
        Ok(())
    }

    /// The cells in a halo.
    pub fn halo_len(&self) -> usize {
        DEPTH * self.passes.pitch
    }

    /// The stream for moving halos, and the rows that the neighbour on this side needs.
    pub fn edge(&self, side: Side) -> Result<(&Stream, View<'_, f64>)> {
        let first = match side {
            Side::Above => self.own.start,
            Side::Below => self.own.end - DEPTH,
        };
        let stream = &self.edges.as_ref().unwrap_or(&self.middle).stream;
        Ok((stream, self.buffers[self.now].slice(self.passes.cells(first..first + DEPTH))?))
    }

    /// The stream for moving halos, and the place for the edge of the neighbour on this side.
    pub fn halo(&mut self, side: Side) -> Result<(&Stream, ViewMut<'_, f64>)> {
        let first = match side {
            Side::Above => 0,
            Side::Below => self.own.end,
        };
        let stream = &self.edges.as_ref().unwrap_or(&self.middle).stream;
        Ok((stream, self.buffers[self.now].slice_mut(self.passes.cells(first..first + DEPTH))?))
    }
}

/// The number of a buffer that is free to overwrite.
fn spare(now: usize, kept: usize) -> usize {
    if now == kept { (now + 1) % 3 } else { 3 - now - kept }
}

/// The current buffer and the spare one.
fn pair<T>(buffers: &mut [T; 3], now: usize, kept: usize) -> [&mut T; 2] {
    buffers.get_disjoint_mut([now, spare(now, kept)]).expect("the spare buffer is never the current one")
}
