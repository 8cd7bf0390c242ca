//! `CUDA_SAFE_PROFILE`: a profiler that runs from the first call to the exit.

use std::ffi::{OsStr, OsString};
use std::fmt::Write as _;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, process};

use super::ledger::Ledger;
use super::{sessions, timing};
use crate::base::{OutputFile, lock, os};

/// How long the exit waits for work that the program did not wait for.
const PATIENCE: Duration = Duration::from_secs(2);

/// The session, and the file for its timeline.
static PLAN: Mutex<Option<(u64, Option<PathBuf>)>> = Mutex::new(None);

pub(super) fn obey_variable() {
    let Some(value) = env::var_os("CUDA_SAFE_PROFILE").filter(|value| !value.is_empty() && value != "0") else {
        return;
    };
    let file = value.as_bytes().to_ascii_lowercase().ends_with(b".json").then(|| file_named(&value));
    if file.is_none() && value != "1" {
        os::say(&format!(
            "cuda-safe: CUDA_SAFE_PROFILE is {value:?}, which is taken as 1. Set it to 1 for tables, FILE.json for a \
             timeline too, or 0\n"
        ));
    }
    let ledger = if file.is_some() { Ledger::new() } else { Ledger::without_timeline() };
    *lock(&PLAN) = Some((sessions::open_with(ledger), file));
    register();
}

/// Handlers run in reverse order, so call this again once CUDA has registered those that shut it down.
pub(super) fn register() {
    extern "C" fn handler() {
        if sessions::check_process().is_ok() {
            report();
            timing::abandon();
        }
    }
    os::at_exit(handler);
}

/// Fills in `%p` and `%h`, and makes the path absolute in case the program changes its directory.
fn file_named(pattern: &OsStr) -> PathBuf {
    let (mut name, mut rest) = (Vec::new(), pattern.as_bytes());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p" || pair == b"%h") {
        let value = if rest[at + 1] == b'p' { process::id().to_string() } else { os::host_name() };
        name.extend([&rest[..at], value.as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    name.extend(rest);
    let name = PathBuf::from(OsString::from_vec(name));
    path::absolute(&name).unwrap_or(name)
}

fn report() {
    let Some((session, file)) = lock(&PLAN).take() else { return };
    timing::settle(Some(Instant::now() + PATIENCE));
    let Some(profile) = sessions::close(session) else { return };
    let mut text = format!("\ncuda-safe profile of process {}\n{profile}\n", process::id());
    if let Some(file) = file.as_deref() {
        let _ = writeln!(text, "{}", save(&profile, file));
    }
    os::say(&text);
}

/// Writes the timeline, and says how that went.
fn save(profile: &super::Profile, file: &Path) -> String {
    let name = file.display();
    let written = OutputFile::new(file).and_then(|output| output.write(|file| profile.write_trace(file)));
    match (written, profile.left_off_timeline()) {
        (Err(error), _) => format!(
            "cuda-safe: cannot write the timeline to {name}: {error}. Set CUDA_SAFE_PROFILE to a file in a folder that \
             you can write to"
        ),
        (Ok(()), 0) => format!("The timeline is in {name}. Open it at https://ui.perfetto.dev"),
        (Ok(()), left_off) => format!(
            "The start of the timeline is in {name}. It was full before the last {left_off} spans, which only the \
             tables count"
        ),
    }
}
