//! The flat table of events by stage, laid out for people who know PETSc's `-log_view`.

use std::collections::HashSet;

use indexmap::IndexMap;
use stagelog::figures::{count, number, time};
use stagelog::report::{Parts, Table, TextOptions, paragraph};
use stagelog::summary::{Event, LogTable, Measures, Spread, Summary, column, quotient};

const TITLE: &str = "Stage and event";
/// Cactus has timers by the thousand.
const MAX_EVENTS_OF_LOG: usize = 100;

/// A stage's row, or an event's.
pub struct Line<'a> {
    pub stage: &'a str,
    pub event: Option<&'a str>,
    pub measures: Option<&'a Measures>,
    of_stage: Option<&'a Measures>,
}

/// Each stage, followed by its events.
pub fn lines(summary: &Summary) -> Vec<Line<'_>> {
    let stages = summary.stages.iter().map(|stage| (&*stage.name, (Some(&stage.measures), vec![])));
    let mut stages: IndexMap<&str, (_, Vec<&Event>)> = stages.collect();
    for event in &summary.events {
        stages.entry(&event.stage).or_default().1.push(event);
    }
    let mut lines = Vec::new();
    for (stage, (of_stage, events)) in stages {
        lines.push(Line { stage, event: None, measures: of_stage, of_stage });
        lines.extend(events.iter().map(|event| Line {
            stage,
            event: Some(&event.name),
            measures: Some(&event.measures),
            of_stage,
        }));
    }
    lines
}

/// The maximum, or a source's lone figure.
pub fn most(spread: Spread) -> Option<f64> {
    spread.max.or(spread.mean)
}

fn ratio(spread: Spread) -> Option<String> {
    let (max, min) = (spread.max?, spread.min?);
    Some(quotient(Some(max), Some(min)).map_or("-".into(), |ratio| format!("{ratio:.1}")))
}

fn has_flops(measures: &Measures) -> bool {
    most(measures.flops) > Some(0.0)
}

fn percent(share: Option<f64>) -> Option<String> {
    share.map(|share| format!("{share:.1}"))
}

/// A percentage that a log prints as a whole number.
fn printed(measures: &Measures, share: Option<f64>) -> Option<String> {
    share.filter(|_| measures.columns.contains_key(column::SECONDS_RATIO)).map(count)
}

/// One of a log's tables: its longest events, their stages, and a line on the rest.
fn table_of_log(summary: &Summary, of: &LogTable, is_alone: bool, all: bool) -> String {
    let is_in =
        |event: &&Event| is_alone || event.measures.column(column::TABLE) == Some(of.number as f64);
    let events: Vec<&Event> = summary.events.iter().filter(is_in).collect();
    let room = if is_alone { MAX_EVENTS_OF_LOG } else { MAX_EVENTS_OF_LOG / 2 };
    let (shown, rest) =
        events.split_at(if all || events.len() <= room + 1 { events.len() } else { room });
    let stages: HashSet<&str> = shown.iter().map(|event| &*event.stage).collect();
    let names: HashSet<_> = shown.iter().map(|event| (&*event.stage, &*event.name)).collect();
    // Beside other tables, the stages' times are the schedule's.
    let has_stages = is_alone || shown.iter().any(|event| event.measures.thorn.is_some());
    let mut lines = lines(summary);
    lines.retain(|line| match line.event {
        Some(event) => names.contains(&(line.stage, event)),
        None => {
            stages.contains(line.stage)
                || (has_stages && line.measures.is_some_and(|m| m.percent.is_some()))
        }
    });
    for line in lines.iter_mut().filter(|_| !has_stages) {
        (line.measures, line.of_stage) = (line.event.and(line.measures), None);
    }
    let several = summary.has_several_ranks()
        && (shown.is_empty()
            || shown
                .iter()
                .any(|e| e.measures.thorn.is_none() || e.measures.seconds.max.is_some()));
    let more = (!rest.is_empty()).then(|| format!("({} shorter events; see --all)\n", rest.len()));
    let title = if is_alone { TITLE } else { of.format };
    table(summary, title, &lines, several).render() + &more.unwrap_or_default()
}

