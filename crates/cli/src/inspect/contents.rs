//! The modules in a file, and the names of their kernels.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use warplift_device::Code;
use warplift_fatbin::{self as fatbin, Fatbin};
use warplift_gpu::Gpu;
use warplift_ir::{FunctionId, Program};
use warplift_lower::Image;

/// What is loaded at once: PTX text, a fat binary, or the fat binaries that `-rdc` links.
type Module<'a> = Vec<&'a [u8]>;

pub(super) struct Contents<'a> {
    /// In the file's order, so those of one module are together.
    pub kernels: Vec<Listed>,
    /// What is wrong with the file, or with a whole module in it.
    pub problems: Vec<String>,
    modules: Vec<Module<'a>>,
    gpu: &'a Gpu,
    name: &'a str,
}

pub(super) struct Listed {
    pub name: String,
    pub origin: Origin,
}

pub(super) enum Origin {
    Ptx { module: usize, id: FunctionId },
    MachineCode { reason: String },
}

impl Listed {
    pub fn module(&self) -> Option<usize> {
        match self.origin {
            Origin::Ptx { module, .. } => Some(module),
            Origin::MachineCode { .. } => None,
        }
    }

    /// The name as C++ writes it.
    pub fn demangled(&self) -> String {
        warplift_stats::demangle(&self.name)
    }
}

impl<'a> Contents<'a> {
    pub fn of_text(gpu: &'a Gpu, name: &'a str, text: &'a [u8]) -> Self {
        Self::of_modules(gpu, name, vec![vec![text]])
    }

    pub fn of_binary(gpu: &'a Gpu, name: &'a str, file: &'a [u8]) -> Self {
        let units = match fatbin::find(file) {
            Ok(units) => units,
            Err(error) => {
                return Self { problems: vec![error.to_string()], ..Self::empty(gpu, name) };
            }
        };
        let (mut modules, mut to_link, mut without_ptx) = (Vec::new(), Vec::new(), Vec::new());
        let (runtime, own): (Vec<_>, Vec<_>) =
            units.relocatable.iter().partition(|unit| unit.is_device_runtime());
        for (position, unit) in units.whole.iter().chain(own).enumerate() {
            match unit.check_has_ptx_for(gpu.architecture()) {
                Ok(()) if position < units.whole.len() => modules.push(vec![unit.bytes()]),
                Ok(()) => to_link.push(unit.bytes()),
                Err(reason) => without_ptx.push((unit, explain(unit, &reason))),
            }
        }
        modules.extend(Some(to_link).filter(|units| !units.is_empty()));

        let mut contents = Self::of_modules(gpu, name, modules);
        if fatbin::has_stripped_runtime(file) {
            contents.problems.push(String::from(
                "its static CUDA runtime is stripped, so warplift cannot take it over; link with \
                 `-cudart shared`, or keep the symbols (no `-s`; `strip -g` is fine)",
            ));
        }
        let supplied =
            runtime.iter().flat_map(|unit| unit.machine_code_kernels().unwrap_or_default());
        contents.add_machine_code(&without_ptx, supplied.collect());
        contents
    }

    /// A module as the compiler takes it. Nothing is run, so its variables need no memory.
    pub fn image(&self, module: usize) -> warplift_device::Result<Arc<Image>> {
        let program = self.load(&self.modules[module])?;
        let addresses = vec![0; program.module().globals.len()];
        Ok(Arc::new(Image { program, addresses, constant_bank: 0..0 }))
    }

    fn empty(gpu: &'a Gpu, name: &'a str) -> Self {
        Self { kernels: Vec::new(), problems: Vec::new(), modules: Vec::new(), gpu, name }
    }

    fn of_modules(gpu: &'a Gpu, name: &'a str, modules: Vec<Module<'a>>) -> Self {
        let mut contents = Self::empty(gpu, name);
        let list = |(module, units): (usize, &Module)| -> warplift_device::Result<Vec<Listed>> {
            let program = contents.load(units)?;
            let listed = program.module().kernels().map(|(id, function)| Listed {
                name: function.name.clone(),
                origin: Origin::Ptx { module, id },
            });
            Ok(listed.collect())
        };
        for listed in modules.par_iter().enumerate().map(list).collect::<Vec<_>>() {
            match listed {
                Ok(kernels) => contents.kernels.extend(kernels),
                Err(error) => contents.problems.push(error.to_string()),
            }
        }
        Self { modules, ..contents }
    }

    fn load(&self, units: &Module) -> warplift_device::Result<Arc<dyn Program>> {
        Code::read_units(self.gpu, self.name, units).map(Code::into_program)
    }

    /// nvcc's link step adds a unit with no PTX to every program. It is empty or, with `-rdc`,
    /// repeats the other units' kernels, so only kernels that are found nowhere else count.
    /// Those of libcudadevrt, which warplift replaces, are `seen` already.
    fn add_machine_code(&mut self, units: &[(&Fatbin, String)], mut seen: BTreeSet<String>) {
        seen.extend(self.kernels.iter().map(|it| it.name.clone()));
        for (fatbin, reason) in units {
            match fatbin.machine_code_kernels() {
                Ok(names) => {
                    let new = names.into_iter().filter(|name| seen.insert(name.clone()));
                    let origin = || Origin::MachineCode { reason: reason.clone() };
                    self.kernels.extend(new.map(|name| Listed { name, origin: origin() }));
                }
                Err(error) => self.problems.push(error.to_string()),
            }
        }
        if seen.is_empty()
            && let Some((_, reason)) = units.last()
        {
            self.problems.push(reason.clone());
        }
    }
}

/// Adds, to why a unit cannot run, the GPU on which it can.
fn explain(unit: &Fatbin, reason: &fatbin::Error) -> String {
    let advice = Gpu::advice(|architecture| unit.check_has_ptx_for(architecture).is_ok());
    format!("{reason}{advice}")
}
