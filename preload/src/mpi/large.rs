//! The `_c` functions, for an MPI that lacks them.
//!
//! mpi4py looks for each as a weak symbol and calls any that it finds, which ours always are.

use std::sync::OnceLock;

use super::abi::Abi;
use super::arguments::Arguments;
use super::shapes::Shape;
use crate::entry::{self, Frame};
use crate::real::Real;

/// The same in every family.
const MPI_ERR_COUNT: usize = 2;

/// Calls `narrow`, which takes `int`s, or gives an error if a count does not fit one.
///
/// # Safety
///
/// `frame` is that of a call of the `_c` form of `narrow`, which has this shape.
#[cold]
pub unsafe fn emulate(narrow: &Real, shape: &Shape, frame: &Frame) -> usize {
    let mut words = frame.words();
    // Its own, since this must work in a process that records nothing too.
    static ABI: OnceLock<Option<Abi>> = OnceLock::new();
    let (positions, length) = match ABI.get_or_init(Abi::detect) {
        Some(abi) => (shape.arrays)(&Arguments::new(frame, abi, true)),
        None => (&[][..], 0),
    };
    let positions = positions.iter().copied().filter(|&at| length > 0 && words[at] != 0);
    let narrowed = |at: usize| {
        // SAFETY: the shape says that this call reads so many there.
        let wide = unsafe { std::slice::from_raw_parts(words[at] as *const i64, length) };
        Some((at, wide.iter().map(|&n| n.try_into().ok()).collect::<Option<Vec<i32>>>()?))
    };
    let fits = |&at: &usize| words[at] as i64 <= i32::MAX.into();
    let arrays: Option<Vec<_>> = positions.map(narrowed).collect();
    let Some(arrays) = arrays.filter(|_| shape.counts.iter().all(fits)) else {
        return MPI_ERR_COUNT;
    };
    for (at, array) in &arrays {
        words[*at] = array.as_ptr().expose_provenance();
    }
    // SAFETY: only blocking calls with arrays have a `_c` hook, so the copies live long enough.
    unsafe { entry::call(narrow.require(), words) }
}
