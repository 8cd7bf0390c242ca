//! Finds, among many spans of one allocation, those that conflict with a new one, without looking at the rest.

use std::collections::BTreeMap;

use super::Span;

/// Spans are grouped by whether they write and by their length's power of two, and sorted by start within each group. So
/// those of a group that reach a byte all start in a short stretch before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    writes: bool,
    log_len: u32,
    start: usize,
    owner: u64,
}

impl Key {
    /// `span` is not empty. Two spans with one key can be joined, and their union has that key too.
    pub(super) fn new(span: Span, owner: u64) -> Self {
        Self { writes: span.writes, log_len: (span.end - span.start).ilog2(), start: span.start, owner }
    }
}

/// Every entry whose span conflicts with `span`, and some that end a little before it.
pub(super) fn candidates<V>(index: &BTreeMap<Key, V>, span: Span) -> impl Iterator<Item = (&Key, &V)> {
    let group_from = |writes, log_len| {
        let (first, _) = index.range(Key { writes, log_len, start: 0, owner: 0 }..).next()?;
        Some((first.writes, first.log_len))
    };
    // Groups that only read sort first, and a read skips them.
    let groups = std::iter::successors(group_from(!span.writes, 0), move |&(writes, log)| group_from(writes, log + 1));
    groups.flat_map(move |(writes, log_len)| {
        let at = |start| Key { writes, log_len, start, owner: 0 };
        let longest = usize::MAX >> (usize::BITS - 1 - log_len);
        index.range(at((span.start + 1).saturating_sub(longest))..at(span.end))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index_of(spans: impl Iterator<Item = Span>) -> BTreeMap<Key, Span> {
        spans.zip(0..).map(|(span, owner)| (Key::new(span, owner), span)).collect()
    }

    #[test]
    fn every_conflict_is_found() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut span = || {
            let (start, most) = (random.usize(..300), 1 << random.u32(..9));
            Span::new(start..start + random.usize(1..=most), random.bool())
        };
        let index = index_of((0..200).map(|_| span()));
        for new in (0..500).map(|_| span()).chain([Span::new(0..usize::MAX, true)]) {
            let conflicts = |(_, old): &(&Key, &Span)| old.conflicts_with(new);
            assert!(candidates(&index, new).filter(conflicts).eq(index.iter().filter(conflicts)));
        }
    }

    #[test]
    fn readers_and_writers_of_other_bytes_are_not_looked_at() {
        let readers = index_of((0..10_000).map(|_| Span::new(0..1000, false)));
        assert_eq!(candidates(&readers, Span::new(0..1000, false)).count(), 0);
        let writers = index_of((0..10_000).map(|part| Span::new(part * 5..part * 5 + 5, true)));
        assert_eq!(candidates(&writers, Span::new(500..505, true)).count(), 2);
    }
}
