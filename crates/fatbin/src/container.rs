//! A fat binary: a header, then entries.

use goblin::elf::Elf;

use crate::entry::{Entry, field, within_limit};
use crate::error::Error;
use crate::{RegisterCounts, registers_in_cubin};

/// The size of the header from which [`total_size`] reads.
pub const HEADER_BYTES: usize = 16;

pub(crate) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const VERSION: u16 = 1;

/// The bit of a cubin symbol's `st_other` that marks a kernel.
const KERNEL_SYMBOL: u8 = 0x10;

/// The size of the whole fat binary that begins with `header`.
pub fn total_size(header: &[u8]) -> Result<usize, Error> {
    if !header.starts_with(&MAGIC) {
        return Err(Error::NotFatbin);
    }
    let version = u16::from_le_bytes(field(header, 4)?);
    let header_bytes = u16::from_le_bytes(field(header, 6)?);
    if version != VERSION || usize::from(header_bytes) != HEADER_BYTES {
        return Err(Error::damaged(format!(
            "its header has version {version} and {header_bytes} bytes"
        )));
    }
    Ok(HEADER_BYTES + within_limit(u64::from_le_bytes(field(header, 8)?))?)
}

/// The forms of one translation unit. Nothing is unpacked until it is asked for.
#[derive(Clone, Debug)]
pub struct Fatbin<'a> {
    bytes: &'a [u8],
    entries: Vec<Entry<'a>>,
}

impl<'a> Fatbin<'a> {
    /// Reads the fat binary at the start of `bytes`, and ignores what follows it.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let bytes = bytes
            .get(..total_size(bytes)?)
            .ok_or_else(|| Error::damaged("it is shorter than its header says"))?;
        let mut rest = &bytes[HEADER_BYTES..];
        let mut entries = Vec::new();
        while !rest.is_empty() {
            entries.push(Entry::take(&mut rest)?);
        }
        Ok(Self { bytes, entries })
    }

    /// All of it, as a program would register it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Unpacks the most specific PTX that a device of `architecture`, such as 90, can compile.
    ///
    /// The text has no trailing NUL.
    pub fn ptx_for(&self, architecture: u32) -> Result<Vec<u8>, Error> {
        let mut text = self.best_ptx(architecture)?.unpack()?;
        text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(text)
    }

    /// Whether [`ptx_for`](Self::ptx_for) has anything to unpack.
    pub fn check_has_ptx_for(&self, architecture: u32) -> Result<(), Error> {
        self.best_ptx(architecture).map(drop)
    }

    /// Whether this is libcudadevrt, which alone calls the driver's own launch functions.
    pub fn is_device_runtime(&self) -> bool {
        let code = self.entries.first().and_then(|entry| entry.unpack().ok());
        code.is_some_and(|code| memchr::memmem::find(&code, b"cnpGetParameterBuffer").is_some())
    }

    /// The kernels that are present as machine code: all that can be said of a unit with no PTX.
    pub fn machine_code_kernels(&self) -> Result<Vec<String>, Error> {
        let Some(entry) = self.entries.iter().find(|entry| entry.is_machine_code()) else {
            return Ok(Vec::new());
        };
        let bytes = entry.unpack()?;
        let cubin = Elf::parse(&bytes).map_err(Error::damaged)?;
        let kernels = cubin.syms.iter().filter(|symbol| {
            symbol.is_function() && symbol.st_shndx != 0 && symbol.st_other & KERNEL_SYMBOL != 0
        });
        Ok(kernels
            .filter_map(|symbol| cubin.strtab.get_at(symbol.st_name))
            .map(str::to_owned)
            .collect())
    }

    /// The registers of its kernels, if it has machine code for exactly this architecture.
    pub fn registers_for(&self, architecture: u32) -> Option<RegisterCounts> {
        let own = self.entries.iter().filter(|entry| entry.is_machine_code_for(architecture));
        registers_in_cubin(&own.max_by_key(|entry| entry.target())?.unpack().ok()?)
    }

    fn best_ptx(&self, architecture: u32) -> Result<&Entry<'a>, Error> {
        let usable = self.entries.iter().filter(|entry| entry.is_ptx_for(architecture));
        let best = usable.max_by_key(|entry| entry.target());
        best.ok_or_else(|| Error::NoPtx { architecture, found: self.contents() })
    }

    fn contents(&self) -> String {
        if self.entries.is_empty() {
            return "a header".to_owned();
        }
        self.entries.iter().map(Entry::to_string).collect::<Vec<_>>().join(", ")
    }
}
