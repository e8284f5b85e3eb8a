//! Cubins: ELF files of machine code, which keep their PTX if they were built with line information.

use goblin::archive;
use goblin::elf::Elf;
use goblin::elf::header::EM_CUDA;

use crate::MAX_BYTES;

/// The size of the header from which [`cubin_size`] reads.
pub const CUBIN_HEADER_BYTES: usize = 64;

const PTX_SECTION: &str = ".nv_debug_ptx_txt";

/// The size of the cubin that begins with `header`. Its two tables of headers come last.
pub fn cubin_size(header: &[u8]) -> Option<usize> {
    let header = Elf::parse_header(header).ok().filter(|header| header.e_machine == EM_CUDA)?;
    let end = |start: u64, count: u16, each: u16| {
        start.saturating_add(u64::from(count) * u64::from(each))
    };
    let sections = end(header.e_shoff, header.e_shnum, header.e_shentsize);
    let segments = end(header.e_phoff, header.e_phnum, header.e_phentsize);
    Some(sections.max(segments)).filter(|&size| size <= MAX_BYTES).map(|size| size as usize)
}

/// Whether `file` is an object file or a static library of the host's.
pub fn is_host_file(file: &[u8]) -> bool {
    file.starts_with(archive::MAGIC)
        || Elf::parse_header(file).is_ok_and(|header| header.e_machine != EM_CUDA)
}

/// The PTX that a cubin was assembled from, without its comments and debug directives.
pub fn ptx_in_cubin(cubin: &[u8]) -> Option<Vec<u8>> {
    let elf = Elf::parse(cubin).ok()?;
    let mut sections = elf.section_headers.iter();
    let section = sections.find(|it| elf.shdr_strtab.get_at(it.sh_name) == Some(PTX_SECTION))?;
    let lines = cubin.get(section.file_range()?)?;
    Some(lines.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect())
}
