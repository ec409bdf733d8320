//! What `stagelog run` and the library that it preloads have in common.

use std::env;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The library's file name.
pub const LIBRARY: &str = "libstagelog.so";
/// The id of the process that the command became.
pub const FIRST_PID: &str = "STAGELOG_FIRST_PID";
/// A file that exists until some process of the command has taken the run.
pub const TICKET: &str = "STAGELOG_TICKET";
/// Set if the command has already said why there may be no run.
pub const EXPLAINED: &str = "STAGELOG_EXPLAINED";
/// Put before a setting's name, it has Open MPI pass the setting to other hosts.
pub const CARRIED: &str = "OMPI_CARRIED_";
/// Set for [`STARTER`], so that the library starts the rank in its place.
pub const STARTS_RANK: &str = "STAGELOG_STARTS_RANK";
/// A command that only runs the words after it, so ranks start even on a host without the library.
/// `env` would take a path with `=` in it for a variable.
pub const STARTER: [&str; 2] = ["/usr/bin/nice", "-n0"];
/// AddressSanitizer's settings.
pub const ASAN_OPTIONS: &str = "ASAN_OPTIONS";
/// Without this, AddressSanitizer ends a program that has any library preloaded.
pub const ASAN_ANY_ORDER: &CStr = c"verify_asan_link_order=0";

/// The user's [`ASAN_OPTIONS`], after [`ASAN_ANY_ORDER`].
pub fn asan_options() -> OsString {
    let (ours, theirs) = (ASAN_ANY_ORDER.to_bytes(), env::var_os(ASAN_OPTIONS).unwrap_or_default());
    if theirs.as_bytes().starts_with(ours) {
        return theirs;
    }
    [OsStr::from_bytes(ours), &theirs].join(OsStr::new(":"))
}

/// Looks for a bare name as Open MPI does: in `--path`, in `PATH`, and in the working folder.
pub fn find_rank_program(name: &OsStr) -> PathBuf {
    if name.as_bytes().contains(&b'/') {
        return name.into();
    }
    let lists = ["OMPI_exec_path", "PATH"].map(env::var_os);
    let folders = lists.iter().flatten().flat_map(env::split_paths);
    let folders = folders.filter(|folder| !folder.as_os_str().is_empty()).chain([".".into()]);
    folders.map(|folder| folder.join(name)).find(|path| can_run(path)).unwrap_or(name.into())
}

fn can_run(path: &Path) -> bool {
    // SAFETY: the path is a C string.
    let may_run = |path: CString| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0;
    path.is_file() && CString::new(path.as_os_str().as_bytes()).is_ok_and(may_run)
}
