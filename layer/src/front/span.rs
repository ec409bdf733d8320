//! The life of a span, the same behind the subscriber and the layer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing_core::span::{Attributes, Id, Record};

use super::fields::Fields;
use crate::record::Shared;
use crate::record::slot::Slot;
use crate::record::thread::{Entry, Key, Thread};
use crate::record::{attach, keeper};
use crate::regions::{NO_REGION, RegionId};

/// `None` if the span is not recorded. `slot_of` finds an explicit parent.
#[inline(always)]
pub(super) fn open(
    shared: &Arc<Shared>,
    attributes: &Attributes<'_>,
    slot_of: impl FnOnce(&Id) -> Option<&'static Slot>,
) -> Option<&'static Slot> {
    let metadata = attributes.metadata();
    let slot = attach::with(
        shared,
        #[inline(always)]
        |thread| {
            let slot = thread.slots.take()?;
            let parent = if !attributes.is_contextual() {
                attributes
                    .parent()
                    .and_then(slot_of)
                    .map_or(NO_REGION, |up| adopt(thread, slot, up))
            } else if thread.stack.is_empty() {
                NO_REGION
            } else {
                if thread.keeper.is_keeping() {
                    thread.bequeath(slot);
                }
                thread.running.region
            };
            slot.open(metadata, thread.callsite_name(metadata), parent);
            Some(slot)
        },
    )??;
    if !metadata.fields().is_empty() {
        read_fields(shared, slot, attributes);
    }
    Some(slot)
}

#[inline(never)]
fn read_fields(shared: &Arc<Shared>, slot: &'static Slot, attributes: &Attributes<'_>) {
    slot.numbers.clear();
    let mut fields = Fields::new(shared, slot);
    attributes.record(&mut fields);
    fields.rename();
}

/// The region of an explicit parent: where it was entered, else where it would be.
#[inline(never)]
fn adopt(thread: &mut Thread, child: &Slot, parent: &'static Slot) -> RegionId {
    if parent.is_linked() {
        keeper::inherit(child, parent);
    }
    parent.region().unwrap_or_else(|| {
        let above = match parent.parent() {
            NO_REGION => thread.innermost(NO_REGION),
            region => thread.anchor(region),
        };
        thread.child(above, parent.name()).region
    })
}

pub(super) fn record(shared: &Arc<Shared>, slot: &'static Slot, values: &Record<'_>) {
    if attach::is_muted() {
        return;
    }
    let mut fields = Fields::new(shared, slot);
    values.record(&mut fields);
    fields.rename();
    // Before the first entry, the work waits in the slot.
    let (Some(region), (flops, bytes)) = (slot.region(), fields.work) else { return };
    if flops == 0 && bytes == 0 {
        return;
    }
    attach::with(shared, |thread| {
        match thread.stack.iter().rfind(|frame| frame.key == Key::span(slot)) {
            Some(frame) => thread.add_work(frame.node, flops, bytes),
            None => {
                let node = thread.anchor(region);
                thread.add_work(node, flops, bytes);
                keeper::add_late_work(slot, flops, bytes);
            }
        }
    });
}

#[inline(always)]
pub(super) fn enter(shared: &Arc<Shared>, slot: &'static Slot) {
    attach::with(
        shared,
        #[inline(always)]
        |thread| {
            let first = slot.handles.claim_first_entry();
            thread.enter(Entry::span(slot, first));
            if first {
                slot.place(thread.running.region);
                if slot.is_laden() {
                    thread.add_work(
                        thread.running,
                        slot.flops.load(Relaxed),
                        slot.bytes.load(Relaxed),
                    );
                }
            }
        },
    );
}

#[inline(always)]
pub(super) fn exit(shared: &Arc<Shared>, slot: &'static Slot) {
    attach::with(
        shared,
        #[inline(always)]
        |thread| thread.exit(Key::span(slot)),
    );
}

#[inline(always)]
pub(super) fn close(shared: &Arc<Shared>, slot: &'static Slot) {
    if slot.is_laden() && !attach::is_forked() {
        slot.unload();
    }
    let freed = attach::with(
        shared,
        #[inline(always)]
        |thread| {
            // A guard that was forgotten must not leave its frame to the slot's next span.
            if thread.stack.last().is_some_and(|frame| frame.key == Key::span(slot)) {
                exit_forgotten(thread);
            }
            thread.slots.give(slot);
        },
    );
    if freed.is_none() {
        slot.give_to_pool();
    }
}

#[cold]
#[inline(never)]
fn exit_forgotten(thread: &mut Thread) {
    thread.exit_innermost();
}

/// The innermost span entered on this thread.
pub(super) fn current(shared: &Arc<Shared>) -> Option<&'static Slot> {
    attach::with(shared, |thread| thread.stack.iter().rev().find_map(|frame| frame.key.slot()))?
}
