//! PETSc's five forms.

use stagelog::summary::{Spread, column, counter};

use super::*;
use crate::support::assert_has;

const STAGE: &str = "Solve, twice";
const UNEVEN: &str = "Source term, part 2";
const TAIL: &str =
    "1.0000e+00 1.0 0.00e+00 0.0 0.0e+00 0.0e+00 0.0e+00  0  0  0  0  0   0  0  0  0  0     0";

#[test]
fn a_text_table_gives_what_it_prints_and_no_more() {
    let log = file("petsc-text/gpu.txt");
    let norm = event(&log, "main", "VecNorm");
    let seconds = Spread { max: Some(62.261), min: Some(62.261 / 129.9), ..Spread::default() };
    assert_eq!(
        (norm.seconds, norm.self_seconds, norm.percent),
        (seconds, Spread::default(), Some(11.0))
    );
    assert!(log.ranks == 2 && log.finished && !log.has_tree() && log.events.len() == 5);

    let solve = event(&log, "main", "KSPSolve");
    assert_eq!(solve.column("stage_reduction_percent"), Some(96.0));
    assert_eq!(solve.column(column::GPU_FLOP_RATE), Some(11730e6));
    assert_eq!(solve.counters[counter::TO_GPU[1]].mean, Some(6.4e9));
    for name in ["MatMult", "VecSet"] {
        let unknown = event(&log, "main", name);
        assert_eq!((unknown.seconds, unknown.flops_per_second), (Spread::default(), None));
        assert_eq!(unknown.columns[column::GPU_FLOP_RATE], None);
    }
    assert_eq!(event(&log, "main", "MatMult").calls.max, Some(340.0));
}

#[test]
fn explains_the_percentage_the_wait_and_its_cause() {
    for name in ["petsc-text/gpu.txt", "petsc-text/excerpt.txt"] {
        let log = file(name);
        let notes = log.notes.join(" ");
        assert_has(
            &notes,
            &["Events overlap", "took 62.3 s", "would be 22%", "mean is lower: 11%"],
        );
        let [finding] = &log.findings[..] else { panic!("{:?}", log.findings) };
        assert_has(&finding.message, &["VecNorm is most likely waiting", "the uneven PCApply"]);
        assert!(finding.kind == "imbalance" && finding.ranks.is_empty());
    }
    let by_rank = file("petsc-csv/solve.csv.gz");
    assert_eq!(by_rank.findings[0].ranks, [1]);
    assert_has(&by_rank.findings[0].message, &[UNEVEN]);
}

#[test]
fn the_formats_of_one_run_agree() {
    let text = file("petsc-text/solve.txt");
    assert_agree(&text, &file("petsc-csv/solve.csv.gz"));
    assert_agree(&text, &file("petsc-python/solve.py.gz"));
    assert_near(event(&text, STAGE, UNEVEN).seconds.max, 1.8, 0.01);

    let (xml, flame) = (file("petsc-xml/solve.xml"), file("petsc-flame/solve.flamegraph"));
    for path in [&[UNEVEN][..], &["VecNorm"], &["KSPSolve", "VecTDot"]] {
        let own = region(&xml, path).self_seconds;
        assert_near(region(&flame, path).self_seconds.mean, own.max.or(own.mean).unwrap(), 0.02);
    }
    let uneven = region(&xml, &[UNEVEN]);
    assert_eq!((uneven.seconds.max_rank, uneven.calls.mean), (Some(1), Some(2.0)));
}

#[test]
fn csv_has_commas_in_names_and_ragged_rows() {
    let log = file("petsc-csv/errors.csv");
    assert_eq!(event(&log, "main", "ConvEst Error").seconds.max_rank, Some(1));
    assert_eq!(event(&log, "main", "Level, 2").flops.sum, Some(2e6));
    assert_eq!((log.events.len(), log.seconds.mean), (2, Some(4.0)));

    let text = text_of("petsc-csv/errors.csv");
    assert_eq!(figures(&read(text.replace(",summary,", ", summary ,"))), figures(&log));
    let cut = read(&text[..text.rfind("Main Stage,ConvEst").unwrap()]);
    assert_has(&warnings(&cut), &["cut short"]);
    assert_eq!(event(&cut, "main", "ConvEst Error").seconds.min, Some(0.5));
    let two_ways = text.clone()
        + "Main Stage,Level,summary,0,1,4.,0.,0.,0.,0.\nMain Stage,Level, 3,0,1,4.,0.,0.,0.,0.\n";
    assert_has(&why_not(two_ways), &["line 11 can be read two ways"]);
}

