//! Merges the files of a run's ranks, one at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use stagelog::summary::{
    EachRank, Event, LogRank, LogReport, Measures, Missing, Origin, Region, RegionKind, Spread,
    Stage, Summary, Tally, Thread,
};

use super::files::{family_and_rank, is_of_one_rank};
use super::odd;
use super::schedule::ONE_RANK;
use super::timers::CPU_TIME;
use crate::import::choice::{Choice, Pick};
use crate::import::table::percent_of;
use crate::import::{explain, file, limits};

/// One stage, event or region over the ranks.
#[derive(Default)]
struct Row {
    seconds: Tally,
    self_seconds: Tally,
    cpu_seconds: Tally,
    thorn: Option<String>,
    each_rank: EachRank,
}

/// An earlier report as the first rank has it, and the ranks' wall time and events in it.
type Past = (LogReport, Tally, IndexMap<(String, String), Tally>);

#[derive(Default)]
struct Merger {
    wall: Tally,
    wait: Tally,
    stages: IndexMap<String, Row>,
    events: IndexMap<(String, String), Row>,
    regions: IndexMap<Vec<Arc<str>>, (RegionKind, Row)>,
    /// By iteration, or else by place in the file.
    history: BTreeMap<u64, Past>,
    by_rank: Vec<LogRank>,
    lost: Vec<Missing>,
    warnings: Vec<String>,
    /// The first rank's summary, for what all have in common.
    first: Option<Summary>,
    is_cut: bool,
    /// The earliest and latest of the ranks' last whole reports.
    iterations: Option<(u64, u64)>,
}

pub fn merged(paths: &[PathBuf], pick: Pick) -> Result<Summary> {
    let (family, files) = by_rank(paths)?;
    let mut merger = Merger::read(&files, pick)?;
    // A run that was killed leaves some ranks a report ahead, or in the middle of one.
    let uneven = |&(earliest, latest): &(u64, u64)| {
        pick == Pick::Last && (earliest < latest || merger.is_cut)
    };
    if let Some((earliest, _)) = merger.iterations.filter(uneven) {
        merger = Merger::read(&files, Pick::Iteration(earliest))?;
        merger.is_cut = true;
        merger.warnings.push(format!(
            "The ranks' files end unevenly or are cut short; iteration {earliest} is the last that all have whole."
        ));
    }
    let folder =
        paths[0].canonicalize().ok().and_then(|path| Some(path.parent()?.file_name()?.to_owned()));
    let run = folder.map_or(family.clone(), |folder| folder.to_string_lossy().into());
    let mut summary = Summary { run, ..merger.finish(&files)? };
    summary
        .notes
        .insert(0, format!("Read from {} files, {family}, one for each rank.", files.len()));
    explain::explain(&mut summary);
    Ok(summary)
}

fn by_rank(paths: &[PathBuf]) -> Result<(String, BTreeMap<u32, &Path>)> {
    let mut files = BTreeMap::new();
    let mut families = indexmap::IndexSet::new();
    for path in paths {
        let (family, rank) = family_and_rank(path).with_context(|| not_one_run(path))?;
        families.insert(family);
        if let Some(other) = files.insert(rank, path.as_path()) {
            bail!(
                "{other:?} and {path:?} are both of rank {rank}: give one run's files of one kind"
            );
        }
    }
    let family = families.pop().context("no file was given")?;
    ensure!(
        families.is_empty(),
        "{family} and {} are not one run's files of one kind",
        families[0]
    );
    Ok((family, files))
}

fn not_one_run(path: &Path) -> String {
    format!(
        "{path:?} is not one rank's file of a Cactus run, such as TimerReport.000052.txt or \
         timertree.3.xml. A report is of one run; `stagelog diff` compares several"
    )
}

impl Row {
    fn add(&mut self, rank: u32, measures: &Measures) {
        let cpu = measures.counters.get(CPU_TIME).copied().unwrap_or_default();
        let tallies = [&mut self.seconds, &mut self.self_seconds, &mut self.cpu_seconds];
        for (tally, figure) in
            tallies.into_iter().zip([measures.seconds, measures.self_seconds, cpu])
        {
            figure.mean.into_iter().for_each(|figure| tally.add(rank, figure));
        }
        self.each_rank.seconds.add(rank, measures.seconds.mean);
        self.each_rank.self_seconds.add(rank, measures.self_seconds.mean);
        self.thorn = self.thorn.take().or_else(|| measures.thorn.clone());
    }

