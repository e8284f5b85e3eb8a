//! Replays saved launches on a process's devices, with everything at its saved address.

use std::ffi::CString;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplift_capture::{self as saved, Fault, Launch, Pages, Refusal, Target};
use warplift_ir::Program;

use super::name_of_own_fault;
use crate::checking::tell;
use crate::memory::Placement;
use crate::runtime::MAX_WAITING;
use crate::{
    Code, Context, Device, Error, Function, KernelLaunch, Library, Limit, Module, Scope, Setting,
    Shape, Stream, Work,
};

/// Where saved launches run. Nothing else may allocate on its devices.
pub struct Stage<'a> {
    devices: &'a [Arc<Device>],
    /// As the latest launch left it.
    scene: Option<Scene>,
}

struct Scene {
    context: Arc<Context>,
    placement: Placement,
    /// Kept so that a kernel is compiled once.
    modules: FxHashMap<saved::Module, Arc<Module>>,
    function: Option<Arc<Function>>,
}

impl<'a> Stage<'a> {
    /// A launch runs on the device of its own ordinal, or else on the first.
    pub fn new(devices: &'a [Arc<Device>]) -> Stage<'a> {
        Stage { devices, scene: None }
    }

    fn scene(&self) -> &Scene {
        self.scene.as_ref().expect("a launch has been prepared")
    }

    fn function(&self) -> &Arc<Function> {
        self.scene().function.as_ref().expect("a launch has been prepared")
    }
}

impl Scene {
    fn on(device: &Arc<Device>) -> Scene {
        let (context, placement) = (Context::new(device), Placement::new(device.memory().clone()));
        Scene { context, placement, modules: FxHashMap::default(), function: None }
    }

    fn load(&mut self, launch: &Launch, pages: &Pages) -> Result<Arc<Function>, Refusal> {
        let (saved, gpu) = (&launch.module, self.context.device().gpu());
        if !self.modules.contains_key(saved) {
            let library = Library::new(Code::of_saved(gpu, saved, &saved.texts(pages)?)?);
            let module = self.context.adopt(Module::of_saved(&library, &self.context, saved)?);
            self.modules.insert(saved.clone(), module);
        }
        let module = &self.modules[saved];
        launch.check_variables(module.library().code(gpu)?.clone().into_program().module())?;
        let function = module.function(&CString::new(&*launch.kernel)?)?;
        function.load()?;
        Ok(function)
    }

    /// What is left in the heap is the program's to free, in some later launch.
    fn forget_heap(&self) {
        let blocks = || self.context.machine.heap_blocks();
        tell(|checker| blocks().into_iter().for_each(|start| checker.forget(start)));
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        self.forget_heap();
    }
}

impl Target for Stage<'_> {
    fn prepare(&mut self, launch: &Launch, pages: &Pages) -> Result<(), Refusal> {
        let device = self.devices.get(usize::from(launch.device)).unwrap_or(&self.devices[0]);
        self.scene
            .take_if(|it| it.context.device().id() != device.id() || it.context.check().is_err());
        let scene = self.scene.get_or_insert_with(|| Scene::on(device));
        scene.forget_heap();
        scene.function = Some(scene.load(launch, pages)?);

        let (context, limits) = (&scene.context, launch.limits);
        scene.placement.replace(launch, context.id())?;
        context.textures().restore(&launch.textures);
        context.restore_heap(limits.heap_bytes, launch.heap.as_ref());
        context.set_limit(Limit::Stack, limits.stack_bytes)?;
        Ok(context.set_limit(Limit::PendingLaunches, limits.pending_launches.min(MAX_WAITING))?)
    }

    fn program(&self) -> &dyn Program {
        &*self.function().kernel().expect("it was loaded").image().program
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Refusal> {
        Ok(self.scene().context.device().memory().map().read(address, bytes).ok_or(NOT_PLACED)?)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        Ok(self.scene().context.device().memory().map().write(address, bytes).ok_or(NOT_PLACED)?)
    }

    fn run(&mut self, launch: &Launch) -> Result<Option<Fault>, Refusal> {
        let (context, function) = (&self.scene().context, self.function());
        let gpu = context.device().gpu();
        let Launch { grid, block, cluster, dynamic_shared_bytes, is_cooperative, .. } = *launch;
        let set = |setting, value| function.set(gpu, Scope::Function, setting, value);
        set(Setting::SharedCarveout, launch.shared_carveout)?;
        set(Setting::LargeClusters, 1)?;
        if dynamic_shared_bytes > function.max_dynamic_shared_bytes(gpu)? {
            set(Setting::MaxDynamicSharedBytes, dynamic_shared_bytes.cast_signed())
                .map_err(|_| format!("{} has too little shared memory", gpu.label()))?;
        }
        let shape = Shape::new(grid, block, dynamic_shared_bytes.into());
        let shape = Shape { cluster, is_cooperative, ..shape };
        context.device().on_timeline(|timeline, _| timeline.renumber(launch.number));
        let launch =
            KernelLaunch::new(gpu, function.clone(), shape, launch.parameter_bytes.clone());
        Stream::legacy(context.clone()).submit(Work::Kernel(launch?))?;
        match context.synchronize() {
            Ok(()) => Ok(None),
            Err(Error::Fault(fault)) if let Some(kind) = name_of_own_fault(fault.kind) => {
                Ok(Some(Fault { kind: Some(kind), message: fault.message }))
            }
            Err(error) => Err(error.into()),
        }
    }
}

const NOT_PLACED: &str = "a buffer is not in place";
