//! Finding the PTX in an image, and checking that the device could run it.

use std::sync::Arc;

use warplift_fatbin::Fatbin;
use warplift_gpu::Gpu;
use warplift_ir::{Program, Target};
use warplift_ptx_grammar::Ptx;

use crate::{CodeError, Result};

/// PTX of a later major version may mean something else by the same text.
const LATEST_PTX_MAJOR: u32 = 9;

/// The PTX of one module.
#[derive(Clone)]
pub struct Code(pub(super) Arc<dyn Program>);

impl Code {
    /// Reads a fat binary or PTX text. Messages call it `name`.
    ///
    /// Text is checked in full, as the driver does. A fat binary's functions are parsed only when
    /// they are used: a compiler wrote them, and there may be thousands.
    pub fn read(gpu: &Gpu, name: &str, image: &[u8]) -> Result<Code> {
        use warplift_fatbin::Error::{NoPtx, NotFatbin};
        let ptx = match Fatbin::parse(image).and_then(|fatbin| fatbin.ptx_for(gpu.architecture())) {
            Ok(text) => parse(gpu, name, &text)?,
            Err(NotFatbin) => {
                check_is_text(name, image)?;
                let ptx = parse(gpu, name, image)?;
                ptx.validate()?;
                ptx
            }
            Err(error @ NoPtx { .. }) => Err(CodeError::NoPtx(format!("{name}: {error}")))?,
            Err(error) => Err(CodeError::InvalidImage(format!("{name}: {error}")))?,
        };
        Ok(Code(Arc::new(ptx)))
    }

    /// Reads the units of one program.
    pub fn read_units(gpu: &Gpu, name: &str, images: &[&[u8]]) -> Result<Code> {
        match images {
            [image] => Code::read(gpu, name, image),
            _ => Err(crate::Error::Unsupported(
                "separately compiled device code; build without -rdc",
            )),
        }
    }
}

fn check_is_text(name: &str, image: &[u8]) -> Result<(), CodeError> {
    const DIRECTIVE: &[u8] = b".version";
    if image.starts_with(b"\x7fELF") {
        return Err(CodeError::NoPtx(format!(
            "{name} is a cubin, and warplift runs only PTX; build it with -ptx or -fatbin, not -cubin"
        )));
    }
    if !image.windows(DIRECTIVE.len()).any(|window| window == DIRECTIVE) {
        return Err(CodeError::InvalidImage(format!("{name} is neither PTX nor a fat binary")));
    }
    Ok(())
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
    let device = gpu.architecture();
    let runs_here = match suffix {
        None => architecture <= device,
        Some('f') => architecture <= device && architecture / 10 == device / 10,
        Some(_) => architecture == device,
    };
    if !runs_here {
        let suffix = suffix.map(String::from).unwrap_or_default();
        Err(CodeError::InvalidModule(format!(
            "{name} is for sm_{architecture}{suffix}, and the device is sm_{device}; \
             rebuild with -arch=sm_{device}"
        )))?;
    }
    Ok(ptx)
}
