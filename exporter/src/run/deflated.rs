//! Totals that would crowd a file, compressed.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use prost::Message;
use stagelog_layer::snapshot::Snapshot;

use super::format::{FileError, MAX_SECTION_BYTES};

/// So that a small file cannot keep a reader busy. A writer pads what would shrink further.
const MOST_RATIO: usize = 16;
/// The sign, the exponent and 16 bits of the fraction, which is far finer than any estimate.
const KEPT_BITS: u64 = u64::MAX << 36;

/// Where `budget` bytes would not hold them, counts that are estimates are cut to five digits.
pub(super) fn deflate(mut totals: Snapshot, budget: usize) -> Vec<u8> {
    let whole = compress(&totals.encode_to_vec());
    if whole.len() <= budget {
        return whole;
    }
    for row in &mut totals.rows {
        let columns = (0..u64::BITS).zip(&mut row.counters);
        for (_, count) in columns.filter(|(column, _)| row.estimated >> column & 1 == 1) {
            *count = f64::from_bits(count.to_bits() & KEPT_BITS);
        }
    }
    compress(&totals.encode_to_vec())
}

fn compress(plain: &[u8]) -> Vec<u8> {
    let mut deflated = Vec::new();
    // It cannot fail in memory.
    let _ = DeflateEncoder::new(plain, Compression::new(2)).read_to_end(&mut deflated);
    deflated.resize(deflated.len().max(plain.len().div_ceil(MOST_RATIO)), 0);
    deflated
}

pub(super) fn inflate(deflated: &[u8]) -> Result<Vec<u8>, FileError> {
    let most = (deflated.len() * MOST_RATIO).min(MAX_SECTION_BYTES as usize);
    let mut plain = Vec::new();
    match DeflateDecoder::new(deflated).take(most as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length <= most => Ok(plain),
        Ok(_) => Err(FileError::Damaged("its totals unpack to more than any rank's do")),
        Err(_) => Err(FileError::Damaged("its totals do not unpack")),
    }
}
