//! Every metric that stagelog publishes. Exporters, dashboards and the manual all read this list.

/// How a metric behaves over time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Starts at zero and never falls.
    Counter,
    /// Any figure.
    Gauge,
}

/// One metric.
#[derive(Debug, PartialEq, Eq)]
pub struct Metric {
    /// Its name in Prometheus.
    pub name: &'static str,
    /// Counter or gauge.
    pub kind: Kind,
    /// What it is measured in.
    pub unit: &'static str,
    /// Its labels besides [`RANK_LABELS`]. A stage's own row has no `event`.
    pub labels: &'static [&'static str],
    /// What it means.
    pub help: &'static str,
}

impl std::hash::Hash for Metric {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The labels that every series has.
pub const RANK_LABELS: [&str; 4] = ["job", "run", "rank", "host"];
const PLACE: &[&str] = &["thread", "stage", "event"];

macro_rules! metrics {
    ($($id:ident: $name:literal, $kind:ident, $unit:literal, $labels:expr, $help:literal;)*) => {
        $(
            #[doc = $help]
            pub const $id: &Metric = &Metric {
                name: $name, kind: Kind::$kind, unit: $unit, labels: $labels, help: $help
            };
        )*
        /// The whole catalogue.
        pub const ALL: &[&Metric] = &[$($id),*];
        const IDS: &[&str] = &[$(stringify!($id)),*];
    };
}

metrics! {
    CALLS: "stagelog_calls_total", Counter, "calls", PLACE,
        "Calls. In recursion only the outermost counts.";
    SECONDS: "stagelog_seconds_total", Counter, "seconds", PLACE,
        "Time with the regions inside included, so it must not be summed.";
    SELF_SECONDS: "stagelog_self_seconds_total", Counter, "seconds", PLACE,
        "Time with the regions inside left out. On the main thread it sums to wall time.";
    WAIT_SECONDS: "stagelog_wait_seconds_total", Counter, "seconds", PLACE,
        "The part of self time spent waiting for other ranks.";
    IO_SECONDS: "stagelog_io_seconds_total", Counter, "seconds", PLACE,
        "The part of self time spent in file input and output.";
    FLOPS: "stagelog_flops_total", Counter, "flops", PLACE,
        "Hand-counted floating-point operations, with the regions inside left out.";
    BYTES: "stagelog_bytes_total", Counter, "bytes", PLACE,
        "Bytes counted by hand, in messages and in files, with the regions inside left out.";
    COUNTER: "stagelog_counter_total", Counter, "counts", &["thread", "stage", "event", "counter"],
        "A performance counter, with the regions inside left out. It may be an estimate.";
    ENERGY: "stagelog_energy_joules_total", Counter, "joules", PLACE,
        "The rank's share of its host's energy, with the regions inside left out.";
    MEMORY_TRAFFIC: "stagelog_memory_traffic_bytes_total", Counter, "bytes", PLACE,
        "The rank's share of its host's memory traffic, with the regions inside left out.";
    STAGE_SECONDS: "stagelog_stage_seconds_total", Counter, "seconds", PLACE,
        "The main thread's self time summed by stage, for queries that read few series.";
    ACTIVITY_SECONDS: "stagelog_activity_seconds_total", Counter, "seconds", &["activity"],
        "The main thread's time as `compute`, `wait` and `io`. It sums to wall time.";
    PEAK_MEMORY: "stagelog_peak_memory_bytes", Gauge, "bytes", &["thread", "stage"],
        "The most resident memory seen during a stage.";
    RANK_PEAK_MEMORY: "stagelog_rank_peak_memory_bytes", Gauge, "bytes", &[],
        "The most resident memory that the rank has had.";
    VALUE: "stagelog_value", Gauge, "any", &["name"],
        "The latest figure that the program reported under this name.";
    RANKS: "stagelog_ranks", Gauge, "ranks", &[],
        "How many ranks the run has.";
    FINISHED: "stagelog_finished", Gauge, "0 or 1", &[],
        "1 once the rank has ended and these are its final totals.";
    START: "stagelog_start_timestamp_seconds", Gauge, "Unix time", &[],
        "When the rank started.";
    LAST_REPORT: "stagelog_last_report_timestamp_seconds", Gauge, "Unix time", &[],
        "When the rank took these totals.";
    LAST_REGION_END: "stagelog_last_region_end_timestamp_seconds", Gauge, "Unix time", &[],
        "When any thread of the rank last ended a region.";
    LONGEST_PAUSE: "stagelog_longest_pause_seconds", Gauge, "seconds", &[],
        "The longest time, now over, for which a report saw no region end.";
    REPEATING: "stagelog_in_repeated_region", Gauge, "0 or 1", &[],
        "1 while the main thread is in a region that it has been in before.";
    INTERVAL: "stagelog_interval_seconds", Gauge, "seconds", &[],
        "The time between reports.";
    UNLISTED: "stagelog_unlisted_names", Gauge, "names", &[],
        "Stages, events and values that have no series of their own within the budget.";
    OWN_CPU: "stagelog_own_cpu_seconds_total", Counter, "seconds", &[],
        "CPU time of the threads that take, store and send the rank's reports.";
    DROPPED_SPANS: "stagelog_dropped_spans_total", Counter, "spans", &[],
        "Spans of traces that found a queue full, or that an output never took.";
    DROPPED_VALUES: "stagelog_dropped_values_total", Counter, "reports", &[],
        "Reports of values under names past the recorder's limit.";
    EXPORT_FAILURES: "stagelog_export_failures_total", Counter, "failures", &["output"],
        "Deliveries to an output that failed for good.";
}

/// The catalogue as JSON, a metric a line, from which the dashboards and rules are generated.
pub fn json() -> String {
    let line = |(id, Metric { name, labels, .. }): (&&str, &&Metric)| {
        let labels = [&RANK_LABELS[..], labels].concat();
        format!("  \"{id}\": {}", serde_json::json!({"name": name, "labels": labels}))
    };
    format!("{{\n{}\n}}\n", IDS.iter().zip(ALL).map(line).collect::<Vec<_>>().join(",\n"))
}

/// The catalogue as a Markdown table.
pub fn markdown() -> String {
    let row = |Metric { name, kind, unit, labels, help }: &&Metric| {
        let kind = format!("{kind:?}").to_lowercase();
        format!("| `{name}` | {kind} | {unit} | {} | {help} |\n", labels.join(", "))
    };
    let rows: String = ALL.iter().map(row).collect();
    format!("| metric | type | unit | further labels | meaning |\n|---|---|---|---|---|\n{rows}")
}
