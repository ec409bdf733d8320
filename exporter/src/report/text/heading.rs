//! The top of the report: which run this is, and whether its figures are whole.

use std::time::{Duration, UNIX_EPOCH};

use super::Page;
use crate::report::figures::{counted, percentages, ranks, scaled, time};
use crate::report::plain::{fitted, paragraph};
use crate::summary::{OpenRegion, Summary};

pub(super) fn heading(page: &Page) -> String {
    let summary = page.summary;
    let mut text = format!("stagelog report: {}\n", fitted(&summary.run, 80));
    text += &paragraph("", &extent(summary));
    for line in [split(summary), resources(summary)].into_iter().flatten() {
        text += &paragraph("", &line);
    }
    text += &missing(page);
    text += &unfinished(page);
    text
}

fn date(unix_seconds: Option<f64>) -> Option<String> {
    // Later dates have no RFC 3339 form.
    let seconds = unix_seconds.filter(|seconds| (0.0..2e11).contains(seconds))?;
    let date = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds as u64));
    Some(date.to_string().replace('T', " ").replace('Z', " UTC"))
}

fn extent(summary: &Summary) -> String {
    let mut line = counted(summary.ranks.into(), "rank");
    match summary.hosts.as_slice() {
        _ if !summary.missing_ranks.is_empty() => {}
        [] => {}
        [host] => line += &format!(" on {}", host.name),
        hosts => line += &format!(" on {} hosts", hosts.len()),
    }
    line.extend(summary.seconds.max.or(summary.seconds.mean).map(|s| format!(", {}", time(s))));
    line.extend(date(summary.started).map(|date| format!(", started {date}")));
    line
}

fn split(summary: &Summary) -> Option<String> {
    let split = &summary.split;
    let means = [split.compute.mean?, split.wait.mean?, split.io.mean?];
    let labels = ["computing", "waiting for other ranks", "file I/O"];
    let parts = percentages(&means).into_iter().zip(labels).zip(means);
    let parts = parts.filter(|(_, mean)| *mean > 0.0);
    let parts: Vec<String> = parts.map(|((share, label), _)| format!("{share}% {label}")).collect();
    (means[1] + means[2] > 0.0).then(|| parts.join(", "))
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
        read => format!("{} ranks of {}", read.len(), summary.ranks),
    };
    let causes = summary.missing.iter().map(|m| format!("{} missing: {}", ranks(&m.ranks), m.why));
    format!("\nINCOMPLETE: this report shows only {shown}.\n")
        + &page.sentences("  ", &causes.collect::<Vec<_>>(), 5)
}

fn unfinished(page: &Page) -> String {
    let summary = page.summary;
    let unfinished = summary.unfinished_ranks();
    let who = match unfinished.len() {
        0 => return String::new(),
        all if all == summary.ranks as usize => "the run".into(),
        _ => ranks(&unfinished),
    };
    let until = date(summary.updated).map(|date| format!(" Last write: {date}."));
    let notice = format!("{who} did not finish (killed, or still running).");
    let place = |open: &OpenRegion| {
        let spell = open.seconds.max.map(time).unwrap_or_default();
        let bound = if open.ranks.len() > 1 { "up to " } else { "" };
        format!("{}: in {}, open for {bound}{spell}", ranks(&open.ranks), open.path.join(" > "))
    };
    "\n".to_owned()
        + &paragraph("UNFINISHED: ", &(notice + &until.unwrap_or_default()))
        + &page.sentences("  ", &summary.open.iter().map(place).collect::<Vec<_>>(), 5)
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
