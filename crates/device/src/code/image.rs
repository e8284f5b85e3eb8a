//! Finding the PTX in an image, and checking that the device could run it.

use std::borrow::Cow;
use std::sync::Arc;

use warplift_capture as saved;
use warplift_fatbin::{Fatbin, RegisterCounts, registers_in_cubin};
use warplift_gpu::Gpu;
use warplift_ir::{Linked, Program, Target};
use warplift_ptx_grammar::Ptx;

use super::linker;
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

/// The functions of libcudadevrt that must wait, and so are PTX and not calls of the device.
const GRID_BARRIER: &str = include_str!("grid_barrier.ptx");

/// The PTX of one module.
#[derive(Clone)]
pub struct Code {
    pub(super) program: Arc<dyn Program>,
    /// What the program is made of, without what warplift adds.
    pub(crate) units: Arc<[Arc<Ptx>]>,
    pub(crate) registers: Arc<RegisterCounts>,
}

impl Code {
    /// Reads the module of a saved launch.
    pub fn of_saved(gpu: &Gpu, module: &saved::Module, texts: &[Vec<u8>]) -> Result<Code> {
        let units = module.units.iter().zip(texts);
        let units = units.map(|(unit, text)| parse(gpu, &unit.name, text).map(Arc::new));
        let code = Code::link(&module.name, &units.collect::<Result<Vec<_>>>()?)?;
        let counts = module.registers.clone().into_iter();
        let registers = counts.filter(|_| module.architecture == gpu.architecture()).collect();
        Ok(Code { registers: Arc::new(registers), ..code })
    }

    /// Takes its kernels' register counts from the machine code that `image` has for `gpu`.
    pub fn with_registers_from(self, gpu: &Gpu, image: &[u8]) -> Code {
        let counts = match Fatbin::parse(image) {
            Ok(fatbin) => fatbin.registers_for(gpu.architecture()),
            Err(_) => registers_in_cubin(image),
        };
        Code { registers: Arc::new(counts.unwrap_or_default()), ..self }
    }

    /// Reads a fat binary, PTX text or the image of a link. Messages call it `name`.
    ///
    /// Text is checked in full, as the driver does. A fat binary's functions are parsed only when
    /// they are used: a compiler wrote them, and there may be thousands.
    pub fn read(gpu: &Gpu, name: &str, image: &[u8]) -> Result<Code> {
        let text = match text_of(gpu, name, image)? {
            Cow::Owned(unpacked) => {
                let code = Code::link(name, &[Arc::new(parse(gpu, name, &unpacked)?)])?;
                return Ok(code.with_registers_from(gpu, image));
            }
            Cow::Borrowed(text) => text,
        };
        let units = linker::units_of(name, text).map(|(name, text)| checked(gpu, &name, text));
        let code = Code::link(name, &units.collect::<Result<Vec<_>>>()?)?;
        linker::check_complete(&*code.program).map_err(CodeError::InvalidModule)?;
        Ok(code)
    }

    /// Reads and links the fat binaries that nvcc made for one program or library.
    ///
    /// libcudadevrt is left out, because the device supplies its functions.
    pub fn read_units(gpu: &Gpu, name: &str, images: &[&[u8]]) -> Result<Code> {
        if let [image] = images {
            return Code::read(gpu, name, image);
        }
        let is_own = |image: &&&[u8]| !Fatbin::parse(image).is_ok_and(|it| it.is_device_runtime());
        let images: Vec<_> = images.iter().filter(is_own).collect();
        let read = |(image, number): (&&&[u8], u32)| -> Result<Arc<Ptx>> {
            let name =
                if images.len() == 1 { name.into() } else { format!("{name} (unit {number})") };
            Ok(Arc::new(parse(gpu, &name, &text_of(gpu, &name, image)?)?))
        };
        Code::link(name, &images.iter().zip(1..).map(read).collect::<Result<Vec<_>>>()?)
    }

    /// Its declarations and bodies.
    pub fn into_program(self) -> Arc<dyn Program> {
        self.program
    }

    pub(super) fn link(name: &str, units: &[Arc<Ptx>]) -> Result<Code> {
        let mut all: Vec<Arc<dyn Program>> = units.iter().map(|unit| unit.clone() as _).collect();
        let mut functions = units.iter().flat_map(|unit| &unit.module().functions);
        if functions.any(|it| !it.is_defined && it.name.starts_with("cudaCG")) {
            all.push(Arc::new(Ptx::parse("<grid barrier>", GRID_BARRIER.as_bytes())?));
        }
        let link = || Linked::new(name, &all).map_err(|error| CodeError::Link(error.to_string()));
        let program = match &all[..] {
            [only] => only.clone(),
            _ => Arc::new(link()?),
        };
        Ok(Code { program, units: units.into(), registers: Arc::default() })
    }
}

/// Parses text, with all its bodies.
pub(super) fn checked(gpu: &Gpu, name: &str, text: &[u8]) -> Result<Arc<Ptx>> {
    let ptx = parse(gpu, name, text)?;
    ptx.validate()?;
    Ok(Arc::new(ptx))
}

/// The PTX that is unpacked from a fat binary or a cubin, or the image itself if it is text.
pub(super) fn text_of<'a>(
    gpu: &Gpu,
    name: &str,
    image: &'a [u8],
) -> Result<Cow<'a, [u8]>, CodeError> {
    use warplift_fatbin::Error::{NoPtx, NotFatbin};
    match Fatbin::parse(image).and_then(|fatbin| fatbin.ptx_for(gpu.architecture())) {
        Ok(text) => Ok(text.into()),
        Err(NotFatbin) if image.starts_with(b"\x7fELF") => {
            warplift_fatbin::ptx_in_cubin(image).map(Cow::Owned).ok_or(CodeError::NoPtx(format!(
                "{name} is a cubin, and warplift runs only PTX; build it with -ptx, not -cubin, \
                 or keep its PTX in it with -lineinfo"
            )))
        }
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
