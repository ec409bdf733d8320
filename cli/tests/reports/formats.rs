//! CSV, folded stacks, Perfetto's traces and the size of the HTML page.

use std::collections::HashMap;

use serde_json::{Value, json};
use stagelog::snapshot::{Span, Trace};

use crate::runs::*;
use crate::support::*;

pub fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn csv_has_every_row_of_the_json_with_its_figures() {
    let counted = solver(5.0).counting(&["page-faults"]).counts("#flow/solve", &[9.0]);
    let folder = Folder::new().with("a", &[solver(2.0), counted]);
    let (rows, report) =
        (csv_rows(&folder.printed("report --format csv a")), folder.json("report a"));
    for table in ["stages", "regions", "events", "by_rank"] {
        let count = rows.iter().filter(|row| row["table"] == table).count();
        assert_eq!(count, report[table].as_array().unwrap().len(), "{table}");
    }
    let solve = rows.iter().find(|row| row["path"] == "flow/solve").unwrap();
    let columns = [
        "calls.sum",
        "self_seconds.mean",
        "self_seconds.max_rank",
        "counters.page-faults.sum",
        "stage",
    ];
    assert_eq!(columns.map(|column| &*solve[column]), ["16", "3.5", "1", "9", ""]);
    assert_eq!(
        csv_rows(&folder.printed("report --format csv --region sum a"))[1]["seconds"],
        "1.0"
    );
}

#[test]
fn folded_stacks_add_up_to_the_wall_time() {
    let folder =
        Folder::new().with("a", &[solver(2.0), solver(5.0).workers("#flow/level 2", 1, 3.0)]);
    let stacks = "main 1000000\nflow 1000000\nflow;solve 3500000\nflow;solve;sum 2500000\n\
                  move;solve 2000000\n(workers);flow;level_2 1500000\n";
    assert_eq!(folder.printed("report --format folded a"), stacks);
}

#[test]
fn a_trace_has_a_process_a_rank_and_spans_that_nest_on_each_track() {
    let folded = Span { folded_calls: 40, ..span(0, 1, 6) };
    let spans = vec![span(1, 0, 7), Span { flops: 5, ..span(2, 1, 4) }, span(3, 3, 6), folded];
    let traces = [
        Trace { shared: true, call: 1, spans },
        Trace { shared: true, call: 1, spans: vec![span(4, 7, 9)] },
    ];
    let folder = Folder::new();
    (0..2).for_each(|rank| folder.store("a", (rank, 2), &[solver(2.0)], &traces, true));
    let trace: Value = serde_json::from_str(&folder.printed("report --format perfetto a")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let name_of = |what: &str, id: &str, event: &Value| {
        &events.iter().find(|about| about["name"] == what && about[id] == event[id]).unwrap()["args"]
            ["name"]
    };
    let on_last = |event: &&Value| {
        event["ph"] == "X" && name_of("process_name", "pid", event) == "rank 1 (node0)"
    };
    let brief = |e: &Value| {
        json!([e["name"], e["ts"], e["dur"], name_of("thread_name", "tid", e), e["args"]])
    };
    let expected = [
        json!(["flow", 0.0, 7e6, "main", null]),
        json!(["(folded calls)", 1e6, 5e6, "folded calls", {"calls": 40}]),
        json!(["solve", 1e6, 3e6, "main", {"flops": 5}]),
        json!(["sum", 3e6, 3e6, "main, overlapping", null]),
        json!(["move", 7e6, 2e6, "main", null]),
    ];
    assert_eq!(events.iter().filter(on_last).map(brief).collect::<Vec<_>>(), expected);
    assert!(!folder.printed("report --format perfetto --rank 0 a").contains("rank 1"));
}

#[test]
fn the_page_stays_under_2_mb_at_1024_ranks_and_thousands_of_regions() {
    let name = |index: u32| format!("{}_{index}", "a_long_name".repeat(12));
    let folder = Folder::new();
    for rank in 0..1024 {
        let path = |index| format!("#{}/{}", name(index % 9), name(index));
        let tree = (0..22).fold(Tree::new(0.0), |tree, index| {
            tree.main(&path(index), 9, f64::from(rank % 7 + 1))
        });
        let tree = (0..3)
            .map(|own| path(100 + rank * 3 + own))
            .fold(tree, |t, own| t.main(&own, 1, 0.1).workers(&own, 1, 0.1));
        let ticks = if rank == 0 { 200 } else { 1 };
        let later =
            |tree: &Tree| Some((0..9).fold(tree.clone(), |t, index| t.main(&path(index), 1, 1.2)));
        let trees: Vec<Tree> = std::iter::successors(Some(tree), later).take(ticks).collect();
        folder.store("a", (rank, 1024), &trees, &[], true);
    }
    let page = folder.printed("report --format html a");
    assert!(page.len() < 2_000_000, "{} bytes", page.len());
    for part in
        ["id=\"flame\"", "id=\"ranks\"", "id=\"workers\"", "Over time", "smaller rows are left out"]
    {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn perfetto_warns_of_spans_that_damage_has_cost() {
    let folder = Folder::new().with("run", &[solver(1.0), solver(1.0)]);
    let file = folder.path("run/rank-00001.stagelog");
    let bytes = std::fs::read(&file).unwrap();
    std::fs::write(file, [&bytes[..], &[7; 40]].concat()).unwrap();
    let output = folder.command("report --format perfetto run").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("spans of rank 1 are left out"));
}
