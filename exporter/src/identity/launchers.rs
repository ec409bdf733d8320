//! What each launcher tells the processes that it starts.

use std::io::{self, IsTerminal};

use super::hydra;
use crate::settings::Settings;

/// What one launcher says about this process.
#[derive(Default)]
pub(super) struct Launcher {
    pub name: &'static str,
    pub rank: u32,
    pub ranks: Option<u32>,
    pub local_rank: Option<u32>,
    pub local_ranks: Option<u32>,
    pub key: Key,
    /// The run's default name, where the launcher has an id that people know their job by.
    pub run: Option<String>,
    /// Otherwise the name is this and a hash of the key.
    pub prefix: &'static str,
}

/// Text that is the same on every host of a launch. It may hold a secret, so it is only hashed.
pub(super) struct Key {
    pub text: String,
    /// Whether an earlier launch may well have had the same text.
    pub repeats: bool,
}

impl Default for Key {
    fn default() -> Self {
        Self { text: String::new(), repeats: true }
    }
}

/// The launcher that started this process. Variables are inherited, so those that usually run
/// inside another come first.
pub(super) fn detect(settings: &Settings) -> Option<Launcher> {
    let innermost_first =
        [torchrun, jsrun, open_mpi, hydra::detect, mvapich, flux, slurm, pals, pmi, torch_style];
    innermost_first.iter().find_map(|detect| detect(settings))
}

pub(super) fn number(settings: &Settings, name: &str) -> Option<u32> {
    settings.text(name)?.parse().ok()
}

/// Reads the variables for rank, size, local rank and local size, unless the first is missing.
pub(super) fn read(settings: &Settings, name: &'static str, names: [&str; 4]) -> Option<Launcher> {
    let [rank, ranks, local_rank, local_ranks] = names.map(|name| number(settings, name));
    let prefix = "mpi";
    Some(Launcher {
        name,
        rank: rank?,
        ranks,
        local_rank,
        local_ranks,
        prefix,
        ..Launcher::default()
    })
}

/// A key of the `shared` variables and the one that makes it `unique`, if that is set.
fn key(settings: &Settings, unique: Option<&str>, shared: &[&str]) -> Key {
    let unique = unique.and_then(|name| settings.text(name));
    let repeats = unique.is_none();
    let shared = shared.iter().filter_map(|name| settings.text(name));
    Key { text: unique.into_iter().chain(shared).collect::<Vec<_>>().join(" "), repeats }
}

fn torchrun(settings: &Settings) -> Option<Launcher> {
    settings.text("TORCHELASTIC_RUN_ID")?;
    torch_style(settings)
}

/// `RANK` is a common word, so it counts only beside `WORLD_SIZE`.
fn torch_style(settings: &Settings) -> Option<Launcher> {
    let names = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"];
    let launcher = read(settings, "torchrun", names).filter(|found| found.ranks.is_some())?;
    let shared = [
        "TORCHELASTIC_RUN_ID",
        "TORCHELASTIC_RESTART_COUNT",
        "MASTER_PORT",
        "SLURM_JOB_ID",
        "SLURM_RESTART_COUNT",
    ];
    Some(Launcher { key: key(settings, None, &shared), prefix: "torch", ..launcher })
}

fn jsrun(settings: &Settings) -> Option<Launcher> {
    let names = [
        "JSM_NAMESPACE_RANK",
        "JSM_NAMESPACE_SIZE",
        "JSM_NAMESPACE_LOCAL_RANK",
        "JSM_NAMESPACE_LOCAL_SIZE",
    ];
    let launcher = read(settings, "jsrun", names)?;
    Some(Launcher {
        key: key(settings, None, &["LSB_JOBID", "PMIX_NAMESPACE"]),
        prefix: "lsf",
        ..launcher
    })
}

