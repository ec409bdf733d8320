//! C's streams. The C library makes their system calls where no hook can see, so the calls
//! themselves are the regions. Those that only copy to or from the buffer are counted, not timed.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

use stagelog::snapshot::Kind;

use super::{Hook, counts, descriptors, hooks, is_programs, opens_file, timed};
use crate::entry::{Floats, Frame, VariadicHandler, WORDS, with_va_list};
use crate::keeping_errno;
use crate::real::{Real, symbol};
use crate::sink::{self, Region};

/// The start of glibc's `FILE`, which is fixed since programs have `getc_unlocked` compiled in.
#[repr(C)]
struct File {
    flags: c_int,
    read_at: usize,
    read_end: usize,
    read_base: usize,
    write_base: usize,
    write_at: usize,
    write_end: usize,
    unused: [usize; 7],
    descriptor: c_int,
}

/// The flag of a stream that has a descriptor.
const IS_FILEBUF: c_int = 0x2000;
/// Stands for the position of the stream, in functions that write to standard output.
const STDOUT: usize = usize::MAX;

fn standard_output() -> *const File {
    unsafe extern "C" {
        static stdout: *const File;
    }
    // SAFETY: the C library defines it.
    unsafe { stdout }
}

/// An open stream. Another thread may be using it, which can only make a guess about it wrong.
#[derive(Clone, Copy)]
struct Stream(*const File);

macro_rules! field {
    ($stream:expr, $field:ident) => {
        // SAFETY: the program has passed the stream to the C library, so it is open.
        unsafe { (&raw const (*$stream.0).$field).read_volatile() }
    };
}

impl Stream {
    fn at(frame: &Frame, position: usize) -> Self {
        Self(if position == STDOUT {
            standard_output()
        } else {
            frame.word(position) as *const File
        })
    }

    #[inline(always)]
    fn descriptor(self) -> c_int {
        let has_one = !self.0.is_null() && field!(self, flags) & IS_FILEBUF != 0;
        if has_one { field!(self, descriptor) } else { -1 }
    }

    #[inline(always)]
    fn counts(self) -> bool {
        sink::is_recording() && counts(self.descriptor())
    }

    #[inline(always)]
    fn unread(self) -> usize {
        field!(self, read_end).saturating_sub(field!(self, read_at))
    }

    #[inline(always)]
    fn room(self) -> usize {
        field!(self, write_end).saturating_sub(field!(self, write_at))
    }
}

thread_local! {
    /// Characters that have moved one at a time, and that no region has counted yet.
    static LOOSE: Cell<u64> = const { Cell::new(0) };
}

hooks! { HOOKS;
    writing(3) => "fwrite": fwrite fwrite_unlocked;
    reading(3) => "fread": fread fread_unlocked;
    reading(4) => "fread": __fread_chk __fread_unlocked_chk;
    putting_text(1) => "fputs": fputs fputs_unlocked;
    putting_text(STDOUT) => "puts": puts;
    getting_line(2) => "fgets": fgets fgets_unlocked;
    getting_line(3) => "fgets": __fgets_chk __fgets_unlocked_chk;
    giving_length(2) => "getline": getline;
    giving_length(3) => "getline": getdelim __getdelim;
    printing(0) => "fprintf": vfprintf __vfprintf_chk;
    printing(STDOUT) => "printf": vprintf __vprintf_chk;
    scanning(0) => "fscanf": vfscanf __isoc99_vfscanf __isoc23_vfscanf;
    flushing(0) => "fflush": fflush fflush_unlocked, "fseek": fseek fseeko fseeko64 rewind;
    opening(0) => "fopen": fopen fopen64 freopen freopen64;
    closing(0) => "fclose": fclose pclose;
}

// The handlers. Each is called with the frame of a call of its hook's symbol.

/// # Safety
///
/// `frame` is that of a call of the hook's symbol.
#[inline(always)]
unsafe fn copy(
    hook: &Hook,
    frame: &Frame,
    is_buffered: impl FnOnce(Stream) -> bool,
    bytes: impl FnOnce(usize) -> u64,
) -> usize {
    let stream = Stream::at(frame, hook.file);
    let counts = stream.counts();
    // SAFETY: as the caller promises.
    unsafe {
        if counts && is_buffered(stream) {
            let result = hook.call(frame.words(), false, |_| 0);
            keeping_errno(|| (sink::get().count)(hook.region.name(), bytes(result)));
            return result;
        }
        hook.call(frame.words(), counts, |result| bytes(result) + LOOSE.take())
    }
}

