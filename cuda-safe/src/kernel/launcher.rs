//! Calls a user's host function that launches kernels.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use cuda_sys::{checker, cudaError, cudaStream_t};

use super::arguments::Access;
use super::enqueue::variable;
use super::symbol::Variables;
use super::{Getter, Origin, RawSymbol};
use crate::base::{Attempt, ErrorKind, OnceMap, Result, Work, attempt, fork, observe, rarely, refuse};
use crate::runtime::{Accesses, Held};
use crate::stream::Stream;

/// The generated C++ function that calls a launcher. It gives an exception's text to its second argument.
type Thunk =
    unsafe extern "C" fn(*mut *mut c_void, unsafe extern "C" fn(*mut c_void, *const c_char), *mut c_void) -> cudaError;

/// A declared host launcher.
pub struct Launcher {
    name: &'static str,
    getter: Getter,
    symbols: &'static [&'static RawSymbol],
    loaded: OnceMap<(Thunk, Variables)>,
}

/// An argument, aligned as C++ asks of any type that it has for a complex number.
#[repr(C, align(16))]
pub struct Aligned<T>(pub T);

/// # Safety
///
/// `getter` can always be called, and returns null or the thunk of a launcher that uses no variables but `symbols`.
pub const unsafe fn launcher(name: &'static str, getter: Getter, symbols: &'static [&'static RawSymbol]) -> Launcher {
    Launcher { name, getter, symbols, loaded: OnceMap::new() }
}

/// What C++ gets for a `#[stream]`.
#[inline]
pub fn raw_stream(stream: &Stream) -> cudaStream_t {
    stream.timeline().raw()
}

/// # Safety
///
/// `args` points to a value of each of the launcher's parameters, and has one more element. The launcher returns an `R`,
/// or `R` is `()`. Its work uses only `memory` and its symbols, in the ways stated, and if it `takes_stream` then that work
/// is ordered with the stream.
#[inline]
pub unsafe fn call<R>(
    launcher: &Launcher,
    stream: &Stream,
    takes_stream: bool,
    args: &mut [*mut c_void],
    memory: &[Access<'_>],
) -> Result<R> {
    let mut output = Aligned(MaybeUninit::<R>::uninit());
    args[args.len() - 1] = output.0.as_mut_ptr().cast();
    // SAFETY: the caller's promise. Once the launcher has returned, the thunk has stored its value.
    let value = unsafe {
        call_thunk(launcher, stream, takes_stream, args.as_mut_ptr(), memory).map(|()| output.0.assume_init())
    }?;
    // A launcher that returns results has waited for them, so a guarded kernel's fault before those shows by now.
    if size_of::<R>() > 0 {
        attempt(doing!("call `{}` on {}", launcher.name, stream.device()), || stream.timeline().report_faults())?;
    }
    Ok(value)
}

/// As for a kernel, the usual path is one compact function: see `enqueue`.
#[inline(never)]
unsafe fn call_thunk(
    launcher: &Launcher,
    stream: &Stream,
    takes_stream: bool,
    args: *mut *mut c_void,
    memory: &[Access<'_>],
) -> Result<()> {
    let (name, context) = (launcher.name, stream.context());
    let operation = doing!("call `{name}` on {}", stream.device());
    let load = || {
        // SAFETY: the getter gives a thunk.
        let thunk = unsafe { std::mem::transmute::<*const c_void, Thunk>(Origin::Linked(launcher.getter).address()?) };
        Ok((thunk, Variables::of(launcher.symbols, context)?))
    };
    let (thunk, symbols) =
        attempt(operation, || fork::check().and_then(|()| launcher.loaded.get_or_make(context.id, load)))?;
    let (call, symbols) = (Call { name, thunk: *thunk, stream, args }, symbols.on(stream));
    let slices = memory.iter().map(|access| access.slice).chain(symbols.iter().filter_map(variable));
    let memory = memory.iter().map(|access| access.order);
    let queued = checker::launch(
        raw_stream(stream).addr(),
        slices,
        #[inline(always)]
        // SAFETY: the caller's promise.
        || unsafe {
            if takes_stream && symbols.is_empty() {
                return call.submit(memory);
            }
            let memory = memory.chain(symbols.iter().map(Held::access));
            rarely(|| if takes_stream { call.submit(memory) } else { call.run_between_waits(memory) })
        },
    );
    attempt(operation, || queued)
}

struct Call<'a> {
    name: &'static str,
    thunk: Thunk,
    stream: &'a Stream,
    args: *mut *mut c_void,
}

/// Each method's caller makes the promise of [`call`].
impl<'a> Call<'a> {
    #[inline(always)]
    unsafe fn submit(&self, memory: impl Accesses<'a>) -> Attempt<()> {
        self.stream.submit(
            memory,
            #[inline(always)]
            |raw| {
                observe(
                    raw,
                    || Work::Library(self.name),
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    || unsafe { self.run() },
                )
            },
        )
    }

    /// A launcher with no stream queues its work anywhere, or does it at once. So it starts when the stream is idle, and
    /// has ended when the device is.
    unsafe fn run_between_waits(&self, memory: impl Accesses<'a>) -> Attempt<()> {
        if self.stream.is_capturing() {
            return refuse(
                ErrorKind::NotCapturable,
                "a graph can record a launcher only if it takes a stream. Give it a `cudaStream_t`",
            );
        }
        let (timeline, context) = (self.stream.timeline(), self.stream.context());
        self.stream.submit(memory, |raw| {
            wait!(timeline.synchronize(), "a_launcher_with_no_stream")?;
            timeline.report_faults()?;
            context.device.make_current()?;
            // SAFETY: the caller's promise.
            let run = || unsafe { self.run() }.and(wait!(context.drain(), "a_launcher_with_no_stream"));
            observe(raw, || Work::Library(self.name), run)
        })?;
        crate::base::checker::verdict(None)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Attempt<()> {
        unsafe extern "C" fn keep(thrown: *mut c_void, text: *const c_char) {
            // SAFETY: the thunk passes on the address below, and null or a C string.
            unsafe {
                let text = if text.is_null() { c"it is no `std::exception`" } else { CStr::from_ptr(text) };
                *thrown.cast::<Option<String>>() = Some(text.to_string_lossy().into_owned());
            }
        }
        let mut thrown = None::<String>;
        // SAFETY: the caller's promise. A launcher may have done part of its work, so it is never called twice.
        let outcome = unsafe { call!(@once "the launcher", (self.thunk)(self.args, keep, (&raw mut thrown).cast())) };
        let Some(text) = thrown else { return outcome };
        rarely(|| match outcome {
            Ok(()) => refuse(ErrorKind::Exception, format!("it threw an exception: {text}")),
            Err(cause) => Err(cause.after(&format!("it threw an exception: {text}, after CUDA's error"))),
        })
    }
}
