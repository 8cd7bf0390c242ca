//! A profile's timeline in the Chrome trace format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::data::{Kind, Profile, Span, Track};

impl Profile {
    /// Writes the timeline as JSON in the Chrome trace format, which <https://ui.perfetto.dev> opens. The host and each
    /// device are a group of tracks, with one for each thread or stream. A span that starts inside another and outlasts
    /// it gets a track of its own. It fails if `to` does.
    pub fn write_trace(&self, to: impl Write) -> io::Result<()> {
        let mut to = BufWriter::new(to);
        let other = json!({"simulated": cuda_sys::SIMULATED, "left_off_timeline": self.left_off_timeline, "untimed": self.untimed});
        // Events are written one by one, since a whole timeline as one value would take ten times its own memory.
        write!(to, r#"{{"displayTimeUnit":"ns","otherData":{other},"traceEvents":["#)?;
        let mut separator = "";
        let mut event = |track, mut event: Value| {
            let (pid, tid) = ids(track);
            (event["pid"], event["tid"]) = (pid.into(), tid.into());
            write!(to, "{}\n{event}", std::mem::replace(&mut separator, ","))
        };
        let tracks: BTreeSet<_> = self.timeline.iter().map(|span| span.track).collect();
        let mut groups = BTreeSet::new();
        for track in tracks {
            let (group, name) = self.names(track);
            if groups.insert(ids(track).0) {
                event(track, json!({"ph": "M", "name": "process_name", "args": {"name": group}}))?;
            }
            event(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}))?;
        }
        // For each track, the ends of the slices that enclose the present moment, the innermost last.
        let mut enclosing = BTreeMap::<Track, Vec<Duration>>::new();
        for (id, span) in self.timeline.iter().enumerate() {
            let (ends, end) = (enclosing.entry(span.track).or_default(), span.start + span.duration);
            while ends.pop_if(|end| *end <= span.start).is_some() {}
            if ends.last().is_none_or(|&outer| end <= outer) {
                ends.push(end);
                event(span.track, slice(span, json!({"ph": "X", "dur": microseconds(span.duration)}), span.start))?;
            } else {
                // The complete events of one track must nest. A pair of asynchronous events, joined by an id, need not.
                for (phase, moment) in [("b", span.start), ("e", end)] {
                    event(span.track, slice(span, json!({"ph": phase, "id2": {"local": format!("{id:#x}")}}), moment))?;
                }
            }
        }
        writeln!(to, "\n]}}")?;
        to.flush()
    }

    fn names(&self, track: Track) -> (String, String) {
        match track {
            Track::Thread(id) => ("Host".into(), self.threads.get(&id).cloned().unwrap_or_default()),
            Track::Stream { device, stream } => {
                let simulated = if cuda_sys::SIMULATED { " (simulated)" } else { "" };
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

/// Adds what `span` is to an event for it at `moment`.
fn slice(span: &Span, mut event: Value, moment: Duration) -> Value {
    let category = match span.kind {
        Kind::Kernel | Kind::KernelOnHostMemory => "kernel",
        Kind::Copy(_) => "copy",
        Kind::Fill => "fill",
        Kind::Graph => "graph",
        Kind::Library => "library",
        Kind::Call => "call",
        Kind::Range => "range",
    };
    (event["name"], event["cat"], event["ts"]) = (json!(span.name), json!(category), json!(microseconds(moment)));
    match span.launch {
        Some(launch) => event["args"] = json!({"launch": launch.to_string()}),
        None if span.bytes > 0 => event["args"] = json!({"bytes": span.bytes}),
        None => {}
    }
    event
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}
