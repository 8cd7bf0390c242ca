//! Random programs, run through the library and through a sequential model, must observe the same values.
//!
//! `CUDA_SAFE_MODEL=FIRST..END` picks the seeds. `docs/testing.md` has the rest.

mod choose;
mod execute;
mod expected;
mod fault;
mod generate;
mod neighbour;
mod program;
mod steps;

use std::env;
use std::ops::Range;

use choose::Machine;
use cuda_safe::{Device, ErrorKind};
use execute::World;
use fault::Fault;

use crate::support::census::{self, Census};
use crate::support::{FAULTING, in_child, scaled};

/// The most seeds for one process, since what a program forgets stays allocated.
const BATCH: u64 = 5000;

fn seeds() -> Range<u64> {
    let quick_share = if cuda_safe::SIMULATED { 4000 } else { scaled(1000, 200) };
    let Ok(text) = env::var("CUDA_SAFE_MODEL") else { return 0..quick_share as u64 };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .unwrap_or_else(|| panic!("CUDA_SAFE_MODEL is {text:?}, and must be like 0..1000"))
}

/// A process whose programs forget nothing must leak nothing, so the two kinds run apart.
fn forgets(seed: u64) -> bool {
    seed % 4 == 3
}

/// Whether the simulator runs work only once the host waits for it, which shows a missing wait of the host every time.
fn is_lazy(seed: u64) -> bool {
    cuda_safe::SIMULATED && seed % 8 >= 4
}

fn machine() -> Machine {
    let devices = Device::all().unwrap();
    let peers = devices.len() > 1 && devices[0].can_access(devices[1]).unwrap();
    if peers {
        devices[0].enable_peer_access(devices[1]).unwrap();
    }
    Machine { devices: devices.len().min(2), peers }
}

fn check(seed: u64, machine: Machine) -> World {
    let program = generate::program(seed, machine, forgets(seed));
    let expected = expected::observe(&program);
    let problem = match execute::observe(&program) {
        Ok((observed, world)) if observed == expected => return world,
        Ok((observed, _)) => match observed.iter().zip(&expected).find(|(observed, expected)| observed != expected) {
            Some(((number, saw), (_, model))) => format!("operation {number} saw {saw:?}, and the model {model:?}"),
            None => format!("it made {} observations, and the model {}", observed.len(), expected.len()),
        },
        Err(error) => error,
    };
    let listing: Vec<_> = program.ops.iter().enumerate().map(|(number, op)| format!("{number:4} {op:?}")).collect();
    panic!("seed {seed}, with streams on the devices {:?}:\n{}\n{problem}", program.streams, listing.join("\n"));
}

fn run(forgetting: bool) {
    let all = seeds();
    for first in all.clone().step_by(BATCH as usize) {
        let batch = first..all.end.min(first.saturating_add(BATCH));
        [false, true].into_iter().for_each(|lazy| run_batch(batch.clone(), forgetting, lazy));
    }
}

/// Runs the seeds of one kind in a process of their own.
fn run_batch(batch: Range<u64>, forgetting: bool, lazy: bool) {
    let name = format!("{batch:?}");
    let seeds: Vec<_> = batch.filter(|&seed| forgets(seed) == forgetting && is_lazy(seed) == lazy).collect();
    if seeds.is_empty() {
        return;
    }
    let variables = [("CUDA_SAFE_MODEL_BATCH", &*name), ("CUDA_SIM_LAZY", if lazy { "1" } else { "0" }), census::ASK];
    let ran = in_child(&variables, || {
        let machine = machine();
        neighbour::beside(machine, seeds[0], || seeds.iter().for_each(|&seed| drop(check(seed, machine))));
    });
    if let Some(ran) = ran.filter(|_| cuda_safe::SIMULATED) {
        let census = Census::of(&ran);
        assert_eq!(census.bad_frees, 0);
        // A context keeps its pool, and one stream for frees.
        let kept = |kind: &str| if matches!(kind, "pools" | "streams") { 2 } else { 0 };
        assert!(forgetting || census.live.iter().all(|(kind, &count)| count <= kept(kind)), "{census:?}");
    }
}

#[test]
fn random_programs_agree_with_the_model() {
    run(false);
}

/// Not under compute-sanitizer: it leaks on purpose.
#[test]
fn random_programs_that_forget_only_leak() {
    run(true);
}

/// A fault ends a process's use of its device, so each of these programs has its own, and only some seeds run.
/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn random_programs_that_end_in_faults_get_them_from_any_wait() {
    for seed in seeds().step_by(if cuda_safe::SIMULATED { 9 } else { 99 }) {
        let (name, lazy) = (seed.to_string(), if is_lazy(seed) { "1" } else { "0" });
        in_child(&[("CUDA_SAFE_MODEL_BATCH", &name), ("CUDA_SIM_LAZY", lazy), FAULTING], || {
            let world = check(seed, machine());
            let fault = Fault::new(seed, world.streams.len());
            let outcome = fault.run(&world.streams).unwrap().map_err(|error| error.kind());
            assert_eq!(outcome, Err(ErrorKind::Fault), "seed {seed}: {fault:?} on {:?}", world.streams);
        });
    }
}
