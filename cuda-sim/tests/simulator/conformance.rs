//! The programs in `conformance/` check themselves, and pass on a GPU as well.

use crate::{Run, cuda_sim, run};
use cuda_sim_compile::Compiler;
use std::path::Path;

const CHECKED: &[&str] = &["--check"];
const UNCHECKED: &[&str] = &[];

/// Runs a program with each set of options. It is compiled only once, though some programs start the command again.
fn passes(program: &str, option_sets: &[&[&str]]) {
    let folder = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance").join(program);
    let object = folder.path().join("program.o");
    Compiler::new(folder.path()).compile(&source, &object).unwrap_or_else(|error| panic!("{error}"));
    for options in option_sets {
        assert_no_mismatch(run(cuda_sim().args(*options).arg(&object)));
    }
}

fn assert_no_mismatch(run: Run) {
    assert!(run.status == 0 && run.output.starts_with("0 mismatches\n"), "{}", run.output);
}

#[test]
fn threads_cooperate_as_on_a_gpu_and_get_no_report() {
    passes("threads.cu", &[UNCHECKED, CHECKED]);
}

#[test]
fn groups_are_partitioned_as_on_a_gpu() {
    passes("partitions.cu", &[CHECKED]);
}

#[test]
fn the_language_means_what_it_means_to_nvcc() {
    passes("language.cu", &[CHECKED]);
}

#[test]
fn intrinsics_give_a_gpus_bits() {
    passes("numbers.cu", &[CHECKED]);
}

#[test]
fn results_differ_from_the_cpus_where_a_gpus_do() {
    passes("unlike_the_cpu.cu", &[CHECKED]);
}

#[test]
fn the_runtime_behaves_as_the_real_one() {
    passes("runtime.cu", &[CHECKED]);
}

#[test]
fn bad_arguments_get_the_real_runtimes_errors() {
    passes("call_faults.cu", &[UNCHECKED]);
}

#[test]
fn a_kernels_fault_is_sticky() {
    passes("kernel_faults.cu", &[UNCHECKED]);
}

#[test]
fn common_idioms_run_and_get_no_report() {
    assert_no_mismatch(run(cuda_sim().args(["--check", "-Wall", "-Wextra", "conformance/idioms.cu"])));
}
