//! Passes ranges to a tool such as Nsight.
//!
//! NVTX has no library of its own. A tool names its library in `NVTX_INJECTION64_PATH`; the program calls that library's
//! initialiser, which asks for tables of function slots and fills in the ones that it wants to hear from.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, mem, ptr};

use libloading::Library;

/// The slots of each of NVTX's modules, which are numbered from 1. Slot 0 of each is unused.
const MODULE_SLOTS: [usize; 6] = [16, 9, 15, 7, 16, 7];
const MAX_SLOTS: usize = 16;
/// In the first module: `nvtxRangeStartA` and `nvtxRangeEnd`. Unlike pushed ranges, theirs can end in any order.
const START: usize = 5;
const END: usize = 7;

type Slot = AtomicPtr<c_void>;
type ExportTable = extern "C" fn(u32) -> *const c_void;

static SLOTS: [[Slot; MAX_SLOTS]; 6] = [const { [const { Slot::new(ptr::null_mut()) }; MAX_SLOTS] }; 6];

type Start = unsafe extern "C" fn(*const c_char) -> u64;
type End = unsafe extern "C" fn(u64);

struct Tool {
    start: Start,
    end: End,
}

/// Gives the range's id, if a tool is listening.
pub(super) fn start(name: impl FnOnce() -> String) -> Option<u64> {
    let tool = tool()?;
    let name = CString::new(name().replace('\0', "\\0")).unwrap_or_default();
    // SAFETY: the tool has been initialised, and copies the name.
    Some(unsafe { (tool.start)(name.as_ptr()) })
}

pub(super) fn end(id: u64) {
    if let Some(tool) = tool() {
        // SAFETY: the tool has been initialised.
        unsafe { (tool.end)(id) };
    }
}

fn tool() -> Option<&'static Tool> {
    static TOOL: OnceLock<Option<Tool>> = OnceLock::new();
    TOOL.get_or_init(attach).as_ref()
}

fn attach() -> Option<Tool> {
    let path = env::var_os("NVTX_INJECTION64_PATH").filter(|path| !path.is_empty())?;
    // SAFETY: whoever starts the program vouches for the library, as with `LD_PRELOAD`. It is never unloaded.
    let tool = mem::ManuallyDrop::new(unsafe { Library::new(path) }.ok()?);
    // SAFETY: this is the function's type.
    let initialise =
        unsafe { tool.get::<unsafe extern "C" fn(ExportTable) -> c_int>("InitializeInjectionNvtx2") }.ok()?;
    // SAFETY: the tables below have the layouts of NVTX 3, and live for ever.
    if unsafe { initialise(export_table) } == 0 {
        return None;
    }
    let [start, end] = [START, END].map(|slot| SLOTS[0][slot].load(Ordering::Acquire));
    // SAFETY: each of the two slots is null, or holds a function of this type.
    unsafe {
        Some(Tool {
            start: mem::transmute::<*mut c_void, Option<Start>>(start)?,
            end: mem::transmute::<*mut c_void, Option<End>>(end)?,
        })
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    #[repr(C)]
    struct Callbacks(usize, unsafe extern "C" fn(c_uint, *mut *const Option<&'static Slot>, *mut c_uint) -> c_int);
    #[repr(C)]
    struct Version(usize, u32, u32, extern "C" fn(u32));
    extern "C" fn note_tool_version(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks(size_of::<Callbacks>(), module_table);
    static VERSION: Version = Version(size_of::<Version>(), 3, 0, note_tool_version);
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSION).cast(),
        _ => ptr::null(),
    }
}

/// Gives a module's list of pointers to slots, which ends in a null, and its length without that.
///
/// # Safety
///
/// Each pointer is null or valid for a write.
unsafe extern "C" fn module_table(module: c_uint, table: *mut *const Option<&'static Slot>, len: *mut c_uint) -> c_int {
    static TABLES: OnceLock<[[Option<&Slot>; MAX_SLOTS + 1]; 6]> = OnceLock::new();
    let tables = TABLES.get_or_init(|| {
        std::array::from_fn(|module| {
            std::array::from_fn(|slot| (1..MODULE_SLOTS[module]).contains(&slot).then(|| &SLOTS[module][slot]))
        })
    });
    let Some(module) = (module as usize).checked_sub(1).filter(|&module| module < tables.len()) else { return 0 };
    if !table.is_null() {
        // SAFETY: the caller's promise.
        unsafe { table.write(tables[module].as_ptr()) };
    }
    if !len.is_null() {
        // SAFETY: the caller's promise.
        unsafe { len.write(MODULE_SLOTS[module] as c_uint) };
    }
    1
}
