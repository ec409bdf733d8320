//! A run before it is sealed, by what `docs/run-format.md` says and with none of the writer's checks.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use flate2::Compression;
use flate2::bufread::DeflateEncoder;
use prost::Message;
use stagelog::run::{MAGIC, Packer, rank_file_name};

use crate::mutate;
use crate::wire::{self, Value};

const PREAMBLE_BYTES: usize = 12;
const FRAME_BYTES: usize = 12;
const TOTALS: u32 = 2;
const DEFLATED_TOTALS: u32 = 7;

/// A run, and how to store it. As bytes, it is an input of the fuzzer.
#[derive(Clone, Message)]
pub struct Case {
    /// Each rank's file, as a message whose tags are the kinds of its sections.
    #[prost(bytes = "vec", repeated, tag = "1")]
    files: Vec<Vec<u8>>,
    #[prost(bool, tag = "2")]
    packed: bool,
    #[prost(bool, tag = "3")]
    deflated: bool,
    /// A bit to flip once it is sealed, in the last file or the pack.
    #[prost(uint32, optional, tag = "4")]
    flip: Option<u32>,
    /// Where to cut that file.
    #[prost(uint32, optional, tag = "5")]
    cut: Option<u32>,
    /// A bit to flip in the pack's last label, before its checksum is taken.
    #[prost(uint32, optional, tag = "6")]
    lie: Option<u32>,
}

impl Case {
    /// The case of these whole files.
    pub fn of(files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self { files: files.into_iter().map(|file| unsealed(&file)).collect(), ..Self::default() }
    }

    /// The case that these bytes stand for, if they do for any.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok().filter(|case| !case.files.is_empty())
    }

    /// The reverse of [`Case::parse`].
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    /// Makes one change to the content of one rank's file.
    pub fn damage_rank(&mut self, rank: usize, random: &mut Rng) {
        mutate::bytes(&mut self.files[rank], random);
    }

    /// Makes one change of any kind.
    pub fn damage(&mut self, random: &mut Rng) {
        let ranks = self.files.len();
        let place = Some(random.u32(..)).filter(|_| random.bool());
        match random.u8(..60) {
            0 => self.packed ^= true,
            1 => self.deflated ^= true,
            2 => self.flip = place,
            3 => self.cut = place,
            4 => self.lie = place,
            5 => self.files.truncate(random.usize(1..=ranks)),
            // Ranks that agree cannot be outvoted.
            6..20 => {
                let seed = random.u64(..);
                (0..ranks).for_each(|rank| self.damage_rank(rank, &mut Rng::with_seed(seed)));
            }
            _ => self.damage_rank(random.usize(..ranks), random),
        }
    }

    /// Writes the run into an empty folder, and gives its path.
    pub fn store(&self, folder: &Path) -> PathBuf {
        let files = (0..).zip(self.files.iter().map(|file| sealed(file, self.deflated)));
        let mut stored: Vec<_> = match self.packed {
            true => vec![(folder.join("run.stagepack"), self.pack(&files.collect::<Vec<_>>()))],
            false => files.map(|(rank, file)| (folder.join(rank_file_name(rank)), file)).collect(),
        };
        if let Some((_, last)) = stored.last_mut() {
            flip(last, self.flip);
            last.truncate(self.cut.map_or(usize::MAX, |at| at as usize % last.len()));
        }
        stored.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        if self.packed { stored.remove(0).0 } else { folder.into() }
    }

    fn pack(&self, files: &[(u32, Vec<u8>)]) -> Vec<u8> {
        let packer = Packer::like(&files[0].1);
        let entry = |(rank, file): &(u32, Vec<u8>)| packer.rank(*rank, file).unwrap();
        let mut entries: Vec<_> = files.iter().map(entry).collect();
        if let Some(last) = entries.last_mut() {
            let (words, rest) = last.split_at_mut(12);
            flip(words, self.lie);
            rest[..4].copy_from_slice(&crc32fast::hash(words).to_le_bytes());
        }
        [packer.start().unwrap(), entries.concat(), packer.end()].concat()
    }
}

fn flip(bytes: &mut [u8], bit: Option<u32>) {
    if let Some(bit) = bit {
        bytes[bit as usize / 8 % bytes.len()] ^= 1 << (bit % 8);
    }
}

fn unsealed(file: &[u8]) -> Vec<u8> {
    let (mut rest, mut sections) = (&file[PREAMBLE_BYTES..], Vec::new());
    while let Some(frame) = rest.split_off(..FRAME_BYTES) {
        let [kind, length] = [0, 1].map(|word| u32::from_le_bytes(frame.as_chunks().0[word]));
        sections.push((kind, Value::Bytes(rest.split_off(..length as usize).unwrap().to_vec())));
    }
    wire::message(&sections)
}

fn sealed(sections: &[u8], deflated: bool) -> Vec<u8> {
    let mut file = [&MAGIC[..], &(1 + u32::from(deflated)).to_le_bytes()].concat();
    for (mut kind, value) in wire::fields(sections).unwrap_or_default() {
        let Value::Bytes(mut payload) = value else { continue };
        if deflated && kind == TOTALS {
            let plain = std::mem::take(&mut payload);
            DeflateEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut payload).unwrap();
            kind = DEFLATED_TOTALS;
        }
        let frame = [kind, payload.len() as u32].map(u32::to_le_bytes).concat();
        let checksum = crc32fast::hash(&[&frame[..], &payload].concat());
        file.extend([&frame[..], &checksum.to_le_bytes(), &payload].concat());
    }
    file
}
