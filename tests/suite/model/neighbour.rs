//! Another library in the same process, which uses the raw runtime while the programs run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::choose::Machine;
use super::program::SHARED;
use crate::support::raw::{self, CAPTURE_MODES, RawStream};

/// Runs `work` beside a thread that captures graphs in each mode, switches devices and leaves errors behind. Each of its
/// captures must survive. Between them it registers the slice that the programs copy.
pub fn beside(machine: Machine, seed: u64, work: impl FnOnce()) {
    let (working, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pause = || is_done.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout);
            loop {
                let device = rng.usize(..machine.devices);
                raw::meddle(device);
                if !RawStream::new(rng.bool()).capture(rng.choice(CAPTURE_MODES).unwrap(), pause) {
                    return;
                }
                if rng.u32(..8) == 0 {
                    let device = cuda_safe::Device::new(device).unwrap();
                    device.host_scope(|scope| scope.register(&SHARED).map(|_| pause())).unwrap();
                }
            }
        });
        // A panic drops this too.
        let _working = working;
        work();
    });
}
