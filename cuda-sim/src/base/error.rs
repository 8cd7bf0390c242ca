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

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const MEMORY_ALLOCATION: Self = Self(2);
    pub const INITIALIZATION_ERROR: Self = Self(3);
    pub const INVALID_PITCH_VALUE: Self = Self(12);
    pub const INVALID_SYMBOL: Self = Self(13);
    pub const INVALID_MEMCPY_DIRECTION: Self = Self(21);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const INSUFFICIENT_DRIVER: Self = Self(35);
    pub const DEVICES_UNAVAILABLE: Self = Self(46);
    pub const INVALID_DEVICE_FUNCTION: Self = Self(98);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const DEVICE_UNINITIALIZED: Self = Self(201);
    pub const MAP_BUFFER_OBJECT_FAILED: Self = Self(205);
    pub const UNSUPPORTED_LIMIT: Self = Self(215);
    pub const PEER_ACCESS_UNSUPPORTED: Self = Self(217);
    pub const OPERATING_SYSTEM: Self = Self(304);
    pub const INVALID_RESOURCE_HANDLE: Self = Self(400);
    pub const ILLEGAL_STATE: Self = Self(401);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const PEER_ACCESS_ALREADY_ENABLED: Self = Self(704);
    pub const PEER_ACCESS_NOT_ENABLED: Self = Self(705);
    pub const ASSERT: Self = Self(710);
    pub const HOST_MEMORY_ALREADY_REGISTERED: Self = Self(712);
    pub const HOST_MEMORY_NOT_REGISTERED: Self = Self(713);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILURE: Self = Self(719);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const NOT_PERMITTED: Self = Self(800);
    pub const NOT_SUPPORTED: Self = Self(801);
    pub const STREAM_CAPTURE_UNSUPPORTED: Self = Self(900);
    pub const STREAM_CAPTURE_INVALIDATED: Self = Self(901);
    pub const STREAM_CAPTURE_MERGE: Self = Self(902);
    pub const STREAM_CAPTURE_UNMATCHED: Self = Self(903);
    pub const STREAM_CAPTURE_UNJOINED: Self = Self(904);
    pub const STREAM_CAPTURE_ISOLATION: Self = Self(905);
    pub const STREAM_CAPTURE_IMPLICIT: Self = Self(906);
    pub const CAPTURED_EVENT: Self = Self(907);
    pub const STREAM_CAPTURE_WRONG_THREAD: Self = Self(908);
    pub const GRAPH_EXEC_UPDATE_FAILURE: Self = Self(910);
    pub const INVALID_CLUSTER_SIZE: Self = Self(912);
}

