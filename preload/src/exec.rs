//! Gets the library into the programs that a launcher or a script starts.

use std::ffi::{CStr, OsString, c_char, c_int};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use stagelog::wrapper;

use crate::real::Real;

type Words = *const *const c_char;

/// Environments past these limits are passed on as they are.
const MOST_VARIABLES: usize = 2048;
const LONGEST_PRELOAD: usize = 4096;

/// This library's entry in `LD_PRELOAD`, if it was preloaded.
static LIBRARY: OnceLock<String> = OnceLock::new();
static EXECVE: Real = Real::new(c"execve");
static EXECVPE: Real = Real::new(c"execvpe");

unsafe extern "C" {
    static mut environ: Words;
}

pub fn on_load() {
    EXECVE.find_early();
    EXECVPE.find_early();
    let is_starter = || std::env::args_os().take(wrapper::STARTER.len()).eq(wrapper::STARTER);
    if std::env::var_os(wrapper::STARTS_RANK).is_some() && is_starter() {
        start_rank();
    }
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    if let Some(ours) = preloaded.split([' ', ':']).find(|path| path.ends_with(wrapper::LIBRARY)) {
        LIBRARY.get_or_init(|| ours.to_owned());
    }
}

/// Takes the place of [`wrapper::STARTER`], and becomes the rank as Open MPI would have. If that
/// fails, the starter goes on to try, and says why it cannot.
fn start_rank() {
    // SAFETY: a preloaded library starts before the program has any thread.
    unsafe {
        std::env::remove_var(wrapper::STARTS_RANK);
        std::env::set_var(wrapper::ASAN_OPTIONS, wrapper::asan_options());
    }
    let words: Vec<OsString> = std::env::args_os().skip(wrapper::STARTER.len()).collect();
    if let Some((name, arguments)) = words.split_first() {
        drop(Command::new(wrapper::find_rank_program(name)).arg0(name).args(arguments).exec());
    }
}

/// For a script that sets `ASAN_OPTIONS` anew.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    wrapper::ASAN_ANY_ORDER.as_ptr()
}

/// Calls `real`, with this library put back if `LD_PRELOAD` has been set to others alone. It
/// allocates nothing, since the caller may be a child of `vfork`.
///
/// # Safety
///
/// `real` takes the arguments of `execve`, and these are valid for it.
unsafe fn exec(real: &Real, path: *const c_char, words: Words, variables: Words) -> c_int {
    type Exec = unsafe extern "C" fn(*const c_char, Words, Words) -> c_int;
    // SAFETY: as the caller promises; the list is of C strings, and ends with a null.
    unsafe {
        let real = std::mem::transmute::<usize, Exec>(real.require());
        let call = |variables| real(path, words, variables);
        let Some(library) = LIBRARY.get().filter(|_| !variables.is_null()) else {
            return call(variables);
        };
        let count = (0..).take_while(|&at| !variables.add(at).read().is_null()).count();
        let all = std::slice::from_raw_parts(variables, count);
        let texts = all.iter().map(|&variable| CStr::from_ptr(variable).to_bytes());
        let fits = |text: &[u8]| text.len() + library.len() + 2 <= LONGEST_PRELOAD;
        match texts.enumerate().find(|(_, text)| preloads_only_others(text)) {
            Some((at, text)) if count < MOST_VARIABLES && fits(text) => {
                with_replaced(all, at, [text, b":", library.as_bytes()], &call)
            }
            _ => call(variables),
        }
    }
}

fn preloads_only_others(variable: &[u8]) -> bool {
    let is_ours = |path: &[u8]| path.ends_with(wrapper::LIBRARY.as_bytes());
    variable.strip_prefix(b"LD_PRELOAD=").is_some_and(|paths| {
        !paths.is_empty() && !paths.split(|byte| b" :".contains(byte)).any(is_ours)
    })
}

/// Not inlined, so that other calls need none of its stack.
#[inline(never)]
fn with_replaced(
    all: &[*const c_char],
    at: usize,
    parts: [&[u8]; 3],
    call: &dyn Fn(Words) -> c_int,
) -> c_int {
    let mut text = [0u8; LONGEST_PRELOAD];
    text.iter_mut().zip(parts.into_iter().flatten()).for_each(|(place, byte)| *place = *byte);
    let mut variables = [std::ptr::null(); MOST_VARIABLES];
    variables[..all.len()].copy_from_slice(all);
    variables[at] = text.as_ptr().cast();
    call(variables.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: *const c_char, words: Words, variables: Words) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe { exec(&EXECVE, path, words, variables) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: *const c_char, words: Words) -> c_int {
    // SAFETY: the arguments are the caller's, and the environment is the C library's.
    unsafe { exec(&EXECVPE, name, words, environ) }
}
