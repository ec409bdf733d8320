//! Sums up the forms that have a row for each stage, event and rank: CSV and Python.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use stagelog::summary::{EachRank, Measures, Missing, Spread, Tally, counter};

use super::{MAIN_STAGE, stage_name};
use crate::import::limits;
use crate::import::table::{MAIN, Namer, Table, percent_of};

/// The name of the row that is a stage's total.
pub const SUMMARY: &str = "summary";

/// The places of a row's figures.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Count,
    Time,
    Flops,
    Messages,
    MessageLength,
    Reductions,
    SyncTime,
}

pub type Figures = [Option<f64>; 7];

/// One stage or event over the ranks.
#[derive(Default)]
struct Row {
    tallies: [Tally; 7],
    each_rank: EachRank,
    /// The highest rank's figures, kept apart because the log may end within that rank.
    highest: Option<(u32, Figures)>,
}

impl Row {
    fn add(&mut self, rank: u32, figures: Figures) {
        let is_highest = self.highest.is_none_or(|(highest, _)| rank >= highest);
        let lower =
            if is_highest { self.highest.replace((rank, figures)) } else { Some((rank, figures)) };
        self.tally(lower);
    }

    fn tally(&mut self, of_rank: Option<(u32, Figures)>) {
        let Some((rank, figures)) = of_rank else { return };
        for (tally, figure) in self.tallies.iter_mut().zip(figures) {
            figure.into_iter().for_each(|figure| tally.add(rank, figure));
        }
        self.each_rank.calls.add(rank, figures[Field::Count as usize]);
        self.each_rank.seconds.add(rank, figures[Field::Time as usize]);
    }

    fn without(mut self, left_out: Option<u32>) -> Self {
        self.tally(self.highest.filter(|(rank, _)| Some(*rank) != left_out));
        self.each_rank.calls.sort();
        self.each_rank.seconds.sort();
        self
    }
}

/// The rows of one stage and name. Two events may have one name; then each rank has two rows.
#[derive(Default)]
struct Namesakes {
    rows: Vec<Row>,
    latest_rank: Option<u32>,
    rows_of_that_rank: usize,
}

#[derive(Default)]
struct Rank {
    rows: u64,
    stage_seconds: f64,
    wall_seconds: Option<f64>,
}

#[derive(Default)]
pub struct Ranks {
    /// How many the log says that it has.
    pub stated: Option<u32>,
    rows: IndexMap<(String, String), Namesakes>,
    distinct: usize,
    ranks: BTreeMap<u32, Rank>,
    has_idle_rows: bool,
}

impl Ranks {
    fn rank(&mut self, rank: u32) -> Result<&mut Rank> {
        let limit = limits::RANKS;
        ensure!(rank < limit, "rank {rank} is past {limit} ranks, which is the limit");
        Ok(self.ranks.entry(rank).or_default())
    }

    pub fn set_wall_time(&mut self, rank: u32, seconds: Option<f64>) -> Result<()> {
        self.rank(rank).map(|rank| rank.wall_seconds = seconds)
    }

    pub fn add(&mut self, stage: &str, event: &str, rank: u32, figures: Figures) -> Result<()> {
        self.rank(rank)?.rows += 1;
        self.has_idle_rows |= figures[Field::Count as usize] == Some(0.0);
        let key = (stage.trim().into(), event.trim().into());
        let namesakes = self.rows.entry(key).or_default();
        let is_repeat = namesakes.latest_rank.replace(rank) == Some(rank);
        namesakes.rows_of_that_rank = if is_repeat { namesakes.rows_of_that_rank + 1 } else { 0 };
        if namesakes.rows_of_that_rank == namesakes.rows.len() {
            limits::room_for_row(self.distinct)?;
            self.distinct += 1;
            namesakes.rows.push(Default::default());
        }
        namesakes.rows[namesakes.rows_of_that_rank].add(rank, figures);
        // A later row of this name is an event.
        if event == SUMMARY && !is_repeat {
            self.rank(rank)?.stage_seconds += figures[Field::Time as usize].unwrap_or(0.0);
        }
        Ok(())
    }

    /// Whether the last rank lacks rows. PETSc writes every event for every rank, used or not.
    fn ends_early(&self) -> bool {
        let mut rows = self.ranks.values().map(|rank| rank.rows).filter(|&rows| rows > 0);
        let last = rows.next_back();
        self.has_idle_rows && rows.min().is_some_and(|fewest| last < Some(fewest))
    }

    /// Whether more rows should follow the next one, which is of this rank.
    pub fn expects_more_after(&self, rank: u32) -> bool {
        let rows = self.ranks.get(&rank).map_or(0, |rank| rank.rows) + 1;
        let others = self.ranks.range(..rank).map(|(_, rank)| rank.rows).min();
        self.stated > Some(rank.saturating_add(1)) || (self.has_idle_rows && others > Some(rows))
    }

