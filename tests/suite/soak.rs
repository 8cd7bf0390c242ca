//! Many rounds of allocating, launching and dropping leave memory use flat. `CUDA_SAFE_SOAK` sets the number of rounds.

use std::{env, fs};

use cuda_safe::{DeviceBuffer, Launch};

use crate::support::probes::affine;
use crate::support::{assert_same, device, in_child, scaled, stream, streams};

const LEN: usize = 64;

/// What allocators keep for reuse varies by about this much. Over a million rounds it is 4 bytes each.
const SLACK: usize = 4 << 20;

#[derive(Debug)]
struct Usage {
    host_resident: usize,
    pool_used: usize,
    pool_reserved: usize,
    device_free: usize,
}

fn usage() -> Usage {
    device().synchronize().unwrap();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()).unwrap();
    let pool = device().pool_stats().unwrap();
    Usage {
        host_resident: resident.parse::<usize>().unwrap() << 10,
        pool_used: pool.used,
        pool_reserved: pool.reserved,
        device_free: device().memory().unwrap().free,
    }
}

/// Not under compute-sanitizer: it would take hours.
#[test]
fn many_rounds_leave_memory_flat() {
    let asked = env::var("CUDA_SAFE_SOAK").ok().map(|text| text.parse().expect("CUDA_SAFE_SOAK is a number of rounds"));
    let ran = in_child(&[], || {
        let rounds = asked.unwrap_or(scaled(50_000, 5000));
        let mut streams = streams::<3>();
        // One buffer that every stream only reads, and one that they all write: the two ways that a list of uses grows.
        let constant = DeviceBuffer::filled(&streams[0], LEN, 7u32).unwrap();
        let mut last = DeviceBuffer::zeros(&streams[0], LEN).unwrap();
        let mut run = |rounds: usize| {
            for round in 0..rounds {
                let (first, second) = (&streams[round % 3], &streams[round / 3 % 3]);
                let mut buffer = DeviceBuffer::zeros(first, LEN + round % 4 * 100).unwrap();
                let mut part = buffer.slice_mut(..LEN).unwrap();
                // How far the host runs ahead of the device takes memory too, and is not what this measures.
                let is_checked = round % 200 == 199 || round + 1 == rounds;
                let uses_old_buffers = round % 10 == 9 || is_checked;
                if uses_old_buffers {
                    first.copy(&constant, &mut part).unwrap();
                }
                affine(second, Launch::new(1, 1), &mut part, 3, round as u32).unwrap();
                if uses_old_buffers {
                    second.copy(&part, &mut last).unwrap();
                }
                if round % 100 == 99 {
                    streams[round % 3] = stream();
                }
                if is_checked {
                    assert_same(&stream().to_vec(&last).unwrap(), &[21 + round as u32; LEN]);
                    // The checker reuses memory only once the host has waited for its free, even on a dropped stream.
                    if cuda_safe::SIMULATED {
                        device().synchronize().unwrap();
                    }
                }
            }
            usage()
        };
        let (before, after) = (run((rounds / 10).max(2000)), run(rounds));
        println!("soak: before {before:?}\nsoak: after {rounds} rounds {after:?}");
        assert!(after.host_resident <= before.host_resident + SLACK);
        assert_eq!(after.pool_used, before.pool_used);
        assert!(after.pool_reserved <= before.pool_reserved + SLACK);
        // Free memory counts other processes too, so it means something only when this test is asked for, and runs alone.
        assert!(asked.is_none() || after.device_free + SLACK >= before.device_free);
    });
    ran.iter()
        .flat_map(|ran| ran.stdout.lines())
        .filter(|line| line.contains("soak: "))
        .for_each(|line| println!("{line}"));
}
