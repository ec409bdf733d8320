//! The recorder as a `tracing_subscriber` layer.

use std::any::TypeId;
use std::sync::Arc;

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::{Context, Identity, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::span;
use crate::lockless::Place;
use crate::record::Shared;
use crate::record::slot::Slot;

/// A layer that records spans. It filters by level for itself alone, so other layers see what they
/// would without it, and spans that no layer wants stay free.
pub struct StageLayer<S> {
    shared: Arc<Shared>,
    /// Speaks for this layer in the registry's filtering. Being wrapped in it instead would cost a
    /// look-up in the registry at every entry, exit and close.
    filter: Filtered<Identity, LevelFilter, S>,
    table: Box<[Place; PLACES]>,
}

const PLACES: usize = 1 << 13;
/// The slot id of a span that is not recorded. No slot has it.
const IGNORED: u64 = u64::MAX;

/// The slot id of a span whose place was taken, in the registry's far slower extensions.
struct Displaced(Vec<(usize, u64)>);

impl<S> StageLayer<S> {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let table: Box<[Place]> = (0..PLACES).map(|_| Place::default()).collect();
        Self {
            filter: Filtered::new(Identity::new(), shared.level),
            table: table.try_into().unwrap_or_else(|_| unreachable!("the range has PLACES items")),
            shared,
        }
    }

    /// Only speed depends on this: `Registry` puts a small index in an id's low bits, then the
    /// thread from bit 38, then a generation. So a thread reuses a few places of its own.
    #[inline(always)]
    fn place(&self, id: &Id) -> &Place {
        let (index, thread) = (id.into_u64() as usize, (id.into_u64() >> 38) as usize & 0x1fff);
        &self.table[index.wrapping_add(thread * 168) % PLACES]
    }

    /// Tells this layer's entries from those of another recorder's layer in the same registry.
    fn owner(&self) -> usize {
        std::ptr::from_ref(&*self.table).addr()
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> StageLayer<S> {
    #[inline(always)]
    fn slot_of(&self, id: &Id, context: &Context<'_, S>) -> Option<&'static Slot> {
        match self.place(id).slot_of(id.into_u64()) {
            Some(slot) => Slot::by_id(slot),
            None => self.displaced_slot(id, context),
        }
    }

    #[cold]
    fn displaced_slot(&self, id: &Id, context: &Context<'_, S>) -> Option<&'static Slot> {
        let span = context.span(id)?;
        let extensions = span.extensions();
        let Displaced(slots) = extensions.get()?;
        Slot::by_id(slots.iter().find(|(owner, _)| *owner == self.owner())?.1)
    }

    #[cold]
    fn displace(&self, id: &Id, slot: u64, context: &Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut extensions = span.extensions_mut();
        match extensions.get_mut() {
            Some(Displaced(slots)) => slots.push((self.owner(), slot)),
            None => extensions.insert(Displaced(vec![(self.owner(), slot)])),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for StageLayer<S> {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.filter.on_layer(subscriber);
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        self.filter.register_callsite(metadata)
    }

    fn enabled(&self, metadata: &Metadata<'_>, context: Context<'_, S>) -> bool {
        self.filter.enabled(metadata, context)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.filter.max_level_hint()
    }

    fn event_enabled(&self, event: &Event<'_>, context: Context<'_, S>) -> bool {
        self.filter.event_enabled(event, context)
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        self.filter.on_event(event, context);
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        self.filter.on_new_span(attributes, id, context.clone());
        let slot = (*attributes.metadata().level() <= self.shared.level)
            .then(|| span::open(&self.shared, attributes, |parent| self.slot_of(parent, &context)))
            .flatten()
            .map_or(IGNORED, Slot::id);
        if !self.place(id).claim(id.into_u64(), slot) {
            self.displace(id, slot, &context);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(slot) = self.slot_of(id, &context) {
            span::record(&self.shared, slot, values);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(slot) = self.slot_of(id, &context) {
            span::enter(&self.shared, slot);
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if let Some(slot) = self.slot_of(id, &context) {
            span::exit(&self.shared, slot);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(slot) = self.slot_of(&id, &context) {
            span::close(&self.shared, slot);
        }
        self.place(&id).release(id.into_u64());
    }

    // The registry learns through this that the layer has a filter of its own.
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        if id == TypeId::of::<Self>() {
            return Some(std::ptr::from_ref(self).cast());
        }
        // SAFETY: the filter answers for types that it holds, with pointers into itself.
        unsafe { self.filter.downcast_raw(id) }
    }
}
