//! What the arguments of each kind of call mean. Numbers are their positions, from 0; a
//! non-blocking call has those of its blocking form.
//!
//! A call counts the data that this rank hands over or asks for. An argument that MPI ignores, as
//! with `MPI_IN_PLACE` or away from the root, may hold anything, and is never looked at.

use super::abi::{self, Handle};
use super::arguments::Arguments;
use super::requests;

/// Two words, so that it is returned in registers.
#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub messages: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Shape {
    /// What a call that has succeeded moved.
    pub moved: fn(&Arguments) -> Moved,
    /// Whether no rank of the run can leave before all have arrived. All ranks get one answer.
    pub holds_all: Option<fn(&Arguments) -> bool>,
    /// A status that `moved` reads.
    pub status: Option<usize>,
    /// The counts that a `_c` form widens.
    pub counts: &'static [usize],
    /// The arrays that it widens, as far as this rank's call uses them, and their length.
    pub arrays: fn(&Arguments) -> (&'static [usize], usize),
}

impl Shape {
    const fn moving(counts: &'static [usize], moved: fn(&Arguments) -> Moved) -> Self {
        Self { moved, counts, ..PLAIN }
    }

    pub const fn non_blocking(self) -> Self {
        Self { holds_all: None, ..self }
    }
}

pub const PLAIN: Shape = Shape {
    moved: |_| Moved::default(),
    holds_all: None,
    status: None,
    counts: &[],
    arrays: |_| (&[], 0),
};

#[inline(always)]
fn message(bytes: u64) -> Moved {
    Moved { messages: 1, bytes }
}

pub fn sum(calls: impl IntoIterator<Item = Moved>) -> Moved {
    calls.into_iter().fold(Moved::default(), |sum, call| Moved {
        messages: sum.messages + call.messages,
        bytes: sum.bytes.saturating_add(call.bytes),
    })
}

/// One message of `bytes`, if the argument at `rank` names a real rank.
#[inline(always)]
fn with_rank(call: &Arguments, rank: usize, bytes: impl FnOnce() -> u64) -> Moved {
    if call.is_rank(rank) { message(bytes()) } else { Moved::default() }
}

/// As [`with_rank`], for a source, which may also be `MPI_ANY_SOURCE`.
#[inline(always)]
fn with_source(call: &Arguments, source: usize, bytes: impl FnOnce() -> u64) -> Moved {
    if call.int(source) == call.abi.proc_null { Moved::default() } else { message(bytes()) }
}

/// The bytes that arrived, of the count at `count`.
#[inline(always)]
fn arrived(call: &Arguments, count: usize, status: usize) -> u64 {
    let (room, datatype) = (call.count(count), call.handle(count + 1));
    let items = (room > 0).then(|| abi::items(call.frame.word(status), datatype)).flatten();
    call.bytes_of(items.unwrap_or(room), datatype)
}

// Point to point, and one-sided.

pub const SEND: Shape = Shape::moving(&[1], |call| with_rank(call, 3, || call.bytes(1)));
pub const RECEIVE: Shape = Shape {
    status: Some(6),
    ..Shape::moving(&[1], |call| with_source(call, 3, || arrived(call, 1, 6)))
};
/// The size is not known yet, so this counts the buffer's.
pub const POST: Shape = Shape::moving(&[1], |call| with_source(call, 3, || call.bytes(1)));
pub const RECEIVE_MATCHED: Shape =
    Shape { status: Some(4), ..Shape::moving(&[1], |call| message(arrived(call, 1, 4))) };
pub const POST_MATCHED: Shape = Shape::moving(&[1], |call| message(call.bytes(1)));
pub const EXCHANGE: Shape = Shape {
    status: Some(11),
    ..Shape::moving(&[1, 6], |call| {
        sum([(SEND.moved)(call), with_source(call, 8, || arrived(call, 6, 11))])
    })
};
pub const REPLACE: Shape = Shape {
    status: Some(8),
    ..Shape::moving(&[1], |call| {
        sum([(SEND.moved)(call), with_source(call, 5, || arrived(call, 1, 8))])
    })
};

pub const SEND_LATER: Shape = Shape::moving(&[1], |call| requests::keep(call, (SEND.moved)(call)));
pub const POST_LATER: Shape = Shape::moving(&[1], |call| requests::keep(call, (POST.moved)(call)));
pub const START: Shape = Shape::moving(&[], |call| requests::started(call, 0, 1));
pub const START_ALL: Shape =
    Shape::moving(&[], |call| requests::started(call, 1, call.count(0) as usize));

