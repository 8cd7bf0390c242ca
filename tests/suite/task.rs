//! The right GPU for a task, and errors that know about Slurm. `.ci/jobs/80-cluster` does the same under a real one.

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
