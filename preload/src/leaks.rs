//! Keeps LeakSanitizer from failing a program for memory that stagelog holds to the end.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

static IGNORE: OnceLock<unsafe extern "C" fn(*mut u8)> = OnceLock::new();

pub fn on_load() {
    if let Some(address) = crate::real::first_definition(c"__lsan_ignore_object") {
        // SAFETY: it is the sanitizer's function of this type.
        IGNORE.get_or_init(|| unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8)>(address)
        });
    }
}

fn ignored(block: *mut u8) -> *mut u8 {
    if let Some(ignore) = IGNORE.get().filter(|_| !block.is_null()) {
        // SAFETY: the block has just been allocated.
        unsafe { ignore(block) };
    }
    block
}

struct Ignored;

#[global_allocator]
static ALLOCATOR: Ignored = Ignored;

// SAFETY: each call goes to the system's allocator as it came.
unsafe impl GlobalAlloc for Ignored {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        ignored(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        ignored(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        ignored(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}