pub const PUT: Shape = Shape { counts: &[1, 5], ..SEND };
pub const GET_ACCUMULATE: Shape =
    Shape::moving(&[1, 4, 8], |call| with_rank(call, 6, || call.bytes(4)));
pub const FETCH: Shape =
    Shape::moving(&[], |call| with_rank(call, 3, || call.bytes_of(1, call.handle(2))));
pub const SWAP: Shape =
    Shape::moving(&[], |call| with_rank(call, 4, || call.bytes_of(1, call.handle(3))));

// Collectives.

#[inline(always)]
fn spans_all(call: &Arguments, communicator: usize) -> bool {
    call.abi.spans_all(call.handle(communicator))
}

/// The first `length` counts of the array at `counts`.
fn counts(call: &Arguments, counts: usize, length: Option<usize>) -> impl Iterator<Item = u64> {
    // SAFETY: callers pass an array that MPI reads, and the length that MPI takes it to have.
    (0..length.unwrap_or(0)).map(move |index| unsafe { call.count_in(counts, index) })
}

/// Whether every rank has data for all, by an array that is the same on each.
fn none_is_empty(call: &Arguments, at: usize, datatype: usize, communicator: usize) -> bool {
    spans_all(call, communicator)
        && counts(call, at, abi::size(call.handle(communicator))).all(|count| count > 0)
        && call.bytes_of(1, call.handle(datatype)) > 0
}

/// This rank's own part, in the array at `at`.
fn own_part(call: &Arguments, at: usize, datatype: usize, communicator: usize) -> u64 {
    let up_to_own = abi::rank(call.handle(communicator)).map(|rank| rank + 1);
    call.bytes_of(counts(call, at, up_to_own).last().unwrap_or(0), call.handle(datatype))
}

/// The arrays at `arrays`, on the rank that the argument at `root` names.
fn at_root(call: &Arguments, arrays: &'static [usize], root: usize) -> (&'static [usize], usize) {
    let communicator = call.handle(root + 1);
    let is_root = if abi::is_inter(communicator) {
        !call.is_rank(root) && call.int(root) != call.abi.proc_null
    } else {
        abi::rank(communicator) == Some(call.int(root) as usize)
    };
    (arrays, abi::peers(communicator).filter(|_| is_root).unwrap_or(0))
}

fn to_each(ranks: Option<usize>, bytes: u64) -> Moved {
    let messages = ranks.filter(|_| bytes > 0).unwrap_or(0) as u64;
    Moved { messages, bytes: bytes.saturating_mul(messages) }
}

/// A message for each block that is not empty. `datatype` gets a block's index.
fn blocks(
    call: &Arguments,
    counts: impl Iterator<Item = u64>,
    datatype: impl Fn(usize) -> Handle,
) -> Moved {
    let full = counts.enumerate().filter(|&(_, count)| count > 0);
    sum(full.map(|(index, count)| message(call.bytes_of(count, datatype(index)))))
}

/// Where an all-to-all call's counts are: in place, the receiving side describes both.
fn side(call: &Arguments) -> usize {
    if call.is_in_place(0) { 5 } else { 1 }
}

fn varying(call: &Arguments, ranks: Option<usize>) -> Moved {
    blocks(call, counts(call, side(call), ranks), |_| call.handle(side(call) + 2))
}

fn mixed(call: &Arguments, ranks: Option<usize>) -> Moved {
    // SAFETY: the array of datatypes is as long as that of counts.
    blocks(call, counts(call, side(call), ranks), |index| unsafe {
        call.handle_in(side(call) + 2, index)
    })
}

fn contributed(call: &Arguments) -> u64 {
    call.bytes(if call.is_in_place(0) { 4 } else { 1 })
}

pub const WHOLE_WORLD: Shape = Shape { holds_all: Some(|_| true), ..PLAIN };
pub const BARRIER: Shape = Shape { holds_all: Some(|call| spans_all(call, 0)), ..PLAIN };
pub const BROADCAST: Shape = SEND;
pub const REDUCE: Shape = Shape::moving(&[2], |call| with_rank(call, 5, || call.bytes(2)));
pub const SCAN: Shape = Shape::moving(&[2], |call| message(call.bytes(2)));
pub const ALL_REDUCE: Shape =
    Shape { holds_all: Some(|call| spans_all(call, 5) && call.bytes(2) > 0), ..SCAN };
