//! Makes PETSc's stages, events and flops ours, beside its own log.
//!
//! Events are macros, which call a pair of pointers up to 3.19 and a list of handlers from 3.20.
//! Registrations and stages are functions, and are hooked.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use stagelog::snapshot::{Kind, MAIN_STAGE, OTHER};
use stagelog::table::shielded;

use crate::real::{self, Real, symbol};
use crate::{sink, start};

type Object = *mut c_void;
type Callback = unsafe extern "C-unwind" fn(c_int, c_int, Object, Object, Object, Object) -> c_int;

/// Events and stages past this many count as `other`.
const IDS: usize = 8192;
/// Slots in `PetscLogHandlers`, and the pointers in each; the first is null in a free slot.
const HANDLERS: (usize, usize) = (4, 6);

/// For each id, its name plus one.
struct Names([AtomicU32; IDS], Kind);

static EVENTS: Names = Names([const { AtomicU32::new(0) }; IDS], Kind::Event);
static STAGES: Names = Names([const { AtomicU32::new(0) }; IDS], Kind::Stage);
/// How many times each event has been deactivated and not yet restored.
static DEACTIVATED: [AtomicU32; IDS] = [const { AtomicU32::new(0) }; IDS];
/// The names of the pushed stages. PETSc's first, `Main Stage`, is the root and has none.
static PUSHED: Mutex<Vec<Option<u32>>> = Mutex::new(Vec::new());

static FLOPS: OnceLock<Option<usize>> = OnceLock::new();
static FLOPS_COUNTED: AtomicU64 = AtomicU64::new(0);

/// Up to 3.19, the addresses of the pointers for begin and end, and what they held before.
static POINTERS: OnceLock<Option<[usize; 2]>> = OnceLock::new();
static CHAINED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// From 3.20, whether a handler has been asked for since PETSc was initialised.
static HANDLING: AtomicBool = AtomicBool::new(false);

impl Names {
    /// PETSc gives a name that it knows, in any letter case, the id that it had.
    fn register(&self, id: c_int, text: &[u8]) {
        if let Some(name) = self.0.get(id as usize).filter(|name| name.load(Relaxed) == 0) {
            name.store(sink::name(text, self.1) + 1, Relaxed);
        }
    }

    #[inline(always)]
    fn get(&self, id: c_int) -> u32 {
        let name = self.0.get(id as usize).and_then(|name| name.load(Relaxed).checked_sub(1));
        name.unwrap_or_else(|| sink::name(OTHER, self.1))
    }

    fn clear(&self) {
        self.0.iter().for_each(|name| name.store(0, Relaxed));
    }
}

/// Gives PETSc's flops since the last time to whatever is open.
#[inline(always)]
fn count_flops() {
    let Some(&Some(address)) = FLOPS.get() else { return };
    // SAFETY: it is PETSc's `double`, which is aligned and stays loaded.
    let total = unsafe { AtomicU64::from_ptr(address as *mut u64) }.load(Relaxed);
    let (total, counted) = (f64::from_bits(total) as u64, FLOPS_COUNTED.load(Relaxed));
    if total != counted {
        FLOPS_COUNTED.store(total, Relaxed);
        (sink::get().flops)(total.saturating_sub(counted));
    }
}

#[inline(always)]
fn name_if_active(event: c_int) -> Option<u32> {
    let is_active = DEACTIVATED.get(event as usize).is_none_or(|depth| depth.load(Relaxed) == 0);
    is_active.then(|| EVENTS.get(event))
}

/// # Safety
///
/// The arguments are PETSc's own for that callback.
#[inline(always)]
unsafe fn chain(which: usize, event: c_int, thread: c_int, [a, b, c, d]: [Object; 4]) -> c_int {
    // SAFETY: it is null or the callback that PETSc had in that place.
    unsafe {
        let earlier = std::mem::transmute::<usize, Option<Callback>>(CHAINED[which].load(Relaxed));
        earlier.map_or(0, |earlier| earlier(event, thread, a, b, c, d))
    }
}

// Our region lies around PETSc's own callbacks, so that its log does not time our readings.
unsafe extern "C-unwind" fn on_begin(
    event: c_int,
    thread: c_int,
    a: Object,
    b: Object,
    c: Object,
    d: Object,
) -> c_int {
    if let Some(name) = name_if_active(event) {
        count_flops();
        sink::begin(name);
    }
    // SAFETY: PETSc is the caller.
    unsafe { chain(0, event, thread, [a, b, c, d]) }
}

unsafe extern "C-unwind" fn on_end(
    event: c_int,
    thread: c_int,
    a: Object,
    b: Object,
    c: Object,
    d: Object,
) -> c_int {
    // SAFETY: PETSc is the caller.
    let result = unsafe { chain(1, event, thread, [a, b, c, d]) };
    if let Some(name) = name_if_active(event) {
        count_flops();
        sink::end(name);
    }
    result
}

/// Starts the run and gets PETSc's events, unless that is done. Whether there is a run.
fn attach() -> bool {
    if !start::publish(None) {
        return false;
    }
    FLOPS.get_or_init(|| real::data(c"petsc_TotalFlops"));
    match *POINTERS.get_or_init(|| Some([real::data(c"PetscLogPLB")?, real::data(c"PetscLogPLE")?]))
    {
        Some(pointers) => replace_pointers(pointers),
        None if HANDLING.swap(true, Relaxed) => {}
        None => {
            if let Err(why) = add_handler() {
                sink::declare_unavailable("PETSc's events", why);
            }
        }
    }
    true
}

