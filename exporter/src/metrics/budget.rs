//! How a run's series are shared among its ranks, and within a rank over time.

/// The series of a whole run, unless `STAGELOG_SERIES` says otherwise.
pub const DEFAULT_SERIES: usize = 140_000;
/// Past this many ranks an event gets only calls and self seconds.
const WIDE_RANKS: u32 = 64;
/// Room for a rank's gauges, a few stages and `other`.
const LEAST_PER_RANK: usize = 64;
/// This bounds a rank's memory.
const MOST_PER_RANK: usize = 12_000;
/// The gauges and health counters of a rank, which are never refused.
const FIXED: usize = 21;
const WEEK_MINUTES: f64 = 7.0 * 24.0 * 60.0;

/// Who asks for series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    /// A stage's calls and times.
    Stage,
    /// A stage's other figures.
    StageDetail,
    /// A value that the program reports.
    Value,
    /// A stage's `other`.
    Spill,
    /// An event that took a good part of the last interval.
    HotEvent,
    /// An event seen for the first time, or a new figure of one that has series.
    NewEvent,
    /// An event that was refused before.
    WaitingEvent,
}

#[derive(Default)]
pub(super) struct Budget {
    pub wide: bool,
    per_rank: usize,
    /// `per_rank` less what must stay free for the series that are never refused.
    room: usize,
    /// From 0 at the start to 1 after a week, by equal steps for each doubling of the run's length.
    age: f64,
    pub finished: bool,
    events: usize,
    values: usize,
    stages: usize,
    spills: usize,
}

impl Budget {
    pub fn new(run_series: usize, ranks: u32) -> Self {
        let per_rank = (run_series / ranks.max(1) as usize).clamp(LEAST_PER_RANK, MOST_PER_RANK);
        let wide = ranks > WIDE_RANKS;
        Self { wide, per_rank, ..Self::default() }
    }

    /// `last_resort` is how many series the `other` of all stages may need.
    pub fn advance(&mut self, wall_nanos: u64, finished: bool, last_resort: usize) {
        self.age = ((wall_nanos as f64 / 60e9).ln_1p() / WEEK_MINUTES.ln_1p()).min(1.0);
        self.finished = finished;
        self.room = self.per_rank.saturating_sub(FIXED + last_resort);
    }

    /// Takes `count` series if the claim may have them. The shares grow with the run's age, and
    /// what earlier events leave of them is the reserve for later ones.
    pub fn grant(&mut self, claim: Claim, count: usize) -> bool {
        let used = self.stages + self.values + self.events + self.spills;
        let for_events = self.room.saturating_sub(self.stages + self.values);
        let (held, of, first, last) = match claim {
            Claim::Stage => (used, self.room, 0.9, 1.0),
            Claim::StageDetail if self.wide => (self.stages, self.room, 0.45, 0.5),
            Claim::StageDetail => (self.stages, self.room, 0.5, 0.6),
            Claim::Spill => (self.spills, self.room, 0.1, 0.1),
            Claim::Value => (self.values, self.room, 0.1, 0.15),
            Claim::HotEvent => (self.events, for_events, 0.65, 0.8),
            Claim::NewEvent if self.finished => (self.events, for_events, 0.8, 0.9),
            Claim::NewEvent => (self.events, for_events, 0.55, 0.9),
            Claim::WaitingEvent => (self.events, for_events, 0.45, 0.6),
        };
        let share = first + (last - first) * self.age;
        let fits = used + count <= self.room && (held + count) as f64 <= share * of as f64;
        if fits {
            *match claim {
                Claim::Stage | Claim::StageDetail => &mut self.stages,
                Claim::Spill => &mut self.spills,
                Claim::Value => &mut self.values,
                _ => &mut self.events,
            } += count;
        }
        fits
    }
}
