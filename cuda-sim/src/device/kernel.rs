//! Kernels as the compiled code registers them, and one launch of a kernel.

use super::guard::Guard;
use crate::base::limits::{BLOCK_SHARED, BLOCK_THREADS};
use crate::base::{Geometry, Result, Shape, Status, require};
use crate::check::{arguments::Bounds, op::Op, report};
use rustc_hash::FxHashMap;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

/// A host thread's `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
#[repr(C)]
pub struct Indices {
    pub thread: Shape,
    pub block: Shape,
    pub block_shape: Shape,
    pub grid_shape: Shape,
}

/// How to call a kernel. `launch.h` makes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Signature {
    pub invoke: unsafe extern "C" fn(kernel: usize, arguments: *const usize),
    pub indices: extern "C" fn() -> *mut Indices,
    /// The address of each parameter's size and alignment.
    pub parameters: usize,
    pub count: usize,
}

/// A row of the table that `cuda-sim-compile` appends to each object.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelInfo {
    /// A kernel, or a function that only calls `kernel`.
    pub function: usize,
    pub kernel: usize,
    /// Bytes of static shared memory.
    pub shared: usize,
    pub max_threads: u32,
    pub cluster: [u32; 3],
}

impl KernelInfo {
    pub fn max_threads(&self) -> usize {
        if self.max_threads == 0 { BLOCK_THREADS } else { BLOCK_THREADS.min(self.max_threads as usize) }
    }

    pub fn cluster(&self) -> Option<Shape> {
        (self.cluster[0] != 0).then(|| Shape(self.cluster.map(|size| size.max(1))))
    }
}

pub struct Kernel {
    pub address: usize,
    pub name: Arc<str>,
    pub signature: Signature,
    /// Where each parameter lies among the arguments.
    layout: Vec<Range<usize>>,
}

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Chunk(#[expect(dead_code, reason = "only kernels read it")] MaybeUninit<[u8; 128]>);

/// A copy of a launch's arguments.
pub struct Arguments {
    bytes: Vec<Chunk>,
    /// The address of each, and one more so that the list has an address of its own.
    pub pointers: Vec<usize>,
}

impl Arguments {
    pub fn range(&self) -> Range<usize> {
        let range = self.bytes.as_ptr_range();
        range.start as usize..range.end as usize
    }
}

impl Kernel {
    /// The addresses of each parameter's bytes.
    pub fn parameters(&self, arguments: &Arguments) -> impl Iterator<Item = Range<usize>> {
        self.layout.iter().zip(&arguments.pointers).map(|(place, &start)| start..start + place.len())
    }

    /// # Safety
    /// `arguments` must be null or point to a pointer to each of the kernel's parameters.
    pub unsafe fn copy_arguments(&self, arguments: *const *const u8) -> Result<Arguments> {
        require(!arguments.is_null() || self.layout.is_empty(), Status::INVALID_VALUE)?;
        let size = self.layout.last().map_or(0, |last| last.end);
        let mut bytes = vec![Chunk(MaybeUninit::uninit()); size.div_ceil(size_of::<Chunk>())];
        let start = bytes.as_mut_ptr().cast::<u8>();
        for (index, place) in self.layout.iter().enumerate() {
            // SAFETY: the caller vouches for the source, and `bytes` reaches to the end of the last parameter.
            unsafe { start.add(place.start).copy_from(arguments.add(index).read(), place.len()) };
        }
        let pointers = self.layout.iter().map(|place| start as usize + place.start).chain([0]).collect();
        Ok(Arguments { bytes, pointers })
    }
}

#[derive(Default)]
pub struct Kernels {
    registered: FxHashMap<usize, Arc<Kernel>>,
    info: FxHashMap<usize, KernelInfo>,
    /// By kernel and device: the dynamic shared memory that the program has asked to be allowed.
    opt_ins: FxHashMap<(usize, usize), usize>,
}

impl Kernels {
    pub fn register(&mut self, address: usize, name: &CStr, signature: Signature) {
        if address == 0 || self.registered.get(&address).is_some_and(|known| name.is_empty() || !known.name.is_empty())
        {
            return;
        }
        let mut end = 0usize;
        let place = |&[size, alignment]: &[usize; 2]| {
            end = end.next_multiple_of(alignment) + size;
            end - size..end
        };
        // SAFETY: `launch.h` points to a static array of `count` parameters.
        let parameters = unsafe { std::slice::from_raw_parts(signature.parameters as *const _, signature.count) };
        let (name, layout) = (name.to_string_lossy().into(), parameters.iter().map(place).collect());
        self.registered.insert(address, Arc::new(Kernel { address, name, signature, layout }));
    }

    pub fn learn(&mut self, rows: impl Iterator<Item = KernelInfo>) {
        self.info.extend(rows.map(|info| (info.function, info)));
    }

    pub fn find(&self, address: usize) -> Result<(Arc<Kernel>, KernelInfo)> {
        let kernel = self.registered.get(&address).ok_or(Status::INVALID_DEVICE_FUNCTION)?;
        // A function with no row is not a kernel, unless it is the wrapper that launches an overloaded kernel from
        // another file.
        let by_name = (address == kernel.signature.invoke as usize)
            .then(|| KernelInfo { kernel: address, ..KernelInfo::default() });
        Ok((kernel.clone(), self.info.get(&address).copied().or(by_name).ok_or(Status::INVALID_RESOURCE_HANDLE)?))
    }

    pub fn dynamic_limit(&self, info: &KernelInfo, device: usize) -> usize {
        self.opt_ins.get(&(info.kernel, device)).copied().unwrap_or(BLOCK_SHARED.saturating_sub(info.shared))
    }

    pub fn set_dynamic_limit(&mut self, info: &KernelInfo, device: usize, bytes: usize) {
        self.opt_ins.insert((info.kernel, device), bytes);
    }

    pub fn reset(&mut self, device: usize) {
        self.opt_ins.retain(|key, _| key.1 != device);
    }
}

pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub arguments: Arguments,
    /// Present for a launch from Rust, when checking.
    pub bounds: Option<Bounds>,
    /// Present for a guarded kernel of the source front end.
    pub guard: Option<Guard>,
    pub geometry: Geometry,
    /// Bytes of dynamic shared memory.
    pub shared: usize,
    /// How many blocks the device holds at once.
    pub resident: usize,
    pub is_cooperative: bool,
}

impl Launch {
    /// See [`report::inherit_faults`]. `op` is one run of this launch.
    pub fn inherits_faults(&self, op: &Op) -> bool {
        report::inherit_faults(op.origin, &self.bounds.as_ref().map(Bounds::uses).unwrap_or_default(), true)
    }
}
