//! How time falls, or holds, as ranks are added.

use serde::Serialize;
use stagelog::figures::{counted, number, scaled, time};
use stagelog::report::{Table, paragraph};
use stagelog::summary::quotient;

use super::Whole;
use super::rows::{Basis, Row, label, rows, shown};

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The same problem on more ranks
    Strong,
    /// A problem that grows with the ranks
    Weak,
}

#[derive(Serialize)]
pub struct Scaling<'a> {
    scaling: Kind,
    #[serde(skip)]
    reason: &'static str,
    /// The fewest ranks first; that run is the base.
    runs: Vec<Point<'a>>,
    stages: Vec<Curve<'a>>,
    events: Vec<Curve<'a>>,
}

#[derive(Serialize)]
struct Point<'a> {
    #[serde(flatten)]
    whole: &'a Whole,
    speedup: Option<f64>,
    efficiency: Option<f64>,
}

/// One stage or event, with a figure for each run.
#[derive(Serialize)]
struct Curve<'a> {
    stage: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    basis: Basis,
    seconds: Vec<Option<f64>>,
    efficiency: Vec<Option<f64>>,
    /// In the widest run, the time beyond what perfect scaling would give.
    lost_seconds: Option<f64>,
}

fn guess(first: &Whole, last: &Whole) -> (Kind, &'static str) {
    let flops =
        |run: &Whole| Some(run.summary.stages.iter().filter_map(|s| s.measures.flops.sum).sum());
    let widening = f64::from(last.ranks) / f64::from(first.ranks);
    match quotient(flops(last), flops(first)).filter(|&growth| growth > 0.0) {
        Some(growth) if widening > 1.0 && growth > widening.sqrt() => (
            Kind::Weak,
            " Flops grow with the ranks; if the problem does not, give --scaling strong.",
        ),
        _ => (Kind::Strong, " If the problem grows with the ranks, give --scaling weak."),
    }
}

impl<'a> Scaling<'a> {
    pub fn of(runs: &'a [Whole], kind: Option<Kind>) -> Self {
        let mut runs: Vec<&Whole> = runs.iter().collect();
        runs.sort_by_key(|run| run.ranks);
        let (base, last) = (runs[0], runs.len() - 1);
        let (scaling, reason) = kind.map_or_else(|| guess(base, runs[last]), |kind| (kind, ""));
        let widening = |run: &Whole| f64::from(run.ranks) / f64::from(base.ranks);
        let ideal = |seconds: Option<f64>, run: &Whole| match scaling {
            Kind::Strong => quotient(seconds, Some(widening(run))),
            Kind::Weak => seconds,
        };
        let curve = |row: &Row<'a>| {
            let seconds = row.seconds();
            let efficiency =
                |(run, &time): (&&Whole, &Option<f64>)| quotient(ideal(seconds[0], run), time);
            Curve {
                stage: row.stage,
                name: row.event,
                basis: row.basis_of_seconds(),
                efficiency: runs.iter().zip(&seconds).map(efficiency).collect(),
                lost_seconds: seconds[last]
                    .zip(ideal(seconds[0], runs[last]))
                    .map(|(t, ideal)| t - ideal),
                seconds,
            }
        };
        let [stages, events] = rows(&runs).map(|rows| {
            let mut curves: Vec<Curve> = rows.iter().map(curve).collect();
            let lost = |curve: &Curve| curve.lost_seconds.unwrap_or(f64::MIN);
            curves.sort_by(|a, b| lost(b).total_cmp(&lost(a)));
            curves
        });
        let point = |&whole: &&'a Whole| {
            let efficiency = quotient(ideal(base.seconds, whole), whole.seconds);
            Point { whole, speedup: efficiency.map(|e| e * widening(whole)), efficiency }
        };
        Self { scaling, reason, runs: runs.iter().map(point).collect(), stages, events }
    }

    pub fn text(&self, all: bool) -> String {
        let (name, ideal) = match self.scaling {
            Kind::Strong => ("strong", "Perfect scaling halves the time on twice the ranks."),
            Kind::Weak => (
                "weak",
                "Perfect scaling keeps the time, and speedup allows for the larger problem.",
            ),
        };
        let legend = "Stages and events have mean times. Their efficiency is the widest run's, and \
                      lost is its time beyond perfect scaling; the largest loss comes first.";
        format!("stagelog diff: {name} scaling\n")
            + &paragraph("", &format!("{ideal}{}", self.reason))
            + &self.table_of_runs().render()
            + &self.table("Stages", &self.stages, all)
            + &self.table("Events", &self.events, all)
            + "\n"
            + &paragraph("", legend)
            + &Basis::legend(self.stages.iter().chain(&self.events).map(|curve| curve.basis))
    }

    fn table_of_runs(&self) -> Table {
        let mut table =
            Table::new("Runs", self.runs.iter().map(|point| (0, point.whole.run.clone())));
        let mut column = |heading, cell: &dyn Fn(&Point) -> Option<String>| {
            table.column(heading, self.runs.iter().map(cell));
        };
        column("ranks", &|point| Some(point.whole.ranks.to_string()));
        column("time", &|point| Some(point.whole.seconds.map_or("?".into(), time)));
        column("speedup", &|point| point.speedup.map(number));
        column("efficiency", &|point| point.efficiency.map(percent));
        column("waiting", &|Point { whole, .. }| {
            quotient(whole.wait_seconds.filter(|&s| s > 0.0), whole.summary.seconds.mean)
                .map(percent)
        });
        column("energy", &|point| point.whole.joules.map(|joules| scaled(joules, "J")));
        column("", &|point| (!point.whole.finished).then(|| "NOT WHOLE".into()));
        table
    }

    fn table(&self, title: &str, curves: &[Curve], all: bool) -> String {
        let (curves, more) = shown(curves, all);
        let name = |curve: &Curve| (0, label(curve.stage, curve.name) + curve.basis.mark());
        let mut table = Table::new(title, curves.iter().map(name));
        for (run, point) in self.runs.iter().enumerate() {
            let cell = |curve: &Curve| Some(curve.seconds[run].map_or("?".into(), time));
            table.column(&counted(point.whole.ranks.into(), "rank"), curves.iter().map(cell));
        }
        table
            .column("efficiency", curves.iter().map(|curve| curve.efficiency.last()?.map(percent)));
        table.column("lost", curves.iter().map(|curve| curve.lost_seconds.map(time)));
        table.render() + &more
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