    /// Hands over the figures of single ranks, which are most of its size.
    fn measures(&mut self, ranks: u32, wall: Option<f64>) -> Measures {
        let seconds = known(&self.seconds, ranks);
        let cpu =
            (self.cpu_seconds.ranks > 0).then(|| (CPU_TIME.into(), self.cpu_seconds.over(ranks)));
        Measures {
            seconds,
            self_seconds: known(&self.self_seconds, ranks),
            percent: percent_of(seconds.mean, wall),
            counters: cpu.into_iter().collect(),
            thorn: self.thorn.clone(),
            each_rank: Some(std::mem::take(&mut self.each_rank).into()),
            ..Measures::default()
        }
    }
}

/// A rank without the timer counts as zero, unless no rank has the figure.
fn known(tally: &Tally, ranks: u32) -> Spread {
    tally.over(if tally.ranks > 0 { ranks } else { 0 })
}

impl Merger {
    fn read(files: &BTreeMap<u32, &Path>, pick: Pick) -> Result<Self> {
        let mut merger = Self::default();
        let (mut first_cut, mut cut_ranks) = (None, Vec::new());
        for (&rank, path) in files {
            match file(path, pick) {
                Ok(choice) => {
                    ensure!(is_of_one_rank(&choice.summary), not_one_run(path));
                    if choice.summary.finished || choice.last_whole_iteration.is_some() {
                        merger.add(rank, choice)?;
                    } else {
                        cut_ranks.push(rank);
                        first_cut.get_or_insert(choice);
                    }
                }
                Err(error) => {
                    merger.lost.push(Missing { ranks: vec![rank], why: format!("{error:#}") })
                }
            }
        }
        // Beside other ranks, the timers that a cut file lacks would pass for zeros.
        if let Some(only) = first_cut.filter(|_| merger.first.is_none()) {
            merger.add(cut_ranks.remove(0), only)?;
        }
        if !cut_ranks.is_empty() {
            merger.lost.push(Missing { ranks: cut_ranks, why: "the file is cut short".into() });
        }
        Ok(merger)
    }

    fn add(&mut self, rank: u32, Choice { summary, last_whole_iteration }: Choice) -> Result<()> {
        if let Some(last) = last_whole_iteration {
            self.iterations =
                Some(self.iterations.map_or((last, last), |(a, b)| (a.min(last), b.max(last))));
        }
        self.is_cut |= !summary.finished;
        self.add_rows(rank, &summary)?;
        let (seconds, wait_seconds) = (summary.seconds.mean, summary.split.wait.mean);
        seconds.into_iter().for_each(|seconds| self.wall.add(rank, seconds));
        wait_seconds.into_iter().for_each(|seconds| self.wait.add(rank, seconds));
        self.by_rank.push(LogRank { rank, seconds, wait_seconds });
        if let Some(origin) = &summary.source {
            origin.history.iter().for_each(|report| self.add_report(rank, report));
            // The first warning of a file with several tables says which was taken.
            let skipped = usize::from(origin.tables_in_file > 1);
            self.warnings.extend(
                origin.warnings.iter().take(skipped).filter(|_| self.first.is_none()).cloned(),
            );
            self.warnings.extend(
                origin.warnings.iter().skip(skipped).map(|flaw| format!("Rank {rank}: {flaw}")),
            );
        }
        self.first.get_or_insert(summary);
        Ok(())
    }

    fn add_rows(&mut self, rank: u32, summary: &Summary) -> Result<()> {
        for Stage { name, measures } in &summary.stages {
            self.stages.entry(name.clone()).or_default().add(rank, measures);
        }
        for Event { stage, name, measures } in &summary.events {
            self.events.entry((stage.clone(), name.clone())).or_default().add(rank, measures);
        }
        for Region { path, kind, measures, .. } in &summary.regions {
            let (_, row) = self.regions.entry(path.clone()).or_insert((*kind, Row::default()));
            row.add(rank, measures);
        }
        let (rows, limit) = (self.events.len().max(self.regions.len()), limits::CELLS);
        limits::room_for_row(rows)?;
        ensure!(
            rows * (self.by_rank.len() + 1) <= limit,
            "timers times ranks is over {limit}, which is the limit"
        );
        Ok(())
    }

