//! Chooses a task's GPU, and finds who shares it, from what its launcher put in the environment.

use super::Sharing;
use crate::base::{Attempt, ErrorKind, refuse};

/// The variables for a task's number on its node and for the tasks there. A launcher inherits the variables of the one
/// that started it, so the innermost comes first: torchrun, Open MPI, MPICH and its kin, MVAPICH 3 and 2, Cray's PALS,
/// and then Slurm.
const LAUNCHERS: [(&str, &str); 7] = [
    ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("MVP_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_SIZE"),
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),
    PALS,
    SLURM,
];
const PALS: (&str, &str) = ("PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE");
const SLURM: (&str, &str) = ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE");

/// Looks up a variable of the environment.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Placement {
    pub(super) rank: usize,
    /// Among the visible GPUs.
    pub(super) ordinal: usize,
    pub(super) sharing: Sharing,
}

/// Places a task that sees `visible` GPUs, if a launcher started it.
pub(super) fn place(lookup: Lookup<'_>, visible: usize) -> Attempt<Option<Placement>> {
    let variables = Variables(lookup);
    let Some(launcher) = variables.launcher() else { return Ok(None) };
    let rank = variables.number(launcher.0)?.unwrap_or(0);
    let (tasks, binding) = match launcher {
        SLURM => (variables.slurm_tasks()?, variables.slurm_binding()),
        (_, size) => (variables.number(size)?, None),
    };
    // What Slurm gave to all of the node's tasks together.
    let gpus = variables.number("SLURM_GPUS_ON_NODE")?;
    let groups = gpus.map_or(1, |gpus| gpus.div_ceil(visible).max(1));
    // A mask that hides none of Slurm's GPUs is Slurm's own. Any other may come from a script that each task runs.
    let is_masked_by_user = lookup("CUDA_VISIBLE_DEVICES").is_some() && gpus != Some(visible);
    let bound_by = |option: &str| binding.as_ref()?.strip_prefix(option)?.parse::<usize>().ok();

    let sharing = match (tasks.filter(|&tasks| rank < tasks), gpus) {
        (Some(1), _) => Sharing::Alone,
        (Some(tasks), _) if binding.is_none() && groups == 1 && !is_masked_by_user => {
            match (tasks - rank % visible).div_ceil(visible) {
                1 => Sharing::Alone,
                tasks => Sharing::Shared(tasks),
            }
        }
        (Some(tasks), Some(gpus)) if bound_by("per_task:") == Some(visible) && tasks * visible <= gpus => {
            Sharing::Alone
        }
        (Some(tasks), Some(gpus)) => match bound_by("single:") {
            Some(each @ 2..) if gpus.checked_mul(each) == Some(tasks) => Sharing::Shared(each),
            _ => Sharing::Unknown,
        },
        _ => Sharing::Unknown,
    };
    Ok(Some(Placement { rank, ordinal: ordinal(rank, visible, groups), sharing }))
}

/// Chooses among `visible` GPUs on a node that has `groups` such sets, as it has one for each socket.
///
/// A task cannot tell whether ranks fill one group after another, or go round the groups. So the choice moves on by one
/// each time that both patterns start over, which gives a group's ranks different GPUs either way. With one group it is
/// the rank modulo `visible`.
fn ordinal(rank: usize, visible: usize, groups: usize) -> usize {
    if groups == 1 {
        return rank % visible;
    }
    let common_multiple = (1..=visible).map(|n| n * groups).find(|ranks| ranks.is_multiple_of(visible));
    (rank + common_multiple.map_or(0, |period| rank / period)) % visible
}

struct Variables<'a>(Lookup<'a>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Attempt<Option<usize>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.trim().parse::<u32>() {
            Ok(number) => Ok(Some(number as usize)),
            Err(_) => {
                refuse(ErrorKind::InvalidInput, format!("{name} is {text:?}. Unset it, or set it to a whole number"))
            }
        }
    }

    fn launcher(&self) -> Option<(&'static str, &'static str)> {
        let launcher = LAUNCHERS.into_iter().find(|(rank, _)| self.text(rank).is_some())?;
        // On a Cray, srun itself sets the rank of PALS, and not its size.
        let is_srun = launcher == PALS && self.text(PALS.1).is_none() && self.text(PALS.0) == self.text(SLURM.0);
        Some(if is_srun && self.text(SLURM.1).is_some() { SLURM } else { launcher })
    }

    fn slurm_tasks(&self) -> Attempt<Option<usize>> {
        Ok(match self.text(SLURM.1) {
            Some(list) => self.number("SLURM_NODEID")?.and_then(|node| tasks_on_node(&list, node)),
            // A batch script is one task, and is in no step.
            None => self.text("SLURM_STEP_ID").is_none().then_some(1),
        })
    }

    /// The step's `--gpu-bind`, such as `closest`, or the `per_task:1` that `--gpus-per-task=1` stands for.
    fn slurm_binding(&self) -> Option<String> {
        // It lists resources as `gpu:…`, or in later releases as `gres/gpu:…+gres/nic:…`.
        let resources = self.text("SLURMD_TRES_BIND")?;
        let of_gpus = resources.split(['+', ';']).find_map(|entry| entry.split_once("gpu:"))?.1;
        Some(of_gpus.trim_start_matches("verbose,").to_owned()).filter(|binding| binding != "none")
    }
}