fn replace_pointers(pointers: [usize; 2]) {
    let ours = [on_begin as Callback, on_end].map(|callback| callback as usize);
    for ((pointer, ours), chained) in pointers.into_iter().zip(ours).zip(&CHAINED) {
        // SAFETY: it is PETSc's pointer of that type, which is aligned and stays loaded.
        let earlier = unsafe { AtomicUsize::from_ptr(pointer as *mut usize) }.swap(ours, Relaxed);
        if earlier != ours {
            chained.store(earlier, Relaxed);
        }
    }
}

/// How many of PETSc's slots for log handlers are in use.
fn handlers() -> Option<usize> {
    let slots = real::data(c"PetscLogHandlers")? as *const usize;
    // SAFETY: PETSc's array has that many slots of that size.
    Some((0..HANDLERS.0).filter(|slot| unsafe { *slots.add(slot * HANDLERS.1) } != 0).count())
}

fn add_handler() -> Result<(), &'static str> {
    static ADD: Real = Real::new(c"PetscLogLegacyCallbacksBegin");
    type Add = unsafe extern "C-unwind" fn(Callback, Callback, usize, usize) -> c_int;
    let (add, handlers) = (ADD.get().zip(handlers()))
        .ok_or("this PETSc has neither kind of log callback; stagelog knows 3.18 to 3.26")?;
    if handlers == HANDLERS.0 {
        return Err("PETSc's four log handlers are all in use; leave out one of its -log options");
    }
    // SAFETY: it has this type, and the last two callbacks may be null.
    let result = unsafe { std::mem::transmute::<usize, Add>(add)(on_begin, on_end, 0, 0) };
    if result == 0 { Ok(()) } else { Err("PETSc refused stagelog's log handler") }
}

/// Exports a function of PETSc's, which runs `before`, PETSc's own, and if that succeeds `after`.
macro_rules! hook {
    ($name:ident($($argument:ident: $type:ty),*) $(before $before:block)? $(after $after:block)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            static REAL: Real = Real::new(symbol!(stringify!($name)));
            type Function = unsafe extern "C-unwind" fn($($type),*) -> c_int;
            $(shielded(|| $before);)?
            let real = REAL.require();
            // SAFETY: it is PETSc's function of this type, and the arguments are the caller's.
            let result = unsafe { std::mem::transmute::<usize, Function>(real)($($argument),*) };
            $(if result == 0 {
                shielded(|| $after);
            })?
            result
        }
    };
}

// Fortran programs do not pass through `PetscInitialize`, but every start registers events.
hook!(PetscLogEventRegister(name: *const c_char, class: c_int, event: *mut c_int) after {
    if attach() {
        // SAFETY: PETSc has just read the one and written the other.
        unsafe { EVENTS.register(*event, CStr::from_ptr(name).to_bytes()) };
    }
});

hook!(PetscLogStageRegister(name: *const c_char, stage: *mut c_int) after {
    if start::publish(None) {
        // SAFETY: PETSc has just read the one and written the other.
        let (stage, name) = unsafe { (*stage, CStr::from_ptr(name).to_bytes()) };
        STAGES.register(stage, if stage == 0 { MAIN_STAGE.as_bytes() } else { name });
    }
});

hook!(PetscLogStagePush(stage: c_int) after {
    let mut pushed = PUSHED.lock();
    let is_root = stage == 0 && pushed.iter().all(Option::is_none);
    let name = (sink::is_rank() && !is_root).then(|| match stage {
        0 => sink::name(MAIN_STAGE, Kind::Stage),
        _ => STAGES.get(stage),
    });
    pushed.push(name);
    drop(pushed);
    count_flops();
    name.into_iter().for_each(|name| (sink::get().begin)(name));
});

hook!(PetscLogStagePop() after {
    pop_stage();
});

/// False if none was pushed.
fn pop_stage() -> bool {
    count_flops();
    let popped = PUSHED.lock().pop();
    popped.flatten().map(|name| (sink::get().end)(name));
    popped.is_some()
}

hook!(PetscLogEventDeactivatePush(event: c_int) after {
    DEACTIVATED.get(event as usize).map(|depth| depth.fetch_add(1, Relaxed));
});

hook!(PetscLogEventDeactivatePop(event: c_int) after {
    let less = |depth: u32| depth.checked_sub(1);
    DEACTIVATED.get(event as usize).map(|depth| depth.fetch_update(Relaxed, Relaxed, less));
});

// Up to 3.19 this replaces the pointers, whenever the program starts a log of PETSc's.
hook!(PetscLogSet(begin: usize, end: usize) after {
    POINTERS.get().copied().flatten().into_iter().for_each(replace_pointers);
});

// A program that got "yes" for our sake would not start PETSc's own log.
hook!(PetscLogIsActive(active: *mut u8) after {
    let is_only_ours = match POINTERS.get() {
        Some(Some(_)) => CHAINED[0].load(Relaxed) == 0,
        _ => HANDLING.load(Relaxed) && handlers() == Some(1),
    };
    if is_only_ours {
        // SAFETY: PETSc has just written a `PetscBool` there, whose first byte has its value.
        unsafe { *active = 0 };
    }
});

// It zeroes the flops and forgets every id, and the program may initialise PETSc again.
hook!(PetscFinalize() before {
    while pop_stage() {}
} after {
    EVENTS.clear();
    STAGES.clear();
    HANDLING.store(false, Relaxed);
    FLOPS_COUNTED.store(0, Relaxed);
    CHAINED.iter().for_each(|chained| chained.store(0, Relaxed));
});
