//! The reduction behind `STAGELOG_BARRIERS`, on a duplicate of the world.

use std::ffi::c_int;

use parking_lot::Mutex;
use stagelog::table::{Reduction, shielded};

use super::ABI;
use super::abi::{Abi, Handle, ask, out};
use crate::real::{Real, symbol};

pub const REDUCTION: Reduction = Reduction { open, start, test };

/// A reduction's memory, which MPI may write to for as long as it is open.
#[derive(Default)]
struct Open {
    numbers: [i64; 2],
    result: [i64; 2],
    request: Handle,
}

/// The communicator, and the latest reduction.
static STATE: Mutex<(Handle, Option<Box<Open>>)> = Mutex::new((0, None));

/// These calls are stagelog's own, though MPI may make them pass through hooks.
fn with_abi(work: impl FnOnce(&Abi) -> bool) -> bool {
    shielded(|| super::as_mpi(|| ABI.get().is_some_and(work)))
}

extern "C" fn open() -> bool {
    with_abi(|abi| ask!("Comm_dup", abi.world, out(&mut STATE.lock().0)))
}

extern "C" fn start(numbers: &[i64; 2]) -> bool {
    with_abi(|abi| {
        let mut finalized: c_int = 1;
        if !ask!("Finalized", out(&mut finalized)) || finalized != 0 {
            return false;
        }
        let (communicator, latest) = &mut *STATE.lock();
        // One that never ended stays MPI's.
        std::mem::forget(latest.take());
        let open = latest.insert(Box::new(Open { numbers: *numbers, ..Open::default() }));
        let (numbers, result) = (out(&mut open.numbers), out(&mut open.result));
        let request = out(&mut open.request);
        ask!("Iallreduce", numbers, result, 2, abi.int64, abi.maximum, *communicator, request)
    })
}

extern "C" fn test(result: &mut [i64; 2]) -> bool {
    with_abi(|abi| {
        let has_ended = |open: &mut Box<Open>| {
            let mut ended: c_int = 0;
            ask!("Test", out(&mut open.request), out(&mut ended), abi.status_ignore) && ended != 0
        };
        STATE.lock().1.take_if(has_ended).map(|open| *result = open.result).is_some()
    })
}