    /// `is_cut` says that the log ends within a row.
    pub fn fill(self, table: &mut Table, is_cut: bool) -> Result<()> {
        let present: Vec<u32> = self.ranks.iter().filter(|r| r.1.rows > 0).map(|r| *r.0).collect();
        let Some(&last) = present.last() else { return Ok(()) };
        let summary = &mut table.summary;
        summary.ranks = self.stated.unwrap_or(0).max(last + 1);
        table.is_whole = !is_cut && !self.ends_early() && last + 1 == summary.ranks;
        // Only a like number of rows shows that the last rank of a cut log has all of its own.
        let is_last_whole = self.has_idle_rows && present.len() > 1 && !self.ends_early();
        let cut_rank = (!table.is_whole && !is_last_whole).then_some(last);
        // With a part of one rank, each row would be over other ranks than the next.
        let left_out = cut_rank.filter(|_| present.len() > 1);
        let absent = (0..summary.ranks).filter(|r| present.binary_search(r).is_err()).collect();
        let causes = [
            (Vec::from_iter(left_out), "the log is cut short before the end of its rows"),
            (absent, "the log has no rows for them"),
        ];
        for (ranks, why) in causes.into_iter().filter(|(ranks, _)| !ranks.is_empty()) {
            summary.missing_ranks.extend(&ranks);
            summary.missing.push(Missing { ranks, why: why.into() });
        }
        summary.missing_ranks.sort_unstable();
        // A rank without a row did nothing there.
        let ranks = present.len() as u32 - u32::from(left_out.is_some());
        summary.seconds = self.wall_time(cut_rank, &summary.missing_ranks);
        let wall = summary.seconds.mean;
        let mut namer = Namer::default();
        let mut names = BTreeMap::from([(MAIN_STAGE.to_owned(), namer.unique("", MAIN))]);
        for ((stage, event), namesakes) in self.rows {
            let stage = names.entry(stage).or_insert_with_key(|s| namer.unique("", stage_name(s)));
            for (place, row) in namesakes.rows.into_iter().enumerate() {
                let is_stage = event == SUMMARY && place == 0;
                match measures(row.without(left_out), ranks, wall, is_stage) {
                    Some(measures) if is_stage => table.add_stage(stage, measures)?,
                    Some(measures) => table.add_event(stage, &event, measures)?,
                    None => {}
                }
            }
        }
        let why = "this form does not hold them; -log_view :F.xml:ascii_xml does";
        table.lacks("nesting, self time", why);
        Ok(())
    }

    /// As the log states it, or else the sum of the stages, which leave each other out.
    fn wall_time(&self, cut_rank: Option<u32>, missing: &[u32]) -> Spread {
        let mut wall = Tally::default();
        for (&number, rank) in self.ranks.iter().filter(|r| missing.binary_search(r.0).is_err()) {
            let summed =
                Some(rank.stage_seconds).filter(|&sum| sum > 0.0 && cut_rank != Some(number));
            rank.wall_seconds.or(summed).into_iter().for_each(|seconds| wall.add(number, seconds));
        }
        wall.over(wall.ranks)
    }
}

/// Nothing for a stage or event that was never used.
fn measures(
    Row { tallies, each_rank, .. }: Row,
    ranks: u32,
    wall: Option<f64>,
    is_stage: bool,
) -> Option<Measures> {
    let spread = |field: Field| {
        let tally = &tallies[field as usize];
        tally.over(if tally.ranks == 0 { 0 } else { tally.ranks.max(ranks) })
    };
    let is_used = |field| spread(field).max > Some(0.0);
    // A stage's count is 1 whether it was used or not.
    (is_used(Field::Time) || is_used(Field::Flops) || (is_used(Field::Count) && !is_stage))
        .then_some(())?;
    let (seconds, flops) = (spread(Field::Time), spread(Field::Flops));
    let rate = flops.sum.zip(seconds.max).map(|(flops, seconds)| flops / seconds);
    let mut measures = Measures {
        calls: spread(Field::Count),
        seconds,
        percent: percent_of(seconds.mean, wall),
        flops,
        flops_per_second: rate.filter(|rate| rate.is_finite()),
        each_rank: Some(each_rank.into()),
        ..Measures::default()
    };
    measures.counters.extend([
        (counter::MESSAGES.into(), halved(spread(Field::Messages))),
        (counter::MESSAGE_BYTES.into(), halved(spread(Field::MessageLength))),
        (counter::REDUCTIONS.into(), spread(Field::Reductions)),
    ]);
    measures.counters.extend(
        is_used(Field::SyncTime).then(|| (counter::SYNC_SECONDS.into(), spread(Field::SyncTime))),
    );
    Some(measures)
}

/// A rank counts what it sends and what it receives; the text table counts each message once.
fn halved(spread: Spread) -> Spread {
    let [sum, mean, min, max] =
        [spread.sum, spread.mean, spread.min, spread.max].map(|f| Some(f? / 2.0));
    Spread { sum, mean, min, max, ..spread }
}
