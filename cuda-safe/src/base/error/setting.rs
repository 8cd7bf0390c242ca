//! Advice that depends on where the program runs. These variables only choose words: the runtime alone interprets
//! `CUDA_VISIBLE_DEVICES`.

use std::env;

const SIMULATE: &str = "To run on the CPU simulator instead, rebuild with CUDA_SAFE_BACKEND=sim";

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// What is missing, if this is a Slurm job and that is the reason that there is no GPU.
fn job_advice() -> Option<String> {
    const OPTION: &str = "--gpus-per-task=1 (or --gres=gpu:1)";
    let job = variable("SLURM_JOB_ID")?;
    let any = |names: &[&str]| names.iter().filter_map(|name| variable(name)).any(|value| !value.is_empty());
    let in_step = any(&["SLURM_STEP_ID"]);
    // A step inherits the batch script's SLURM_JOB_GPUS, even if it has none of them.
    let has_gpus = any(&["SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"]) || (!in_step && any(&["SLURM_JOB_GPUS"]));
    if has_gpus {
        None
    } else if !in_step && !any(&["SLURMD_NODENAME"]) {
        Some(format!(
            "The shell of salloc is not on a node of Slurm job {job}: start the program with `srun PROGRAM`, and give \
             salloc {OPTION} if it had no such option"
        ))
    } else if any(&["SLURM_JOB_GPUS"]) {
        Some(format!("This step of Slurm job {job} was given none of the job's GPUs: add {OPTION} to srun"))
    } else {
        Some(format!(
            "Slurm job {job} was given no GPU on this node: add {OPTION} to srun or sbatch, and a --partition that has GPUs"
        ))
    }
}

/// How to start a job, if this machine has Slurm and the program is in none.
fn login_advice() -> Option<String> {
    let has_slurm = env::split_paths(&env::var_os("PATH")?).any(|folder| folder.join("sbatch").is_file());
    (has_slurm && variable("SLURM_JOB_ID").is_none()).then(|| {
        "This looks like a Slurm login node: run the program in a job, with `srun -n1 --gpus-per-task=1 PROGRAM` or \
         the same options to sbatch"
            .into()
    })
}

pub(super) fn how_to_get_a_driver() -> String {
    let fix = job_advice().or_else(login_advice).unwrap_or_else(|| {
        "Run the program on a machine with an NVIDIA GPU and its driver (in a container, pass --gpus all or --nv)"
            .into()
    });
    format!("{fix}. {SIMULATE}")
}

pub(super) fn why_no_device() -> String {
    if let Some(fix) = job_advice() {
        return format!("no GPU is visible. {fix}");
    }
    let why = match variable("CUDA_VISIBLE_DEVICES") {
        Some(list) if list.trim().is_empty() => {
            "CUDA_VISIBLE_DEVICES is empty, which hides every GPU. Unset it, or set it to a GPU's number, such as 0"
                .into()
        }
        Some(list) => format!(
            "CUDA_VISIBLE_DEVICES is {list:?}, which names no GPU of this machine. Unset it, or set it to a number or \
             UUID that `nvidia-smi -L` lists"
        ),
        None => format!("the driver finds no GPU. Check that `nvidia-smi -L` lists one. {SIMULATE}"),
    };
    login_advice().map_or(why.clone(), |fix| format!("{why}. {fix}"))
}

pub(super) fn why_invalid_device() -> Option<String> {
    let list = variable("CUDA_VISIBLE_DEVICES")?;
    let entries: Vec<_> = list.split(',').map(str::trim).collect();
    let repeats = entries.iter().enumerate().any(|(at, entry)| entries[..at].contains(entry));
    repeats.then(|| format!("CUDA_VISIBLE_DEVICES is {list:?}, which names a GPU twice. List each GPU once"))
}
