//! One random change somewhere in a message, which leaves the messages around it well formed.

use fastrand::Rng;

use crate::wire::{self, Field, Value};

const NUMBERS: [f64; 14] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    1e-40,
    5e-324,
    1e9,
    3e38,
    1e100,
    -1e100,
    f64::MAX,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];
const TEXTS: [&str; 8] =
    ["", "other", "main", "MPI_Allreduce", "cycles", "energy", "温度\u{301}", "\x1b[2J\"</a>\n,;"];
/// Above any that run files use.
const MOST_TAGS: u32 = 32;
/// A field is repeated until it takes about this much at most.
const MOST_REPEATED_BYTES: usize = 4096;

pub fn bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    match wire::fields(bytes).filter(|fields| !fields.is_empty() && random.u8(..50) > 0) {
        Some(mut fields) => {
            change_one(&mut fields, random);
            *bytes = wire::message(&fields);
        }
        None => text_or_list(bytes, random),
    }
}

fn change_one(fields: &mut Vec<Field>, random: &mut Rng) {
    let (at, other) = (choose(fields, random), random.usize(..fields.len()));
    match random.u8(..40) {
        0 => drop(fields.remove(at)),
        1 => {
            let tag = fields[at].0;
            fields.retain(|field| field.0 != tag);
        }
        2 => fields.swap(at, other),
        3 => {
            let most = MOST_REPEATED_BYTES / wire::message(&fields[at..=at]).len();
            let copies = if random.bool() { 1 } else { random.usize(1..most + 2) };
            fields.splice(at..at, vec![fields[at].clone(); copies]);
        }
        // A field that is zero is not stored, so it can only come from here.
        4..=6 => {
            let mut new = fields[at].1.clone();
            value(&mut new, random);
            fields.push((random.u32(1..MOST_TAGS), new));
        }
        _ => value(&mut fields[at].1, random),
    }
}

/// Gives a lone field about as good a chance as a whole list.
fn choose(fields: &[Field], random: &mut Rng) -> usize {
    let mut tags: Vec<_> = fields.iter().map(|field| field.0).collect();
    tags.dedup();
    let tag = random.choice(tags).filter(|_| random.bool());
    let places = (0..fields.len()).filter(|&at| tag.is_none_or(|tag| fields[at].0 == tag));
    random.choice(places.collect::<Vec<_>>()).unwrap_or(0)
}

fn value(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Varint(number) => *number = integer(*number, random),
        Value::Double(bytes) => *bytes = number(random).to_le_bytes(),
        Value::Float(bytes) => *bytes = (number(random) as f32).to_le_bytes(),
        Value::Bytes(inner) => bytes(inner, random),
    }
}

fn integer(old: u64, random: &mut Rng) -> u64 {
    match random.u8(..5) {
        0 => random.u64(..12),
        1 => old.wrapping_add_signed(random.i64(-2..=2)),
        2 => u64::MAX - random.u64(..2),
        3 => (1 << random.u32(..64)) - random.u64(..2),
        _ => old.rotate_left(random.u32(..64)),
    }
}

fn number(random: &mut Rng) -> f64 {
    match random.bool() {
        true => NUMBERS[random.usize(..NUMBERS.len())],
        false => 10_f64.powi(random.i32(-12..20)),
    }
}

/// The wire does not tell text from a packed list, or one list from another.
fn text_or_list(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let mut overwrite = |new: &[u8]| {
        let from = at / new.len() * new.len();
        bytes.iter_mut().skip(from).zip(new).for_each(|(old, new)| *old = *new);
    };
    match random.u8(..7) {
        0 => overwrite(&number(random).to_le_bytes()),
        1 => overwrite(&(number(random) as f32).to_le_bytes()),
        2 => overwrite(&[random.u8(..)]),
        3 => overwrite(&[random.u8(..12)]),
        4 => bytes.truncate(at),
        5 => *bytes = bytes.repeat(random.usize(..MOST_REPEATED_BYTES / (bytes.len() + 1) + 3)),
        _ => *bytes = TEXTS[random.usize(..TEXTS.len())].into(),
    }
}
