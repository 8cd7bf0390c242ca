//! The right GPU for one of several tasks on a node.

mod placement;

use std::{env, fmt};

use super::Device;
use placement::place;

use crate::base::{Result, attempt};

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
    /// No other task of the launch gets this GPU from [`Device::for_task`].
    Alone,
    /// This many tasks use it, counting this one.
    Shared(usize),
    /// The launcher does not say how many tasks the node has, or which GPUs the others see. Comparing
    /// [`DeviceProps::uuid`](crate::DeviceProps::uuid) among them tells.
    Unknown,
}

impl Device {
    /// The right GPU for this task of a job, whether the scheduler shows each task its own GPU, those of its socket, or
    /// them all. It fails if no GPU is visible, or a launcher's variable is not a number.
    ///
    /// Tasks that see the same GPUs take them in turn, by local rank. The rank comes from torchrun, Open MPI, MPICH,
    /// MVAPICH, Cray's PALS or Slurm; with none of them, it is device 0. No context is created.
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
        attempt(doing!("choose a GPU for this task"), || {
            let visible = Self::all()?;
            let variable = |name: &str| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
            Ok(match place(&variable, visible.len())? {
                Some(placed) => {
                    Task { device: visible[placed.ordinal], local_rank: Some(placed.rank), sharing: placed.sharing }
                }
                None => Task { device: visible[0], local_rank: None, sharing: Sharing::Alone },
            })
        })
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
            Sharing::Unknown => write!(f, ", which other tasks share if they report the same UUID")?,
        }
        write!(f, ". For a GPU each, start no more tasks on a node than it has GPUs (in Slurm, add --gpus-per-task=1)")
    }
}
