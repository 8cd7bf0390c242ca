//! Cuts a large upload into segments, each of which is one copy on the bus, and those into pieces for single threads.
//! A segment is staged in a slot of pinned memory.
//!
//! Slots are reused in the order in which they were sent. So a thread that loses its core holds up one slot, and the others
//! go on with the rest.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use spin::Yield;
use spin::mutex::SpinMutex;

use crate::base::{Attempt, lock, wait};

/// Each copy leaves the bus idle for a few microseconds, so segments are large. They are small at the two ends, where the
/// bus and the threads do not overlap.
pub(super) const MAX_SEGMENT: usize = 4 << 20;
const MIN_SEGMENT: usize = 1 << 20;
const PIECE: usize = 256 << 10;

pub(super) struct Segments {
    bytes: usize,
    /// For each slot, the bytes of its segment that are still to be staged.
    missing: Vec<AtomicUsize>,
    state: SpinMutex<State, Yield>,
    /// Whether a thread is waiting for the bus to empty the next slot. The others wait for that thread.
    is_emptying: AtomicBool,
    emptied: (Mutex<()>, Condvar),
}

struct State {
    last_piece: Piece,
    /// The slots that no thread is filling or sending.
    spare: VecDeque<usize>,
}

/// The ranges are bytes of the whole upload.
#[derive(Clone, Default)]
pub(super) struct Piece {
    pub(super) bytes: Range<usize>,
    pub(super) segment: Range<usize>,
    pub(super) slot: usize,
}

impl Segments {
    pub(super) fn new(bytes: usize, slots: usize) -> Self {
        let state = State { last_piece: Piece::default(), spare: (0..slots).collect() };
        let missing = (0..slots).map(|_| AtomicUsize::new(0)).collect();
        Self { bytes, missing, state: SpinMutex::new(state), is_emptying: false.into(), emptied: Default::default() }
    }

    /// Takes back the slot that this thread has just `sent`, and gives it a piece. Before a slot's first piece it calls
    /// `wait_until_empty`.
    ///
    /// It gives none at the end, or if other threads hold all the slots. Each of those comes back here, so they do the rest.
    pub(super) fn next_piece(
        &self,
        sent: Option<usize>,
        wait_until_empty: impl FnOnce(usize) -> Attempt<()>,
    ) -> Attempt<Option<Piece>> {
        let mut state = self.state.lock();
        state.spare.extend(sent);
        while self.is_emptying.load(Ordering::Acquire) {
            drop(state);
            self.wait_for_emptying();
            state = self.state.lock();
        }
        let start = state.last_piece.bytes.end;
        if start == state.last_piece.segment.end {
            let Some(slot) = (start < self.bytes).then(|| state.spare.pop_front()).flatten() else { return Ok(None) };
            self.is_emptying.store(true, Ordering::Release);
            drop(state);
            let emptied = wait_until_empty(slot);
            state = self.state.lock();
            self.is_emptying.store(false, Ordering::Release);
            let is_stopped = emptied.is_err() || state.last_piece.bytes.end != start;
            let segment = if is_stopped { self.bytes..self.bytes } else { self.segment_at(start) };
            self.missing[slot].store(segment.len(), Ordering::Relaxed);
            let piece = Piece { bytes: segment.start..segment.end.min(segment.start + PIECE), segment, slot };
            state.last_piece = piece.clone();
            drop(state);
            // A thread that saw the flag set is asleep by the time that this lock is free.
            drop(lock(&self.emptied.0));
            self.emptied.1.notify_all();
            return emptied.map(|()| (!is_stopped).then_some(piece));
        }
        state.last_piece.bytes = start..state.last_piece.segment.end.min(start + PIECE);
        Ok(Some(state.last_piece.clone()))
    }

    fn wait_for_emptying(&self) {
        let is_emptying = || self.is_emptying.load(Ordering::Acquire);
        if !wait::poll(|| !is_emptying()) {
            let (mutex, emptied) = &self.emptied;
            drop(emptied.wait_while(lock(mutex), |()| is_emptying()).unwrap_or_else(PoisonError::into_inner));
        }
    }

    fn segment_at(&self, start: usize) -> Range<usize> {
        let from_an_end = start.min((self.bytes - start) / 2);
        start..self.bytes.min(start + (from_an_end / PIECE * PIECE).clamp(MIN_SEGMENT, MAX_SEGMENT))
    }

    /// Notes that `piece` is staged. If it was its segment's last, the caller must send that.
    pub(super) fn is_completed_by(&self, piece: &Piece) -> bool {
        self.missing[piece.slot].fetch_sub(piece.bytes.len(), Ordering::AcqRel) == piece.bytes.len()
    }

    /// Gives out no more pieces.
    pub(super) fn stop(&self) {
        let end = self.bytes..self.bytes;
        self.state.lock().last_piece = Piece { bytes: end.clone(), segment: end, slot: 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Thread {
        Asking { sent: Option<usize> },
        Staging(Piece),
    }

    /// Whether the ranges cover `whole` exactly once.
    fn tile(mut parts: Vec<Range<usize>>, whole: Range<usize>) -> bool {
        parts.sort_by_key(|part| part.start);
        parts.iter().try_fold(whole.start, |end, part| (part.start == end).then_some(part.end)) == Some(whole.end)
    }

    #[test]
    fn each_byte_is_sent_once_and_whole_however_the_threads_stall() {
        let mut left_early = 0;
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (bytes, slots) = (random.usize(1..40 << 20), random.usize(1..=4));
            let segments = Segments::new(bytes, slots);
            let mut threads: Vec<_> = (0..random.usize(1..=12)).map(|_| Thread::Asking { sent: None }).collect();
            let (mut staged, mut on_the_bus, mut arrived) = (vec![Vec::new(); slots], vec![false; slots], Vec::new());
            while !threads.is_empty() {
                // The later threads seldom run.
                let bound = random.usize(..threads.len());
                let turn = random.usize(..=bound);
                match &threads[turn] {
                    &Thread::Asking { sent } => {
                        let wait = |slot| {
                            on_the_bus[slot] = false;
                            Ok(())
                        };
                        if let Some(piece) = segments.next_piece(sent, wait).unwrap() {
                            threads[turn] = Thread::Staging(piece);
                        } else {
                            threads.remove(turn);
                            left_early += usize::from(segments.state.lock().last_piece.bytes.end < bytes);
                        }
                    }
                    Thread::Staging(piece) => {
                        assert!(!on_the_bus[piece.slot] && piece.segment.len() <= MAX_SEGMENT, "seed {seed}");
                        staged[piece.slot].push(piece.bytes.clone());
                        let sent = segments.is_completed_by(piece).then_some(piece.slot);
                        if let Some(slot) = sent {
                            assert!(tile(std::mem::take(&mut staged[slot]), piece.segment.clone()), "seed {seed}");
                            on_the_bus[slot] = true;
                            arrived.push(piece.segment.clone());
                        }
                        threads[turn] = Thread::Asking { sent };
                    }
                }
            }
            assert!(tile(arrived, 0..bytes), "seed {seed}");
        }
        assert!(left_early > 100, "only {left_early} threads found every slot held");
    }

    #[test]
    fn no_piece_follows_a_stop_even_within_a_segment() {
        let segments = Segments::new(40 << 20, 4);
        assert_eq!(segments.next_piece(None, |_| Ok(())).unwrap().unwrap().bytes, 0..PIECE);
        segments.stop();
        assert!(segments.next_piece(None, |_| Ok(())).unwrap().is_none());
    }
}
