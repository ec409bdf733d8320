//! Keeps stagelog's arithmetic, which uses NaN for what is absent, out of the program's
//! floating-point state. Solvers often trap invalid operations, and Fortran reports them at the end.

/// While this lives, the thread has the default state. Then it gets its own back, flags and all.
pub(crate) struct DefaultFloats(state::State);

impl DefaultFloats {
    #[inline(always)]
    pub fn new() -> Self {
        let theirs = state::get();
        if !state::is_default(theirs) {
            state::set(state::DEFAULT);
        }
        Self(theirs)
    }
}

impl Drop for DefaultFloats {
    #[inline(always)]
    fn drop(&mut self) {
        if state::get() != self.0 {
            state::set(self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod state {
    use std::arch::asm;

    /// MXCSR.
    pub type State = u32;
    pub const DEFAULT: State = 0x1f80;
    const FLAGS: State = 0x3f;

    pub fn is_default(state: State) -> bool {
        state & !FLAGS == DEFAULT
    }

    #[inline(always)]
    pub fn get() -> State {
        let mut state = 0;
        // SAFETY: it writes four bytes to `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack)) };
        state
    }

    pub fn set(state: State) {
        // SAFETY: the state is the one that Rust expects, or the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod state {
    use std::arch::asm;

    /// FPCR and FPSR.
    pub type State = (u64, u64);
    pub const DEFAULT: State = (0, 0);

    pub fn is_default((control, _): State) -> bool {
        control == DEFAULT.0
    }

    #[inline(always)]
    pub fn get() -> State {
        let (control, status);
        // SAFETY: it only reads two registers.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
        (control, status)
    }

    pub fn set((control, status): State) {
        // SAFETY: the state is the one that Rust expects, or the one that the thread came with.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod state {
    pub type State = bool;
    pub const DEFAULT: State = true;

    pub fn is_default(state: State) -> bool {
        state
    }

    pub fn get() -> State {
        DEFAULT
    }

    pub fn set(_: State) {}
}