/// Adds a column unless no row has the figure; a row that lacks it shows `lacking`.
fn add(
    table: &mut Table,
    lines: &[Line],
    heading: &str,
    lacking: &str,
    cell: impl Fn(&Measures, &Line) -> Option<String>,
) {
    let cells: Vec<_> = lines.iter().map(|line| cell(line.measures?, line)).collect();
    if cells.iter().any(Option::is_some) {
        let lacking = |line: &Line| line.event.map(|_| lacking.to_owned());
        table.column(heading, cells.into_iter().zip(lines).map(|(c, line)| c.or(lacking(line))));
    }
}

/// `several` says that the figures have a spread over ranks.
fn table(summary: &Summary, title: &str, lines: &[Line], several: bool) -> Table {
    let name =
        |line: &Line| (usize::from(line.event.is_some()), line.event.unwrap_or(line.stage).into());
    let mut table = Table::new(title, lines.iter().map(name));
    let all_flops: f64 = summary.stages.iter().filter_map(|stage| stage.measures.flops.sum).sum();
    add(&mut table, lines, "thorn", "", |m, _| m.thorn.clone());
    add(&mut table, lines, "calls", "?", |m, _| most(m.calls).map(count));
    if several {
        add(&mut table, lines, "ratio", "?", |m, _| ratio(m.calls));
        add(&mut table, lines, "max", "?", |m, _| m.seconds.max.map(time));
        add(&mut table, lines, "ratio", "?", |m, _| ratio(m.seconds));
        add(&mut table, lines, "rank", "?", |m, _| Some(m.seconds.max_rank?.to_string()));
        add(&mut table, lines, "mean", "?", |m, _| m.seconds.mean.map(time));
    } else {
        add(&mut table, lines, "time", "?", |m, _| most(m.seconds).map(time));
    }
    add(&mut table, lines, "%T", "?", |m, _| printed(m, m.percent).or(percent(m.percent)));
    let [of_stage, of_flops] = column::PERCENTAGES;
    add(&mut table, lines, "%S", "?", |m, line| {
        let (event, stage) = (line.event.map(|_| m)?, line.of_stage);
        // A log's percentages need not all be of one whole.
        let part = |m: &Measures| if summary.source.is_some() { m.seconds.mean } else { m.percent };
        let share = || percent(quotient(part(event), part(stage?)).map(|s| s * 100.0));
        printed(m, m.column(of_stage)).or_else(share)
    });
    add(&mut table, lines, "%F", "", |m, _| {
        let share = || percent(quotient(m.flops.sum, Some(all_flops / 100.0)));
        printed(m, m.column(of_flops)).or_else(share).filter(|_| has_flops(m))
    });
    add(&mut table, lines, "Gflop/s", "", |m, line| match m.flops_per_second {
        _ if summary.source.is_some() && !has_flops(m) => None,
        None if summary.source.is_some() => line.event.map(|_| "?".into()),
        rate => rate.map(|rate| number(rate / 1e9)),
    });
    table
}

fn legend(summary: &Summary, table: &str) -> String {
    let sentences = [
        (
            true,
            "%T is mean main-thread time over the run's, %S over the stage's, and %F is of all flops.",
        ),
        (
            // A log's notes say more on this.
            summary.source.is_none(),
            "An event takes in the events inside it, so percentages can add up to more than 100.",
        ),
        (
            summary.has_several_ranks(),
            "calls and max are the most of any rank, and ratio is that over the least (- if that is 0).",
        ),
        (table.contains(" ?"), "? is unknown: the source does not give it."),
    ];
    sentences.iter().filter(|s| s.0).fold("\n".into(), |text, s| text + &paragraph("", s.1))
}

pub fn text(summary: &Summary, options: &TextOptions) -> String {
    let parts = Parts::of(summary, options);
    let table = match summary.source.as_ref().map(|log| &log.tables) {
        Some(tables) => tables
            .iter()
            .map(|of| table_of_log(summary, of, tables.len() == 1, options.all))
            .collect(),
        None => table(summary, TITLE, &lines(summary), summary.has_several_ranks()).render(),
    };
    let (measurements, counters_legend) = parts.measurements();
    let measurements: String = measurements.iter().map(Table::render).collect();
    let counters_legend = if measurements.is_empty() { String::new() } else { counters_legend };
    let legend = if table.is_empty() {
        "\nThere are no stages or events.\n".into()
    } else {
        legend(summary, &table)
    };
    let top = parts.heading() + &parts.findings();
    let delays = parts.delays().as_ref().map(Table::render).unwrap_or_default();
    [top, table, legend, delays, measurements, counters_legend, parts.notes()].concat()
}
