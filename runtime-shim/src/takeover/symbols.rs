//! Finds cudart's entry points, and other functions, in an ELF file.
//!
//! This runs on every library of every process that we are preloaded into, so it reads only the
//! section headers and one search's worth of names before it knows that there is work to do.

use std::collections::BTreeMap;
use std::ffi::CStr;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::{SHN_UNDEF, SHT_DYNSYM, SHT_SYMTAB};
use goblin::elf::{Elf, SectionHeader, Symtab};

const X86_64: Ctx = Ctx { container: Container::Big, le: Endian::Little };

/// An object that defines all of these holds cudart, and is not just a tracer that wraps it.
const LANDMARKS: [&str; 2] = ["__cudaRegisterFatBinary", "__cudaInitModule"];

#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    /// Its address, less the object's base.
    pub(super) offset: usize,
    pub(super) bytes: usize,
}

/// The functions named `cuda...` or `__cuda...`, if the file holds a cudart with symbols.
pub(super) fn of_cudart(file: &[u8]) -> Vec<Function<'_>> {
    let sections = section_headers(file).unwrap_or_default();
    let tables = sections.iter().filter(|table| matches!(table.sh_type, SHT_SYMTAB | SHT_DYNSYM));

    let mut by_name = BTreeMap::<&str, Function>::new();
    for function in tables.filter_map(|table| cuda_functions(file, &sections, table)).flatten() {
        // With per-thread streams, CUDA 12 adds a small local wrapper called `cudaLaunchKernel`.
        let largest = by_name.entry(function.name).or_insert(function);
        if function.bytes > largest.bytes {
            *largest = function;
        }
    }
    if LANDMARKS.iter().all(|name| by_name.contains_key(name)) {
        by_name.into_values().collect()
    } else {
        Vec::new()
    }
}

fn section_headers(file: &[u8]) -> Option<Vec<SectionHeader>> {
    let header = Elf::parse_header(file).ok()?;
    SectionHeader::parse(file, header.e_shoff as usize, header.e_shnum.into(), X86_64).ok()
}

fn cuda_functions<'a>(
    file: &'a [u8],
    sections: &[SectionHeader],
    table: &SectionHeader,
) -> Option<Vec<Function<'a>>> {
    let names = file.get(sections.get(table.sh_link as usize)?.file_range()?)?;
    if !contains(names, LANDMARKS[0].as_bytes()) {
        return None;
    }
    functions(file, names, table, |name| name.starts_with(b"cuda") || name.starts_with(b"__cuda"))
}

/// The functions that a library exports whose names begin with `prefix`.
pub(super) fn exported<'a>(file: &'a [u8], prefix: &str) -> Vec<Function<'a>> {
    let find = || {
        let sections = section_headers(file)?;
        let table = sections.iter().find(|table| table.sh_type == SHT_DYNSYM)?;
        let names = file.get(sections.get(table.sh_link as usize)?.file_range()?)?;
        functions(file, names, table, |name| name.starts_with(prefix.as_bytes()))
    };
    find().unwrap_or_default()
}

/// The contents of a section.
pub(super) fn section<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let sections = section_headers(file)?;
    let names = sections.get(usize::from(Elf::parse_header(file).ok()?.e_shstrndx))?;
    let names = file.get(names.file_range()?)?;
    let name_of = |section: &SectionHeader| {
        CStr::from_bytes_until_nul(names.get(section.sh_name..)?).ok()?.to_str().ok()
    };
    file.get(sections.iter().find(|section| name_of(section) == Some(name))?.file_range()?)
}

/// `is_wanted` sees all the text from a name's start, which spares finding each one's end.
fn functions<'a>(
    file: &'a [u8],
    names: &'a [u8],
    table: &SectionHeader,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Option<Vec<Function<'a>>> {
    let count = table.sh_size.checked_div(table.sh_entsize)?;
    let symbols = Symtab::parse(file, table.sh_offset as usize, count as usize, X86_64).ok()?;
    let defined = symbols.iter().filter(|s| s.is_function() && s.st_shndx != SHN_UNDEF as usize);
    let functions = defined.filter_map(|symbol| {
        let name = names.get(symbol.st_name..).filter(|name| is_wanted(name));
        Some(Function {
            name: CStr::from_bytes_until_nul(name?).ok()?.to_str().ok()?,
            offset: symbol.st_value as usize,
            bytes: symbol.st_size as usize,
        })
    });
    Some(functions.collect())
}

pub(super) fn contains(bytes: &[u8], text: &[u8]) -> bool {
    // SAFETY: both pointers are valid for the lengths given.
    let found = unsafe {
        libc::memmem(bytes.as_ptr().cast(), bytes.len(), text.as_ptr().cast(), text.len())
    };
    !found.is_null()
}
