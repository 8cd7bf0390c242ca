//! The few calls of NVIDIA's management library that the reports need.

use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::{Process, Reading, Unavailable};
use crate::library::Library;
use crate::text::from_c_array;

const INSUFFICIENT_SIZE: Status = Status(7);

/// Calls a function whose parameters have the given types. The caller supplies the `unsafe` block and its reason.
macro_rules! ask {
    ($nvml:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        match $nvml.0.function::<unsafe extern "C" fn($($type),*) -> Status>($name) {
            Some(function) => function($($argument),*),
            None => Status(13),
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
struct Status(c_uint);

impl Status {
    fn check(self) -> Reading<()> {
        Err(Unavailable::new(match self.0 {
            0 => return Ok(()),
            3 => "not supported by this device",
            4 | 17 => "no permission",
            6 => "NVML does not list this device",
            9 => "the NVIDIA driver is not loaded",
            13 | 25 => "not in this driver's NVML",
            15 | 16 => "the GPU is lost, and needs a reset",
            18 => "the driver's library and kernel module differ: reboot",
            code => return Err(Unavailable::new(format!("NVML error {code}"))),
        }))
    }
}

/// The library, initialised for the rest of the process.
#[derive(Clone, Copy)]
pub(super) struct Nvml(Library);

/// A GPU or a MIG instance.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    nvml: Nvml,
    raw: Raw,
}

type Raw = *mut c_void;

/// `nvmlMemory_v2_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Memory {
    version: c_uint,
    pub(super) total: u64,
    reserved: u64,
    pub(super) free: u64,
    pub(super) used: u64,
}

/// `nvmlProcessInfo_v2_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ProcessInfo {
    pid: c_uint,
    memory: u64,
    instances: [c_uint; 2],
}

/// What a versioned struct holds in its first field.
const fn version<T>(number: c_uint) -> c_uint {
    size_of::<T>() as c_uint | number << 24
}

impl Nvml {
    pub(super) fn get() -> Reading<Self> {
        static NVML: OnceLock<Nvml> = OnceLock::new();
        if let Some(&nvml) = NVML.get() {
            return Ok(nvml);
        }
        // SAFETY: the library is the driver's own.
        let library = unsafe { Library::open(c"libnvidia-ml.so.1") };
        let nvml = Self(library.map_err(|why| Unavailable::new(format!("no NVML: {why}")))?);
        // SAFETY: it takes nothing, and may be called many times.
        unsafe { ask!(nvml, c"nvmlInit_v2",) }.check()?;
        Ok(*NVML.get_or_init(|| nvml))
    }

    pub(super) fn driver_version(self) -> Reading<String> {
        let mut text = [0; 96];
        // SAFETY: these are its types, and the buffer has this length.
        unsafe { ask!(self, c"nvmlSystemGetDriverVersion", text.as_mut_ptr() => *mut c_char, 96 => c_uint) }.check()?;
        Ok(from_c_array(&text))
    }

    pub(super) fn device(self, uuid: &str) -> Reading<Handle> {
        let (uuid, mut raw) = (CString::new(uuid).unwrap_or_default(), ptr::null_mut());
        // SAFETY: these are its types, and both pointers are valid.
        unsafe { ask!(self, c"nvmlDeviceGetHandleByUUID", uuid.as_ptr() => *const c_char, &mut raw => *mut Raw) }
            .check()?;
        Ok(Handle { nvml: self, raw })
    }

    fn process_name(self, pid: c_uint) -> Option<String> {
        let mut name = [0; 1024];
        let buffer = name.as_mut_ptr();
        // SAFETY: these are its types, and the buffer has this length.
        let status =
            unsafe { ask!(self, c"nvmlSystemGetProcessName", pid => c_uint, buffer => *mut c_char, 1024 => c_uint) };
        status.check().ok().map(|()| from_c_array(&name)).filter(|name| !name.is_empty())
    }
}

impl Handle {
    /// # Safety
    ///
    /// The function takes a device and a pointer to a `T`.
    unsafe fn fill<T>(self, function: &CStr, mut value: T) -> Reading<T> {
        // SAFETY: the caller's promise.
        unsafe { ask!(self.nvml, function, self.raw => Raw, &mut value => *mut T) }.check().map(|()| value)
    }

