//! Whether a run goes on, told from its ranks' last writes.

use std::time::UNIX_EPOCH;

use serde::Serialize;

use super::seconds;
use crate::run::Rank;

/// A rank that has missed this many writes is taken for dead.
const MISSED_WRITES: f64 = 3.0;
/// Allows for a slow file system, and for hosts whose clocks differ.
const GRACE_SECONDS: f64 = 5.0;

/// How far the ranks that were read have come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// All have finished.
    #[default]
    Finished,
    /// One that has not finished wrote lately.
    Running,
    /// Those that have not finished write no more: they were killed, or this is a copy.
    Stopped,
}

/// The state of a run when it was read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Progress {
    /// Whether it goes on.
    pub state: State,
    /// The longest time between two writes of one rank.
    pub interval_seconds: Option<f64>,
    /// The unfinished ranks that stopped writing while others went on.
    pub silent_ranks: Vec<u32>,
    /// For how long no unfinished rank had ended a region, by its last write.
    pub idle_seconds: Option<f64>,
}

impl Progress {
    /// How long a rank may be silent and yet alive.
    pub fn patience_seconds(&self) -> f64 {
        self.interval_seconds.unwrap_or(0.0) * MISSED_WRITES + GRACE_SECONDS
    }
}

/// A [`Progress`] in the making.
#[derive(Default)]
pub struct Writes {
    /// Each unfinished rank, and when it last wrote.
    unfinished: Vec<(u32, f64)>,
    latest: f64,
    progress: Progress,
}

impl Writes {
    /// Notes one rank's last write. Ranks must come in order.
    pub fn add(&mut self, rank: &Rank) {
        let (header, progress) = (&rank.header, &mut self.progress);
        let interval = Some(seconds(header.interval_nanos)).filter(|&interval| interval > 0.0);
        progress.interval_seconds =
            progress.interval_seconds.into_iter().chain(interval).reduce(f64::max);
        let written = seconds(rank.totals.unix_nanos);
        self.latest = self.latest.max(written);
        if !header.finished {
            self.unfinished.push((header.identity.rank, written));
            let idle = idle_seconds(rank);
            progress.idle_seconds =
                Some(progress.idle_seconds.map_or(idle, |least| least.min(idle)));
        }
    }

    /// The state at the present time.
    pub fn finish(self) -> Progress {
        let patience = self.progress.patience_seconds();
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let state = match &self.unfinished[..] {
            [] => State::Finished,
            ranks if ranks.iter().any(|rank| (now - rank.1).abs() <= patience) => State::Running,
            _ => State::Stopped,
        };
        let silent = self.unfinished.iter().filter(|rank| self.latest - rank.1 > patience);
        Progress { state, silent_ranks: silent.map(|rank| rank.0).collect(), ..self.progress }
    }
}

/// The time since the rank last ended a region, or since its start.
pub(super) fn idle_seconds(Rank { totals, .. }: &Rank) -> f64 {
    seconds(totals.unix_nanos.saturating_sub(totals.last_end_unix_nanos).min(totals.wall_nanos))
}
