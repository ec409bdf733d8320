//! Counts each host's meters once, however many ranks watched them.

use std::collections::BTreeMap;

use stagelog_layer::snapshot::{Meter, Quantity, Snapshot};

use super::quotient;

/// One rank's view of one meter, with times in nanoseconds since 1970.
#[derive(Clone, Copy)]
struct Watch {
    start: u64,
    end: u64,
    advance: f64,
    first: Option<f64>,
    range: Option<f64>,
}

impl Watch {
    /// The advance in `nanos` at the average rate.
    fn in_time(&self, nanos: u64) -> f64 {
        self.advance * nanos as f64 / (self.end - self.start).max(1) as f64
    }

    /// How far the meter went on after this watch ended and until `later` did, which began in it.
    fn outlasted_by(&self, later: &Watch) -> f64 {
        let guess = self.guess_lead(later);
        let lead = match (self.first.zip(later.first), self.range) {
            (Some((own, other)), Some(range)) => {
                other - own + ((guess - (other - own)) / range).round() * range
            }
            (Some((own, other)), None) => other - own,
            (None, _) if later.end <= self.end => 0.0,
            (None, _) => guess,
        };
        (lead.max(0.0) + later.advance - self.advance).min(later.advance).max(0.0)
    }

    /// The advance from this watch's start to `later`'s. Power varies, so an average rate is
    /// trusted only over the shortest of the three stretches that would give the answer.
    fn guess_lead(&self, later: &Watch) -> f64 {
        let (before, shared) = (later.start - self.start, self.end - later.start);
        let after = later.end.abs_diff(self.end);
        let beyond = if later.end > self.end { later.in_time(after) } else { -self.in_time(after) };
        if after <= before.min(shared) {
            self.advance - later.advance + beyond
        } else if before <= shared {
            self.in_time(before)
        } else {
            self.advance - later.in_time(shared)
        }
    }
}

/// The advance during the time in which anyone watched.
fn union(mut watches: Vec<Watch>) -> f64 {
    watches.sort_by_key(|watch| (watch.start, watch.end));
    let mut total = 0.0;
    let mut furthest: Option<Watch> = None;
    for watch in watches {
        let overlapping = furthest.filter(|furthest| watch.start < furthest.end);
        let more = overlapping.map_or(watch.advance, |furthest| furthest.outlasted_by(&watch));
        total += more;
        if more > 0.0 || overlapping.is_none() {
            furthest = Some(watch);
        }
    }
    total
}

#[derive(Default)]
struct Watched {
    watches: Vec<Watch>,
    incomplete: Option<String>,
}

impl Watched {
    fn add(&mut self, meter: &Meter, lifetime: Watch) {
        let whole = meter.incomplete.is_empty();
        if !whole {
            self.incomplete.get_or_insert_with(|| meter.incomplete.clone());
        }
        self.watches.push(Watch {
            advance: meter.advance.max(0.0),
            // A meter that was reset no longer lines ranks up.
            first: meter.first.filter(|first| whole && first.is_finite()),
            range: meter.range.filter(|range| range.is_normal() && *range > 0.0),
            ..lifetime
        });
    }
}

#[derive(Default)]
struct HostWatches {
    meters: BTreeMap<String, Watched>,
    /// The ranks' lifetimes, as watches of a clock.
    lifetimes: Vec<Watch>,
    shares: f64,
}

/// What the ranks saw of the meters of one quantity, by host.
pub(super) struct Watches {
    quantity: Quantity,
    hosts: Vec<HostWatches>,
}

impl Watches {
    pub fn of(quantity: Quantity) -> Self {
        Self { quantity, hosts: Vec::new() }
    }

    /// Notes one rank's meters, and the share of them that it took.
    pub fn add(&mut self, host: usize, snapshot: &Snapshot, share: Option<f64>) {
        self.hosts.resize_with(self.hosts.len().max(host + 1), HostWatches::default);
        let host = &mut self.hosts[host];
        let end = snapshot.unix_nanos;
        let start = end.saturating_sub(snapshot.wall_nanos);
        let lifetime =
            Watch { start, end, advance: (end - start) as f64, first: None, range: None };
        let mut watched = false;
        for meter in snapshot.meters.iter().filter(|meter| meter.quantity == self.quantity as i32) {
            host.meters.entry(meter.name.clone()).or_default().add(meter, lifetime);
            watched = true;
        }
        host.lifetimes.extend(watched.then_some(lifetime));
        host.shares += share.unwrap_or(0.0);
    }

