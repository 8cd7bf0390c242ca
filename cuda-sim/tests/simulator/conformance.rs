//! The programs in `conformance/` check themselves, and pass on a GPU as well.

use crate::{cuda_sim, run};

fn passes(arguments: &[&str]) {
    let run = run(cuda_sim().args(arguments));
    assert!(run.status == 0 && run.output.starts_with("0 mismatches\n"), "{}", run.output);
}

#[test]
fn threads_cooperate_as_on_a_gpu() {
    passes(&["conformance/threads.cu"]);
}

#[test]
fn threads_that_cooperate_rightly_get_no_report() {
    passes(&["--check", "conformance/threads.cu"]);
}

#[test]
fn groups_are_partitioned_as_on_a_gpu() {
    passes(&["--check", "conformance/partitions.cu"]);
}

#[test]
fn the_language_means_what_it_means_to_nvcc() {
    passes(&["--check", "conformance/language.cu"]);
}

#[test]
fn intrinsics_give_a_gpus_bits() {
    passes(&["--check", "conformance/numbers.cu"]);
}

#[test]
fn results_differ_from_the_cpus_where_a_gpus_do() {
    passes(&["--check", "conformance/unlike_the_cpu.cu"]);
}

#[test]
fn the_runtime_behaves_as_the_real_one() {
    passes(&["--check", "conformance/runtime.cu"]);
}

#[test]
fn bad_arguments_get_the_real_runtimes_errors() {
    passes(&["conformance/call_faults.cu"]);
}

#[test]
fn a_kernels_fault_is_sticky() {
    passes(&["conformance/kernel_faults.cu"]);
}

#[test]
fn common_idioms_run_and_get_no_report() {
    passes(&["--check", "-Wall", "-Wextra", "conformance/idioms.cu"]);
}
