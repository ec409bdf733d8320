//! Cactus's reports.

use std::fs;

use super::*;
use crate::support::{Folder, assert_has};

const EVOLVE: &str = "[0012] WaveToy: WaveToy_Evolve in CCTK_EVOL";
const ROUTINE: &str = "Evolve the scalar field | second order";
const PER_RANK: &str = "cactus-schedule/TimerReport.000001.txt";

fn iterations(summary: &Summary) -> Vec<u64> {
    let history = &summary.source.as_ref().unwrap().history;
    history.iter().map(|report| report.table.iteration.unwrap()).collect()
}

#[test]
fn standard_output_gives_the_last_table_of_each_kind_and_a_history() {
    let log = file("cactus-top/wave.out");
    let (timer, routine) = (event(&log, "CCTK_EVOL", EVOLVE), event(&log, "CCTK_EVOL", ROUTINE));
    assert_eq!(
        (timer.seconds.min, timer.seconds.max, timer.percent),
        (Some(18.0), Some(21.0), Some(78.0))
    );
    assert_eq!((routine.seconds.mean, routine.seconds.max), (Some(18.0), None));
    assert_eq!(event(&log, "CCTK_STARTUP", "Startup routine (IOUtil)").seconds.mean, Some(0.5));
    assert_eq!(
        (log.ranks, &*log.job, region(&log, &["CCTK_EVOL"]).seconds.mean),
        (2, "wave", Some(21.0))
    );
    assert_eq!(iterations(&log), [100, 200, 300]);

    let first = import::files(&[path("cactus-top/wave.out")], Some(1)).unwrap();
    assert_eq!((first.seconds.mean, first.events.len()), (Some(9.0), 4));
    let old = file("cactus-top/old.out");
    assert_eq!(event(&old, "CCTK_EVOL", EVOLVE).seconds.mean, Some(4.0));
    let two_runs = read(text_of("cactus-top/wave.out") + &text_of("cactus-text-tree/tree.out"));
    assert_eq!(two_runs.source.unwrap().tables.len(), 1);
}

#[test]
fn the_forms_of_all_timers_agree() {
    let text = file("cactus-alltimers/AllTimers.txt");
    assert_eq!(event(&text, "CCTK_EVOL", EVOLVE).seconds.max, Some(14.0));
    assert_eq!((text.split.wait.mean, iterations(&text)), (Some(1.0), vec![100, 200]));
    for form in [".csv", "-nested-quotes.csv", ".tsv", "Readable.txt", ".it0000000200.txt"] {
        assert_eq!(
            figures(&file(&format!("cactus-alltimers/AllTimers{form}"))),
            figures(&text),
            "{form}"
        );
    }
    let saved = text_of("cactus-alltimers/AllTimers.csv").replace("\n200,", "\n200.0,");
    assert_eq!(figures(&read(&saved)), figures(&text));
    assert_has(&warnings(&read(saved.replace("200.0,", "#REF!,"))), &["Left out", "line 4"]);
    let one_rank = file("cactus-alltimers/AllTimers.000000.txt");
    assert_eq!(event(&one_rank, "CCTK_EVOL", EVOLVE).seconds.mean, Some(13.0));
}

#[test]
fn a_long_history_is_thinned_and_keeps_its_ends() {
    let rows: String = (0..3000).map(|step| format!("{step}\t0\t{}\n", step + 1)).collect();
    let log = read("# Column 1 iteration\n# Column 3 CCTK total time\n".to_owned() + &rows);
    let kept = iterations(&log);
    assert!((100..=257).contains(&kept.len()) && kept[0] == 0 && kept.last() == Some(&2999));
}

#[test]
fn a_text_tree_nests_and_gives_maxima() {
    let log = file("cactus-text-tree/tree.out");
    let level = region(&log, &["Evolve", "CallEvol", "level 2"]);
    assert_eq!(
        (level.seconds.mean, level.seconds.max, level.seconds.min),
        (Some(120.0), Some(150.0), None)
    );
    assert_eq!(region(&log, &["Evolve", "CallEvol"]).self_seconds.mean, Some(10.0));
    assert_eq!((log.split.wait.mean, log.regions.len()), (Some(50.0), 6));
}

#[test]
fn xml_trees_merge_by_path() {
    let log = import::files(&import::in_folder(&path("cactus-xml-tree")), None).unwrap();
    let work = region(&log, &["main", "Evolve", "RHS<4>"]).seconds;
    assert_eq!((log.ranks, work.min, work.max, work.max_rank), (2, Some(5.0), Some(8.5), Some(1)));
    assert_eq!((log.split.wait.min, log.split.wait.max), (Some(0.5), Some(4.0)));
    assert_has(&file("cactus-xml-tree/timertree.1.xml").notes.join(" "), &["rank 1 alone"]);
}

/// Ranks 5 and 52 of 64 work 1.5 s longer, and the others spend that in the sync.
fn wide_run() -> Folder {
    let folder = Folder::new();
    for rank in 0..64 {
        let mut text = text_of(PER_RANK);
        if [5, 52].contains(&rank) {
            text = text
                .replace("|         12.00000000", "| 13.90000000")
                .replace("zones                    |          2.0", "zones | 0.1");
        }
        fs::write(folder.path(&format!("TimerReport.{rank:06}.txt")), text).unwrap();
    }
    folder
}

