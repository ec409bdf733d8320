//! The recorder as a whole subscriber, since `Registry` alone costs more than recording does.

use std::sync::Arc;

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Level, LevelFilter, Metadata, Subscriber};

use super::{message, span};
use crate::record::Shared;
use crate::record::slot::Slot;

/// The id of every span that is not recorded. No slot has it.
const IGNORED: u64 = u64::MAX;

/// A `tracing` subscriber that records spans and prints WARN and ERROR messages to standard error.
pub struct StageSubscriber {
    shared: Arc<Shared>,
}

impl StageSubscriber {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared }
    }
}

#[inline(always)]
fn slot_of(id: &Id) -> Option<&'static Slot> {
    Slot::by_id(id.into_u64())
}

impl Subscriber for StageSubscriber {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if metadata.is_span() {
            *metadata.level() <= self.shared.level
        } else {
            *metadata.level() <= Level::WARN
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.shared.level.max(LevelFilter::WARN))
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        Id::from_u64(span::open(&self.shared, attributes, slot_of).map_or(IGNORED, Slot::id))
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(slot) = slot_of(id) {
            span::record(&self.shared, slot, values);
        }
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        message::print(event);
    }

    fn enter(&self, id: &Id) {
        if let Some(slot) = slot_of(id) {
            span::enter(&self.shared, slot);
        }
    }

    fn exit(&self, id: &Id) {
        if let Some(slot) = slot_of(id) {
            span::exit(&self.shared, slot);
        }
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(slot) = slot_of(id) {
            slot.handles.add();
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        let Some(slot) = slot_of(&id).filter(|slot| slot.handles.remove()) else { return false };
        span::close(&self.shared, slot);
        true
    }

    fn current_span(&self) -> Current {
        span::current(&self.shared)
            .and_then(|slot| Some(Current::new(Id::from_u64(slot.id()), slot.metadata()?)))
            .unwrap_or_else(Current::none)
    }
}
