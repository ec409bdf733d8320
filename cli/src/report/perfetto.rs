//! The kept spans in the Trace Event format, which Perfetto and Chromium's tracing page open.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};
use stagelog::report::inert_json;
use stagelog::run::{Details, Run};
use stagelog::snapshot::{FieldValue, Kind, Snapshot, Span};
use stagelog::summary::Summary;

use super::selection::Selection;
use crate::parallel::in_order;

/// Stands for the thread of the spans that are folded calls, which overlap their siblings.
const FOLDED: u32 = u32::MAX;
/// Overlapping spans past this many share a thread's last track.
const MAX_LANES: usize = 256;

#[derive(Serialize)]
struct Slice<'a> {
    ph: char,
    name: &'a str,
    cat: &'a str,
    pid: u32,
    tid: u64,
    /// Microseconds.
    ts: f64,
    dur: f64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    args: BTreeMap<&'a str, Value>,
}

pub fn write(
    run: &Run,
    selection: &Selection,
    summary: &Summary,
    out: &mut impl Write,
) -> io::Result<()> {
    let start = |&rank: &u32| Some(run.header_of(rank).ok()?.start_unix_nanos);
    let origin = selection.ranks.iter().filter_map(start).min().unwrap_or(0);
    let mut lost = Vec::new();
    out.write_all(b"{\"traceEvents\":[")?;
    let work = |rank| {
        let details = run.details(rank).ok()?;
        Some((inert_json(events(&details, selection, origin)), details.damage.is_none()))
    };
    in_order(&selection.ranks, work, |all| {
        let mut separator = "\n";
        for (rank, events) in all {
            lost.extend(events.as_ref().is_none_or(|(_, whole)| !whole).then_some(rank));
            if let Some((events, _)) = events {
                write!(out, "{}{events}", std::mem::replace(&mut separator, ",\n"))?;
            }
        }
        io::Result::Ok(())
    })?;
    if !lost.is_empty() {
        let ranks = stagelog::figures::ranks(&lost);
        stagelog::health::warn(format!("spans of {ranks} are left out, since the run is damaged"));
    }
    let about = About {
        run: &summary.run,
        note: "A sample of calls: each stage's first, and some of the later ones.",
        missing_ranks: &summary.missing_ranks,
        damaged_ranks: lost,
    };
    let about = inert_json(serde_json::to_string(&about)?);
    writeln!(out, "\n],\"displayTimeUnit\":\"ms\",\"otherData\":{about}}}")
}

#[derive(serde::Serialize)]
struct About<'a> {
    run: &'a str,
    note: &'a str,
    missing_ranks: &'a [u32],
    damaged_ranks: Vec<u32>,
}

/// One rank's events, with commas between them.
fn events(details: &Details, selection: &Selection, origin: u64) -> String {
    let (header, totals) = (&details.rank.header, &details.rank.totals);
    let (rank, host) = (header.identity.rank, &header.identity.host);
    // Perfetto takes process 0 for the kernel's idle task.
    let pid = rank + 1;
    let about = |name, tid: u64, args| {
        json!({"ph": "M", "name": name, "pid": pid, "tid": tid, "args": args}).to_string()
    };
    let mut events = vec![
        about("process_name", 0, json!({"name": format!("rank {rank} ({host})")})),
        about("process_sort_index", 0, json!({"sort_index": rank})),
    ];
    let wanted = |span: &&Span| {
        let since = |unix: u64| unix.saturating_sub(header.start_unix_nanos);
        selection
            .window
            .is_none_or(|w| since(span.start_unix_nanos) <= w.to && since(end(span)) >= w.from)
    };
    let mut spans: Vec<&Span> =
        details.traces.iter().flat_map(|t| &t.spans).filter(wanted).collect();
    spans.sort_by_key(|span| (span.start_unix_nanos, u64::MAX - span.nanos));
    let mut tracks = Tracks::default();
    for span in spans {
        let tid = tid(pid, tracks.place(span));
        events.extend(serde_json::to_string(&slice(span, totals, origin, pid, tid)));
    }
    for (track, name) in tracks.names.iter().enumerate() {
        events.push(about("thread_name", tid(pid, track), json!({"name": name})));
    }
    events.join(",\n")
}

