use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::SystemTime;

use super::directory::LONG_SILENCE;
use super::rank_file_name;
use super::{Identity, Launch};
use crate::settings::Settings;

const BATCH_SCRIPT: &str = "SLURM_JOB_ID=12 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=64";
const SRUN: &str = "SLURM_JOB_ID=12 SLURM_STEP_ID=3 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 \
                    SLURM_NTASKS=64 SLURM_LOCALID=1";

/// Each makes the process rank 5 of 8, and the second on its host. `ID` stands for the job's id.
const LAUNCHERS: [(&str, &str); 9] = [
    (
        "Open MPI",
        "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 \
         PMIX_NAMESPACE=77 OMPI_MCA_orte_precondition_transports={ID}",
    ),
    (
        "Open MPI",
        "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 \
         PMIX_NAMESPACE=prterun-node1-{ID}@1",
    ),
    (
        "MVAPICH",
        "MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_SIZE=8 MV2_COMM_WORLD_LOCAL_RANK=1 MPIRUN_ID={ID}",
    ),
    ("Hydra", "PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 I_MPI_HYDRA_UUID={ID}"),
    ("Hydra", "PMI_ID=5 PMI_SIZE=8 MPI_LOCALRANKID=1 I_MPI_HYDRA_UUID={ID}"),
    ("Cray PALS", "PALS_RANKID=5 PMI_RANK=5 PMI_SIZE=8 PALS_LOCAL_RANKID=1 PALS_APID={ID}"),
    ("Flux", "FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8 FLUX_TASK_LOCAL_ID=1 FLUX_JOB_ID=ƒ{ID}"),
    (
        "jsrun",
        "JSM_NAMESPACE_RANK=5 JSM_NAMESPACE_SIZE=8 JSM_NAMESPACE_LOCAL_RANK=1 LSB_JOBID={ID}",
    ),
    ("torchrun", "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 TORCHELASTIC_RUN_ID={ID}"),
];

fn settings(variables: &str) -> Settings {
    variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()).collect()
}

fn identity(variables: &str) -> Identity {
    Launch::detect(&settings(variables)).unwrap().identity
}

fn claim(folder: &Path, variables: &str) -> Identity {
    Launch::detect(&settings(variables)).unwrap().claim(folder).unwrap().0
}

fn by_hand(rank: u32) -> String {
    format!("STAGELOG_RUN=a STAGELOG_RANK={rank} STAGELOG_RANKS=3")
}

fn in_step(step: u32, rank: u32) -> String {
    format!("{SRUN} STAGELOG_RUN=a SLURM_STEP_ID={step} SLURM_PROCID={rank}")
}

#[test]
fn each_launcher_gives_its_rank_alone_or_inside_a_batch_job() {
    for (name, variables) in LAUNCHERS {
        for outer in ["", BATCH_SCRIPT] {
            let found = identity(&format!("{outer} {variables}"));
            let place = (found.launcher.as_str(), found.rank, found.ranks, found.local_rank);
            assert_eq!(place, (name, 5, 8, Some(1)));
        }
    }
}

#[test]
fn ranks_of_a_launch_agree_and_launches_differ() {
    for (_, variables) in LAUNCHERS {
        let first = identity(&variables.replace("{ID}", "101"));
        let sibling = identity(&variables.replace("{ID}", "101").replace("=5", "=6"));
        let second = identity(&variables.replace("{ID}", "102"));
        assert_eq!((sibling.rank, &sibling.run, sibling.launch), (6, &first.run, first.launch));
        assert!(second.run != first.run && second.launch != first.launch, "{variables}");
    }
}

#[test]
fn a_launcher_inside_srun_wins_but_a_plugin_of_srun_does_not() {
    let torchrun = identity(&format!("{SRUN} RANK=9 WORLD_SIZE=32 TORCHELASTIC_RUN_ID=none"));
    assert_eq!((torchrun.rank, torchrun.ranks), (9, 32));
    let hydra = identity(&format!("{SRUN} PMI_RANK=9 PMI_SIZE=32 MPI_LOCALRANKID=1"));
    assert_eq!((hydra.rank, hydra.ranks), (9, 32));
    assert_eq!(identity(&format!("{SRUN} PMI_RANK=5 PMI_SIZE=8 PALS_RANKID=5")).run, "slurm-12.3");
    assert_eq!(identity(&format!("{SRUN} SLURM_PTY_PORT=4000")).run, "slurm-12.3");
}

#[test]
fn slurm_runs_bear_the_ids_that_sacct_shows() {
    let task = identity(&format!("{SRUN} SLURM_ARRAY_JOB_ID=10 SLURM_ARRAY_TASK_ID=2"));
    assert_eq!((task.run.as_str(), task.rank, task.ranks), ("slurm-10_2.3", 5, 8));
    assert_eq!(identity(&format!("{SRUN} SLURM_RESTART_COUNT=1")).run, "slurm-12.3-restart1");
}

