//! Reading a hardware counter with `rdpmc`, by the protocol in the kernel's `perf_event.h`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use perf_event_open_sys::bindings::perf_event_mmap_page as Page;

use super::scaling::Sample;

const CAN_READ_COUNTER: u64 = 1 << 2;
const CAN_READ_TIME: u64 = 1 << 3;

/// The page on which the kernel publishes one event's state.
pub struct UserPage {
    page: NonNull<Page>,
    process: u32,
}

// SAFETY: the mapping belongs to the process, and is only read.
unsafe impl Send for UserPage {}

impl UserPage {
    /// None unless the kernel lets this process read the event by itself.
    pub fn map(event: &File) -> Option<Self> {
        if !cfg!(target_arch = "x86_64") {
            return None;
        }
        let (length, file) = (size_of::<Page>(), event.as_raw_fd());
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let address = unsafe {
            libc::mmap(ptr::null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, file, 0)
        };
        let page = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED)?;
        let mapped = Self { page, process: std::process::id() };
        // SAFETY: the page has just been mapped.
        let usable = unsafe { is_usable(page.as_ptr()) };
        usable.then_some(mapped)
    }

    /// None while the event is off the PMU. Call it only on the event's own thread, and never in
    /// a forked child, which lacks the page.
    pub fn read(&self) -> Option<Sample> {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the page stays mapped while `self` lives, and `sample` asks for a counter only
        // when the page says that `rdpmc` is allowed.
        return unsafe {
            sample(self.page.as_ptr(), |counter| {
                let (low, high): (u32, u32);
                std::arch::asm!("rdpmc", in("ecx") counter, out("eax") low, out("edx") high, options(nostack));
                (u64::from(high) << 32 | u64::from(low), std::arch::x86_64::_rdtsc())
            })
        };
        #[cfg(not(target_arch = "x86_64"))]
        None
    }
}

impl Drop for UserPage {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: this process mapped it, and it is not used again.
            unsafe { libc::munmap(self.page.as_ptr().cast(), size_of::<Page>()) };
        }
    }
}

/// # Safety
/// `page` must be readable.
unsafe fn is_usable(page: *const Page) -> bool {
    // SAFETY: the caller's promise. Every member of the union is a plain 64-bit word.
    let capabilities =
        unsafe { (&raw const (*page).__bindgen_anon_1.capabilities).read_volatile() };
    capabilities & CAN_READ_COUNTER != 0 && capabilities & CAN_READ_TIME != 0
}

/// `registers` gives the numbered counter and the time-stamp counter.
///
/// # Safety
/// `page` must be readable.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
unsafe fn sample(page: *const Page, registers: impl Fn(u32) -> (u64, u64)) -> Option<Sample> {
    macro_rules! field {
        ($name:ident) => {
            // SAFETY: the caller's promise; volatile, since the kernel writes the page.
            unsafe { (&raw const (*page).$name).read_volatile() }
        };
    }
    let sequence = field!(lock);
    compiler_fence(SeqCst);
    // SAFETY: the caller's promise.
    let usable = unsafe { is_usable(page) };
    let (counter, ticks) = registers(field!(index).checked_sub(1).filter(|_| usable)?);
    let unused_bits = 64_u32.checked_sub(field!(pmc_width).into())?;
    let counter = (counter.checked_shl(unused_bits)? as i64) >> unused_bits;
    let nanos = (u128::from(ticks) * u128::from(field!(time_mult)))
        .checked_shr(field!(time_shift).into())?;
    let since_update = field!(time_offset).wrapping_add(nanos as u64);
    let sample = Sample {
        count: field!(offset).wrapping_add(counter) as u64,
        enabled_nanos: field!(time_enabled).wrapping_add(since_update),
        running_nanos: field!(time_running).wrapping_add(since_update),
    };
    compiler_fence(SeqCst);
    (field!(lock) == sequence).then_some(sample)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> Page {
        let mut page = Page::default();
        page.__bindgen_anon_1.capabilities = CAN_READ_COUNTER | CAN_READ_TIME;
        (page.index, page.pmc_width, page.offset) = (3, 48, 5000);
        (page.time_enabled, page.time_running) = (900, 400);
        (page.time_mult, page.time_shift, page.time_offset) = (512, 10, 1000_u64.wrapping_neg());
        page
    }

    #[test]
    fn the_register_is_sign_extended_and_the_times_run_on() {
        let registers = |counter| {
            assert_eq!(counter, 2);
            ((1 << 48) - 1000, 2200)
        };
        // SAFETY: the page is a live value.
        let read = unsafe { sample(&page(), registers) };
        assert_eq!(read, Some(Sample { count: 4000, enabled_nanos: 1000, running_nanos: 500 }));
    }

    #[test]
    fn no_register_is_read_without_leave_or_while_the_event_is_off_the_pmu() {
        let (mut off, mut forbidden) = (page(), page());
        off.index = 0;
        forbidden.__bindgen_anon_1.capabilities = CAN_READ_TIME;
        for page in [off, forbidden] {
            // SAFETY: the page is a live value.
            assert_eq!(unsafe { sample(&page, |_| panic!("rdpmc would fault")) }, None);
        }
    }
}