#[test]
fn python_is_parsed_and_its_other_lines_are_named() {
    let log = file("petsc-python/small.txt");
    assert_eq!(event(&log, "main", "MatMult").percent, Some(25.0));
    assert_has(&warnings(&log), &["Passed over", "line 7"]);
}

#[test]
fn xml_has_percentages_relative_calls_and_unescaped_names() {
    let log = file("petsc-xml/unescaped.xml");
    let (solve, norm) = (region(&log, &["Solve<double> & co"]), event(&log, "main", "VecNorm"));
    assert_eq!((solve.seconds.mean, solve.seconds.max), (Some(9.0), None));
    assert_eq!((solve.self_seconds.mean, solve.calls.mean), (Some(4.0), Some(1.0)));
    assert_eq!(
        (norm.seconds.max, norm.seconds.max_rank, norm.calls.mean),
        (Some(8.0), Some(3), Some(13.0))
    );
    let broken =
        text_of("petsc-xml/unescaped.xml").replace("<max>1.000000e+01</max>", "<max>1</min>");
    assert_has(&why_not(broken), &["line 9 is not well-formed"]);
}

#[test]
fn a_flame_graph_has_self_times_and_no_ranks() {
    let log = file("petsc-flame/rooted.out");
    assert_eq!(region(&log, &["Solve", "Mesh: level 2"]).self_seconds.mean, Some(0.003));
    assert_eq!((region(&log, &["Solve"]).seconds.mean, log.regions.len()), (Some(0.005), 3));
    assert!(report::json(&log).contains("\"ranks\": null"));
}

const GRAPH: &str = "Solve 1000\nSolve;Level 2 3000\nSolve;VecNorm 2000\nOutput 4000\n";

#[test]
fn job_output_beside_a_flame_graph_is_no_region_and_no_row_goes_in_silence() {
    let clean = read(GRAPH);
    assert_eq!((clean.seconds.mean, warnings(&clean)), (Some(0.01), String::new()));
    for (before, after, doubt) in [
        ("Starting\nJob ID 4711234\n", "Exit code 0\n", "lines 2, 7."),
        ("", "Done\nElapsed 12\n", "line 6."),
        ("", "Joe, Room 12\nBest wishes\n", "line 5."),
    ] {
        let log = read(format!("{before}{GRAPH}{after}"));
        assert_eq!((figures(&log), log.finished), (figures(&clean), true), "{before}{after}");
        assert_has(&warnings(&log), &["Left out, as a name and a number", doubt]);
    }
    let alone = read(format!("{GRAPH}Write the mesh 5000\n"));
    assert_eq!(region(&alone, &["Write the mesh"]).seconds.mean, Some(0.005));
    assert_has(&warnings(&alone), &["Counted, though", "line 5."]);
    for (at, line) in [("Solve;Vec", "Checkpoint at step 5000"), ("Solve 1", "step 1; its 120\nok")]
    {
        let log = read(GRAPH.replacen(at, &format!("{line}\n{at}"), 1));
        assert_eq!(figures(&log), figures(&clean), "{line}");
    }
    let interrupted = read(GRAPH.replace("Solve;Vec", "Warning from a rank\nSolve;Vec"));
    assert_eq!(figures(&interrupted), figures(&clean));
    assert_has(&warnings(&interrupted), &["Passed over", "line 3."]);
}

