//! Findings on placement, hosts, threads and files.

use stagelog::summary::Summary;
use stagelog_layer::snapshot::Placement;

use crate::runs::{SECOND, Tree, assert_says, on_hosts, summary};

fn placed(cpus: impl IntoIterator<Item = u32>, queued_seconds: u64) -> Tree {
    let cpus: Vec<u32> = cpus.into_iter().collect();
    let mut numa_nodes: Vec<u32> = cpus.iter().map(|cpu| cpu / 4).collect();
    numa_nodes.dedup();
    let placement =
        Placement { cpus, numa_nodes, host_cpus: 8, queued_nanos: Some(queued_seconds * SECOND) };
    Tree::new(0.0).main("solve", 1, 10.0).with(|snapshot| snapshot.placement = Some(placement))
}

fn kinds(summary: &Summary) -> Vec<(&str, &[u32])> {
    summary.findings.iter().map(|finding| (finding.kind.as_str(), &finding.ranks[..])).collect()
}

#[test]
fn well_placed_ranks_get_no_finding() {
    assert_eq!(
        kinds(&summary(&[placed([0], 0), placed([1], 0), placed(4..8, 0), placed(4..8, 0)])),
        []
    );
    assert_eq!(kinds(&on_hosts(&[placed(0..8, 0), placed(0..8, 0)], |rank| rank)), []);
}

#[test]
fn ranks_that_share_cores_are_found_on_their_own_host() {
    let trees = [placed([0], 5), placed([0], 5), placed([1], 0), placed([0], 0), placed([1], 2)];
    let summary = on_hosts(&trees, |rank| rank / 3);
    assert_eq!(kinds(&summary), [("shared-cores", &[0, 1][..]), ("descheduled", &[4])]);
    assert_says(&summary, "Ranks 0-1 (node0) share 1 CPU, and waited for one 50% of their time.");
}

#[test]
fn ranks_that_roam_are_found() {
    let roaming = placed(0..8, 0).counting(&["cpu-migrations"]).counts("", &[500.0]);
    let summary = summary(&[placed(0..8, 0), roaming]);
    assert_eq!(kinds(&summary), [("unbound", &[0, 1][..]), ("migrations", &[1])]);
    assert_says(&summary, "may run across 2 NUMA nodes");
    assert_says(&summary, "Rank 1 (node0) moved between CPUs 50 times a second");
}

#[test]
fn a_host_is_slow_only_if_all_its_ranks_are() {
    let rank = |work: f64| Tree::new(0.0).main("solve", 9, work).main("?sum", 9, 14.0 - work);
    let slow = on_hosts(&[10.0, 10.0, 14.0, 13.0, 10.0, 10.0].map(rank), |rank| rank / 2);
    assert_eq!(kinds(&slow), [("slow-host", &[2, 3][..])]);
    assert_says(
        &slow,
        "Host node1 is slow as a whole: every rank there computes longer, 13.5 s against 10.0 s",
    );
    assert_eq!(
        kinds(&on_hosts(&[10.0, 10.0, 14.0, 10.0, 10.0, 10.0].map(rank), |rank| rank / 2)),
        []
    );
}

#[test]
fn uneven_threads_and_costly_files_are_found_in_order_of_cost() {
    let tree = Tree::new(0.0).main("#step", 1, 6.0).main("#step/>write", 100, 4.0).workers(
        "#step/task",
        8,
        12.0,
    );
    let summary = summary(&[tree.set_on(true, "#step/task", |row| {
        (row.threads, row.busiest_thread_nanos) = (4, 6 * SECOND)
    })]);
    assert_eq!(kinds(&summary), [("io", &[][..]), ("threads", &[])]);
    assert_says(
        &summary,
        "File I/O takes 40% of the run. The longest is step/write, with 100 calls of 40.0 ms",
    );
    assert_says(
        &summary,
        "Threads are uneven in step/task: the busiest of 4 takes 6.00 s, against a mean of 3.00 s",
    );
}
