//! The program and the libraries that it has loaded.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;

/// One of them, as it lies in memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Object {
    /// As it was opened, so it may name another file by now. Empty for the program.
    pub path: CString,
    /// What is added to the addresses in its file.
    pub bias: usize,
    pub addresses: Range<usize>,
    /// Its notes, among them its build id, each with its place in the file.
    notes: Vec<(usize, Vec<u8>)>,
}

impl Object {
    pub fn at(address: usize) -> Option<Self> {
        search(Some(address)).pop()
    }

    /// Whether it was loaded from these bytes, as far as its notes tell.
    pub fn is_from(&self, file: &[u8]) -> bool {
        self.notes.iter().all(|(at, notes)| file.get(*at..).is_some_and(|it| it.starts_with(notes)))
    }

    /// None if it does not hold an address that is asked for.
    ///
    /// # Safety
    ///
    /// It is a record that the loader is showing.
    unsafe fn new(record: &libc::dl_phdr_info, holding: Option<usize>) -> Option<Self> {
        let bias = record.dlpi_addr as usize;
        // SAFETY: the record has that many headers.
        let headers =
            unsafe { std::slice::from_raw_parts(record.dlpi_phdr, record.dlpi_phnum.into()) };
        let of_type = |wanted| headers.iter().filter(move |header| header.p_type == wanted);
        let place = |header: &libc::Elf64_Phdr| {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_filesz as usize
        };
        let loaded = || of_type(libc::PT_LOAD).map(place);
        let addresses = loaded().map(|it| it.start).min()?..loaded().map(|it| it.end).max()?;
        if holding.is_some_and(|address| !loaded().any(|it| it.contains(&address))) {
            return None;
        }
        let copy = |header: &libc::Elf64_Phdr| {
            let notes = place(header);
            loaded().find(|it| it.start <= notes.start && notes.end <= it.end)?;
            // SAFETY: they lie in a loaded segment.
            let bytes =
                unsafe { std::slice::from_raw_parts(notes.start as *const u8, notes.len()) };
            Some((header.p_offset as usize, bytes.to_vec()))
        };
        let notes = of_type(libc::PT_NOTE).filter_map(copy).collect();
        // SAFETY: the record has a C string.
        let path = unsafe { CStr::from_ptr(record.dlpi_name) }.into();
        Some(Self { path, bias, addresses, notes })
    }
}

pub fn all() -> Vec<Object> {
    search(None)
}

fn search(holding: Option<usize>) -> Vec<Object> {
    type Search = (Option<usize>, Vec<Object>);
    unsafe extern "C" fn note(
        record: *mut libc::dl_phdr_info,
        _: usize,
        ours: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader's record is valid during this call, and `ours` is the search below.
        unsafe {
            let (holding, found) = &mut *ours.cast::<Search>();
            found.extend(Object::new(&*record, *holding));
            (holding.is_some() && !found.is_empty()).into()
        }
    }
    let mut search: Search = (holding, Vec::new());
    // SAFETY: `note` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut search).cast()) };
    search.1
}