/// A process's first track is its main thread; viewers want the other numbers apart from those.
fn tid(pid: u32, track: usize) -> u64 {
    u64::from(pid) + ((track as u64) << 20)
}

fn end(span: &Span) -> u64 {
    span.start_unix_nanos.saturating_add(span.nanos)
}

fn slice<'a>(span: &'a Span, totals: &'a Snapshot, origin: u64, pid: u32, tid: u64) -> Slice<'a> {
    let region = &totals.regions[span.region as usize];
    let (name, cat) = match region.kind() {
        _ if span.folded_calls > 0 => ("(folded calls)", "folded"),
        Kind::Stage => (&*region.name, "stage"),
        Kind::Io => (&*region.name, "io"),
        kind => (&*region.name, if kind.is_wait() { "wait" } else { "event" }),
    };
    let fields = span.fields.iter().filter_map(|field| {
        let value = match field.value.as_ref()? {
            FieldValue::Int(number) => json!(number),
            FieldValue::Float(number) => json!(number),
            FieldValue::Bool(truth) => json!(truth),
            FieldValue::Text(text) => json!(text),
        };
        Some((&*field.name, value))
    });
    let counts =
        totals.counter_names.iter().zip(&span.counters).filter(|(_, count)| !count.is_nan());
    let busy = if span.busy_nanos == span.nanos { 0 } else { span.busy_nanos };
    let work = [
        ("flops", span.flops),
        ("bytes", span.bytes),
        ("calls", span.folded_calls),
        ("busy_nanos", busy),
    ];
    let args = (counts.map(|(name, count)| (&**name, json!(count))))
        .chain(work.into_iter().filter(|work| work.1 > 0).map(|(name, n)| (name, json!(n))))
        .chain(span.joules.map(|joules| ("joules", json!(joules))))
        .chain(fields);
    let ts = span.start_unix_nanos.saturating_sub(origin) as f64 / 1e3;
    Slice { ph: 'X', name, cat, pid, tid, ts, dur: span.nanos as f64 / 1e3, args: args.collect() }
}

/// Viewers drop spans that overlap without nesting, so those go to further tracks of their thread.
struct Tracks {
    names: Vec<String>,
    /// By thread: each track's number, and the ends of the spans open on it.
    lanes: BTreeMap<u32, Vec<(usize, Vec<u64>)>>,
}

impl Default for Tracks {
    fn default() -> Self {
        Self { names: vec!["main".into()], lanes: [(0, vec![(0, Vec::new())])].into() }
    }
}

impl Tracks {
    /// Spans must come in the order of their starts, the outer first.
    fn place(&mut self, span: &Span) -> usize {
        let thread = if span.folded_calls > 0 { FOLDED } else { span.thread };
        let lanes = self.lanes.entry(thread).or_default();
        let fits = |(_, open): &mut (usize, Vec<u64>)| {
            while open.pop_if(|&mut end| end <= span.start_unix_nanos).is_some() {}
            open.last().is_none_or(|&outer| end(span) <= outer)
        };
        let lane = lanes.iter_mut().position(fits).unwrap_or(lanes.len().min(MAX_LANES - 1));
        if lane == lanes.len() {
            lanes.push((self.names.len(), Vec::new()));
            let name = match thread {
                0 => "main".into(),
                FOLDED => "folded calls".into(),
                worker => format!("thread {worker}"),
            };
            self.names.push(if lane == 0 { name } else { format!("{name}, overlapping") });
        }
        lanes[lane].1.push(end(span));
        lanes[lane].0
    }
}
