//! Values that higher layers and other crates keep in a device's context.

use std::any::{Any, type_name};
use std::sync::Arc;

use crate::base::{Error, Result, attempt, lock};
use crate::runtime::{Context, Device};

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
        let operation = doing!("keep a {} on {self}", type_name::<T>());
        let context = attempt(operation, || self.context())?;
        context.try_value(|| attempt(operation, || self.make_current()).map_err(E::from).and_then(|()| make()))
    }
}

impl Context {
    pub(crate) fn value<T: Any + Send + Sync + Default>(&self) -> Arc<T> {
        let Ok(value) = self.try_value(|| Ok::<_, std::convert::Infallible>(T::default()));
        value
    }

    /// No lock is held while a value is made or dropped, since that can take long or need another value.
    fn try_value<T: Any + Send + Sync, E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let find = |values: &[Arc<dyn Any + Send + Sync>]| values.iter().find_map(|it| it.clone().downcast().ok());
        if let Some(value) = find(&lock(&self.values)) {
            return Ok(value);
        }
        let (new, mut values) = (Arc::new(make()?), lock(&self.values));
        let value = find(&values).unwrap_or_else(|| {
            values.push(new.clone());
            new.clone()
        });
        drop(values);
        Ok(value)
    }
}
