//! The host and a running kernel share atomic words.

use std::env;
use std::process::Command;

use cuda_safe::{AtomicWord, DeviceBuffer, Graph, Launch, Result};

use crate::stream;

cuda_safe::kernels! {
    #[source = "kernels/search.cu"]
    unsafe extern "CUDA" {
        #[launch(Launch::new(rounds.len() as u32, 1))]
        safe fn search(stop: &AtomicWord<bool>, progress: &AtomicWord<u64>, rounds: &mut [u64]);
    }
}

/// Not under compute-sanitizer: a launch may not return until its kernel has.
#[test]
fn the_host_follows_a_kernel_and_stops_it() -> Result<()> {
    // Another test could wait for this kernel inside CUDA, and hold up the thread that is to stop it. So it has its own process.
    if env::var_os("CUDA_SAFE_TEST_ALONE").is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        let ran = alone.arg("the_host_follows_a_kernel").env("CUDA_SAFE_TEST_ALONE", "1").output().unwrap();
        assert!(ran.status.success() && String::from_utf8_lossy(&ran.stdout).contains("1 passed"), "{ran:?}");
        return Ok(());
    }
    let (stream, device) = (stream()?, stream()?.device());
    let mut rounds = DeviceBuffer::filled(&stream, 2, u64::MAX)?;
    let (stop, progress) = (AtomicWord::new(device, false)?, AtomicWord::new(device, 0)?);
    search(&stream, &stop, &progress, &mut rounds)?;
    while progress.load()? < 1000 {
        std::thread::yield_now();
    }
    stop.store(true)?;
    assert_eq!(stream.to_vec(&rounds)?.iter().sum::<u64>(), progress.load()?);

    // A graph keeps the word that the program drops.
    let graph = Graph::capture(device, |stream| search(stream, &stop, &progress, &mut rounds))?;
    drop(stop);
    graph.launch(&stream)?;
    assert_eq!(stream.to_vec(&rounds)?, [0, 0]);
    Ok(())
}
