//! A profile's timeline in the Chrome trace format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use super::data::{Kind, Profile, Span, Track};
use crate::text::Json;

impl Profile {
    /// Writes the timeline as JSON in the Chrome trace format, which <https://ui.perfetto.dev> opens. The host and each
    /// device are a group of tracks, with one for each thread or stream. A span that starts inside another and outlasts it
    /// gets a track of its own.
    pub fn write_trace(&self, to: impl Write) -> io::Result<()> {
        let mut to = BufWriter::new(to);
        write!(
            to,
            r#"{{"displayTimeUnit":"ns","otherData":{{"simulated":{},"left_off_timeline":{},"untimed":{}}},"traceEvents":["#,
            crate::SIMULATED,
            self.left_off_timeline,
            self.untimed
        )?;
        let mut separator = "";
        let mut event = |event: &dyn fmt::Display| write!(to, "{}\n{event}", std::mem::replace(&mut separator, ","));
        let tracks: BTreeSet<_> = self.timeline.iter().map(|span| span.track).collect();
        let mut groups = BTreeSet::new();
        for track in tracks {
            let (group, name) = self.names(track);
            if groups.insert(ids(track).0) {
                event(&Label("process_name", track, &group))?;
            }
            event(&Label("thread_name", track, &name))?;
        }
        // For each track, the ends of the slices that enclose the present moment, the innermost last.
        let mut enclosing = BTreeMap::<Track, Vec<Duration>>::new();
        for (id, span) in self.timeline.iter().enumerate() {
            let (ends, end) = (enclosing.entry(span.track).or_default(), span.start + span.duration);
            while ends.pop_if(|end| *end <= span.start).is_some() {}
            if ends.last().is_none_or(|&outer| end <= outer) {
                ends.push(end);
                event(&Slice(span, Phase::Complete))?;
            } else {
                event(&Slice(span, Phase::Begin(id)))?;
                event(&Slice(span, Phase::End(id)))?;
            }
        }
        writeln!(to, "\n]}}")?;
        to.flush()
    }

    fn names(&self, track: Track) -> (String, String) {
        match track {
            Track::Thread(id) => ("Host".into(), self.threads.get(&id).cloned().unwrap_or_default()),
            Track::Stream { device, stream } => {
                let simulated = if crate::SIMULATED { " (simulated)" } else { "" };
                (format!("Device {device}{simulated}"), format!("Stream {stream}"))
            }
        }
    }
}

/// The format's process and thread. Viewers expect a thread's id to be unique, so streams come after Linux's ids.
fn ids(track: Track) -> (usize, usize) {
    const PAST_THREADS: usize = 10_000_000;
    match track {
        Track::Thread(id) => (std::process::id() as usize, id as usize),
        Track::Stream { device, stream } => {
            let group = PAST_THREADS * (device + 1);
            (group, group + stream as usize)
        }
    }
}

struct Label<'a>(&'static str, Track, &'a str);

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self(what, _, name), (pid, tid)) = (self, ids(self.1));
        write!(f, r#"{{"ph":"M","name":"{what}","pid":{pid},"tid":{tid},"args":{{"name":{}}}}}"#, Json(name))
    }
}

struct Slice<'a>(&'a Span, Phase);

/// The complete events of one track must nest. A pair of asynchronous events, joined by an id, need not.
enum Phase {
    Complete,
    Begin(usize),
    End(usize),
}

impl fmt::Display for Slice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Span { ref name, kind, track, start, duration, bytes, launch } = *self.0;
        let category = match kind {
            Kind::Kernel | Kind::KernelOnHostMemory => "kernel",
            Kind::Copy(_) => "copy",
            Kind::Fill => "fill",
            Kind::Graph => "graph",
            Kind::Call => "call",
            Kind::Range => "range",
        };
        let (name, (pid, tid)) = (Json(name), ids(track));
        let [ts, dur, end] = [start, duration, start + duration].map(Microseconds);
        write!(f, r#"{{"name":{name},"cat":"{category}","pid":{pid},"tid":{tid},"#)?;
        match self.1 {
            Phase::Complete => write!(f, r#""ph":"X","ts":{ts},"dur":{dur}"#)?,
            Phase::Begin(id) => write!(f, r#""ph":"b","id2":{{"local":"{id:#x}"}},"ts":{ts}"#)?,
            Phase::End(id) => return write!(f, r#""ph":"e","id2":{{"local":"{id:#x}"}},"ts":{end}}}"#),
        }
        match launch {
            Some(launch) => write!(f, r#","args":{{"launch":"{launch}"}}}}"#),
            None if bytes > 0 => write!(f, r#","args":{{"bytes":{bytes}}}}}"#),
            None => f.write_str("}"),
        }
    }
}

struct Microseconds(Duration);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}
