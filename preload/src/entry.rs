//! Entry points that Rust cannot write: those that need their caller's address, or take any
//! number of arguments. Each saves its registers and calls a Rust function with them.

use std::arch::naked_asm;
use std::cell::Cell;

/// The most arguments of any MPI function, Fortran's error code included.
pub const WORDS: usize = 14;

/// Exports `$name`, which jumps to `$common` with the address of the static `$hook`.
#[cfg(target_arch = "x86_64")]
macro_rules! entry {
    ($name:expr, $hook:path, $common:path) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            #[unsafe(naked)]
            extern "C" fn entry() {
        std::arch::naked_asm!("lea r11, [rip + {}]", "jmp {}", sym $hook, sym $common)
            }
        };
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! entry {
    ($name:expr, $hook:path, $common:path) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            #[unsafe(naked)]
            extern "C" fn entry() {
                std::arch::naked_asm!(
                    "adrp x9, {0}", "add x9, x9, :lo12:{0}", "b {1}", sym $hook, sym $common
                )
            }
        };
    };
}

#[cfg(target_arch = "x86_64")]
const REGISTERS: usize = 6;
#[cfg(target_arch = "aarch64")]
const REGISTERS: usize = 8;

/// A call's integer and pointer arguments where they lie. The upper half of an `int` is rubbish,
/// and so is whatever lies past the last argument.
#[repr(C)]
pub struct Frame {
    registers: [Cell<usize>; REGISTERS],
    #[cfg(target_arch = "aarch64")]
    _padding: usize,
    /// The address to which the call returns.
    pub caller: usize,
    stack: [Cell<usize>; WORDS - REGISTERS],
}

type Words<W = usize> =
    unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> usize;

impl Frame {
    #[inline(always)]
    pub fn words(&self) -> [usize; WORDS] {
        std::array::from_fn(|at| self.word(at))
    }

    #[inline(always)]
    pub fn word(&self, at: usize) -> usize {
        self.argument(at).get()
    }

    /// A function may change its arguments, but not the words past them.
    #[inline(always)]
    pub fn argument(&self, at: usize) -> &Cell<usize> {
        if at < REGISTERS { &self.registers[at] } else { &self.stack[at - REGISTERS] }
    }

    #[inline(always)]
    pub fn int(&self, at: usize) -> i32 {
        self.word(at) as i32
    }
}

/// Calls a function with these arguments. It ignores those that it does not have.
///
/// # Safety
///
/// `function` takes only integers and pointers, and `words` are valid for it.
#[inline(always)]
pub unsafe fn call(function: usize, words: [usize; WORDS]) -> usize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = words;
    // SAFETY: as the caller promises. In both conventions the caller removes the arguments.
    unsafe {
        std::mem::transmute::<usize, Words>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    }
}

/// The first field of a hook that [`common`] serves.
pub type Handler<H> = unsafe extern "C-unwind" fn(&'static H, &Frame) -> usize;

/// The first field of a hook that [`variadic`] serves.
pub type VariadicHandler<H> = unsafe extern "C-unwind" fn(&'static H, &Frame, &Floats) -> usize;

/// The registers for floating-point arguments, which only [`variadic`] saves.
#[repr(C, align(16))]
pub struct Floats([u128; 8]);

/// Calls the hook's handler with the hook and the [`Frame`].
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub extern "C" fn common() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp + 8], rdi; mov [rsp + 16], rsi; mov [rsp + 24], rdx",
        "mov [rsp + 32], rcx; mov [rsp + 40], r8; mov [rsp + 48], r9",
        "mov rdi, r11; lea rsi, [rsp + 8]",
        "call [r11]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub extern "C" fn common() {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #80",
        ".cfi_adjust_cfa_offset 80",
        "stp x0, x1, [sp]; stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]; stp x6, x7, [sp, #48]",
        "str x30, [sp, #72]",
        ".cfi_offset x30, -8",
        "mov x0, x9; mov x1, sp",
        "ldr x9, [x9]; blr x9",
        "ldr x30, [sp, #72]; add sp, sp, #80",
        ".cfi_adjust_cfa_offset -80",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// As [`common`], with the floating-point registers saved just below the [`Frame`].
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub extern "C" fn variadic() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 184",
        ".cfi_adjust_cfa_offset 184",
        "mov [rsp + 136], rdi; mov [rsp + 144], rsi; mov [rsp + 152], rdx",
        "mov [rsp + 160], rcx; mov [rsp + 168], r8; mov [rsp + 176], r9",
        "movups [rsp], xmm0; movups [rsp + 16], xmm1; movups [rsp + 32], xmm2",
        "movups [rsp + 48], xmm3; movups [rsp + 64], xmm4; movups [rsp + 80], xmm5",
        "movups [rsp + 96], xmm6; movups [rsp + 112], xmm7",
        "mov rdi, r11; lea rsi, [rsp + 136]; mov rdx, rsp",
        "call [r11]",
        "add rsp, 184",
        ".cfi_adjust_cfa_offset -184",
        "ret",
        ".cfi_endproc",
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub extern "C" fn variadic() {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #208",
        ".cfi_adjust_cfa_offset 208",
        "stp q0, q1, [sp]; stp q2, q3, [sp, #32]; stp q4, q5, [sp, #64]; stp q6, q7, [sp, #96]",
        "stp x0, x1, [sp, #128]; stp x2, x3, [sp, #144]",
        "stp x4, x5, [sp, #160]; stp x6, x7, [sp, #176]",
        "str x30, [sp, #200]",
        ".cfi_offset x30, -8",
        "mov x0, x9; add x1, sp, #128; mov x2, sp",
        "ldr x9, [x9]; blr x9",
        "ldr x30, [sp, #200]; add sp, sp, #208",
        ".cfi_adjust_cfa_offset -208",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// Lends `work` the address of a `va_list` of the arguments after the first `named`. That is how
/// both conventions pass one.
#[cfg(target_arch = "x86_64")]
pub fn with_va_list<R>(
    frame: &Frame,
    floats: &Floats,
    named: usize,
    work: impl FnOnce(usize) -> R,
) -> R {
    #[repr(C)]
    struct Saved([usize; REGISTERS], Floats);
    #[repr(C)]
    struct List(u32, u32, *const Cell<usize>, *const Saved);
    let saved = Saved(frame.registers.each_ref().map(Cell::get), Floats(floats.0));
    let mut list = List(8 * named as u32, 8 * REGISTERS as u32, frame.stack.as_ptr(), &saved);
    work((&raw mut list).expose_provenance())
}

#[cfg(target_arch = "aarch64")]
pub fn with_va_list<R>(
    frame: &Frame,
    floats: &Floats,
    named: usize,
    work: impl FnOnce(usize) -> R,
) -> R {
    #[repr(C)]
    struct List(*const Cell<usize>, *const Cell<usize>, *const u128, i32, i32);
    let (registers, floats) = (frame.registers.as_ptr_range().end, floats.0.as_ptr_range().end);
    let left = -8 * (REGISTERS - named) as i32;
    let mut list = List(frame.stack.as_ptr(), registers, floats, left, -128);
    work((&raw mut list).expose_provenance())
}
