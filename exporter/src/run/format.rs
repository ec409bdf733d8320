//! The bytes of a rank's file: a preamble, then checksummed sections.

use std::io::{self, Read};

use prost::Message;

use crate::health::Trouble;
use crate::identity::Identity;

/// How a rank's file starts, and a pack too.
pub const MAGIC: &[u8; 8] = b"STAGELOG";
/// Rises only when an older reader would misread a file; new sections and fields leave it alone.
const VERSION: u32 = 2;

const PREAMBLE_BYTES: usize = 12;
const FRAME_BYTES: usize = 12;
/// Twice the totals of a recorder that has reached all its limits.
pub(super) const MAX_SECTION_BYTES: u32 = 16 << 20;

pub(super) const HEADER: u32 = 1;
pub(super) const TOTALS: u32 = 2;
pub(super) const HISTORY: u32 = 3;
pub(super) const TRACE: u32 = 4;
/// In place of [`TOTALS`], from version 2.
pub(super) const DEFLATED_TOTALS: u32 = 7;
pub(super) const SERIES: u32 = 16;
pub(super) const LATEST_FRAME: u32 = 17;
pub(super) const EARLIER_FRAME: u32 = 18;
/// By [`stagelog_layer::snapshot::LapEnd`].
pub(super) const LAPS: [u32; 2] = [5, 6];

/// The first section: whose file this is, and how far that rank has come.
#[derive(Clone, PartialEq, Message)]
pub struct Header {
    /// The rank and its run.
    #[prost(message, required, tag = "1")]
    pub identity: Identity,
    /// When the rank started.
    #[prost(uint64, tag = "2")]
    pub start_unix_nanos: u64,
    /// Time between the rank's writes.
    #[prost(uint64, tag = "3")]
    pub interval_nanos: u64,
    /// Whether this is the rank's last write.
    #[prost(bool, tag = "4")]
    pub finished: bool,
    /// The outputs that have failed.
    #[prost(message, repeated, tag = "5")]
    pub troubles: Vec<Trouble>,
    /// The size of all later sections, which tells a file that is cut short without reading them.
    #[prost(uint64, tag = "6")]
    pub body_bytes: u64,
    /// How many traces the rank has completed, which tells a relay whether to read them.
    #[prost(uint64, tag = "15")]
    pub traces_made: u64,
}

/// Why one rank's file, or a part of it, cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The rank has not got as far as writing.
    #[error("there is no file")]
    Absent,
    /// The rank reserved its file and has not written it.
    #[error("the file is empty")]
    Empty,
    /// Some other kind of file.
    #[error("the file is not a stagelog file")]
    NotStagelog,
    /// The file has this format version, which is too new.
    #[error("the file has the newer format {0}: upgrade stagelog")]
    Newer(u32),
    /// The file ends early.
    #[error("the file is cut short")]
    CutShort,
    /// The file's content is wrong in the way given.
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    /// The file belongs to another launch or another rank.
    #[error("the file belongs to another run or rank")]
    Foreign,
    /// The system could not read it.
    #[error("the file cannot be read: {0}")]
    Io(#[from] io::Error),
}

/// The bytes before `body`, whose sections come one a piece. They have the oldest version that
/// has such sections, so that older releases read what they can.
pub(super) fn start(header: &Header, body: &[&Vec<u8>]) -> Vec<u8> {
    let version = 1 + u32::from(body.iter().any(|section| word(section, 0) == DEFLATED_TOTALS));
    let body_bytes = body.iter().map(|section| section.len() as u64).sum();
    let header = section(HEADER, &Header { body_bytes, ..header.clone() });
    [MAGIC.as_slice(), &version.to_le_bytes(), &header].concat()
}

/// One whole section, ready to be written.
pub(super) fn section(kind: u32, message: &impl Message) -> Vec<u8> {
    // A vector always has room.
    sealed(kind, message.encoded_len(), |section| _ = message.encode(section))
}

pub(super) fn framed(kind: u32, payload: &[u8]) -> Vec<u8> {
    sealed(kind, payload.len(), |section| section.extend(payload))
}

fn sealed(kind: u32, length: usize, append_payload: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut section = Vec::with_capacity(FRAME_BYTES + length);
    section.extend([kind, length as u32, 0].map(u32::to_le_bytes).as_flattened());
    append_payload(&mut section);
    let sum = checksum(&section, payload(&section));
    section[8..FRAME_BYTES].copy_from_slice(&sum.to_le_bytes());
    section
}

pub(super) fn payload(section: &[u8]) -> &[u8] {
    &section[FRAME_BYTES..]
}

fn checksum(frame: &[u8], payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&frame[..8]);
    hasher.update(payload);
    hasher.finalize()
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}

/// Reads a file's sections in order.
pub(super) struct Sections<R> {
    input: R,
    /// How many bytes have been read.
    pub offset: u64,
}

impl<R: Read> Sections<R> {
    pub fn open(input: R) -> Result<Self, FileError> {
        let mut sections = Self { input, offset: 0 };
        let start = sections.up_to(PREAMBLE_BYTES)?;
        match start.len() {
            0 => Err(FileError::Empty),
            length if !MAGIC.starts_with(&start[..length.min(8)]) => Err(FileError::NotStagelog),
            1..PREAMBLE_BYTES => Err(FileError::CutShort),
            _ => match word(&start, 2) {
                0 => Err(FileError::Damaged("its format version is 0")),
                1..=VERSION => Ok(sections),
                newer => Err(FileError::Newer(newer)),
            },
        }
    }

    fn up_to(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        self.offset += (&mut self.input).take(length as u64).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }

    /// The next section's kind and payload, or `None` at the end.
    pub fn next(&mut self) -> Result<Option<(u32, Vec<u8>)>, FileError> {
        let frame = self.up_to(FRAME_BYTES)?;
        match frame.len() {
            0 => return Ok(None),
            FRAME_BYTES => {}
            _ => return Err(FileError::CutShort),
        }
        let [kind, length, sum] = [0, 1, 2].map(|index| word(&frame, index));
        if length > MAX_SECTION_BYTES {
            return Err(FileError::Damaged("a section is larger than 16 MiB"));
        }
        let payload = self.up_to(length as usize)?;
        if payload.len() < length as usize {
            return Err(FileError::CutShort);
        }
        if checksum(&frame, &payload) != sum {
            return Err(FileError::Damaged("a checksum does not match"));
        }
        Ok(Some((kind, payload)))
    }

    /// The payload of the next section of this kind.
    pub fn find(&mut self, wanted: u32) -> Result<Vec<u8>, FileError> {
        Ok(self.find_any(&[wanted])?.1)
    }

    /// The totals' section, as it is stored.
    pub fn find_totals(&mut self) -> Result<(u32, Vec<u8>), FileError> {
        self.find_any(&[TOTALS, DEFLATED_TOTALS])
    }

    fn find_any(&mut self, wanted: &[u32]) -> Result<(u32, Vec<u8>), FileError> {
        loop {
            let section = self.next()?.ok_or(FileError::CutShort)?;
            if wanted.contains(&section.0) {
                return Ok(section);
            }
        }
    }
}
