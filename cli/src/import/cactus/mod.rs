//! The timer reports of Cactus's flesh, its TimerReport thorn and Carpet.

mod all_timers;
pub mod files;
mod odd;
pub mod ranks;
mod schedule;
mod text_tree;
mod timers;
mod top;
mod xml_tree;

use super::limits;
use super::table::{Line, Reader, Table, number};

/// A table is of the iteration that was named at most so many lines before it.
const HEADING_DISTANCE: u64 = 6;

/// What the output says of the run, outside its tables.
#[derive(Default)]
pub struct Run {
    ranks: u32,
    job: String,
    version: Option<String>,
    /// The line that last named an iteration, that iteration, and the simulation's time.
    moment: Option<(u64, Option<u64>, Option<f64>)>,
}

fn news(line: Line<'_>) -> Option<regex::Captures<'_>> {
    let news = pattern!(concat!(
        r"Cactus\s+version:\s+(?<version>\S+)",
        r"|Parameter\s+file:\s+(?<parameters>\S+)",
        r"|(Carpet\s+is\s+running\s+on|MPI\s+Evolution\s+on|MPI\s+initialized\s+with)\s+(?<ranks>\d+)\s",
        r"|(?<serial>Single\s+processor\s+evolution)",
        r"|(Timer\s+Report|Top\s+timers)[a-z ]*\siteration\s+(?<iteration>\d+)\s+time\s+(?<time>[^ :]+)",
    ));
    (line.text.len() <= limits::ROW_LENGTH && news.is_match(line.text))
        .then(|| news.captures(line.text))?
}

/// Whether the line tells of a Cactus run or starts one of its tables.
pub fn is_news(line: Line) -> bool {
    news(line).is_some() || start(line, &Run::default()).is_some()
}

impl Run {
    /// Takes in what the line tells. True if it starts another run.
    pub fn observe(&mut self, line: Line) -> bool {
        let Some(news) = news(line) else { return false };
        let text = |name| news.name(name).map(|found| found.as_str());
        if let Some(version) = text("version") {
            *self = Self { version: Some(format!("Cactus {version}")), ..Self::default() };
            return true;
        } else if let Some(path) = text("parameters") {
            let name = path.rsplit('/').next().unwrap_or(path);
            self.job = name.trim_end_matches(".par").into();
        } else if let Some(ranks) = text("ranks").or(text("serial").map(|_| "1")) {
            self.ranks = limits::ranks(ranks).unwrap_or(0);
        } else if let Some(iteration) = text("iteration") {
            self.moment =
                Some((line.number, iteration.parse().ok(), text("time").and_then(number)));
        }
        false
    }

    fn table(&self, format: &'static str, line: Line) -> Table {
        let mut table = Table::new(format, line.number);
        table.summary.ranks = self.ranks;
        table.summary.job.clone_from(&self.job);
        table.version.clone_from(&self.version);
        if let Some((_, iteration, time)) =
            self.moment.filter(|m| line.number <= m.0 + HEADING_DISTANCE)
        {
            (table.label.iteration, table.label.simulation_time) = (iteration, time);
        }
        table
    }
}

/// The reader of a table that starts at this line.
pub fn start(line: Line, run: &Run) -> Option<Box<dyn Reader>> {
    let in_output = || {
        schedule::start(line, run)
            .or_else(|| top::start(line, run))
            .or_else(|| text_tree::start(line, run))
    };
    let in_files = xml_tree::start(line).or_else(|| all_timers::start(line));
    in_files.or_else(|| (line.text.len() <= limits::ROW_LENGTH).then(in_output)?)
}

/// Whether tables of these formats tell different things of one run's standard output.
pub fn go_together(a: &str, b: &str) -> bool {
    let in_output = [schedule::FORMAT, top::FORMAT, text_tree::FORMAT];
    a != b && in_output.contains(&a) && in_output.contains(&b)
}
