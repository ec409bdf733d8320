//! PETSc's forms that have a row for each rank: CSV and Python.

use super::*;
use crate::support::assert_has;

/// Both forms of a run in which each row has a stage, an event and the seconds of two ranks.
pub fn forms(rows: &[(&str, &str, [f64; 2])]) -> [String; 2] {
    let mut csv = String::from("Stage Name,Event Name,Rank,Count,Time,FLOP,dof0,2\n");
    let mut python = String::from("size = 2\n");
    for rank in 0..2 {
        for (stage, event, seconds) in rows {
            let (time, count) = (seconds[rank], u8::from(seconds[rank] > 0.0));
            csv += &format!("{stage},{event},{rank},{count},{time},0.\n");
            python += &format!(
                "Stages[{stage:?}][{event:?}][{rank}] = {{\"count\" : {count}, \"time\" : {time}}}\n"
            );
        }
    }
    [csv, python]
}

const MAIN: &str = "Main Stage";

#[test]
fn a_rank_that_is_cut_is_missing_and_in_no_figure() {
    let rows = [
        (MAIN, "summary", [8.0, 9.0]),
        (MAIN, "Idle", [0.0, 0.0]),
        (MAIN, "Early", [1.0, 3.0]),
        (MAIN, "Late", [2.0, 4.0]),
    ];
    for text in forms(&rows) {
        let last_line = text.trim_end().rfind('\n').unwrap() + 1;
        for end in [last_line, last_line + 16] {
            let cut = read(&text[..end]);
            assert_eq!((cut.ranks, &cut.missing_ranks[..]), (2, &[1][..]));
            assert_eq!(
                (event(&cut, "main", "Early").seconds.max, cut.seconds.max),
                (Some(1.0), Some(8.0))
            );
            assert_has(&tree_report(&cut), &["INCOMPLETE"]);
        }
        assert_eq!(event(&read(text), "main", "Late").seconds.mean, Some(3.0));
    }
}

#[test]
fn a_stage_called_main_and_an_event_called_summary_are_their_own() {
    let rows = [
        (MAIN, "summary", [1.0, 1.0]),
        ("main", "summary", [4.0, 4.0]),
        ("main", "summary", [2.0, 2.0]),
    ];
    for log in forms(&rows).map(read) {
        assert_eq!(region(&log, &["main (2)"]).seconds.mean, Some(4.0));
        assert_eq!(event(&log, "main (2)", "summary").seconds.mean, Some(2.0));
        assert_eq!((log.events.len(), log.seconds.mean), (1, Some(5.0)));
    }
}

#[test]
fn work_that_is_too_even_or_on_the_waiting_rank_is_not_blamed() {
    let rows = [
        (MAIN, "summary", [50.0, 50.0]),
        (MAIN, "VecNorm", [1.0, 16.0]),
        (MAIN, "Small", [13.0, 6.0]),
        (MAIN, "Large", [6.0, 25.0]),
    ];
    for log in forms(&rows).map(read) {
        assert_eq!(log.findings[0].kind, "waiting");
        assert_has(&log.findings[0].message, &["Large is uneven", "not the cause"]);
    }
}
