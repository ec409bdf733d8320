//! Other tools' logs. The files in `tests/logs` are made by `solve.c` there, or made up.

mod by_rank;
mod cactus;
mod commands;
mod petsc;
mod random;
mod samples;
mod wrapped;

use std::path::PathBuf;

use stagelog::report::{self, TextOptions};
use stagelog::summary::{Measures, Summary};
use stagelog_cli::import;

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/logs", name].iter().collect()
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn file(name: &str) -> Summary {
    import::files(&[path(name)], None).unwrap()
}

#[track_caller]
fn read(log: impl AsRef<[u8]>) -> Summary {
    import::stream(log.as_ref(), "log", None).unwrap()
}

#[track_caller]
fn why_not(log: impl AsRef<[u8]>) -> String {
    let outcome = import::stream(log.as_ref(), "log", None);
    format!("{:#}", outcome.map(|summary| summary.source).unwrap_err())
}

#[track_caller]
fn event<'a>(summary: &'a Summary, stage: &str, name: &str) -> &'a Measures {
    let found = summary.events.iter().find(|event| event.stage == stage && event.name == name);
    &found.unwrap_or_else(|| panic!("no {stage}/{name} in {}", summary.run)).measures
}

#[track_caller]
fn region<'a>(summary: &'a Summary, path: &[&str]) -> &'a Measures {
    let found = summary
        .regions
        .iter()
        .find(|region| region.path.iter().map(|n| &**n).eq(path.iter().copied()));
    &found.unwrap_or_else(|| panic!("no {path:?} in {}", summary.run)).measures
}

fn warnings(summary: &Summary) -> String {
    summary.source.as_ref().unwrap().warnings.join(" ")
}

fn figures(summary: &Summary) -> String {
    report::json(&(summary.ranks, summary.seconds, &summary.stages, &summary.events))
}

fn tree_report(summary: &Summary) -> String {
    report::text(summary, &TextOptions::default())
}

#[track_caller]
fn assert_near(figure: Option<f64>, expected: f64, share: f64) {
    let is_near = figure.is_some_and(|figure| (figure - expected).abs() <= expected.abs() * share);
    assert!(is_near, "{figure:?} is not {expected}");
}

/// The formats of one PETSc run: a text table, and one that has each rank.
fn assert_agree(text: &Summary, by_rank: &Summary) {
    assert_eq!((text.ranks, text.events.len()), (by_rank.ranks, by_rank.events.len()));
    for row in &text.events {
        let (printed, exact) = (&row.measures, event(by_rank, &row.stage, &row.name));
        assert_eq!(printed.calls.max, exact.calls.max);
        assert_near(printed.seconds.max, exact.seconds.max.unwrap(), 1e-4);
        assert_near(printed.seconds.min, exact.seconds.min.unwrap(), 0.051);
        assert_near(printed.flops.max, exact.flops.max.unwrap(), 0.005);
        for counter in ["messages", "reductions"] {
            assert_near(printed.count(counter), exact.count(counter).unwrap(), 0.05);
        }
    }
    for stage in text.stages.iter().filter(|stage| stage.name != "main") {
        assert_near(
            region(by_rank, &[&stage.name]).seconds.mean,
            stage.measures.seconds.mean.unwrap(),
            1e-4,
        );
    }
}
