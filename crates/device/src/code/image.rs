//! Finding the PTX in an image, and checking that the device could run it.

use std::borrow::Cow;
use std::sync::Arc;

use warplift_fatbin::Fatbin;
use warplift_gpu::Gpu;
use warplift_ir::{Program, Target};
use warplift_ptx_grammar::Ptx;

use super::link::{Linked, Unit, unresolved};
use crate::{CodeError, Result};

/// PTX of a later major version may mean something else by the same text.
const LATEST_PTX_MAJOR: u32 = 9;

/// Architectures, each with the PTX version that introduced it.
const FIRST_PTX_OF_TARGET: [(u32, (u32, u32)); 7] = [
    (50, (4, 0)),
    (60, (5, 0)),
    (70, (6, 0)),
    (75, (6, 3)),
    (80, (7, 0)),
    (86, (7, 1)),
    (89, (7, 8)),
];

/// The image that a link gives is the text of its units, with this between them.
const UNIT_SEPARATOR: &[u8] = b"\x0c// The next unit of a link by warplift.\n";

/// The PTX of one module.
#[derive(Clone)]
pub struct Code(pub(super) Arc<dyn Program>);

impl Code {
    /// Reads a fat binary, PTX text or the image of a [`Linker`]. Messages call it `name`.
    ///
    /// Text is checked in full, as the driver does. A fat binary's functions are parsed only when
    /// they are used: a compiler wrote them, and there may be thousands.
    pub fn read(gpu: &Gpu, name: &str, image: &[u8]) -> Result<Code> {
        let text = match text_of(gpu, name, image)? {
            Cow::Owned(unpacked) => return Ok(Code(Arc::new(parse(gpu, name, &unpacked)?))),
            Cow::Borrowed(text) => text,
        };
        let units = split_units(text).map(|text| checked_unit(gpu, name, text));
        let code = Code::link(name, &units.collect::<Result<Vec<_>>>()?)?;
        match unresolved(&*code.0) {
            Some(symbol) => Err(CodeError::InvalidModule(undefined(name, symbol)).into()),
            None => Ok(code),
        }
    }

    /// Reads and links the fat binaries that nvcc made for one program or library.
    pub fn read_units(gpu: &Gpu, name: &str, images: &[&[u8]]) -> Result<Code> {
        let read = |image| {
            let text = text_of(gpu, name, image)?;
            Ok(unit(parse(gpu, name, &text)?, &text))
        };
        match images {
            [image] => Code::read(gpu, name, image),
            _ => Code::link(name, &images.iter().copied().map(read).collect::<Result<Vec<_>>>()?),
        }
    }

    /// Its declarations and bodies.
    pub fn into_program(self) -> Arc<dyn Program> {
        self.0
    }

    fn link(name: &str, units: &[Unit]) -> Result<Code> {
        Ok(match units {
            [only] => Code(only.program.clone()),
            _ => Code(Arc::new(Linked::new(name, units)?)),
        })
    }
}

/// Joins pieces of PTX that refer to each other into one image.
#[derive(Default)]
pub struct Linker {
    units: Vec<Unit>,
    texts: Vec<Vec<u8>>,
}

impl Linker {
    /// Checks and adds a fat binary or PTX text. A refusal leaves the link as it was.
    pub fn add(&mut self, gpu: &Gpu, name: &str, image: &[u8]) -> Result<()> {
        let text = text_of(gpu, name, image)?;
        let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
        self.units.push(checked_unit(gpu, name, text)?);
        self.texts.push([text, b"\n"].concat());
        Ok(())
    }

    /// The image, which holds all that it needs and ends in a NUL.
    pub fn finish(&self) -> Result<Vec<u8>> {
        const NAME: &str = "the linked code";
        if let Some(symbol) = unresolved(&Linked::new(NAME, &self.units)?) {
            return Err(CodeError::Link(undefined(NAME, symbol)).into());
        }
        Ok([self.texts.join(UNIT_SEPARATOR), vec![0]].concat())
    }
}

fn undefined(name: &str, symbol: &str) -> String {
    format!("{name} uses `{symbol}`, which nothing defines")
}

fn split_units(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memmem::find(text, UNIT_SEPARATOR).unwrap_or(text.len());
        let (unit, rest) = text.split_at(end);
        text = rest.get(UNIT_SEPARATOR.len()..).unwrap_or_default();
        (!unit.is_empty()).then_some(unit)
    })
}

fn unit(ptx: Ptx, text: &[u8]) -> Unit {
    Unit { program: Arc::new(ptx), lines: memchr::memchr_iter(b'\n', text).count() as u32 + 1 }
}

fn checked_unit(gpu: &Gpu, name: &str, text: &[u8]) -> Result<Unit> {
    let ptx = parse(gpu, name, text)?;
    ptx.validate()?;
    Ok(unit(ptx, text))
}

/// The PTX that is unpacked from a fat binary, or the image itself if it is text.
fn text_of<'a>(gpu: &Gpu, name: &str, image: &'a [u8]) -> Result<Cow<'a, [u8]>, CodeError> {
    use warplift_fatbin::Error::{NoPtx, NotFatbin};
    match Fatbin::parse(image).and_then(|fatbin| fatbin.ptx_for(gpu.architecture())) {
        Ok(text) => Ok(text.into()),
        Err(NotFatbin) if image.starts_with(b"\x7fELF") => Err(CodeError::NoPtx(format!(
            "{name} is a cubin, and warplift runs only PTX; build it with -ptx, not -cubin"
        ))),
        Err(NotFatbin) if memchr::memmem::find(image, b".version").is_some() => Ok(image.into()),
        Err(NotFatbin) => {
            Err(CodeError::InvalidImage(format!("{name} is neither PTX nor a fat binary")))
        }
        Err(error @ NoPtx { .. }) => {
            let suits = |other| Fatbin::parse(image).and_then(|it| it.check_has_ptx_for(other));
            let advice = Gpu::advice(|other| suits(other).is_ok());
            Err(CodeError::NoPtx(format!("{name}: {error}{advice}")))
        }
        Err(error) => Err(CodeError::InvalidImage(format!("{name}: {error}"))),
    }
}

fn parse(gpu: &Gpu, name: &str, text: &[u8]) -> Result<Ptx> {
    let ptx = Ptx::parse(name, text)?;
    let (major, minor) = ptx.module().version;
    if major > LATEST_PTX_MAJOR {
        Err(CodeError::NewerPtx(format!(
            "{name} is PTX {major}.{minor}, and warplift reads up to {LATEST_PTX_MAJOR}.x"
        )))?;
    }
    let Target { architecture, suffix } = ptx.module().target;
    let introduction = FIRST_PTX_OF_TARGET.iter().rfind(|&&(since, _)| since <= architecture);
    if let Some((_, first)) = introduction.filter(|(_, first)| (major, minor) < *first) {
        Err(CodeError::InvalidModule(format!(
            "{name} is PTX {major}.{minor}, and its target needs at least `.version {}.{}`",
            first.0, first.1
        )))?;
    }
    let device = gpu.architecture();
    let runs_on = |device: u32| match suffix {
        None => architecture <= device,
        Some('f') => architecture <= device && architecture / 10 == device / 10,
        Some(_) => architecture == device,
    };
    if !runs_on(device) {
        let advice = Gpu::advice(runs_on);
        let suffix = suffix.map(String::from).unwrap_or_default();
        Err(CodeError::InvalidModule(format!(
            "{name} is for sm_{architecture}{suffix}, and the device is sm_{device}; \
             rebuild with -arch=sm_{device}{advice}"
        )))?;
    }
    Ok(ptx)
}
