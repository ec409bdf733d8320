//! Spreads a rank's share of its host's meters over the main thread's tree.
//!
//! Meters move about once a millisecond, so only long calls are read. The rest of a region's time
//! gets the average rate of its parent's unread time. Either way the parts add up to the whole.

use crate::meters::Shares;

/// What the meters gave over the calls for which they were read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Metered {
    pub shares: Shares,
    pub ticks: u64,
    /// Whether the meters could not be read for some call.
    pub missed: bool,
}

impl Metered {
    /// Adds the part `share` of what the meters moved, and gives its joules. A call without both
    /// readings is one that was not read.
    pub fn add(&mut self, before: Shares, after: Shares, share: f64, ticks: u64) -> Option<f64> {
        let add = |sum: &mut Option<f64>, before: Option<f64>, after: Option<f64>| {
            let rise = (after? - before?).max(0.0) * share;
            *sum.get_or_insert(0.0) += rise;
            Some(rise)
        };
        let joules = add(&mut self.shares.joules, before.joules, after.joules);
        let memory_bytes =
            add(&mut self.shares.memory_bytes, before.memory_bytes, after.memory_bytes);
        add(&mut self.shares.seconds, before.seconds, after.seconds);
        if joules.or(memory_bytes).is_some() {
            self.ticks += ticks;
        } else {
            self.missed = true;
        }
        joules
    }
}

/// Each node's inclusive amount, and whether over 1% of its time was not read.
///
/// Parents come before children. `ticks` are inclusive, and `read` gives the amount and the ticks
/// of a node's calls that were read; the root's cover the whole run.
pub(crate) fn allot(
    parents: &[u32],
    ticks: &[u64],
    read: impl Fn(usize) -> (f64, u64),
) -> Vec<(f64, bool)> {
    let count = parents.len();
    // What is known of a node is its own readings, or its children's where those cover more.
    let mut known: Vec<(f64, u64)> = (0..count).map(read).collect();
    let mut below = vec![(0.0, 0); count];
    for node in (1..count).rev() {
        if below[node].1 > known[node].1 {
            known[node] = below[node];
        }
        let parent = &mut below[parents[node] as usize];
        *parent = (parent.0 + known[node].0, parent.1 + known[node].1);
    }
    let mut amounts = vec![(known[0].0, false); count];
    for node in 1..count {
        let parent = parents[node] as usize;
        let (whole, (read_amount, read_ticks)) = (amounts[parent].0, below[parent]);
        let unread = ticks[node].saturating_sub(known[node].1);
        let amount = if read_amount > whole {
            known[node].0 * whole / read_amount
        } else {
            let all_unread = ticks[parent].saturating_sub(read_ticks).max(unread).max(1);
            known[node].0 + (whole - read_amount) * unread as f64 / all_unread as f64
        };
        amounts[node] = (amount, unread > ticks[node] / 100);
    }
    amounts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_regions_share_what_the_read_ones_left() {
        // The root has a read stage and an unread one, which holds a read event.
        let read = [(1000.0, 100), (600.0, 40), (0.0, 0), (150.0, 10)];
        let amounts = allot(&[0, 0, 0, 2], &[100, 40, 35, 10], |node| read[node]);
        assert_eq!(amounts, [(1000.0, false), (600.0, false), (275.0, true), (150.0, false)]);
    }

    #[test]
    fn children_never_get_more_than_their_parent() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let count = random.usize(2..20);
            let parents: Vec<u32> =
                (0..count as u32).map(|node| random.u32(..node.max(1))).collect();
            let mut ticks: Vec<u64> = (0..count).map(|_| random.u64(1..1000)).collect();
            (1..count).rev().for_each(|node| ticks[parents[node] as usize] += ticks[node]);
            let mut read: Vec<(f64, u64)> =
                ticks.iter().map(|&all| random.u64(..=all)).map(|t| (t as f64 * 2.0, t)).collect();
            read[0] = (ticks[0] as f64 * random.f64() * 4.0, ticks[0]);
            let amounts = allot(&parents, &ticks, |node| read[node]);
            let mut rest: Vec<f64> = amounts.iter().map(|amount| amount.0).collect();
            (1..count).for_each(|node| rest[parents[node] as usize] -= amounts[node].0);
            assert!(rest.iter().all(|&own| own > -1e-6), "{rest:?}");
        }
    }
}
