//! This process's place among the ranks of an MPI or Slurm job, as its launcher's variables tell.

use crate::environment;
use std::sync::LazyLock;

/// The variables of a launcher.
struct Launcher {
    rank: &'static str,
    count: &'static str,
    local_rank: &'static str,
    local_count: &'static str,
}

/// Slurm is last, since its variables also reach the ranks that `mpirun` starts within a job.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        count: "OMPI_COMM_WORLD_SIZE",
        local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
        local_count: "OMPI_COMM_WORLD_LOCAL_SIZE",
    },
    Launcher {
        rank: "MV2_COMM_WORLD_RANK",
        count: "MV2_COMM_WORLD_SIZE",
        local_rank: "MV2_COMM_WORLD_LOCAL_RANK",
        local_count: "MV2_COMM_WORLD_LOCAL_SIZE",
    },
    Launcher {
        rank: "PMI_RANK",
        count: "PMI_SIZE",
        local_rank: "MPI_LOCALRANKID",
        local_count: "MPI_LOCALNRANKS",
    },
    // A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is no rank.
    Launcher {
        rank: "SLURM_PROCID",
        count: "SLURM_STEP_NUM_TASKS",
        local_rank: "SLURM_LOCALID",
        local_count: "SLURM_NTASKS_PER_NODE",
    },
];

#[derive(Debug, Default, PartialEq, Eq)]
struct Place {
    world_rank: Option<u32>,
    local_rank: Option<u32>,
    local_count: Option<u32>,
}

static PLACE: LazyLock<Place> = LazyLock::new(|| {
    Place::read(|name| environment::variable(name, |text| Ok(text.parse()?)).ok().flatten())
});

/// `None` unless there are several ranks.
pub fn world_rank() -> Option<u32> {
    PLACE.world_rank
}

/// Its number among the ranks on this machine. `None` unless there are several ranks.
pub fn local_rank() -> Option<u32> {
    PLACE.local_rank
}

/// How many ranks share this machine.
#[inline]
pub fn local_count() -> u32 {
    PLACE.local_count.unwrap_or(1)
}

impl Place {
    fn read(number: impl Fn(&str) -> Option<u32>) -> Place {
        let counts = LAUNCHERS.iter().filter_map(|one| number(one.local_count));
        let local_count = counts.into_iter().find(|&count| count > 0);
        let launcher = LAUNCHERS.iter().find(|one| number(one.count).is_some());
        let Some(launcher) = launcher.filter(|one| number(one.count) > Some(1)) else {
            return Place { local_count, ..Place::default() };
        };
        let local_rank = number(launcher.local_rank).or_else(|| number("SLURM_LOCALID"));
        Place { world_rank: number(launcher.rank), local_rank, local_count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(variables: &[(&str, u32)]) -> [Option<u32>; 3] {
        let number = |name: &str| variables.iter().find(|one| one.0 == name).map(|one| one.1);
        let Place { world_rank, local_rank, local_count } = Place::read(number);
        [world_rank, local_rank, local_count]
    }

    #[test]
    fn mpirun_within_a_slurm_job_counts() {
        let variables = [
            ("SLURM_PROCID", 0),
            ("SLURM_LOCALID", 0),
            ("SLURM_STEP_NUM_TASKS", 2),
            ("OMPI_COMM_WORLD_RANK", 7),
            ("OMPI_COMM_WORLD_SIZE", 8),
            ("OMPI_COMM_WORLD_LOCAL_RANK", 3),
            ("OMPI_COMM_WORLD_LOCAL_SIZE", 4),
        ];
        assert_eq!(place(&variables), [Some(7), Some(3), Some(4)]);
    }

    #[test]
    fn a_lone_process_has_no_rank() {
        assert_eq!(place(&[("SLURM_PROCID", 0), ("SLURM_NTASKS", 8)]), [None; 3]);
        assert_eq!(place(&[("PMI_RANK", 0), ("PMI_SIZE", 1), ("MPI_LOCALNRANKS", 0)]), [None; 3]);
    }
}
