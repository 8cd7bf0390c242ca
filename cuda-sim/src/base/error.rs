//! The runtime's status codes.

use std::ffi::CStr;

/// A `cudaError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

/// Gives `error` unless `condition` holds.
pub fn require(condition: bool, error: Status) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

impl Status {
    /// Whether this is a kernel's fault, which ends the use of its device.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 700 | 702 | 710 | 714..=719)
    }

    /// The code's name and its description.
    pub fn name_and_text(self) -> (&'static CStr, &'static CStr) {
        const UNKNOWN: &CStr = c"unrecognized error code";
        CODES.iter().find(|row| row.0 == self.0).map_or((UNKNOWN, UNKNOWN), |row| (row.1, row.2))
    }
}

/// Defines `CODES`, and a constant for each code that the simulator itself returns.
macro_rules! codes {
    ($($code:literal $($constant:ident)?: $name:literal, $text:literal;)*) => {
        const CODES: &[(u32, &CStr, &CStr)] = &[$(($code, $name, $text)),*];

        impl Status {
            $($(pub const $constant: Self = Self($code);)?)*
        }
    };
}

codes! {
    0 SUCCESS: c"cudaSuccess", c"no error";
    1 INVALID_VALUE: c"cudaErrorInvalidValue", c"invalid argument";
    2 MEMORY_ALLOCATION: c"cudaErrorMemoryAllocation", c"out of memory";
    3 INITIALIZATION_ERROR: c"cudaErrorInitializationError", c"initialization error";
    4: c"cudaErrorCudartUnloading", c"the process is exiting";
    9: c"cudaErrorInvalidConfiguration", c"invalid configuration argument";
    12 INVALID_PITCH_VALUE: c"cudaErrorInvalidPitchValue", c"invalid pitch argument";
    13 INVALID_SYMBOL: c"cudaErrorInvalidSymbol", c"invalid device symbol";
    17: c"cudaErrorInvalidDevicePointer", c"invalid device pointer";
    21 INVALID_MEMCPY_DIRECTION: c"cudaErrorInvalidMemcpyDirection", c"bad direction for a copy";
    34 STUB_LIBRARY: c"cudaErrorStubLibrary", c"the driver is only a stub";
    35 INSUFFICIENT_DRIVER: c"cudaErrorInsufficientDriver", c"the driver is missing or too old";
    36: c"cudaErrorCallRequiresNewerDriver", c"this call needs a newer driver";
    46 DEVICES_UNAVAILABLE: c"cudaErrorDevicesUnavailable", c"no device is free";
    52 MISSING_CONFIGURATION: c"cudaErrorMissingConfiguration", c"a kernel was called without <<<...>>>";
    98 INVALID_DEVICE_FUNCTION: c"cudaErrorInvalidDeviceFunction", c"not a kernel";
    100 NO_DEVICE: c"cudaErrorNoDevice", c"no device is visible";
    101 INVALID_DEVICE: c"cudaErrorInvalidDevice", c"invalid device ordinal";
    200: c"cudaErrorInvalidKernelImage", c"damaged device code";
    201 DEVICE_UNINITIALIZED: c"cudaErrorDeviceUninitialized", c"the device has no context";
    205 MAP_BUFFER_OBJECT_FAILED: c"cudaErrorMapBufferObjectFailed", c"the memory could not be mapped";
    209: c"cudaErrorNoKernelImageForDevice", c"no code for this device";
    214: c"cudaErrorECCUncorrectable", c"memory is corrupt";
    215 UNSUPPORTED_LIMIT: c"cudaErrorUnsupportedLimit", c"no such limit";
    217 PEER_ACCESS_UNSUPPORTED: c"cudaErrorPeerAccessUnsupported", c"these devices cannot be peers";
    218: c"cudaErrorInvalidPtx", c"the PTX did not compile";
    222: c"cudaErrorUnsupportedPtxVersion", c"the PTX is newer than the driver";
    304 OPERATING_SYSTEM: c"cudaErrorOperatingSystem", c"a system call failed";
    400 INVALID_RESOURCE_HANDLE: c"cudaErrorInvalidResourceHandle", c"invalid resource handle";
    401 ILLEGAL_STATE: c"cudaErrorIllegalState", c"not valid in this state";
    500: c"cudaErrorSymbolNotFound", c"no such symbol";
    600 NOT_READY: c"cudaErrorNotReady", c"device not ready";
    700 ILLEGAL_ADDRESS: c"cudaErrorIllegalAddress", c"an illegal memory access was encountered";
    701: c"cudaErrorLaunchOutOfResources", c"the launch needs too many resources";
    702: c"cudaErrorLaunchTimeout", c"the kernel ran too long";
    704 PEER_ACCESS_ALREADY_ENABLED: c"cudaErrorPeerAccessAlreadyEnabled", c"peer access is on already";
    705 PEER_ACCESS_NOT_ENABLED: c"cudaErrorPeerAccessNotEnabled", c"peer access is off";
    708: c"cudaErrorSetOnActiveProcess", c"too late to change this";
    709: c"cudaErrorContextIsDestroyed", c"the context is gone";
    710 ASSERT: c"cudaErrorAssert", c"device-side assert triggered";
    712 HOST_MEMORY_ALREADY_REGISTERED: c"cudaErrorHostMemoryAlreadyRegistered", c"the range is registered already";
    713 HOST_MEMORY_NOT_REGISTERED: c"cudaErrorHostMemoryNotRegistered", c"the pointer is not registered";
    714: c"cudaErrorHardwareStackError", c"a stack overflowed";
    715: c"cudaErrorIllegalInstruction", c"illegal instruction";
    716 MISALIGNED_ADDRESS: c"cudaErrorMisalignedAddress", c"misaligned address";
    717: c"cudaErrorInvalidAddressSpace", c"wrong address space";
    718: c"cudaErrorInvalidPc", c"bad program counter";
    719 LAUNCH_FAILURE: c"cudaErrorLaunchFailure", c"unspecified launch failure";
    720 COOPERATIVE_LAUNCH_TOO_LARGE: c"cudaErrorCooperativeLaunchTooLarge", c"the cooperative grid does not fit";
    800 NOT_PERMITTED: c"cudaErrorNotPermitted", c"operation not permitted";
    801 NOT_SUPPORTED: c"cudaErrorNotSupported", c"operation not supported";
    802: c"cudaErrorSystemNotReady", c"the system is not ready";
    803: c"cudaErrorSystemDriverMismatch", c"the drivers do not match";
    804: c"cudaErrorCompatNotSupportedOnDevice", c"no forward compatibility on this device";
    900 STREAM_CAPTURE_UNSUPPORTED: c"cudaErrorStreamCaptureUnsupported", c"not allowed during a capture";
    901 STREAM_CAPTURE_INVALIDATED: c"cudaErrorStreamCaptureInvalidated", c"an earlier error spoiled the capture";
    902 STREAM_CAPTURE_MERGE: c"cudaErrorStreamCaptureMerge", c"two captures would merge";
    903 STREAM_CAPTURE_UNMATCHED: c"cudaErrorStreamCaptureUnmatched", c"the capture began on another stream";
    904 STREAM_CAPTURE_UNJOINED: c"cudaErrorStreamCaptureUnjoined", c"a forked stream was not joined";
    905 STREAM_CAPTURE_ISOLATION: c"cudaErrorStreamCaptureIsolation", c"the capture would wait for work outside it";
    906 STREAM_CAPTURE_IMPLICIT: c"cudaErrorStreamCaptureImplicit", c"the default stream would wait for a capture";
    907 CAPTURED_EVENT: c"cudaErrorCapturedEvent", c"the event belongs to a capture";
    908 STREAM_CAPTURE_WRONG_THREAD: c"cudaErrorStreamCaptureWrongThread", c"the capture began on another thread";
    910 GRAPH_EXEC_UPDATE_FAILURE: c"cudaErrorGraphExecUpdateFailure", c"the graphs differ too much";
    912 INVALID_CLUSTER_SIZE: c"cudaErrorInvalidClusterSize", c"bad cluster shape";
    999: c"cudaErrorUnknown", c"unknown error";
}
