//! How long a region's entries took, as an exact histogram with buckets about 5% wide.

use std::sync::OnceLock;

use super::word::Word;

/// Sixteen buckets to each doubling.
const STEP_BITS: u32 = 4;
const BLOCK: usize = 64;
/// Up to 2^51 ticks, which is days; longer entries share the last bucket.
const BLOCKS: usize = 12;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Durations {
    /// The latest entry's ticks plus one, not yet in a bucket. A store whose address waits for the
    /// clock holds up the loads after it, which would add a quarter to the cost of a call.
    latest: Word,
    /// Made as they are first needed; most regions need two.
    blocks: [OnceLock<Box<[Word; BLOCK]>>; BLOCKS],
}

/// A copy of one or more [`Durations`].
#[derive(Default)]
pub(crate) struct Histogram(Vec<u64>);

#[inline(always)]
fn bucket(ticks: u64) -> usize {
    let dropped = (ticks | 1 << STEP_BITS).ilog2() - STEP_BITS;
    ((dropped as usize) << STEP_BITS) + (ticks >> dropped) as usize
}

/// The fewest ticks that fall in `bucket`.
fn lower_edge(bucket: usize) -> u64 {
    let dropped = (bucket >> STEP_BITS).saturating_sub(1);
    ((bucket - (dropped << STEP_BITS)) as u64) << dropped
}

impl Durations {
    #[inline(always)]
    pub fn add(&self, ticks: u64) {
        let earlier = self.latest.get().wrapping_sub(1);
        let bucket = bucket(earlier);
        match self.blocks.get(bucket / BLOCK).and_then(OnceLock::get) {
            Some(block) => block[bucket % BLOCK].add(1),
            None => self.add_with_block(earlier),
        }
        self.latest.set(ticks + 1);
    }

    #[cold]
    fn add_with_block(&self, ticks: u64) {
        if ticks != u64::MAX {
            let bucket = bucket(ticks).min(BLOCK * BLOCKS - 1);
            let zeros = || Box::new(std::array::from_fn(|_| Word::default()));
            self.blocks[bucket / BLOCK].get_or_init(zeros)[bucket % BLOCK].add(1);
        }
    }
}

impl Histogram {
    pub fn add(&mut self, durations: &Durations) {
        for (index, block) in durations.blocks.iter().enumerate() {
            let counts = block.get().into_iter().flat_map(|block| block.iter());
            (index * BLOCK..)
                .zip(counts)
                .for_each(|(bucket, count)| self.count(bucket, count.get()));
        }
        if let Some(ticks) = durations.latest.get().checked_sub(1) {
            self.count(bucket(ticks), 1);
        }
    }

    fn count(&mut self, bucket: usize, entries: u64) {
        if self.0.len() <= bucket {
            self.0.resize(bucket + 1, 0);
        }
        self.0[bucket] += entries;
    }

    /// The ticks within which the fraction `part` of the entries ended.
    pub fn quantile(&self, part: f64) -> Option<u64> {
        let mut wanted = (self.0.iter().sum::<u64>() as f64 * part).ceil().max(1.0) as u64;
        let reached =
            |&count: &u64| wanted.checked_sub(count + 1).map(|left| wanted = left + 1).is_none();
        let bucket = self.0.iter().position(reached)?;
        Some(lower_edge(bucket).midpoint(lower_edge(bucket + 1)))
    }
}
