//! The program that `time_launch.sh` builds.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream};

cuda_safe::kernels! {
    #[source = "kernels/add_plain.cuh"]
    unsafe extern "CUDA" {
        #[requires(a.len() == c.len() && b.len() == c.len())]
        safe fn add_plain(a: &[f32], b: &[f32], c: &mut [f32], #[len(c)] n: usize);
    }
}

const BATCH: u32 = 2000;
const BATCHES: usize = 5000;
static LAUNCHES: AtomicU32 = AtomicU32::new(0);

#[unsafe(no_mangle)]
extern "C" fn __wrap_cudaLaunchKernelExC(_: *const c_void, _: *const c_void, _: *mut *mut c_void) -> u32 {
    // An atomic addition would be a tenth of what is measured.
    LAUNCHES.store(LAUNCHES.load(Relaxed) + 1, Relaxed);
    0
}

fn main() -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let zeros = || DeviceBuffer::<f32>::zeros(&stream, 256);
    let (a, b, mut c) = (zeros()?, zeros()?, zeros()?);
    let mut times = Vec::new();
    for _ in 0..BATCHES {
        LAUNCHES.store(0, Relaxed);
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| add_plain(&stream, Launch::over(256), &a, &b, &mut c))?;
        times.push(start.elapsed() / BATCH);
        assert_eq!(LAUNCHES.load(Relaxed), BATCH, "the launches did not reach the counting call");
    }
    times.sort();
    println!("{:?} a launch, without the runtime's call (the median of {BATCHES} batches)", times[BATCHES / 2]);
    Ok(())
}
