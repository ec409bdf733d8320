//! Reads a span's fields: the `stagelog.*` ones, and those that a kept span carries.

use std::fmt::{self, Debug, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayString;
use tracing_core::field::{Field, Visit};

use crate::limits;
use crate::record::Shared;
use crate::record::attach;
use crate::record::slot::Slot;
use crate::regions::Name;
use crate::snapshot::{FieldValue, Kind};

/// Applies fields to a slot. Formatting runs the program's code, which may make spans of its own,
/// so this borrows the thread's state only between fields.
pub(super) struct Fields<'a> {
    shared: &'a Arc<Shared>,
    slot: &'static Slot,
    name: Option<Name>,
    kind: Option<Kind>,
    /// By how much the span's flops and bytes rose.
    pub work: (u64, u64),
}

impl<'a> Fields<'a> {
    pub fn new(shared: &'a Arc<Shared>, slot: &'static Slot) -> Self {
        Self { shared, slot, name: None, kind: None, work: (0, 0) }
    }

    /// Name and kind place the span, so they are fixed from its first entry.
    pub fn rename(&self) {
        if (self.name.is_some() || self.kind.is_some()) && self.slot.region().is_none() {
            let old = self.slot.name();
            let name = self.name.unwrap_or(old);
            self.slot.rename(name.with_kind(self.kind.unwrap_or(old.kind())));
        }
    }

    #[inline(always)]
    fn number(&mut self, field: &Field, value: FieldValue, count: u64) {
        let (total, rise) = match field.name().strip_prefix("stagelog.") {
            None => return self.keep(field, value),
            Some("flops") => (&self.slot.flops, &mut self.work.0),
            Some("bytes") => (&self.slot.bytes, &mut self.work.1),
            Some(_) => return self.odd_number(field, value),
        };
        // Recording a field again replaces it, but what was counted cannot be taken back.
        *rise = count.saturating_sub(total.load(Relaxed));
        total.store(total.load(Relaxed).max(count), Relaxed);
        self.slot.mark_laden();
    }

    #[cold]
    fn odd_number(&mut self, field: &Field, value: FieldValue) {
        match value {
            FieldValue::Int(number) => self.record_debug(field, &number),
            FieldValue::Float(number) => self.record_debug(field, &number),
            _ => {}
        }
    }

    fn mark(&mut self, field: &Field, on: bool) {
        match field.name() {
            "stagelog.stage" if on => self.kind = Some(Kind::Stage),
            "stagelog.wait" if on => self.wait(Kind::WaitPeer),
            _ => {}
        }
    }

    fn wait(&mut self, kind: Kind) {
        self.kind.get_or_insert(kind);
    }

    #[inline(always)]
    fn keep(&mut self, field: &Field, value: FieldValue) {
        if !self.slot.numbers.set(field.index(), &value) {
            self.keep_apart(field.index(), value);
        }
    }

    #[cold]
    fn keep_apart(&mut self, index: usize, value: FieldValue) {
        let fields = &mut self.slot.extra().fields;
        fields.retain(|(other, _)| *other != index);
        fields.push((index, value));
    }

    fn wants_text(&self, field: &Field) -> bool {
        self.shared.text_fields.iter().any(|name| name == field.name())
    }

    fn count_from_text(&mut self, field: &Field, count: f64) {
        if matches!(field.name(), "stagelog.flops" | "stagelog.bytes") {
            self.record_f64(field, count);
        }
    }
}

impl Visit for Fields<'_> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.number(field, FieldValue::Int(value), value.max(0) as u64);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        let kept = value.try_into().map_or(FieldValue::Float(value as f64), FieldValue::Int);
        self.number(field, kept, value);
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        match i64::try_from(value) {
            Ok(value) => self.record_i64(field, value),
            Err(_) => self.record_f64(field, value as f64),
        }
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        self.record_i128(field, value.try_into().unwrap_or(i128::MAX));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        let count = if value.is_finite() { (value + 0.5) as u64 } else { 0 };
        self.number(field, FieldValue::Float(value), count);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        if field.name().starts_with("stagelog.") {
            self.mark(field, value);
        } else {
            self.keep(field, FieldValue::Bool(value));
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name().strip_prefix("stagelog.") {
            Some("name") if value.is_empty() => {}
            Some("name") => self.name = attach::with(self.shared, |t| t.run_time_name(value)),
            Some("wait") if value.eq_ignore_ascii_case("all") => self.wait(Kind::WaitAll),
            Some("wait") => self.mark(field, !value.is_empty()),
            Some("stage") => self.mark(field, !matches!(value, "" | "false" | "0")),
            Some(_) => value.parse().into_iter().for_each(|n| self.count_from_text(field, n)),
            None if self.wants_text(field) => {
                self.keep(field, FieldValue::Text(limits::cut(value).to_owned()));
            }
            None => {}
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name().starts_with("stagelog.") || self.wants_text(field) {
            let mut text = Cut::default();
            // An error only means that the text was cut.
            let _ = write!(text, "{value:?}");
            self.record_str(field, &text.0);
        }
    }
}

/// Stops a formatter at the limit, however long its text would be.
#[derive(Default)]
struct Cut(ArrayString<{ limits::TEXT_BYTES }>);

impl Write for Cut {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.try_push_str(text).is_ok() {
            return Ok(());
        }
        text.chars().try_for_each(|c| self.0.write_char(c))
    }
}
