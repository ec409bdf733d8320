//! Finds the functions that hooks stand for, and data in libraries that this one does not link.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::exports;
use crate::objects::{self, Loaded, Object};

const UNKNOWN: usize = 0;
const ABSENT: usize = 1;

/// Where the libraries start that [`hold_suppliers`] has yet to hold. MPI and PETSc are a handful.
static SUPPLIERS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];

/// The name of a symbol, from pieces of text.
macro_rules! symbol {
    ($($piece:expr),+) => {
        match std::ffi::CStr::from_bytes_with_nul(concat!($($piece,)+ "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => panic!("a symbol has no NUL inside"),
        }
    };
}
pub(crate) use symbol;

/// The definition that the program would have reached without this library.
pub struct Real {
    pub name: &'static CStr,
    address: AtomicUsize,
}

impl Real {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(UNKNOWN) }
    }

    #[inline(always)]
    pub fn get(&self) -> Option<usize> {
        match self.address.load(Relaxed) {
            UNKNOWN => self.find(),
            ABSENT => None,
            address => Some(address),
        }
    }

    #[cold]
    fn find(&self) -> Option<usize> {
        let found = crate::keeping_errno(|| next_definition(self.name).inspect(|&it| remember(it)));
        self.address.store(found.unwrap_or(ABSENT), Relaxed);
        found
    }

    /// Looks for a function of the C library's now. A search takes a lock of the loader's, which a
    /// handler or a forked child may find held.
    pub fn find_early(&self) {
        self.address.store(next_definition(self.name).unwrap_or(UNKNOWN), Relaxed);
    }

    /// Without the function, the dynamic linker would have ended the program in the same way.
    #[inline(always)]
    pub fn require(&self) -> usize {
        self.get().unwrap_or_else(|| undefined(self.name))
    }
}

#[cold]
fn undefined(name: &CStr) -> ! {
    stagelog::health::warn(format_args!("the program calls {name:?}, which no library defines"));
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_exit_group, 127) };
    std::process::abort()
}

/// The address of a variable as its library sees it, which is the program's copy if there is one.
pub fn data(name: &CStr) -> Option<usize> {
    first_definition(name).inspect(|&address| remember(address))
}

/// Whether the program's calls of `name` come to this library.
pub fn is_hooked(name: &CStr) -> bool {
    objects::find_map(|object| exports::address(object, name).map(|_| is_ours(object)))
        == Some(true)
}

/// In any library, since Python loads MPI and PETSc with `RTLD_LOCAL`.
pub fn first_definition(name: &CStr) -> Option<usize> {
    objects::find_map(|object| exports::address(object, name))
}

/// In a library loaded after this one, or else before it, as when this one came by `dlopen`.
fn next_definition(name: &CStr) -> Option<usize> {
    let (mut is_past_ours, mut earlier) = (false, None);
    let later = objects::find_map(|object| {
        if is_past_ours {
            return exports::address(object, name);
        }
        is_past_ours = is_ours(object);
        if !is_past_ours && !object.path.is_empty() {
            earlier = earlier.or_else(|| exports::address(object, name));
        }
        None
    });
    later.or(earlier)
}

fn is_ours(object: &Loaded) -> bool {
    object.contains(is_ours as *const () as usize)
}

/// Notes an address that is kept, without a lock: hooks run in handlers, and inside allocators.
fn remember(address: usize) {
    let start = |object: &Loaded| Some(object.segments(libc::PT_LOAD).next()?.0.start);
    let library = objects::find_map(|object| object.contains(address).then(|| start(object))?);
    let takes = |library, slot: &AtomicUsize| {
        slot.compare_exchange(0, library, Relaxed, Relaxed).err().is_none_or(|it| it == library)
    };
    library.map(|library| SUPPLIERS.iter().any(|slot| takes(library, slot)));
}

/// Keeps the libraries loaded whose addresses are kept. Only a caller of `dlclose` has no more use
/// for `dlerror`, so this waits for one.
pub fn hold_suppliers() {
    let suppliers = SUPPLIERS.iter().map(|slot| slot.swap(0, Relaxed)).filter(|&start| start != 0);
    for library in suppliers.filter_map(Object::at).filter(|object| !object.path.is_empty()) {
        // SAFETY: with these flags it loads nothing.
        unsafe { libc::dlopen(library.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    }
}
