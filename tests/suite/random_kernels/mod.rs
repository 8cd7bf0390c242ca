//! Random kernels, once guarded, must do what an independent reference says.
//!
//! `CUDA_SAFE_GUARD_CASES=FIRST..END` picks the cases. Ten in a row share a kernel. `docs/testing.md` has the rest.

mod program;
mod ptx;
mod reference;

use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use cuda_guard::{Fault, Kernel, Record, Rewriter, Slice, Target};
use cuda_safe::{DeviceBuffer, Launch, PinnedBuffer, Result, Stream, ViewMut, bytemuck};

use crate::support::{assert_same, in_child, scaled, stream};
use program::{Memory, THREADS};
use reference::{ARENA_BYTES, Case, KNOBS, RESULTS, Stray};

const CASES_PER_KERNEL: u64 = 10;

cuda_safe::kernels! {
    #[module(Pair)]
    unsafe extern "CUDA" {
        struct Parameter { words: [u64; 8] }
        /// What the guard adds: the record's address, a tag, and the five lengths.
        struct Added { words: [u64; 7] }

        unsafe fn plain(input: &[u8], left: &mut [u8], right: &mut [u8], knobs: &[u8], results: &mut [u8], by_value: Parameter);
        unsafe fn guarded(input: &[u8], left: &mut [u8], right: &mut [u8], knobs: &[u8], results: &mut [u8], by_value: Parameter, added: Added);
    }
}

fn cases() -> Range<u64> {
    let Ok(text) = env::var("CUDA_SAFE_GUARD_CASES") else { return 0..scaled(1000, 200) as u64 };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .unwrap_or_else(|| panic!("CUDA_SAFE_GUARD_CASES is {text:?}, and must be like 0..1000"))
}

/// The module with its kernel `guarded` guarded, and the table of sites.
fn guard(ptx: &str) -> (String, String) {
    let slice = |(is_mutable, parameter)| Slice { parameter, offset: 0, is_mutable };
    let slices = [false, true, true, false, true].into_iter().zip(0..).map(slice).collect();
    let (mut module, mut sites) = (Rewriter::new(ptx, |_| false).unwrap(), String::new());
    module.guard(&Kernel { entry: "guarded".into(), slices, variables: Vec::new() }, &mut sites).unwrap();
    (module.to_string(), sites)
}

struct Bench {
    stream: Stream,
    arena: DeviceBuffer<u8>,
    record: PinnedBuffer<u64>,
}