#[test]
fn a_folder_of_ranks_gives_the_spread_the_odd_ranks_and_the_syncs() {
    let folder = wide_run();
    let json = folder.json("report .");
    assert_eq!(
        (&json["ranks"], &json["findings"][0]["ranks"]),
        (&64.into(), &serde_json::json!([5, 52]))
    );
    assert_eq!(
        (&json["split"]["wait"]["min"], &json["split"]["wait"]["max"]),
        (&0.1.into(), &2.into())
    );
    assert_eq!(json["source"]["history"][0]["seconds"]["mean"], 9);
    folder
        .assert_says("report .", &["ranks 5, 52 spent up to 13.9 s", "Barriers and syncs: 1.94 s"]);
    let listed = folder.json("report TimerReport.000000.txt TimerReport.000001.txt");
    assert_eq!((&listed["ranks"], listed["findings"].as_array().unwrap().len()), (&2.into(), 0));
}

#[test]
fn a_killed_run_is_read_at_the_last_report_that_all_ranks_have() {
    let (folder, text) = (wide_run(), text_of(PER_RANK));
    fs::write(folder.path("TimerReport.000003.txt"), &text[..text.len() * 3 / 4]).unwrap();
    fs::write(folder.path("TimerReport.000004.txt"), "").unwrap();
    fs::remove_file(folder.path("TimerReport.000009.txt")).unwrap();
    let json = folder.json("report .");
    assert_eq!((&json["seconds"]["max"], &json["seconds"]["min"]), (&9.into(), &9.into()));
    assert_eq!(json["missing_ranks"], serde_json::json!([4, 9]));
    folder.assert_says(
        "report .",
        &["only 62 ranks of 64", "iteration 100 is the last that all have"],
    );
}

#[test]
fn a_file_that_is_cut_inside_a_legend_says_so() {
    let csv = text_of("cactus-alltimers/AllTimers.csv");
    let cut = &csv[..csv.find("main/Evolve").unwrap()];
    assert!(warnings(&read(cut)).contains("cut short before any figure: line 3"));
    assert!(why_not(csv.lines().next().unwrap()).contains("cut short"));
    assert!(!warnings(&read(&csv)).contains("cut short"));

    let text = text_of("cactus-alltimers/AllTimers.txt");
    let legend: String = text.split_inclusive('\n').take_while(|l| l.starts_with('#')).collect();
    assert!(warnings(&read(text + &legend)).contains("cut short before any figure"));
}

#[test]
fn all_timers_cut_within_its_last_lines_has_no_wrong_figure_and_is_not_finished() {
    for name in ["AllTimers.txt", "AllTimers.csv", "AllTimers.000000.txt", "AllTimersReadable.txt"]
    {
        let text = text_of(&format!("cactus-alltimers/{name}"));
        let (text, whole) = (text.trim_end(), read(&text));
        // Past the iteration, which could be any program's output.
        for end in text.rfind('\n').unwrap() + 6..=text.len() {
            let cut = read(&text[..end]);
            assert!(!cut.finished && warnings(&cut).contains("cut short"), "{name} at {end}");
            let label = |log: &Summary| log.source.as_ref().unwrap().tables[0].iteration;
            for row in cut.events.iter().filter(|_| label(&cut) == label(&whole)) {
                assert_eq!(row.measures.seconds, event(&whole, &row.stage, &row.name).seconds);
            }
        }
    }
    let readable = text_of("cactus-alltimers/AllTimersReadable.txt");
    assert!(!read(&readable[..readable.find("200 1\t1").unwrap()]).finished);
    let mailed = read(format!("{readable}Thanks\n"));
    assert!(mailed.finished && !warnings(&mailed).contains("damaged"));
}

#[test]
fn a_tsv_file_may_have_lost_its_tabs() {
    let tsv = text_of("cactus-alltimers/AllTimers.tsv");
    for spaces in [" ", "    "] {
        assert_eq!(figures(&read(tsv.replace('\t', spaces))), figures(&read(&tsv)));
    }
}

#[test]
fn a_rank_whose_tree_is_cut_short_is_missing_rather_than_idle() {
    let folder = Folder::new();
    let texts = [0, 1].map(|rank| text_of(&format!("cactus-xml-tree/timertree.{rank}.xml")));
    let paths = [0, 1].map(|rank| folder.path(&format!("timertree.{rank}.xml")));
    fs::write(&paths[0], &texts[0]).unwrap();
    fs::write(&paths[1], &texts[1][..texts[1].len() / 2]).unwrap();
    let run = import::files(&paths, None).unwrap();
    assert_eq!((&run.missing_ranks[..], run.finished, run.findings.len()), (&[1][..], false, 0));
    let seconds =
        |log: &Summary| Vec::from_iter(log.regions.iter().map(|r| r.measures.seconds.mean));
    assert_eq!(seconds(&run), seconds(&read(&texts[0])));
}

#[test]
fn a_last_report_that_has_lost_most_of_its_figures_is_named() {
    let text = text_of("cactus-alltimers/AllTimers.txt");
    let log = read(format!("{text}300 1.5{}\n", " ****".repeat(9)));
    assert!(!log.finished);
    assert_has(&warnings(&log), &["Left out", &format!("line {}.", text.lines().count() + 1)]);
}
