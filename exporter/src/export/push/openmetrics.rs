//! A stored run as OpenMetrics text, for `promtool tsdb create-blocks-from openmetrics`.

use std::io::{self, Write};

use super::spool::{Loaded, Report, Spool};
use super::{Outcome, Totals};
use crate::metrics::catalogue::{self, Kind, Metric};
use crate::run::Run;

/// Writes every sample that `stagelog push` would send, and gives notes on ranks that it lacks.
pub fn openmetrics(run: &Run, out: &mut impl Write) -> io::Result<Vec<String>> {
    let mut outcome = Outcome::default();
    let spool = Spool::of_run(run, &Default::default(), &mut outcome, &mut drop)?;
    write_all(&[spool], out).map(|()| outcome.notes)
}

/// Writes every sample that `stagelog push` would send of another tool's totals.
pub fn openmetrics_of_totals(all: Vec<Totals>, out: &mut impl Write) -> io::Result<()> {
    write_all(&all.into_iter().map(Totals::spooled).collect::<io::Result<Vec<_>>>()?, out)
}

fn write_all(spools: &[Spool], out: &mut impl Write) -> io::Result<()> {
    // The format wants each metric's series together, and each series's samples.
    for &metric in catalogue::ALL {
        let (family, kind) = match metric.kind {
            Kind::Counter => (metric.name.trim_end_matches("_total"), "counter"),
            Kind::Gauge => (metric.name, "gauge"),
        };
        writeln!(out, "# TYPE {family} {kind}\n# HELP {family} {}", escape(metric.help))?;
        let ranks = |spool| std::iter::repeat(spool).zip(by_rank(spool));
        for (spool, reports) in spools.iter().flat_map(ranks) {
            if spool.ranks[reports[0].rank].latest.series.iter().any(|it| it.metric == metric) {
                write_rank(&spool.load(reports)?, metric, out)?;
            }
        }
    }
    writeln!(out, "# EOF")
}

fn by_rank(spool: &Spool) -> impl Iterator<Item = &[Report]> {
    spool.reports.chunk_by(|a, b| a.rank == b.rank)
}

fn write_rank(loaded: &Loaded, metric: &Metric, out: &mut impl Write) -> io::Result<()> {
    let all = loaded.rank.latest.series.iter().enumerate();
    for (at, series) in all.filter(|(_, series)| series.metric == metric) {
        let pair = |(name, value)| format!("{name}=\"{}\"", escape(value));
        let labels = series.labels(&loaded.rank.labels).map(pair).collect::<Vec<_>>().join(",");
        for (unix_millis, value) in loaded.samples(at, true) {
            write!(out, "{}{{{labels}}} ", metric.name)?;
            match value {
                f64::INFINITY => write!(out, "+Inf")?,
                f64::NEG_INFINITY => write!(out, "-Inf")?,
                _ => write!(out, "{value:?}")?,
            }
            // Prometheus cuts off the fraction of seconds × 1000, which may fall just short.
            writeln!(out, " {}.{:03}1", unix_millis / 1000, unix_millis.rem_euclid(1000))?;
        }
    }
    Ok(())
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
