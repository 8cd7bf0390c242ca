//! The programs in `conformance/` check themselves, and pass on a GPU as well.

use crate::{Engine, NVCC, Run, command, cuda_sim, run, succeeds};
use cuda_sim_compile::Compiler;
use std::path::Path;

const CHECKED: &[&str] = &["--check"];
const UNCHECKED: &[&str] = &[];

/// Runs a program with each set of options. It is compiled only once, though some programs start the command again.
fn passes(engine: Engine, program: &str, option_sets: &[&[&str]]) {
    let folder = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance").join(program);
    let object = folder.path().join("program.o");
    match engine {
        Engine::Source => {
            drop(Compiler::new(folder.path()).compile(&source, &object).unwrap_or_else(|it| panic!("{it}")))
        }
        Engine::Ptx => {
            succeeds(command(NVCC).args(["-std=c++17", "-Xcompiler=-fPIC", "-c", "-o"]).args([&object, &source]))
        }
    }
    for options in option_sets {
        assert_no_mismatch(run(cuda_sim(engine).args(*options).arg(&object)));
    }
}

fn assert_no_mismatch(run: Run) {
    assert!(run.status == 0 && run.output.starts_with("0 mismatches\n"), "{}", run.output);
}

fn threads_cooperate_as_on_a_gpu_and_get_no_report(engine: Engine) {
    passes(engine, "threads.cu", &[UNCHECKED, CHECKED]);
}

fn groups_are_partitioned_as_on_a_gpu(engine: Engine) {
    passes(engine, "partitions.cu", &[CHECKED]);
}

fn the_language_means_what_it_means_to_nvcc(engine: Engine) {
    passes(engine, "language.cu", &[CHECKED]);
}

fn intrinsics_give_a_gpus_bits(engine: Engine) {
    passes(engine, "numbers.cu", &[CHECKED]);
}

fn results_differ_from_the_cpus_where_a_gpus_do(engine: Engine) {
    passes(engine, "unlike_the_cpu.cu", &[CHECKED]);
}

fn the_runtime_behaves_as_the_real_one(engine: Engine) {
    passes(engine, "runtime.cu", &[CHECKED]);
}

fn bad_arguments_get_the_real_runtimes_errors(engine: Engine) {
    passes(engine, "call_faults.cu", &[UNCHECKED]);
}

fn a_kernels_fault_is_sticky(engine: Engine) {
    passes(engine, "kernel_faults.cu", &[UNCHECKED]);
}

fn common_idioms_run_and_get_no_report(engine: Engine) {
    assert_no_mismatch(run(cuda_sim(engine).args(["--check", "-Wall", "-Wextra", "conformance/idioms.cu"])));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn graphs_are_built_node_by_node_and_volumes_are_copied() {
    passes(Engine::Ptx, "nodes_and_volumes.cu", &[CHECKED]);
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn wide_tiles_alloca_and_exits_from_calls_run() {
    passes(Engine::Ptx, "beyond_the_source.cu", &[CHECKED]);
}

through_both!(
    threads_cooperate_as_on_a_gpu_and_get_no_report,
    groups_are_partitioned_as_on_a_gpu,
    the_language_means_what_it_means_to_nvcc,
    intrinsics_give_a_gpus_bits,
    results_differ_from_the_cpus_where_a_gpus_do,
    the_runtime_behaves_as_the_real_one,
    bad_arguments_get_the_real_runtimes_errors,
    a_kernels_fault_is_sticky,
    common_idioms_run_and_get_no_report,
);
