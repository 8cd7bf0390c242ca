//! What C++ leaves undefined is reported by line, with checking or without, and a crash names its kernel.

use crate::{Engine, Run, fails_with, run_cases};

const PROGRAM: &str = "programs/undefined.cu";

/// The reports that only the source front end makes. In PTX these shifts and conversions are defined, and give a GPU's
/// results; NVIDIA's header does not check a tile's size; and nvcc refuses the launch.
const ONLY_IN_SOURCE: [&str; 4] =
    ["shift out of range", "conversion out of range", "a tile's size", "dynamic parallelism"];

/// A case, its signal, and its kernel.
const CRASHES: [(&str, i32, &str); 4] = [
    ("stack_overflow", 11, "recurse"),
    ("huge_frame", 11, "sprawl"),
    ("bad_function", 11, "call"),
    ("host_crash", 6, ""),
];

fn undefined_operations_are_reported_and_crashes_name_their_kernel(engine: Engine) {
    let mut bugs = Vec::new();
    for (line, text) in (1..).zip(include_str!("../programs/undefined.cu").lines()) {
        if let Some((cases, report)) = text.split_once(";  ").and_then(|(_, comment)| comment.split_once(": ")) {
            bugs.extend(cases.trim_start_matches([' ', '/']).split(", ").map(|case| (case, report, line)));
        }
    }
    assert_eq!(bugs.len() + CRASHES.len(), include_str!("../programs/undefined.cu").matches("\nCASE(").count());
    bugs.retain(|bug| engine == Engine::Source || !ONLY_IN_SOURCE.iter().any(|report| bug.1.starts_with(report)));
    let cases = bugs.iter().map(|bug| bug.0).chain(CRASHES.map(|crash| crash.0));
    let ways = [" CUDA_SIM_CHECK=1", "! CUDA_SIM_CHECK=1", "! CUDA_SIM_CHECK=0"];
    let runs =
        run_cases(engine, PROGRAM, &cases.flat_map(|case| ways.map(|way| format!("{case}{way}"))).collect::<Vec<_>>());
    let mut runs = runs.chunks(ways.len());

    for (&(case, report, line), runs) in bugs.iter().zip(&mut runs) {
        assert_eq!(runs[0], Run { status: 0, output: String::new() }, "{case}");
        assert_eq!(runs[1].status, 66, "{case}: {}", runs[1].output);
        // In PTX a constant array is a variable with margins, and only checking reports an access there.
        let last = if engine == Engine::Ptx && case == "past_constant" { 1 } else { 2 };
        for Run { output, .. } in &runs[1..=last] {
            assert!(output.contains(report) && output.contains(&format!("at {PROGRAM}:{line} ")), "{case}: {output}");
        }
    }
    for ((case, signal, kernel), runs) in CRASHES.into_iter().zip(runs) {
        // The source front end knows a kernel by the words that launch it.
        let name = if engine == Engine::Source { "kernel" } else { kernel };
        let crashed = format!("cuda-sim: error: kernel `{name}`, block (0,0,0), thread (0,0,0) crashed with SIGSEGV");
        let message = if kernel.is_empty() { "" } else { &crashed };
        assert_eq!(runs[0], Run { status: 0, output: String::new() }, "{case}");
        if engine == Engine::Ptx && case == "bad_function" {
            fails_with(&runs[1], 66, &["not a device function's", "kernel `call`"]);
            assert!(runs[2].output.contains("not a device function's"), "{}", runs[2].output);
            continue;
        }
        for Run { status, output } in &runs[1..] {
            let is_right = output.starts_with(message) && output.is_empty() == message.is_empty();
            assert!(is_right && *status == -signal, "{case}: {status} {output}");
        }
    }
}

through_both!(undefined_operations_are_reported_and_crashes_name_their_kernel,);
