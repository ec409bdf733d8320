//! Finds the functions that hooks stand for, and data in libraries that this one does not link.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::objects::{self, Object};

const UNKNOWN: usize = 0;
const ABSENT: usize = 1;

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
        let search = || look_up(libc::RTLD_NEXT, self.name).or_else(|| in_any_library(self.name));
        let found = crate::keeping_errno(search);
        self.address.store(found.unwrap_or(ABSENT), Relaxed);
        found
    }

    /// Looks for a function of the C library's now, and leaves a longer search to its first use.
    pub fn find_early(&self) {
        self.address.store(look_up(libc::RTLD_NEXT, self.name).unwrap_or(UNKNOWN), Relaxed);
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
    look_up(libc::RTLD_DEFAULT, name).or_else(|| in_any_library(name))
}

/// Whether the program's calls of `name` come to this library.
pub fn is_hooked(name: &CStr) -> bool {
    look_up(libc::RTLD_DEFAULT, name).is_some_and(is_ours)
}

pub fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: `scope` is a handle, and `name` a C string.
    let address = unsafe { libc::dlsym(scope, name.as_ptr()) };
    if address.is_null() {
        // SAFETY: it only clears an error that the program did not make.
        unsafe { libc::dlerror() };
    }
    Some(address.expose_provenance()).filter(|&address| address != 0)
}

/// Python loads MPI and PETSc with `RTLD_LOCAL`, out of the usual scopes' sight.
fn in_any_library(name: &CStr) -> Option<usize> {
    objects::all().iter().filter(|object| !object.path.is_empty()).find_map(|object| {
        // SAFETY: with these flags it loads nothing.
        let handle =
            unsafe { libc::dlopen(object.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if handle.is_null() {
            return None;
        }
        let found = look_up(handle, name).filter(|&address| !is_ours(address));
        // The library that has it stays open, since the address is kept.
        if found.is_none() {
            // SAFETY: the handle was opened above.
            unsafe { close(handle) };
        }
        found
    })
}

fn is_ours(address: usize) -> bool {
    let bias = |address| Some(Object::at(address)?.bias);
    bias(address) == bias(is_ours as *const () as usize)
}

/// The C library's `dlclose`, past this library's hook.
///
/// # Safety
///
/// As for that function.
pub unsafe fn close(handle: *mut c_void) -> c_int {
    static CLOSE: Real = Real::new(c"dlclose");
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: it has this type.
    unsafe { std::mem::transmute::<usize, Close>(CLOSE.require())(handle) }
}