impl Bench {
    /// Runs the plain kernel, or with a tag the guarded one, and returns the arena.
    fn run(&mut self, pair: &Pair, case: &Case, tag: Option<u64>) -> Result<Vec<u8>> {
        let Self { stream, arena, record } = self;
        stream.upload(&case.before, &mut *arena)?;
        let [a, b, c] = case.slices.clone();
        let [input, left, right, knobs, results] = carve(arena.view_mut(), [a, b, c, KNOBS, RESULTS]);
        let launch = Launch::new(1, THREADS as u32).with_shared_bytes(case.dynamic_bytes);
        let by_value = Parameter { words: bytemuck::pod_read_unaligned(&case.parameter) };
        let [a, b, c, d, e] = [&input, &left, &right, &knobs, &results].map(|slice| slice.len() as u64);
        let added = tag.map(|tag| Added { words: [record.view().as_ptr() as u64, tag, a, b, c, d, e] });
        match added {
            // SAFETY: the kernel is guarded, and has its slices' lengths and a record that outlives it.
            Some(added) => unsafe {
                pair.guarded(stream, launch, &input, left, right, &knobs, results, by_value, added)
            },
            // SAFETY: the caller runs this one only if the reference has found no stray access.
            None => unsafe { pair.plain(stream, launch, &input, left, right, &knobs, results, by_value) },
        }?;
        let start = Instant::now();
        while !stream.is_done()? {
            if start.elapsed() > Duration::from_secs(60) {
                // A panic would wait for the kernel as it dropped the buffers.
                eprintln!("case {tag:?} hangs");
                std::process::abort();
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        stream.to_vec(&*arena)
    }

    fn record(&self) -> &Record {
        // SAFETY: the buffer has a record's size and alignment, and after its zeros only atomics touch it on the host.
        unsafe { &*self.record.view().as_ptr().cast() }
    }

    /// Returns whether the case was reported.
    fn check(&mut self, pair: &Pair, sites: &str, case: &Case, number: u64) -> bool {
        let after = self.run(pair, case, Some(number)).unwrap();
        let is_mutable = |at: &usize| case.slices[1..].iter().chain([&RESULTS]).any(|slice| slice.contains(at));
        let changed = (0..ARENA_BYTES).find(|at| !is_mutable(at) && after[*at] != case.before[*at]);
        assert_eq!(changed, None, "a byte outside the mutable slices has changed");

        let Some(report) = self.record().read() else {
            assert!(!case.must_report, "nothing was reported of {:?}", case.strays);
            if !case.is_unpredictable {
                assert_same(&after, &case.after);
            }
            if case.strays.is_empty() {
                assert_same(&after, &self.run(pair, case, None).unwrap());
            }
            return false;
        };
        self.record().clear();
        let fault = Fault::new(sites, &report).unwrap();
        assert_eq!((report.tag, &*fault.file), (number, "random.cu"));
        let is_expected = case.is_unpredictable || case.strays.iter().any(|stray| describes(&fault, stray));
        assert!(is_expected, "{fault:?} is none of {:?}", case.strays);
        true
    }
}

/// `ranges` are in order, and do not overlap.
fn carve<const N: usize>(whole: ViewMut<u8>, ranges: [Range<usize>; N]) -> [ViewMut<u8>; N] {
    let (mut rest, mut done) = (Some(whole), 0);
    ranges.map(|range| {
        let (part, after) = rest.take().unwrap().into_split_at(range.end - done).unwrap();
        let part = part.into_slice(range.start - done..).unwrap();
        (rest, done) = (Some(after), range.end);
        part
    })
}

fn describes(fault: &Fault, stray: &Stray) -> bool {
    let agrees = |(memory, offset, length, causes): &(Memory, i64, u64, Vec<_>)| {
        let target = match memory {
            Memory::Shared | Memory::Dynamic => Target::Shared(format!("{memory:?}")),
            Memory::Local => Target::Local,
            Memory::Constant => Target::Variable("Constant".into()),
            Memory::Parameter => Target::Parameter,
            slice => Target::Slice(*slice as usize),
        };
        (&fault.target, fault.offset, fault.length) == (&target, *offset, *length)
            && fault.cause.is_some_and(|cause| causes.contains(&cause))
    };
    fault.line == stray.line && stray.traced.as_ref().is_none_or(agrees)
}

#[test]
fn random_kernels_stay_inside_their_arguments_and_report_each_stray() {
    let ran = in_child(&[("CUDA_SIM_CHECK", "1"), ("CUDA_SAFE_CACHE", "off")], || {
        let (stream, cases) = (stream(), cases());
        let (arena, record) = (DeviceBuffer::zeros(&stream, ARENA_BYTES), PinnedBuffer::zeros(stream.device(), 4));
        let mut bench = Bench { stream, arena: arena.unwrap(), record: record.unwrap() };
        let (mut kernels, mut clean, mut reported, mut unpredictable) = (0, 0, 0, 0);
        for seed in cases.start / CASES_PER_KERNEL..cases.end.div_ceil(CASES_PER_KERNEL) {
            let program = program::generate(seed);
            let (ptx, sites) = guard(&ptx::module(&program));
            // SAFETY: the text defines both kernels as they are declared.
            let pair = unsafe { Pair::load(bench.stream.device(), ptx.as_bytes()) }.unwrap();
            kernels += 1;
            for number in (seed * CASES_PER_KERNEL..(seed + 1) * CASES_PER_KERNEL).filter(|it| cases.contains(it)) {
                // The last of these lines names the case that failed.
                eprintln!("case {number}");
                let case = reference::case(&program, number, bench.arena.view().as_ptr() as u64);
                reported += u32::from(bench.check(&pair, &sites, &case, number));
                clean += u32::from(case.strays.is_empty());
                unpredictable += u32::from(case.is_unpredictable);
            }
        }
        println!(
            "cases {cases:?} of {kernels} kernels: {clean} had no stray, {reported} were reported, and {unpredictable} \
             were judged by their canaries alone"
        );
        assert!(kernels < 10 || clean.min(reported) > kernels, "the generator makes too few cases of one kind");
    });
    ran.iter()
        .flat_map(|ran| ran.stdout.lines())
        .filter(|line| line.contains("cases "))
        .for_each(|line| println!("{line}"));
}