    pub fn finish(self) -> HostMeters {
        let hosts: Vec<HostTotal> = self.hosts.into_iter().map(HostTotal::of).collect();
        HostMeters { metered: hosts.iter().filter(|host| host.amount.is_some()).count(), hosts }
    }
}

/// One meter's advance, absent if it never moved, and why some of it is missing.
pub(super) struct Advance {
    pub name: String,
    pub amount: Option<f64>,
    pub incomplete: Option<String>,
}

pub(super) struct HostTotal {
    pub meters: Vec<Advance>,
    /// The sum of the meters.
    pub amount: Option<f64>,
    /// The time in which any rank watched.
    pub seconds: f64,
    /// What the ranks' shares must be multiplied by to fit the amount; at most 1.
    pub scale: f64,
    /// What the ranks' shares leave of the amount.
    pub unattributed: f64,
}

impl HostTotal {
    fn of(host: HostWatches) -> Self {
        let advance = |(name, watched): (String, Watched)| Advance {
            name,
            amount: Some(union(watched.watches)).filter(|&amount| amount > 0.0),
            incomplete: watched.incomplete,
        };
        let meters: Vec<Advance> = host.meters.into_iter().map(advance).collect();
        let amount = meters.iter().filter_map(|meter| meter.amount).reduce(|a, b| a + b);
        let seconds = union(host.lifetimes) / 1e9;
        let total = amount.unwrap_or(0.0);
        Self {
            meters,
            amount,
            seconds,
            scale: if host.shares > total { total / host.shares } else { 1.0 },
            unattributed: (total - host.shares).max(0.0),
        }
    }

    /// `amount` a second, over the time in which the host was watched.
    pub fn rate(&self, amount: Option<f64>) -> Option<f64> {
        quotient(amount, Some(self.seconds))
    }
}

/// One row's shares of a quantity as (host, amount, seconds), kept until hosts' totals are known.
#[derive(Default)]
pub(super) struct Shares(Vec<(usize, f64, f64)>);

impl Shares {
    pub fn add(&mut self, host: usize, amount: Option<f64>, seconds: Option<f64>) {
        let seconds = seconds.unwrap_or(0.0);
        match (amount, self.0.last_mut()) {
            (None, _) => {}
            (Some(amount), Some(last)) if last.0 == host => {
                *last = (host, last.1 + amount, last.2 + seconds);
            }
            (Some(amount), _) => self.0.push((host, amount, seconds)),
        }
    }
}

/// The totals of one quantity, by host.
pub(super) struct HostMeters {
    pub hosts: Vec<HostTotal>,
    metered: usize,
}

impl HostMeters {
    /// The sum of a row's shares, and the rate of all metered hosts while ranks were in it.
    pub fn amount_and_rate(&self, shares: &Shares) -> (Option<f64>, Option<f64>) {
        let parts = shares.0.iter().filter_map(|&(host, amount, seconds)| {
            let host = Some(&self.hosts[host]).filter(|host| host.amount.is_some())?;
            Some((amount * host.scale, seconds * host.scale / self.metered as f64))
        });
        let (amount, seconds) = parts.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unzip();
        (amount, quotient(amount, seconds))
    }

    /// The sum of the hosts' amounts and of their rates, if any host has a meter that moved.
    pub fn total(&self) -> Option<(f64, f64)> {
        let parts = self.hosts.iter().filter_map(|h| h.amount.zip(h.rate(h.amount).or(Some(0.0))));
        parts.reduce(|a, b| (a.0 + b.0, a.1 + b.1))
    }

    /// Whether the total lacks a host, or a part of a meter.
    pub fn is_partial(&self) -> bool {
        let mut meters = self.hosts.iter().flat_map(|host| &host.meters);
        self.metered < self.hosts.len() || meters.any(|meter| meter.incomplete.is_some())
    }
}
