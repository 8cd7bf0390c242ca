//! What the code that `kernels!` generates calls, for kernels and launchers.

use std::fmt::Debug;

pub use cuda_sys::check_with_debug_assertions;

pub use super::arguments::{Access, Buffers, Memory, address_table, check_alignment, length_table, measure};
pub use super::element::{Declared, compound_id, position};
pub use super::enqueue::launch;
pub use super::exact::*;
pub use super::guard::{Pointer, Sites, launch_guarded};
pub use super::launcher::{Aligned, Launcher, call, launcher, raw_stream};
pub use super::symbol::RawSymbol;
use super::{Getter, Guard, Kernel, Launch, Origin, Symbol};
use crate::base::{Cause, Error, ErrorKind, OnceMap};

/// # Safety
///
/// `address` can always be called, and returns null or a kernel that uses no variables but `symbols`.
pub const unsafe fn kernel(name: &'static str, address: Getter, symbols: &'static [&'static RawSymbol]) -> Kernel {
    Kernel { name, origin: Origin::Linked(address), symbols, guard: None, loaded: OnceMap::new() }
}

/// # Safety
///
/// `address` can always be called, and returns null or a kernel that was guarded with these pointers, symbols and sites.
pub const unsafe fn guarded_kernel(
    name: &'static str,
    address: Getter,
    symbols: &'static [&'static RawSymbol],
    pointers: &'static [Pointer],
    sites: Sites,
) -> Kernel {
    Kernel {
        name,
        origin: Origin::Linked(address),
        symbols,
        guard: Some(Guard::new(pointers, sites)),
        loaded: OnceMap::new(),
    }
}

/// # Safety
///
/// `address` can always be called, and returns null or a device variable that holds a `T`.
pub const unsafe fn symbol<T: bytemuck::NoUninit + bytemuck::CheckedBitPattern>(
    name: &'static str,
    address: Getter,
    kernels_write_it: bool,
) -> Symbol<T> {
    Symbol::new(name, Origin::Linked(address), kernels_write_it)
}

/// The symbol as a kernel lists it.
pub const fn raw_symbol<T>(symbol: &Symbol<T>) -> &RawSymbol {
    &symbol.raw
}

/// The error for a broken `requires`.
#[cold]
pub fn unmet(
    kernel: &'static str,
    requirement: &'static str,
    launch: Option<&Launch>,
    values: &[(&'static str, &dyn Debug)],
) -> Error {
    let values: Vec<_> = values.iter().map(|(name, value)| format!("{name} = {value:?}")).collect();
    let found = if values.is_empty() { String::new() } else { format!(", but {}", values.join(", ")) };
    Cause::new(ErrorKind::InvalidLaunch, format!("it requires {requirement}{found}")).during(
        launch.map_or_else(|| format!("launch `{kernel}`"), |launch| format!("launch `{kernel}` with {launch}")),
    )
}
