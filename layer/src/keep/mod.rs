//! Keeps the spans of a bounded sample of calls, for traces.

mod queue;
mod trace;

pub(crate) use queue::Queue;
pub(crate) use trace::{Activity, Exit, Link, LiveTrace, Member};

/// How many calls of each outermost stage are traced in full, whatever their pace.
pub const FIRST_CALLS: u64 = 16;

/// Whether an outermost stage's call, counted from 1, is traced.
///
/// It depends on the number alone, so ranks agree without talking: the first 31 calls, then about
/// 16 in each doubling of the count.
pub(crate) fn is_traced(call: u64) -> bool {
    call.is_multiple_of(stride(call))
}

/// The first traced call from `call` on.
pub fn next_traced(call: u64) -> u64 {
    let next = call.checked_next_multiple_of(stride(call)).unwrap_or(u64::MAX);
    // The stride changes at each power of two.
    if stride(next) == stride(call) { next } else { next_traced(1 << next.ilog2()) }
}

/// Odd, so that work done every second, fourth or tenth step is neither always nor never seen.
fn stride(call: u64) -> u64 {
    1 << (call | 1).ilog2().saturating_sub(FIRST_CALLS.ilog2()) | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traced_calls_are_few_and_never_far_apart() {
        let traced: Vec<u64> = (1..=1_000_000).filter(|&call| is_traced(call)).collect();
        assert_eq!(traced[..16], (1..=16).collect::<Vec<_>>());
        assert!(traced.windows(2).all(|pair| next_traced(pair[0] + 1) == pair[1]));
        assert!(traced.len() < 300, "{}", traced.len());
        assert!(traced.windows(2).all(|pair| pair[1] - pair[0] <= 1 + pair[0] / 6));
    }
}
