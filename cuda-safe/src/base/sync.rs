//! Small tools for shared state.

use std::convert::Infallible;
use std::ops::Deref;
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::base::Attempt;

/// Locks `mutex`. Poison is ignored: `Drop` must not panic, and no update in this crate can unwind half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// [`lock`] for one of several readers.
pub(crate) fn read<T>(shared: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    shared.read().unwrap_or_else(PoisonError::into_inner)
}

/// [`lock`] for a writer.
pub(crate) fn write<T>(shared: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    shared.write().unwrap_or_else(PoisonError::into_inner)
}

/// Tells live threads apart: it is a thread-local's address.
#[inline(always)]
pub(crate) fn this_thread() -> usize {
    thread_local!(static BYTE: u8 = const { 0 });
    BYTE.with(|byte| ptr::from_ref(byte).addr())
}

/// Many of one thing, over which threads are spread so that they do not slow each other.
pub(crate) struct Shards<T>(pub(crate) [CacheLine<T>; 64]);

#[repr(align(128))]
pub(crate) struct CacheLine<T>(pub(crate) T);

impl<T> Deref for CacheLine<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Shards<T> {
    #[inline(always)]
    pub(crate) fn own(&self) -> &CacheLine<T> {
        // The multiplication mixes the address into the top six bits.
        &self.0[((this_thread() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58) as usize]
    }
}

/// One lazily made value for each of a few keys. Values never move or go away, so looking one up takes no lock.
pub(crate) struct OnceMap<T, K = u64> {
    first: OnceLock<Box<Node<T, K>>>,
    making: Mutex<()>,
}

struct Node<T, K> {
    key: K,
    value: T,
    next: OnceLock<Box<Node<T, K>>>,
}

impl<T, K: Copy + PartialEq> OnceMap<T, K> {
    pub(crate) const fn new() -> Self {
        Self { first: OnceLock::new(), making: Mutex::new(()) }
    }

    /// The value for `key`, or else the empty link at the end of the list.
    #[inline]
    fn find(&self, key: K) -> Result<&T, &OnceLock<Box<Node<T, K>>>> {
        let mut link = &self.first;
        while let Some(node) = link.get() {
            if node.key == key {
                return Ok(&node.value);
            }
            link = &node.next;
        }
        Err(link)
    }

    #[inline]
    pub(crate) fn get(&self, key: K) -> Option<&T> {
        self.find(key).ok()
    }

    /// A failure is not remembered: the next call tries again.
    #[inline]
    pub(crate) fn get_or_make(&self, key: K, make: impl FnOnce() -> Attempt<T>) -> Attempt<&T> {
        self.find(key).or_else(|_| self.make(key, make))
    }

    /// Drops `value` if the key has one.
    pub(crate) fn get_or_insert(&self, key: K, value: T) -> &T {
        let Ok(kept) = self.make(key, || Ok::<_, Infallible>(value));
        kept
    }

    #[cold]
    #[inline(never)]
    fn make<E>(&self, key: K, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _making = lock(&self.making);
        self.find(key).or_else(|end| {
            let node = Box::new(Node { key, value: make()?, next: OnceLock::new() });
            Ok(&end.get_or_init(|| node).value)
        })
    }
}
