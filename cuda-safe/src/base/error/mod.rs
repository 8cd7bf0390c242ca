//! The error type. Inner code reports a [`Cause`]; each public function adds what it was doing, with its values.

mod explain;
mod setting;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use cuda_sys::cudaError;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, why, and what to do about it.
///
/// `Debug` prints the same text as `Display`, so an error returned from `main` is readable.
///
/// Beside the failures that it names, any call that reaches CUDA can fail because a kernel has [faulted](ErrorKind::Fault),
/// the process was [forked](ErrorKind::Forked), or the driver refused it. One that is given buffers and a stream fails
/// if the stream's device [cannot reach them](ErrorKind::WrongDevice), and one that must run at once fails on the
/// stream of a [capture](ErrorKind::NotCapturable).
#[derive(Clone, thiserror::Error)]
#[error("cannot {}: {}", .0.operation, .0.explanation)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    code: Option<cudaError>,
    operation: String,
    explanation: String,
}

/// The broad reason for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The machine has no NVIDIA driver, or only the toolkit's stub.
    NoDriver,
    /// The driver does not fit the CUDA release that this program was built with.
    DriverMismatch,
    /// No GPU is visible, or none has the number asked for.
    NoDevice,
    /// The program holds no code that this GPU can run.
    NoKernelImage,
    /// The device or the host has too little free memory.
    OutOfMemory,
    /// A length, range, size or setting is wrong.
    InvalidInput,
    /// A launch breaks the kernel's `requires` or the device's limits.
    InvalidLaunch,
    /// Memory of one device was given to a stream of another.
    WrongDevice,
    /// A graph needs memory that the host has borrowed, or wants to move.
    Borrowed,
    /// The operation cannot be part of a graph, or a graph would be empty.
    NotCapturable,
    /// The device or the backend lacks the feature.
    Unsupported,
    /// The process was forked after CUDA started.
    Forked,
    /// A host callback panicked.
    CallbackPanicked,
    /// A kernel or the device faulted. This process cannot use the device again.
    Fault,
    /// A guarded kernel was stopped before it left its arguments, or failed an `assert`. The device and all other memory are
    /// intact. What the stream had queued from that launch on has unspecified results.
    GuardFault,
    /// The simulator's [checker](crate::checker) found a race or a bad access. On a GPU it would have passed in silence.
    KernelBug,
    /// Text did not compile at run time, or did not match its declarations.
    Compilation,
    /// One of NVIDIA's libraries is not installed, or is of another release.
    MissingLibrary,
    /// A host launcher threw a C++ exception.
    Exception,
    /// Any other failure. [`Error::code`] has the runtime's code, if it gave one.
    Other,
}

impl Error {
    /// An error of code that is built on this crate. It reads `cannot OPERATION: EXPLANATION`.
    pub fn new(kind: ErrorKind, operation: impl Into<String>, explanation: impl Into<String>) -> Self {
        Cause::new(kind, explanation).during(operation)
    }

    /// Gives the error the status that a library returned, for [`Self::code`]. The text stays as it is.
    #[must_use]
    pub fn with_code(mut self, code: u32) -> Self {
        self.0.code = Some(cudaError(code));
        self
    }

    /// The broad reason.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `cudaError_t` that the runtime returned or [another library's status](Self::with_code), or `None` if the error
    /// was found without a call.
    pub fn code(&self) -> Option<u32> {
        self.0.code.map(|code| code.0)
    }

