//! The environment variables, and what only several devices can show.

use crate::{Engine, run_cases};

const LEAKS: &str = "\
calls * 6, calls cudaFree 2, calls cudaMalloc 2, calls cudaSetDevice 1, calls cudaStreamCreate 1, live device 1, \
live managed 0, live pinned 0, live registered 0, live imported 0, live streams 1, live events 0, live graphs 0, \
live pools 0, bad-frees 1, contexts 1";

/// A case of `environment.cu` with its variables, and all that it prints.
const CASES: &[(&str, &str)] = &[
    ("list", "status 0, driver 13000, buses 1 2"),
    ("list CUDA_SIM_DEVICES=8", "status 0, driver 13000, buses 1 2 3 4 5 6 7 8"),
    ("list CUDA_SIM_DEVICES=0", "status 100, driver 13000, buses"),
    ("list CUDA_SIM_DEVICES=4 CUDA_VISIBLE_DEVICES=3,1,9,2", "status 0, driver 13000, buses 4 2"),
    ("list CUDA_VISIBLE_DEVICES=GPU-01637564-612d", "status 0, driver 13000, buses 2"),
    ("list CUDA_VISIBLE_DEVICES=", "status 100, driver 13000, buses"),
    ("list CUDA_VISIBLE_DEVICES=-1", "status 100, driver 13000, buses"),
    ("list CUDA_VISIBLE_DEVICES=0,0", "status 101, driver 13000, buses"),
    ("list CUDA_SIM_DRIVER=0", "status 35, driver 0, buses"),
    ("list CUDA_SIM_DRIVER=12020", "status 35, driver 12020, buses"),
    ("list CUDA_SIM_DRIVER=stub", "status 34, driver 0, buses"),
    ("three_allocations", "0 0 0 pools 1"),
    ("three_allocations CUDA_SIM_POOLS=0", "0 0 801 pools 0"),
    ("three_allocations CUDA_SIM_FAIL=cudaMalloc:2:2", "0 2 0 pools 1"),
    ("three_allocations CUDA_SIM_FAIL=cudaMalloc:*:46,*:3:999", "46 46 999 pools 1"),
    ("three_allocations CUDA_SIM_FAIL=*:2:700", "0 700 700 pools 1"),
    ("leaks CUDA_SIM_REPORT=1", LEAKS),
    ("own_variables CUDA_SIM_DEVICES=3", ""),
    ("own_variables CUDA_SIM_DEVICES=3 CUDA_SIM_CHECK=1", ""),
    ("separate_devices CUDA_SIM_CHECK=1", ""),
    ("one_mebibyte CUDA_SIM_MEMORY=1M", ""),
    ("one_mebibyte CUDA_SIM_MEMORY=1048576 CUDA_SIM_CHECK=1 CUDA_SIM_LAZY=1", ""),
    ("lazy CUDA_SIM_LAZY=1", ""),
    ("forked_child", ""),
    ("many_streams", ""),
    ("many_streams CUDA_SIM_CHECK=1", ""),
    ("block_waits_for_later_block", ""),
    ("block_waits_for_later_block CUDA_SIM_CHECK=1", ""),
    ("written_for_cuda_12", ""),
    ("lanes_in_step CUDA_SIM_CHECK=1", ""),
];

const BAD_VALUES: &[&str] = &[
    "CUDA_SIM_DEVICES=65",
    "CUDA_SIM_DEVICES=-1",
    "CUDA_SIM_MEMORY=0",
    "CUDA_SIM_MEMORY=99999999999999G",
    "CUDA_SIM_CHECK=yes",
    "CUDA_SIM_DRIVER=12.2",
    "CUDA_SIM_FAIL=cudaMalloc:0:2",
    "CUDA_SIM_FAIL=cudaMalloc:1",
    "CUDA_SIM_FAIL=malloc:1:2",
];

fn the_environment_steers_the_simulator(engine: Engine) {
    let good = CASES.iter().map(|case| case.0.to_string());
    let cases: Vec<_> = good.chain(BAD_VALUES.iter().map(|setting| format!("list {setting}"))).collect();
    let runs = run_cases(engine, "programs/environment.cu", &cases);
    for ((case, expected), run) in CASES.iter().zip(&runs) {
        let lines: Vec<_> = run.output.lines().map(|line| line.trim_start_matches("cuda-sim: report: ")).collect();
        assert_eq!((run.status, lines.join(", ").as_str()), (0, *expected), "{case}");
    }
    for (setting, run) in BAD_VALUES.iter().zip(&runs[CASES.len()..]) {
        let (name, value) = setting.split_once('=').unwrap();
        assert!(
            run.status == 2 && run.output.starts_with(&format!("cuda-sim: {name} is \"{value}\", but must be ")),
            "{run:?}"
        );
    }
}

fn the_seed_picks_the_order_of_blocks_and_warps(engine: Engine) {
    let runs = run_cases(engine, "programs/order.cu", &["order", "order CUDA_SIM_SEED=0", "order CUDA_SIM_SEED=1"]);
    assert_eq!(runs[0], runs[1]);
    assert_ne!(runs[0], runs[2]);
    let mut all: Vec<_> = (0..16 * 8).map(|warp| format!("{}.{}", warp / 8, warp % 8)).collect();
    all.sort();
    for run in runs {
        let mut seen: Vec<_> = run.output.split_whitespace().collect();
        seen.sort();
        assert_eq!(seen, all);
    }
}

through_both!(the_environment_steers_the_simulator, the_seed_picks_the_order_of_blocks_and_warps,);
