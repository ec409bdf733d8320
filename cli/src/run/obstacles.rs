//! Finds the programs of a command that no library can be preloaded into.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use elf::ElfStream;
use elf::abi::{DF_1_PIE, DT_FLAGS_1, ET_EXEC, PT_INTERP};
use elf::endian::AnyEndian;

/// The first obstacle, in words. After a launcher's name, any word may be the program.
pub fn find(command: &[OsString]) -> Option<String> {
    command.iter().enumerate().find_map(|(place, word)| {
        // Launchers also look in the working folder. A bare word is more likely an option's value.
        let path = if place == 0 { which::which(word).ok()? } else { word.into() };
        Some(format!("{} {}", Path::new(word).display(), obstacle(&path)?))
    })
}

fn obstacle(path: &Path) -> Option<&'static str> {
    let status =
        path.metadata().ok().filter(|status| status.is_file() && status.mode() & 0o111 != 0)?;
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let has_loader = file.segments().iter().any(|segment| segment.p_type == PT_INTERP);
    let is_program = file.ehdr.e_type == ET_EXEC
        || file.dynamic().ok()?.is_some_and(|all| {
            all.iter().any(|d| d.d_tag == DT_FLAGS_1 && d.d_val() & DF_1_PIE as u64 != 0)
        });
    let changes_user =
        status.mode() & 0o4000 != 0 && status.uid() != rustix::process::getuid().as_raw();
    if is_program && !has_loader {
        Some("is statically linked, so nothing of it can be recorded; link it dynamically")
    } else if changes_user {
        Some("runs as another user, and the system loads no library into such a program")
    } else {
        None
    }
}
