//! Where the time goes: the rates of copies from ordinary memory, from pinned memory, and within the GPU.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, say, timed};
use cuda_safe::{Device, DeviceBuffer, PinnedBuffer, Stream, host_vec};

fn run(Args { bytes }: Args) -> Outcome {
    if bytes == 0 {
        return Err("a copy of 0 bytes has no rate: give at least 1".into());
    }
    let device = Device::new(0)?;
    let stream = Stream::new(device)?;
    cuda_safe::ensure_host_memory(bytes.saturating_mul(2))?;
    let (mut first, mut second) = (DeviceBuffer::zeros(&stream, bytes)?, DeviceBuffer::zeros(&stream, bytes)?);
    let (mut pageable, mut pinned) = (host_vec(bytes)?, PinnedBuffer::zeros(device, bytes)?);
    let pattern = |i: usize| (i % 251 + 1) as u8;
    pageable.iter_mut().enumerate().for_each(|(i, byte)| *byte = pattern(i));

    // Each copy reads what the one before wrote, into memory that was cleared, so one check at the end covers them all.
    let threads = cuda_safe::copy_threads()?;
    for (cap, how) in [(0, "by the driver".into()), (threads, format!("on {threads} thread(s)"))] {
        cuda_safe::set_copy_threads(cap);
        measure(&stream, bytes, &format!("pageable to device, {how}"), || stream.upload(&pageable, &mut first))?;
        pageable.fill(0);
        measure(&stream, bytes, &format!("device to pageable, {how}"), || stream.download(&first, &mut pageable))?;
        stream.fill(&mut first, 0)?;
    }
    pinned.write()?.copy_from_slice(&pageable);
    measure(&stream, bytes, "pinned to device", || stream.copy(&pinned, &mut first))?;
    measure(&stream, bytes, "device to device", || stream.copy(&first, &mut second))?;
    pinned.write()?.fill(0);
    measure(&stream, bytes, "device to pinned", || stream.copy(&second, &mut pinned))?;

    check(&pinned.read()?, pattern)?;
    common::conclude(bytes, "bytes")
}

/// Prints the median rate of five copies.
fn measure(stream: &Stream, bytes: usize, name: &str, mut copy: impl FnMut() -> cuda_safe::Result<()>) -> Outcome {
    let times = (0..5).map(|_| timed(|| copy().and_then(|()| stream.synchronize())));
    let mut times = times.collect::<Outcome<Vec<_>>>()?;
    times.sort();
    say!("{name:<36} {:8.1} GB/s", bytes as f64 / times[2].as_secs_f64() / 1e9);
    Ok(())
}

/// Measures copies to, from and within the GPU.
#[derive(Parser)]
struct Args {
    /// The bytes in a copy, such as 1000000, 1e6 or 1M
    #[arg(default_value = "64M", value_parser = common::parse_size, allow_negative_numbers = true)]
    bytes: usize,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
