//! Hooks into file I/O: system calls, which Fortran's and C++'s files use too, and C's streams.
//!
//! They run before this library has started, in signal handlers, after `fork` and during exit.
//! There they only forward, taking no lock and allocating nothing, and they always keep `errno`.

mod descriptors;
mod streams;
mod system;

use stagelog::snapshot::Kind;
use stagelog::table::Call;

use crate::entry::{self, Frame, Handler, WORDS};
use crate::real::Real;
use crate::sink::{self, Region};
use crate::{keeping_errno, mpi};

/// One exported symbol.
#[repr(C)]
struct Hook {
    handler: Handler<Hook>,
    real: Real,
    region: Region,
    /// The position of the argument that says which file.
    file: usize,
}

/// Exports hooks, each with the name of its region, and lists them in `$list`.
macro_rules! hooks {
    ($list:ident; $($handler:ident($file:expr) => $($region:literal: $($name:ident)+),+;)+) => {
        static $list: &[&Hook] = &[$($($({
            static HOOK: Hook = Hook::new($handler, symbol!(stringify!($name)), $region, $file);
            entry!(stringify!($name), HOOK, crate::entry::common);
            &HOOK
        },)+)+)+];
    };
}
use hooks;

pub fn find_functions() {
    system::reals().chain(streams::reals()).for_each(Real::find_early);
}

impl Hook {
    const fn new(
        handler: Handler<Hook>,
        symbol: &'static std::ffi::CStr,
        region: &'static str,
        file: usize,
    ) -> Self {
        Self { handler, real: Real::new(symbol), region: Region::new(region, Kind::Io), file }
    }

    /// Makes the call: a region with what `bytes` makes of its result, if it `counts`.
    ///
    /// # Safety
    ///
    /// `words` are valid arguments for the function that this hook stands for.
    #[inline(always)]
    unsafe fn call(
        &self,
        words: [usize; WORDS],
        counts: bool,
        bytes: impl FnOnce(usize) -> u64,
    ) -> usize {
        let function = self.real.require();
        // SAFETY: as the caller promises.
        let call = || unsafe { entry::call(function, words) };
        if counts { timed(&self.region, call, bytes) } else { call() }
    }
}

#[inline(always)]
fn timed<R: Copy>(region: &Region, call: impl FnOnce() -> R, bytes: impl FnOnce(R) -> u64) -> R {
    let name = keeping_errno(|| {
        let name = region.name();
        sink::begin_call(name);
        name
    });
    let result = call();
    keeping_errno(|| sink::end_call(name, Call { bytes: bytes(result), ..Call::default() }));
    result
}

/// Whether I/O on this thread is the program's own just now.
#[inline]
fn is_programs() -> bool {
    sink::is_recording() && !mpi::is_starting() && !mpi::is_inside() && (sink::get().records_here)()
}

/// Whether I/O on this descriptor is to be recorded.
#[inline]
fn counts(descriptor: i32) -> bool {
    sink::is_recording()
        && descriptors::may_be_file(descriptor)
        && is_programs()
        && descriptors::is_file(descriptor)
}

/// Opening may wait for a file server, so it counts unless the path is one of the kernel's.
fn opens_file(frame: &Frame, at: usize) -> bool {
    let path = frame.word(at) as *const std::ffi::c_char;
    !path.is_null() && is_programs() && {
        // SAFETY: the caller's path is a C string.
        let path = unsafe { std::ffi::CStr::from_ptr(path) }.to_bytes();
        !["/proc/", "/sys/", "/dev/"].iter().any(|root| path.starts_with(root.as_bytes()))
    }
}
