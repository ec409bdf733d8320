//! A map for the hot path, whose usual look-up is one load and one compare.

use rustc_hash::FxHashMap;

const PLACE_BITS: u32 = 8;
/// Past the limit of regions, any number of keys can lead to `other`.
const MOST_KEYS: usize = 1 << 14;
/// No address, and no pair of a node and a name.
const NO_KEY: u64 = u64::MAX;

/// Remembers answers that can be worked out again.
pub(crate) struct Memo<T> {
    latest: [(u64, T); 1 << PLACE_BITS],
    all: FxHashMap<u64, T>,
}

impl<T: Copy> Memo<T> {
    /// `filler` is never given out.
    pub fn new(filler: T) -> Self {
        Self { latest: [(NO_KEY, filler); 1 << PLACE_BITS], all: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn get(&mut self, key: u64) -> Option<T> {
        match self.latest[place(key)] {
            (latest, value) if latest == key => Some(value),
            _ => self.get_displaced(key),
        }
    }

    #[inline(never)]
    fn get_displaced(&mut self, key: u64) -> Option<T> {
        let value = *self.all.get(&key)?;
        self.latest[place(key)] = (key, value);
        Some(value)
    }

    pub fn insert(&mut self, key: u64, value: T) {
        if self.all.len() >= MOST_KEYS {
            self.all.clear();
        }
        self.all.insert(key, value);
    }
}

#[inline(always)]
fn place(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - PLACE_BITS)) as usize
}
