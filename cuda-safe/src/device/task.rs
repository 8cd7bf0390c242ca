//! The right GPU for one of several tasks on a node, from what their launcher put in the environment.

use std::{env, fmt};

use super::Device;
use crate::error::{Attempt, ErrorKind, Result, attempt, refuse};

/// The variables for a task's number on its node and for the tasks there. A launcher inherits the variables of the one
/// that started it, so the innermost comes first: torchrun, Open MPI, MPICH and its kin, MVAPICH, and then Slurm.
const LAUNCHERS: [(&str, &str); 5] = [
    ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),
    SLURM,
];
const SLURM: (&str, &str) = ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE");

/// The GPU that [`Device::for_task`] chose. `Display` gives a line for a log, with the fix if the GPU is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// The GPU to use.
    pub device: Device,
    /// This task's number among those on its node, or `None` if no known launcher started it.
    pub local_rank: Option<usize>,
    /// Whether other tasks of the launch use the same GPU.
    pub sharing: Sharing,
}

/// Whether other tasks of a launch use the same GPU. That works, but they take turns on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// The node's tasks have a GPU each.
    Alone,
    /// This many tasks use it, counting this one.
    Shared(usize),
    /// This task sees fewer GPUs than its node has tasks, and cannot tell whether `CUDA_VISIBLE_DEVICES` is the same for
    /// the others. Comparing [`DeviceProps::uuid`](crate::DeviceProps::uuid) among them can.
    Unknown,
}

impl Device {
    /// The right GPU for this task of a job, whether the scheduler shows each task its own GPU or shows them all.
    ///
    /// It is the local rank modulo the number of visible GPUs. The rank comes from torchrun, Open MPI, MPICH, MVAPICH or
    /// Slurm; with none of them, it is device 0. No context is created.
    ///
    /// ```no_run
    /// let task = cuda_safe::Device::for_task()?;
    /// if task.sharing != cuda_safe::Sharing::Alone {
    ///     eprintln!("{task}");
    /// }
    /// let stream = cuda_safe::Stream::new(task.device)?;
    /// # Ok::<(), cuda_safe::Error>(())
    /// ```
    pub fn for_task() -> Result<Task> {
        attempt(
            || "choose a GPU for this task",
            || {
                let visible = Self::all()?;
                let variable = |name: &str| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
                let (local_rank, sharing) = place(&variable, visible.len())?.unzip();
                let device = visible[local_rank.unwrap_or(0) % visible.len()];
                Ok(Task { device, local_rank, sharing: sharing.unwrap_or(Sharing::Alone) })
            },
        )
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "local rank {} uses {}", self.local_rank.unwrap_or(0), self.device)?;
        if let Ok(props) = self.device.props() {
            write!(f, " ({}, {})", props.name, props.uuid)?;
        }
        match self.sharing {
            Sharing::Alone => return Ok(()),
            Sharing::Shared(tasks) => write!(f, ", which {tasks} tasks share")?,
            Sharing::Unknown => write!(f, ", which other tasks share if they have the same CUDA_VISIBLE_DEVICES")?,
        }
        write!(f, ". For a GPU each, start no more tasks on a node than it has GPUs (in Slurm, add --gpus-per-task=1)")
    }
}

