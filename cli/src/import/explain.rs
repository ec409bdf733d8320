//! Says what trips the readers of a log: overlap, maxima beside means, and waits that look like work.

use stagelog::figures::time;
use stagelog::summary::{Event, Finding, Summary, Unavailable, column, counter};

use super::table::{MAIN, longer_first};

/// An event matters if its ranks differ by this share of the wall time.
const NOTABLE_SHARE: f64 = 0.05;
/// An event is uneven from this ratio of its slowest rank to its fastest.
const UNEVEN: f64 = 1.25;
/// Work can explain a wait if its ranks differ by this share of what the wait's do.
const LIKE_AMOUNT: f64 = 0.6;
const MAX_FINDINGS: usize = 3;

/// PETSc's events that do next to no work and end in a reduction or a receive.
#[rustfmt::skip]
const WAITING: [&str; 26] = [
    "VecNorm", "VecNormalize", "VecDot", "VecTDot", "VecMDot", "VecMTDot", "VecDotNorm2", "VecMax",
    "VecMin", "VecReduceComm", "VecReduceEnd", "VecScatterEnd", "VecAssemblyBegin",
    "VecAssemblyEnd", "MatAssemblyBegin", "MatNorm", "BuildTwoSided", "BuildTwoSidedF",
    "SFBcastEnd", "SFBcastOpEnd", "SFReduceEnd", "PetscBarrier", "KSPGMRESOrthog",
    "KSPOrthogonalize", "ParLoopHaloEnd", "ParLoopRednEnd",
];

/// Orders the rows, and adds the explanations and findings.
pub fn explain(summary: &mut Summary) {
    summary.stages.sort_by(|a, b| longer_first(&a.measures, &b.measures));
    summary.events.sort_by(|a, b| longer_first(&a.measures, &b.measures));
    let Some(origin) = &summary.source else { return };
    let mut notes = Vec::new();
    let is_petsc = origin.tables.iter().any(|table| table.format.starts_with("PETSc"));
    notes.extend(overlap(summary));
    notes.extend(maximum_beside_mean(summary));
    notes.append(&mut summary.notes);
    summary.notes = notes;
    if is_petsc {
        summary.findings = waits(summary);
    }
    let why = "a log does not hold them; record the run with stagelog to get them".into();
    summary.unavailable.push(Unavailable { what: "energy, delays".into(), why, ranks: None });
}

fn overlap(summary: &Summary) -> Option<String> {
    let sum: f64 = summary.events.iter().filter_map(|event| event.measures.percent).sum();
    let here = if sum > 100.0 { format!(" (here to {sum:.0})") } else { String::new() };
    (summary.events.len() > 1).then(|| {
        format!(
            "Events overlap: each one's time takes in the events that it calls, so their \
             percentages can add up to more than 100{here}."
        )
    })
}

/// The wall time, and how to say it. An excerpt has none, but a large, even event tells it roughly.
fn wall(summary: &Summary) -> Option<(f64, String)> {
    if let Some(wall) = summary.seconds.mean_or_max() {
        return Some((wall, format!("the run's {}", time(wall)))).filter(|_| wall > 0.0);
    }
    summary.events.iter().find_map(|event| {
        let (max, min) = extremes(event).filter(|(max, min)| *max < min * UNEVEN)?;
        let percent = event.measures.percent.filter(|&percent| percent >= 20.0)?;
        let wall = (max + min) / 2.0 / percent * 100.0;
        Some((wall, format!("the run (about {}, to judge by {})", time(wall), event.name)))
    })
}

fn extremes(event: &Event) -> Option<(f64, f64)> {
    event.measures.seconds.max.zip(event.measures.seconds.min)
}

fn gap(event: &Event) -> f64 {
    extremes(event).map_or(0.0, |(max, min)| max - min)
}

fn title(event: &Event) -> String {
    let stage = (event.stage != MAIN).then(|| format!(" in stage {}", event.stage));
    event.name.clone() + &stage.unwrap_or_default()
}

/// Works through the row whose maximum says the most different thing from its percentage.
fn maximum_beside_mean(summary: &Summary) -> Option<String> {
    let rule = "PETSc's times are the slowest rank's, but its percentages come from the mean over \
                ranks.";
    let printed = |event: &&Event| event.measures.columns.contains_key(column::SECONDS_RATIO);
    let mut rows = summary.events.iter().filter(printed).peekable();
    rows.peek().filter(|_| summary.ranks != 1)?;
    let example = wall(summary).and_then(|(wall, of_run)| {
        let shares = |event: &'_ Event| {
            Some((100.0 * event.measures.seconds.max? / wall, event.measures.percent?))
        };
        let rows = rows.filter_map(|event| Some((event, shares(event)?, extremes(event)?)));
        let (event, (naive, percent), (max, min)) =
            rows.max_by(|a, b| (a.1.0 - a.1.1).total_cmp(&(b.1.0 - b.1.1)))?;
        (naive - percent >= 2.0).then(|| {
            format!(
                " {} took {} on its slowest rank, which would be {naive:.0}% of {of_run}. The \
                 fastest rank spent {} in it, so the mean is lower: {percent:.0}%.",
                title(event),
                time(max),
                time(min)
            )
        })
    });
    Some(rule.to_owned() + &example.unwrap_or_default())
}

