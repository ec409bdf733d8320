//! Trace and span ids, which any rank can work out alone and which are the same when sent again.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::identity::Identity;

/// The id of the trace of call number `call` of the outermost region `name`.
///
/// A `shared` trace has the same id on all ranks of a launch; any other belongs to one rank.
pub fn trace_id(identity: &Identity, name: &str, call: u64, shared: bool) -> [u8; 16] {
    let owner = if shared { u64::MAX } else { identity.rank.into() };
    let numbers = [identity.launch, call, owner, identity.run.len() as u64].map(u64::to_le_bytes);
    let key = [numbers.as_flattened(), identity.run.as_bytes(), name.as_bytes()].concat();
    xxh3_128(&key).max(1).to_be_bytes()
}

/// The id of the span at `index` in `rank`'s part of a trace.
///
/// The root of a shared trace is span 0 of rank 0.
pub fn span_id(trace_id: [u8; 16], rank: u32, index: u32) -> [u8; 8] {
    let key = [&trace_id[..], &rank.to_le_bytes(), &index.to_le_bytes()].concat();
    xxh3_64(&key).max(1).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_only_on_shared_traces_of_one_launch() {
        let id = |run: &str, launch, rank, name, call, shared| {
            let identity = Identity { run: run.into(), launch, rank, ..Identity::default() };
            trace_id(&identity, name, call, shared)
        };
        assert_eq!(id("a", 1, 0, "bc", 1, true), id("a", 1, 7, "bc", 1, true));
        let all = std::collections::HashSet::from([
            id("a", 1, 0, "bc", 1, true),
            id("ab", 1, 0, "c", 1, true),
            id("a", 2, 0, "bc", 1, true),
            id("a", 1, 0, "bc", 2, true),
            id("a", 1, 0, "bc", 1, false),
            id("a", 1, 7, "bc", 1, false),
        ]);
        assert_eq!(all.len(), 6);
    }
}
