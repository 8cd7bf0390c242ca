//! Each planted bug is reported once, at its lines, the same every time, and its corrected twin is clean.

use crate::{Engine, Run, run_cases};
use std::collections::{BTreeMap, BTreeSet};

/// By case: the kind of report and its lines. A comment on a line of its own marks the next line.
fn planted(source: &str) -> BTreeMap<&str, (&str, BTreeSet<usize>)> {
    let mut bugs = BTreeMap::new();
    for (line, text) in (1..).zip(source.lines()).skip(1) {
        let Some((code, comment)) = text.split_once("// ") else { continue };
        let Some((cases, kind)) = comment.split_once(": ") else { continue };
        for case in cases.split(", ") {
            bugs.entry(case).or_insert((kind, BTreeSet::new())).1.insert(line + usize::from(code.trim().is_empty()));
        }
    }
    assert_eq!(bugs.len(), source.matches("\nCASE(").count(), "each case must mark its lines");
    bugs
}

fn check_planted_bugs(engine: Engine, program: &str, source: &str) -> BTreeMap<String, String> {
    let bugs = planted(source);
    let runs_of = |case| ["", "!", "!", "!"].map(|bug| format!("{case}{bug} CUDA_SIM_CHECK=1"));
    let runs = run_cases(engine, program, &bugs.keys().flat_map(runs_of).collect::<Vec<_>>());
    let mut wrong = String::new();
    for ((case, (kind, lines)), runs) in bugs.iter().zip(runs.chunks(4)) {
        let Run { status, output } = &runs[1];
        let place = format!(" at {program}:");
        let named = output.split(&place).skip(1).map(|rest| rest.split([' ', '\n']).next().unwrap().parse().unwrap());
        let is_right = *status == 66
            && output.starts_with(&format!("cuda-sim: error: {kind}"))
            && output.ends_with("cuda-sim: the run failed, with 1 error\n")
            && named.collect::<BTreeSet<usize>>() == *lines;
        // PTX cannot tell `return` from a kernel's end.
        let is_unseen = engine == Engine::Ptx && *case == "barrier_in_branch";
        if !(if is_unseen { runs[1] == runs[0] } else { is_right })
            || runs[0] != (Run { status: 0, output: String::new() })
            || runs[2..].iter().any(|run| *run != runs[1])
        {
            wrong += &format!("{case}: expected `{kind}` at {lines:?}, and a clean twin first: {runs:#?}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    bugs.keys().zip(runs.chunks(4)).map(|(case, runs)| (case.to_string(), runs[1].output.clone())).collect()
}

fn bad_accesses_are_reported(engine: Engine) {
    let reports = check_planted_bugs(engine, "programs/bad_accesses.cu", include_str!("../programs/bad_accesses.cu"));
    let expected = "\
cuda-sim: error: out-of-bounds access, at byte 400 of a 400-byte allocation on device 0
  write of 4 bytes at programs/bad_accesses.cu:8 by kernel `fill`, block (3,0,0), thread (4,0,0)
cuda-sim: the run failed, with 1 error
";
    assert_eq!(reports["past_the_end"], expected);
}

fn races_and_divergent_barriers_are_reported(engine: Engine) {
    let reports = check_planted_bugs(engine, "programs/races.cu", include_str!("../programs/races.cu"));
    for words in [
        "kernel `produce`, block (0,0,0), thread (0,0,0), on stream 1\n",
        "kernel `consume`, block (0,0,0), thread (0,0,0), on stream 2\n",
    ] {
        assert!(reports["missing_wait"].contains(words), "{}", reports["missing_wait"]);
    }
    assert_eq!(reports["slow_producer"], reports["missing_wait"], "which kernel runs first must not matter");
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn thrust_and_cub_run_and_their_races_are_found() {
    check_planted_bugs(Engine::Ptx, "programs/algorithms.cu", include_str!("../programs/algorithms.cu"));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn atomics_tensor_cores_and_asynchronous_copies_run_and_their_races_are_found() {
    check_planted_bugs(Engine::Ptx, "programs/newer_features.cu", include_str!("../programs/newer_features.cu"));
}

#[test]
#[ignore = "needs a CUDA toolkit with cuBLAS and cuFFT"]
fn nvidias_libraries_run_and_their_races_are_found() {
    check_planted_bugs(Engine::Ptx, "programs/libraries.cu", include_str!("../programs/libraries.cu"));
}

through_both!(bad_accesses_are_reported, races_and_divergent_barriers_are_reported);
