//! Random programs against a plain model.

use std::collections::BTreeMap;

use stagelog_layer::{Config, Recorder, flops};
use tracing::span::EnteredSpan;
use tracing::{Span, info_span};

use crate::support::{both_fronts, config};

/// Calls and flops by name.
type Model = BTreeMap<String, (u64, f64)>;

fn random_program(seed: u64, recorder: &Recorder) -> (Model, u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = Model::new();
    let mut spans: Vec<(Span, String, bool)> = Vec::new();
    let mut entered: Vec<(EnteredSpan, String)> = Vec::new();
    let mut kept = 0;
    for _ in 0..600 {
        match random.u8(..10) {
            0..3 => {
                let name = format!("n{}", random.u8(..4));
                let stage = name == "n0";
                let span = match random.choice(&spans).filter(|_| random.bool()) {
                    Some((up, ..)) => {
                        info_span!(parent: up, "s", stagelog.name = name, stagelog.stage = stage)
                    }
                    None => info_span!("s", stagelog.name = name, stagelog.stage = stage),
                };
                spans.push((span, name, false));
            }
            3..5 if !spans.is_empty() && entered.len() < 4 => {
                let at = random.usize(..spans.len());
                let (span, name, called) = &mut spans[at];
                if entered.iter().all(|(open, _)| open.id() != span.id()) {
                    model.entry(name.clone()).or_default().0 +=
                        u64::from(!std::mem::replace(called, true));
                    entered.push((span.clone().entered(), name.clone()));
                }
            }
            5..7 if !entered.is_empty() => drop(entered.remove(random.usize(..entered.len()))),
            7 if !spans.is_empty() => drop(spans.swap_remove(random.usize(..spans.len()))),
            8 => {
                let name = entered.last().map_or("", |(_, name)| name);
                model.entry(name.into()).or_default().1 += 3.0;
                flops(3);
            }
            _ => {
                let (totals, traces) = recorder.snapshot();
                assert_eq!(totals.open.len(), entered.len(), "seed {seed}");
                kept += traces.len() as u64;
            }
        }
    }
    (model, kept)
}

#[test]
fn calls_and_flops_are_exact_in_any_order() {
    for seed in 0..60 {
        let config = Config { spans_per_trace: 2 + seed as usize % 9, ..config() };
        both_fronts(
            config,
            |recorder| random_program(seed, recorder),
            |run, (mut model, kept)| {
                model.entry(String::new()).or_default().0 += 1;
                let mut recorded = Model::new();
                for row in &run.totals.rows {
                    let sums = recorded
                        .entry(run.totals.regions[row.region as usize].name.clone())
                        .or_default();
                    *sums = (sums.0 + row.calls, sums.1 + row.self_flops);
                    assert!(row.self_nanos <= row.nanos && row.nanos <= run.totals.wall_nanos);
                }
                recorded.retain(|_, sums| *sums != (0, 0.0));
                assert_eq!(recorded, model, "seed {seed}");
                assert!(kept + run.traces.len() as u64 > 0);
            },
        );
    }
}
