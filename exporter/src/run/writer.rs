//! Writes one rank's file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use prost::Message;
use stagelog_layer::snapshot::{LapSeries, Snapshot, Trace};

use super::deflated::deflate;
use super::format::{self, Header};
use super::frames::KeptFrames;
use super::history::History;
use super::rank_file_name;
use super::traces::KeptTraces;
use crate::health::Trouble;
use crate::identity::Identity;
use crate::metrics::Frame;

/// What totals, history and traces may take of a file's 2 MB. Laps take under 200 KB.
const BUDGET_BYTES: usize = 1_690_000;
/// Larger totals are compressed, which takes some 20 ms a megabyte.
const MOST_PLAIN_BYTES: usize = 1_000_000;
const FRAMES_PERCENT: usize = 22;
const HISTORY_PERCENT: usize = 40;

/// Keeps one rank's file up to date, in memory that does not grow with the run's length.
pub struct Writer {
    path: PathBuf,
    header: Header,
    frames: KeptFrames,
    history: History,
    traces: KeptTraces,
}

impl Writer {
    /// A writer into `directory`, which must exist. It touches nothing until the first write.
    pub fn new(directory: PathBuf, identity: Identity, interval: Duration) -> Self {
        // The program may change its working directory.
        let directory = std::path::absolute(&directory).unwrap_or(directory);
        let interval_nanos = u64::try_from(interval.as_nanos()).unwrap_or(u64::MAX);
        Self {
            path: directory.join(rank_file_name(identity.rank)),
            header: Header { identity, interval_nanos, ..Header::default() },
            frames: KeptFrames::default(),
            history: History::default(),
            traces: KeptTraces::default(),
        }
    }

    /// Has the next write store the metrics that the rank publishes, for `stagelog push`.
    pub fn add_frame(&mut self, frame: &Frame) {
        self.frames.add(frame);
    }

    /// Replaces the file in one step, so that a reader sees the old one or the new one, whole.
    ///
    /// `traces` are those since the last call. After an error the old file stands, and the next
    /// call that succeeds stores this one's history and traces too.
    pub fn write(
        &mut self,
        snapshot: &Snapshot,
        traces: &[Trace],
        troubles: Vec<Trouble>,
        finished: bool,
    ) -> io::Result<()> {
        let fixed = totals_and_laps(snapshot);
        let room = BUDGET_BYTES.saturating_sub(fixed[0].len());
        let room = room - self.frames.shrink_to(room * FRAMES_PERCENT / 100);
        let history_room = room * HISTORY_PERCENT / 100;
        self.history.shrink_to(history_room);
        for trace in traces {
            self.traces.offer(trace, snapshot);
        }
        self.traces.shrink_to(room - history_room);

        let latest = fixed[..1].iter().chain(self.frames.latest()).chain(&fixed[1..]);
        let earlier = self.frames.earlier().chain(self.history.sections());
        let body: Vec<&Vec<u8>> = latest.chain(earlier).chain(self.traces.sections()).collect();
        self.header.start_unix_nanos = snapshot.unix_nanos.saturating_sub(snapshot.wall_nanos);
        self.header.finished = finished;
        self.header.troubles = troubles;
        self.header.traces_made += traces.len() as u64;
        let outcome = self.replace_file(&body);
        self.history.offer(snapshot);
        outcome
    }

    fn replace_file(&self, body: &[&Vec<u8>]) -> io::Result<()> {
        let draft = self.path.with_extension("part");
        let write = || {
            let mut file = BufWriter::with_capacity(128 << 10, File::create(&draft)?);
            file.write_all(&format::start(&self.header, body))?;
            body.iter().try_for_each(|section| file.write_all(section))?;
            drop(file.into_inner()?);
            fs::rename(&draft, &self.path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

/// The samples of laps stand apart, since most readers want only the totals.
fn totals_and_laps(snapshot: &Snapshot) -> Vec<Vec<u8>> {
    let mut totals = snapshot.clone();
    let apart = |series: &mut LapSeries| {
        Some(format::section(format::LAPS[series.end() as usize], &series.sample.take()?))
    };
    let laps: Vec<_> = totals.laps.iter_mut().filter_map(apart).collect();
    let totals = match totals.encoded_len() {
        ..=MOST_PLAIN_BYTES => format::section(format::TOTALS, &totals),
        _ => format::framed(format::DEFLATED_TOTALS, &deflate(totals, BUDGET_BYTES)),
    };
    [totals].into_iter().chain(laps).collect()
}
