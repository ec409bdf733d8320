//! Runs that go on, hang or have died, in `report` and `list`.

use std::time::UNIX_EPOCH;

use serde_json::json;
use stagelog::snapshot::Open;

use crate::runs::*;
use crate::support::*;

/// A rank that wrote `age` seconds ago, and had then been `depth` regions deep for 300 s.
fn stuck(depth: u32, age: u64) -> [Tree; 1] {
    let written = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64 - age * SECOND;
    [solver(2.0).main("", 0, 400.0).with(|snapshot| {
        snapshot.open = (1..=depth).map(|region| Open { region, nanos: 300 * SECOND }).collect();
        (snapshot.unix_nanos, snapshot.last_end_unix_nanos) = (written, written - 300 * SECOND);
    })]
}

#[test]
fn the_rank_that_a_hung_job_waits_for_stands_out_even_outside_any_span() {
    let folder = Folder::new();
    for rank in 0..64 {
        folder.store("a", (rank, 64), &stuck(if rank == 9 { 0 } else { 3 }, 0), &[], false);
    }
    let places = "rank 9 (node2): outside any region for 300 s \
                  ranks 0-8, 10-63: waiting in flow > solve > sum, open for 300 s \
                  No region has ended for 300 s. All are waiting but rank 9 (node2): look there.";
    folder.assert_says("report a", &["the run did not finish yet (running", places]);
}

#[test]
fn a_run_is_dead_once_it_misses_its_writes_and_a_lone_silent_rank_is_named() {
    let folder = Folder::new();
    for (run, ages) in [("dead", [3600, 3600]), ("limping", [0, 3600])] {
        (0..2).for_each(|rank| {
            folder.store(run, (rank, 2), &stuck(3, ages[rank as usize]), &[], false)
        });
    }
    folder.assert_says("report dead", &["UNFINISHED: the run did not finish (killed"]);
    folder.assert_says("report limping", &["(running, or", "Writes from rank 1 stopped"]);
    assert_eq!(folder.printed("report --watch dead"), folder.printed("report dead"));
}

#[test]
fn an_early_window_does_not_make_a_live_run_look_dead() {
    let folder = Folder::new();
    let [now] = stuck(3, 0);
    folder.store("a", (0, 1), &[solver(2.0), now], &[], false);
    assert!(!folder.printed("report --to 10s a").contains("UNFINISHED"));
    folder.assert_says("report --from 10s a", &["(running, or"]);
}

#[test]
fn the_list_gives_each_runs_state_and_size() {
    let folder = Folder::new().with("done", &[solver(2.0), solver(3.0)]);
    folder.store("partial", (0, 2), &[solver(2.0)], &[], true);
    folder.store("live", (0, 1), &stuck(1, 0), &[], false);
    folder.store("dead", (0, 1), &stuck(1, 3600), &[], false);
    folder.printed("pack done");
    std::fs::write(folder.path("junk.stagepack"), "hello").unwrap();
    std::fs::create_dir(folder.path("empty")).unwrap();

    let list = folder.json("list .");
    let names = ["done", "done.stagepack", "partial", "live", "dead", "junk.stagepack"];
    let states = ["finished", "finished", "incomplete", "running", "stopped", "unreadable"];
    assert_eq!(json!(names.map(|name| &entry(&list, "name", name)["state"])), json!(states));
    assert_eq!(list.as_array().unwrap().len(), names.len());
    let file = folder.path("partial/rank-00000.stagelog").metadata().unwrap();
    assert_eq!(entry(&list, "name", "partial")["bytes"], file.len());
    folder.assert_says(
        "list .",
        &["partial incomplete 1 of 2 2027-01-15 08:00 10.0 s", "not a stagelog file"],
    );
    folder.assert_says("list done", &["done finished 2"]);
    folder.assert_says("list empty", &["No runs in empty."]);
}
