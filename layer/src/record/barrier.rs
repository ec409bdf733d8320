//! Synchronises ranks around stages, for those who ask, with each barrier as a region of its own.

use std::sync::OnceLock;

use super::thread::{Entry, Key, Thread};
use crate::regions::{Node, Source};
use crate::snapshot::{Kind, Unavailable};

/// Waits until all ranks have come with the same number, or says why it gave up.
pub type Barrier = Box<dyn Fn(u64) -> Result<(), String> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Barriers {
    pub wait: OnceLock<Barrier>,
    gave_up: OnceLock<String>,
}

impl Barriers {
    pub fn unavailable(&self) -> Option<Unavailable> {
        self.gave_up.get().map(|why| Unavailable { what: "barriers".into(), why: why.clone() })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Before,
    After,
}

impl Thread {
    #[inline(always)]
    pub(super) fn pass_barrier(&mut self, stage: &Node, side: Side) {
        if self.shared.barriers.wait.get().is_some() {
            self.wait_at_barrier(stage, side);
        }
    }

    #[cold]
    fn wait_at_barrier(&mut self, stage: &Node, side: Side) {
        let shared = self.shared.clone();
        let Barriers { wait, gave_up } = &shared.barriers;
        // A rank that is on its way out would wait for others that are not.
        let is_over = gave_up.get().is_some() || shared.is_finished() || std::thread::panicking();
        let Some(wait) = wait.get().filter(|_| !is_over) else { return };
        let mut names = shared.names.lock();
        let text =
            format!("barrier {} {}", ["before", "after"][side as usize], names.text(stage.name));
        let name = names.intern(&text, Source::Code).with_kind(Kind::WaitAll);
        drop(names);
        if name.kind() != Kind::WaitAll {
            return;
        }
        self.enter(Entry::name(name));
        if let Err(why) = wait(stage.name_hash ^ side as u64) {
            gave_up.get_or_init(|| format!("given up at the {text}, since {why}"));
        }
        self.exit(Key::name(name));
    }
}
