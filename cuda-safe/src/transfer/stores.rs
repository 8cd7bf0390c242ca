//! Which stores a large upload stages with.
//!
//! Stores that bypass the cache make the data cross host memory three times. Plain ones make it cross once if the shared
//! cache keeps the chunks until the bus has read them, and are much slower if it does not. That depends on the processor
//! and on its other tenants, so large uploads are timed, and the faster kind is used.

use std::sync::Mutex;

use super::copy_past_cache;
use crate::sync::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stores {
    PastCache,
    Cached,
}

impl Stores {
    /// # Safety
    ///
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub(super) unsafe fn copy(self, to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::PastCache => copy_past_cache(to, from, bytes),
                Self::Cached => to.copy_from_nonoverlapping(from, bytes),
            }
        }
    }
}

/// How a device's large uploads have gone.
#[derive(Default)]
pub(crate) struct UploadRates(Mutex<Record>);

#[derive(Default)]
struct Record {
    uploads: u64,
    /// In bytes a second, for each kind of [`Stores`].
    rates: [f64; 2],
}

impl UploadRates {
    /// The first two uploads bypass the cache, since the very first also pays for the lanes. After those, the slower kind
    /// gets another try ever more rarely, down to once in 32.
    pub(super) fn choose(&self) -> Stores {
        let mut record = lock(&self.0);
        let (earlier, [past_cache, cached]) = (record.uploads, record.rates);
        record.uploads += 1;
        let is_trial = earlier >= 2 && (earlier.is_power_of_two() || earlier.is_multiple_of(32));
        if (cached > past_cache) != is_trial { Stores::Cached } else { Stores::PastCache }
    }

    /// Noise only ever slows an upload, so a rate rises at once and falls by steps.
    pub(super) fn note(&self, stores: Stores, rate: f64) {
        let known = &mut lock(&self.0).rates[stores as usize];
        *known = rate.max(*known * 0.95);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `uploads` use the cache, on a host with these rates.
    fn cached_of(rates: &UploadRates, uploads: usize, host: [f64; 2]) -> usize {
        let upload = |_: &usize| {
            let stores = rates.choose();
            rates.note(stores, host[stores as usize]);
            stores == Stores::Cached
        };
        (0..uploads).filter(upload).count()
    }

    #[test]
    fn the_faster_kind_is_used_but_for_a_few_trials() {
        assert_eq!(cached_of(&UploadRates::default(), 100, [35.0, 27.0]), 7);
        assert_eq!(cached_of(&UploadRates::default(), 100, [39.0, 45.0]), 92);
    }

    #[test]
    fn one_slow_upload_changes_nothing_and_a_lasting_change_does() {
        let rates = UploadRates::default();
        cached_of(&rates, 65, [39.0, 45.0]);
        cached_of(&rates, 1, [5.0, 5.0]);
        assert_eq!(cached_of(&rates, 5, [39.0, 45.0]), 5);
        assert_eq!(cached_of(&rates, 20, [39.0, 20.0]), 3);
    }
}
