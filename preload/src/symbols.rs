//! Names the code at an address, from the symbol tables in its file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use elf::ElfBytes;
use elf::endian::NativeEndian;
use elf::string_table::StringTable;
use elf::symbol::SymbolTable;
use stagelog::snapshot::OTHER;
use stagelog::table::shielded;

use crate::objects::Object;
use crate::unloaded;

/// A [`stagelog::table::Namer`].
pub extern "C" fn name_into(site: usize, buffer: &mut [u8; 256]) -> usize {
    shielded(|| {
        let name = name(site);
        let length = name.len().min(buffer.len());
        buffer[..length].copy_from_slice(&name.as_bytes()[..length]);
        length
    })
}

/// Offsets are the same on every rank, wherever each has loaded the code.
fn name(site: usize) -> String {
    let (address, Some(object)) = unloaded::place(site) else {
        return if site == unloaded::OTHERS { OTHER } else { "generated code" }.into();
    };
    let program = Path::new("/proc/self/exe");
    let path = match object.path.to_bytes() {
        b"" => program,
        path => Path::new(OsStr::from_bytes(path)),
    };
    let offset = (address - object.bias) as u64;
    function_at(&object, path, offset).unwrap_or_else(|| {
        let target = (path == program).then(|| path.read_link().ok()).flatten();
        let file = target.as_deref().unwrap_or(path).file_name().unwrap_or_default();
        format!("{}+{offset:#x}", file.display())
    })
}

struct Function {
    start: u64,
    size: u32,
    /// Its place in the table of names.
    name: u32,
}

fn function_at(object: &Object, path: &Path, offset: u64) -> Option<String> {
    // A large library has tens of thousands of symbols, too many to parse for each call site.
    static FILES: LazyLock<Mutex<HashMap<Object, Vec<Function>>>> = LazyLock::new(Mutex::default);
    let mut files = FILES.lock().ok()?;
    if !files.contains_key(object) {
        let functions = with_tables(object, path, |symbols, _| Some(functions_in(symbols)))?;
        files.insert(object.clone(), functions);
    }
    // A call that never returns may be a function's last instruction.
    let function =
        files[object].iter().find(|it| (offset - 1).wrapping_sub(it.start) < it.size.into())?;
    let name =
        with_tables(object, path, |_, names| names.get(function.name as usize).ok().map(readable))?;
    Some(format!("{name}+{:#x}", offset - function.start))
}

fn functions_in(symbols: SymbolTable<NativeEndian>) -> Vec<Function> {
    let functions = symbols.iter().filter(|symbol| symbol.st_symtype() == elf::abi::STT_FUNC);
    functions
        .map(|it| Function { start: it.st_value, size: it.st_size as u32, name: it.st_name })
        .collect()
}

/// The file is mapped only meanwhile, since its tables would count as the program's memory.
fn with_tables<T>(
    object: &Object,
    path: &Path,
    read: impl FnOnce(SymbolTable<NativeEndian>, StringTable) -> Option<T>,
) -> Option<T> {
    // SAFETY: whoever cut this file short would crash a program that has it loaded, too.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
    // It may have been rebuilt, or the program may have left the folder that its path starts in.
    object.is_from(&bytes).then_some(())?;
    let file = ElfBytes::<NativeEndian>::minimal_parse(&bytes).ok()?;
    // A stripped file still has the symbols that it exports.
    let (symbols, names) = file.symbol_table().ok()?.or(file.dynamic_symbol_table().ok()?)?;
    read(symbols, names)
}

fn readable(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let short = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let cpp = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    cpp.and_then(|cpp| cpp.demangle_with_options(&short).ok()).unwrap_or_else(|| symbol.to_owned())
}
