//! For a run that has not finished: whether it goes on, and where its ranks are.

use super::Page;
use crate::figures::{date, ranks, time};
use crate::report::plain::paragraph;
use crate::summary::{OpenRegion, State, Summary};

const MAX_PLACES: usize = 8;
/// A pause is worth a word once it is as long as this, and as two intervals.
const IDLE_SECONDS: f64 = 1.0;

pub(super) fn unfinished(page: &Page) -> String {
    let summary = page.summary;
    let unfinished = summary.unfinished_ranks();
    let who = match unfinished.len() {
        0 => return String::new(),
        all if all == summary.ranks as usize => "the run".into(),
        _ => ranks(&unfinished),
    };
    let until = date(summary.updated).map(|date| format!(" Last write: {date}."));
    let (lead, notice) = match summary.progress.state {
        State::Running => {
            ("UNFINISHED: ", format!("{who} did not finish yet (running, or only just killed)."))
        }
        _ => ("UNFINISHED: ", format!("{who} did not finish (killed, or this is a copy).")),
    };
    let places: Vec<String> = summary.open.iter().map(|open| place(summary, open)).collect();
    let (shown, rest) = places.split_at(page.shown(places.len(), MAX_PLACES));
    // The largest group shows what the odd ones differ from.
    let rest: Vec<String> = match rest {
        [between @ .., largest] => {
            vec![format!("({} more places; see --all)", between.len()), largest.clone()]
        }
        [] => Vec::new(),
    };
    let lines = shown.iter().chain(&rest).cloned().chain(silence(summary)).chain(hang(summary));
    let notice = paragraph(lead, &(notice + &until.unwrap_or_default()));
    lines.fold(format!("\n{notice}"), |text, line| text + &paragraph("  ", &line))
}

/// Such as `rank 2 (node07)`, if the ranks share one of several hosts.
fn with_host(summary: &Summary, list: &[u32]) -> String {
    let place = |rank: &u32| summary.by_rank.binary_search_by_key(rank, |totals| totals.rank).ok();
    let mut hosts = list.iter().filter_map(place).map(|place| &summary.by_rank[place].host);
    let shared = hosts.next().filter(|&first| summary.hosts.len() > 1 && hosts.all(|h| h == first));
    ranks(list) + &shared.map(|host| format!(" ({host})")).unwrap_or_default()
}

fn place(summary: &Summary, open: &OpenRegion) -> String {
    let [least, most] =
        [open.seconds.min, open.seconds.max].map(|s| s.map(time).unwrap_or_default());
    let spell = if least == most { most } else { format!("{least} to {most}") };
    let who = with_host(summary, &open.ranks);
    let verb = if open.waiting { "waiting in" } else { "in" };
    match open.path.is_empty() {
        true => format!("{who}: outside any region for {spell}"),
        false => format!("{who}: {verb} {}, open for {spell}", open.path.join(" > ")),
    }
}

fn silence(summary: &Summary) -> Option<String> {
    let silent = Some(&summary.progress.silent_ranks).filter(|ranks| !ranks.is_empty())?;
    let who = with_host(summary, silent);
    Some(format!("Writes from {who} stopped while the others went on: a crash, or a lost host."))
}

fn hang(summary: &Summary) -> Option<String> {
    let progress = &summary.progress;
    let long = IDLE_SECONDS.max(2.0 * progress.interval_seconds?);
    let idle = progress.idle_seconds.filter(|&idle| idle >= long)?;
    let (waiting, busy): (Vec<_>, Vec<_>) = summary.open.iter().partition(|open| open.waiting);
    let mut busy: Vec<u32> = busy.iter().flat_map(|open| &open.ranks).copied().collect();
    busy.sort_unstable();
    let cause = match (waiting.len(), busy.is_empty()) {
        (0, _) => String::new(),
        (_, false) => format!(" All are waiting but {}: look there.", with_host(summary, &busy)),
        (1, true) => " All unfinished ranks are waiting, in one place.".into(),
        (_, true) => " All are waiting, in different places, as in a deadlock.".into(),
    };
    Some(format!("No region has ended for {}.{cause}", time(idle)))
}
