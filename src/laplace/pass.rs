//! One pass over memory: the kernel, and the shape of its launch.

use std::ops::Range;

use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream, ViewMut};

/// The most sweeps in a pass, and so the rows in a halo. This and the next two are as in the kernel.
pub(super) const DEPTH: usize = 8;
/// The columns that a thread holds.
const EACH: usize = 4;
/// The columns that a block writes.
const STRIP: usize = 32 * EACH - 2 * DEPTH;
/// It keeps the kernel's coordinates within an `int`.
pub(super) const LONGEST_SIDE: usize = 1 << 29;

cuda_safe::kernels! {
    #[source = "kernels/laplace.cu"]
    unsafe extern "CUDA" {
        #[handle = JACOBI]
        #[requires(0 < width && width <= pitch && pitch as usize <= LONGEST_SIDE && pitch as usize % EACH == 0)]
        #[requires(first >= 0 && count > 0 && first + count <= rows && rows as usize <= LONGEST_SIDE)]
        #[requires(now.len() == rows as usize * pitch as usize && next.len() == count as usize * pitch as usize)]
        #[requires(now.as_ptr().addr() % 16 == 0 && next.as_ptr().addr() % 16 == 0 && residuals.len() <= DEPTH)]
        #[requires(0 < band && band <= count && launch == covering(width as usize, count as usize, band as usize))]
        safe fn jacobi(
            now: &[f64],
            next: &mut [f64],
            width: i32,
            pitch: i32,
            rows: i32,
            first: i32,
            count: i32,
            band: i32,
            residuals: &mut [u64],
            #[len(residuals)] sweeps: i32,
        );
    }
}

/// The blocks for one band: one for each strip, and two for the first and for the last.
fn across(width: usize) -> usize {
    width.div_ceil(STRIP) + 2
}

fn covering(width: usize, rows: usize, band: usize) -> Launch {
    Launch::new((across(width) as u32, rows.div_ceil(band) as u32), 32)
}

/// Passes over grids of one width on one device.
pub(super) struct Passes {
    pub width: usize,
    /// The cells from the start of one row to that of the next.
    pub pitch: usize,
    /// The blocks that the device runs at once.
    resident: usize,
}

impl Passes {
    pub fn new(device: Device, width: usize) -> Result<Self> {
        let blocks = JACOBI.blocks_per_multiprocessor(device, Launch::new(1, 32))? * device.props()?.multiprocessors;
        Ok(Self { width, pitch: width.next_multiple_of(EACH), resident: blocks.max(1) as usize })
    }

    /// Where `rows` are in a buffer.
    pub fn cells(&self, rows: Range<usize>) -> Range<usize> {
        rows.start * self.pitch..rows.end * self.pitch
    }

    /// Queues a sweep for each element of `residuals`, and writes `rows` of `next`. It borrows no more of either buffer
    /// than it uses, so other streams can work on the rest.
    pub fn queue(
        &self,
        stream: &Stream,
        [now, next]: [&mut DeviceBuffer<f64>; 2],
        rows: Range<usize>,
        residuals: ViewMut<u64>,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let read = rows.start.saturating_sub(DEPTH)..(rows.end + DEPTH).min(now.len() / self.pitch);
        let band = self.band(rows.len());
        let launch = covering(self.width, rows.len(), band);
        let [width, pitch, height, first, count, band] =
            [self.width, self.pitch, read.len(), rows.start - read.start, rows.len(), band].map(|number| number as i32);
        let (now, next) = (now.slice(self.cells(read))?, next.slice_mut(self.cells(rows))?);
        jacobi(stream, launch, now, next, width, pitch, height, first, count, band, residuals)
    }

    /// The rows for each block. Short bands spend their time on halos, and tall ones leave part of the device idle.
    fn band(&self, rows: usize) -> usize {
        let steps = |bands: &usize| {
            let waves = (across(self.width) * bands).div_ceil(self.resident);
            waves * (rows.div_ceil(*bands) + 2 * DEPTH)
        };
        let most_bands = (rows / (2 * DEPTH)).min(self.resident);
        rows.div_ceil((1..=most_bands).min_by_key(steps).unwrap_or(1))
    }
}