#[test]
fn a_serial_program_is_one_rank_of_a_run_of_its_own() {
    let interactive = format!("{BATCH_SCRIPT} SLURM_STEP_ID=4294967290");
    for variables in ["", "RANK=3", "PMI_RANK=3", BATCH_SCRIPT, &interactive] {
        let (first, second) = (identity(variables), identity(variables));
        assert_eq!((first.rank, first.ranks), (0, 1), "{variables}");
        assert!(first.run != second.run && first.launch != second.launch);
    }
    assert!(identity("OTEL_SERVICE_NAME=../a/b").run.starts_with("_a_b-2"));
}

#[test]
fn settings_and_mpi_itself_win_over_the_launcher() {
    let set = identity(&format!("{SRUN} {}", by_hand(2)));
    assert_eq!((set.run.as_str(), set.rank, set.ranks), ("a", 2, 3));
    let told = Launch::from_parts(&settings(SRUN), 1, 2).unwrap().identity;
    assert_eq!((told.run.as_str(), told.rank, told.ranks), ("slurm-12.3", 1, 2));
}

#[test]
fn a_bad_value_names_its_setting() {
    let long_name = format!("STAGELOG_RUN={}", "a".repeat(201));
    for (variables, name) in [
        ("STAGELOG_RANK=4 STAGELOG_RANKS=4", "STAGELOG_RANK"),
        ("STAGELOG_RANK=-1 STAGELOG_RANKS=4", "STAGELOG_RANK"),
        ("STAGELOG_RANKS=4", "STAGELOG_RANK"),
        ("STAGELOG_RANK=0", "STAGELOG_RANKS"),
        ("STAGELOG_RANKS=0", "STAGELOG_RANKS"),
        ("STAGELOG_RANK=0 STAGELOG_RANKS=16777217", "STAGELOG_RANKS"),
        ("PALS_RANKID=1", "STAGELOG_RANKS"),
        ("STAGELOG_RUN=a/b", "STAGELOG_RUN"),
        ("STAGELOG_RUN=..", "STAGELOG_RUN"),
        ("STAGELOG_RUN=a\x1b[2J", "STAGELOG_RUN"),
        (&long_name, "STAGELOG_RUN"),
    ] {
        assert_eq!(Launch::detect(&settings(variables)).unwrap_err().name, name, "{variables}");
    }
}

#[test]
fn launches_that_race_for_one_name_neither_merge_nor_split() {
    for seed in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let mut ranks: Vec<_> = (0..40).map(|index| (index / 8, index % 8)).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut ranks);
        let start = |&(step, rank): &(u32, u32)| {
            let folder = folder.path().to_owned();
            thread::spawn(move || (step, claim(&folder, &in_step(step, rank)).run))
        };
        let mut steps_by_run = BTreeMap::<_, Vec<_>>::new();
        for thread in ranks.iter().map(start).collect::<Vec<_>>() {
            let (step, run) = thread.join().unwrap();
            steps_by_run.entry(run).or_default().push(step);
        }
        assert!(steps_by_run.keys().eq(["a", "a-2", "a-3", "a-4", "a-5"]));
        assert!(steps_by_run.values().all(|steps| *steps == [steps[0]; 8]));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 5);
    }
}

#[test]
fn two_programs_in_one_launch_are_two_runs_even_if_a_rank_is_ahead() {
    let folder = tempfile::tempdir().unwrap();
    let runs = [0, 0, 1, 1].map(|rank| claim(folder.path(), &in_step(0, rank)));
    assert_eq!(runs.each_ref().map(|rank| rank.run.as_str()), ["a", "a-2", "a", "a-2"]);
    assert_ne!(runs[0].launch, runs[1].launch);
    assert_eq!((runs[0].launch, runs[1].launch), (runs[2].launch, runs[3].launch));
    assert_eq!(fs::read(folder.path().join("a-2").join(rank_file_name(1))).unwrap(), b"");
}

#[test]
fn ranks_numbered_by_hand_join_the_newest_run_unless_it_is_long_silent() {
    let folder = tempfile::tempdir().unwrap();
    let run_of = |rank| claim(folder.path(), &by_hand(rank)).run;
    assert_eq!([0, 0, 1].map(run_of), ["a", "a-2", "a-2"]);
    let long_ago = SystemTime::now() - 2 * LONG_SILENCE;
    File::open(folder.path().join("a-2")).unwrap().set_modified(long_ago).unwrap();
    assert_eq!([2, 1, 0].map(run_of), ["a-3"; 3]);
    fs::remove_dir_all(folder.path().join("a")).unwrap();
    assert_eq!([0, 1, 2].map(run_of), ["a"; 3]);
}

#[test]
fn ranks_numbered_by_hand_can_span_job_steps() {
    let folder = tempfile::tempdir().unwrap();
    let step = |rank| format!("{} SLURM_STEP_NUM_TASKS=1 {}", in_step(rank, 0), by_hand(rank));
    assert_eq!([0, 1, 2].map(|rank| claim(folder.path(), &step(rank)).run), ["a"; 3]);
}

#[test]
fn what_else_is_in_the_folder_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), "notes").unwrap();
    fs::create_dir(folder.path().join("a-2")).unwrap();
    fs::create_dir(folder.path().join("a-4096")).unwrap();
    assert_eq!(claim(folder.path(), &by_hand(0)).run, "a-3");
    assert_eq!(fs::read(folder.path().join("a")).unwrap(), b"notes");
}
