//! Advice that depends on where the program runs. These variables only choose words: the runtime alone interprets
//! `CUDA_VISIBLE_DEVICES`.

use std::env;

const SIMULATE: &str = "To run on the CPU simulator instead, rebuild with CUDA_SAFE_BACKEND=sim";

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// The missing Slurm option, if Slurm is the reason that there is no GPU.
fn slurm_advice() -> Option<String> {
    if let Some(job) = variable("SLURM_JOB_ID") {
        let has_gpus = ["SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE"].into_iter().find_map(variable);
        return has_gpus.is_none().then(|| {
            format!(
                "Slurm job {job} was given no GPU on this node: add --gpus-per-task=1 (or --gres=gpu:1) to srun or \
                 sbatch, and a --partition that has GPUs"
            )
        });
    }
    let has_slurm = env::split_paths(&env::var_os("PATH")?).any(|folder| folder.join("sbatch").is_file());
    has_slurm.then(|| {
        "This looks like a Slurm login node: run the program in a job, with `srun -n1 --gpus-per-task=1 PROGRAM` or \
         the same options to sbatch"
            .into()
    })
}

pub(super) fn how_to_get_a_driver() -> String {
    let fix = slurm_advice().unwrap_or_else(|| {
        "Run the program on a machine with an NVIDIA GPU and its driver (in a container, pass --gpus all or --nv)"
            .into()
    });
    format!("{fix}. {SIMULATE}")
}

pub(super) fn why_no_device() -> String {
    match (slurm_advice(), variable("CUDA_VISIBLE_DEVICES")) {
        (Some(fix), _) => format!("no GPU is visible. {fix}"),
        (None, Some(list)) if list.trim().is_empty() => {
            "CUDA_VISIBLE_DEVICES is empty, which hides every GPU. Unset it, or set it to a GPU's number, such as 0"
                .into()
        }
        (None, Some(list)) => format!(
            "CUDA_VISIBLE_DEVICES is {list:?}, which names no GPU of this machine. Unset it, or set it to a number or \
             UUID that `nvidia-smi -L` lists"
        ),
        (None, None) => format!("the driver finds no GPU. Check that `nvidia-smi -L` lists one. {SIMULATE}"),
    }
}

pub(super) fn why_invalid_device() -> Option<String> {
    let list = variable("CUDA_VISIBLE_DEVICES")?;
    let entries: Vec<_> = list.split(',').map(str::trim).collect();
    let repeats = entries.iter().enumerate().any(|(at, entry)| entries[..at].contains(entry));
    repeats.then(|| format!("CUDA_VISIBLE_DEVICES is {list:?}, which names a GPU twice. List each GPU once"))
}
