//! The entry points that nvcc's host code calls, to register a file's kernels and variables and to launch with `<<<…>>>`.
//!
//! `cuda-sim-compile` gives each object its own `__cudaRegisterFatBinary`, which returns the [`Module`] that it
//! translated from the file's PTX. nvcc's code then hands that back as the file's handle.

use crate::base::{Handle, Shape, Status, fatal};
use crate::device::kernel::{Indices, KernelInfo, Signature};
use crate::host::guard::RuntimeGuard;
use crate::host::process;
use crate::memory::variables;
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

/// A C string that lasts as long as the process.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Name(*const c_char);

impl Name {
    fn get(self) -> &'static CStr {
        // SAFETY: the invariant of `Name`.
        unsafe { CStr::from_ptr(self.0) }
    }
}

/// A static list that ends with a null pointer.
#[repr(transparent)]
struct List<T: 'static>(*const Option<&'static T>);

impl<T> List<T> {
    fn iter(&self) -> impl Iterator<Item = &'static T> {
        // SAFETY: the invariant of `List`. Nothing after the null pointer is read.
        (0..).map_while(|index| unsafe { self.0.add(index).read() })
    }
}

/// A file's device code. `ptx/thread.h` declares this type and the next two.
#[repr(C)]
pub(super) struct Module {
    indices: extern "C" fn() -> *mut Indices,
    kernels: List<ModuleKernel>,
    variables: List<ModuleVariable>,
}

#[repr(C)]
struct ModuleKernel {
    symbol: Name,
    name: Name,
    invoke: unsafe extern "C" fn(usize, *const usize),
    parameters: usize,
    count: usize,
    shared: usize,
    max_threads: u32,
    cluster: [u32; 3],
}

#[repr(C)]
struct ModuleVariable {
    symbol: Name,
    name: Name,
    image: usize,
    size: usize,
    is_managed: bool,
}

impl Module {
    fn bind_variables(&self) {
        // A managed variable is copied at once, and the variables that it points to must be known by then.
        for is_managed in [false, true] {
            self.variables.iter().filter(|it| it.is_managed == is_managed).for_each(|it| _ = it.bind());
        }
    }

    fn variable(&self, symbol: Name) -> Option<&'static ModuleVariable> {
        self.variables.iter().find(|variable| variable.symbol.get() == symbol.get())
    }
}

impl ModuleKernel {
    /// From now on, `handle` launches it.
    fn register(&self, module: &Module, handle: usize) {
        let &Self { invoke, parameters, count, shared, max_threads, cluster, .. } = self;
        let kernels = &mut RuntimeGuard::open().kernels;
        kernels.register(handle, self.name.get(), Signature { invoke, indices: module.indices, parameters, count });
        kernels.learn([KernelInfo { function: handle, kernel: handle, shared, max_threads, cluster }].into_iter());
    }
}

/// A kernel or a variable of a module that was loaded from PTX.
pub struct Item {
    /// Its name in the PTX.
    pub symbol: String,
    /// What the runtime's functions know it by.
    pub handle: *const c_void,
    /// The bytes of each parameter, or of the variable.
    pub sizes: Vec<usize>,
}

/// Registers a module that has no host code, and gives its kernels and its variables.
pub(super) fn register_alone(module: &'static Module) -> [Vec<Item>; 2] {
    module.bind_variables();
    let item = |symbol: Name, handle, sizes| Item { symbol: symbol.get().to_string_lossy().into(), handle, sizes };
    let kernel = |kernel: &'static ModuleKernel| {
        let handle = std::ptr::from_ref(kernel);
        kernel.register(module, handle as usize);
        // SAFETY: a translation points to a static array of `count` sizes and alignments.
        let parameters = unsafe { std::slice::from_raw_parts(kernel.parameters as *const [usize; 2], kernel.count) };
        item(kernel.symbol, handle.cast(), parameters.iter().map(|[size, _]| *size).collect())
    };
    let variable = |it: &ModuleVariable| item(it.symbol, it.image as *const c_void, vec![it.size]);
    [module.kernels.iter().map(kernel).collect(), module.variables.iter().map(variable).collect()]
}

impl ModuleVariable {
    /// Returns the address at which the host sees it.
    fn bind(&self) -> usize {
        // SAFETY: the image is a static array of this size.
        unsafe { variables::bind(self.image, self.size, &self.name.get().to_string_lossy(), self.is_managed, None) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimRegisterModule(module: &'static Module) -> &'static Module {
    process::HAS_PTX.store(true, Relaxed);
    module.bind_variables();
    module
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(_: usize) -> ! {
    fatal("part of this program was compiled by nvcc itself, for a GPU. Rebuild all of it with cuda-sim-nvcc")
}

/// What the stand-in for a function of NVIDIA's calls.
#[unsafe(no_mangle)]
extern "C" fn cudaSimLacks(function: Name) -> ! {
    fatal(&format!("the program called `{}`, which the simulator does not have", function.get().to_string_lossy()))
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_: &Module) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(_: &Module) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(_: usize) -> bool {
    true
}

/// `stub` is the host function that stands for the kernel. A kernel that the device's pass left out stays unknown.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFunction(module: &Module, stub: usize, _: usize, symbol: Name) {
    if let Some(kernel) = module.kernels.iter().find(|kernel| kernel.symbol.get() == symbol.get()) {
        kernel.register(module, stub);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(module: &Module, on_host: usize, _: usize, symbol: Name) {
    if let Some(variable) = module.variable(symbol) {
        variables::add_symbol(on_host, variable.image);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterManagedVar(module: &Module, on_host: &mut usize, _: usize, symbol: Name) {
    if let Some(variable) = module.variable(symbol) {
        *on_host = variable.bind();
    }
}

/// The grid, the block, the bytes of dynamic shared memory, and the stream.
type Configuration = (Shape, Shape, usize, Handle);

thread_local! {
    /// What stands between `<<<` and `>>>`. It is a stack because a launch's arguments may launch too.
    /// It is never dropped, since a static object's destructor may still launch.
    static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<Configuration>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(grid: Shape, block: Shape, shared: usize, stream: Handle) -> Status {
    CONFIGURATIONS.with_borrow_mut(|stack| stack.push((grid, block, shared, stream)));
    Status::SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaPopCallConfiguration(
    grid: *mut Shape,
    block: *mut Shape,
    shared: *mut usize,
    stream: *mut Handle,
) -> Status {
    let Some(top) = CONFIGURATIONS.with_borrow_mut(|stack| stack.pop()) else {
        return super::end(Err(Status::MISSING_CONFIGURATION));
    };
    // SAFETY: nvcc's code passes four variables of its own.
    unsafe { (*grid, *block, *shared, *stream) = top };
    Status::SUCCESS
}

/// A kernel's handle is its stub's address.
#[unsafe(no_mangle)]
extern "C" fn __cudaGetKernel(handle: &mut usize, stub: usize) -> Status {
    *handle = stub;
    Status::SUCCESS
}
