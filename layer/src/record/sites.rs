//! Calls into a library that are seen from outside: where each was made, and what it moved.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::memo::Memo;
use super::thread::{Entry, Key, Thread};
use crate::limits;
use crate::lockless::Word;
use crate::regions::{NO_REGION, Name, Node, RegionId};
use crate::snapshot::{self, OTHER, Snapshot, Unavailable};

/// Timing a poll that takes longer than this costs it little, so every such poll is timed.
const SHORT_POLL: Duration = Duration::from_nanos(250);
/// Short polls in a row that are timed before any is skipped, and polls skipped after each sample.
const POLL_STRIDE: u64 = 61;

/// What one call moved, and where it was made.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Call {
    /// The address to which it returns; 0 keeps it out of the call sites.
    pub site: usize,
    /// Messages sent and received.
    pub messages: u64,
    /// Bytes, which count for the region as [`crate::bytes`] does.
    pub bytes: u64,
}

/// One thread's totals for one region and one address.
#[derive(Default)]
struct Site {
    region: RegionId,
    address: usize,
    calls: Word,
    ticks: Word,
    messages: Word,
    bytes: Word,
    untimed_calls: Word,
    /// For polls: the ticks of the latest timed one, and how many in a row were short.
    estimate: Word,
    short_polls: Word,
    polls_to_skip: Word,
}

/// A thread's sites, by node and address.
pub(crate) struct OwnSites {
    all: FxHashMap<(u32, usize), Arc<Site>>,
    latest: Memo<Option<&'static Site>>,
}

impl Default for OwnSites {
    fn default() -> Self {
        Self { all: FxHashMap::default(), latest: Memo::new(None) }
    }
}

/// Gives the name of the code at an address. It may read files.
pub type Namer = Box<dyn Fn(usize) -> String + Send>;

/// All threads' sites.
#[derive(Default)]
pub(crate) struct Sites {
    all: Mutex<Vec<Arc<Site>>>,
    /// Only snapshots hold this for long.
    names: Mutex<(Option<Namer>, FxHashMap<usize, String>)>,
    unavailable: Mutex<Vec<Unavailable>>,
}

impl Sites {
    pub fn set_namer(&self, namer: Namer) {
        self.names.lock().0 = Some(namer);
    }

    pub fn declare_unavailable(&self, what: &str, why: &str) {
        let mut all = self.unavailable.lock();
        if all.iter().all(|gap| gap.what != what) {
            all.push(Unavailable { what: what.into(), why: why.into() });
        }
    }

    pub fn describe(&self, snapshot: &mut Snapshot, nanos_per_tick: f64) {
        snapshot.unavailable.extend(self.unavailable.lock().iter().cloned());
        let mut all = self.all.lock().clone();
        all.retain(|site| (site.region as usize) < snapshot.regions.len());
        all.sort_by_cached_key(|site| std::cmp::Reverse(site.ticks.get()));
        let (namer, names) = &mut *self.names.lock();
        let mut sums: BTreeMap<(RegionId, String), snapshot::Site> = BTreeMap::new();
        for site in all {
            let name = match namer {
                Some(namer) if site.address != 0 && sums.len() < limits::CALL_SITES => {
                    limits::cut(names.entry(site.address).or_insert_with(|| namer(site.address)))
                }
                _ => OTHER,
            };
            let sum = sums.entry((site.region, name.to_owned())).or_default();
            sum.calls += site.calls.get();
            sum.nanos += (site.ticks.get() as f64 * nanos_per_tick) as u64;
            sum.messages += site.messages.get();
            sum.bytes = sum.bytes.saturating_add(site.bytes.get());
            sum.untimed_calls += site.untimed_calls.get();
        }
        let whole = |((region, symbol), sum)| snapshot::Site { region, symbol, ..sum };
        snapshot.sites = sums.into_iter().map(whole).collect();
    }
}

impl Thread {
    #[inline(always)]
    fn with_site<R>(&mut self, node: &Node, address: usize, work: impl FnOnce(&Site) -> R) -> R {
        // Addresses of code leave their top 16 bits free, and a thread has fewer nodes than that.
        let key = u64::from(node.index) << 48 ^ address as u64;
        work(match self.sites.latest.get(key).flatten() {
            Some(site) => site,
            None => self.find_site(key, node, address),
        })
    }

