//! What the recorder hands on: totals up to one moment, and the spans it kept.
//!
//! Run files store these messages as they are, so a field's tag and meaning never change.

mod laps;

pub use laps::{LapEnd, LapPart, LapSample, LapSeries};
use prost::{Enumeration, Message, Oneof};

/// The stage that holds time outside any stage.
pub const MAIN_STAGE: &str = "main";
/// The name of whatever does not fit a stated limit.
pub const OTHER: &str = "other";

/// What a region stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum Kind {
    /// Any span that is none of the others.
    Event = 0,
    /// A phase of the program. The root is one.
    Stage = 1,
    /// A wait that no rank leaves before all have arrived.
    WaitAll = 2,
    /// Any other wait on ranks.
    WaitPeer = 3,
    /// File input or output.
    Io = 4,
}

impl Kind {
    /// Whether time in such a region is spent waiting for other ranks.
    pub fn is_wait(self) -> bool {
        matches!(self, Kind::WaitAll | Kind::WaitPeer)
    }
}

/// One rank's totals from its start to one moment. Open regions count up to that moment.
#[derive(Clone, PartialEq, Message)]
pub struct Snapshot {
    /// When it was taken: the start's date plus a monotonic clock, so it never steps back.
    #[prost(uint64, tag = "1")]
    pub unix_nanos: u64,
    /// Time since the start. The main thread's self times add up to this.
    #[prost(uint64, tag = "2")]
    pub wall_nanos: u64,
    /// The tree. Entry 0 is the root, parents come first, and later snapshots only append.
    #[prost(message, repeated, tag = "3")]
    pub regions: Vec<Region>,
    /// At most one row for each region and side (main thread or workers).
    #[prost(message, repeated, tag = "4")]
    pub rows: Vec<Row>,
    /// Names of the entries of [`Row::counters`] and [`Span::counters`].
    #[prost(string, repeated, tag = "5")]
    pub counter_names: Vec<String>,
    /// Where MPI calls were made, in programs whose calls are hooked.
    #[prost(message, repeated, tag = "30")]
    pub sites: Vec<Site>,
    /// The latest of each value that the program reported.
    #[prost(message, repeated, tag = "6")]
    pub values: Vec<Value>,
    /// The host's meters, whole: not this rank's share.
    #[prost(message, repeated, tag = "7")]
    pub meters: Vec<Meter>,
    /// What could not be measured.
    #[prost(message, repeated, tag = "8")]
    pub unavailable: Vec<Unavailable>,
    /// The regions open on the main thread, outermost first.
    #[prost(message, repeated, tag = "9")]
    pub open: Vec<Open>,
    /// When any thread last ended a region; 0 if none has.
    #[prost(uint64, tag = "10")]
    pub last_end_unix_nanos: u64,
    /// What the recorder's limits cost.
    #[prost(message, required, tag = "11")]
    pub losses: Losses,
    /// The main thread's laps, one series for each [`LapEnd`].
    #[prost(message, repeated, tag = "20")]
    pub laps: Vec<LapSeries>,
    /// Where the main thread runs.
    #[prost(message, optional, tag = "21")]
    pub placement: Option<Placement>,
    /// The names that the settings make stages, and that no region has.
    #[prost(string, repeated, tag = "22")]
    pub unmatched_stages: Vec<String>,
}

/// One path in the tree.
#[derive(Clone, PartialEq, Message)]
pub struct Region {
    /// Index of the parent; the root names itself.
    #[prost(uint32, tag = "1")]
    pub parent: u32,
    /// The last part of the path; empty for the root.
    #[prost(string, tag = "2")]
    pub name: String,
    /// See [`Kind`].
    #[prost(enumeration = "Kind", tag = "3")]
    pub kind: i32,
}

