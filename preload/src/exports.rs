//! Looks a name up among the symbols that a loaded object exports.
//!
//! `dlsym` would free the text that `dlerror` last gave, which a program may be passing to a hooked
//! `fprintf` just then, and would drop an error that it has not asked for yet.

use std::ffi::CStr;

use elf::abi;
use elf::dynamic::DynamicTable;
use elf::endian::NativeEndian;
use elf::file::Class::ELF64;
use elf::gnu_symver::VersionIndexTable;
use elf::hash::{GnuHashTable, SysVHashTable};
use elf::string_table::StringTable;
use elf::symbol::SymbolTable;

use crate::objects::Loaded;

/// The versions of one name follow each other within a chain of the hash table, which is shorter.
const LONGEST_CHAIN: usize = 64;

/// The address of the default version, as `dlsym` gives it.
pub fn address(object: &Loaded, name: &CStr) -> Option<usize> {
    let (dynamic, _) = object.segments(libc::PT_DYNAMIC).next()?;
    let entries = object.table(dynamic)?;
    let table = |tag| {
        let entries = DynamicTable::new(NativeEndian, ELF64, entries).into_iter();
        let mut entries = entries.take_while(|entry| entry.d_tag != abi::DT_NULL);
        let place = entries.find(|entry| entry.d_tag == tag)?.d_ptr() as usize;
        // The loader adds the bias to these, unless they are read-only.
        let mut places = [place, place.wrapping_add(object.bias)].into_iter();
        places.find_map(|start| object.table(start..usize::MAX))
    };
    let symbols = SymbolTable::new(NativeEndian, ELF64, table(abi::DT_SYMTAB)?);
    let (names, name) = (StringTable::new(table(abi::DT_STRTAB)?), name.to_bytes());
    let found = match table(abi::DT_GNU_HASH) {
        Some(hashes) => {
            GnuHashTable::new(NativeEndian, ELF64, hashes).ok()?.find(name, &symbols, &names)
        }
        None => SysVHashTable::new(NativeEndian, ELF64, table(abi::DT_HASH)?)
            .ok()?
            .find(name, &symbols, &names),
    };
    let (first, any) = found.ok()??;
    let versions = table(abi::DT_VERSYM).map(|it| VersionIndexTable::new(NativeEndian, ELF64, it));
    let if_default = |index| {
        let symbol = symbols.get(index).ok()?;
        let is_old = versions.as_ref()?.get(index).ok()?.is_hidden();
        (!is_old && names.get_raw(symbol.st_name as usize).ok()? == name).then_some(symbol)
    };
    let symbol = (first..first + LONGEST_CHAIN).find_map(if_default).unwrap_or(any);
    let address = object.bias.wrapping_add(symbol.st_value as usize);
    match symbol.st_symtype() {
        _ if symbol.is_undefined() => None,
        // SAFETY: it is a function that picks the real one for this processor.
        abi::STT_GNU_IFUNC => Some(unsafe {
            let pick = std::mem::transmute::<usize, extern "C" fn(libc::c_ulong) -> usize>(address);
            pick(libc::getauxval(libc::AT_HWCAP))
        }),
        _ => Some(address),
    }
}
