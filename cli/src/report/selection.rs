//! The ranks and the time that a report is of.

use std::time::Duration;

use anyhow::{Context, ensure};
use stagelog::figures::{counted, time};
use stagelog::run::{FileError, Rank, Run};
use stagelog::summary::{Part, Spread, State, Summary, Unavailable};

use super::window::Window;
use crate::parallel::in_order;
use crate::source::summarise;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Only this rank
    #[arg(long)]
    rank: Option<u32>,
    /// Only from this time into the run, such as 90s or 1h30m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    from: Option<Duration>,
    /// Only up to this time into the run
    #[arg(long, value_name = "TIME", value_parser = duration)]
    to: Option<Duration>,
    /// Only this much time before the latest figures
    #[arg(long, value_name = "TIME", value_parser = duration, conflicts_with_all = ["from", "to"])]
    last: Option<Duration>,
}

/// A bare number is seconds.
fn duration(text: &str) -> anyhow::Result<Duration> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::try_from_secs_f64(seconds)?),
        Err(_) => Ok(humantime::parse_duration(text)?),
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Options {
    pub fn is_whole(&self) -> bool {
        self.rank.is_none() && self.from.or(self.to).or(self.last).is_none()
    }

    fn window(&self, run: &Run) -> anyhow::Result<Option<Window>> {
        let from = match self.last {
            Some(last) => {
                let rank = run.totals(self.rank.unwrap_or(run.header().identity.rank))?;
                Some(rank.totals.wall_nanos.saturating_sub(nanos(last)))
            }
            None => self.from.map(nanos),
        };
        let window = Window { from: from.unwrap_or(0), to: self.to.map_or(u64::MAX, nanos) };
        ensure!(window.from < window.to, "the window is empty: --to must be later than --from");
        Ok((from.is_some() || self.to.is_some()).then_some(window))
    }
}

#[derive(Default)]
pub struct Selection {
    /// In order.
    pub ranks: Vec<u32>,
    pub window: Option<Window>,
    alone: Option<u32>,
}

impl Selection {
    pub fn new(run: &Run, options: &Options) -> anyhow::Result<Self> {
        if let Some(rank) = options.rank {
            let ranks = run.header().identity.ranks;
            let size = counted(ranks.into(), "rank");
            ensure!(rank < ranks, "there is no rank {rank}: the run has {size}, numbered from 0");
            run.totals(rank).with_context(|| format!("rank {rank} cannot be read"))?;
        }
        let ranks =
            options.rank.map_or_else(|| run.ranks_with_files().collect(), |rank| vec![rank]);
        Ok(Self { ranks, window: options.window(run)?, alone: options.rank })
    }

    /// One rank's figures within the window.
    pub fn read(&self, run: &Run, rank: u32) -> Result<Rank, FileError> {
        match self.window {
            Some(window) => Ok(window.cut(run.history(rank)?)?.0),
            None => run.totals(rank),
        }
    }

    /// What `figure` makes of each rank that can be read.
    pub fn each<T: Send>(&self, run: &Run, figure: impl Fn(&Rank) -> T + Sync) -> Vec<(u32, T)> {
        let work = |rank| self.read(run, rank).ok().map(|rank| figure(&rank));
        in_order(&self.ranks, work, |all| all.filter_map(|(rank, t)| Some((rank, t?))).collect())
    }

    /// It may widen the window, to snapshots that all ranks have kept.
    pub fn summarise(&mut self, run: &Run) -> anyhow::Result<Summary> {
        let mut summary = match self.window {
            Some(window) => self.within_common(run, window)?,
            None => summarise(run, &self.ranks),
        };
        if let Some(rank) = self.alone {
            set_alone(&mut summary, rank);
        }
        Ok(summary)
    }

    fn within_common(&mut self, run: &Run, window: Window) -> anyhow::Result<Summary> {
        let (summary, covered) = self.within(run, window);
        let Some([first, last]) = covered.iter().map(|c| [*c; 2]).reduce(|[a, b], [c, d]| {
            [
                Window { from: a.from.min(c.from), to: a.to.min(c.to) },
                Window { from: b.from.max(d.from), to: b.to.max(d.to) },
            ]
        }) else {
            return Ok(summary);
        };
        let length = time(last.to as f64 / 1e9);
        ensure!(window.from < last.to, "the window starts after the run's end, at {length}");
        // Some ranks have thinned their history more than others, whose snapshots include theirs.
        let interval = run.header().interval_nanos;
        let ends_differ = window.to < u64::MAX && last.to - first.to > interval;
        if last.from - first.from <= interval && !ends_differ {
            return Ok(summary);
        }
        let wider = Window { from: first.from, to: last.to };
        self.window = Some(wider);
        Ok(self.within(run, wider).0)
    }

    /// With the time that each rank's figures really cover.
    fn within(&self, run: &Run, window: Window) -> (Summary, Vec<Window>) {
        let mut covered = Vec::new();
        let mut note = |rank, (figures, window)| {
            covered.push((rank, window));
            figures
        };
        let mut summary = in_order(
            &self.ranks,
            |rank| window.cut(run.history(rank)?),
            |all| Summary::of_ranks(run, all.map(|(rank, cut)| (rank, cut.map(|c| note(rank, c))))),
        );
        let spread = |end: fn(&Window) -> u64| {
            Some(Spread::of(covered.iter().map(|(rank, window)| (*rank, end(window) as f64 / 1e9))))
        };
        let (from_seconds, to_seconds) = (spread(|w| w.from), spread(|w| w.to));
        let why = "these are kept for the whole run only; leave out --from, --to and --last".into();
        let what = "delays, single calls, call sites and peak memory".into();
        summary.unavailable.insert(0, Unavailable { what, why, ranks: None });
        summary.part = Some(Part { rank: None, from_seconds, to_seconds });
        (summary, covered.into_iter().map(|(_, window)| window).collect())
    }
}

/// The other ranks were not asked for, so they are not missing.
fn set_alone(summary: &mut Summary, rank: u32) {
    summary.part.get_or_insert_default().rank = Some(rank);
    summary.missing.clear();
    summary.missing_ranks.clear();
    summary.finished = summary.progress.state == State::Finished;
    if summary.energy.is_some() && summary.ranks > 1 {
        let note = "The energy is the whole host's; its other ranks' shares count as unattributed.";
        summary.notes.push(note.into());
    }
}
