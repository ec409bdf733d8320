//! The text views: flat, one region, one rank, a window of time, and colour.

use serde_json::json;
use stagelog::snapshot::Meter;

use crate::runs::*;
use crate::support::*;

#[test]
fn the_flat_table_has_petscs_figures() {
    let folder = Folder::new().with("a", &[solver(2.0), solver(5.0)]);
    let rows = [
        "flow 4 1.0 7.00 s 1.0 0 7.00 s 70.0 100.0 1.71",
        "solve 8 1.0 6.00 s 1.0 0 6.00 s 60.0 85.7 100.0 2.00",
        "sum 8 1.0 4.00 s 4.0 0 2.50 s 25.0 35.7 move",
    ];
    folder.assert_says("report --flat a", &[&rows.join(" ")]);
    assert_in_manual("report.md", &folder.printed("report --flat a"), "Stage and event", "%T is");
}

#[test]
fn a_region_is_found_by_name_or_path_whatever_order_ranks_made_it_in() {
    let backwards = Tree::new(0.0).main("#move/solve", 1, 3.0).main("#flow/solve", 1, 1.0);
    let recursive = Tree::new(0.0).main("solve", 1, 1.0).main("solve/solve", 5, 1.0);
    let folder = Folder::new().with("a", &[solver(2.0), backwards, recursive]);
    let column = |pattern: &str, field: &str| {
        let region = folder.json(&format!("report a --region {pattern}"));
        json!([0, 1, 2].map(|rank| &region["by_rank"][rank][field]))
    };
    assert_eq!(column("solve", "seconds"), json!([8.0, 4.0, 2.0]));
    assert_eq!(column("solve", "calls"), json!([10, 2, 1]));
    assert_eq!(column("flow/solve", "seconds"), json!([6.0, 1.0, 0.0]));
    assert_eq!(column("flow/solve", "wait_seconds"), json!([4.0, 0.0, 0.0]));
    assert_eq!(column("/solve", "seconds"), json!([0.0, 0.0, 2.0]));
    folder.assert_refuses("report a --region Solv", "it has flow/solve");
    folder.assert_refuses("report a --region olve", "no region");
}

#[test]
fn a_region_on_4096_ranks_fits_a_screen_and_names_the_odd_ones() {
    let seconds = |rank: u32| match rank {
        77 => 5.0,
        2000..2004 => 0.5,
        _ => 2.0 + f64::from(rank % 10) / 50.0,
    };
    let trees: Vec<Tree> =
        (0..4096).map(|rank| Tree::new(0.0).main("work", 1, seconds(rank))).collect();
    let text = Folder::new().with("a", &trees).printed("report --region work a");
    assert!(text.lines().count() < 40, "{text}");
    let odd = [
        "Far above the median: rank 77, on node19.",
        "Far below the median: ranks 2000-2003, on node500.",
    ];
    assert_has(&text, &odd);
    assert_in_manual("report.md", &text, "Region:", "\0");
    assert_has(
        &text,
        &["500 ms 4 # 2000-2003", "5.00 s 1 # 77", "77 on node19 1 5.00 s 5.00 s 2.40"],
    );
}

#[test]
fn one_rank_alone_has_its_own_figures_and_lacks_nothing() {
    let folder = Folder::new().with("a", &[solver(2.0), solver(5.0)]);
    let text = folder.printed("report --rank 1 a");
    assert_has(&text, &["Only rank 1 of 2 ranks, on node0", "sum [wait] 10.0 10.0 8 1.00 s"]);
    assert!(!text.contains("INCOMPLETE") && !text.contains("on rank"), "{text}");
    folder.assert_refuses("report --rank 2 a", "there is no rank 2");
}

/// After `ticks` intervals of 10 s: 30 s of `early` at 100 W, and then `late` at 200 W.
fn two_phases(ticks: u64) -> Tree {
    let (early, late) = (ticks.min(3), ticks.saturating_sub(3));
    let joules = [early as f64 * 1000.0, late as f64 * 2000.0];
    let all = joules[0] + joules[1];
    (Tree::new(0.001).main("#early", early, early as f64 * 10.0))
        .main("#late", late, late as f64 * 10.0)
        .set("#early", |row| {
            (row.joules, row.shared_seconds) = (Some(joules[0]), Some(early as f64 * 10.0))
        })
        .set("#late", |row| {
            (row.joules, row.shared_seconds) = (Some(joules[1]), Some(late as f64 * 10.0))
        })
        .set("", |row| {
            (row.joules, row.shared_seconds) = (Some(all), Some((early + late) as f64 * 10.0))
        })
        .counting(&["page-faults"])
        .counts("#late", &[late as f64 * 7.0])
        .with(|s| {
            s.meters = vec![Meter { name: "package-0".into(), advance: all, ..Meter::default() }]
        })
}

