//! Finds fat binaries in files.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::path::Path;

use goblin::archive::{self, Archive};
use goblin::elf::Elf;
use goblin::elf::header::ELFMAG;
use memmap2::Mmap;

use crate::container::MAGIC;
use crate::{Error, Fatbin};

/// The fat binaries of a file, each kind in the file's order.
#[derive(Debug, Default)]
pub struct Units<'a> {
    /// Those that stand alone.
    pub whole: Vec<Fatbin<'a>>,
    /// Those built with `-rdc`, which make one module together.
    pub relocatable: Vec<Fatbin<'a>>,
}

/// The bytes of a file, read from disk only as they are touched: CUDA libraries reach gigabytes.
pub struct MappedFile(Mmap);

impl MappedFile {
    /// Maps the regular file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Asked before opening, because opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        // SAFETY: the mapping is read-only. Like the dynamic loader, we rely on nobody
        // rewriting a program in place while it is in use.
        unsafe { Mmap::map(&File::open(path)?) }.map(Self)
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// The fat binaries in an ELF file, a static library or a `.fatbin` file.
pub fn find(file: &[u8]) -> Result<Units<'_>, Error> {
    let mut found = Units::default();
    if file.starts_with(ELFMAG) {
        find_in_elf(file, &mut found)?;
    } else if file.starts_with(archive::MAGIC) {
        find_in_archive(file, &mut found)?;
    } else if file.starts_with(&MAGIC) {
        find_in_section(file, &mut found.whole)?;
    } else {
        return Err(Error::UnknownFile);
    }
    Ok(found)
}

/// Whether an ELF file registers kernels with a static CUDA runtime that has lost its symbols.
pub fn has_stripped_runtime(file: &[u8]) -> bool {
    let Ok(elf) = Elf::parse(file) else { return false };
    let mut sections = elf.section_headers.iter().map(|s| elf.shdr_strtab.get_at(s.sh_name));
    let local = elf.syms.iter().map(|symbol| elf.strtab.get_at(symbol.st_name));
    let dynamic = elf.dynsyms.iter().map(|symbol| elf.dynstrtab.get_at(symbol.st_name));
    // A symbol table proves nothing: `strip -x` leaves one, with the unused entry points in it.
    !elf.is_object_file()
        && sections.any(|name| name == Some(".nvFatBinSegment"))
        && !local.chain(dynamic).flatten().any(|name| name == "__cudaRegisterFatBinary")
}

fn find_in_archive<'a>(file: &'a [u8], found: &mut Units<'a>) -> Result<(), Error> {
    let archive = Archive::parse(file).map_err(Error::damaged_file)?;
    // By position, since two members may share a name.
    for member in (0..archive.len()).filter_map(|index| archive.get_at(index)) {
        let object = slice(file, member.offset, member.size() as u64)?;
        if object.starts_with(ELFMAG) {
            find_in_elf(object, found)?;
        }
    }
    Ok(())
}

fn find_in_elf<'a>(file: &'a [u8], found: &mut Units<'a>) -> Result<(), Error> {
    let elf = Elf::parse(file).map_err(Error::damaged_file)?;
    for section in &elf.section_headers {
        let units = match elf.shdr_strtab.get_at(section.sh_name) {
            Some(".nv_fatbin") => &mut found.whole,
            Some("__nv_relfatbin") => &mut found.relocatable,
            _ => continue,
        };
        find_in_section(slice(file, section.sh_offset, section.sh_size)?, units)?;
    }
    Ok(())
}

/// The linker lays fat binaries end to end, with zeros between them for alignment.
fn find_in_section<'a>(mut rest: &'a [u8], found: &mut Vec<Fatbin<'a>>) -> Result<(), Error> {
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        rest = &rest[start..];
        if !rest.starts_with(&MAGIC) {
            return Err(Error::damaged("its header is missing"));
        }
        let fatbin = Fatbin::parse(rest)?;
        rest = &rest[fatbin.bytes().len()..];
        found.push(fatbin);
    }
    Ok(())
}

fn slice(file: &[u8], offset: u64, bytes: u64) -> Result<&[u8], Error> {
    let range = || file.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(bytes).ok()?);
    range().ok_or_else(|| Error::damaged_file("a part of it lies past its end"))
}
