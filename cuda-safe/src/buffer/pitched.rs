//! Two-dimensional arrays with aligned rows.

use bytemuck::Pod;

use super::DeviceBuffer;
use crate::base::{Cause, ErrorKind, Result, attempt, refuse};
use crate::runtime::registry;
use crate::stream::Stream;
use crate::transfer::Rectangle;
use crate::view::ViewMut;

/// Rows start at multiples of this many bytes, so that a warp reads whole memory segments.
const ROW_ALIGNMENT: usize = 256;

/// A matrix in device memory whose rows are padded to start at multiples of 256 bytes.
///
/// Element `x` of row `y` is at `y * pitch + x`. Views, and `len`, take in the padding, as a kernel needs. A call that
/// would [take it for data](crate::View::unpadded), or [move it among the data](crate::View::lined_up_with), is an error.
#[doc(alias = "cudaMallocPitch")]
pub struct PitchedBuffer<T> {
    elements: DeviceBuffer<T>,
    width: usize,
    height: usize,
    pitch: usize,
}

viewable!(PitchedBuffer, |buffer| buffer.elements.view());

impl<T: Pod> PitchedBuffer<T> {
    /// A matrix of `height` rows of `width` elements, whose bytes are all 0. It fails if the size overflows, or the
    /// device has too little free memory.
    pub fn zeros(stream: &Stream, width: usize, height: usize) -> Result<Self> {
        let step = ROW_ALIGNMENT >> size_of::<T>().trailing_zeros().min(ROW_ALIGNMENT.ilog2());
        let sizes = width.checked_next_multiple_of(step).and_then(|pitch| Some((pitch, pitch.checked_mul(height)?)));
        let (pitch, len) = sizes.ok_or_else(|| {
            Cause::new(ErrorKind::InvalidInput, "the size overflows the address space. Check the shape")
                .during(format!("allocate {height} rows of {width} elements"))
        })?;
        let elements = DeviceBuffer::zeros(stream, len)?;
        elements.0.allocation.rows.get_or_init(|| [width, pitch].map(|count| count.saturating_mul(size_of::<T>())));
        Ok(Self { elements, width, height, pitch })
    }

    /// The elements in a row, without padding.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The elements from the start of one row to that of the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// The bytes from the start of one row to that of the next, as `cudaMallocPitch` gives them.
    pub fn pitch_bytes(&self) -> usize {
        self.pitch.saturating_mul(size_of::<T>())
    }

    /// Copies in a row-major host matrix with no padding, and blocks until that has ended. It fails unless the slice
    /// has `width * height` elements.
    #[doc(alias = "cudaMemcpy2D")]
    pub fn upload(&mut self, stream: &Stream, from: &[T]) -> Result<()> {
        let shape = self.shape(self.width, self.pitch, from.len())?;
        let mut to: ViewMut<'_, T> = self.view_mut();
        let target = to.as_mut_ptr();
        // SAFETY: both sides hold the shape, and the call returns only once the copy has ended.
        let enqueue = |raw| unsafe { shape.enqueue(target, from.as_ptr(), raw) };
        let timeline = stream.timeline();
        let copy =
            |_| timeline.blocking(|_| registry::copying_slice(from.as_ptr(), size_of_val(from), timeline, enqueue));
        attempt(doing!("upload {shape:?} on {}", stream.device()), || stream.submit_and_wait(to.access(), copy))
    }

    /// Copies out to a row-major host matrix with no padding, and blocks until that has ended. It fails as
    /// [`Self::upload`] does, or if the work before it faulted.
    pub fn download(&self, stream: &Stream, to: &mut [T]) -> Result<()> {
        let (shape, from) = (self.shape(self.pitch, self.width, to.len())?, self.view());
        let (timeline, target, bytes) = (stream.timeline(), to.as_mut_ptr(), size_of_val(to));
        // SAFETY: as in `upload`.
        let enqueue = |raw| unsafe { shape.enqueue(target, from.as_ptr(), raw) };
        let copy = |_| {
            wait!(timeline.confirm_sources(), "faults::a_download")?;
            timeline.blocking(|_| registry::copying_slice(target, bytes, timeline, enqueue))
        };
        attempt(doing!("download {shape:?} on {}", stream.device()), || {
            stream.submit_and_wait(from.access(), copy).and_then(|()| stream.verdict())
        })
    }

    fn shape(&self, from_pitch: usize, to_pitch: usize, host_len: usize) -> Result<Rectangle> {
        let Self { width, height, .. } = *self;
        attempt(doing!("copy {height} rows of {width} elements"), || match width * height {
            len if len == host_len => Ok(Rectangle { width, height, from_pitch, to_pitch }),
            len => refuse(ErrorKind::InvalidInput, format!("the slice has {host_len} elements and must have {len}")),
        })
    }
}
