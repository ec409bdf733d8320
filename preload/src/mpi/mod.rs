//! Hooks into MPI, without its headers.
//!
//! Arguments are forwarded as machine words, so one library serves every MPI. `functions` lists
//! the hooks, `shapes` says what each one's arguments mean, and `abi` knows the few constants
//! that differ. Fortran's bindings call the C functions or their `PMPI_` twins, so both are hooked.

mod abi;
mod arguments;
mod barrier;
mod functions;
mod large;
mod requests;
mod shapes;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stagelog::identity::Launch;
use stagelog::settings::Settings;
use stagelog::snapshot::Kind;
use stagelog::table::{Call, shielded};

use self::abi::Abi;
use self::arguments::Arguments;
use self::shapes::{Moved, Shape};
use crate::entry::{self, Frame, Handler};
use crate::real::Real;
use crate::sink::{self, Region};
use crate::{start, symbols, unloaded};

/// Set once a known MPI is initialised, in a process that records.
static ABI: OnceLock<Abi> = OnceLock::new();
/// MPI's own threads read and write files while it starts.
static STARTING: AtomicBool = AtomicBool::new(false);

struct State {
    inside: Cell<bool>,
    /// Where the Fortran binding that is running was called, or 0.
    fortran_caller: Cell<usize>,
}

thread_local! {
    static STATE: State = const { State { inside: Cell::new(false), fortran_caller: Cell::new(0) } };
}

/// As `STATE.with`, which is not inlined around a long closure.
#[inline(always)]
fn with_state<R>(work: impl FnOnce(&State) -> R) -> R {
    // SAFETY: it has no destructor, so it lasts as long as this thread.
    work(unsafe { &*STATE.with(std::ptr::from_ref) })
}

/// Whether the calling thread is in an MPI call.
pub fn is_inside() -> bool {
    with_state(|state| state.inside.get())
}

pub fn is_starting() -> bool {
    STARTING.load(Relaxed)
}

/// Puts a cell back as it was, also when an error handler throws.
struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<T: Copy> Drop for Restore<'_, T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// Runs `work` as a part of MPI, whose own calls and I/O are not recorded.
fn as_mpi<R>(work: impl FnOnce() -> R) -> R {
    with_state(|state| {
        let _inside = Restore(&state.inside, state.inside.replace(true));
        work()
    })
}

/// One MPI function, in all its bindings.
struct Function {
    region: Region,
    /// The region of a call that no rank of the run leaves before all have arrived.
    region_for_all: Region,
    shape: Shape,
}

impl Function {
    const fn new(name: &'static str, kind: Kind, shape: Shape) -> Self {
        let region_for_all = Region::new(name, Kind::WaitAll);
        Self { region: Region::new(name, kind), region_for_all, shape }
    }
}

/// One exported symbol.
#[repr(C)]
struct Hook {
    handler: Handler<Hook>,
    function: &'static Function,
    real: Real,
    /// For a `_c` symbol, whose counts are 64 bits wide, the one that takes `int`.
    narrow: Option<Real>,
}

impl Hook {
    /// # Safety
    ///
    /// `frame` is that of a call of this hook's symbol.
    #[inline(always)]
    unsafe fn forward(&self, frame: &Frame) -> usize {
        // SAFETY: as the caller promises.
        unsafe {
            match (self.real.get(), &self.narrow) {
                (None, Some(narrow)) => large::emulate(narrow, &self.function.shape, frame),
                _ => entry::call(self.real.require(), frame.words()),
            }
        }
    }

