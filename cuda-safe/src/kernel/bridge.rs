//! What the code that `kernels!` generates calls. It is no part of the public interface, and can change in any release.

use std::any::type_name;
use std::fmt::Debug;

use bytemuck::Pod;
pub use cuda_sys::check_with_debug_assertions;
use cuda_sys::checker::Slice;

pub use super::enqueue::launch;
pub use super::exact::*;
pub use super::symbol::RawSymbol;
use super::{Getter, Kernel, Launch, Symbol};
use crate::base::{Cause, Error, ErrorKind, OnceMap, Result};
use crate::runtime;
use crate::view::{View, ViewMut};

/// # Safety
///
/// `address` can always be called, and returns null or a kernel that uses no variables but `symbols`.
pub const unsafe fn kernel(name: &'static str, address: Getter, symbols: &'static [&'static RawSymbol]) -> Kernel {
    Kernel { name, getter: address, symbols, loaded: OnceMap::new() }
}

/// # Safety
///
/// `address` can always be called, and returns null or a device variable that holds a `T`.
pub const unsafe fn symbol<T: bytemuck::NoUninit + bytemuck::CheckedBitPattern>(
    name: &'static str,
    address: Getter,
    kernels_write_it: bool,
) -> Symbol<T> {
    Symbol::new(name, address, kernels_write_it)
}

/// The symbol as a kernel lists it.
pub const fn raw_symbol<T>(symbol: &Symbol<T>) -> &RawSymbol {
    &symbol.raw
}

/// The memory behind a slice parameter.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(super) order: runtime::Access<'a>,
    /// For the simulator's checker. In a build for a GPU it has no size.
    pub(super) slice: Slice,
}

impl Access<'_> {
    /// No memory, as for an absent optional pointer.
    pub const NONE: Self = Self { order: runtime::Access::NONE, slice: Slice::parameter(0, 0, false) };
}

/// The access of a `&[T]` parameter.
#[inline]
pub fn reads<'a, T: Pod>(view: &'a View<'_, T>) -> Access<'a> {
    Access { order: view.access(), slice: Slice::parameter(view.as_ptr().addr(), view.bytes(), false) }
}

/// The access of a `&mut [T]` parameter.
#[inline]
pub fn writes<'a, T: Pod>(view: &'a ViewMut<'_, T>) -> Access<'a> {
    Access { order: view.access(), slice: Slice::parameter(view.as_ptr().addr(), view.len() * size_of::<T>(), true) }
}

/// The error for a broken `requires`.
#[cold]
pub fn unmet(
    kernel: &'static str,
    requirement: &'static str,
    launch: &Launch,
    values: &[(&'static str, &dyn Debug)],
) -> Error {
    let values: Vec<_> = values.iter().map(|(name, value)| format!("{name} = {value:?}")).collect();
    let found = if values.is_empty() { String::new() } else { format!(", but {}", values.join(", ")) };
    Cause::new(ErrorKind::InvalidLaunch, format!("it requires `{requirement}`{found}"))
        .during(format!("launch `{kernel}` with {launch}"))
}

/// A length as the integer type that the kernel takes.
#[inline]
pub fn length<N: TryFrom<usize>>(kernel: &'static str, parameter: &'static str, len: usize) -> Result<N> {
    N::try_from(len).map_err(|_| {
        let text = format!(
            "the length {len} does not fit its parameter `{parameter}`, which is {}. Launch on smaller views, or make \
             the parameter a size_t",
            type_name::<N>()
        );
        Cause::new(ErrorKind::InvalidLaunch, text).during(format!("launch `{kernel}`"))
    })
}
