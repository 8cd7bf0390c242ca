//! Living with other libraries and processes. The raw runtime plays the other library here; `tests/interop` has real
//! ones.

mod borrowing;
mod captures;
mod dlpack;
mod ipc;
mod loans;
mod reset;
mod wrapping;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Counts how many of its tokens have been dropped.
#[derive(Default)]
struct Drops(Arc<AtomicUsize>);

struct Token(Arc<AtomicUsize>);

impl Drops {
    fn token(&self) -> Token {
        Token(self.0.clone())
    }

    fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}