/// The totals of one region, on the main thread or summed over all other threads.
#[derive(Clone, PartialEq, Message)]
pub struct Row {
    /// Index into [`Snapshot::regions`].
    #[prost(uint32, tag = "1")]
    pub region: u32,
    /// False for the main thread.
    #[prost(bool, tag = "2")]
    pub workers: bool,
    /// Spans first entered here.
    #[prost(uint64, tag = "3")]
    pub calls: u64,
    /// Time while entered, regions inside included.
    #[prost(uint64, tag = "4")]
    pub nanos: u64,
    /// Time while this was the innermost region of its thread.
    #[prost(uint64, tag = "5")]
    pub self_nanos: u64,
    /// Hand-counted flops, regions inside left out. A float, since a week of them outgrows 64 bits.
    #[prost(double, tag = "6")]
    pub self_flops: f64,
    /// Hand-counted bytes, regions inside left out.
    #[prost(double, tag = "7")]
    pub self_bytes: f64,
    /// Counts while entered, regions inside included. NaN, or a short list, means not measured.
    #[prost(double, repeated, tag = "8")]
    pub counters: Vec<f64>,
    /// Bit `i` is set if `counters[i]` is scaled from a sample of calls or of time.
    #[prost(uint64, tag = "9")]
    pub estimated: u64,
    /// This rank's share of the host's energy, regions inside included. Main thread only.
    #[prost(double, optional, tag = "10")]
    pub joules: Option<f64>,
    /// This rank's share of the host's memory traffic, as for `joules`.
    #[prost(double, optional, tag = "11")]
    pub memory_bytes: Option<f64>,
    /// The host's time, shared among its ranks as for `joules`: a share over this is the host's rate.
    #[prost(double, optional, tag = "23")]
    pub shared_seconds: Option<f64>,
    /// Whether the two shares come, for over 1% of the time, from the parent's average rate.
    #[prost(bool, tag = "12")]
    pub shares_estimated: bool,
    /// In a stage of the main thread, or the root: the most resident memory while it was innermost.
    #[prost(uint64, optional, tag = "13")]
    pub peak_bytes: Option<u64>,
    /// How the entries that have ended differ in length.
    #[prost(message, optional, tag = "20")]
    pub call_times: Option<CallTimes>,
    /// In a row of workers: how many threads entered the region.
    #[prost(uint32, tag = "21")]
    pub threads: u32,
    /// In a row of workers: the most of `nanos` on any one thread.
    #[prost(uint64, tag = "22")]
    pub busiest_thread_nanos: u64,
}

/// The lengths of a region's entries, in seconds. Quantiles are good to 4%.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct CallTimes {
    /// Half were no longer.
    #[prost(float, tag = "1")]
    pub median: f32,
    /// One in twenty was longer.
    #[prost(float, tag = "2")]
    pub p95: f32,
    /// The longest.
    #[prost(float, tag = "3")]
    pub slowest: f32,
    /// When that began, from the rank's start.
    #[prost(float, tag = "4")]
    pub slowest_at: f32,
}

/// Where a rank's main thread may run.
#[derive(Clone, PartialEq, Message)]
pub struct Placement {
    /// The CPUs that it is allowed, in order.
    #[prost(uint32, repeated, tag = "1")]
    pub cpus: Vec<u32>,
    /// The NUMA nodes of those CPUs.
    #[prost(uint32, repeated, tag = "2")]
    pub numa_nodes: Vec<u32>,
    /// How many CPUs the host has online; 0 if that is not known.
    #[prost(uint32, tag = "3")]
    pub host_cpus: u32,
    /// How long it has been ready to run while other work had the CPU.
    #[prost(uint64, optional, tag = "4")]
    pub queued_nanos: Option<u64>,
}

/// The calls of one region from one place in the program, on all threads, once they have returned.
#[derive(Clone, PartialEq, Message)]
pub struct Site {
    /// Index into [`Snapshot::regions`].
    #[prost(uint32, tag = "1")]
    pub region: u32,
    /// The calling function, and the offset in it.
    #[prost(string, tag = "2")]
    pub symbol: String,
    /// All of them, timed or not.
    #[prost(uint64, tag = "3")]
    pub calls: u64,
    /// Time inside them.
    #[prost(uint64, tag = "4")]
    pub nanos: u64,
    /// Messages sent and received.
    #[prost(uint64, tag = "5")]
    pub messages: u64,
    /// The bytes in those.
    #[prost(uint64, tag = "6")]
    pub bytes: u64,
    /// The calls whose part in `nanos` is an estimate.
    #[prost(uint64, tag = "7")]
    pub untimed_calls: u64,
}

/// A figure that the program reports, such as a residual.
#[derive(Clone, PartialEq, Message)]
pub struct Value {
    /// The name that the program gave.
    #[prost(string, tag = "1")]
    pub name: String,
    /// The latest figure, which need not be finite.
    #[prost(double, tag = "2")]
    pub value: f64,
}

/// What a meter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum Quantity {
    /// Energy.
    Joules = 0,
    /// Traffic to and from main memory.
    MemoryBytes = 1,
}