/// Looks `node` up in a list such as `4(x2),1`, which stands for 4, 4, 1.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for entry in list.split(',') {
        let (tasks, nodes) = entry.strip_suffix(')').and_then(|entry| entry.split_once("(x")).unwrap_or((entry, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(rest) => node = rest,
            None => return tasks.parse::<u32>().ok().map(|tasks| tasks as usize),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Sharing::{Alone, Shared, Unknown};
    use super::*;

    fn placed(visible: usize, variables: &str) -> Option<Placement> {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        place(&|name| value(name).map(str::to_owned), visible).unwrap()
    }

    fn sharing(visible: usize, variables: &str) -> Sharing {
        placed(visible, variables).unwrap().sharing
    }

    #[test]
    fn ranks_that_see_every_gpu_share_only_when_they_wrap_around() {
        for (rank, size) in &LAUNCHERS[..6] {
            let all = [0, 1, 2, 3, 4].map(|number| placed(3, &format!("{rank}={number} {size}=5")).unwrap());
            let expected = [(0, Shared(2)), (1, Shared(2)), (2, Alone), (0, Shared(2)), (1, Shared(2))];
            assert_eq!(all.map(|placed| (placed.ordinal, placed.sharing)), expected);
        }
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let rank = |variables| placed(4, variables).map(|placed| placed.rank);
        assert_eq!(rank("SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=3 LOCAL_RANK="), Some(3));
        assert_eq!(rank("OMPI_COMM_WORLD_LOCAL_RANK=3 LOCAL_RANK=1"), Some(1));
        assert_eq!(rank("SLURM_LOCALID=0 PALS_LOCAL_RANKID=2"), Some(2));
        assert_eq!(rank("SLURM_JOB_ID=7"), None);
        let srun_on_a_cray = "PALS_LOCAL_RANKID=1 SLURM_LOCALID=1 SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=4";
        assert_eq!(sharing(4, srun_on_a_cray), Alone);
    }

    #[test]
    fn ranks_that_see_their_sockets_gpus_get_one_each_in_either_distribution() {
        for (sockets, visible) in (2..=8).flat_map(|sockets| (1..=8).map(move |visible| (sockets, visible))) {
            for tasks in (1..=visible).map(|on_a_socket| on_a_socket * sockets) {
                let gpus = sockets * visible;
                let step = format!("SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE={tasks} SLURM_GPUS_ON_NODE={gpus}");
                let choose = |rank| {
                    let placed = placed(visible, &format!("{step} SLURMD_TRES_BIND=gpu:closest SLURM_LOCALID={rank}"));
                    placed.inspect(|placed| assert_eq!(placed.sharing, Unknown)).unwrap().ordinal
                };
                let cyclic: BTreeSet<_> = (0..tasks).map(|rank| (rank % sockets, choose(rank))).collect();
                let packed: BTreeSet<_> = (0..tasks).map(|rank| (rank / visible, choose(rank))).collect();
                let even: BTreeSet<_> = (0..tasks).map(|rank| (rank / (tasks / sockets), choose(rank))).collect();
                assert_eq!([cyclic.len(), packed.len(), even.len()], [tasks; 3], "{sockets} sockets of {visible}");
            }
        }
    }

    #[test]
    fn under_slurm_the_binding_says_whether_a_gpu_is_shared() {
        let step = "CUDA_VISIBLE_DEVICES=0 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=8(x2),4,3";
        for (visible, gpus, binding, expected) in [
            (4, 4, "", Alone),
            (4, 4, "SLURMD_TRES_BIND=gpu:none SLURM_TRES_BIND=gres/gpu:per_task:1", Alone),
            (1, 1, "", Shared(4)),
            (1, 4, "SLURMD_TRES_BIND=gpu:per_task:1", Alone),
            (2, 8, "SLURMD_TRES_BIND=gres/nic:closest+gres/gpu:verbose,per_task:2", Alone),
            (1, 2, "SLURMD_TRES_BIND=gpu:single:2", Shared(2)),
            (1, 2, "SLURMD_TRES_BIND=gpu:per_task:1", Unknown),
            (1, 4, "SLURMD_TRES_BIND=gpu:single:1", Unknown),
            (1, 4, "SLURMD_TRES_BIND=gpu:map_gpu:0,0,1,2", Unknown),
            (4, 4, "SLURMD_TRES_BIND=gpu:closest", Unknown),
            (1, 4, "", Unknown),
        ] {
            let variables = format!("{step} SLURM_GPUS_ON_NODE={gpus} {binding}");
            assert_eq!(sharing(visible, &variables), expected, "{visible} visible, {variables}");
        }
    }

    #[test]
    fn a_mask_from_elsewhere_leaves_sharing_unknown() {
        let rank = "CUDA_VISIBLE_DEVICES=1 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2";
        for (job, expected) in [("", Unknown), ("SLURM_GPUS_ON_NODE=2", Unknown), ("SLURM_GPUS_ON_NODE=1", Shared(2))] {
            assert_eq!(sharing(1, &format!("{rank} {job}")), expected);
        }
        assert_eq!(sharing(2, "CUDA_VISIBLE_DEVICES=1,0 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2"), Unknown);
        assert_eq!(sharing(2, "CUDA_VISIBLE_DEVICES=1,0 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1"), Alone);
    }

    #[test]
    fn with_no_count_of_tasks_only_a_batch_script_is_alone() {
        for variables in ["LOCAL_RANK=0", "LOCAL_RANK=2 LOCAL_WORLD_SIZE=2", "SLURM_LOCALID=0 SLURM_STEP_ID=0"] {
            assert_eq!(sharing(4, variables), Unknown, "{variables}");
        }
        assert_eq!(sharing(1, "SLURM_LOCALID=0 CUDA_VISIBLE_DEVICES=3"), Alone);
    }
}
