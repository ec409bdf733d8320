//! Reads one rank's file, trusting nothing in it.

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::Path;

use stagelog_layer::snapshot::{Snapshot, Trace};

use super::format::{self, FileError, Header, Sections};
use super::history::with_names;
use super::validate::{self, decode};

/// How much is read of history and traces; four times what a writer keeps.
const MAX_DETAIL_BYTES: u64 = 8 << 20;

/// One rank's latest totals. Parents come before children and every index is in range.
#[derive(Clone, Debug)]
pub struct Rank {
    /// Who the rank is, and whether it finished.
    pub header: Header,
    /// Its latest snapshot.
    pub totals: Snapshot,
    /// Whether the file ends early, so that history or traces are missing.
    pub cut_short: bool,
}

/// All that one rank's file holds.
#[derive(Debug)]
pub struct Details {
    /// The latest totals.
    pub rank: Rank,
    /// The kept traces, oldest first. Their regions and counters are those of the totals.
    pub traces: Vec<Trace>,
    /// Why the rest of the history and traces could not be read, if some could not.
    pub damage: Option<FileError>,
    points: Vec<Snapshot>,
}

impl Details {
    /// The kept snapshots before the latest, oldest first.
    pub fn history(&self) -> impl ExactSizeIterator<Item = Snapshot> {
        self.points.iter().map(|point| with_names(point, &self.rank.totals))
    }

    fn read_rest(&mut self, sections: &mut Sections<BufReader<File>>) -> Result<(), FileError> {
        let limit = sections.offset + MAX_DETAIL_BYTES;
        while let Some((kind, payload)) = sections.next()? {
            if sections.offset > limit {
                return Err(FileError::Damaged("its history and traces are larger than 8 MiB"));
            } else if kind == format::HISTORY {
                let point = decode(&payload)?;
                validate::figures(&point, &self.rank.totals)?;
                self.points.push(point);
            } else if kind == format::TRACE {
                let trace = decode(&payload)?;
                validate::trace(&trace, &self.rank.totals)?;
                self.traces.push(trace);
            }
        }
        if self.rank.cut_short { Err(FileError::CutShort) } else { Ok(()) }
    }
}

/// A file of which the header has been read.
pub(super) struct RankFile {
    pub header: Header,
    sections: Sections<BufReader<File>>,
    cut_short: bool,
}

impl RankFile {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        // Opening a named pipe would wait for a writer.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(FileError::NotStagelog);
        }
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => FileError::Absent,
            _ => error.into(),
        })?;
        let size = file.metadata()?.len();
        let mut sections = Sections::open(BufReader::new(file))?;
        let header: Header = decode(&sections.find(format::HEADER)?)?;
        validate::header(&header)?;
        let cut_short = size < sections.offset.saturating_add(header.body_bytes);
        Ok(Self { header, sections, cut_short })
    }

    pub fn totals(&mut self) -> Result<Rank, FileError> {
        let totals = decode(&self.sections.find(format::TOTALS)?)?;
        validate::totals(&totals)?;
        Ok(Rank { header: self.header.clone(), totals, cut_short: self.cut_short })
    }

    pub fn details(mut self) -> Result<Details, FileError> {
        let rank = self.totals()?;
        let mut details = Details { rank, traces: Vec::new(), damage: None, points: Vec::new() };
        details.damage = details.read_rest(&mut self.sections).err();
        details.traces.sort_by_key(|trace| trace.spans[0].start_unix_nanos);
        Ok(details)
    }
}
