//! When a region that is mostly short makes its long calls, as one that writes checkpoints does.

/// In entries of the region.
#[derive(Default)]
pub(super) struct Rhythm {
    latest: u64,
    /// Between the latest long call and the one before.
    period: u64,
}

impl Rhythm {
    /// Notes a long call, and gives the entries to the next reading. That is the next call, which
    /// may be long too, unless long calls have come alone. Then a reading midway tells the pace
    /// of what happens between them.
    pub fn after_long(&mut self, entry: u64) -> u64 {
        let have_come_alone = self.period > 1;
        (self.latest, self.period) = (entry, entry.saturating_sub(self.latest));
        if have_come_alone { self.period / 2 } else { 1 }
    }

    /// The entries from `entry` to the next long call, if they keep their period.
    pub fn until_long(&self, entry: u64) -> Option<u64> {
        (self.latest + self.period).checked_sub(entry).filter(|&entries| entries > 0)
    }
}
