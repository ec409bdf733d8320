//! The link from a stage's time to the trace of one of its calls.

use stagelog_layer::snapshot::{Snapshot, Trace};

use super::Series;
use crate::identity::Identity;
use crate::metrics::{catalogue, ids};

/// One traced call of an outermost stage.
#[derive(Clone, Debug)]
pub struct Exemplar {
    /// The stage's inclusive time, from which step durations are worked out.
    pub series: Series,
    /// As OTLP sends it.
    pub trace_id: [u8; 16],
    /// How long the call took.
    pub seconds: f64,
    /// When it ended.
    pub unix_millis: i64,
}

impl Exemplar {
    /// Those of `traces`, oldest first. Only rank 0 has any, since all ranks share each trace.
    pub fn all(identity: &Identity, names: &Snapshot, traces: &[Trace]) -> Vec<Self> {
        let of = |trace: &Trace| {
            let span = trace.spans.first()?;
            let stage = &names.regions.get(span.region as usize)?.name;
            let labels = [("thread", "main"), ("stage", stage)];
            Some(Self {
                series: Series::with_labels(catalogue::SECONDS, &labels),
                trace_id: ids::trace_id(identity, stage, trace.call, true),
                seconds: span.nanos as f64 / 1e9,
                unix_millis: (span.start_unix_nanos.saturating_add(span.nanos) / 1_000_000) as i64,
            })
        };
        let shared = traces.iter().filter(|trace| trace.shared && identity.rank == 0);
        let mut all: Vec<_> = shared.filter_map(of).collect();
        all.sort_by_key(|exemplar| exemplar.unix_millis);
        all
    }
}
