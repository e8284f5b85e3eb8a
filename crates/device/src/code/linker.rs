//! Links at run time. The image that results is the text of the units, each under a heading.

use std::borrow::Cow;
use std::sync::Arc;

use warplift_gpu::Gpu;
use warplift_ir::{Program, undefined_names};
use warplift_ptx_grammar::Ptx;

use super::image::{Code, checked, text_of};
use crate::{CodeError, Result};

/// What starts a unit in an image. Its name follows, to the end of the line.
const HEADING: &[u8] = b"\x0c// A unit of a link by warplift: ";

/// Joins pieces of PTX that refer to each other into one image.
#[derive(Default)]
pub struct Linker {
    units: Vec<Arc<Ptx>>,
    image: Vec<u8>,
}

impl Linker {
    /// Checks and adds a fat binary, PTX text or an earlier link's image.
    ///
    /// A refusal leaves the link as it was.
    pub fn add(&mut self, gpu: &Gpu, name: &str, image: &[u8]) -> Result<()> {
        self.add_all(gpu, name, &[image])
    }

    /// Adds the `-rdc` units of a host object file, or all those of a static library.
    ///
    /// libcudadevrt adds nothing, because the device supplies its functions.
    pub fn add_host_file(&mut self, gpu: &Gpu, name: &str, file: &[u8]) -> Result<()> {
        let found = warplift_fatbin::find(file)
            .map_err(|error| CodeError::InvalidImage(format!("{name}: {error}")))?;
        let own = found.relocatable.iter().filter(|fatbin| !fatbin.is_device_runtime());
        self.add_all(gpu, name, &own.map(|fatbin| fatbin.bytes()).collect::<Vec<_>>())
    }

    fn add_all(&mut self, gpu: &Gpu, name: &str, images: &[&[u8]]) -> Result<()> {
        let mut added = Linker::default();
        for image in images {
            let text = text_of(gpu, name, image)?;
            for (name, text) in units_of(name, &text) {
                added.units.push(checked(gpu, &name, text)?);
                let name = name.replace(char::is_control, " ");
                added.image.extend([HEADING, name.as_bytes(), b"\n", text, b"\n"].concat());
            }
        }
        self.units.extend(added.units);
        self.image.extend(added.image);
        Ok(())
    }

    /// The image, which holds all that it needs and ends in a NUL.
    pub fn finish(&self) -> Result<Vec<u8>> {
        check_complete(&*Code::link("the linked code", &self.units)?.program)
            .map_err(CodeError::Link)?;
        Ok([&self.image[..], &[0]].concat())
    }
}

/// The name and the text of each unit of an image. Plain PTX is one unit, called `name`.
pub(super) fn units_of<'a>(
    name: &'a str,
    text: &'a [u8],
) -> impl Iterator<Item = (Cow<'a, str>, &'a [u8])> {
    let mut rest = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    let mut plain = (!rest.starts_with(HEADING)).then(|| (name.into(), std::mem::take(&mut rest)));
    std::iter::from_fn(move || {
        plain.take().or_else(|| {
            let headed = rest.strip_prefix(HEADING)?;
            let (name, text) = headed.split_at(memchr::memchr(b'\n', headed).unwrap_or(0));
            let unit;
            (unit, rest) = text.split_at(memchr::memmem::find(text, HEADING).unwrap_or(text.len()));
            Some((String::from_utf8_lossy(name), unit.strip_prefix(b"\n").unwrap_or(unit)))
        })
    })
}

/// Names what the program uses, and neither it nor a GPU's driver defines.
pub(super) fn check_complete(program: &dyn Program) -> Result<(), String> {
    let names = undefined_names(program).into_iter().filter(|name| !is_the_drivers(name));
    let names: Vec<String> = names.map(|name| format!("`{name}`")).collect();
    match names.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "{} uses {}, which nothing defines",
            program.module().name,
            names.join(", ")
        )),
    }
}

/// If warplift lacks one of these, only the kernels that call it fail.
fn is_the_drivers(name: &str) -> bool {
    matches!(name, "vprintf" | "malloc" | "free")
        || name.starts_with("__")
        || name.starts_with("cuda")
}
