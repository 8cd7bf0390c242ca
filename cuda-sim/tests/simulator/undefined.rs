//! What C++ leaves undefined is reported by line, with checking or without, and a crash names its kernel.

use crate::{Run, run_cases};

const PROGRAM: &str = "programs/undefined.cu";
const CRASHED: &str = "cuda-sim: error: kernel `kernel`, block (0,0,0), thread (0,0,0) crashed with SIGSEGV";

/// A case, its signal, and the start of what it prints.
const CRASHES: [(&str, i32, &str); 4] = [
    ("stack_overflow", 11, CRASHED),
    ("huge_frame", 11, CRASHED),
    ("bad_function", 11, CRASHED),
    ("host_crash", 6, ""),
];

#[test]
fn undefined_operations_are_reported_and_crashes_name_their_kernel() {
    let mut bugs = Vec::new();
    for (line, text) in (1..).zip(include_str!("../programs/undefined.cu").lines()) {
        if let Some((cases, report)) = text.split_once(";  ").and_then(|(_, comment)| comment.split_once(": ")) {
            bugs.extend(cases.trim_start_matches([' ', '/']).split(", ").map(|case| (case, report, line)));
        }
    }
    assert_eq!(bugs.len() + CRASHES.len(), include_str!("../programs/undefined.cu").matches("\nCASE(").count());
    let cases = bugs.iter().map(|bug| bug.0).chain(CRASHES.map(|crash| crash.0));
    let ways = [" CUDA_SIM_CHECK=1", "! CUDA_SIM_CHECK=1", "! CUDA_SIM_CHECK=0"];
    let runs = run_cases(PROGRAM, &cases.flat_map(|case| ways.map(|way| format!("{case}{way}"))).collect::<Vec<_>>());
    let mut runs = runs.chunks(ways.len());

    for (&(case, report, line), runs) in bugs.iter().zip(&mut runs) {
        assert_eq!(runs[0], Run { status: 0, output: String::new() }, "{case}");
        assert_eq!(runs[1].status, 66, "{case}: {}", runs[1].output);
        for Run { output, .. } in &runs[1..] {
            assert!(output.contains(report) && output.contains(&format!("at {PROGRAM}:{line} ")), "{case}: {output}");
        }
    }
    for ((case, signal, message), runs) in CRASHES.into_iter().zip(runs) {
        assert_eq!(runs[0], Run { status: 0, output: String::new() }, "{case}");
        for Run { status, output } in &runs[1..] {
            let is_right = output.starts_with(message) && output.is_empty() == message.is_empty();
            assert!(is_right && *status == -signal, "{case}: {status} {output}");
        }
    }
}
