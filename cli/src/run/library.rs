//! The library that the command carries, and the place from which ranks load it.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use elf::ElfBytes;
use elf::abi::ELFMAGIC;
use elf::endian::AnyEndian;
use elf::note::Note;
use stagelog::settings::{SettingError, Settings};

pub const FILE_NAME: &str = stagelog::wrapper::LIBRARY;
const OVERRIDE: &str = "STAGELOG_LIBRARY";

static LIBRARY: &[u8] = stagelog_embed::library!();

pub fn bytes() -> Result<&'static [u8]> {
    let has_hooks = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    ensure!(
        has_hooks && !LIBRARY.is_empty(),
        "this build has no {FILE_NAME}, which needs Linux with glibc on x86-64 or AArch64"
    );
    Ok(LIBRARY)
}

/// A path to the library that the dynamic linker can take, unpacked there if need be.
pub fn path(settings: &Settings) -> Result<PathBuf> {
    if let Some(path) = named(settings)? {
        return Ok(path);
    }
    let library = bytes()?;
    // Other hosts see the home folder; the second place serves a single host.
    let absolute = |name| settings.path(name).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let temporary = format!("stagelog-{}", rustix::process::geteuid().as_raw());
    let places =
        [cache.map(|cache| cache.join("stagelog")), Some(std::env::temp_dir().join(temporary))];
    let mut refusals = Vec::new();
    for place in places.into_iter().flatten() {
        match unpack(library, &place) {
            Ok(path) => return Ok(path),
            Err(error) => refusals.push(format!("{}: {error:#}", place.display())),
        }
    }
    bail!(
        "found no place for {FILE_NAME} ({}). Write it somewhere that every host sees with \
         `stagelog sdk DIR`, and set {OVERRIDE}=DIR/lib/{FILE_NAME}",
        refusals.join("; ")
    )
}

/// The library that a setting names in place of the one carried.
pub fn named(settings: &Settings) -> Result<Option<PathBuf>, SettingError> {
    let check = |path: &Path| {
        let path = fs::canonicalize(path)?;
        ensure!(path.is_file(), "it is no file");
        let mut magic = Vec::new();
        fs::File::open(&path)?.take(ELFMAGIC.len() as u64).read_to_end(&mut magic)?;
        ensure!(magic == ELFMAGIC, "it is no shared library");
        check_loadable(&path).map(|()| path)
    };
    let Some(path) = settings.path(OVERRIDE) else { return Ok(None) };
    let refusal = |why| SettingError::new(OVERRIDE, format!("cannot use {path:?}: {why:#}"));
    check(&path).map(Some).map_err(refusal)
}

/// Each build has its own folder, so an upgrade never changes the library under a running job.
fn unpack(library: &[u8], place: &Path) -> Result<PathBuf> {
    let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
    make(place)?;
    let status = fs::metadata(place)?;
    let is_mine = status.uid() == rustix::process::geteuid().as_raw();
    ensure!(is_mine && status.mode() & 0o022 == 0, "other users can write there");
    let place = fs::canonicalize(place)?;
    check_loadable(&place)?;
    let folder = place.join(build_id(library).context("the library has no build id")?);
    let path = folder.join(FILE_NAME);
    if !fs::metadata(&path).is_ok_and(|status| status.len() == library.len() as u64) {
        make(&folder)?;
        write_new(&path, library)?;
    }
    Ok(path)
}

/// Thousands of ranks may do this at once. The first copy stays, since on a network file system
/// replacing a library crashes the processes on other hosts that have loaded it.
fn write_new(path: &Path, library: &[u8]) -> Result<()> {
    let is_whole = || fs::metadata(path).is_ok_and(|status| status.len() == library.len() as u64);
    if let Err(refused) = draft_beside(path, library, 0o755)?.persist_noclobber(path)
        && !is_whole()
    {
        refused.file.persist(path)?;
    }
    Ok(())
}

/// A file with `contents`, to be renamed to `path`.
pub fn draft_beside(path: &Path, contents: &[u8], mode: u32) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().context("it has no folder")?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(contents)?;
    Ok(draft)
}

fn check_loadable(path: &Path) -> Result<()> {
    // The path also goes through the shell that Open MPI starts on other hosts.
    let is_plain = |byte: &u8| {
        !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"/._-+@,=%~".contains(byte)
    };
    ensure!(
        path.as_os_str().as_bytes().iter().all(is_plain),
        "LD_PRELOAD cannot hold a path with spaces, colons or quotes"
    );
    #[cfg(target_os = "linux")]
    ensure!(
        !rustix::fs::statvfs(path)?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC),
        "its file system is mounted noexec"
    );
    Ok(())
}

fn build_id(library: &[u8]) -> Option<String> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(library).ok()?;
    let section = file.section_header_by_name(".note.gnu.build-id").ok()??;
    file.section_data_as_notes(&section).ok()?.find_map(|note| match note {
        Note::GnuBuildId(id) => {
            Some(id.0.iter().take(8).map(|byte| format!("{byte:02x}")).collect())
        }
        _ => None,
    })
}
