//! The loops that are timed.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Waker};

use fastrace::prelude::{LocalSpan, SpanContext};
use tracing::{Instrument, info_span};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Workload {
    Plain,
    Nested,
    Flops,
    Fields,
    Wait,
    Parent,
    Named,
    Stage,
    Poll,
    Fastrace,
}

const NAMES: [&str; 4] = ["level 0 smooth", "level 1 smooth", "level 2 restrict", "coarse solve"];

impl Workload {
    /// Begins and ends `calls` times, a multiple of 12. Gives the number of spans that made.
    pub fn run(self, calls: u64) -> u64 {
        let each = 0..calls;
        match self {
            Self::Plain => each.for_each(|_| drop(info_span!("event").entered())),
            Self::Nested => (0..calls / 12).for_each(|_| twelve_nested()),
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
            Self::Poll => {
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
