//! Several processes on a node: the right GPU for a task, errors that know about Slurm, and forked workers.
//! `.ci/jobs/80-cluster` does the first two under a real Slurm.

use std::collections::BTreeSet;
use std::{env, fs, process};

use cuda_safe::{Device, ErrorKind, Sharing};

use crate::support::{assert_says, example, in_child, run};

#[test]
fn the_local_rank_picks_among_the_visible_gpus() {
    in_child(&[("CUDA_SIM_DEVICES", "4"), ("LOCAL_RANK", "6"), ("LOCAL_WORLD_SIZE", "64")], || {
        let (task, all) = (Device::for_task().unwrap(), Device::all().unwrap());
        assert_eq!((task.local_rank, task.device), (Some(6), all[6 % all.len()]));
        assert_ne!(task.sharing, Sharing::Alone);
        assert_says(task, &["local rank 6 uses device", " GPU-", "share", "--gpus-per-task=1"]);
    });
}

/// What `add_int` says of its GPU, on a node with four.
fn placed(variables: &[(&str, &str)]) -> String {
    let mut add_int = example("add_int");
    add_int.env_clear().env("CUDA_SIM_DEVICES", "4").envs(variables.iter().copied());
    let stderr = run(&mut add_int).exited(0).stderr;
    stderr.lines().find(|line| line.starts_with("local rank")).unwrap_or_else(|| panic!("{stderr}")).to_owned()
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's four devices")]
fn ranks_bound_to_their_sockets_gpus_get_one_each_and_do_not_claim_to_know() {
    for masks in [["0,1", "2,3", "0,1", "2,3"], ["0,1", "0,1", "2,3", "2,3"]] {
        let uuids = masks.iter().enumerate().map(|(rank, mask)| {
            let line = placed(&[
                ("SLURM_LOCALID", &rank.to_string()),
                ("SLURM_NODEID", "0"),
                ("SLURM_STEP_TASKS_PER_NODE", "4"),
                ("SLURM_GPUS_ON_NODE", "4"),
                ("SLURMD_TRES_BIND", "gpu:closest"),
                ("CUDA_VISIBLE_DEVICES", mask),
            ]);
            assert_says(&line, &["share if they report the same UUID"]);
            line.split_once("GPU-").unwrap().1[..8].to_owned()
        });
        assert_eq!(uuids.collect::<BTreeSet<_>>().len(), 4, "{masks:?}");
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's four devices")]
fn the_ranks_of_mvapich_and_cray_are_seen() {
    assert_says(placed(&[("MVP_COMM_WORLD_LOCAL_RANK", "2")]), &["local rank 2 uses device 2"]);
    let on_a_cray = placed(&[("PALS_LOCAL_RANKID", "5"), ("PALS_LOCAL_SIZE", "8")]);
    assert_says(on_a_cray, &["local rank 5 uses device 1", "which 2 tasks share"]);
}

#[test]
fn a_rank_that_is_no_number_is_refused() {
    for rank in ["-1", "one", "99999999999999999999"] {
        in_child(&[("LOCAL_RANK", rank)], || {
            let error = Device::for_task().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert_says(error, &["LOCAL_RANK", rank, "whole number"]);
        });
    }
}

#[test]
fn with_no_gpu_the_error_names_what_slurm_was_not_told() {
    let bin = env::temp_dir().join(format!("login-node-{}", process::id()));
    fs::create_dir_all(&bin).unwrap();
    fs::write(bin.join("sbatch"), "").unwrap();
    let (job, step) = (("SLURM_JOB_ID", "42"), ("SLURM_STEP_ID", "0"));
    let (on_node, no_mask) = (("SLURMD_NODENAME", "gpu01"), ("CUDA_VISIBLE_DEVICES", "-1"));
    for (variables, parts) in [
        (&[job, on_node][..], &["job 42 was given no GPU", "--gpus-per-task=1", "--partition"][..]),
        (&[job, on_node, step, ("SLURM_JOB_GPUS", "0")], &["step of Slurm job 42", "--gpus-per-task=1"]),
        (&[job], &["salloc", "srun PROGRAM"]),
        (&[job, on_node, ("SLURM_GPUS_ON_NODE", "1")], &["names no GPU"]),
        (&[("PATH", bin.to_str().unwrap())], &["login node", "srun -n1 --gpus-per-task=1", "names no GPU"]),
    ] {
        let mut stats = example("stats");
        stats.env_clear().envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("SLURM")));
        assert_says(run(stats.envs([no_mask].iter().chain(variables).copied())).exited(1).stderr, parts);
    }
    fs::remove_dir_all(bin).unwrap();
}

/// Not under compute-sanitizer: it forks.
#[test]
fn a_child_forked_before_cuda_starts_faults_memory_in_on_threads_of_its_own() {
    in_child(&[], || {
        let threads_after_host_vec = || {
            assert!(cuda_safe::host_vec::<u64>(1 << 20).unwrap().iter().all(|&word| word == 0));
            std::fs::read_dir("/proc/self/task").unwrap().count()
        };
        cuda_safe::set_copy_threads(2);
        threads_after_host_vec();
        let expected = cuda_safe::copy_threads().unwrap();
        // SAFETY: the child takes no lock of the parent's but the allocator's, and leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let threads = std::panic::catch_unwind(threads_after_host_vec).unwrap_or(0);
            // SAFETY: the call has no preconditions.
            unsafe { libc::_exit(threads as i32) };
        }
        let mut status = -1;
        // SAFETY: the pointer is valid for a write.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, (expected as i32) << 8);
    });
}
