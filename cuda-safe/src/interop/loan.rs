//! Lending a stream and buffers to other code.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::{fmt, mem};

use bytemuck::Pod;

use crate::base::{Attempt, Error, Result, Work, attempt, observe};
use crate::runtime::Access;
use crate::stream::Stream;
use crate::view::{View, ViewMut};

/// Gives out raw handles until the end of [`Stream::lend`]. `'env` is how long the buffers are borrowed.
pub struct Loan<'env> {
    stream: &'env Stream,
    /// Each counts as a guard of the host, which keeps graphs off its bytes. A stream that is recording a graph keeps its
    /// own list instead.
    lent: RefCell<Vec<Access<'env>>>,
    /// Invariant, so that the closure cannot shorten `'env` to lend its own locals.
    env: PhantomData<&'env mut &'env ()>,
}

impl Stream {
    /// Runs `work` with raw handles of this stream and of any buffers, for a library that takes pointers. It fails if
    /// `work` does, or if a [guarded kernel](crate::ErrorKind::GuardFault) before it is known by then to have faulted.
    ///
    /// What `work` queues on [the raw stream](Loan::stream) is ordered against the buffers' other uses like a kernel of
    /// ours, even if `work` then fails or panics. Nothing blocks. On the stream of a [capture](crate::Graph::capture) it
    /// becomes part of the graph. The pointers are for that stream only, and only until `work` returns.
    ///
    /// ```no_run
    /// # use cuda_safe::{Device, DeviceBuffer, Stream};
    /// # unsafe fn library_axpy(_: *mut std::ffi::c_void, _: usize, _: *const f32, _: *mut f32) {}
    /// # let stream = Stream::new(Device::new(0)?)?;
    /// let x = DeviceBuffer::filled(&stream, 1000, 2.0f32)?;
    /// let mut y = DeviceBuffer::zeros(&stream, 1000)?;
    /// stream.lend(|loan| {
    ///     let (x, y) = (loan.read(&x)?, loan.write(&mut y)?);
    ///     // SAFETY: both have 1000 elements, and the library queues all its work on this stream.
    ///     unsafe { library_axpy(loan.stream(), 1000, x, y) };
    ///     Ok::<(), cuda_safe::Error>(())
    /// })?;
    /// # Ok::<(), cuda_safe::Error>(())
    /// ```
    pub fn lend<'env, R, E: From<Error>>(&'env self, work: impl FnOnce(&Loan<'env>) -> Result<R, E>) -> Result<R, E> {
        let operation = doing!("lend a stream of {}", self.device());
        attempt(operation, || self.device().make_current())?;
        let _capture = attempt(operation, || self.capture().map(|capture| capture.lend()).transpose())?;
        let mut loan = Loan { stream: self, lent: RefCell::default(), env: PhantomData };
        let value = work(&loan)?;
        // If the borrower has waited for the stream and taken results to the host, any fault before those shows by now.
        attempt(operation, || loan.end().and_then(|()| self.timeline().report_faults()))?;
        Ok(value)
    }
}

impl<'env> Loan<'env> {
    /// The stream as a `cudaStream_t`. Its device's context is made current on this thread at the start of the loan
    /// and by each call of [`Self::read`] and [`Self::write`].
    pub fn stream(&self) -> *mut c_void {
        self.stream.timeline().raw().cast()
    }

    /// Makes the stream wait for the writers of `view`, and returns its address for reading. It fails if the device
    /// cannot reach the memory.
    pub fn read<T: Pod>(&self, view: impl Into<View<'env, T>>) -> Result<*const T> {
        let view = view.into();
        self.add(view.access(), view.len()).map(|()| view.as_ptr())
    }

    /// Makes the stream wait for all uses of `view`, and returns its address for reading and writing. It fails as
    /// [`Self::read`] does.
    pub fn write<T: Pod>(&self, view: impl Into<ViewMut<'env, T>>) -> Result<*mut T> {
        let mut view = view.into();
        let (address, len) = (view.as_mut_ptr(), view.len());
        self.add(view.into_access(), len).map(|()| address)
    }

    /// Runs `call`, and shows what it queues on the stream as one activity with this name in a [profile](crate::profile).
    /// Get the pointers first, so that the time leaves out the waits for other streams.
    pub fn named<R>(&self, name: &str, call: impl FnOnce() -> R) -> R {
        let mut value = None;
        let run = || {
            value = Some(call());
            Ok(())
        };
        let _ = observe(self.stream.timeline().raw(), || Work::Library(name), run);
        value.expect("an observer runs the work that it is given")
    }

    fn add(&self, access: Access<'env>, len: usize) -> Result<()> {
        attempt(doing!("lend {len} elements on {}", self.stream.device()), || {
            // Listing a use can destroy or poll a stream of another device, which selects that one.
            let wait = || self.stream.submit([access], |_| Ok(())).and_then(|()| self.stream.device().select());
            let (Some(allocation), Ok(_)) = (access.allocation(), self.stream.live()) else { return wait() };
            allocation.tracker.host_enters(access.span())?;
            wait().inspect_err(|_| allocation.tracker.host_leaves(access.span()))?;
            self.lent.borrow_mut().push(access);
            Ok(())
        })
    }

    /// Records the uses again, so that later work waits for what the borrower has queued since.
    fn end(&mut self) -> Attempt<()> {
        let lent = mem::take(self.lent.get_mut());
        if lent.is_empty() {
            return Ok(());
        }
        let listed = mutant!(self.stream.submit(lent.iter().copied(), |_| Ok(())), Attempt::Ok(()));
        if listed.is_err() {
            let _ = wait!(self.stream.timeline().drain(), "waits::a_loan");
        }
        for (allocation, span) in lent.iter().filter_map(|access| Some((access.allocation()?, access.span()))) {
            allocation.tracker.host_leaves(span);
        }
        listed
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("stream", self.stream).finish_non_exhaustive()
    }
}
