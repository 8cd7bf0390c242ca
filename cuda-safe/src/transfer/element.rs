//! Reading and writing one element.

use std::slice;

use bytemuck::Pod;

use crate::base::{Error, ErrorKind, Result};
use crate::stream::Stream;
use crate::view::{View, ViewMut};

impl Stream {
    /// [Downloads](Self::download) one element, and so blocks. It also fails if the index is past the end.
    pub fn get<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, index: usize) -> Result<T> {
        let (from, mut value) = (from.into(), T::zeroed());
        check_index(index, from.len())?;
        self.download(from.slice(index..=index)?, slice::from_mut(&mut value))?;
        Ok(value)
    }

    /// Queues setting one element, as a [fill](Self::fill) does. It also fails if the index is past the end.
    pub fn set<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, index: usize, value: T) -> Result<()> {
        let to = to.into();
        check_index(index, to.len())?;
        self.fill(to.into_slice(index..=index)?, value)
    }
}

fn check_index(index: usize, len: usize) -> Result<()> {
    let error = || {
        Error::new(
            ErrorKind::InvalidInput,
            format!("use element {index}"),
            format!("the length is {len}. Use an index below it"),
        )
    };
    if index < len { Ok(()) } else { Err(error()) }
}