/// As [`copy`], for a call whose size and count come just before its stream.
#[inline(always)]
unsafe fn copy_items(hook: &Hook, frame: &Frame, buffered: fn(Stream) -> usize) -> usize {
    let (size, count) = (frame.word(hook.file - 2), frame.word(hook.file - 1));
    let fits = |stream| size.saturating_mul(count) <= buffered(stream);
    // SAFETY: as the caller promises.
    unsafe { copy(hook, frame, fits, |items| size.saturating_mul(items) as u64) }
}

/// # Safety
///
/// `address` is that of a C string.
unsafe fn length(address: usize) -> usize {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(address as *const c_char) }.count_bytes()
}

fn printed(result: usize) -> u64 {
    (result as c_int).max(0) as u64
}

unsafe extern "C-unwind" fn writing(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler.
    unsafe { copy_items(hook, frame, Stream::room) }
}

unsafe extern "C-unwind" fn reading(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler.
    unsafe { copy_items(hook, frame, Stream::unread) }
}

unsafe extern "C-unwind" fn putting_text(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the first argument is the text. `puts` adds a line break.
    let length = || unsafe { length(frame.word(0)) } + usize::from(hook.file == STDOUT);
    let bytes = |result: usize| if result as c_int >= 0 { length() as u64 } else { 0 };
    // SAFETY: this is a handler.
    unsafe { copy(hook, frame, |stream| length() <= stream.room(), bytes) }
}

unsafe extern "C-unwind" fn getting_line(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler, and its result is null or the line.
    unsafe { copy(hook, frame, |_| false, |line| if line == 0 { 0 } else { length(line) as u64 }) }
}

unsafe extern "C-unwind" fn giving_length(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler.
    unsafe { copy(hook, frame, |_| false, |result| (result as isize).max(0) as u64) }
}

unsafe extern "C-unwind" fn printing(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler.
    unsafe { print(hook, Stream::at(frame, hook.file), frame.words()) }
}

unsafe extern "C-unwind" fn scanning(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: this is a handler.
    unsafe { scan(hook, Stream::at(frame, hook.file), frame.words()) }
}

/// # Safety
///
/// `words` are valid arguments for the hook's function.
unsafe fn print(hook: &Hook, stream: Stream, words: [usize; WORDS]) -> usize {
    // SAFETY: as the caller promises.
    unsafe { hook.call(words, stream.counts(), |result| printed(result) + LOOSE.take()) }
}

/// # Safety
///
/// As for [`print()`].
unsafe fn scan(hook: &Hook, stream: Stream, words: [usize; WORDS]) -> usize {
    let counts = stream.counts();
    let (at, unread) = if counts { (field!(stream, read_at), stream.unread()) } else { (0, 0) };
    // The result is a number of items, so the buffer must tell. A refill starts it again.
    let bytes = |_| match field!(stream, read_at).checked_sub(at) {
        Some(advance) if advance <= unread => advance as u64,
        _ => (unread + field!(stream, read_at).saturating_sub(field!(stream, read_base))) as u64,
    };
    // SAFETY: as the caller promises.
    unsafe { hook.call(words, counts, bytes) }
}

unsafe extern "C-unwind" fn flushing(hook: &'static Hook, frame: &Frame) -> usize {
    let stream = Stream::at(frame, hook.file);
    let counts = if stream.0.is_null() { is_programs() } else { stream.counts() };
    // SAFETY: the arguments are the caller's.
    unsafe { hook.call(frame.words(), counts, |_| LOOSE.take()) }
}

unsafe extern "C-unwind" fn opening(hook: &'static Hook, frame: &Frame) -> usize {
    // SAFETY: the arguments are the caller's.
    let result = unsafe { hook.call(frame.words(), opens_file(frame, hook.file), |_| 0) };
    descriptors::forget(Stream(result as *const File).descriptor());
    result
}

