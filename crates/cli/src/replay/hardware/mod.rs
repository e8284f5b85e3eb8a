//! `warplift replay --hardware`: saved launches on a real GPU.
//!
//! Buffers are mapped at their saved addresses, so pointers to them hold. The driver alone places
//! a module's variables and functions: the first are copied there and back around the launch, and
//! pointers to both are rewritten.

mod driver;

use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::ops::Range;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use warplift_capture::{
    Fault, Feature, Launch, Module, Pages, Refusal, Relocation, Request, Survey, Target,
};
use warplift_device::{Code, MAPPING_GRANULE_BYTES};
use warplift_gpu::Gpu;
use warplift_ir::{FunctionId, Program};
use warplift_lower::function_address;

use self::driver::Driver;
use crate::driver::Handle;

/// Addresses are reserved in units of this. The driver serves a small reservation from room that
/// it has already, whatever address is asked for.
const RESERVATION_BYTES: u64 = 64 << 30;

/// What only warplift can restore, since the driver keeps its own form of it private.
const PRIVATE_TO_THE_DRIVER: [(Feature, &str); 4] = [
    (Feature::Texture, "textures or surfaces"),
    (Feature::TensorMap, "tensor maps"),
    (Feature::Heap, "malloc or free"),
    (Feature::DeviceRuntime, "the device runtime"),
];

struct Hardware {
    driver: Driver,
    /// The GPU that was imitated, for which the PTX is valid.
    imitated: Gpu,
    modules: HashMap<Module, Rc<Loaded>>,
    current: Option<Rc<Loaded>>,
    /// Where each reservation starts.
    reserved: HashSet<u64>,
    mapped: Vec<Range<u64>>,
    has_faulted: bool,
}

struct Loaded {
    handle: Handle,
    program: Arc<dyn Program>,
    /// The saved addresses of each variable, and where the driver has it.
    variables: Vec<(Range<u64>, u64)>,
    relocation: Relocation,
}

pub(super) fn replay(request: &Request, imitated: Gpu) -> Result<ExitCode> {
    let driver = Driver::open().context("--hardware needs a real GPU")?;
    eprintln!("warplift: replaying on {}", driver.name()?);
    let (modules, current, reserved, mapped, has_faulted) = Default::default();
    let mut hardware =
        Hardware { driver, imitated, modules, current, reserved, mapped, has_faulted };
    Ok(warplift_capture::replay(request, &mut hardware)?.status().into())
}

/// The variable that we add to a unit, to learn the address of one of its functions.
fn pointer_name(function: FunctionId) -> String {
    format!("warplift_pointer_to_{}", function.0)
}

fn check_is_restorable(program: &dyn Program, launch: &Launch) -> Result<()> {
    launch.check_variables(program.module()).map_err(anyhow::Error::msg)?;
    let survey = Survey::of_kernel(program, &launch.kernel);
    for (feature, name) in PRIVATE_TO_THE_DRIVER {
        ensure!(!survey.has(feature), "it uses {name}, which only a replay on warplift restores");
    }
    Ok(())
}

impl Hardware {
    fn current(&self) -> &Loaded {
        self.current.as_ref().expect("a launch has been prepared")
    }

    fn load(&self, launch: &Launch, pages: &Pages) -> Result<Loaded> {
        let (saved, mut texts) = (&launch.module, launch.module.texts(pages)?);
        let program = Code::of_saved(&self.imitated, saved, &texts)?.into_program();
        check_is_restorable(&*program, launch)?;
        let pointed_to = Survey::pointer_targets(&*program);
        for &id in &pointed_to {
            let (function, pointer) = (&program.module().functions[id.index()], pointer_name(id));
            let line = format!("\n.visible .global .u64 {pointer} = {};\n", function.name);
            let unit = texts.get_mut(function.location.unit as usize);
            unit.context("it points to a function of the device runtime")?.extend(line.as_bytes());
        }
        let units = texts.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let handle = self.driver.load(&units)?;

        let (mut variables, mut relocation) = (Vec::new(), Relocation::default());
        for (name, range) in saved.places(program.module()).filter(|(_, it)| !it.is_empty()) {
            if let Some(address) = self.driver.variable(handle, name)? {
                relocation.add(range.clone(), address);
                variables.push((range, address));
            }
        }
        for id in pointed_to {
            let (pointer, mut address) = (self.driver.variable(handle, &pointer_name(id))?, [0; 8]);
            self.driver.read(pointer.context("the driver dropped a variable")?, &mut address)?;
            let saved = function_address(&saved.constants, id);
            relocation.add(saved..saved, u64::from_le_bytes(address));
        }
        Ok(Loaded { handle, program, variables, relocation })
    }

    fn map(&mut self, wanted: Vec<Range<u64>>) -> Result<()> {
        for pages in self.mapped.extract_if(.., |pages| !wanted.contains(pages)) {
            self.driver.unmap(&pages)?;
        }
        for pages in wanted {
            let first = pages.start / RESERVATION_BYTES * RESERVATION_BYTES;
            for start in (first..pages.end).step_by(RESERVATION_BYTES as usize) {
                if !self.reserved.contains(&start) {
                    self.driver.reserve(start, RESERVATION_BYTES)?;
                    self.reserved.insert(start);
                }
            }
            if !self.mapped.contains(&pages) {
                self.driver.map(&pages)?;
                self.mapped.push(pages);
            }
        }
        Ok(())
    }
}

impl Target for Hardware {
    fn prepare(&mut self, launch: &Launch, pages: &Pages) -> Result<(), Refusal> {
        if self.has_faulted {
            Err("a fault has left the GPU unusable for this process; see --launches")?;
        }
        let loaded = match self.modules.get(&launch.module) {
            Some(loaded) => {
                check_is_restorable(&*loaded.program, launch).map(|()| loaded.clone())?
            }
            None => Rc::new(self.load(launch, pages)?),
        };
        self.modules.insert(launch.module.clone(), loaded.clone());
        self.current = Some(loaded);
        Ok(self.map(launch.runs_of_pages(MAPPING_GRANULE_BYTES))?)
    }

    fn program(&self) -> &dyn Program {
        &*self.current().program
    }

    fn relocation(&self) -> Option<&Relocation> {
        Some(&self.current().relocation).filter(|it| !it.is_empty())
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Refusal> {
        Ok(self.driver.read(address, bytes)?)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        Ok(self.driver.write(address, bytes)?)
    }

    fn run(&mut self, launch: &Launch) -> Result<Option<Fault>, Refusal> {
        let Loaded { handle, program, variables, relocation } = self.current();
        for (saved, address) in variables {
            self.driver.copy(*address, saved.start, saved.end - saved.start)?;
        }
        let mut parameters = launch.parameter_bytes.clone();
        relocation.apply(&mut parameters);
        let kernel = program.module().kernels().find(|(_, it)| it.name == launch.kernel);
        let (_, kernel) = kernel.ok_or("its PTX has no such kernel")?;
        self.driver.launch(*handle, kernel, launch, &parameters)?;
        if let Err(fault) = self.driver.synchronize() {
            self.has_faulted = true;
            return Ok(Some(Fault { kind: None, message: fault.to_string() }));
        }
        for (saved, address) in variables {
            self.driver.copy(saved.start, *address, saved.end - saved.start)?;
        }
        Ok(None)
    }
}
