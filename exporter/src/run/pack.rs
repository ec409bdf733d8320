//! A run as one compressed file, of which any rank can be read alone.
//!
//! `docs/run-format.md` describes the bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zstd::stream::{read::Decoder, write::Encoder};

use super::format::FileError;

const MAGIC: &[u8; 12] = b"STAGELOGPACK";
const VERSION: u32 = 1;
const LABEL_BYTES: usize = 16;
/// Stands for a rank in the label of the first entry, whose content all others may refer to.
const PRIMER: u32 = u32::MAX;
/// Enough for the names and totals of most ranks, which is what they have in common.
const MAX_PRIMER_BYTES: usize = 64 << 10;
const MAX_FILE_BYTES: usize = 32 << 20;
const MAX_WINDOW_LOG: u32 = 23;
const MAX_ENTRIES: usize = 1 << 24;
/// A pack may unpack to this much, and [`MAX_RATIO`] times its own size.
const FREE_BYTES: u64 = 2 << 30;
const MAX_RATIO: u64 = 200;
/// Level 9 saves 1% more in twice the time, and level 19 saves 10% in twenty times.
const LEVEL: i32 = 6;

/// Where one rank's file lies in a pack.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pack: Arc<(PathBuf, Vec<u8>)>,
    offset: u64,
    packed_bytes: u32,
    pub bytes: u32,
}

impl Entry {
    /// The file's bytes, unpacked as they are read.
    pub fn open(&self) -> io::Result<impl Read + use<>> {
        let (path, primer) = &*self.pack;
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let packed = BufReader::new(file.take(self.packed_bytes.into()));
        let mut decoder = Decoder::with_dictionary(packed, primer)?;
        decoder.window_log_max(MAX_WINDOW_LOG)?;
        Ok(decoder.take(self.bytes.into()))
    }
}

/// A pack's ranks, and why there may be more that cannot be found.
pub(super) struct Contents {
    pub entries: BTreeMap<u32, Entry>,
    pub damage: Option<FileError>,
}

/// Lists a pack, or gives `None` for another kind of file.
pub(super) fn list(path: &Path) -> Result<Option<Contents>, FileError> {
    let Ok(mut file) = File::open(path) else { return Ok(None) };
    let mut start = [0; MAGIC.len() + 4];
    if file.read_exact(&mut start).is_err() || !start.starts_with(MAGIC) {
        return Ok(None);
    }
    let version = u32::from_le_bytes(start.as_chunks().0[3]);
    if version > VERSION {
        return Err(FileError::Newer(version));
    }
    let (size, pack) = (file.metadata()?.len(), Arc::new((path.into(), Vec::new())));
    let mut lister = Lister { file, size, pack, unpacked: 0, skipped: false };
    let (PRIMER, primer) = lister.next()? else {
        return Err(FileError::Damaged("the pack lacks its first entry"));
    };
    let mut common = Vec::new();
    primer.open()?.take(MAX_PRIMER_BYTES as u64).read_to_end(&mut common)?;
    lister.pack = Arc::new((path.into(), common));
    let mut entries = BTreeMap::new();
    let damage = lister.fill(&mut entries).err();
    let skipped = lister.skipped.then_some(FileError::Damaged("a checksum does not match"));
    match damage.or(skipped) {
        Some(damage) if entries.is_empty() || lister.is_too_large() => Err(damage),
        damage => Ok(Some(Contents { entries, damage })),
    }
}

struct Lister {
    file: File,
    size: u64,
    pack: Arc<(PathBuf, Vec<u8>)>,
    unpacked: u64,
    /// Whether any bytes were no entry.
    skipped: bool,
}

impl Lister {
    fn is_too_large(&self) -> bool {
        self.unpacked > FREE_BYTES + MAX_RATIO * self.size
    }

