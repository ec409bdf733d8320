//! A span's first few number and boolean fields, held without a lock.
//!
//! Whether a span will be kept is not known when its fields are given, so every span pays for this.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::snapshot::FieldValue;

const PLACES: usize = 7;

const EMPTY: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 3;

/// By the field's index in its callsite.
pub(crate) struct Numbers {
    bits: [AtomicU64; PLACES],
    types: [AtomicU8; PLACES],
}

impl Numbers {
    pub const fn new() -> Self {
        Self {
            bits: [const { AtomicU64::new(0) }; PLACES],
            types: [const { AtomicU8::new(EMPTY) }; PLACES],
        }
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.types.iter().for_each(|place| place.store(EMPTY, Relaxed));
    }

    /// False if there is no place for it.
    #[inline(always)]
    pub fn set(&self, index: usize, value: &FieldValue) -> bool {
        let (kind, bits) = match *value {
            _ if index >= PLACES => return false,
            FieldValue::Int(number) => (INT, number as u64),
            FieldValue::Float(number) => (FLOAT, number.to_bits()),
            FieldValue::Bool(on) => (BOOL, on.into()),
            FieldValue::Text(_) => (EMPTY, 0),
        };
        self.bits[index].store(bits, Relaxed);
        self.types[index].store(kind, Relaxed);
        kind != EMPTY
    }

    pub fn get(&self, index: usize) -> Option<FieldValue> {
        let bits = self.bits.get(index)?.load(Relaxed);
        match self.types[index].load(Relaxed) {
            INT => Some(FieldValue::Int(bits as i64)),
            FLOAT => Some(FieldValue::Float(f64::from_bits(bits))),
            BOOL => Some(FieldValue::Bool(bits != 0)),
            _ => None,
        }
    }
}
