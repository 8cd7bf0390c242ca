//! Ordinary host slices, page-locked for the length of a closure.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use crate::base::{Error, Result, attempt, checker, lock};
use crate::runtime::{Allocation, Context, Device, checked_bytes};
use crate::view::{View, ViewMut};

/// Registers host slices until the end of [`Device::host_scope`]. `'env` is how long the slices are borrowed.
pub struct HostScope<'env> {
    context: &'static Context,
    /// Only grows. The outer `Arc` keeps in place the inner one, which views refer to.
    #[expect(clippy::redundant_allocation)]
    registered: Mutex<Vec<Arc<Arc<Allocation>>>>,
    /// Invariant, so that the closure cannot shorten `'env` to register its own locals.
    env: PhantomData<&'env mut &'env ()>,
}

impl Device {
    /// Runs `work` with a scope that turns host slices into views, for copies that do not block and for kernels. It
    /// fails if `work` does, or if a kernel that it waits for faulted.
    ///
    /// Before it returns or unwinds, it waits for all work that uses those slices, on any stream.
    ///
    /// ```no_run
    /// # use cuda_safe::{Device, DeviceBuffer, Stream};
    /// # let device = Device::new(0)?;
    /// # let stream = Stream::new(device)?;
    /// let sevens = DeviceBuffer::filled(&stream, 1000, 7)?;
    /// let mut result = vec![0; 1000];
    /// device.host_scope(|scope| stream.copy(&sevens, scope.register_mut(&mut result)?))?;
    /// assert_eq!(result, [7; 1000]);
    /// # Ok::<(), cuda_safe::Error>(())
    /// ```
    #[doc(alias = "cudaHostRegister", alias = "cudaHostUnregister")]
    pub fn host_scope<'env, R, E: From<Error>>(
        self,
        work: impl FnOnce(&HostScope<'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        let context = attempt(doing!("open a host scope on {self}"), || self.context())?;
        // Dropping the scope drops the only handles of its allocations, which wait and unregister.
        let scope = HostScope { context, registered: Mutex::default(), env: PhantomData };
        let value = work(&scope)?;
        attempt(doing!("wait for the work on registered host memory"), || {
            for allocation in lock(&scope.registered).iter() {
                wait!(allocation.tracker.drain(), "end_in_faults")?;
                allocation.tracker.report_faults()?;
                checker::inherit_faults(allocation.address(), allocation.bytes());
            }
            checker::verdict(None)
        })?;
        Ok(value)
    }
}

impl<'env> HostScope<'env> {
    /// Page-locks `data` for devices to read. Other threads may copy or register the same slice meanwhile, but not
    /// register a part of it or one that only overlaps it. It fails in that case, and for memory that cannot be locked.
    pub fn register<T: Pod>(&self, data: &'env [T]) -> Result<View<'_, T>> {
        // SAFETY: the slice is borrowed beyond the scope, and the view only reads it.
        unsafe { Ok(View::new(self.lock_pages(data.as_ptr().cast_mut(), data.len(), false)?, 0, data.len())) }
    }

    /// Page-locks `data` for devices to read and write. It fails for memory that is pinned already, or cannot be
    /// locked.
    pub fn register_mut<T: Pod>(&self, data: &'env mut [T]) -> Result<ViewMut<'_, T>> {
        // SAFETY: the slice is borrowed exclusively beyond the scope.
        unsafe { Ok(ViewMut::new(self.lock_pages(data.as_mut_ptr(), data.len(), true)?, 0, data.len())) }
    }

    /// # Safety
    ///
    /// `host` points to `len` elements that outlive the scope.
    unsafe fn lock_pages<T>(&self, host: *mut T, len: usize, writes: bool) -> Result<&Arc<Allocation>> {
        let allocation = attempt(
            doing!("register {len} host elements of {}", type_name::<T>()),
            // SAFETY: the caller's promise, and the scope drops the allocation.
            || unsafe { Allocation::register(self.context, host.cast(), checked_bytes::<T>(len)?, writes) },
        )?;
        let allocation = Arc::new(allocation);
        let place = Arc::as_ptr(&allocation);
        lock(&self.registered).push(allocation);
        // SAFETY: the list keeps it in place for as long as `self` lives.
        Ok(unsafe { &*place })
    }
}

impl fmt::Debug for HostScope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostScope").field("device", &self.context.device).finish_non_exhaustive()
    }
}