unsafe extern "C-unwind" fn closing(hook: &'static Hook, frame: &Frame) -> usize {
    let descriptor = Stream::at(frame, hook.file).descriptor();
    // SAFETY: the arguments are the caller's.
    let result = unsafe { hook.call(frame.words(), counts(descriptor), |_| LOOSE.take()) };
    descriptors::forget(descriptor);
    result
}

/// A function of any number of arguments, which is served by the one that takes a `va_list`.
#[repr(C)]
struct Variadic {
    handler: VariadicHandler<Variadic>,
    listed: Hook,
    serve: unsafe fn(&Hook, Stream, [usize; WORDS]) -> usize,
    /// How many arguments it always has.
    named: usize,
}

unsafe extern "C-unwind" fn listing(
    hook: &'static Variadic,
    frame: &Frame,
    floats: &Floats,
) -> usize {
    with_va_list(frame, floats, hook.named, |list| {
        let mut words = frame.words();
        words[hook.named] = list;
        // SAFETY: the arguments are the caller's, with the unnamed ones in a list.
        unsafe { (hook.serve)(&hook.listed, Stream::at(frame, hook.listed.file), words) }
    })
}

macro_rules! variadic {
    ($($name:ident($named:literal) => $listed:ident, $serve:ident($file:expr), $region:literal;)+) => {$(
        const _: () = {
            static HOOK: Variadic = Variadic {
                handler: listing,
                listed: Hook::new(printing, symbol!(stringify!($listed)), $region, $file),
                serve: $serve,
                named: $named,
            };
            entry!(stringify!($name), HOOK, crate::entry::variadic);
        };
    )+};
}

variadic! {
    fprintf(2) => vfprintf, print(0), "fprintf";
    __fprintf_chk(3) => __vfprintf_chk, print(0), "fprintf";
    printf(1) => vprintf, print(STDOUT), "printf";
    __printf_chk(2) => __vprintf_chk, print(STDOUT), "printf";
    fscanf(2) => vfscanf, scan(0), "fscanf";
    __isoc99_fscanf(2) => __isoc99_vfscanf, scan(0), "fscanf";
    __isoc23_fscanf(2) => __isoc23_vfscanf, scan(0), "fscanf";
}

/// A call for one character takes less time than counting it would. It is a region only when it
/// reaches the file, and its byte goes to the thread's next region that does.
#[inline(always)]
fn one_character(
    region: &Region,
    stream: Stream,
    buffered: fn(Stream) -> usize,
    call: impl FnOnce() -> c_int,
) -> c_int {
    let descriptor = stream.descriptor();
    if sink::is_recording() && descriptors::may_be_file(descriptor) {
        if buffered(stream) > 0 {
            LOOSE.set(LOOSE.get() + u64::from(descriptors::is_file(descriptor)));
        } else if counts(descriptor) {
            return timed(region, call, |result| LOOSE.take() + u64::from(result >= 0));
        }
    }
    call()
}

macro_rules! characters {
    ($region:literal, $buffered:expr, $parameters:tt, $arguments:tt, $stream:expr; $($name:ident)+) => {$(
        mod $name {
            pub static REAL: super::Real = super::Real::new(super::symbol!(stringify!($name)));
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name $parameters -> c_int {
            static REGION: Region = Region::new($region, Kind::Io);
            type Function = unsafe extern "C-unwind" fn $parameters -> c_int;
            // SAFETY: it is the C library's function of this type, with the caller's arguments.
            let call = || unsafe { std::mem::transmute::<usize, Function>($name::REAL.require()) $arguments };
            one_character(&REGION, Stream($stream), $buffered, call)
        }
    )+};
}

characters!("fputc", Stream::room, (character: c_int, file: *const File), (character, file), file; fputc putc);
characters!("fgetc", Stream::unread, (file: *const File), (file), file; fgetc getc);
characters!("fputc", Stream::room, (character: c_int), (character), standard_output(); putchar);

pub(super) fn reals() -> impl Iterator<Item = &'static Real> {
    let characters = [&fputc::REAL, &putc::REAL, &fgetc::REAL, &getc::REAL, &putchar::REAL];
    HOOKS.iter().map(|hook| &hook.real).chain(characters)
}
