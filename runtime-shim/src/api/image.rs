//! The bytes of an image that a program names by a bare pointer or a path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use warplift_fatbin::{CUBIN_HEADER_BYTES, HEADER_BYTES, cubin_size, total_size};

use super::prelude::*;
use crate::error::Volume;

const FATBIN_MAGIC: u32 = 0xba55_ed50;
const ELF_MAGIC: u32 = 0x464c_457f;
const WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// What nvcc puts around a fat binary.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Wrapper {
    magic: u32,
    version: u32,
    image: Text,
    /// With separate compilation: the fat binary of each unit, and then null.
    units: In<Text>,
}

impl Wrapper {
    const SEPARATELY_COMPILED: u32 = 2;

    /// With separate compilation: the image that has the machine code of the whole program.
    pub fn linked_image<'call>(self) -> Option<&'call [u8]> {
        (self.version == Wrapper::SEPARATELY_COMPILED).then(|| at(self.image).ok())?
    }

    /// The images that hold the PTX. Linking leaves none in the image of the whole program.
    pub fn images<'call>(self) -> Result<Vec<&'call [u8]>> {
        ensure(self.magic == WRAPPER_MAGIC, "this is not nvcc's wrapper of a fat binary")?;
        if self.version != Wrapper::SEPARATELY_COMPILED {
            return Ok(vec![at(self.image)?]);
        }
        let units =
            self.units.values().map_while(|unit| unit.ok().filter(|unit| unit.get().is_ok()));
        units.map(at).collect()
    }
}

/// The image at a pointer: a fat binary or a cubin, which state their size, or text up to a NUL.
pub(super) fn at<'call>(image: Text) -> Result<&'call [u8]> {
    // No magic number has a zero byte, so this reads past the end of nothing.
    let text = image.get()?.to_bytes();
    match text.first_chunk().copied().map(u32::from_le_bytes) {
        Some(WRAPPER_MAGIC) => at(image.as_input::<Wrapper>().get()?.image),
        Some(FATBIN_MAGIC) => {
            let header = image.as_input().array(HEADER_BYTES)?;
            // Reading a damaged header again, as a fat binary, gives the right message.
            image.as_input().array(total_size(header).unwrap_or(HEADER_BYTES))
        }
        Some(ELF_MAGIC) => {
            let header = image.as_input().array(CUBIN_HEADER_BYTES)?;
            image.as_input().array(cubin_size(header).unwrap_or(CUBIN_HEADER_BYTES))
        }
        _ => Ok(text),
    }
}

/// Reads a file, and gives the path that it was found at. A relative path is tried in each folder
/// of `PTX_JIT_PATH`, and then in the working directory.
pub(super) fn from_file(path: Text) -> Result<(String, Vec<u8>)> {
    let path = Path::new(OsStr::from_bytes(path.get()?.to_bytes()));
    let folders = env::var_os("PTX_JIT_PATH").filter(|_| path.is_relative()).unwrap_or_default();
    let mut misses = Vec::new();
    for place in places(path, &folders) {
        match fs::read(&place) {
            Ok(bytes) => return Ok((place.display().to_string(), bytes)),
            Err(error) => misses.push(format!("\n    {}: {error}", place.display())),
        }
    }
    let reason = format!("cannot read {}; tried{}", path.display(), misses.concat());
    Err(Error::new(Status::FILE_NOT_FOUND, reason).at(Volume::Warning))
}

fn places(path: &Path, folders: &OsStr) -> Vec<PathBuf> {
    let folders = env::split_paths(folders).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| folder.join(path)).chain([path.to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_working_directory_comes_after_every_folder_of_the_search_path() {
        let tried = places(Path::new("k.ptx"), OsStr::new("/a:b/::"));
        assert_eq!(tried, ["/a/k.ptx", "b/k.ptx", "k.ptx"].map(PathBuf::from));
    }
}
