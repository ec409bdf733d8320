//! The loops that are timed.

use std::hint::black_box;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Waker};

use fastrace::prelude::{LocalSpan, SpanContext};
use tracing::field::Empty;
use tracing::{Instrument, debug_span, info_span};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Workload {
    Plain,
    Nested,
    Recursion,
    Many,
    Texts,
    Later,
    Disabled,
    Value,
    Flops,
    Fields,
    Wait,
    Parent,
    Named,
    Stage,
    Poll,
    KeptPoll,
    Fastrace,
}

const NAMES: [&str; 4] = ["level 0 smooth", "level 1 smooth", "level 2 restrict", "coarse solve"];

static MANY: LazyLock<[String; 1200]> =
    LazyLock::new(|| std::array::from_fn(|number| format!("kernel {number}")));

impl Workload {
    /// Begins and ends `calls` times, a multiple of 48. Gives the number of spans that made.
    pub fn run(self, calls: u64) -> u64 {
        let each = 0..calls;
        match self {
            Self::Plain => each.for_each(|_| drop(info_span!("event").entered())),
            Self::Nested => (0..calls / 12).for_each(|_| twelve_nested()),
            Self::Recursion => (0..calls / 48).for_each(|_| recurse(48)),
            Self::Many => MANY.iter().cycle().take(calls as usize).for_each(|name| {
                drop(info_span!("event", stagelog.name = name).entered());
            }),
            Self::Texts => {
                each.for_each(|n| drop(info_span!("event", mesh = "wing", at = ?(n, n)).entered()))
            }
            Self::Later => each.for_each(|n| {
                info_span!("event", iterations = Empty).entered().record("iterations", n);
            }),
            Self::Disabled => {
                each.for_each(|_| drop(debug_span!("event").entered()));
                return 0;
            }
            Self::Value => {
                each.for_each(|n| stagelog::value("residual", n as f64));
                return 0;
            }
            Self::Flops => {
                each.for_each(|n| info_span!("event").in_scope(|| stagelog::flops(n & 7)))
            }
            Self::Fields => each.for_each(|n| drop(info_span!("event", n, x = 0.5).entered())),
            Self::Wait => {
                each.for_each(|_| drop(info_span!("sum", stagelog.wait = "all").entered()))
            }
            Self::Stage => {
                each.for_each(|_| drop(info_span!("step", stagelog.stage = true).entered()))
            }
            Self::Named => each.for_each(|n| {
                drop(
                    info_span!("event", stagelog.name = black_box(NAMES[n as usize % 4])).entered(),
                );
            }),
            Self::Parent => {
                let parent = info_span!("parent").entered().exit();
                each.for_each(|_| drop(info_span!(parent: &parent, "event").entered()));
                return calls + 1;
            }
            // Spans that fill the trace leave no room there for the task's.
            Self::Poll => {
                return Self::Plain.run(1024) + Self::KeptPoll.run(calls);
            }
            Self::KeptPoll => {
                let mut task = pin!(std::future::pending::<()>().instrument(info_span!("task")));
                let context = &mut Context::from_waker(Waker::noop());
                each.for_each(|_| assert!(task.as_mut().poll(context).is_pending()));
                return 1;
            }
            Self::Fastrace => fastrace_spans(calls),
        }
        calls
    }
}

fn recurse(depth: u32) {
    if depth > 0 {
        info_span!("descend").in_scope(|| recurse(black_box(depth - 1)));
    }
}

fn twelve_nested() {
    macro_rules! spans {
        ($($name:literal),*) => {{ $(drop(info_span!($name).entered());)* }};
    }
    let _solve = info_span!("solve").entered();
    info_span!("multiply").in_scope(|| spans!("pack", "exchange", "unpack", "stencil"));
    info_span!("precondition").in_scope(|| spans!("lower", "upper"));
    spans!("dot", "axpy", "norm");
}

/// fastrace stops recording when a root has too many spans, so each root gets a thousand.
fn fastrace_spans(calls: u64) {
    for first in (0..calls).step_by(1000) {
        let root = fastrace::Span::root("stage", SpanContext::random());
        let _parent = root.set_local_parent();
        (first..calls.min(first + 1000))
            .for_each(|_| drop(LocalSpan::enter_with_local_parent("event")));
    }
}