/// A counter of the whole host, over the time that this rank watched it.
#[derive(Clone, PartialEq, Message)]
pub struct Meter {
    /// The same on every rank of a host, such as `package-0` or `package-0/dram`.
    #[prost(string, tag = "1")]
    pub name: String,
    /// See [`Quantity`].
    #[prost(enumeration = "Quantity", tag = "2")]
    pub quantity: i32,
    /// How far it advanced, wraps included.
    #[prost(double, tag = "3")]
    pub advance: f64,
    /// The first reading, if all processes see the same figure: it lines up the host's ranks.
    #[prost(double, optional, tag = "4")]
    pub first: Option<f64>,
    /// The reading at which it wraps to zero, if it does.
    #[prost(double, optional, tag = "5")]
    pub range: Option<f64>,
    /// Why some of the advance is missing; empty if none is.
    #[prost(string, tag = "6")]
    pub incomplete: String,
}

/// Something that could not be measured.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Message)]
pub struct Unavailable {
    /// A counter's name, several with commas, or a subject such as `energy`.
    #[prost(string, tag = "1")]
    pub what: String,
    /// The reason and the remedy.
    #[prost(string, tag = "2")]
    pub why: String,
}

/// A region that has been entered and not yet left.
#[derive(Clone, PartialEq, Message)]
pub struct Open {
    /// Index into [`Snapshot::regions`].
    #[prost(uint32, tag = "1")]
    pub region: u32,
    /// Time since it was entered.
    #[prost(uint64, tag = "2")]
    pub nanos: u64,
}

/// What the recorder left out to stay bounded. Totals are never among it.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Losses {
    /// Spans of traces that found the queue full.
    #[prost(uint64, tag = "1")]
    pub spans: u64,
    /// Reports of values under names past the limit.
    #[prost(uint64, tag = "2")]
    pub values: u64,
}

/// This rank's part of one traced call.
#[derive(Clone, PartialEq, Message)]
pub struct Trace {
    /// True for a stage, whose call is one trace over all ranks; false for an event outside stages.
    #[prost(bool, tag = "1")]
    pub shared: bool,
    /// Which call this is, from 1, among the rank's outermost calls of that name.
    #[prost(uint64, tag = "2")]
    pub call: u64,
    /// The outermost span first, and every parent before its children.
    #[prost(message, repeated, tag = "3")]
    pub spans: Vec<Span>,
}

/// One kept call, or the calls that did not fit a trace.
#[derive(Clone, PartialEq, Message)]
pub struct Span {
    /// Index into [`Trace::spans`]; the first span names itself.
    #[prost(uint32, tag = "1")]
    pub parent: u32,
    /// Index into [`Snapshot::regions`]; 0 in the span of folded calls.
    #[prost(uint32, tag = "2")]
    pub region: u32,
    /// The first entry.
    #[prost(fixed64, tag = "3")]
    pub start_unix_nanos: u64,
    /// From the first entry to the last exit.
    #[prost(uint64, tag = "4")]
    pub nanos: u64,
    /// Time while entered; for folded calls, their time summed over threads.
    #[prost(uint64, tag = "5")]
    pub busy_nanos: u64,
    /// The thread that first entered it; 0 is the main thread.
    #[prost(uint32, tag = "6")]
    pub thread: u32,
    /// Hand-counted flops on its thread while entered.
    #[prost(uint64, tag = "7")]
    pub flops: u64,
    /// Hand-counted bytes on its thread while entered.
    #[prost(uint64, tag = "8")]
    pub bytes: u64,
    /// Counts while entered; empty if this call was not read, NaN if one counter was not.
    #[prost(double, repeated, tag = "9")]
    pub counters: Vec<f64>,
    /// This rank's share of the host's energy, if the meters were read.
    #[prost(double, optional, tag = "10")]
    pub joules: Option<f64>,
    /// The span's own fields.
    #[prost(message, repeated, tag = "11")]
    pub fields: Vec<Field>,
    /// How many calls this span stands for; 0 for a call of its own.
    #[prost(uint64, tag = "12")]
    pub folded_calls: u64,
}

/// A field of a span.
#[derive(Clone, PartialEq, Message)]
pub struct Field {
    /// The field's name.
    #[prost(string, tag = "1")]
    pub name: String,
    /// Its latest value.
    #[prost(oneof = "FieldValue", tags = "2, 3, 4, 5")]
    pub value: Option<FieldValue>,
}

/// The value of a [`Field`].
#[derive(Clone, PartialEq, Oneof)]
pub enum FieldValue {
    /// An integer that fits 64 signed bits.
    #[prost(sint64, tag = "2")]
    Int(i64),
    /// Any other number.
    #[prost(double, tag = "3")]
    Float(f64),
    /// A boolean.
    #[prost(bool, tag = "4")]
    Bool(bool),
    /// Text, kept only on request.
    #[prost(string, tag = "5")]
    Text(String),
}
