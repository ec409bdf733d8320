//! What `stagelog run` must make of unmodified programs, under any MPI.

use serde_json::{Value, json};

use super::{Program, Stack, source};
use crate::{Host, Report, number};

/// A row of the table of messages, outside stages.
pub fn messages<'a>(report: &'a Report, name: &str) -> &'a Value {
    let mut rows = report["messages"].as_array().unwrap().iter();
    let row = rows.find(|row| row["stage"] == "main" && row["name"] == name);
    row.unwrap_or_else(|| panic!("no {name} in {}", report["messages"]))
}

/// The costliest site of a call.
pub fn site<'a>(report: &'a Report, name: &str) -> &'a str {
    let mut sites = report["call_sites"].as_array().unwrap().iter();
    sites.find(|site| site["name"] == name).unwrap()["site"].as_str().unwrap()
}

/// Calls, messages and bytes of `traffic.c`, over its three ranks.
const TRAFFIC: [(&str, [u32; 3]); 20] = [
    ("MPI_Init", [3, 0, 0]),
    ("MPI_Isend", [15, 15, 15 * 800]),
    ("MPI_Irecv", [15, 15, 15 * 800]),
    ("MPI_Waitall", [27, 0, 0]),
    ("MPI_Send", [4, 1, 56]),
    ("MPI_Recv", [1, 1, 56]),
    ("MPI_Sendrecv", [3, 6, 6 * 12]),
    ("MPI_Send_init", [6, 0, 0]),
    ("MPI_Startall", [12, 24, 12 * (80 + 160)]),
    ("MPI_Allreduce", [3, 3, 3 * 32]),
    ("MPI_Bcast", [3, 3, 3 * 48]),
    ("MPI_Allgather", [3, 3, 3 * 16]),
    ("MPI_Gatherv", [3, 3, 48]),
    ("MPI_Scatter", [3, 3, 3 * 40]),
    ("MPI_Alltoallv", [3, 9, 3 * 48]),
    ("MPI_Iallreduce", [3, 3, 3 * 64]),
    ("MPI_Neighbor_alltoall", [3, 6, 6 * 32]),
    ("MPI_Put", [3, 3, 3 * 96]),
    ("MPI_Win_fence", [6, 0, 0]),
    ("MPI_Finalize", [3, 0, 0]),
];

/// Each kind of call has its known calls, messages and bytes. `program` is `traffic.c`.
pub fn counts_traffic(stack: &Stack, program: &Program) {
    let job = stack.job(3, &program.path()).profiled().run();
    assert_eq!(job.stdout, "all arrived\n");
    assert!(job.stderr.contains("MPI call sites"), "{}", job.stderr);
    let report = job.report();
    assert_eq!((&report["ranks"], &report["finished"]), (&json!(3), &json!(true)));
    for (name, expected) in TRAFFIC {
        let (region, row) = (report.region(&[name]), messages(&report, name));
        let figures = [&region["calls"], &row["messages"], &region["bytes"]];
        assert_eq!(figures.map(|f| number(&f["sum"])), expected.map(f64::from), "{name}");
        assert_eq!(region["kind"], "wait");
    }
    assert!(site(&report, "MPI_Isend").starts_with("exchange_halo+0x"));
    assert!(site(&report, "MPI_Put").starts_with("one_sided+0x"));

    let polls = report.region(&["MPI_Test"]);
    assert_eq!((&polls["kind"], &polls["calls"]["sum"]), (&json!("event"), &json!(60_000)));
    // MPI's own system calls lie inside these, and are no regions.
    let io = report.regions().filter(|region| region["kind"] == "io");
    let mut io: Vec<_> =
        io.map(|region| (region["path"].to_string(), number(&region["bytes"]["sum"]))).collect();
    io.sort_by(|a, b| a.0.cmp(&b.0));
    let expected = [("close", 0.0), ("open", 0.0), ("read_at", 1200.0), ("write_at_all", 2400.0)];
    assert_eq!(io, expected.map(|(name, bytes)| (format!("[\"MPI_File_{name}\"]"), bytes)));
    assert!(number(&report["split"]["io"]["min"]) > 0.0);
}

/// Rank 1 of `late.c` is blamed, and nobody else.
pub fn assert_blames_rank_1(report: &Report) {
    assert_eq!(report["delays"][0]["rank"], 1, "{} {}", report["delays"], report["unavailable"]);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let imbalance = findings.find(|finding| finding["kind"] == "imbalance");
    assert_eq!(
        imbalance.map(|finding| &finding["ranks"]),
        Some(&json!([1])),
        "{}",
        report["findings"]
    );
}

/// The library and the settings reach ranks on other hosts, with no option for the launcher.
pub fn names_the_late_rank_across_hosts(stack: &Stack) {
    let program = stack.build("late.c");
    let job = stack.job_on([Host::new("alpha", 1), Host::new("beta", 2)], &program.path());
    let settings = ["env", "STAGELOG_RUN=far away", "OTEL_SERVICE_NAME=it's $late"];
    let report = job.profiled().under(settings).run().report();
    assert_eq!((&report["run"], &report["job"]), (&json!("far away"), &json!("it's $late")));
    let hosts = json!([{"name": "alpha", "ranks": [0]}, {"name": "beta", "ranks": [1, 2]}]);
    assert_eq!(report["hosts"], hosts);
    assert_blames_rank_1(&report);
}

/// The binding that this macro of `bindings.F90` picks gives C's names and Fortran's call sites.
pub fn sees_fortran(stack: &Stack, binding: &str) {
    let mut compiler = stack.compiler("mpifort");
    let program = Program::build(compiler.arg(format!("-D{binding}")).arg(source("bindings.F90")));
    let job = stack.job(2, &program.path()).profiled().run();
    assert_eq!(job.stdout, "16.0\n16.0\n");
    let report = job.report();
    let sums = report.region(&["MPI_Allreduce"]);
    assert_eq!(
        [&sums["calls"]["sum"], &sums["bytes"]["sum"]].map(number),
        [8.0, 640.0],
        "{binding}"
    );
    assert!(site(&report, "MPI_Allreduce").starts_with("add_up_+0x"), "{}", report["call_sites"]);
    assert_eq!(report.region(&["write"])["bytes"]["sum"], 160);
}

/// mpi4py, which loads MPI privately and calls the `_c` functions wherever it finds them.
pub fn sees_python(stack: &Stack) {
    let job = stack.job(3, stack.tool("python").to_str().unwrap());
    let job = job.args([source("traffic.py")]).profiled().run();
    assert_eq!(job.stdout, "all arrived\n");
    let report = job.report();
    for (name, calls, bytes) in [("Allreduce", 15, 480), ("Allgatherv", 3, 48), ("Gatherv", 3, 48)]
    {
        let region = report.region(&[&format!("MPI_{name}")]);
        assert_eq!([&region["calls"]["sum"], &region["bytes"]["sum"]], [calls, bytes], "{name}");
    }
    assert_eq!(report["finished"], true);
}

/// `MPI_Abort` leaves every call of the rank that made it, in a run that has not finished.
pub fn survives_abort(stack: &Stack) {
    let program = stack.build("late.c");
    let job = stack.job(2, &program.path()).args(["abort"]).env("STAGELOG_INTERVAL", "1h");
    let job = job.profiled().start().wait();
    assert_eq!(job.status.code(), Some(9), "{}", job.stderr);
    let report = job.report();
    assert_eq!(report["finished"], false);
    assert_eq!(report.region(&["MPI_Allreduce"])["calls"]["max"], 40);
    assert_eq!(report.region(&["MPI_Abort"])["calls"]["sum"], 1);
}
