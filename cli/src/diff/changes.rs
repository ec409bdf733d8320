//! What changed from one run to another.

use serde::Serialize;
use stagelog::figures::{count, number, scaled, time};
use stagelog::report::{Table, paragraph};

use super::Whole;
use super::gpu::{self, Gpu};
use super::rows::{Basis, Row, growth, label, rows, shown};

#[derive(Serialize)]
pub struct Changes<'a> {
    runs: [&'a Whole; 2],
    seconds: Pair,
    joules: Pair,
    stages: Vec<Change<'a>>,
    events: Vec<Change<'a>>,
}

/// One figure in both runs.
#[derive(Clone, Copy, Serialize)]
struct Pair {
    before: Option<f64>,
    after: Option<f64>,
    change: Option<f64>,
    percent: Option<f64>,
}

impl Pair {
    fn of(figures: &[Option<f64>]) -> Self {
        let (before, after) = (figures[0], figures[1]);
        let change = before.zip(after).map(|(before, after)| after - before);
        Self { before, after, change, percent: growth(before, after) }
    }

    /// Such as `4 -> 8`, or `4` if both read alike.
    fn both(self, show: impl Fn(f64) -> String) -> Option<String> {
        self.before.or(self.after)?;
        let [before, after] =
            [self.before, self.after].map(|figure| figure.map_or("?".into(), &show));
        Some(if before == after { after } else { format!("{before} -> {after}") })
    }
}

#[derive(Serialize)]
struct Change<'a> {
    stage: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    /// `before` or `after`, if the other run lacks it.
    only: Option<&'static str>,
    basis: Basis,
    seconds: Pair,
    calls: Pair,
    flops_per_second: Pair,
    bytes_per_second: Pair,
    joules: Pair,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<Gpu>,
}

impl<'a> Change<'a> {
    fn of(row: &Row<'a>) -> Self {
        let pair = |figure: fn(&stagelog::summary::Measures) -> Option<f64>| {
            Pair::of(&[0, 1].map(|run| row.measures[run].and_then(figure)))
        };
        let seconds = Pair::of(&row.seconds());
        Self {
            stage: row.stage,
            name: row.event,
            only: row.measures.iter().position(Option::is_none).map(|run| ["after", "before"][run]),
            basis: row.basis_of_seconds(),
            seconds: if row.is_unclear() {
                Pair { change: None, percent: None, ..seconds }
            } else {
                seconds
            },
            calls: Pair::of(&row.figures(|measures| measures.calls)),
            flops_per_second: pair(|measures| measures.flops_per_second),
            bytes_per_second: pair(|measures| measures.bytes_per_second),
            joules: pair(|measures| measures.joules),
            gpu: Gpu::of(row),
        }
    }
}

fn signed(figure: f64, show: impl Fn(f64) -> String) -> String {
    let sign = if figure > 0.0 {
        "+"
    } else if figure < 0.0 {
        "-"
    } else {
        ""
    };
    sign.to_owned() + &show(figure.abs())
}

pub fn signed_percent(percent: f64) -> String {
    signed(percent, |size| if size < 1000.0 { format!("{size:.1}%") } else { number(size) + "%" })
}

impl<'a> Changes<'a> {
    pub fn of(before: &'a Whole, after: &'a Whole) -> Self {
        let [stages, events] = rows(&[before, after]).map(|rows| {
            let mut changes: Vec<Change> = rows.iter().map(Change::of).collect();
            let size = |change: &Change| change.seconds.change.map_or(-1.0, f64::abs);
            let time =
                |Change { seconds, .. }: &Change| seconds.before.and(seconds.after).unwrap_or(-1.0);
            changes.sort_by(|a, b| size(b).total_cmp(&size(a)).then(time(b).total_cmp(&time(a))));
            changes
        });
        let (seconds, joules) = ([before.seconds, after.seconds], [before.joules, after.joules]);
        Self {
            runs: [before, after],
            seconds: Pair::of(&seconds),
            joules: Pair::of(&joules),
            stages,
            events,
        }
    }

    pub fn text(&self, all: bool) -> String {
        let [before, after] = self.runs;
        let mut text = "stagelog diff\n".to_owned()
            + &before.introduction("A")
            + &after.introduction("B")
            + "\n";
        let waiting = Pair::of(&[before.wait_seconds, after.wait_seconds].map(|s| {
            s.filter(|_| before.wait_seconds > Some(0.0) || after.wait_seconds > Some(0.0))
        }));
        let totals: [(_, _, fn(_) -> _); 3] = [
            ("Time:    ", self.seconds, time),
            ("Waiting: ", waiting, time),
            ("Energy:  ", self.joules, joules),
        ];
        for (lead, pair, show) in totals {
            let percent = pair.percent.map(|percent| format!(" ({})", signed_percent(percent)));
            text.extend(
                pair.both(show).map(|both| paragraph(lead, &(both + &percent.unwrap_or_default()))),
            );
        }
        text + &table("Stages", &self.stages, all)
            + &table("Events", &self.events, all)
            + &gpu::table(self.events.iter().filter_map(with_gpu), all)
            + &self.legend()
    }

    fn legend(&self) -> String {
        let changes = self.stages.iter().chain(&self.events);
        let has_unknown = changes.clone().any(|c| c.seconds.before.and(c.seconds.after).is_none());
        let unknown = "? is unknown: that log leaves the row out, as one that is small or cut off, or \
                       did not time it.\n";
        "\nThe largest change in time comes first. An event takes in the events inside it.\n\
         Times and calls are means over ranks; rates and energy are those of all ranks together.\n"
            .to_owned()
            + &Basis::legend(changes.map(|change| change.basis))
            + if has_unknown { unknown } else { "" }
    }
}

fn with_gpu<'a>(change: &'a Change) -> Option<(String, &'a Gpu)> {
    Some((label(change.stage, change.name), change.gpu.as_ref()?))
}

fn joules(figure: f64) -> String {
    scaled(figure, "J")
}

fn table(title: &str, changes: &[Change], all: bool) -> String {
    let (changes, more) = shown(changes, all);
    let name = |change: &Change| (0, label(change.stage, change.name) + change.basis.mark());
    let mut table = Table::new(title, changes.iter().map(name));
    let mut column = |heading, cell: &dyn Fn(&Change) -> Option<String>| {
        table.column(heading, changes.iter().map(cell));
    };
    let giga = |rate: f64| number(rate / 1e9);
    column("A", &|change| Some(change.seconds.before.map_or("?".into(), time)));
    column("B", &|change| Some(change.seconds.after.map_or("?".into(), time)));
    column("change", &|change| match change.seconds {
        Pair { change: Some(change), .. } => Some(signed(change, time)),
        Pair { before, after, .. } => before.and(after).map(|_| "unclear".into()),
    });
    column("%", &|change| match change.only {
        Some(_) if change.seconds.change.is_none() => None,
        Some("after") => Some("new".into()),
        Some(_) => Some("gone".into()),
        None => change.seconds.percent.map(signed_percent),
    });
    column("calls", &|change| change.calls.both(count));
    column("Gflop/s", &|change| {
        let Pair { before, after, .. } = change.flops_per_second;
        change.flops_per_second.both(giga).filter(|_| before > Some(0.0) || after > Some(0.0))
    });
    // Where flops are counted too, bytes would only say the same again.
    column("GB/s", &|c| {
        c.bytes_per_second.both(giga).filter(|_| all || c.flops_per_second.both(giga).is_none())
    });
    column("energy", &|change| change.joules.both(joules));
    table.render() + &more
}