/// The local rank, if there is a launcher, and what follows for a task that sees `visible` GPUs.
fn place(variable: &dyn Fn(&str) -> Option<String>, visible: usize) -> Attempt<Option<(usize, Sharing)>> {
    let set = |name: &str| variable(name).filter(|value| !value.is_empty());
    let number = |name: &str| {
        let parse = |text: String| match text.trim().parse::<u32>() {
            Ok(number) => Ok(number as usize),
            Err(_) => {
                refuse(ErrorKind::InvalidInput, format!("{name} is {text:?}. Unset it, or set it to a whole number"))
            }
        };
        set(name).map(parse).transpose()
    };
    let Some(launcher) = LAUNCHERS.into_iter().find(|(rank, _)| set(rank).is_some()) else { return Ok(None) };
    let rank = number(launcher.0)?.unwrap_or(0);
    let tasks = match launcher {
        SLURM => set(SLURM.1).zip(number("SLURM_NODEID")?).and_then(|(list, node)| tasks_on_node(&list, node)),
        (_, size) => number(size)?,
    };
    let tasks = tasks.unwrap_or(0).max(rank + 1);

    let sharing = match number("SLURM_GPUS_ON_NODE")? {
        _ if tasks <= visible => Sharing::Alone,
        // Slurm has dealt the node's GPUs out among these tasks.
        Some(gpus) if gpus > visible && launcher == SLURM => among(tasks.div_ceil(gpus)),
        gpus if gpus.is_none_or(|gpus| gpus > visible) && variable("CUDA_VISIBLE_DEVICES").is_some() => {
            Sharing::Unknown
        }
        _ => among((tasks - rank % visible).div_ceil(visible)),
    };
    Ok(Some((rank, sharing)))
}

fn among(tasks: usize) -> Sharing {
    if tasks > 1 { Sharing::Shared(tasks) } else { Sharing::Alone }
}

/// Looks `node` up in a list such as `4(x2),1`, which stands for 4, 4, 1.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for entry in list.split(',') {
        let (tasks, nodes) = entry.strip_suffix(')').and_then(|entry| entry.split_once("(x")).unwrap_or((entry, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(rest) => node = rest,
            None => return tasks.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Sharing::{Alone, Shared, Unknown};
    use super::*;

    fn placed(visible: usize, variables: &str) -> Attempt<Option<(usize, Sharing)>> {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        place(&|name| value(name).map(str::to_owned), visible)
    }

    #[test]
    fn ranks_that_see_every_gpu_share_only_when_they_wrap_around() {
        for (rank, size) in &LAUNCHERS[..4] {
            let of_five = |number| placed(3, &format!("{rank}={number} {size}=5")).unwrap().unwrap().1;
            assert_eq!([0, 1, 2, 3, 4].map(of_five), [Shared(2), Shared(2), Alone, Shared(2), Shared(2)]);
        }
        assert_eq!(placed(1, "LOCAL_RANK=2").unwrap(), Some((2, Shared(3))));
    }

    #[test]
    fn the_innermost_launcher_counts() {
        assert_eq!(placed(4, "SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=3 LOCAL_RANK=").unwrap(), Some((3, Alone)));
        assert_eq!(placed(4, "OMPI_COMM_WORLD_LOCAL_RANK=3 LOCAL_RANK=1").unwrap(), Some((1, Alone)));
        assert_eq!(placed(4, "SLURM_JOB_ID=7").unwrap(), None);
    }

    #[test]
    fn one_visible_gpu_is_shared_or_not_as_slurm_dealt_them() {
        let step = "CUDA_VISIBLE_DEVICES=0 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=8(x2),4,3";
        for (gpus, sharing) in [(4, Alone), (2, Shared(2)), (1, Shared(4))] {
            assert_eq!(
                placed(1, &format!("{step} SLURM_NODEID=2 SLURM_GPUS_ON_NODE={gpus}")).unwrap(),
                Some((1, sharing))
            );
        }
        assert_eq!(placed(1, &format!("{step} SLURM_NODEID=1 SLURM_GPUS_ON_NODE=1")).unwrap(), Some((1, Shared(8))));
    }

    #[test]
    fn a_mask_from_elsewhere_leaves_sharing_unknown() {
        let rank = "CUDA_VISIBLE_DEVICES=1 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2";
        for (job, sharing) in [("", Unknown), ("SLURM_GPUS_ON_NODE=2", Unknown), ("SLURM_GPUS_ON_NODE=1", Shared(2))] {
            assert_eq!(placed(1, &format!("{rank} {job}")).unwrap(), Some((1, sharing)));
        }
    }
}