fn is_waiting(event: &Event) -> bool {
    WAITING.contains(&&*event.name)
        || event.name.ends_with("Barrie")
        || event.name.ends_with("Barrier")
}

fn is_uneven(event: &Event) -> bool {
    extremes(event).is_some_and(|(max, min)| max >= min * UNEVEN)
}

/// For each stage's most uneven wait, the work that most likely causes it.
fn waits(summary: &Summary) -> Vec<Finding> {
    let longest = summary.events.first().and_then(|event| event.measures.seconds.max);
    let Some(wall) = wall(summary).map(|wall| wall.0).or(longest) else { return Vec::new() };
    let notable = |event: &&Event| is_uneven(event) && gap(event) > wall * NOTABLE_SHARE / 2.0;
    let mut uneven: Vec<&Event> = summary.events.iter().filter(notable).collect();
    uneven.sort_by(|a, b| gap(b).total_cmp(&gap(a)));
    let (waits, work): (Vec<&Event>, Vec<&Event>) = uneven.iter().partition(|e| is_waiting(e));
    let mut stages = indexmap::IndexSet::new();
    let leading = uneven.iter().filter(|event| gap(event) > wall * NOTABLE_SHARE);
    stages.extend(leading.map(|event| &event.stage));
    let finding = |stage: &&String| {
        let wait = waits.iter().find(|wait| wait.stage == **stage);
        let mut work = work.iter().filter(|event| event.stage == **stage);
        match wait {
            Some(wait) => {
                let alike = work.filter(|work| is_alike(work, wait));
                let best = alike.min_by_key(|work| (share_slowest(work, wait), communicates(work)));
                Some(waiting(wait, best.copied()))
            }
            None => work.next().map(|event| unevenness(event)),
        }
    };
    stages.iter().take(MAX_FINDINGS).filter_map(finding).collect()
}

/// Whether the work is uneven by enough to explain the wait.
fn is_alike(work: &Event, wait: &Event) -> bool {
    // A matrix product has its own wait for neighbours inside.
    let holds_wait =
        work.name.starts_with("Mat") && wait.name.ends_with("End") && communicates(work);
    !holds_wait && gap(work) >= gap(wait) * LIKE_AMOUNT
}

/// Work that is longest on the rank that waits most is not what that rank waits for.
fn share_slowest(work: &Event, wait: &Event) -> bool {
    let slowest = |event: &Event| event.measures.seconds.max_rank;
    slowest(work).is_some() && slowest(work) == slowest(wait)
}

/// Such an event may be uneven only because it has a wait inside.
fn communicates(event: &Event) -> bool {
    let counted =
        |name| event.measures.counters.get(name).and_then(|count| count.sum.or(count.mean));
    [counter::MESSAGES, counter::REDUCTIONS].into_iter().any(|name| counted(name) > Some(0.0))
}

fn span(event: &Event) -> String {
    let (max, min) = extremes(event).unwrap_or_default();
    let slowest = event.measures.seconds.max_rank;
    let slowest = slowest.map_or("the slowest".into(), |rank| format!("rank {rank}"));
    format!("{} on the fastest rank and {} on {slowest}", time(min), time(max))
}

fn waiting(wait: &Event, alike: Option<&Event>) -> Finding {
    let message = format!(
        "{} is most likely waiting for other ranks, not working: it takes {}, and no rank can \
         finish it before the others arrive.",
        title(wait),
        span(wait)
    );
    let Some(cause) = alike.filter(|work| !share_slowest(work, wait)) else {
        let why = alike.map_or("No work is uneven enough to explain it".into(), |work| {
            format!(
                "{} is uneven by a like amount, but longest on that same rank, so it is not the \
                 cause",
                work.name
            )
        });
        let message = format!(
            "{message} {why}: look at code that has no event, or at ranks that share cores."
        );
        return Finding { kind: "waiting".into(), ranks: Vec::new(), seconds: None, message };
    };
    let doubt = match cause.measures.seconds.max_rank {
        Some(_) => "",
        None => " This goes by size alone; the CSV form names ranks, and can rule it out.",
    };
    let message = format!(
        "{message} The likely cause is the uneven {}, which takes {}: balance that.{doubt}",
        cause.name,
        span(cause)
    );
    Finding { message, ..unevenness(cause) }
}

fn unevenness(event: &Event) -> Finding {
    let ranks = event.measures.seconds.max_rank.into_iter().collect();
    let message = format!("{} is uneven: it takes {}.", title(event), span(event));
    Finding { kind: "imbalance".into(), ranks, seconds: None, message }
}
