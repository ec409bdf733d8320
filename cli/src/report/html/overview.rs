//! The top of the page, with the findings, and the notes at its end.

use maud::{Markup, html};
use stagelog::figures::{percentages, scaled, time};
use stagelog::report::{Parts, fitted, overview};
use stagelog::summary::{Efficiency, Summary};

use super::{length, name};
use crate::report::Subject;

const SENTENCE_WIDTH: usize = 2000;
const MAX_NOTES: usize = 50;

fn sentence(text: &str) -> String {
    fitted(text, SENTENCE_WIDTH)
}

fn headline_figures(summary: &Summary) -> Vec<(&'static str, String)> {
    let energy = summary.energy.as_ref();
    let bound = if energy.is_some_and(|energy| energy.partial) { "≥ " } else { "" };
    let root = summary.regions.first().filter(|root| root.path.is_empty());
    let peak = summary.by_rank.iter().filter_map(|rank| rank.peak_bytes).max();
    let efficiency =
        |of: fn(Efficiency) -> f64| Some(format!("{:.0}%", of(summary.efficiency?) * 100.0));
    let figures = [
        ("Wall time", summary.seconds.max.or(summary.seconds.mean).map(time)),
        ("Parallel efficiency", efficiency(|e| e.parallel)),
        ("Load balance", efficiency(|e| e.load_balance)),
        ("Communication", efficiency(|e| e.communication)),
        ("Rate", root.and_then(|root| root.measures.flops_per_second).map(|r| scaled(r, "flop/s"))),
        ("Energy", energy.map(|energy| format!("{bound}{}", scaled(energy.joules, "J")))),
        ("Power", energy.map(|energy| format!("{bound}{}", scaled(energy.watts, "W")))),
        ("Peak memory of a rank", peak.map(|bytes| scaled(bytes as f64, "B"))),
    ];
    figures.into_iter().filter_map(|(label, figure)| Some((label, figure?))).collect()
}

/// A bar of parts that add up, each with its class, name and seconds, and its key.
pub fn shares(parts: &[(String, String, f64)]) -> Markup {
    let seconds: Vec<f64> = parts.iter().map(|part| part.2).collect();
    let whole: f64 = seconds.iter().sum();
    let starts =
        seconds.iter().scan(0.0, |end, seconds| Some(std::mem::replace(end, *end + seconds)));
    html! {
        svg.shares aria-hidden="true" {
            @for ((class, ..), (start, seconds)) in parts.iter().zip(starts.zip(&seconds)) {
                rect class=(class) x=(length(start / whole)) width=(length(seconds / whole)) height="100%" {}
            }
        }
        ul.key {
            @for ((class, label, seconds), percent) in parts.iter().zip(percentages(&seconds)) {
                @if *seconds > 0.0 { li { i class=(class) {} bdi { (label) } " " b { (percent) "%" } } }
            }
        }
    }
}

fn split(summary: &Summary) -> Option<Markup> {
    let split = &summary.split;
    let parts = [
        ("compute", "Computing", split.compute.mean?),
        ("wait", "Waiting for other ranks", split.wait.mean?),
        ("io", "File I/O", split.io.mean?),
    ];
    Some(shares(&parts.map(|(class, label, seconds)| (class.into(), label.into(), seconds))))
}

pub fn top(subject: &Subject, parts: &Parts) -> Markup {
    let summary = &subject.source.summary;
    let is_empty =
        subject.source.run.is_some() && summary.regions.iter().all(|r| r.path.is_empty());
    let warnings = parts.warnings() + &if is_empty { parts.no_spans() } else { String::new() };
    let has_window = summary.part.as_ref().is_some_and(|part| part.from_seconds.is_some());
    // A run's other lines are drawn below.
    let lines = if summary.source.is_some() { usize::MAX } else { 1 + usize::from(has_window) };
    html! {
        header #top {
            h1 { bdi { (name(&summary.run)) } }
            @for line in overview(summary).iter().take(lines) { p.help { (sentence(line)) } }
        }
        @if !warnings.is_empty() { pre.warning { (warnings.trim()) } }
        @if !summary.findings.is_empty() {
            section #findings {
                h2 { "Findings" }
                ol {
                    @for finding in summary.findings.iter().take(MAX_NOTES) {
                        li { span.tag { (name(&finding.kind)) } p { (sentence(&finding.message)) } }
                    }
                }
            }
        }
        section #overview {
            dl { @for (label, figure) in headline_figures(summary) { div { dt { (label) } dd { (figure) } } } }
            (split(summary).unwrap_or_default())
        }
    }
}

pub fn notes(parts: &Parts) -> Option<Markup> {
    let lists = parts.lists_of_notes();
    lists.iter().any(|list| !list.1.is_empty()).then(|| {
        html! {
            @for (title, sentences) in lists.iter().filter(|list| !list.1.is_empty()) {
                @if *title != "Notes" { h3 { (title) } }
                ul.notes {
                    @for text in sentences.iter().take(MAX_NOTES) { li { (sentence(text)) } }
                    @if sentences.len() > MAX_NOTES { li { (sentences.len() - MAX_NOTES) " more" } }
                }
            }
        }
    })
}
