//! The functions that objects from CUDA 12's nvcc call, where those differ from CUDA 13's.
//!
//! CUDA 13 changed some functions and kept their names. `cuda-sim-compile` adds `_12` to those names in such an object.

use super::graph_nodes::Handles;
use super::memory::{PointerAttributes, pointer_attributes};
use super::properties::{FIELDS_12, Properties, properties};
use super::{Location, Out, call};
use crate::base::{Handle, Status};
use crate::host::ordinal;

/// Exports each function as a call of one of CUDA 13's.
macro_rules! forward {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) => $target:ident($($argument:expr => $as:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> Status {
            unsafe extern "C" {
                fn $target($(_: $as),*) -> Status;
            }
            // SAFETY: the two functions ask the same of their pointers.
            unsafe { $target($($argument),*) }
        }
    )*};
}

/// CUDA 12 names the host as device -1.
fn location(id: i32) -> Location {
    Location { kind: if id == -1 { 2 } else { 1 }, id }
}

forward! {
    fn cudaThreadSynchronize() => cudaDeviceSynchronize();
    fn cudaThreadExit() => cudaDeviceReset();
    fn cudaEventElapsedTime_v2(out: *mut f32, start: Handle, end: Handle)
        => cudaEventElapsedTime(out => *mut f32, start => Handle, end => Handle);
    fn cudaMemAdvise_12(at: usize, size: usize, advice: u32, device: i32)
        => cudaMemAdvise(at => usize, size => usize, advice => u32, location(device) => Location);
    fn cudaMemAdvise_v2(at: usize, size: usize, advice: u32, to: Location)
        => cudaMemAdvise(at => usize, size => usize, advice => u32, to => Location);
    fn cudaMemPrefetchAsync_12(at: usize, size: usize, device: i32, stream: Handle)
        => cudaMemPrefetchAsync(at => usize, size => usize, location(device) => Location, 0 => u32, stream => Handle);
    fn cudaMemPrefetchAsync_v2(at: usize, size: usize, to: Location, flags: u32, stream: Handle)
        => cudaMemPrefetchAsync(at => usize, size => usize, to => Location, flags => u32, stream => Handle);
    fn cudaGraphAddDependencies_12(graph: Handle, from: Handles, to: Handles, count: usize)
        => cudaGraphAddDependencies(graph => Handle, from => Handles, to => Handles, 0 => usize, count => usize);
}

runtime_calls!(
    fn cudaGetDeviceProperties_v2(_: _, out: Out<Properties<1032>>, device: i32) {
        out.with(|| properties(ordinal(device)?, FIELDS_12))
    }

    fn cudaPointerGetAttributes_12(runtime: _, out: Out<PointerAttributes>, address: usize) {
        out.with(|| Ok(pointer_attributes(runtime, address)))
    }
);