const CODES: &[(u32, &CStr, &CStr)] = &[
    (0, c"cudaSuccess", c"no error"),
    (1, c"cudaErrorInvalidValue", c"invalid argument"),
    (2, c"cudaErrorMemoryAllocation", c"out of memory"),
    (3, c"cudaErrorInitializationError", c"initialization error"),
    (4, c"cudaErrorCudartUnloading", c"the process is exiting"),
    (9, c"cudaErrorInvalidConfiguration", c"invalid configuration argument"),
    (12, c"cudaErrorInvalidPitchValue", c"invalid pitch argument"),
    (13, c"cudaErrorInvalidSymbol", c"invalid device symbol"),
    (17, c"cudaErrorInvalidDevicePointer", c"invalid device pointer"),
    (21, c"cudaErrorInvalidMemcpyDirection", c"bad direction for a copy"),
    (34, c"cudaErrorStubLibrary", c"the driver is only a stub"),
    (35, c"cudaErrorInsufficientDriver", c"the driver is missing or too old"),
    (36, c"cudaErrorCallRequiresNewerDriver", c"this call needs a newer driver"),
    (46, c"cudaErrorDevicesUnavailable", c"no device is free"),
    (98, c"cudaErrorInvalidDeviceFunction", c"not a kernel"),
    (100, c"cudaErrorNoDevice", c"no device is visible"),
    (101, c"cudaErrorInvalidDevice", c"invalid device ordinal"),
    (200, c"cudaErrorInvalidKernelImage", c"damaged device code"),
    (201, c"cudaErrorDeviceUninitialized", c"the device has no context"),
    (205, c"cudaErrorMapBufferObjectFailed", c"the memory could not be mapped"),
    (209, c"cudaErrorNoKernelImageForDevice", c"no code for this device"),
    (214, c"cudaErrorECCUncorrectable", c"memory is corrupt"),
    (215, c"cudaErrorUnsupportedLimit", c"no such limit"),
    (217, c"cudaErrorPeerAccessUnsupported", c"these devices cannot be peers"),
    (218, c"cudaErrorInvalidPtx", c"the PTX did not compile"),
    (222, c"cudaErrorUnsupportedPtxVersion", c"the PTX is newer than the driver"),
    (304, c"cudaErrorOperatingSystem", c"a system call failed"),
    (400, c"cudaErrorInvalidResourceHandle", c"invalid resource handle"),
    (401, c"cudaErrorIllegalState", c"not valid in this state"),
    (500, c"cudaErrorSymbolNotFound", c"no such symbol"),
    (600, c"cudaErrorNotReady", c"device not ready"),
    (700, c"cudaErrorIllegalAddress", c"an illegal memory access was encountered"),
    (701, c"cudaErrorLaunchOutOfResources", c"the launch needs too many resources"),
    (702, c"cudaErrorLaunchTimeout", c"the kernel ran too long"),
    (704, c"cudaErrorPeerAccessAlreadyEnabled", c"peer access is on already"),
    (705, c"cudaErrorPeerAccessNotEnabled", c"peer access is off"),
    (708, c"cudaErrorSetOnActiveProcess", c"too late to change this"),
    (709, c"cudaErrorContextIsDestroyed", c"the context is gone"),
    (710, c"cudaErrorAssert", c"device-side assert triggered"),
    (712, c"cudaErrorHostMemoryAlreadyRegistered", c"the range is registered already"),
    (713, c"cudaErrorHostMemoryNotRegistered", c"the pointer is not registered"),
    (714, c"cudaErrorHardwareStackError", c"a stack overflowed"),
    (715, c"cudaErrorIllegalInstruction", c"illegal instruction"),
    (716, c"cudaErrorMisalignedAddress", c"misaligned address"),
    (717, c"cudaErrorInvalidAddressSpace", c"wrong address space"),
    (718, c"cudaErrorInvalidPc", c"bad program counter"),
    (719, c"cudaErrorLaunchFailure", c"unspecified launch failure"),
    (720, c"cudaErrorCooperativeLaunchTooLarge", c"the cooperative grid does not fit"),
    (800, c"cudaErrorNotPermitted", c"operation not permitted"),
    (801, c"cudaErrorNotSupported", c"operation not supported"),
    (802, c"cudaErrorSystemNotReady", c"the system is not ready"),
    (803, c"cudaErrorSystemDriverMismatch", c"the drivers do not match"),
    (804, c"cudaErrorCompatNotSupportedOnDevice", c"no forward compatibility on this device"),
    (900, c"cudaErrorStreamCaptureUnsupported", c"not allowed during a capture"),
    (901, c"cudaErrorStreamCaptureInvalidated", c"an earlier error spoiled the capture"),
    (902, c"cudaErrorStreamCaptureMerge", c"two captures would merge"),
    (903, c"cudaErrorStreamCaptureUnmatched", c"the capture began on another stream"),
    (904, c"cudaErrorStreamCaptureUnjoined", c"a forked stream was not joined"),
    (905, c"cudaErrorStreamCaptureIsolation", c"the capture would wait for work outside it"),
    (906, c"cudaErrorStreamCaptureImplicit", c"the default stream would wait for a capture"),
    (907, c"cudaErrorCapturedEvent", c"the event belongs to a capture"),
    (908, c"cudaErrorStreamCaptureWrongThread", c"the capture began on another thread"),
    (910, c"cudaErrorGraphExecUpdateFailure", c"the graphs differ too much"),
    (912, c"cudaErrorInvalidClusterSize", c"bad cluster shape"),
    (999, c"cudaErrorUnknown", c"unknown error"),
];
