//! Batch jobs under a real Slurm, each test in a cluster of its own. `make test-matrix` runs this.

use std::fs;

use serde_json::json;
use stagelog_tests::foreign::{Stack, mpi};
use stagelog_tests::{Finished, Job, Mpi, Report, repository};

/// What a site's modules would set, and commands for the scripts. The first job's id is 1.
const LOGIN: &str = r#"
    export PATH=$PROGRAMS:$PATH UCX_TLS=self,sysv OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
    export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
    trap 'cat output >&2' EXIT
    : >output
    submit() { sbatch --nodes=2 --ntasks=3 --output=output --open-mode=append "$@"; }
    until_gone() { while squeue --noheader "$@" | grep -q .; do sleep 0.1; done; }
    complete_job() { submit "$@"; until_gone; }
    until_waiting() { until (($(grep -c waiting$ output) == $1)); do sleep 0.1; done; }
"#;

/// Runs a script on the login node, where `$LATE` is `late.c` for this MPI.
fn on_login_node(family: Mpi, script: &str) -> Finished {
    let late = Stack::debian(family).build("late.c");
    let job = Job::serial("/bin/bash").args(["-ec", &format!("{LOGIN}{script}")]);
    let job = job.env("LATE", late.path()).under([repository().join("tests/slurm")]);
    job.env("PROGRAMS", family.program("stagelog").parent().unwrap()).run()
}

fn report_on(job: &Finished, run: &str) -> Report {
    Report::read(&job.runs()[0].with_file_name(run))
}

fn names(job: &Finished) -> Vec<String> {
    job.runs().iter().map(|run| run.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

fn assert_is_whole(report: &Report) {
    let hosts = json!([{"name": "alpha", "ranks": [0, 1]}, {"name": "beta", "ranks": [2]}]);
    assert_eq!((&report["hosts"], &report["finished"]), (&hosts, &json!(true)));
}

#[test]
fn the_late_rank_is_named_inside_and_outside_srun_and_mpirun() {
    let families = [
        (Mpi::OpenMpi, "srun --mpi=pmix", "mpirun.openmpi --bind-to none"),
        (Mpi::Mpich, "srun --mpi=pmi2", "mpirun.mpich"),
    ];
    for (family, srun, mpirun) in families {
        let both_ways = |launcher| {
            format!("{launcher} stagelog run -- $LATE; stagelog run -- {launcher} $LATE;")
        };
        let script = format!("complete_job --wrap '{}{}'", both_ways(srun), both_ways(mpirun));
        let job = on_login_node(family, &script);
        assert!(!job.stderr.contains("stagelog: warning"), "{}", job.stderr);
        assert_eq!(names(&job)[2..], ["slurm-1.0", "slurm-1.1"]);
        for report in job.runs().iter().map(|run| Report::read(run)) {
            assert_is_whole(&report);
            mpi::assert_blames_rank_1(&report);
        }
    }
}

#[test]
fn steps_and_array_tasks_are_runs_and_a_program_that_the_script_starts_is_alone() {
    let job = on_login_node(
        Mpi::OpenMpi,
        "complete_job --wrap 'STAGELOG_RUN=alone steps; srun steps; srun steps'
         complete_job --array=7-8 --wrap 'srun steps'",
    );
    let launched = ["slurm-1.0", "slurm-1.1", "slurm-2_7.0", "slurm-2_8.0"];
    assert_eq!(names(&job)[1..], launched);
    assert_eq!(report_on(&job, "alone")["ranks"], 1);
    for report in launched.map(|run| report_on(&job, run)) {
        assert_is_whole(&report);
        assert_eq!(report.event("flow", "solve")["calls"]["sum"], 300);
    }
}

#[test]
fn a_program_on_a_terminal_is_a_rank_unless_a_shell_there_starts_it() {
    let job = on_login_node(
        Mpi::OpenMpi,
        r#"echo '[ -t 0 ] && STAGELOG_RUN=alone steps; true' >typed
           for command in steps 'sh typed'; do
               script -qec "srun --nodes=2 --ntasks=3 --pty $command" /dev/null
           done"#,
    );
    assert_eq!(names(&job), ["alone", "slurm-1.0"]);
    assert_eq!(report_on(&job, "alone")["ranks"], 1);
    assert_is_whole(&report_on(&job, "slurm-1.0"));
}

#[test]
fn the_library_and_its_settings_pass_where_the_job_exports_little_else() {
    for exported in ["NONE", "KEPT=1", "ALL", "KEPT=1,LD_PRELOAD=libm.so.6"] {
        let script = format!(
            r#"echo 'env >seen.$SLURM_PROCID; UCX_TLS=self,sysv exec '$LATE >rank
               complete_job --export={exported} --wrap "STAGELOG_RUN='a, b' UNASKED=1 \
                   $PROGRAMS/stagelog run -- srun --mpi=pmi2 /bin/sh rank""#
        );
        let job = on_login_node(Mpi::Mpich, &script);
        assert_is_whole(&report_on(&job, "a, b"));
        let seen = fs::read_to_string(job.runs()[0].join("../../seen.2")).unwrap();
        let has = |start| seen.lines().any(|line| line.starts_with(start));
        assert_eq!(has("UNASKED="), exported == "ALL", "{seen}");
        assert_eq!(has("KEPT="), exported.contains("KEPT"), "{seen}");
        assert_eq!(has("LD_PRELOAD=libm.so.6:"), exported.contains("libm"), "{seen}");
    }
}

/// With an interval of an hour, the last calls are there only if the ending has written them.
#[test]
fn a_job_that_is_requeued_cancelled_or_warned_to_death_leaves_its_runs_up_to_date() {
    let job = on_login_node(
        Mpi::OpenMpi,
        "export STAGELOG_INTERVAL=1h
         hang() { submit --wrap 'srun --mpi=pmix stagelog run -- $LATE hang'; }
         hang; until_waiting 3
         scontrol requeue 1; until_gone --states=running,completing
         sleep 2 # A node refuses a job in the second in which it was told to end it.
         scontrol update job=1 StartTime=now; until_waiting 6
         scancel 1; until_gone
         hang; until_waiting 9
         scancel --signal=USR1 2; until_gone",
    );
    assert_eq!(names(&job), ["slurm-1.0", "slurm-1.0-restart1", "slurm-2.0"]);
    for report in job.runs().iter().map(|run| Report::read(run)) {
        assert_eq!(report["finished"], false);
        assert_eq!(report.region(&["MPI_Allreduce"])["calls"]["sum"], 120, "{}", report["run"]);
    }
}
