//! The table of scheduled routines by time bin, which one rank prints of itself.

use std::collections::HashMap;

use anyhow::Result;
use stagelog::summary::Measures;

use super::Run;
use super::timers::{CPU_TIME, schedule_wait};
use crate::import::choice::Chooser;
use crate::import::limits;
use crate::import::table::{
    Line, Namer, Reader, Step, Table, is_figure, is_rule, lone, number, percent_of, timed,
};
use crate::import::wrapping::Prefix;

pub const FORMAT: &str = "Cactus schedule table";
pub const ONE_RANK: &str = "A schedule table shows one rank. For all of them, set \
    TimerReport::out_filename and report on the folder of its files.";
/// A bin is named after its routines, so those of a table that is cut short may have none.
const UNKNOWN_BIN: &str = "(unknown bin)";

fn header(text: &str) -> Option<regex::Match<'_>> {
    pattern!(r"Thorn\s*\|\s*Scheduled\s+routine\s+in\s+time\s+bin\s*\|").find(text)
}

pub fn start(line: Line, run: &Run) -> Option<Box<dyn Reader>> {
    let header = header(line.text)?;
    let clocks: Vec<&str> = line.text[header.end()..].split('|').map(str::trim).collect();
    let place = |name| clocks.iter().position(|clock| clock.starts_with(name));
    // The cycle counter's columns may hold raw ticks, though they are headed as seconds.
    let other = || clocks.iter().position(|clock| !clock.starts_with("cycle"));
    let wall = place("gettimeofday").or(place("MPI_Wtime")).or_else(other);
    let mut table = run.table(FORMAT, line);
    if wall.is_none() {
        table.refuse(line.number, "names no clock but the cycle counter, whose unit is unsure");
    }
    Some(Box::new(Schedule {
        table,
        prefix: Prefix::shown(&line.text[..header.start()]),
        clocks: clocks.len(),
        wall: wall.unwrap_or(0),
        cpu: place("getrusage"),
        routines: Vec::new(),
        bins: Namer::default(),
    }))
}

struct Schedule {
    table: Table,
    prefix: Prefix,
    clocks: usize,
    /// The places of two of the clocks.
    wall: usize,
    cpu: Option<usize>,
    /// Those whose bin is still to be named.
    routines: Vec<(String, Measures)>,
    bins: Namer,
}

impl Reader for Schedule {
    fn feed(&mut self, line: Line, _: &mut Chooser) -> Result<Step> {
        if header(line.text).is_some() {
            return Ok(self.table.at_header());
        }
        let text = self.prefix.off(line.text);
        if text.trim().is_empty() || is_rule(text, '=') || is_rule(text, '-') {
            return Ok(Step::Taken);
        }
        // TimerReport ends each report in a rank's file so.
        if is_rule(text, '*') {
            self.table.is_whole = self.routines.is_empty();
            return Ok(Step::Last);
        }
        let Some((thorn, name, measures)) =
            self.row(text).filter(|_| line.is_whole || text.contains("simulation"))
        else {
            let is_piece =
                pattern!(r"^[^|]*\|[^|]*\|\s*\d+\.\d{4}").is_match(text) || !line.is_whole;
            return Ok(if is_piece {
                self.table.cannot_read(line)
            } else {
                self.table.pass_over(line)
            });
        };
        self.table.took_row();
        match name.strip_prefix("Total time for ").filter(|_| thorn.is_empty()) {
            Some("simulation") => {
                self.table.summary.seconds = measures.seconds;
                self.table.is_whole = true;
                return Ok(Step::Last);
            }
            Some(bin) => self.end_bin(bin, measures)?,
            None => {
                limits::room_for_row(self.routines.len())?;
                self.routines.push((name, Measures { thorn: Some(thorn.into()), ..measures }));
            }
        }
        Ok(Step::Taken)
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        if !self.routines.is_empty() {
            self.end_bin(UNKNOWN_BIN, Measures::default())?;
        }
        let summary = &mut self.table.summary;
        let stages = summary.stages.iter_mut().map(|stage| &mut stage.measures);
        for measures in stages.chain(summary.events.iter_mut().map(|event| &mut event.measures)) {
            measures.percent = percent_of(measures.seconds.mean, summary.seconds.mean);
        }
        summary.split.wait = schedule_wait(summary);
        summary.notes.extend((summary.ranks != 1).then(|| ONE_RANK.into()));
        let note = "Time bins need not add up to the run: a routine that is scheduled in several \
                    can repeat its whole time in each, and the driver's own work is in none.";
        summary.notes.push(note.into());
        self.table.lacks("calls, self time", "a schedule table does not hold them");
        tables.add(self.table);
        Ok(())
    }
}

impl Schedule {
    /// The thorn, the description, which may hold `|`, and the times.
    fn row<'a>(&self, text: &'a str) -> Option<(&'a str, String, Measures)> {
        let cells: Vec<&str> = text.split('|').collect();
        let (names, times) = cells.split_at(cells.len().checked_sub(self.clocks)?);
        let (thorn, description) = names.split_first().filter(|(_, rest)| !rest.is_empty())?;
        let description = description.join("|").split_whitespace().collect::<Vec<_>>().join(" ");
        times.iter().all(|time| is_figure(time)).then_some(())?;
        let mut measures = timed(lone(number(times[self.wall])));
        measures.counters.extend(self.cpu.map(|cpu| (CPU_TIME.into(), lone(number(times[cpu])))));
        (!is_figure(&description)).then_some((thorn.trim(), description, measures))
    }

    /// Descriptions are cut at 40 letters and often alike; those that collide get their thorn.
    fn end_bin(&mut self, name: &str, total: Measures) -> Result<()> {
        let bin = self.bins.unique("", name);
        let mut uses = HashMap::<String, u32>::new();
        for (description, _) in &self.routines {
            *uses.entry(description.clone()).or_default() += 1;
        }
        for (description, measures) in self.routines.drain(..) {
            let thorn = measures.thorn.as_ref().filter(|_| uses[&description] > 1);
            let name =
                thorn.map_or(description.clone(), |thorn| format!("{description} ({thorn})"));
            self.table.add_event(&bin, &name, measures)?;
        }
        self.table.add_stage(&bin, total)
    }
}
