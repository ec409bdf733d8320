//! The top of the report: which run this is, and whether its figures are whole.

use super::Page;
use crate::figures::{counted, date, percentages, rank_count, ranks, scaled, time};
use crate::report::plain::{fitted, paragraph};
use crate::summary::{Efficiency, Part, Spread, Summary};

pub(super) fn heading(page: &Page) -> String {
    let summary = page.summary;
    let mut text = format!("stagelog report: {}\n", fitted(&summary.run, 80));
    for line in overview(summary) {
        text += &paragraph("", &line);
    }
    text + &warnings(page)
}

pub(super) fn warnings(page: &Page) -> String {
    missing(page) + &super::progress::unfinished(page) + &super::log::warnings(page)
}

/// The lines under a report's title.
pub fn overview(summary: &Summary) -> Vec<String> {
    let window = summary.part.as_ref().and_then(window);
    [
        Some(extent(summary)),
        window,
        split(summary),
        polling(summary),
        efficiency(summary),
        resources(summary),
    ]
    .into_iter()
    .flatten()
    .chain(super::log::overview(summary))
    .collect()
}

fn window(part: &Part) -> Option<String> {
    let moment = |spread: Spread| {
        let (first, last) = (spread.min?, spread.max?);
        // Ranks never take their snapshots at quite the same time.
        let alike = last - first <= 0.01 * (part.to_seconds?.mean? - part.from_seconds?.mean?);
        let range = format!("{} to {} (by rank)", time(first), time(last));
        Some(if alike || time(first) == time(last) { time(spread.mean?) } else { range })
    };
    let (from, to) = (moment(part.from_seconds?)?, moment(part.to_seconds?)?);
    Some(format!("Only the time between the snapshots at {from} and {to} into the run"))
}

fn extent(summary: &Summary) -> String {
    let mut line = rank_count(summary.ranks);
    if let Some(rank) = summary.part.as_ref().and_then(|part| part.rank) {
        line = format!("Only rank {rank} of {line},");
    }
    match summary.hosts.as_slice() {
        _ if !summary.missing_ranks.is_empty() => {}
        [] => {}
        [host] => line += &format!(" on {}", host.name),
        hosts => line += &format!(" on {} hosts", hosts.len()),
    }
    line.extend(summary.seconds.max.or(summary.seconds.mean).map(|s| format!(", {}", time(s))));
    let is_window = summary.part.as_ref().is_some_and(|part| part.from_seconds.is_some());
    let since = if is_window { "from" } else { "started" };
    line.extend(date(summary.started).map(|date| format!(", {since} {date}")));
    line
}

fn split(summary: &Summary) -> Option<String> {
    let split = &summary.split;
    let means = [split.compute.mean?, split.wait.mean?, split.io.mean?];
    let waiting =
        if summary.ranks == 1 { "in MPI or other waits" } else { "waiting for other ranks" };
    let labels = ["computing", waiting, "file I/O"];
    let parts = percentages(&means).into_iter().zip(labels).zip(means);
    let parts = parts.filter(|(_, mean)| *mean > 0.0);
    let parts: Vec<String> = parts.map(|((share, label), _)| format!("{share}% {label}")).collect();
    (means[1] + means[2] > 0.0).then(|| parts.join(", "))
}

fn polling(summary: &Summary) -> Option<String> {
    const POLLS: [&str; 5] =
        ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Win_test"];
    let polls =
        summary.events.iter().filter(|event| POLLS.iter().any(|poll| event.name.starts_with(poll)));
    let percent: f64 = polls.filter_map(|event| event.measures.percent).sum();
    (percent >= 10.0).then(|| {
        format!("Polls such as MPI_Test take {percent:.0}% and count as computing, so they may hide waiting")
    })
}

fn efficiency(summary: &Summary) -> Option<String> {
    let Efficiency { load_balance, communication, parallel } = summary.efficiency?;
    let [parallel, load_balance, communication] =
        [parallel, load_balance, communication].map(|e| e * 100.0);
    Some(format!(
        "Parallel efficiency {parallel:.0}%: load balance {load_balance:.0}%, communication {communication:.0}%"
    ))
}

fn resources(summary: &Summary) -> Option<String> {
    let energy = summary.energy.as_ref()?;
    let bound = if energy.partial { "At least " } else { "" };
    Some(format!("{bound}{} at {}", scaled(energy.joules, "J"), scaled(energy.watts, "W")))
}

fn missing(page: &Page) -> String {
    let summary = page.summary;
    if summary.missing.is_empty() {
        return String::new();
    }
    let shown = match summary.by_rank.as_slice() {
        [only] => format!("1 rank of {} (rank {})", summary.ranks, only.rank),
        _ => {
            let read = summary.ranks as usize - summary.missing_ranks.len();
            format!("{} of {}", counted(read as u64, "rank"), summary.ranks)
        }
    };
    let causes = summary.missing.iter().map(|m| format!("{} missing: {}", ranks(&m.ranks), m.why));
    format!("\nINCOMPLETE: this report shows only {shown}.\n")
        + &page.sentences("  ", &causes.collect::<Vec<_>>(), 5)
}

pub(super) fn no_spans(page: &Page) -> String {
    let early = "The figures date from before the first span. Ranks write at each \
                 STAGELOG_INTERVAL; look again later, or shorten it.";
    let causes = [
        "The spans are below the level that is recorded. debug_span! and trace_span! need \
         STAGELOG_LEVEL=debug or trace; a filter on the subscriber, or one of tracing's \
         max_level features, hides spans too.",
        "Spans were made but never entered. Write `let _guard = info_span!(\"solve\").entered();` \
         or use #[tracing::instrument].",
        "`let _ = stagelog::init()` ends the run at once. Keep the guard: `let _log = ...`.",
        "Another subscriber gets the spans. Add the layer from stagelog::layer() to it.",
        "Under `stagelog run`, the program made no MPI, PETSc or file call that could be hooked.",
    ];
    let mut causes = Vec::from(causes);
    if !page.summary.unfinished_ranks().is_empty() {
        causes.insert(0, early);
    } else if page.summary.seconds.max.is_some_and(|seconds| seconds < 0.005) {
        causes[..3].rotate_right(1);
    }
    let intro = "\nNo spans were recorded. The usual causes, the likeliest first:\n";
    causes.iter().fold(intro.into(), |text, cause| text + &paragraph("  - ", cause))
}