    /// Gives `record` the call's site, unless MPI itself is the caller or nothing is recorded.
    ///
    /// # Safety
    ///
    /// `frame` is that of a call of this hook's symbol.
    #[inline(always)]
    unsafe fn outermost(
        &self,
        frame: &Frame,
        record: impl FnOnce(&'static Abi, usize) -> usize,
    ) -> usize {
        with_state(|state| match ABI.get().filter(|_| !state.inside.get()) {
            Some(abi) => {
                let _inside = Restore(&state.inside, state.inside.replace(true));
                record(abi, unloaded::site(state.caller(frame)))
            }
            // SAFETY: as the caller promises.
            None => unsafe { self.forward(frame) },
        })
    }
}

impl State {
    #[inline(always)]
    fn caller(&self, frame: &Frame) -> usize {
        match self.fortran_caller.get() {
            0 => frame.caller,
            caller => caller,
        }
    }
}

fn succeeded(result: usize) -> bool {
    result as i32 == 0
}

// The handlers. Each is called with the frame of a call of its hook's symbol.

/// A call that is a region.
unsafe extern "C-unwind" fn timed(hook: &'static Hook, frame: &Frame) -> usize {
    let Function { region, region_for_all, shape } = hook.function;
    let record = |abi, site| {
        let arguments = Arguments::new(frame, abi, hook.narrow.is_some());
        let mut status = MaybeUninit::<[usize; 8]>::uninit();
        if let Some(at) = shape.status.filter(|&at| frame.word(at) == abi.status_ignore) {
            frame.argument(at).set(status.as_mut_ptr().expose_provenance());
        }
        let name = if shape.holds_all.is_some_and(|test| shielded(|| test(&arguments))) {
            // Keeps this a branch, which is predicted; a select would wait for MPI's answers.
            std::hint::black_box(());
            region_for_all.name()
        } else {
            region.name()
        };
        sink::begin_call(name);
        // SAFETY: the arguments are the caller's, but for a status that outlives the call.
        let result = unsafe { hook.forward(frame) };
        // Only a call that succeeded has shown its handles to be valid.
        let moved = || shielded(|| (shape.moved)(&arguments));
        let Moved { messages, bytes } = if succeeded(result) { moved() } else { Moved::default() };
        sink::end_call(name, Call { site, messages, bytes });
        result
    };
    // SAFETY: this is a handler.
    unsafe { hook.outermost(frame, record) }
}

/// A call that returns at once, and that a program may make millions of times a second.
unsafe extern "C-unwind" fn polled(hook: &'static Hook, frame: &Frame) -> usize {
    let record = |_, site| {
        let (sink, name) = (sink::get(), hook.function.region.name());
        let is_timed = (sink.begin_poll)(name, site);
        // SAFETY: the arguments are the caller's.
        let result = unsafe { hook.forward(frame) };
        if is_timed {
            (sink.end_poll)(name, site);
        }
        result
    };
    // SAFETY: this is a handler.
    unsafe { hook.outermost(frame, record) }
}

/// `MPI_Request_free`, after which the handle may come to mean another request.
unsafe extern "C-unwind" fn freeing(hook: &'static Hook, frame: &Frame) -> usize {
    if let Some(abi) = ABI.get() {
        shielded(|| requests::forget(&Arguments::new(frame, abi, false)));
    }
    // SAFETY: the arguments are the caller's.
    unsafe { hook.forward(frame) }
}

/// `MPI_Abort`, which runs no exit handler in some MPIs.
unsafe extern "C-unwind" fn aborting(hook: &'static Hook, frame: &Frame) -> usize {
    if sink::is_rank() {
        let sink = sink::get();
        let is_programs = !is_inside() && (sink.records_here)();
        if is_programs {
            (sink.begin)(hook.function.region.name());
        }
        (sink.abandon)();
        if is_programs {
            shielded(point_to_the_run);
        }
    }
    // SAFETY: the arguments are the caller's.
    as_mpi(|| unsafe { hook.forward(frame) })
}

fn point_to_the_run() {
    if let Some(folder) = stagelog::options::folder(&Settings::from_env()) {
        let folder = folder.display();
        stagelog::table::print_to_stderr(&format!(
            "stagelog: no report after MPI_Abort; for the run so far: stagelog report {folder}\n"
        ));
    }
}

/// A Fortran binding, which goes on to call a C function from inside the MPI library.
unsafe extern "C-unwind" fn from_fortran(hook: &'static Hook, frame: &Frame) -> usize {
    with_state(|state| {
        let caller = &state.fortran_caller;
        let _caller = Restore(caller, caller.replace(state.caller(frame)));
        // SAFETY: the arguments are the caller's.
        unsafe { hook.forward(frame) }
    })
}

/// `MPI_Init`, which starts the run. It ends the first lap, so that the next can be compared.
unsafe extern "C-unwind" fn starting(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the arguments are the caller's.
    let forward = || unsafe { hook.forward(frame) };
    if ABI.get().is_some() || STARTING.swap(true, Relaxed) {
        return forward();
    }
    let is_recording = shielded(start::prepare);
    let abi = shielded(Abi::detect).filter(|_| is_recording);
    let name = abi.as_ref().map(|_| hook.function.region_for_all.name());
    let sink = sink::get();
    name.into_iter().for_each(|name| (sink.begin)(name));
    let result = forward();
    let call = Call { site: with_state(|state| state.caller(frame)), ..Call::default() };
    name.into_iter().for_each(|name| (sink.end_call)(name, &call));
    if is_recording && succeeded(result) {
        shielded(|| abi.map_or_else(join_unknown, join));
    }
    STARTING.store(false, Relaxed);
    result
}

fn join(abi: Abi) {
    /// MPICH ends a process that has made a fatal error with `exit`.
    extern "C" fn at_exit() {
        if is_inside() {
            (sink::get().abandon)();
        }
    }
    (sink::get().name_sites)(symbols::name_into);
    if start::publish(abi.place()) {
        ABI.get_or_init(|| abi);
        (sink::get().offer_barriers)(&barrier::REDUCTION);
        // SAFETY: the function stays loaded and does not unwind. It runs before the recorder's own.
        unsafe { libc::atexit(at_exit) };
    }
}

fn join_unknown() {
    let why = "this MPI is none of Open MPI, MPICH and its relatives, or the standard ABI, so its \
               calls are only forwarded; their time counts as computing";
    sink::declare_unavailable("MPI calls", why);
    start::publish(None);
    if Launch::detect(&Settings::from_env()).is_ok_and(|launch| launch.identity.rank == 0) {
        stagelog::health::warn(why);
    }
}