    fn add_report(&mut self, rank: u32, report: &LogReport) {
        let fresh = || (report.clone(), Tally::default(), IndexMap::new());
        let key = report.table.iteration.unwrap_or(report.table.number);
        let (_, wall, events) = self.history.entry(key).or_insert_with(fresh);
        report.seconds.mean.into_iter().for_each(|seconds| wall.add(rank, seconds));
        for (stage, named) in &report.events {
            for (name, seconds) in named.iter().filter_map(|(name, s)| Some((name, s.mean?))) {
                events.entry((stage.clone(), name.clone())).or_default().add(rank, seconds);
            }
        }
    }

    /// The reports that all ranks have, with the events that are among the longest on all.
    fn history(&mut self, ranks: u32) -> Vec<LogReport> {
        let whole = std::mem::take(&mut self.history).into_values();
        let report = |(first, wall, tallies): Past| {
            let mut events = IndexMap::<String, IndexMap<_, _>>::new();
            for ((stage, name), tally) in
                tallies.into_iter().filter(|(_, tally)| tally.ranks == ranks)
            {
                events.entry(stage).or_default().insert(name, tally.over(ranks));
            }
            let seconds = wall.over(if wall.ranks == ranks { ranks } else { 0 });
            (seconds.mean.is_some() || !events.is_empty()).then_some(LogReport {
                seconds,
                events,
                ..first
            })
        };
        whole.filter_map(report).collect()
    }

    fn finish(mut self, files: &BTreeMap<u32, &Path>) -> Result<Summary> {
        let Some(mut first) = self.first.take() else { bail!("{}", self.lost[0].why) };
        let (read, ranks) =
            (self.by_rank.len() as u32, files.keys().last().map_or(0, |last| last + 1));
        let absent: Vec<u32> = (0..ranks).filter(|rank| !files.contains_key(rank)).collect();
        self.lost.extend(
            (!absent.is_empty()).then(|| Missing { ranks: absent, why: "there is no file".into() }),
        );
        let mut missing_ranks: Vec<u32> =
            self.lost.iter().flat_map(|lost| lost.ranks.clone()).collect();
        missing_ranks.sort_unstable();
        first.notes.retain(|note| note != ONE_RANK);
        first.unavailable.iter_mut().for_each(|gap| {
            gap.what = gap.what.replace("number of ranks, ", "").replace(", slowest rank", "")
        });
        first.split.wait = known(&self.wait, read);
        let seconds = self.wall.over(self.wall.ranks);
        let measures = |row: &mut Row| row.measures(read, seconds.mean);
        let stage =
            |(name, row): (&String, _)| Stage { name: name.clone(), measures: measures(row) };
        let event = |((stage, name), row): (&(String, String), _)| Event {
            stage: stage.clone(),
            name: name.clone(),
            measures: measures(row),
        };
        let history = self.history(read);
        let mut summary = Summary {
            ranks,
            finished: !self.is_cut && missing_ranks.is_empty(),
            missing_ranks,
            seconds,
            stages: self.stages.iter_mut().map(stage).collect(),
            events: self.events.iter_mut().map(event).collect(),
            regions: self.regions(read, seconds.mean),
            missing: self.lost,
            source: first.source.take().map(|origin| Origin {
                warnings: self.warnings,
                by_rank: self.by_rank,
                history,
                ..origin
            }),
            ..first
        };
        summary.findings = odd::findings(&summary);
        Ok(summary)
    }

    /// Depth first, the longest sibling first.
    fn regions(&mut self, ranks: u32, wall: Option<f64>) -> Vec<Region> {
        let region = |(path, (kind, row)): (&Vec<Arc<str>>, &mut (RegionKind, Row))| Region {
            path: path.clone(),
            kind: *kind,
            thread: Thread::Main,
            measures: row.measures(ranks, wall),
        };
        let mut regions: Vec<Region> = self.regions.iter_mut().map(region).collect();
        let order = |path: &[Arc<str>]| {
            let (place, _, (_, row)) = self.regions.get_full(path)?;
            Some((std::cmp::Reverse(row.seconds.over(ranks).mean?.max(0.0).to_bits()), place))
        };
        regions.sort_by_cached_key(|r| {
            (1..=r.path.len()).map(|end| order(&r.path[..end])).collect::<Vec<_>>()
        });
        regions
    }
}
