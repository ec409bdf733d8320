//! Reads one rank's file, trusting nothing in it.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::PathBuf;

use prost::Message;
use stagelog_layer::snapshot::{LapEnd, LapSample, Snapshot, Trace};

use super::deflated::inflate;
use super::format::{self, FileError, Header, Sections};
use super::history::with_names;
use super::validate::{self, decode};
use crate::metrics::Frame;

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

    fn read_rest(&mut self, sections: &mut Sections<Input>) -> Result<(), FileError> {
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

/// One rank's totals and earlier snapshots, of which only those asked for are decoded.
pub struct History {
    /// The latest totals.
    pub rank: Rank,
    /// Each earlier snapshot's wall time and bytes, oldest first.
    points: Vec<(u64, Vec<u8>)>,
}

/// The one field of a [`Snapshot`] by which it is chosen.
#[derive(Message)]
struct Moment {
    #[prost(uint64, tag = "2")]
    wall_nanos: u64,
}

impl History {
    /// The wall time of each snapshot, oldest first. The last is that of the totals.
    pub fn nanos(&self) -> Vec<u64> {
        self.points.iter().map(|point| point.0).chain([self.rank.totals.wall_nanos]).collect()
    }

    /// The snapshot at this place in [`Self::nanos`].
    pub fn snapshot(&self, index: usize) -> Result<Snapshot, FileError> {
        let totals = &self.rank.totals;
        let Some((_, payload)) = self.points.get(index) else { return Ok(totals.clone()) };
        let point = decode(payload)?;
        validate::figures(&point, totals)?;
        Ok(with_names(&point, totals))
    }
}

type Input = Box<dyn Read>;

/// Where a rank's file is kept.
#[derive(Clone, Debug)]
pub(super) enum Place {
    File(PathBuf),
    #[cfg(feature = "pack")]
    Packed(super::pack::Entry),
}

impl Place {
    /// The file's bytes, and how many there are.
    fn open(&self) -> Result<(Input, u64), FileError> {
        match self {
            // Opening a named pipe would wait for a writer.
            Self::File(path) if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => {
                Err(FileError::NotStagelog)
            }
            Self::File(path) => {
                let file = File::open(path).map_err(|error| match error.kind() {
                    ErrorKind::NotFound => FileError::Absent,
                    _ => error.into(),
                })?;
                let size = file.metadata()?.len();
                Ok((Box::new(BufReader::new(file)), size))
            }
            #[cfg(feature = "pack")]
            Self::Packed(entry) => Ok((Box::new(entry.open()?), entry.bytes.into())),
        }
    }

    /// The file as it is, damage and all, up to a little more than a pack takes.
    #[cfg(feature = "pack")]
    pub fn bytes(&self) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::new();
        self.open()?.0.take(33 << 20).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A file of which the header has been read.
pub(super) struct RankFile {
    pub header: Header,
    sections: Sections<Input>,
    cut_short: bool,
}

impl RankFile {
    pub fn open(place: &Place) -> Result<Self, FileError> {
        let (input, size) = place.open()?;
        let mut sections = Sections::open(input)?;
        let header: Header = decode(&sections.find(format::HEADER)?)?;
        validate::header(&header)?;
        let cut_short = size < sections.offset.saturating_add(header.body_bytes);
        Ok(Self { header, sections, cut_short })
    }

    pub fn totals(&mut self) -> Result<Rank, FileError> {
        let totals = match self.sections.find_totals()? {
            (format::DEFLATED_TOTALS, payload) => decode(&inflate(&payload)?)?,
            (_, payload) => decode(&payload)?,
        };
        validate::totals(&totals)?;
        Ok(Rank { header: self.header.clone(), totals, cut_short: self.cut_short })
    }

    pub fn lap_sample(mut self, end: LapEnd) -> Result<LapSample, FileError> {
        let sample = decode(&self.sections.find(format::LAPS[end as usize])?)?;
        validate::lap_sample(&sample)?;
        Ok(sample)
    }

    /// Damage ends the history early, which leaves it as true as thinning does.
    pub fn history(mut self) -> Result<History, FileError> {
        let rank = self.totals()?;
        let limit = self.sections.offset + MAX_DETAIL_BYTES;
        let mut points: Vec<(u64, Vec<u8>)> = Vec::new();
        while let Ok(Some((kind, payload))) = self.sections.next() {
            if kind == format::TRACE || self.sections.offset > limit {
                break;
            } else if kind == format::HISTORY {
                let Ok(Moment { wall_nanos }) = decode(&payload) else { break };
                let rises = points.last().is_none_or(|last| last.0 < wall_nanos);
                if rises && wall_nanos < rank.totals.wall_nanos {
                    points.push((wall_nanos, payload));
                }
            }
        }
        Ok(History { rank, points })
    }

    /// The file without its history and traces.
    #[cfg(feature = "pack")]
    pub fn abridged(mut self) -> Result<Vec<u8>, FileError> {
        let limit = self.sections.offset + 4 * MAX_DETAIL_BYTES;
        let mut body = Vec::new();
        while self.sections.offset < limit {
            match self.sections.next() {
                Ok(Some((format::HISTORY | format::TRACE | format::EARLIER_FRAME, _))) => {}
                Ok(Some((kind, payload))) => body.push(format::framed(kind, &payload)),
                Err(cause) if body.is_empty() => return Err(cause),
                _ => break,
            }
        }
        Ok([format::start(&self.header, &body.iter().collect::<Vec<_>>()), body.concat()].concat())
    }

    pub fn frames(mut self, after_unix_millis: i64) -> Result<Vec<Frame>, FileError> {
        let limit = self.sections.offset + 4 * MAX_DETAIL_BYTES;
        super::frames::read(&mut self.sections, limit, after_unix_millis)
    }

    pub fn details(mut self) -> Result<Details, FileError> {
        let rank = self.totals()?;
        let mut details = Details { rank, traces: Vec::new(), damage: None, points: Vec::new() };
        details.damage = details.read_rest(&mut self.sections).err();
        details.traces.sort_by_key(|trace| trace.spans[0].start_unix_nanos);
        Ok(details)
    }
}
