//! Prints a report again and again, while its run goes on.

use std::io::{IsTerminal, Write, stdout};
use std::time::{Duration, Instant};

use anyhow::Context;
use stagelog::summary::State;
use terminal_size::{Height, Width, terminal_size};

use super::{Arguments, Subject};
use crate::colour;

const CLEAR: &str = "\x1b[H\x1b[2J";
const PAUSE_SECONDS: (f64, f64) = (0.25, 30.0);
/// Reading a wide run loads a shared file system, so it takes at most this share of the time.
const DUTY: f64 = 0.2;

pub fn follow(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let mut paths = arguments.path.clone();
    let (mut shown, mut latest, mut heard) = (String::new(), None, None);
    loop {
        let start = Instant::now();
        let subject = Subject::open(&paths, arguments)?;
        let run = subject.source.run.as_ref().context("--watch needs a stagelog run, not a log")?;
        // A later run in the same folder is not the one being followed.
        paths = vec![run.path().to_owned()];
        let summary = &subject.source.summary;
        let progress = &summary.progress;
        if latest.replace(summary.updated).is_some_and(|before| before != summary.updated) {
            heard = Some(start);
        }
        // A write seen here counts whatever the clocks say, and a rank may not have started yet.
        let patience = progress.patience_seconds();
        let lately = heard.is_some_and(|heard| heard.elapsed().as_secs_f64() < patience);
        let goes_on = progress.state == State::Running || (lately && !summary.finished);
        let text = subject.text(arguments)?;
        if text != shown || (!goes_on && stdout().is_terminal()) {
            show(&text, shown.is_empty(), goes_on, out)?;
            shown = text;
        }
        if !goes_on {
            return Ok(());
        }
        let pause = (progress.interval_seconds.unwrap_or(0.0) / 2.0)
            .clamp(PAUSE_SECONDS.0, PAUSE_SECONDS.1);
        std::thread::sleep(Duration::from_secs_f64(pause).max(start.elapsed().div_f64(DUTY)));
    }
}

fn show(text: &str, is_first: bool, goes_on: bool, out: &mut impl Write) -> std::io::Result<()> {
    let (lead, text) = match stdout().is_terminal() {
        true if goes_on => (CLEAR, top_of(text)),
        true => (CLEAR, text.to_owned()),
        false => (if is_first { "" } else { "\n" }, text.to_owned()),
    };
    write!(out, "{lead}{}", colour::for_stdout(text))?;
    out.flush()
}

/// What fits the screen. The top has the state of the run, which must not scroll away.
fn top_of(text: &str) -> String {
    let Some((Width(width), Height(height))) = terminal_size() else { return text.into() };
    let mut room = usize::from(height).saturating_sub(1);
    let fits = |line: &&str| {
        let rows = line.trim_end().chars().count().div_ceil(width.max(1).into()).max(1);
        room.checked_sub(rows).map(|left| room = left).is_some()
    };
    text.split_inclusive('\n').take_while(fits).collect()
}
