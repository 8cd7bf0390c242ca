//! Values that higher layers and other crates keep in a device's context.

use std::any::{Any, type_name};
use std::sync::{Arc, RwLock};

use crate::base::{Error, Result, attempt, read, write};
use crate::runtime::{Context, Device, exit};

impl Device {
    /// This device's value of type `T`, which `make` creates on first use: a library's handle, say, or a cache of plans.
    ///
    /// `make` runs with the device's context current. Threads that ask at once may each run it, and all get the same
    /// value. [`Self::trim`], [`Self::reset`] and the exit of the process let go of it while CUDA still works, and the
    /// next call makes a new one. It fails if `make` does, and then keeps nothing.
    pub fn context_value<T: Any + Send + Sync, E: From<Error>>(
        self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.value_in(|context| &context.values, make)
    }

    /// A [context value](Self::context_value) that [`Self::trim`] keeps, for one whose drop would disturb other work.
    pub fn lasting_value<T: Any + Send + Sync, E: From<Error>>(
        self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.value_in(|context| &context.lasting_values, make)
    }

    fn value_in<T: Any + Send + Sync, E: From<Error>>(
        self,
        values: fn(&Context) -> &Values,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let operation = doing!("keep a {} on {self}", type_name::<T>());
        values(attempt(operation, || self.context())?).get_or_make(|| {
            attempt(operation, || self.make_current())?;
            make().inspect(|_| exit::run_first())
        })
    }
}

impl Context {
    pub(crate) fn value<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        self.values.get_or_default()
    }

    pub(crate) fn lasting_value<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        self.lasting_values.get_or_default()
    }
}

/// At most one value of each type. No lock is held while one is made or dropped, since that can take long or need another.
#[derive(Default)]
pub(super) struct Values(RwLock<Vec<Arc<dyn Any + Send + Sync>>>);

impl Values {
    fn get_or_make<T: Any + Send + Sync, E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let find =
            |values: &[Arc<dyn Any + Send + Sync>]| values.iter().find(|it| it.is::<T>())?.clone().downcast().ok();
        if let Some(value) = find(&read(&self.0)) {
            return Ok(value);
        }
        let (new, mut values) = (Arc::new(make()?), write(&self.0));
        let value = find(&values).unwrap_or_else(|| {
            values.push(new.clone());
            new.clone()
        });
        drop(values);
        Ok(value)
    }

    fn get_or_default<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        let Ok(value) = self.get_or_make(|| Ok::<_, std::convert::Infallible>(T::default()));
        value
    }

    pub(super) fn clear(&self) {
        let values = std::mem::take(&mut *write(&self.0));
        drop(values);
    }
}
