//! The profilers that are running, and the switch that every hook reads.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Mutex, Once};
use std::time::Instant;

use super::at_exit;
use super::data::{Profile, Track};
use super::ledger::{Entry, Ledger, Subject};
use crate::base::{Attempt, ErrorKind, fork, lock, os, refuse};

const OFF: u8 = 0;
const ON: u8 = 1;
/// `CUDA_SAFE_PROFILE` has not been read yet.
const UNREAD: u8 = 2;

static SWITCH: AtomicU8 = AtomicU8::new(UNREAD);
static SESSIONS: Mutex<Vec<(u64, Ledger)>> = Mutex::new(Vec::new());

#[inline(always)]
pub(super) fn is_on() -> bool {
    SWITCH.load(Ordering::Relaxed) != OFF && is_really_on()
}

#[cold]
fn is_really_on() -> bool {
    static READING: Once = Once::new();
    if SWITCH.load(Ordering::Relaxed) == UNREAD {
        READING.call_once(|| {
            at_exit::obey_variable();
            let _ = SWITCH.compare_exchange(UNREAD, OFF, Ordering::Relaxed, Ordering::Relaxed);
        });
    }
    SWITCH.load(Ordering::Relaxed) == ON && !fork::has_lost(fork::Part::Profiler)
}

/// Comes before any lock, which another thread may have held at a fork.
pub(super) fn check_process() -> Attempt<()> {
    fork::check()?;
    if fork::has_lost(fork::Part::Profiler) {
        let text = "this process was forked after its parent started a profiler. Fork first, or start a new program";
        return refuse(ErrorKind::Forked, text);
    }
    Ok(())
}

pub(super) fn open() -> u64 {
    // Once the switch is on, nothing else would read the variable.
    is_on();
    open_with(Ledger::new())
}

pub(super) fn open_with(ledger: Ledger) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    fork::watch(fork::Part::Profiler);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let mut sessions = lock(&SESSIONS);
    sessions.push((id, ledger));
    SWITCH.store(ON, Ordering::Relaxed);
    id
}

pub(super) fn close(id: u64) -> Option<Profile> {
    let mut sessions = lock(&SESSIONS);
    let at = sessions.iter().position(|session| session.0 == id)?;
    let (_, ledger) = sessions.swap_remove(at);
    if sessions.is_empty() {
        SWITCH.store(OFF, Ordering::Relaxed);
    }
    drop(sessions);
    Some(ledger.close())
}

/// Gives something that the host began at `issued` to each profiler that was running then.
pub(super) fn tell(issued: Instant, news: impl FnMut(&mut Ledger)) {
    lock(&SESSIONS).iter_mut().map(|(_, ledger)| ledger).filter(|ledger| ledger.began <= issued).for_each(news);
}

/// Enters something that began at `start`, and that this thread has just ended.
pub(super) fn enter_from_thread(subject: Subject, start: Instant) {
    thread_local!(static ID: u32 = os::thread_id());
    let duration = start.elapsed();
    if is_on() {
        let entry = Entry { subject, track: Track::Thread(ID.with(|id| *id)), start, duration, resident_threads: 0 };
        tell(start, |ledger| ledger.enter(&entry));
    }
}
