//! Stores any input as a run or a pack, reads all of it, and reports on it.

#![no_main]

use stagelog_fuzz::{Case, read_everything, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(case) = Case::parse(bytes) {
        read_everything(&case.store(tempfile::tempdir().unwrap().path()));
    }
});

// It needs no seeds: whatever is not a case becomes the sample.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut case = Case::parse(&bytes[..size]).unwrap_or_else(sample);
    case.damage(&mut fastrand::Rng::with_seed(seed.into()));
    let damaged = case.to_bytes();
    if damaged.len() > most {
        return size.min(most);
    }
    bytes[..damaged.len()].copy_from_slice(&damaged);
    damaged.len()
});
