//! A flood of spans with a slow backend: what each tracer accounts for, and what that costs.

use std::time::{Duration, Instant};

use anyhow::Result;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use stagelog::run::Run;
use stagelog::summary::Summary;
use stagelog_tests::mock::{Answer, Mock, Seen};
use tracing::info_span;

use crate::calls::{Front, install};
use crate::foreign;
use crate::rig::{Rig, peak_megabytes, process_cpu_time};

const STEPS: u64 = 100;
const SPANS_A_STEP: u64 = 50_000;
const ANSWER_AFTER: Duration = Duration::from_millis(200);

pub fn run(rig: &Rig) -> Result<()> {
    let made = STEPS * (SPANS_A_STEP + 1);
    println!(
        "\n{made} spans in {STEPS} stages, to a backend that answers after {ANSWER_AFTER:?}\n"
    );
    println!(
        "| tracer | calls in its totals | spans received | of those, orphans | calls that they \
         stand for | CPU, s | memory, MB | exit, s |\n|---|---|---|---|---|---|---|---|"
    );
    for (name, front) in
        [("stagelog", Front::Init), ("tracing-opentelemetry", Front::OpenTelemetry)]
    {
        let sink = rig.url().to_owned();
        let backend = Mock::start(move |_| Answer::Forward(sink.clone(), ANSWER_AFTER));
        let mut command = rig.again("flood-with", front)?;
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url()).env("STAGELOG_RUN", name);
        let output = foreign::output(command.env("OTEL_EXPORTER_OTLP_COMPRESSION", "none"))?;

        let totals = Run::open(rig.scratch().join("runs").join(name)).ok().map(|run| {
            let regions = Summary::of(&run).regions;
            let below_the_root = regions.iter().filter(|region| !region.path.is_empty());
            below_the_root.filter_map(|region| region.measures.calls.sum).sum::<f64>().to_string()
        });
        let spans = Vec::from_iter(backend.seen().iter().flat_map(Seen::spans));
        let ids: std::collections::HashSet<_> = spans.iter().map(|span| &span.span_id).collect();
        let parents = spans.iter().map(|span| &span.parent_span_id);
        println!(
            "| {name} | {} | {} | {} | {} | {}",
            totals.as_deref().unwrap_or("none kept"),
            spans.len(),
            parents.filter(|parent| !parent.is_empty() && !ids.contains(parent)).count(),
            spans.iter().map(calls_of).sum::<i64>(),
            output.trim_end(),
        );
    }
    Ok(())
}

fn calls_of(span: &Span) -> i64 {
    let folded = span.attributes.iter().find(|attribute| attribute.key.ends_with("folded_calls"));
    match folded.and_then(|folded| folded.value.as_ref()?.value.as_ref()) {
        Some(&Value::IntValue(calls)) => calls,
        _ => 1,
    }
}

/// The child, which prints the last three columns.
pub fn flood_with(front: Front) -> Result<()> {
    let installed = install(front)?;
    for step in 0..STEPS {
        let _stage = info_span!("flow", stagelog.stage = true, step).entered();
        (0..SPANS_A_STEP).for_each(|_| drop(info_span!("event").entered()));
    }
    let ending = Instant::now();
    installed.finish();
    let (cpu, exit) = (process_cpu_time().as_secs_f64(), ending.elapsed().as_secs_f64());
    println!("{cpu:.2} | {:.0} | {exit:.1} |", peak_megabytes()?);
    Ok(())
}