#[test]
fn a_window_is_the_difference_of_the_snapshots_around_it() {
    let folder = Folder::new();
    folder.store("a", (0, 1), &(0..=8).map(two_phases).collect::<Vec<_>>(), &[], true);
    let report = folder.json("report a --from 25s --to 50");
    assert_near(report["part"]["from_seconds"]["mean"].clone(), 20.001);
    assert_near(report["seconds"]["mean"].clone(), 30.0);
    let late = entry(&report["stages"], "name", "late");
    assert_eq!(
        json!([late["calls"]["sum"], late["counters"]["page-faults"]["sum"]]),
        json!([2, 14])
    );
    assert_near(late["watts"].clone(), 200.0);
    assert_near(report["energy"]["joules"].clone(), 5000.0);
    folder.assert_says(
        "report a --from 25s --to 50",
        &["between the snapshots at 20.0 s and 50.0 s"],
    );

    assert!(!folder.printed("report a --last 20s").contains("early"));
    assert_near(folder.json("report a --to 1s")["seconds"]["mean"].clone(), 10.001);
    assert_near(folder.json("report a --from 79.9s")["seconds"]["mean"].clone(), 10.0);
    folder.assert_refuses("report a --from 2m", "after the run's end, at 80.0 s");
    folder.assert_refuses("report a --from 2m --to 1m", "the window is empty");
}

#[test]
fn ranks_with_thinner_history_get_the_same_window() {
    let folder = Folder::new();
    for (rank, stride) in [(0, 1), (1, 4)] {
        let trees: Vec<Tree> = (0..=12).step_by(stride).map(two_phases).collect();
        folder.store("a", (rank, 2), &trees, &[], true);
    }
    let seconds = &folder.json("report a --from 60s --to 70s")["seconds"];
    assert_eq!(json!([seconds["min"], seconds["max"]]), json!([40, 40]));
}

#[test]
fn a_ranks_peak_is_the_highest_of_its_stages() {
    let peaks = |outside: u64| {
        let tree = solver(2.0).set("", |row| row.peak_bytes = Some(outside));
        let report = Folder::new()
            .with("a", &[tree.set("#flow", |row| row.peak_bytes = Some(900))])
            .json("report a");
        let peak = |stage| entry(&report["stages"], "name", stage)["peak_bytes"]["max"].clone();
        json!([peak("main"), peak("flow"), report["by_rank"][0]["peak_bytes"]])
    };
    assert_eq!(peaks(300), json!([300, 900, 900]));
    assert_eq!(peaks(1000), json!([1000, 900, 1000]));
}

#[test]
fn colour_is_for_terminals_and_changes_no_text() {
    let folder = Folder::new().with("a", &[solver(2.0)]);
    let on_terminal = |no_color: &str| {
        let mut script = std::process::Command::new("script");
        script.args(["-qec", "\"$STAGELOG\" report a", "/dev/null"]).current_dir(folder.path(""));
        script.env("STAGELOG", env!("CARGO_BIN_EXE_stagelog")).env("SHELL", "/bin/sh");
        script.env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        printed(script.env("TERM", "xterm").env("NO_COLOR", no_color)).replace('\r', "")
    };
    let (plain, coloured) = (folder.printed("report a"), on_terminal(""));
    assert!(!plain.contains('\x1b') && coloured.contains('\x1b'));
    assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), plain);
    assert_eq!(on_terminal("1"), plain);
}

#[test]
fn of_two_ranks_the_slower_is_named() {
    let ranks = |slower| [1.0, slower].map(|seconds| Tree::new(1.0).main("solve", 1, seconds));
    let folder = Folder::new().with("uneven", &ranks(3.0)).with("even", &ranks(1.1));
    folder
        .assert_says("report --region solve uneven", &["Rank 1 takes 2.00 s longer than rank 0."]);
    folder.assert_says("report --region solve even", &["none stands apart"]);
}