    /// Searches on past a damaged label, which then costs only its own rank.
    fn next_label(&mut self) -> Result<[u32; 3], FileError> {
        let mut wanted = LABEL_BYTES;
        loop {
            let mut bytes = Vec::with_capacity(wanted);
            (&mut self.file).take(wanted as u64).read_to_end(&mut bytes)?;
            let mut places = bytes.windows(LABEL_BYTES).enumerate();
            if let Some((at, words)) = places.find_map(|(at, it)| Some((at, read_label(it)?))) {
                self.file.seek_relative((at + LABEL_BYTES) as i64 - bytes.len() as i64)?;
                return Ok(words);
            } else if bytes.len() < wanted {
                return Err(FileError::CutShort);
            }
            self.file.seek_relative(1 - LABEL_BYTES as i64)?;
            (wanted, self.skipped) = ((2 * wanted).min(1 << 16), true);
        }
    }

    fn next(&mut self) -> Result<(u32, Entry), FileError> {
        let [rank, size, packed_bytes] = self.next_label()?;
        self.unpacked += u64::from(size);
        if size as usize > MAX_FILE_BYTES || self.is_too_large() {
            return Err(FileError::Damaged("the pack unpacks to more than any run does"));
        }
        let end = self.file.seek(SeekFrom::Current(packed_bytes.into()))?;
        if end > self.size {
            return Err(FileError::CutShort);
        }
        let offset = end - u64::from(packed_bytes);
        Ok((rank, Entry { pack: self.pack.clone(), offset, packed_bytes, bytes: size }))
    }

    fn fill(&mut self, entries: &mut BTreeMap<u32, Entry>) -> Result<(), FileError> {
        for _ in 0..=MAX_ENTRIES {
            match self.next()? {
                (PRIMER, _) => return Ok(()),
                (rank, entry) => entries.insert(rank, entry),
            };
        }
        Err(FileError::Damaged("the pack has too many ranks"))
    }
}

fn label(rank: u32, bytes: u32, packed_bytes: u32) -> Vec<u8> {
    let words = [rank, bytes, packed_bytes].map(u32::to_le_bytes);
    [words.as_flattened(), &crc32fast::hash(words.as_flattened()).to_le_bytes()].concat()
}

fn read_label(bytes: &[u8]) -> Option<[u32; 3]> {
    let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    (crc32fast::hash(&bytes[..12]) == word(3)).then(|| [0, 1, 2].map(word))
}

fn entry(rank: u32, file: &[u8], primer: &[u8]) -> io::Result<Vec<u8>> {
    if file.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("the file of rank {rank} is larger than 32 MiB")));
    }
    let mut packed = Cursor::new(vec![0; LABEL_BYTES]);
    packed.set_position(LABEL_BYTES as u64);
    let mut encoder = Encoder::with_dictionary(packed, LEVEL, primer)?;
    encoder.set_pledged_src_size(Some(file.len() as u64))?;
    encoder.include_checksum(true)?;
    encoder.write_all(file)?;
    let mut packed = encoder.finish()?.into_inner();
    let label = label(rank, file.len() as u32, (packed.len() - LABEL_BYTES) as u32);
    packed[..LABEL_BYTES].copy_from_slice(&label);
    Ok(packed)
}

/// Makes the pieces of a pack: its start, any ranks, and its end. Threads may share it.
pub struct Packer {
    primer: Vec<u8>,
}

impl Packer {
    /// The extension by which a folder's packs are known.
    pub const EXTENSION: &str = "stagepack";

    /// A packer for files that are like `sample`.
    pub fn like(sample: &[u8]) -> Self {
        Self { primer: sample[..sample.len().min(MAX_PRIMER_BYTES)].to_vec() }
    }

    /// The bytes before the first rank.
    pub fn start(&self) -> io::Result<Vec<u8>> {
        Ok([MAGIC.as_slice(), &VERSION.to_le_bytes(), &entry(PRIMER, &self.primer, &[])?].concat())
    }

    /// The bytes that hold one rank's file.
    pub fn rank(&self, rank: u32, file: &[u8]) -> io::Result<Vec<u8>> {
        entry(rank, file, &self.primer)
    }

    /// The bytes after the last rank, which tell a whole pack from one that is cut short.
    pub fn end(&self) -> Vec<u8> {
        label(PRIMER, 0, 0)
    }
}