pub const REDUCE_SCATTER_BLOCK: Shape =
    Shape { moved: |call| to_each(abi::size(call.handle(5)), call.bytes(2)), ..ALL_REDUCE };
pub const REDUCE_SCATTER: Shape = Shape {
    moved: |call| blocks(call, counts(call, 2, abi::size(call.handle(5))), |_| call.handle(3)),
    holds_all: Some(|call| none_is_empty(call, 2, 3, 5)),
    arrays: |call| (&[2], abi::size(call.handle(5)).unwrap_or(0)),
    ..PLAIN
};

pub const GATHER: Shape = Shape::moving(&[1, 4], |call| with_rank(call, 6, || contributed(call)));
pub const GATHER_V: Shape = Shape {
    arrays: |call| at_root(call, &[4, 5], 7),
    ..Shape::moving(&[1], |call| {
        let bytes = || if call.is_in_place(0) { own_part(call, 4, 6, 8) } else { call.bytes(1) };
        with_rank(call, 7, bytes)
    })
};
pub const SCATTER: Shape = Shape::moving(&[1, 4], |call| {
    with_rank(call, 6, || call.bytes(if call.is_in_place(3) { 1 } else { 4 }))
});
pub const SCATTER_V: Shape = Shape {
    arrays: |call| at_root(call, &[1, 2], 7),
    ..Shape::moving(&[5], |call| {
        let bytes = || if call.is_in_place(4) { own_part(call, 1, 3, 8) } else { call.bytes(5) };
        with_rank(call, 7, bytes)
    })
};
pub const ALL_GATHER: Shape = Shape {
    holds_all: Some(|call| spans_all(call, 6) && call.bytes(4) > 0),
    ..Shape::moving(&[1, 4], |call| message(contributed(call)))
};
pub const ALL_GATHER_V: Shape = Shape {
    holds_all: Some(|call| none_is_empty(call, 4, 6, 7)),
    arrays: |call| (&[4, 5], abi::peers(call.handle(7)).unwrap_or(0)),
    ..Shape::moving(&[1], |call| {
        message(if call.is_in_place(0) { own_part(call, 4, 6, 7) } else { call.bytes(1) })
    })
};
pub const ALL_TO_ALL: Shape =
    Shape { moved: |call| to_each(abi::peers(call.handle(6)), contributed(call)), ..ALL_GATHER };
/// A rank knows only its own counts, so the ranks cannot agree that this holds them all.
pub const ALL_TO_ALL_V: Shape = Shape {
    moved: |call| varying(call, abi::peers(call.handle(8))),
    arrays: |call| {
        let arrays: &[usize] = if call.is_in_place(0) { &[5, 6] } else { &[1, 2, 5, 6] };
        (arrays, abi::peers(call.handle(8)).unwrap_or(0))
    },
    ..PLAIN
};
pub const ALL_TO_ALL_W: Shape =
    Shape { moved: |call| mixed(call, abi::peers(call.handle(8))), ..ALL_TO_ALL_V };

fn to_neighbours(call: &Arguments, communicator: usize) -> Moved {
    let neighbours = call.abi.neighbours(call.handle(communicator));
    to_each(neighbours, if neighbours > Some(0) { call.bytes(1) } else { 0 })
}

pub const NEIGHBOURS: Shape = Shape::moving(&[1, 4], |call| to_neighbours(call, 6));
pub const NEIGHBOURS_GATHER_V: Shape = Shape::moving(&[], |call| to_neighbours(call, 7));
pub const NEIGHBOURS_V: Shape =
    Shape::moving(&[], |call| varying(call, call.abi.neighbours(call.handle(8))));
pub const NEIGHBOURS_W: Shape =
    Shape::moving(&[], |call| mixed(call, call.abi.neighbours(call.handle(8))));

// Files. A read may end early, and says so in its status.

fn stored(bytes: u64) -> Moved {
    Moved { messages: 0, bytes }
}

pub const FILE: Shape = Shape::moving(&[2], |call| stored(call.bytes(2)));
pub const FILE_AT: Shape = Shape::moving(&[3], |call| stored(call.bytes(3)));
pub const FILE_READ: Shape =
    Shape { status: Some(4), moved: |call| stored(arrived(call, 2, 4)), ..FILE };
pub const FILE_READ_AT: Shape =
    Shape { status: Some(5), moved: |call| stored(arrived(call, 3, 5)), ..FILE_AT };