#[test]
fn flame_graphs_in_one_file_are_tables_of_their_own() {
    let second = "Mesh;DMCreateMat 500\nSolve 1000\nSolve;Level 2 6000\n";
    let without_mesh = second.split_once('\n').unwrap().1;
    let rooted = |text: &str| text.lines().map(|line| format!("Main Stage;{line}\n")).collect();
    for (first, between, last) in [
        (GRAPH.to_owned(), "The next run starts\n", second.to_owned()),
        (GRAPH.to_owned(), "", without_mesh.to_owned()),
        (rooted(GRAPH), "The next run starts\n", rooted(second)),
    ] {
        let both = format!("{first}{between}{last}");
        assert_eq!(figures(&read(&both)), figures(&read(&last)), "{both}");
        assert_has(&warnings(&read(&both)), &["The file has 2 tables"]);
        let picked = import::stream(both.as_bytes(), "", Some(1)).unwrap();
        assert_eq!(figures(&picked), figures(&read(&first)), "{both}");
    }
}

#[test]
fn a_flame_graph_cut_within_a_line_is_not_finished() {
    for text in [GRAPH.to_owned(), text_of("petsc-flame/rooted.out")] {
        let (start, end) = (text.find("Solve;").unwrap(), text.rfind(';').unwrap());
        let cuts = (start..end + 12).filter(|&cut| !text[..cut].ends_with('\n'));
        let logs = cuts.filter_map(|cut| import::stream(&text.as_bytes()[..cut], "", None).ok());
        let finished = Vec::from_iter(logs.map(|log| log.finished));
        assert!(finished.len() > 12 && !finished.contains(&true), "{finished:?}");
    }
}

#[test]
fn the_python_form_cut_before_its_first_row_says_so() {
    let text = text_of("petsc-python/small.txt");
    let (start, end) = (text.find("Stages").unwrap(), text.find("\"time\"").unwrap());
    for cut in start..end {
        assert_has(&why_not(&text[..cut]), &["cut short before its first figure"]);
    }
}

#[test]
fn a_count_fused_with_its_ratio_is_placed_by_width_or_refused() {
    let aligned = read(format!("VecSet            123400123.4 {TAIL}\n"));
    assert_eq!(event(&aligned, "main", "VecSet").calls.max, Some(123400.0));
    let squeezed = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
    let one_way = read(squeezed(format!("Level 1 120012.0 {TAIL}")));
    assert_eq!(event(&one_way, "main", "Level 1").calls.min, Some(100.0));
    let two_ways = format!("hello\n{}\n", squeezed(format!("VecSet 123400123.4 {TAIL}")));
    assert_has(&why_not(two_ways), &["line 2 can be read two ways"]);
}

#[test]
fn namesakes_stay_apart() {
    let log = read(format!("VecSet 1 1.0 {TAIL}\nVecSet 2 1.0 {TAIL}\n"));
    assert_eq!(event(&log, "main", "VecSet (2)").calls.max, Some(2.0));
}

#[test]
fn an_xml_name_may_hold_any_mark() {
    let text = text_of("petsc-xml/unescaped.xml");
    for name in ["r<tol check", "a<!--b", "it's <\"x", "a</b"] {
        let log = read(text.replace("Solve<double> & co", name));
        assert_eq!(region(&log, &[name]).seconds.mean, Some(9.0));
        assert_eq!(event(&log, "main", "VecNorm").seconds.max, Some(8.0));
    }
    assert_has(&why_not(text.replace("& co</name>", "")), &["has no end"]);
}

#[test]
fn chatter_is_no_flame_graph_and_a_prefix_is_no_name() {
    for chatter in ["Loading; please wait 5\n", "a;b;c 1\nd;e;f 2\n", "a;b 1\na;c 2\n"] {
        assert_has(&why_not(chatter), &["nor a log"]);
    }
    assert_eq!(read("Physics 750000\nVecDot 250000\n").seconds.mean, Some(1.0));
    let (bare, rooted) = ("Solve 2000\nSolve;Level 2 3000\n", text_of("petsc-flame/rooted.out"));
    let stamps = ["2026-03-01T12:00:0#.5Z ", "     #\t", "nid001234 #: ", "Mar 01 12:00:0# "];
    let cases = stamps.into_iter().flat_map(|stamp| [(bare, stamp), (&*rooted, stamp)]);
    for (text, prefix) in cases.chain([(&*rooted, "solver-# | ")]) {
        let line = |(n, line): (usize, &str)| prefix.replace('#', &n.to_string()) + line + "\n";
        let kept: String = text.lines().enumerate().map(line).collect();
        assert_eq!(figures(&read(kept)), figures(&read(text)), "{prefix}");
    }
}
