//! Compares a run with PETSc's own log of it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Program, Stack, pkg_config, source};
use crate::{Report, number};

/// Two clocks are read a moment apart, and a busy machine may stop a rank in between.
const TRIES_AT_TIMES: usize = 6;

/// Tutorials, and their options.
const TUTORIALS: [(&str, &str); 3] = [
    ("ksp/ksp/tutorials/ex45.c", "-da_grid_x 48 -da_grid_y 48 -da_grid_z 48"),
    ("snes/tutorials/ex19.c", "-da_refine 4 -pc_type mg"),
    ("ksp/ksp/tutorials/ex2.c", "-m 150 -n 150 -pc_type gamg"),
];

fn build(stack: &Stack, source: &Path) -> Program {
    let prefix = stack.prefix.as_deref().unwrap_or(Path::new("/usr"));
    let flags = pkg_config(prefix, &["--cflags", "--libs", "PETSc"]);
    Program::build(stack.compiler("mpicc").arg("-w").arg(source).args(flags).arg("-lm"))
}

/// conda-forge ships no tutorials, so Debian's serve both versions.
fn tutorial(name: &str) -> PathBuf {
    let mut versions = fs::read_dir("/usr/share/petsc").expect("no PETSc; try `make setup`");
    let in_version = |version: std::io::Result<fs::DirEntry>| {
        let path = version.ok()?.path().join("share/petsc/examples/src").join(name);
        path.exists().then_some(path)
    };
    versions.find_map(in_version).expect("no PETSc tutorials; try `make setup`")
}

/// Calls, seconds and flops by stage and event, summed over ranks.
fn read_log(csv: &str) -> BTreeMap<(String, String), [f64; 3]> {
    let mut lines = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let headings = lines.next().unwrap();
    let columns = ["Count", "Time", "FLOP"].map(|name| headings.iter().position(|&h| h == name));
    let mut events: BTreeMap<_, [f64; 3]> = BTreeMap::new();
    for cells in lines.filter(|cells| cells.len() > 1 && cells[1] != "summary") {
        let stage = if cells[0] == "Main Stage" { "main" } else { cells[0] };
        let sums = events.entry((stage.to_owned(), cells[1].to_owned())).or_default();
        for (sum, column) in sums.iter_mut().zip(columns) {
            *sum += cells[column.unwrap()].parse::<f64>().unwrap();
        }
    }
    events.retain(|_, [calls, ..]| *calls > 0.0);
    events
}

/// Calls and flops must agree. Gives the events of over 10 ms a rank whose times do not, among
/// those whose calls average over `least` seconds.
fn compare(report: &Report, csv: &str, least: f64) -> BTreeMap<(String, String), String> {
    let theirs = read_log(csv);
    assert!(theirs.len() > 20, "{csv}");
    let mut strays = BTreeMap::new();
    for (key @ (stage, name), &[calls, seconds, flops]) in &theirs {
        let ours = |figure: &str| number(&report.event(stage, name)[figure]["sum"]);
        assert_eq!(ours("calls"), calls, "{stage}: {name}");
        // The log has six digits.
        assert!((ours("flops") - flops).abs() <= flops * 5e-6, "{name}: {} {flops}", ours("flops"));
        let is_long = seconds > 0.010 * number(&report["ranks"]) && seconds > least * calls;
        if is_long && (ours("seconds") / seconds - 1.0).abs() > 0.02 {
            let times = format!("{} s, not {seconds} s, in {calls} calls", ours("seconds"));
            strays.insert(key.clone(), times);
        }
    }
    for region in report.regions().filter(|region| region["kind"] == "event") {
        let name = region["path"].as_array().unwrap().last().unwrap().as_str().unwrap();
        let is_logged = theirs.keys().any(|(_, theirs)| theirs == name);
        assert!(is_logged || name.starts_with("MPI_"), "PETSc's log has no {name}");
    }
    strays
}

/// Every event's calls and flops equal those in PETSc's CSV, and its time is within 2%.
///
/// Without an `installed` command this uses the unoptimised one, which is too slow for that to hold
/// on short calls.
pub fn agrees_on_tutorials(stack: &Stack, installed: Option<&Path>) {
    for (name, options) in TUTORIALS {
        let program = build(stack, &tutorial(name));
        let attempt = || {
            let job = stack.job(2, &program.path()).args(options.split(' '));
            let job = job.args(["-log_view", ":log.csv:ascii_csv"]);
            let (job, least) = match installed {
                Some(command) => (job.under([command, Path::new("run")]), 0.0),
                None => (job.profiled(), 0.005),
            };
            let report = job.run().report();
            compare(&report, &fs::read_to_string(job.folder().join("log.csv")).unwrap(), least)
        };
        let mut strays = attempt();
        for _ in 1..TRIES_AT_TIMES {
            let again = if strays.is_empty() { break } else { attempt() };
            strays.retain(|event, _| again.contains_key(event));
        }
        assert!(strays.is_empty(), "{name} on {stack:?}: {strays:#?}");
    }
}

/// Without `-log_view`, `SNESSolve` under each of PETSc's stages is a region with all its figures.
pub fn splits_solves_by_stage(stack: &Stack) {
    let program = build(stack, &source("coupled.c"));
    let job = stack.job(2, &program.path()).profiled().run();
    assert_eq!(job.stdout, "logging: 0\n");
    let report = job.report();
    let [flow, transport] = ["flow", "transport"].map(|stage| report.region(&[stage, "SNESSolve"]));
    assert_eq!([&flow["calls"]["sum"], &transport["calls"]["sum"]], [6, 4]);
    let [more, fewer] = [flow, transport].map(|solves| number(&solves["flops"]["sum"]));
    assert!(more > fewer && fewer > 0.0);
    for stage in ["flow", "transport"] {
        assert_eq!(report.region(&[stage])["kind"], "stage");
        assert!(report.region(&[stage, "SNESSolve"])["counters"]["page-faults"].is_object());
        assert!(number(&report.event(stage, "MPI_Allreduce")["calls"]["min"]) > 0.0);
    }
}
