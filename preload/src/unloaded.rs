//! Keeps call sites with their library when the program unloads it, and loads another in its place.
//!
//! A site is an address, and is named only at the next snapshot. The first library at an address
//! keeps it for good, and a later one's sites get aliases.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::objects::Object;
use crate::real::{self, Real};
use crate::{keeping_errno, mpi, sink};

/// Of unloaded libraries, and of aliases. Later sites count as `other`.
const MOST: usize = 4096;
/// The site that stands for those; no code lies there.
pub const OTHERS: usize = 1;

/// An address, and the library that held it when the call was made.
type Place = (usize, Option<Object>);

#[derive(Default)]
struct Unloaded {
    libraries: Vec<Object>,
    /// An alias is the address of its place, which no code can have.
    places: Vec<&'static Place>,
    /// By address, since the last library went.
    aliases: HashMap<usize, usize>,
}

static UNLOADED: LazyLock<Mutex<Unloaded>> = LazyLock::new(Mutex::default);
/// All unloaded libraries lay between these.
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);
static DLCLOSE: Real = Real::new(c"dlclose");

pub fn on_load() {
    DLCLOSE.find_early();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // MPI's own plug-ins are no call sites. A forked child records nothing, and may find locks held.
    let is_programs = || !mpi::is_inside() && !mpi::is_starting() && (sink::get().records_here)();
    let before = keeping_errno(|| (sink::is_rank() && is_programs()).then(Object::all));
    keeping_errno(real::hold_suppliers);
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: it has this type, and the handle is the caller's.
    let result = unsafe { std::mem::transmute::<usize, Close>(DLCLOSE.require())(handle) };
    keeping_errno(|| before.map(note_those_gone));
    result
}

fn note_those_gone(before: Vec<Object>) {
    let after = Object::all();
    for gone in before.into_iter().filter(|object| !after.contains(object)) {
        let mut unloaded = UNLOADED.lock();
        unloaded.aliases.clear();
        LOWEST.fetch_min(gone.addresses.start, Relaxed);
        HIGHEST.fetch_max(gone.addresses.end, Relaxed);
        if unloaded.libraries.len() < MOST && !unloaded.libraries.contains(&gone) {
            unloaded.libraries.push(gone);
        }
    }
}

/// The site of a call that is being made from `address`.
#[inline(always)]
pub fn site(address: usize) -> usize {
    match address < HIGHEST.load(Relaxed) && address >= LOWEST.load(Relaxed) {
        true => alias(address),
        false => address,
    }
}

#[cold]
fn alias(address: usize) -> usize {
    keeping_errno(|| {
        if let Some(&alias) = UNLOADED.lock().aliases.get(&address) {
            return alias;
        }
        // The loader has a lock of its own.
        let place = (address, Object::at(address));
        let mut unloaded = UNLOADED.lock();
        let alias = unloaded.alias_of(place);
        unloaded.aliases.insert(address, alias);
        alias
    })
}

/// The address behind a site, and what held it.
pub fn place(site: usize) -> Place {
    // First, since it may be unloaded meanwhile.
    let loaded = Object::at(site);
    let unloaded = UNLOADED.lock();
    match unloaded.places.iter().find(|&&place| std::ptr::from_ref(place).addr() == site) {
        Some(&place) => place.clone(),
        None => (site, unloaded.first_at(site).cloned().or(loaded)),
    }
}

impl Unloaded {
    fn first_at(&self, address: usize) -> Option<&Object> {
        self.libraries.iter().find(|library| library.addresses.contains(&address))
    }

    fn alias_of(&mut self, place: Place) -> usize {
        let known = match self.places.iter().find(|&&known| *known == place) {
            Some(&known) => known,
            None if self.places.len().max(self.libraries.len()) >= MOST => return OTHERS,
            None if self.first_at(place.0).is_none_or(|first| Some(first) == place.1.as_ref()) => {
                return place.0;
            }
            None => {
                let new = &*Box::leak(Box::new(place));
                self.places.push(new);
                new
            }
        };
        std::ptr::from_ref(known).addr()
    }
}
