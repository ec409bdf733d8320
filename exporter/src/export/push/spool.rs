//! All ranks' reports in a temporary file, so that they can be sent in the order of time though
//! each rank's file is read once and memory holds little more than the run's series.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use super::state::{Sent, SentOfRank, State};
use super::{Outcome, Progress, Watcher};
use crate::health::Health;
use crate::metrics::catalogue::Kind;
use crate::metrics::{DEFAULT_SERIES, Exemplar, Frame, Ledger, RankLabels};
use crate::run::{FileError, Run};

pub struct Spool {
    file: File,
    bytes: u64,
    pub ranks: Vec<SpooledRank>,
    /// Rank by rank, and each rank's oldest first.
    pub reports: Vec<Report>,
}

pub struct SpooledRank {
    pub number: u32,
    pub labels: RankLabels,
    /// It lists the series of the earlier reports too.
    pub latest: Frame,
    /// Oldest first.
    pub exemplars: Vec<Exemplar>,
}

/// One frame of one rank.
#[derive(Clone, Copy)]
pub struct Report {
    /// A place in [`Spool::ranks`].
    pub rank: usize,
    pub unix_millis: i64,
    pub series: usize,
    /// The time and the count of series of the rank's report before, or of its start.
    pub previous_unix_millis: i64,
    pub previous_series: usize,
    offset: u64,
}

impl Spool {
    fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, bytes: 0, ranks: Vec::new(), reports: Vec::new() })
    }

    pub fn of_frame(labels: RankLabels, latest: Frame) -> io::Result<Self> {
        let mut spool = Self::new()?;
        let rank = SpooledRank { number: 0, labels, latest: latest.clone(), exemplars: Vec::new() };
        spool.add(rank, &[latest], None)?;
        Ok(spool)
    }

    /// The reports that come after those `sent`.
    pub fn of_run(run: &Run, sent: &Sent, to: &mut Outcome, watch: Watcher) -> io::Result<Self> {
        let (mut spool, total) = (Self::new()?, run.ranks_with_files().count());
        for (done, number) in run.ranks_with_files().enumerate() {
            watch(Progress { task: "reading", done, total });
            let sent = sent.ranks.get(&number).filter(|sent| sent.series > 0);
            match read(run, number, sent.map_or(i64::MIN, |sent| sent.unix_millis)) {
                Ok((rank, frames)) => {
                    to.complete &= rank.latest.finished;
                    spool.add(rank, &frames, sent)?;
                }
                Err(FileError::Empty) => to.complete = false,
                Err(cause) => to.note_unreadable(number, &cause),
            }
        }
        Ok(spool)
    }

    fn add(
        &mut self,
        rank: SpooledRank,
        all: &[Frame],
        sent: Option<&SentOfRank>,
    ) -> io::Result<()> {
        let mut previous = sent.map(|sent| (sent.unix_millis, sent.series as usize));
        for frame in all {
            let (previous_unix_millis, previous_series) =
                previous.unwrap_or((frame.previous_unix_millis, 0));
            let (unix_millis, series) = (frame.unix_millis, frame.values.len());
            if unix_millis <= previous_unix_millis || series > rank.latest.values.len() {
                continue;
            }
            let (rank, offset) = (self.ranks.len(), self.bytes);
            let report =
                Report { rank, unix_millis, series, previous_unix_millis, previous_series, offset };
            self.reports.push(report);
            let bytes: Vec<_> = frame.values.iter().flat_map(|it| it.to_ne_bytes()).collect();
            self.file.write_all(&bytes)?;
            self.bytes += bytes.len() as u64;
            previous = Some((unix_millis, series));
        }
        self.ranks.push(rank);
        Ok(())
    }

    pub fn mark_sent(&self, reports: &[Report], state: &mut State) {
        for report in reports {
            let sent = state.of_rank(self.ranks[report.rank].number);
            (sent.unix_millis, sent.series) = (report.unix_millis, report.series as u32);
        }
        state.checkpoint();
    }

    /// Loads reports of one rank, which follow each other.
    pub fn load<'a>(&'a self, reports: &'a [Report]) -> io::Result<Loaded<'a>> {
        let values = |report: &Report| {
            let mut bytes = vec![0; report.series * size_of::<f64>()];
            (&self.file).seek(SeekFrom::Start(report.offset))?;
            (&self.file).read_exact(&mut bytes)?;
            Ok(bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect())
        };
        let values = reports.iter().map(values).collect::<io::Result<_>>()?;
        Ok(Loaded { rank: &self.ranks[reports[0].rank], reports, values })
    }
}

pub struct Loaded<'a> {
    pub rank: &'a SpooledRank,
    pub reports: &'a [Report],
    values: Vec<Vec<f64>>,
}

impl Loaded<'_> {
    /// The samples of the series at this place, with a zero before a counter that is new if wanted.
    pub fn samples(&self, at: usize, zero: bool) -> impl Iterator<Item = (i64, f64)> {
        let zero = zero && self.rank.latest.series[at].metric.kind == Kind::Counter;
        let first = self.reports.iter().find(|report| at < report.series);
        let new = first.filter(|report| zero && at >= report.previous_series);
        let all = self.reports.iter().zip(&self.values);
        let values = all.filter_map(move |(it, values)| Some((it.unix_millis, *values.get(at)?)));
        new.map(|report| (report.previous_unix_millis, 0.0)).into_iter().chain(values)
    }
}

fn read(run: &Run, number: u32, after: i64) -> Result<(SpooledRank, Vec<Frame>), FileError> {
    let identity = run.header_of(number)?.identity;
    let mut frames = run.frames(number, after).unwrap_or_default();
    if frames.is_empty() {
        frames = replay(run, number)?;
    }
    let latest = frames.last().cloned().ok_or(FileError::CutShort)?;
    let mut exemplars = Vec::new();
    if number == 0 && latest.unix_millis > after {
        let details = run.details(number)?;
        exemplars = Exemplar::all(&identity, &details.rank.totals, &details.traces);
    }
    Ok((SpooledRank { number, labels: RankLabels::of(&identity), latest, exemplars }, frames))
}

/// Frames from the history, for a file that had no room for them or has lost them.
fn replay(run: &Run, number: u32) -> Result<Vec<Frame>, FileError> {
    let details = run.details(number)?;
    let (header, health) = (&details.rank.header, Health::default());
    let interval = Duration::from_nanos(header.interval_nanos);
    let mut ledger = Ledger::new(header.identity.ranks, interval, DEFAULT_SERIES);
    let mut frames: Vec<_> =
        details.history().map(|it| ledger.frame(&it, &health, false)).collect();
    frames.push(ledger.frame(&details.rank.totals, &health, header.finished));
    Ok(frames)
}
