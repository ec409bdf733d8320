//! `stagelog sdk`: writes what C, C++ and Fortran programs build with.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use elf::ElfBytes;
use elf::abi::SHT_DYNSYM;
use elf::endian::NativeEndian;

use crate::run::library;

const HEADER: &str = include_str!(concat!(env!("STAGELOG_INCLUDE"), "/stagelog.h"));
const MODULE: &str = include_str!(concat!(env!("STAGELOG_INCLUDE"), "/stagelog.f90"));

/// How the names of the hooks into MPI and PETSc begin.
const FOREIGN: [&str; 4] = ["MPI_", "PMPI_", "mpi_", "Petsc"];
/// Where a section's header has the section's place in the file, in 64-bit ELF.
const SH_OFFSET: usize = 24;

pub const EXAMPLES: &str = "\
Examples:
  stagelog sdk ~/stagelog                            Write them where all hosts see them
  export PKG_CONFIG_PATH=~/stagelog/lib/pkgconfig    Then pkg-config gives the compiler's flags";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that gets include/, lib/ and lib/pkgconfig/
    dir: PathBuf,
}

pub fn run(Arguments { dir }: &Arguments, out: &mut impl Write) -> Result<()> {
    let library = for_linking(library::bytes()?).context("the library is damaged")?;
    let prefix = std::path::absolute(dir)?;
    let description = pkg_config(&prefix);
    let files: [(&str, &[u8], u32); 4] = [
        ("include/stagelog.h", HEADER.as_bytes(), 0o644),
        ("include/stagelog.f90", MODULE.as_bytes(), 0o644),
        ("lib/libstagelog.so", &library, 0o755),
        ("lib/pkgconfig/stagelog.pc", description.as_bytes(), 0o644),
    ];
    for (name, contents, mode) in files {
        let path = dir.join(name);
        replace(&path, contents, mode).with_context(|| format!("cannot write {path:?}"))?;
        writeln!(out, "{}", path.display())?;
    }
    let folder = prefix.join("lib/pkgconfig");
    writeln!(out, "\nAdd {} to PKG_CONFIG_PATH, and build with:", folder.display())?;
    Ok(writeln!(out, "  cc app.c $(pkg-config --cflags --libs stagelog)")?)
}

/// By renaming, since a running program may have the old library loaded.
fn replace(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    fs::create_dir_all(path.parent().context("it has no folder")?)?;
    library::draft_beside(path, contents, mode)?.persist(path)?;
    Ok(())
}

fn pkg_config(prefix: &Path) -> String {
    let escape = |c: char| " \t\\\"'#".contains(c).then_some('\\').into_iter().chain([c]);
    let prefix: String = prefix.to_string_lossy().chars().flat_map(escape).collect();
    format!(
        "prefix={prefix}\n\
         includedir=${{prefix}}/include\n\
         libdir=${{prefix}}/lib\n\
         fortran_module=${{includedir}}/stagelog.f90\n\
         \n\
         Name: stagelog\n\
         Description: Stage and event logging for parallel programs\n\
         Version: {}\n\
         Cflags: -I${{includedir}}\n\
         Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -lstagelog\n",
        env!("CARGO_PKG_VERSION")
    )
}

/// Hides the hooks into MPI and PETSc from the linker, which would take the real MPI library for
/// unneeded if it found `MPI_Init` here. Linkers find the symbols through the section's header and
/// the loader does not, so that header gets a table of its own, with one harmless name for them all.
fn for_linking(library: &[u8]) -> Option<Vec<u8>> {
    let file = ElfBytes::<NativeEndian>::minimal_parse(library).ok()?;
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let mut sections = file.section_headers()?.into_iter().enumerate();
    let (index, section) = sections.find(|(_, section)| section.sh_type == SHT_DYNSYM)?;
    let entries = file.section_data(&section).ok()?.0.chunks(section.sh_entsize as usize);
    let names = symbols.iter().map(|symbol| names.get(symbol.st_name as usize).unwrap_or_default());
    let entries: Vec<(&str, &[u8])> = names.zip(entries).collect();
    let (_, harmless) = entries.iter().find(|(name, _)| name.starts_with("stagelog_offer"))?;

    let mut library = library.to_vec();
    library.resize(library.len().next_multiple_of(8), 0);
    let header = file.ehdr.e_shoff as usize + index * usize::from(file.ehdr.e_shentsize);
    let offset = (library.len() as u64).to_ne_bytes();
    library.get_mut(header + SH_OFFSET..)?.get_mut(..offset.len())?.copy_from_slice(&offset);
    for (name, entry) in &entries {
        let is_foreign = FOREIGN.iter().any(|start| name.starts_with(start));
        library.extend(if is_foreign { *harmless } else { *entry });
    }
    Some(library)
}
