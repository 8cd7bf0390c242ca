//! NVIDIA's compiler for run time, which is loaded when it is first needed.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::{fs, ptr};

use cuda_sys::build_info;

use super::cache::Compiled;
use crate::base::exit_gate::InCall;
use crate::base::os::library::{self, Library};
use crate::base::{Attempt, ErrorKind, OnceMap, refuse};
use crate::runtime::exit;

/// Each of these includes `standard.h`, unless the source brings its own.
const STANDARD_HEADERS: &str = "cstdint stdint.h cstddef stddef.h cmath math.h cfloat float.h climits limits.h cstdio stdio.h \
                                cassert assert.h cuda.h cuda_runtime.h device_launch_parameters.h";

/// Under a toolkit's `include`. The headers of the last three name their neighbours with no folder, and NVRTC is told not to look
/// beside an including file, which for a text would be the working directory.
const HEADER_FOLDERS: [&str; 5] = ["", "cccl", "crt", "cooperative_groups", "cooperative_groups/details"];

const FILES: [&str; 2] = ["libnvrtc.so.12", "libnvrtc.so.13"];

type Program = *mut c_void;

macro_rules! functions {
    ($($field:ident = $name:ident($($type:ty),*);)*) => {
        /// Each returns an `nvrtcResult`, which is 0 for success.
        struct Nvrtc { $($field: unsafe extern "C" fn($($type),*) -> c_int,)* }

        impl Nvrtc {
            fn bind(library: &Library) -> Attempt<Self> {
                // SAFETY: these are the functions' types in CUDA 12 and 13.
                unsafe { Ok(Self { $($field: library.function(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    create = nvrtcCreateProgram(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy = nvrtcDestroyProgram(*mut Program);
    add_name = nvrtcAddNameExpression(Program, *const c_char);
    compile = nvrtcCompileProgram(Program, c_int, *const *const c_char);
    lowered_name = nvrtcGetLoweredName(Program, *const c_char, *mut *const c_char);
    log_size = nvrtcGetProgramLogSize(Program, *mut usize);
    log = nvrtcGetProgramLog(Program, *mut u8);
    cubin_size = nvrtcGetCUBINSize(Program, *mut usize);
    cubin = nvrtcGetCUBIN(Program, *mut u8);
    ptx_size = nvrtcGetPTXSize(Program, *mut usize);
    ptx = nvrtcGetPTX(Program, *mut u8);
    target_count = nvrtcGetNumSupportedArchs(*mut c_int);
    targets = nvrtcGetSupportedArchs(*mut u32);
}

pub(super) fn find() -> Attempt<PathBuf> {
    library::find(
        FILES,
        "Compiling at run time needs NVRTC: install it with `cargo xtask toolkit` or `cuda-safe toolkit`",
    )
}

/// That of the toolkit which the simulator's PTX front end was built with, if both are there.
pub(super) fn find_for_simulator() -> Option<PathBuf> {
    let folder = Path::new(build_info::SIMULATOR_LIBRARIES?);
    FILES.into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn open(path: &Path) -> Attempt<&'static Nvrtc> {
    static OPENED: OnceMap<Nvrtc> = OnceMap::new();
    OPENED.get_or_make(cuda_bridge::digest(path.as_os_str().as_encoded_bytes()), || {
        // NVRTC opens a second library by name alone, which fails unless the folder is on the loader's path.
        let beside = path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        for builtins in beside.filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so.")) {
            // SAFETY: it is NVIDIA's, and holds only data.
            let _ = unsafe { Library::open(&builtins.path()) };
        }
        // SAFETY: the library is NVIDIA's.
        Nvrtc::bind(&unsafe { Library::open(path) }?).inspect(|_| exit::run_first())
    })
}

/// Compiles the first of `files`, and finds the symbol that each of `addresses` names. No text holds a zero byte. The
/// inner error is the compiler's log. For the guard, the code is PTX with lines.
pub(super) fn compile(
    library: &Path,
    files: &[(&str, &str)],
    own_options: &[&str],
    addresses: &[&str],
    capability: (u32, u32),
    is_for_guard: bool,
) -> Attempt<Result<Compiled, String>> {
    let nvrtc = open(library)?;
    // Like the runtime, NVRTC frees its state at the exit under any thread that is inside it.
    let _in_call = InCall::begin();
    let has = |names: &[&str]| own_options.iter().any(|option| names.iter().any(|name| option.starts_with(name)));
    let mut options = vec!["-default-device".to_owned(), "-no-source-include".into()];
    options
        .extend((!has(&["-arch", "--gpu-architecture"])).then(|| nvrtc.target(capability, is_for_guard)).transpose()?);
    options.extend((is_for_guard && !has(&["-lineinfo", "--generate-line-info"])).then(|| "-lineinfo".into()));
    options.extend(cuda_sys::SIMULATED.then(|| "-D__CUDA_SIM__".into()));
    options.extend((!has(&["-std", "--std"])).then(|| "-std=c++17".into()));
    let is_debug = |option: &&&str| is_for_guard && ["-G", "--device-debug"].contains(*option);
    options.extend(own_options.iter().filter(|option| !is_debug(option)).map(|&option| option.into()));
    let real = fs::canonicalize(library).unwrap_or_else(|_| library.to_owned());
    for root in [real.ancestors().nth(2), Path::new(build_info::TOOLKIT_LIBRARIES).parent()].into_iter().flatten() {
        let folders = HEADER_FOLDERS.map(|folder| format!("-I{}", root.join("include").join(folder).display()));
        options.extend(
            folders.into_iter().filter(|_| root.join("include/cuda_fp16.h").exists() && root != Path::new("/usr")),
        );
    }

    let absent = STANDARD_HEADERS.split_whitespace().filter(|name| files.iter().all(|(own, _)| own != name));
    let standard = absent.map(|name| (name, "#include \"cuda_safe_standard.h\"\n"));
    let files: Vec<_> =
        files.iter().copied().chain(standard).chain([("cuda_safe_standard.h", include_str!("standard.h"))]).collect();
    let (names, texts) =
        (CStrings::new(files.iter().map(|file| file.0)), CStrings::new(files.iter().map(|file| file.1)));
    let (options, addresses) =
        (CStrings::new(options.iter().map(String::as_str)), CStrings::new(addresses.iter().copied()));
    let mut program = ptr::null_mut();
    // SAFETY: each list has the count that goes with it, and outlives the program, which is used only once it is made.
    unsafe {
        let (headers, count) = (files.len() as c_int - 1, options.pointers.len() as c_int);
        let status = (nvrtc.create)(
            &mut program,
            texts.pointers[0],
            names.pointers[0],
            headers,
            texts.pointers[1..].as_ptr(),
            names.pointers[1..].as_ptr(),
        );
        if status != 0 {
            return refuse(ErrorKind::Other, format!("NVRTC could not start, and gave the status {status}"));
        }
        addresses.pointers.iter().for_each(|&address| _ = (nvrtc.add_name)(program, address));
        let status = (nvrtc.compile)(program, count, options.pointers.as_ptr());
        let outcome = nvrtc.outcome(program, status, &addresses, is_for_guard);
        (nvrtc.destroy)(&mut program);
        Ok(outcome)
    }
}

impl Nvrtc {
    /// Machine code for this GPU, or else PTX for the newest older one that this release knows.
    fn target(&self, (major, minor): (u32, u32), only_ptx: bool) -> Attempt<String> {
        let (wanted, mut count) = (major.saturating_mul(10).saturating_add(minor), 0);
        // SAFETY: the pointers are valid for one count, and for that many numbers.
        let known = unsafe {
            (self.target_count)(&mut count);
            let mut known = vec![0; count as usize];
            (self.targets)(known.as_mut_ptr());
            known
        };
        match known.iter().filter(|&&target| target <= wanted).max() {
            Some(&target) if target == wanted && !only_ptx => Ok(format!("-arch=sm_{target}")),
            Some(target) => Ok(format!("-arch=compute_{target}")),
            None => refuse(
                ErrorKind::Unsupported,
                format!("this NVRTC compiles only for {known:?}. For older GPUs, use that of CUDA 12"),
            ),
        }
    }

    /// # Safety
    ///
    /// `program` is live, was given `addresses`, and has been compiled with this status.
    unsafe fn outcome(
        &self,
        program: Program,
        status: c_int,
        addresses: &CStrings,
        only_ptx: bool,
    ) -> Result<Compiled, String> {
        let fetch = |size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
                     get: unsafe extern "C" fn(Program, *mut u8) -> c_int| {
            let mut len = 0;
            // SAFETY: the program is live, and the vector has the size that it asks for.
            unsafe {
                size(program, &mut len);
                let mut bytes = vec![0; len];
                (len > 0 && get(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
            }
        };
        let log = String::from_utf8_lossy(&fetch(self.log_size, self.log).unwrap_or_default())
            .trim_end_matches('\0')
            .to_owned();
        let symbol = |&address: &*const c_char| {
            let mut symbol = ptr::null();
            // SAFETY: the program is live, and on success gives a C string.
            unsafe {
                ((self.lowered_name)(program, address, &mut symbol) == 0)
                    .then(|| CStr::from_ptr(symbol).to_string_lossy().into_owned())
            }
        };
        let image = (status == 0)
            .then(|| {
                fetch(self.cubin_size, self.cubin).filter(|_| !only_ptx).or_else(|| fetch(self.ptx_size, self.ptx))
            })
            .flatten();
        match image.and_then(|image| Some((image, addresses.pointers.iter().map(symbol).collect::<Option<_>>()?))) {
            Some((image, symbols)) => Ok(Compiled { image, symbols, sites: None, log }),
            None if log.is_empty() => Err(format!("it made no code, and gave the status {status}. Check the options")),
            None => Err(log),
        }
    }
}

/// A list of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let owned: Vec<_> = texts.map(|text| CString::new(text).unwrap_or_default()).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }
}