    #[cold]
    fn find_site(&mut self, key: u64, node: &Node, address: usize) -> &Site {
        let all = &mut self.sites.all;
        let fits = all.len() < 4 * limits::CALL_SITES || all.contains_key(&(node.index, address));
        let address = if fits { address } else { 0 };
        let site = all.entry((node.index, address)).or_insert_with(|| {
            let site = Arc::new(Site { region: node.region, address, ..Site::default() });
            self.shared.sites.all.lock().push(site.clone());
            site
        });
        // SAFETY: `all` keeps the site for as long as `latest`, beside it, keeps the reference.
        let site = unsafe { &*Arc::as_ptr(site) };
        self.sites.latest.insert(key, Some(site));
        site
    }

    /// Gives the call's node and ticks, if it was open.
    #[inline(always)]
    fn exit_call(&mut self, name: Name, bytes: u64) -> Option<(&'static Node, u64)> {
        let key = Key::name(name);
        if self.stack.last()?.key != key {
            return self.exit_buried_call(key, bytes);
        }
        let node = self.running;
        self.add_work(node, 0, bytes);
        Some((node, self.exit_innermost()))
    }

    /// For a call in which a callback has left a region open.
    #[cold]
    fn exit_buried_call(&mut self, key: Key, bytes: u64) -> Option<(&'static Node, u64)> {
        let frame = self.stack.iter().rfind(|frame| frame.key == key)?;
        let (node, start) = (frame.node, frame.start);
        self.add_work(node, 0, bytes);
        self.exit_out_of_order(key);
        Some((node, node.ended_at.get().saturating_sub(start)))
    }

    /// Counts a call without reading the clock.
    #[inline(always)]
    fn count_call(&mut self, node: &Node) {
        node.calls.add(1);
        self.tree.calls.add(1);
    }

    /// Gives `node` the next `ticks`. The clock is never read as earlier than `last`, so no other
    /// region gets them too, and none loses time that it had.
    #[inline(always)]
    fn advance(&mut self, node: &'static Node, ticks: u64) {
        self.laps.switch(node, ticks, node);
        self.last += ticks;
        self.running.self_ticks.start(ticks);
        node.self_ticks.stop(ticks);
        node.ended_ticks.add(ticks);
    }

    #[inline(always)]
    pub fn end_call(&mut self, name: Name, call: Call) {
        let ended = self.exit_call(name, call.bytes).filter(|_| call.site != 0);
        let Some((node, ticks)) = ended else { return };
        self.with_site(node, call.site, |site| {
            site.calls.add(1);
            site.ticks.add(ticks);
            site.messages.add(call.messages);
            site.bytes.add(call.bytes);
        });
    }

    #[inline(always)]
    pub fn count(&mut self, name: Name, bytes: u64) {
        let parent = self.innermost(NO_REGION);
        let node = self.child(parent, name);
        self.count_call(node);
        self.add_work(node, 0, bytes);
    }

    /// Whether it is timed.
    #[inline(always)]
    pub fn begin_poll(&mut self, name: Name, address: usize) -> bool {
        let skip = |site: &Site| {
            site.polls_to_skip.set(site.polls_to_skip.get().checked_sub(1)?);
            site.calls.add(1);
            site.untimed_calls.add(1);
            site.ticks.add(site.estimate.get());
            Some(site.estimate.get())
        };
        let parent = self.innermost(NO_REGION);
        let node = self.child(parent, name);
        let Some(ticks) = self.with_site(node, address, skip) else {
            self.enter(Entry::name(name));
            return true;
        };
        self.count_call(node);
        self.advance(node, ticks);
        false
    }

    pub fn end_poll(&mut self, name: Name, address: usize) {
        let short = self.shared.origin.rough_ticks(SHORT_POLL);
        let Some((node, ticks)) = self.exit_call(name, 0) else { return };
        self.with_site(node, address, |site| {
            site.calls.add(1);
            site.ticks.add(ticks);
            site.estimate.set(ticks);
            site.short_polls.set(if ticks <= short { site.short_polls.get() + 1 } else { 0 });
            if site.short_polls.get() >= POLL_STRIDE {
                site.polls_to_skip.set(POLL_STRIDE);
            }
        });
    }
}