/// Version 4 draws a random transport key for each launch. Version 5 has only its namespace, which
/// holds the host and pid of `mpirun`.
fn open_mpi(settings: &Settings) -> Option<Launcher> {
    let names = [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ];
    let launcher = read(settings, "Open MPI", names)?;
    let mut shared = vec!["PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri"];
    if launcher.local_ranks == launcher.ranks {
        // Each host's daemon has its own port. It tells launches apart where pids repeat.
        shared.push("PMIX_SERVER_URI4");
    }
    let key = key(settings, Some("OMPI_MCA_orte_precondition_transports"), &shared);
    Some(Launcher { key, ..launcher })
}

fn mvapich(settings: &Settings) -> Option<Launcher> {
    let names = [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ];
    let launcher = read(settings, "MVAPICH", names)?;
    Some(Launcher { key: key(settings, None, &["MPIRUN_ID"]), ..launcher })
}

fn flux(settings: &Settings) -> Option<Launcher> {
    let names = ["FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", ""];
    let launcher = read(settings, "Flux", names)?;
    Some(Launcher {
        key: key(settings, Some("FLUX_JOB_ID"), &[]),
        // Flux takes a plain `f` for the `ƒ` that starts its ids.
        run: settings.text("FLUX_JOB_ID").map(|job| format!("flux-{}", job.replace('ƒ', "f"))),
        ..launcher
    })
}

/// Slurm numbers its batch, extern and interactive steps from here up.
const SLURM_SPECIAL_STEPS: u32 = 0xffff_fff0;

/// A batch script, `salloc` and `srun --pty bash` also set a rank and a size, but a program that
/// they start is alone.
fn slurm(settings: &Settings) -> Option<Launcher> {
    let names = ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""];
    let launcher = read(settings, "Slurm", names)?;
    let step = number(settings, "SLURM_STEP_ID").or(launcher.ranks.map(|_| 0))?;
    // An `srun` inside that shell passes the variable on to its tasks, but not the terminal.
    let has_pty = settings.text("SLURM_PTY_PORT").is_some() && io::stdin().is_terminal();
    let in_shell = has_pty && number(settings, "SLURM_TASK_PID") != Some(std::process::id());
    if step >= SLURM_SPECIAL_STEPS || (in_shell && launcher.rank == 0) {
        return None;
    }
    let task = settings.text("SLURM_ARRAY_JOB_ID").zip(settings.text("SLURM_ARRAY_TASK_ID"));
    let job = task.map(|(job, task)| format!("{job}_{task}")).or(settings.text("SLURM_JOB_ID"));
    let restart = number(settings, "SLURM_RESTART_COUNT").filter(|&count| count > 0);
    let restart = restart.map(|count| format!("-restart{count}")).unwrap_or_default();
    let shared = ["SLURM_STEP_ID", "SLURM_RESTART_COUNT", "SLURM_CLUSTER_NAME"];
    Some(Launcher {
        ranks: launcher.ranks.or(number(settings, "SLURM_NTASKS")),
        key: key(settings, Some("SLURM_JOB_ID"), &shared),
        run: job.map(|job| format!("slurm-{job}.{step}{restart}")),
        ..launcher
    })
}

/// After Slurm, whose Cray plugin sets these variables too.
fn pals(settings: &Settings) -> Option<Launcher> {
    let names = ["PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"];
    let launcher = read(settings, "Cray PALS", names)?;
    Some(Launcher { key: key(settings, Some("PALS_APID"), &[]), prefix: "pals", ..launcher })
}

/// Any other launcher that speaks PMI.
fn pmi(settings: &Settings) -> Option<Launcher> {
    let sized = |rank| read(settings, "PMI", [rank, "PMI_SIZE", "", ""]);
    let launcher = sized("PMI_RANK").or(sized("PMI_ID")).filter(|found| found.ranks.is_some())?;
    let shared = ["PMI_JOBID", "PBS_JOBID", "LSB_JOBID"];
    Some(Launcher { key: key(settings, None, &shared), ..launcher })
}
