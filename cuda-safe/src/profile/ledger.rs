//! Adds up what happens, in bounded memory.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::busy::Busy;
use super::data::{Kind, Profile, Row, Slivers, Span, Track};
use crate::base::os;
use crate::kernel::Launch;

const TIMELINE_BYTES: usize = 32 << 20;
/// In each table. Names that come later share one row.
const MAX_ROWS: usize = 1000;
const OTHERS: &str = "[others]";
/// A launch is a sliver if its device could run this many of it at once.
const SLIVER: u64 = 50;

/// What is known of something before it is timed.
pub(super) struct Subject {
    pub(super) name: Cow<'static, str>,
    pub(super) kind: Kind,
    pub(super) bytes: u64,
    pub(super) launch: Option<Launch>,
    /// Whether the call that queues it may wait for it, as for a copy of pageable memory.
    pub(super) may_block: bool,
}

impl Subject {
    pub(super) fn new(name: impl Into<Cow<'static, str>>, kind: Kind) -> Self {
        Self { name: name.into(), kind, bytes: 0, launch: None, may_block: false }
    }
}

/// Something that has ended. One on a thread's track is entered by that thread.
pub(super) struct Entry {
    pub(super) subject: Subject,
    pub(super) track: Track,
    pub(super) start: Instant,
    pub(super) duration: Duration,
    /// How many threads the device can run at once, and 0 on the host.
    pub(super) resident_threads: u64,
}

pub(super) struct Ledger {
    pub(super) began: Instant,
    /// Activities, calls and ranges.
    tables: [BTreeMap<String, Row>; 3],
    /// For fills, and for each direction of copies.
    busy: HashMap<Kind, Busy>,
    timeline_room: usize,
    profile: Profile,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            began: Instant::now(),
            tables: Default::default(),
            busy: HashMap::new(),
            timeline_room: TIMELINE_BYTES,
            profile: Profile::default(),
        }
    }

    pub(super) fn without_timeline() -> Self {
        Self { timeline_room: 0, ..Self::new() }
    }

    pub(super) fn enter(&mut self, entry: &Entry) {
        self.add_to_row(entry);
        // It comes before every other call, takes nanoseconds, and would fill half of the timeline.
        if entry.subject.kind != Kind::Call || entry.subject.name != "cudaGetDevice" {
            self.add_to_timeline(entry);
        }
    }

    pub(super) fn count_untimed(&mut self) {
        self.profile.untimed += 1;
    }

    fn add_to_row(&mut self, &Entry { ref subject, start, duration, resident_threads, .. }: &Entry) {
        let table = &mut self.tables[match subject.kind {
            Kind::Call => 1,
            Kind::Range => 2,
            _ => 0,
        }];
        let name = if table.len() < MAX_ROWS || table.contains_key(&*subject.name) { &subject.name } else { OTHERS };
        let row = match table.get_mut(name) {
            Some(row) => row,
            None => table.entry(name.into()).or_insert(Row {
                name: name.into(),
                kind: subject.kind,
                calls: 0,
                total: Duration::ZERO,
                min: duration,
                max: duration,
                bytes: 0,
                busy: Duration::ZERO,
                slivers: None,
            }),
        };
        row.calls += 1;
        row.total += duration;
        (row.min, row.max) = (row.min.min(duration), row.max.max(duration));
        if matches!(subject.kind, Kind::Copy(_) | Kind::Fill) {
            row.bytes = row.bytes.saturating_add(subject.bytes);
            row.busy += self.busy.entry(subject.kind).or_default().add(start, duration);
        }
        if let Some(threads) = subject.launch.map(|launch| launch.threads())
            && threads <= resident_threads / SLIVER
        {
            let this = (duration, threads, resident_threads);
            let slivers = row.slivers.get_or_insert(Slivers { total: Duration::ZERO, longest: this });
            *slivers = Slivers { total: slivers.total + duration, longest: slivers.longest.max(this) };
        }
    }

    fn add_to_timeline(&mut self, &Entry { ref subject, track, start, duration, .. }: &Entry) {
        let Some(room) = self.timeline_room.checked_sub(size_of::<Span>() + subject.name.len()) else {
            self.timeline_room = 0;
            self.profile.left_off_timeline += 1;
            return;
        };
        self.timeline_room = room;
        if let Track::Thread(id) = track {
            self.profile.threads.entry(id).or_insert_with(os::thread_name);
        }
        let Subject { ref name, kind, bytes, launch, .. } = *subject;
        let start = start.saturating_duration_since(self.began);
        self.profile.timeline.push(Span { name: name.clone(), kind, track, start, duration, bytes, launch });
    }

    pub(super) fn close(self) -> Profile {
        let [activities, calls, ranges] = self.tables.map(|table| {
            let mut rows: Vec<_> = table.into_values().collect();
            rows.sort_by_key(|row| Reverse(row.total));
            rows
        });
        let mut profile = Profile { activities, calls, ranges, ..self.profile };
        profile.timeline.sort_unstable_by_key(|span| (span.start, Reverse(span.duration)));
        profile
    }
}