    /// The GPU that a MIG instance is part of, or else this device.
    pub(super) fn whole_gpu(self) -> Self {
        // SAFETY: it gives a device, and refuses one that is no MIG instance.
        let raw = unsafe { self.fill(c"nvmlDeviceGetDeviceHandleFromMigDeviceHandle", self.raw) };
        Self { raw: raw.unwrap_or(self.raw), ..self }
    }

    pub(super) fn memory(self) -> Reading<Memory> {
        // SAFETY: that is its struct.
        unsafe {
            self.fill(c"nvmlDeviceGetMemoryInfo_v2", Memory { version: version::<Memory>(2), ..Memory::default() })
        }
    }

    /// Of the GPU and of its memory.
    pub(super) fn utilisation(self) -> Reading<[c_uint; 2]> {
        // SAFETY: its struct is these two numbers.
        unsafe { self.fill(c"nvmlDeviceGetUtilizationRates", [0; 2]) }
    }

    pub(super) fn temperature(self) -> Reading<i32> {
        const CHIP: c_uint = 0;
        // SAFETY: its struct is a version, a sensor and the answer, of 32 bits each.
        let newer = unsafe { self.fill(c"nvmlDeviceGetTemperatureV", [version::<[c_uint; 3]>(1), CHIP, 0]) };
        let degrees = newer.map(|[_, _, degrees]| degrees).or_else(|_| {
            let (older, mut degrees) = (c"nvmlDeviceGetTemperature", 0);
            // SAFETY: these are its types, and the pointer is valid for a write.
            unsafe { ask!(self.nvml, older, self.raw => Raw, CHIP => c_uint, &mut degrees => *mut c_uint) }.check()?;
            Ok(degrees)
        });
        degrees.map(u32::cast_signed)
    }

    pub(super) fn power(self) -> Reading<c_uint> {
        // SAFETY: it gives an unsigned int.
        unsafe { self.fill(c"nvmlDeviceGetPowerUsage", 0) }
    }

    pub(super) fn power_limit(self) -> Reading<c_uint> {
        // SAFETY: it gives an unsigned int.
        unsafe { self.fill(c"nvmlDeviceGetEnforcedPowerLimit", 0) }
    }

    pub(super) fn mig_enabled(self) -> Reading<bool> {
        let (function, mut now, mut pending) = (c"nvmlDeviceGetMigMode", 0, 0);
        // SAFETY: these are its types, and both pointers are valid for a write.
        unsafe { ask!(self.nvml, function, self.raw => Raw, &mut now => *mut c_uint, &mut pending => *mut c_uint) }
            .check()?;
        Ok(now != 0)
    }

    pub(super) fn processes(self) -> Reading<Vec<Process>> {
        // SAFETY: all three take these parameters. The `_v3` ones have had structs of different sizes.
        let [computing, drawing, sharing] = [
            c"nvmlDeviceGetComputeRunningProcesses_v2",
            c"nvmlDeviceGetGraphicsRunningProcesses_v2",
            c"nvmlDeviceGetMPSComputeRunningProcesses_v2",
        ]
        .map(|function| unsafe { self.list(function) });
        let mut all = [computing?, drawing.unwrap_or_default(), sharing.unwrap_or_default()].concat();
        all.sort_by_key(|info| info.pid);
        all.dedup_by_key(|info| (info.pid, info.instances));
        let process = |ProcessInfo { pid, memory, .. }| Process {
            pid,
            name: self.nvml.process_name(pid),
            memory_used: (memory != u64::MAX).then_some(memory as usize),
        };
        Ok(all.into_iter().map(process).collect())
    }

    /// # Safety
    ///
    /// The function takes a device, a pointer to a count, and that many `ProcessInfo`s.
    unsafe fn list(self, function: &CStr) -> Reading<Vec<ProcessInfo>> {
        // Processes can start between two calls, so the size that a refusal names is no promise.
        for room in [64, 1024, 65536] {
            let (mut infos, mut count) = (vec![ProcessInfo::default(); room], room as c_uint);
            let buffer = infos.as_mut_ptr();
            // SAFETY: the caller's promise.
            let status = unsafe {
                ask!(self.nvml, function, self.raw => Raw, &mut count => *mut c_uint, buffer => *mut ProcessInfo)
            };
            if status != INSUFFICIENT_SIZE {
                infos.truncate(count as usize);
                return status.check().map(|()| infos);
            }
        }
        Err(Unavailable::new("too many processes"))
    }
}
