//! `warplift inspect`: the kernels in a file, and whether each can run.

mod report;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use warplift_device::Code;
use warplift_fatbin::{self as fatbin, Fatbin, MappedFile};
use warplift_gpu::Gpu;
use warplift_ir::{Diagnostic, FunctionId, Program};
use warplift_lower::{Image, Kernel};
use warplift_ptx_grammar::Ptx;

use self::report::Report;

/// The block that a kernel is compiled for when it states no bounds.
const USUAL_BLOCK: [u32; 3] = [256, 1, 1];

/// How far each kernel is taken.
#[derive(Clone, Copy)]
pub enum Depth {
    Parse,
    Compile,
}

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

pub fn run(path: &Path, depth: Depth, format: Format) -> Result<ExitCode> {
    let name = path.display().to_string();
    let file = MappedFile::open(path).with_context(|| format!("cannot read {name}"))?;
    let mut inspector =
        Inspector { report: Report::new(&name), name: &name, gpu: Gpu::h100(), depth };
    if path.extension().is_some_and(|extension| extension == "ptx") {
        inspector.add_text(&file);
    } else {
        inspector.add_binary(&file);
    }

    let report = inspector.report;
    match format {
        Format::Text => report.write_text(&mut io::stdout().lock())?,
        Format::Json => report.write_json(&mut io::stdout().lock())?,
    }
    Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Inspector<'a> {
    name: &'a str,
    gpu: Gpu,
    depth: Depth,
    report: Report,
}

impl Inspector<'_> {
    /// Text is loaded as a whole, so one invalid function fails all of it.
    fn add_text(&mut self, text: &[u8]) {
        match Code::read(&self.gpu, self.name, text) {
            Ok(_) => self.add_module(text),
            Err(error) => self.report.add_problem(&error),
        }
    }

    fn add_binary(&mut self, file: &[u8]) {
        let units = match fatbin::find(file) {
            Ok(units) => units,
            Err(error) => return self.report.add_problem(&error),
        };
        let to_link: Vec<_> = units.relocatable.iter().map(Fatbin::bytes).collect();
        if to_link.len() > 1
            && let Err(error) = Code::read_units(&self.gpu, self.name, &to_link)
        {
            self.report.add_problem(&error);
        }
        if fatbin::has_stripped_runtime(file) {
            self.report.add_problem(
                &"its static CUDA runtime is stripped, so warplift cannot take it over; link with \
                  `-cudart shared`, or keep the symbols (no `-s`; `strip -g` is fine)",
            );
        }
        let mut without_ptx = Vec::new();
        for fatbin in units.whole.iter().chain(&units.relocatable) {
            match fatbin.ptx_for(self.gpu.architecture()) {
                Ok(text) => self.add_module(&text),
                Err(error @ fatbin::Error::NoPtx { .. }) => without_ptx.push((fatbin, error)),
                Err(error) => self.report.add_problem(&error),
            }
        }
        self.add_machine_code(&without_ptx);
    }

    /// nvcc's link step adds a unit with no PTX to every program. It is empty or, with `-rdc`,
    /// repeats the other units' kernels, so only kernels that are found nowhere else count.
    fn add_machine_code(&mut self, units: &[(&Fatbin, fatbin::Error)]) {
        let mut seen: BTreeSet<String> = self.report.kernel_names().map(str::to_owned).collect();
        for (fatbin, reason) in units {
            match fatbin.machine_code_kernels() {
                Ok(names) => {
                    for name in names.into_iter().filter(|name| seen.insert(name.clone())) {
                        self.report.add_kernel(&name, Some(reason.to_string()));
                    }
                }
                Err(error) => self.report.add_problem(&error),
            }
        }
        if seen.is_empty()
            && let Some((_, reason)) = units.last()
        {
            self.report.add_problem(reason);
        }
    }

    fn add_module(&mut self, text: &[u8]) {
        let program = match Ptx::parse(self.name, text) {
            Ok(ptx) => Arc::new(ptx),
            Err(diagnostic) => return self.report.add_problem(&diagnostic),
        };
        // Nothing is run, so the variables need no memory.
        let addresses = vec![0; program.module().globals.len()];
        let image = Arc::new(Image { program: program.clone(), addresses, constant_bank: 0..0 });
        for (id, function) in program.module().kernels() {
            let problem = self.check(&image, id).err().map(|diagnostic| diagnostic.to_string());
            self.report.add_kernel(&function.name, problem);
        }
    }

    fn check(&self, image: &Arc<Image>, id: FunctionId) -> Result<(), Diagnostic> {
        let kernel = Kernel::new(Arc::clone(image), id)?;
        let bounds = kernel.function().bounds;
        match self.depth {
            Depth::Parse => Ok(()),
            Depth::Compile => kernel
                .compile(bounds.required_threads.or(bounds.max_threads).unwrap_or(USUAL_BLOCK)),
        }
    }
}
