//! Each scenario runs once for every runtime call that it makes, in a process where the simulator fails that call.
//!
//! Nothing may panic, hang, race, leak or be freed twice. The scenario's results are right or it returns an error, and
//! after a recoverable error it works when it is run again. `docs/testing.md` has the rest.

pub mod scenarios;

use std::env;

use cuda_safe::{Device, DeviceBuffer, Result, Stream};

use crate::support::census::{self, Census};
use crate::support::{Ran, TWO_DEVICES, in_child};

const FAIL: &str = "CUDA_SIM_FAIL";

/// `cudaErrorUnknown`, which nothing handles specially.
const UNKNOWN: u32 = 999;
/// `cudaErrorIllegalAddress`, after which the context is lost.
const FAULT: u32 = 700;

/// The codes to inject: those in `CUDA_SAFE_INJECT`, or else one of each kind.
fn codes() -> Vec<u32> {
    let Ok(list) = env::var("CUDA_SAFE_INJECT") else { return vec![UNKNOWN, FAULT] };
    list.split(',').map(|code| code.parse().expect("CUDA_SAFE_INJECT is a list of codes, like 999,2,700")).collect()
}

/// Leaves the library holding only what it always keeps: each context's pool, and its stream for frees.
fn settle() -> Result<()> {
    Device::all()?.into_iter().try_for_each(|device| {
        let (first, second) = (Stream::new(device)?, Stream::new(device)?);
        let mut buffer = DeviceBuffer::<u8>::zeros(&first, 2)?;
        second.fill(buffer.slice_mut(1..)?, 1)?;
        drop(buffer);
        device.trim()
    })
}

fn child(failure: &str, scenario: fn() -> Result<()>) -> Option<Ran> {
    let is_fault = failure.ends_with(&format!(":{FAULT}"));
    // A lost context skips its queued allocations, and the checker would report other devices' uses of them.
    let checking = ("CUDA_SIM_CHECK", if is_fault { "0" } else { "1" });
    in_child(&[(FAIL, failure), census::ASK, checking, TWO_DEVICES], || {
        // SAFETY: the call has no preconditions. It ends a process that hangs.
        unsafe { libc::alarm(120) };
        let run = || scenario().and_then(|()| settle());
        match run() {
            Err(error) if failure.is_empty() => panic!("{error}"),
            Err(error) if is_fault => assert!(!error.is_recoverable(), "{error}"),
            Err(_) => run().unwrap(),
            Ok(()) => {}
        }
    })
}

fn fail_each_call(scenario: fn() -> Result<()>) {
    if let Ok(failure) = env::var(FAIL) {
        child(&failure, scenario);
        return;
    }
    let clean = Census::of(&child("", scenario).unwrap());
    for code in codes() {
        let mut injected = 0;
        for call in 1..=clean.calls {
            let failure = format!("*:{call}:{code}");
            println!("{FAIL}={failure}");
            let ran = child(&failure, scenario).unwrap();
            let census = Census::of(&ran);
            let leaked = code != FAULT && census.live.iter().any(|(kind, &count)| count > clean.live[kind]);
            let is_sound = !leaked && census.bad_frees == 0 && !ran.stderr.contains("panicked");
            assert!(is_sound, "with no failure: {clean:?}\nwith {failure}: {census:?}\n{}", ran.stderr);
            injected += u64::from(census.injected.is_some());
        }
        // The number of calls varies a little where threads share the work.
        println!("failed {injected} of {} calls with the code {code}", clean.calls);
        assert!(injected > clean.calls / 2);
    }
}

macro_rules! scenarios {
    ($($name:ident),*) => {
        mod survives_faults_at_each_call {$(
            #[test]
            #[cfg_attr(not(cuda_sim), ignore = "needs the simulator's failure injection")]
            fn $name() {
                super::fail_each_call(super::scenarios::$name);
            }
        )*}
    };
}

scenarios!(buffers, host_memory, graphs, events_and_callbacks, devices, interop, staged_copies, pipelines);
