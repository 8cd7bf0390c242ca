//! Which stores a large upload or a pipeline stages with.
//!
//! Stores that bypass the cache make the data cross host memory three times, and that can be slower than the bus. Plain
//! ones make it cross once if the shared cache keeps the ring, but cost each core more, and far more if it does not. The
//! best mix depends on the processor, the number of threads and the other tenants. So large uploads are timed.

use std::sync::Mutex;

use super::streaming::{copy_past_cache, copy_to_shared_cache};
use crate::base::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stores {
    PastCache,
    HalfCached,
    Cached,
}

impl Stores {
    const ALL: [Self; 3] = [Self::PastCache, Self::HalfCached, Self::Cached];

    /// # Safety
    ///
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub(crate) unsafe fn copy(self, to: *mut u8, from: *const u8, bytes: usize) {
        let copy = match self {
            Self::PastCache => copy_past_cache,
            Self::HalfCached => copy_to_shared_cache::<2>,
            Self::Cached => copy_to_shared_cache::<4>,
        };
        // SAFETY: the caller's promise.
        unsafe { copy(to, from, bytes) }
    }
}

/// How a device's large uploads have gone, or those of one pipeline.
#[derive(Debug, Default)]
pub(crate) struct StoreRates(Mutex<Record>);

#[derive(Debug, Default)]
struct Record {
    uploads: u64,
    /// For each kind of [`Stores`], its bytes a second, and the count of uploads when it was last chosen.
    rates: [f64; 3],
    chosen_at: [u64; 3],
}

impl StoreRates {
    /// From this size, the time of a copy says more about its stores than about starting and ending.
    pub(crate) const TIMED_FROM: usize = 64 << 20;

    /// The first two uploads bypass the cache, since the very first also starts the threads. The next two try the other
    /// kinds. After those, the slower kinds take turns at another try ever more rarely, down to once in 32.
    pub(crate) fn choose(&self) -> Stores {
        let Record { uploads, rates, chosen_at } = &mut *lock(&self.0);
        let faster = |best: Stores, next: Stores| if rates[next as usize] > rates[best as usize] { next } else { best };
        let best = Stores::ALL.into_iter().fold(Stores::PastCache, faster);
        let is_trial = match *uploads {
            0..8 => matches!(*uploads, 2 | 3),
            later => later.is_power_of_two() || later.is_multiple_of(32),
        };
        let others = Stores::ALL.into_iter().filter(|&kind| is_trial && kind != best);
        let chosen = others.min_by_key(|&kind| chosen_at[kind as usize]).unwrap_or(best);
        *uploads += 1;
        chosen_at[chosen as usize] = *uploads;
        chosen
    }

    /// Noise only ever slows an upload, so a rate rises at once and falls by steps.
    pub(crate) fn note(&self, stores: Stores, rate: f64) {
        let known = &mut lock(&self.0).rates[stores as usize];
        *known = rate.max(*known * 0.95);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `uploads` use each kind, on a host with these rates.
    fn counts(rates: &StoreRates, uploads: usize, host: [f64; 3]) -> [usize; 3] {
        let mut counts = [0; 3];
        for _ in 0..uploads {
            let stores = rates.choose();
            rates.note(stores, host[stores as usize]);
            counts[stores as usize] += 1;
        }
        counts
    }

    #[test]
    fn the_fastest_kind_is_used_but_for_a_few_trials() {
        assert_eq!(counts(&StoreRates::default(), 100, [31.0, 29.0, 23.0]), [93, 4, 3]);
        assert_eq!(counts(&StoreRates::default(), 100, [37.0, 43.0, 40.0]), [5, 92, 3]);
        assert_eq!(counts(&StoreRates::default(), 100, [41.0, 47.0, 50.0]), [5, 3, 92]);
    }

    #[test]
    fn one_slow_upload_changes_nothing_and_a_lasting_change_does() {
        let rates = StoreRates::default();
        counts(&rates, 65, [41.0, 47.0, 50.0]);
        counts(&rates, 1, [5.0; 3]);
        assert_eq!(counts(&rates, 5, [41.0, 47.0, 50.0]), [0, 0, 5]);
        assert_eq!(counts(&rates, 20, [41.0, 20.0, 20.0]), [13, 3, 4]);
    }
}
