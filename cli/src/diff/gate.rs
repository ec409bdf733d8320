//! `--fail-above`: whether a run has become too slow.

use std::fmt;

use anyhow::{Context, ensure};
use serde::Serialize;
use stagelog::report::paragraph;

use super::Whole;
use super::changes::signed_percent;
use super::rows::{Basis, Row, growth, label, rows};

/// The error of a comparison that was made, and failed.
#[derive(Debug)]
pub struct Slower;

impl Slower {
    /// Apart from 1 for an error and 2 for wrong arguments.
    pub const STATUS: u8 = 3;
}

impl fmt::Display for Slower {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("slower than --fail-above allows")
    }
}

impl std::error::Error for Slower {}

#[derive(Serialize)]
pub struct Check {
    run: String,
    /// The stage or event; `None` for the whole run.
    on: Option<String>,
    /// `None` if the first run spent no time there.
    percent: Option<f64>,
    limit_percent: f64,
    pub failed: bool,
}

pub fn percent(text: &str) -> anyhow::Result<f64> {
    let number: f64 =
        text.trim().trim_end_matches('%').trim_end().parse().context("write it like 5%")?;
    ensure!(number.is_finite() && number >= 0.0, "it must be 0% or more");
    // Some would mean 5% by 0.05, and others 0.05%.
    ensure!(text.contains('%') || number == 0.0 || number >= 1.0, "write it with a % sign");
    Ok(number)
}

/// Each later run against the first.
pub fn checks(runs: &[Whole], names: &[String], limit: f64) -> anyhow::Result<Vec<Check>> {
    for run in runs {
        // A run that was killed early would pass for a fast one.
        ensure!(
            run.finished,
            "{:?} is not a whole, finished run, so --fail-above cannot judge it",
            run.path
        );
    }
    let mut checks = Vec::new();
    for run in &runs[1..] {
        let mut check = |on: Option<&String>, [before, after]: [Option<f64>; 2]| {
            let (before, after) =
                before.zip(after).context("the runs give no times that compare")?;
            let percent = growth(Some(before), Some(after));
            let failed = percent.map_or(after > before, |percent| percent > limit + 1e-9);
            checks.push(Check {
                run: run.run.clone(),
                on: on.cloned(),
                percent,
                limit_percent: limit,
                failed,
            });
            anyhow::Ok(())
        };
        if names.is_empty() {
            check(None, [runs[0].seconds, run.seconds])?;
        }
        let rows = rows(&[&runs[0], run]);
        for name in names {
            check(Some(name), seconds_in(&rows, name)?)?;
        }
    }
    Ok(checks)
}

/// The time of the stage of this name, else of the event in all its stages.
fn seconds_in([stages, events]: &[Vec<Row>; 2], name: &str) -> anyhow::Result<[Option<f64>; 2]> {
    let mut found: Vec<&Row> = stages.iter().filter(|row| row.stage == name).collect();
    if found.is_empty() {
        found.extend(
            events.iter().filter(|r| r.event == Some(name) || label(r.stage, r.event) == name),
        );
    }
    let has = |run: usize| found.iter().any(|row| row.measures[run].is_some());
    // A region that was renamed would pass for one that takes no time.
    ensure!(has(0) && has(1), "--on {name:?} is not a stage or event of both runs");
    let is_exact = found.iter().all(|row| row.basis_of_seconds() != Basis::Estimate);
    ensure!(is_exact, "--on {name:?} has only an estimated time; compare logs of one form");
    Ok([0, 1].map(|run| found.iter().map(|row| row.seconds()[run]).sum()))
}

pub fn text(checks: &[Check]) -> String {
    let line = |check: &Check| {
        let Check { run, limit_percent, .. } = check;
        let what = check.on.as_ref().map_or("wall time".into(), |name| format!("time in {name}"));
        let change = check.percent.map_or("from nothing".into(), signed_percent);
        let lead = if check.failed { "FAILED: " } else { "PASSED: " };
        paragraph(lead, &format!("{what} {change} in {run}; the limit is +{limit_percent}%"))
    };
    checks.iter().map(line).fold("\n".into(), |text, line| text + &line)
}
