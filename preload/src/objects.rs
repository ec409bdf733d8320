//! The program and the libraries that it has loaded. Nothing here changes what `dlerror` says.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};

/// One of them, while the loader shows it.
pub struct Loaded<'a> {
    /// As it was opened, so it may name another file by now. Empty for the program.
    pub path: &'a CStr,
    /// What is added to the addresses in its file.
    pub bias: usize,
    headers: &'a [libc::Elf64_Phdr],
}

impl<'a> Loaded<'a> {
    /// Where each lies in memory, and where it starts in the file.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_filesz as usize, header.p_offset as usize)
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|(segment, _)| segment.contains(&address))
    }

    /// One of the tables that the loader reads, up to the end of its segment at most.
    pub fn table(&self, Range { start, end }: Range<usize>) -> Option<&'a [u8]> {
        let (segment, _) = self.segments(libc::PT_LOAD).find(|it| it.0.contains(&start))?;
        // SAFETY: the segment stays mapped while the loader shows it, and such tables never change.
        Some(unsafe {
            std::slice::from_raw_parts(start as *const u8, end.min(segment.end) - start)
        })
    }
}

/// Shows each in the order of loading, until `visit` has an answer. It allocates nothing.
pub fn find_map<T>(mut visit: impl FnMut(&Loaded) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&Loaded) -> ControlFlow<()>;
    unsafe extern "C" fn show(
        record: *mut libc::dl_phdr_info,
        _: usize,
        ours: *mut c_void,
    ) -> c_int {
        // SAFETY: the record is valid during this call, with a C string and that many headers, and
        // `ours` is the closure below.
        unsafe {
            let libc::dl_phdr_info { dlpi_name, dlpi_addr, dlpi_phdr, dlpi_phnum, .. } = &*record;
            let headers = std::slice::from_raw_parts(*dlpi_phdr, (*dlpi_phnum).into());
            let path = CStr::from_ptr(*dlpi_name);
            let loaded = Loaded { path, bias: *dlpi_addr as usize, headers };
            (*ours.cast::<Visit>())(&loaded).is_break().into()
        }
    }
    let mut answer = None;
    let mut step: Visit = &mut |loaded| {
        answer = visit(loaded);
        if answer.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    // SAFETY: `show` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(show), (&raw mut step).cast()) };
    answer
}

/// What is kept of one, which may be unloaded since.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Object {
    pub path: CString,
    pub bias: usize,
    pub addresses: Range<usize>,
    /// Its notes, among them its build id, each with its place in the file.
    notes: Vec<(usize, Vec<u8>)>,
}

impl Object {
    pub fn at(address: usize) -> Option<Self> {
        find_map(|loaded| loaded.contains(address).then(|| Self::of(loaded))?)
    }

    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        find_map(|loaded| {
            all.extend(Self::of(loaded));
            None::<()>
        });
        all
    }

    /// Whether it was loaded from these bytes, as far as its notes tell.
    pub fn is_from(&self, file: &[u8]) -> bool {
        self.notes.iter().all(|(at, notes)| file.get(*at..).is_some_and(|it| it.starts_with(notes)))
    }

    fn of(loaded: &Loaded) -> Option<Self> {
        let segments = || loaded.segments(libc::PT_LOAD).map(|(segment, _)| segment);
        let addresses = segments().map(|it| it.start).min()?..segments().map(|it| it.end).max()?;
        let copy = |(notes, in_file): (Range<usize>, usize)| {
            Some((in_file, loaded.table(notes)?.to_vec()))
        };
        let notes = loaded.segments(libc::PT_NOTE).filter_map(copy).collect();
        Some(Self { path: loaded.path.into(), bias: loaded.bias, addresses, notes })
    }
}
