//! One region across all ranks, in a page that stays short at any number of ranks.

use std::collections::BTreeMap;

use stagelog::figures::{self, count, counted, number, time};
use stagelog::report::{Parts, Table, TextOptions, paragraph};
use stagelog::summary::{Summary, Thread, quotient};

use super::{Across, Share};

/// Up to this many ranks none can stand out as odd, so the slowest is named instead.
const FEW: usize = 4;
/// The least ratio of their slowest to their fastest that is worth naming.
const UNEVEN: f64 = 1.2;
/// With more ranks than this, like ones are grouped.
const MAX_LISTED: usize = 16;
const MAX_ODD: usize = 10;
const MAX_PATHS: usize = 5;
const BINS: f64 = 8.0;
const BAR: usize = 20;

/// Anything above nothing gets a mark, so that one rank in thousands shows.
fn bar(figure: f64, most: f64) -> Option<String> {
    let marks = (quotient(Some(figure), Some(most))? * BAR as f64).round() as usize;
    Some(format!("{:<BAR$}", "#".repeat(marks.clamp(usize::from(figure > 0.0), BAR))))
}

impl Across {
    pub fn text(&self, summary: &Summary, options: &TextOptions) -> String {
        let mut text = Parts::of(summary, options).heading() + "\n" + &self.introduction();
        let odd: Vec<&Share> = self.odd_ranks.iter().filter_map(|&rank| self.share(rank)).collect();
        if self.by_rank.len() > MAX_LISTED {
            text += &self.distribution().render();
        }
        if options.all || self.by_rank.len() <= MAX_LISTED {
            text += &self.table("Rank", &self.by_rank.iter().collect::<Vec<_>>()).render();
        } else {
            text += &self.table("Odd ranks", &odd[..odd.len().min(MAX_ODD)]).render();
        }
        text + "\n" + &paragraph("", &self.verdict(&odd, summary)) + &self.delays(summary)
    }

    fn share(&self, rank: u32) -> Option<&Share> {
        Some(&self.by_rank[self.by_rank.binary_search_by_key(&rank, |share| share.rank).ok()?])
    }

    fn introduction(&self) -> String {
        let mut paths: Vec<String> =
            self.paths.iter().take(MAX_PATHS).map(|p| p.join(" > ")).collect();
        paths.extend(
            (self.paths.len() > MAX_PATHS)
                .then(|| format!("{} more", self.paths.len() - MAX_PATHS)),
        );
        let side = if self.thread == Thread::Workers { ", on worker threads" } else { "" };
        let seconds = self.seconds;
        let figures = [
            ("min", seconds.min),
            ("median", self.median_seconds),
            ("mean", seconds.mean),
            ("max", seconds.max),
        ];
        let figure = |(name, seconds): (_, Option<f64>)| {
            format!("{name} {}", seconds.map_or("unknown".into(), time))
        };
        let slowest = seconds.max_rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default();
        let times = match figures.map(|figure| figure.1) {
            [None, None, Some(lone), None] => format!("{}, the log's only figure", time(lone)),
            _ => figures.map(figure).join(", ") + &slowest,
        };
        paragraph("Region: ", &(paths.join(" + ") + side)) + &paragraph("Time:   ", &times)
    }

    /// Ranks grouped by their time. The odd ones get no say in the width of the usual ones' groups.
    fn distribution(&self) -> Table {
        let mut odd = self.odd_ranks.clone();
        odd.sort_unstable();
        let is_odd = |share: &Share| odd.binary_search(&share.rank).is_ok();
        let range = |shares: &mut dyn Iterator<Item = &Share>| {
            shares.fold((f64::MAX, 0.0_f64), |(low, high), s| {
                (low.min(s.seconds), high.max(s.seconds))
            })
        };
        let usual = range(&mut self.by_rank.iter().filter(|share| !is_odd(share)));
        let whole = range(&mut self.by_rank.iter());
        // Three digits cannot tell finer groups apart.
        let bin = |seconds: f64, (low, high): (f64, f64)| {
            (((seconds - low) / ((high - low) / BINS).max(high * 0.02)) as u32).min(BINS as u32 - 1)
        };
        let mut groups: BTreeMap<(u8, u32), Vec<&Share>> = BTreeMap::new();
        for share in &self.by_rank {
            let key = match is_odd(share) {
                false => (1, bin(share.seconds, usual)),
                true => (if share.seconds < usual.0 { 0 } else { 2 }, bin(share.seconds, whole)),
            };
            groups.entry(key).or_default().push(share);
        }
        let name = |group: &Vec<&Share>| {
            let (low, high) = range(&mut group.iter().copied());
            (
                0,
                if time(low) == time(high) {
                    time(low)
                } else {
                    format!("{} to {}", time(low), time(high))
                },
            )
        };
        let most = groups.values().map(Vec::len).max().unwrap_or(0) as f64;
        let which = |group: &Vec<&Share>| {
            let ranks = figures::ranges(&group.iter().map(|share| share.rank).collect::<Vec<_>>());
            Some(ranks).filter(|list| list.len() <= 40)
        };
        let mut table = Table::new("Time", groups.values().map(name));
        table.column("ranks", groups.values().map(|group| Some(group.len().to_string())));
        table.column("", groups.values().map(|group| bar(group.len() as f64, most)));
        table.column("which", groups.values().map(which));
        table
    }

