//! The metrics that a rank published, kept as they were.
//!
//! They depend on every snapshot before them, so a thinned history could not give them again.

use std::io::Read;

use super::format::{self, FileError, Sections};
use super::history::History;
use super::validate::decode;
use crate::metrics::{Frame, StoredFrame, StoredSeries};

#[derive(Default)]
pub(super) struct KeptFrames {
    series_count: usize,
    series: Vec<u8>,
    latest: Vec<u8>,
    earlier: History,
    fits: bool,
}

impl KeptFrames {
    pub fn add(&mut self, frame: &Frame) {
        if self.series_count != frame.series.len() {
            self.series_count = frame.series.len();
            self.series = format::section(format::SERIES, &StoredSeries::of(&frame.series));
        }
        let latest = format::section(format::LATEST_FRAME, &StoredFrame::of(frame));
        let before = std::mem::replace(&mut self.latest, latest);
        if !before.is_empty() {
            let section = || format::framed(format::EARLIER_FRAME, format::payload(&before));
            self.earlier.offer_section(section);
        }
    }

    /// Gives the bytes that they take.
    pub fn shrink_to(&mut self, budget: usize) -> usize {
        let room = budget.checked_sub(self.series.len() + self.latest.len());
        self.fits = room.is_some() && !self.latest.is_empty();
        self.earlier.shrink_to(room.unwrap_or(0));
        self.latest().chain(self.earlier()).map(Vec::len).sum()
    }

    /// These come early in the file, so that a relay which keeps up reads little of it.
    pub fn latest(&self) -> impl Iterator<Item = &Vec<u8>> {
        [&self.series, &self.latest].into_iter().filter(|_| self.fits)
    }

    pub fn earlier(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.earlier.sections()
    }
}

/// Damage after the latest frame ends the earlier ones, which leaves them as true as thinning does.
pub(super) fn read(
    sections: &mut Sections<impl Read>,
    limit: u64,
    after_unix_millis: i64,
) -> Result<Vec<Frame>, FileError> {
    sections.find_totals()?;
    let series = loop {
        match sections.next()?.filter(|_| sections.offset < limit) {
            Some((format::SERIES, payload)) => break decode::<StoredSeries>(&payload)?.known(),
            Some((format::HISTORY | format::TRACE, _)) | None => return Ok(Vec::new()),
            Some(_) => {}
        }
    };
    let latest: StoredFrame = decode(&sections.find(format::LATEST_FRAME)?)?;
    let (mut frames, mut after) = (Vec::new(), after_unix_millis);
    while after < latest.previous_unix_millis
        && sections.offset < limit
        && let Ok(Some((kind, payload))) = sections.next()
        && ![format::HISTORY, format::TRACE].contains(&kind)
    {
        if kind == format::EARLIER_FRAME
            && let Ok(frame) = decode::<StoredFrame>(&payload)
            && (after + 1..latest.unix_millis).contains(&frame.unix_millis)
        {
            after = frame.unix_millis;
            frames.push(frame.restore(&series));
        }
    }
    frames.push(latest.restore(&series));
    Ok(frames)
}
