//! How many registers ptxas gave each kernel of a cubin.

use std::collections::HashMap;

use goblin::elf::Elf;

/// The registers of each thread, by the kernel's name.
pub type RegisterCounts = HashMap<String, u32>;

/// The form of a record whose last two bytes give the length of what follows it.
const WITH_PAYLOAD: u8 = 4;

/// The record that holds a symbol's index and its count.
const REGISTER_COUNT: u8 = 0x2f;

/// Reads them from the records of `.nv.info`. They are only advice, so damage gives `None`.
pub fn registers_in_cubin(cubin: &[u8]) -> Option<RegisterCounts> {
    let elf = Elf::parse(cubin).ok()?;
    let is_info = |name| elf.shdr_strtab.get_at(name) == Some(".nv.info");
    let section = elf.section_headers.iter().find(|section| is_info(section.sh_name))?;
    let (mut rest, mut counts) = (cubin.get(section.file_range()?)?, RegisterCounts::new());
    while let Some(&[form, kind, low, high]) = rest.split_off(..4) {
        let bytes = if form == WITH_PAYLOAD { u16::from_le_bytes([low, high]) } else { 0 };
        let (words, _) = rest.split_off(..bytes.into())?.as_chunks();
        if let (REGISTER_COUNT, &[symbol, count]) = (kind, words) {
            let symbol = elf.syms.get(u32::from_le_bytes(symbol) as usize)?;
            counts.insert(elf.strtab.get_at(symbol.st_name)?.to_owned(), u32::from_le_bytes(count));
        }
    }
    Some(counts)
}