    /// Whether the process can go on using the device. If not, only a new process can.
    pub fn is_recoverable(&self) -> bool {
        self.0.kind.is_recoverable()
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ErrorKind {
    fn is_recoverable(self) -> bool {
        !matches!(self, Self::Fault | Self::Forked)
    }
}

/// A bit for each device whose fault the program has been given. The devices past the 63rd share one.
static SEEN_FAULTS: AtomicU64 = AtomicU64::new(0);

/// The result of inner code, which does not know what the user asked for.
pub(crate) type Attempt<T> = std::result::Result<T, Cause>;

/// Why something failed, without what was being done. The box lets a launch's results stay in registers.
#[derive(Debug)]
pub(crate) struct Cause(Box<Facts>);

#[derive(Debug)]
struct Facts {
    code: Option<cudaError>,
    /// The device whose call failed.
    device: Option<u8>,
    reason: Reason,
}

#[derive(Debug)]
enum Reason {
    Call(&'static str, cudaError),
    Text(ErrorKind, String),
}

/// A failure that was found without the runtime.
#[cold]
pub(crate) fn refuse<T>(kind: ErrorKind, text: impl Into<String>) -> Attempt<T> {
    Err(Cause::new(kind, text))
}

impl Cause {
    pub(crate) fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self(Box::new(Facts { code: None, device: None, reason: Reason::Text(kind, text.into()) }))
    }

    pub(crate) fn of_call(function: &'static str, code: cudaError, device: usize) -> Self {
        Self(Box::new(Facts {
            code: Some(code),
            device: Some(device.min(63) as u8),
            reason: Reason::Call(function, code),
        }))
    }

    pub(crate) fn with_code(mut self, code: Option<cudaError>) -> Self {
        self.0.code = code;
        self
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self.0.reason {
            Reason::Call(_, code) => explain::kind(code),
            Reason::Text(kind, _) => kind,
        }
    }

    /// This fault's bit in [`SEEN_FAULTS`], or 0 for any other failure.
    fn fault_bit(&self) -> u64 {
        self.0.device.filter(|_| self.kind() == ErrorKind::Fault).map_or(0, |device| 1 << device)
    }

    /// Whether this is a fault that the program has not been given as an [`Error`].
    pub(crate) fn is_unseen_fault(&self) -> bool {
        self.fault_bit() & !SEEN_FAULTS.load(Ordering::Relaxed) != 0
    }

    pub(crate) fn is(&self, code: cudaError) -> bool {
        self.0.code == Some(code)
    }

    pub(crate) fn is_recoverable(&self) -> bool {
        self.kind().is_recoverable()
    }

    /// Replaces the general explanation with one that knows more, and keeps the code.
    pub(crate) fn reworded(mut self, kind: ErrorKind, text: impl Into<String>) -> Self {
        self.0.reason = Reason::Text(kind, text.into());
        self
    }

    /// Puts `preface` before the explanation.
    #[cold]
    pub(crate) fn after(self, preface: &str) -> Self {
        let (kind, text) = (self.kind(), format!("{preface}: {}", self.explanation()));
        self.reworded(kind, text)
    }

    pub(crate) fn explanation(&self) -> String {
        match &self.0.reason {
            Reason::Call(function, code) => explain::text(function, *code),
            Reason::Text(_, text) => text.clone(),
        }
    }

    /// `operation` completes the sentence "cannot …".
    #[cold]
    pub(crate) fn during(self, operation: impl Into<String>) -> Error {
        let (kind, code) = (self.kind(), self.0.code);
        SEEN_FAULTS.fetch_or(self.fault_bit(), Ordering::Relaxed);
        Error(Box::new(Details { kind, code, operation: operation.into(), explanation: self.explanation() }))
    }
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Self::new(error.0.kind, error.0.explanation).with_code(error.0.code)
    }
}

/// Names an operation for [`attempt`], in the syntax of `format!`. The text is made only if the operation fails.
macro_rules! doing {
    ($($text:tt)*) => {
        || format!($($text)*)
    };
}

/// Runs `body`, and names the operation if it fails. The name completes the sentence "cannot …".
#[inline]
pub(crate) fn attempt<T>(operation: impl FnOnce() -> String, body: impl FnOnce() -> Attempt<T>) -> Result<T> {
    body().map_err(|cause| rarely(|| cause.during(operation())))
}

/// Runs `work` from code of its own, out of the way of the caller's usual path.
#[cold]
#[inline(never)]
pub(crate) fn rarely<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Shows a byte count exactly, and roughly in a unit that is easier to read.
pub(crate) struct Bytes(pub(crate) usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0)?;
        match [(40, "TiB"), (30, "GiB"), (20, "MiB")].into_iter().find(|(shift, _)| self.0 as u64 >> shift > 0) {
            Some((shift, unit)) => write!(f, " ({:.1} {unit})", self.0 as f64 / (1u64 << shift) as f64),
            None => Ok(()),
        }
    }
}