    fn table(&self, title: &str, shares: &[&Share]) -> Table {
        let name = |Share { rank, host, .. }: &Share| match host {
            Some(host) => format!("{rank} on {host}"),
            None => rank.to_string(),
        };
        let mut table = Table::new(title, shares.iter().map(|share| (0, name(share))));
        let mut column = |heading, cell: &dyn Fn(&Share) -> Option<String>| {
            table.column(heading, shares.iter().map(|share| cell(share)));
        };
        column("calls", &|share| Some(count(share.calls? as f64)));
        column("self", &|share| share.self_seconds.map(time));
        column("waiting", &|share| share.wait_seconds.filter(|&wait| wait > 0.0).map(time));
        column("time", &|share| Some(time(share.seconds)));
        column("x median", &|share| quotient(Some(share.seconds), self.median_seconds).map(number));
        column("", &|share| bar(share.seconds, self.seconds.max?));
        table
    }

    fn verdict(&self, odd: &[&Share], summary: &Summary) -> String {
        let Some(middle) = self.median_seconds else {
            return "This log has no figures of single ranks. PETSc's CSV and Python forms have \
                    them, as do Cactus's per-rank files."
                .into();
        };
        let side = |(word, above): (&str, bool)| {
            let group: Vec<&&Share> =
                odd.iter().filter(|s| (s.seconds > middle) == above).collect();
            let mut ranks: Vec<u32> = group.iter().map(|share| share.rank).collect();
            ranks.sort_unstable();
            let host = &group.first()?.host;
            let together = summary.hosts.len() > 1 && group.iter().all(|share| share.host == *host);
            let host = host.iter().filter(|_| together).map(|host| format!(", on {host}"));
            let host: String = host.collect();
            Some(format!("Far {word} the median: {}{host}.", figures::ranks(&ranks)))
        };
        let sides: Vec<String> =
            [("above", true), ("below", false)].into_iter().filter_map(side).collect();
        let waits =
            self.by_rank.iter().all(|share| share.wait_seconds >= Some(0.9 * share.seconds));
        match Some(sides.join(" ")).filter(|sides| !sides.is_empty()).or_else(|| self.extremes()) {
            None => format!(
                "Of {}, none stands apart from the rest.",
                counted(self.by_rank.len() as u64, "rank")
            ),
            Some(who) if waits => who + " This is waiting: a rank with little of it came late.",
            Some(who) => who,
        }
    }

    /// Among a few ranks there is no crowd to stand apart from, however they differ.
    fn extremes(&self) -> Option<String> {
        let by_time = |a: &&Share, b: &&Share| a.seconds.total_cmp(&b.seconds);
        let (least, most) =
            (self.by_rank.iter().min_by(by_time)?, self.by_rank.iter().max_by(by_time)?);
        let longer = time(most.seconds - least.seconds);
        (self.by_rank.len() <= FEW && most.seconds > UNEVEN * least.seconds)
            .then(|| format!("Rank {} takes {longer} longer than rank {}.", most.rank, least.rank))
    }

    /// The waiting that ranks caused here or inside.
    fn delays(&self, summary: &Summary) -> String {
        let mut by_rank: BTreeMap<u32, f64> = BTreeMap::new();
        for delay in &summary.delays {
            if self.paths.iter().any(|path| delay.path.starts_with(path)) {
                *by_rank.entry(delay.rank).or_default() += delay.seconds;
            }
        }
        let Some((rank, most)) = by_rank.iter().max_by(|a, b| a.1.total_cmp(b.1)) else {
            return String::new();
        };
        let (all, most) = (time(by_rank.values().sum()), time(*most));
        paragraph(
            "",
            &format!(
                "Time spent here made other ranks wait {all} in all, {most} of it for rank {rank}."
            ),
        )
    }
}
