//! The stages: their shares of the run, their table, and their course over time.

use maud::{Markup, html};
use stagelog::figures::{scaled, time};
use stagelog::report::Parts;
use stagelog::report::fitted;
use stagelog::summary::{Summary, quotient};

use super::history::{self, Amounts, Course};
use super::overview::shares;
use super::{COLOURS, colour, length, tables};
use crate::report::Subject;

const TICKS: u32 = 4;

fn label(summary: &Summary, hue: usize) -> String {
    let stage = summary.stages.get(hue).filter(|_| hue < COLOURS);
    stage.map_or("(smaller stages)".into(), |stage| fitted(&stage.name, 32))
}

pub fn stages(subject: &Subject, parts: &Parts) -> Option<Markup> {
    let summary = &subject.source.summary;
    let run = subject.source.run.as_ref();
    let course = run.and_then(|run| history::course(run, &subject.selection, summary));
    let table = parts.stages().as_ref().and_then(tables::plain);
    if course.is_none() && table.is_none() {
        return None;
    }
    let mut all: Vec<_> =
        (0..=COLOURS).map(|hue| (format!("c{hue}"), label(summary, hue), 0.0)).collect();
    for stage in &summary.stages {
        all[colour(summary, &stage.name)].2 += stage.measures.seconds.mean.unwrap_or(0.0);
    }
    Some(html! {
        (shares(&all))
        @if let Some(course) = &course {
            (charts(summary, course))
        } @else if run.is_some() {
            p.help { "Stages over time need two intervals of history: a longer run or a shorter STAGELOG_INTERVAL, and a pack without --brief." }
        }
        (table.unwrap_or_default())
    })
}

fn charts(summary: &Summary, course: &Course) -> Markup {
    let read = summary.by_rank.len();
    let waiting = |step: &Amounts| quotient(Some(step.wait_seconds * 100.0), Some(step.seconds()));
    let power = |step: &Amounts| quotient(Some(step.joules), Some(step.seconds()));
    let (start, end) = (course.times[0], course.times[course.steps.len()]);
    html! {
        h3 { "Over time" @if course.ranks < read { span.help { " on " (course.ranks) " of " (read) " ranks" } } }
        div.charts {
            span.help { "Share of time" }
            svg.chart { (stacks(summary, course)) }
            (strip(course, "Waiting", "wait", waiting, |percent| format!("{percent:.1}%")))
            (strip(course, "Power of a rank", "power", power, |watts| scaled(watts, "W")))
            span {}
            svg.ticks.axis { @for tick in 0..=TICKS {
                @let share = f64::from(tick) / f64::from(TICKS);
                text x=(length(share)) y="14" { (time(start + (end - start) * share)) }
            } }
        }
    }
}

/// Each step with its left edge, its width and its times in words.
fn columns(course: &Course) -> impl Iterator<Item = (&Amounts, f64, f64, String)> {
    let (start, end) = (course.times[0], course.times[course.steps.len()]);
    course.steps.iter().zip(course.times.windows(2)).map(move |(step, times)| {
        let [left, right] = [times[0], times[1]].map(|time| (time - start) / (end - start));
        // Edges are rounded when written, and must leave no gap.
        (step, left, right - left + 2e-4, format!("{} to {}", time(times[0]), time(times[1])))
    })
}

fn stacks(summary: &Summary, course: &Course) -> Markup {
    let stack = |(step, left, width, when): (&Amounts, f64, f64, String)| {
        let shares = step.stages.map(|seconds| seconds / step.seconds());
        let present = || shares.iter().enumerate().filter(|(_, share)| **share >= 5e-4);
        html! { g {
            title { (when) @for (hue, share) in present() { "\n" (label(summary, hue)) (format!(": {:.1}%", share * 100.0)) } }
            @for (hue, share) in present() {
                @let top = 1.0 - shares[..=hue].iter().sum::<f64>();
                rect class={ "c" (hue) } x=(length(left)) y=(length(top)) width=(length(width)) height=(length(share + 1e-3)) {}
            }
        } }
    };
    html! { @for column in columns(course) { (stack(column)) } }
}

/// One figure over time, from zero to its highest; nothing if it is zero throughout.
fn strip(
    course: &Course,
    title: &str,
    class: &str,
    figure: impl Fn(&Amounts) -> Option<f64>,
    show: fn(f64) -> String,
) -> Markup {
    let most = course.steps.iter().filter_map(&figure).fold(0.0, f64::max);
    html! { @if most > 0.0 {
        span.help { (title) br; "up to " (show(most)) }
        svg.chart.strip { @for (step, left, width, when) in columns(course) {
            @if let Some(figure) = figure(step) {
                rect class=(class) x=(length(left)) y=(length(1.0 - figure / most)) width=(length(width)) height=(length(figure / most)) {
                    title { (when) ": " (show(figure)) }
                }
            }
        } }
    } }
}
