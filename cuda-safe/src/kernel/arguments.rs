//! The memory that a call passes: its address for C++, and its use for the order among streams.

use std::any::type_name;
use std::ffi::c_void;

use bytemuck::Pod;
use cuda_sys::checker::Slice;

use super::element::Declared;
use crate::base::{Error, ErrorKind, Result};
use crate::buffer::{AtomicWord, BoolBuffer, DeviceBuffer, PitchedBuffer, Word};
use crate::runtime;
use crate::stream::Stream;
use crate::view::{View, ViewMut};

/// Stands for the output buffer, as an input that is declared `#[in_place(output)]`: `add(&stream, &mut x, InPlace, &y)`.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// What an `#[in_place]` input takes: a buffer, a view, or [`InPlace`].
pub trait Input<'a, T> {
    /// The view to read, or `None` for the output.
    fn into_view(self) -> Option<View<'a, T>>;
}

impl<'a, T: 'a, V: Into<View<'a, T>>> Input<'a, T> for V {
    fn into_view(self) -> Option<View<'a, T>> {
        Some(self.into())
    }
}

impl<'a, T> Input<'a, T> for InPlace {
    fn into_view(self) -> Option<View<'a, T>> {
        None
    }
}

/// The memory behind a slice parameter.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(super) order: runtime::Access<'a>,
    /// For the simulator's checker. In a build for a GPU it has no size.
    pub(super) slice: Slice,
}

impl<'a> Access<'a> {
    #[inline]
    fn new<T: Pod>(view: View<'a, T>, writes: bool) -> Self {
        Self { order: view.access_for(writes), slice: Slice::parameter(view.as_ptr().addr(), view.bytes(), writes) }
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.order.span().bytes()
    }
}

/// What C++ gets as a pointer.
pub trait Memory {
    /// The pointer.
    fn address(&self) -> *const c_void;
    /// How C++ may use what it points to.
    fn access(&self) -> Access<'_>;
}

macro_rules! memory {
    ($([$($generics:tt)*] $ty:ty, $writes:literal, |$it:ident| $view:expr;)*) => {$(
        impl<$($generics)*> Memory for $ty {
            #[inline]
            fn address(&self) -> *const c_void {
                let $it = self;
                $view.as_ptr().cast()
            }

            #[inline]
            fn access(&self) -> Access<'_> {
                let $it = self;
                Access::new($view, $writes)
            }
        }
    )*};
}

// Each type that writes is an exclusive borrow.
memory! {
    [T: Pod] View<'_, T>, false, |view| *view;
    [T: Pod] ViewMut<'_, T>, true, |view| view.view();
    [T: Pod] &PitchedBuffer<T>, false, |buffer| buffer.view();
    [T: Pod] &mut PitchedBuffer<T>, true, |buffer| buffer.view();
    [] &BoolBuffer, false, |buffer| buffer.bytes();
    [] &mut BoolBuffer, true, |buffer| buffer.bytes();
}

impl<T: Word> Memory for &AtomicWord<T> {
    fn address(&self) -> *const c_void {
        self.view().as_ptr().cast()
    }

    /// Listed as a read, the word outlives its kernels, and none of them waits for another.
    fn access(&self) -> Access<'_> {
        let order = self.view().access().first(size_of::<T>());
        Access { order, slice: Slice::parameter(self.address().addr(), size_of::<T>(), true) }
    }
}

impl<M: Memory> Memory for Option<M> {
    #[inline]
    fn address(&self) -> *const c_void {
        self.as_ref().map_or(std::ptr::null(), M::address)
    }

    #[inline]
    fn access(&self) -> Access<'_> {
        self.as_ref().map_or(Access { order: runtime::Access::NONE, slice: Slice::parameter(0, 0, false) }, M::access)
    }
}

/// A struct that holds slices.
///
/// # Safety
///
/// `Raw` has the layout that C++ checked, and `pass` lists the memory behind each address in it.
pub unsafe trait Buffers {
    /// The struct that C++ gets.
    type Raw: Copy + PartialEq;

    /// Fills that in, and lists its memory.
    fn pass<'a>(&'a self, kernel: &'static str, memory: &mut Vec<Access<'a>>) -> Result<Self::Raw>;
}

#[cold]
fn refusal(kernel: &str, why: String) -> Error {
    Error::new(ErrorKind::InvalidLaunch, format!("launch `{kernel}`"), why)
}

/// The length or dimension that some slices share, as the integer type of `parameter`. An absent slice has none.
#[inline]
pub fn measure<N: TryFrom<usize>, const COUNT: usize>(
    kernel: &str,
    parameter: &str,
    each: [(&str, Option<usize>); COUNT],
) -> Result<N> {
    let value = each.iter().find_map(|&(_, value)| value).unwrap_or(0);
    if each.iter().any(|&(_, other)| other.is_some_and(|other| other != value)) {
        return Err(disagreement(kernel, parameter, &each));
    }
    N::try_from(value).map_err(|_| {
        let text = format!(
            "the length {value} does not fit its parameter `{parameter}`, which is {}. Launch on smaller views, or make \
             the parameter a size_t",
            type_name::<N>()
        );
        refusal(kernel, text)
    })
}

#[cold]
fn disagreement(kernel: &str, parameter: &str, each: &[(&str, Option<usize>)]) -> Error {
    let values: Vec<_> = each.iter().filter_map(|(label, value)| Some(format!("{label} = {}", (*value)?))).collect();
    refusal(kernel, format!("its one `{parameter}` requires these to be equal: {}", values.join(", ")))
}

/// Refuses complex numbers that start where Rust allows and C++ does not, as a cast can give.
pub fn check_alignment<T: Declared>(kernel: &str, parameter: &str, slices: &[impl Memory]) -> Result<()> {
    let Some(wrong) = slices.iter().map(Memory::address).find(|start| !start.addr().is_multiple_of(T::ALIGN)) else {
        return Ok(());
    };
    Err(refusal(
        kernel,
        format!(
            "`{parameter}` starts at {wrong:p}, and C++ needs a multiple of {}. Copy it to a buffer of its own",
            T::ALIGN
        ),
    ))
}

/// The addresses of `slices`, on the device.
pub fn address_table(stream: &Stream, slices: &[impl Memory]) -> Result<DeviceBuffer<usize>> {
    table(stream, &slices.iter().map(|slice| slice.address().expose_provenance()).collect::<Vec<_>>())
}

/// The lengths of `slices`, on the device.
pub fn length_table<N: Pod + TryFrom<usize>>(
    stream: &Stream,
    kernel: &str,
    parameter: &str,
    lens: impl Iterator<Item = usize>,
) -> Result<DeviceBuffer<N>> {
    table(stream, &lens.map(|len| measure(kernel, parameter, [("", Some(len))])).collect::<Result<Vec<N>>>()?)
}

/// An upload waits for its stream's earlier work, and cannot be captured. So tables go up on a stream that has no other.
fn table<T: Pod>(stream: &Stream, values: &[T]) -> Result<DeviceBuffer<T>> {
    struct TableStream(Stream);
    let own = stream.device().context_value(|| Stream::new(stream.device()).map(TableStream))?;
    DeviceBuffer::from_slice(&own.0, values)
}
