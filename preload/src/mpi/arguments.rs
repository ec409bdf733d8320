//! A call's arguments, by position, as the types that MPI gives them.

use std::cell::Cell;

use super::abi::{self, Abi, Handle};
use crate::entry::Frame;

pub struct Arguments<'a> {
    pub frame: &'a Frame,
    pub abi: &'static Abi,
    /// Whether counts are `MPI_Count`.
    large: bool,
    /// The datatype last asked about, and its size.
    sized: Cell<Option<(Handle, u64)>>,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn new(frame: &'a Frame, abi: &'static Abi, large: bool) -> Self {
        Self { frame, abi, large, sized: Cell::new(None) }
    }

    /// The bytes of `count` items. A null datatype aborts the program, and may come with no items.
    #[inline(always)]
    pub fn bytes_of(&self, count: u64, datatype: Handle) -> u64 {
        let size = match self.sized.get() {
            _ if count == 0 => return 0,
            Some((known, size)) if known == datatype => size,
            _ => abi::type_size(datatype),
        };
        self.sized.set(Some((datatype, size)));
        count.saturating_mul(size)
    }

    #[inline(always)]
    pub fn int(&self, at: usize) -> i32 {
        self.frame.word(at) as i32
    }

    /// Whether the rank here is a real one, and not `MPI_PROC_NULL` or `MPI_ROOT`.
    #[inline(always)]
    pub fn is_rank(&self, at: usize) -> bool {
        self.int(at) >= 0
    }

    pub fn is_in_place(&self, at: usize) -> bool {
        self.frame.word(at) == self.abi.in_place
    }

    #[inline(always)]
    pub fn handle(&self, at: usize) -> Handle {
        if self.abi.narrow_handles {
            self.frame.word(at) as u32 as usize
        } else {
            self.frame.word(at)
        }
    }

    #[inline(always)]
    pub fn count(&self, at: usize) -> u64 {
        let count = if self.large { self.frame.word(at) as i64 } else { self.int(at).into() };
        count.max(0) as u64
    }

    /// The bytes of the count here, of the datatype that follows it.
    #[inline(always)]
    pub fn bytes(&self, at: usize) -> u64 {
        self.bytes_of(self.count(at), self.handle(at + 1))
    }

    /// # Safety
    ///
    /// The argument here is an array of over `index` counts, and MPI does not ignore it.
    pub unsafe fn count_in(&self, at: usize, index: usize) -> u64 {
        // SAFETY: as the caller promises.
        unsafe { self.element(at, index, self.large) }.max(0) as u64
    }

    /// # Safety
    ///
    /// As for [`Self::count_in`], of handles.
    pub unsafe fn handle_in(&self, at: usize, index: usize) -> Handle {
        // SAFETY: as the caller promises.
        let handle = unsafe { self.element(at, index, !self.abi.narrow_handles) };
        if self.abi.narrow_handles { handle as u32 as usize } else { handle as usize }
    }

    unsafe fn element(&self, at: usize, index: usize, is_wide: bool) -> i64 {
        // SAFETY: as the callers promise. A null array is the program's error, for MPI to report.
        unsafe {
            match self.frame.word(at) {
                0 => 0,
                array if is_wide => *(array as *const i64).add(index),
                array => (*(array as *const i32).add(index)).into(),
            }
        }
    }
}
