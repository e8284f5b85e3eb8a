//! Saves one launch: its memory just before its first block starts, and just after its last ends.

use std::collections::hash_map::Entry;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use warplift_capture::{
    Buffer, BufferKind, Digest, Ending, Feature, Heap, Launch, Limits, Module, Survey,
    TextureObject, Unit,
};
use warplift_check::Moment;
use warplift_ir::Program;

use super::name_of_own_fault;
use super::recorder::{Recorder, Store};
use crate::exec::{Progress, Worker};
use crate::scheduler::{Job, Scheduler};
use crate::{
    Allocation, Context, Holder, KernelFault, KernelLaunch, Limit, MemoryKind, Scope, Setting,
    params,
};

/// A launch that was chosen.
pub(super) struct Take {
    recorder: &'static Recorder,
    number: u64,
    launch: KernelLaunch,
    context: Arc<Context>,
    /// As of when it was queued: by the time it runs, the host may have queued their end.
    allocations: Vec<Allocation>,
    textures: Vec<TextureObject>,
    /// `None` if it could not be written.
    start: OnceLock<Option<Start>>,
    has_host_gone_on: AtomicBool,
    is_in_journal: AtomicBool,
}

/// How things stood when a launch started.
struct Start {
    buffers: Vec<Buffer>,
    heap: Option<Heap>,
    starts_if_alone: Option<u64>,
}

struct TakenJob {
    job: Arc<dyn Job>,
    take: Arc<Take>,
}

impl Take {
    pub fn new(
        recorder: &'static Recorder,
        number: u64,
        launch: KernelLaunch,
        context: Arc<Context>,
    ) -> Take {
        let (allocations, textures) =
            (context.device().memory().reachable(), context.textures().save());
        let (start, has_host_gone_on, is_in_journal) = Default::default();
        Take {
            recorder,
            number,
            launch,
            context,
            allocations,
            textures,
            start,
            has_host_gone_on,
            is_in_journal,
        }
    }

    pub fn around(self: &Arc<Self>, job: Arc<dyn Job>) -> Arc<dyn Job> {
        Arc::new(TakenJob { job, take: self.clone() })
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.context.device().scheduler
    }

    pub fn note_host_going_on(&self) {
        self.has_host_gone_on.store(true, SeqCst);
    }

    fn kernel_name(&self) -> &str {
        &self.launch.function().declaration().name
    }

    fn store_memory(&self, store: &Store, range: Range<u64>) -> io::Result<Digest> {
        let map = self.context.device().memory().map();
        store.pages.lock().put_with(range.end - range.start, &mut |offset, page| {
            // Memory that has been freed meanwhile is none that the launch may use.
            map.read(range.start + offset, page).unwrap_or_else(|| page.fill(0));
        })
    }

    fn save_start(&self, store: &Store) -> io::Result<Start> {
        let starts_if_alone = self.scheduler().starts_if_alone();
        let heap = self.context.machine.save_heap();
        let ranges = self.allocations.iter().map(|it| (it.start..it.end(), kind_of(it)));
        let ranges = ranges.chain(heap.iter().map(|it| (it.room.clone(), BufferKind::Heap)));
        let save = |(range, kind): (Range<u64>, _)| {
            Ok(buffer(range.clone(), kind, self.store_memory(store, range)?))
        };
        Ok(Start { buffers: ranges.map(save).collect::<io::Result<_>>()?, heap, starts_if_alone })
    }

    fn conclude(&self, start: &Start, outcome: &Result<(), KernelFault>) {
        let fault = outcome.as_ref().err();
        if fault.is_some_and(|fault| name_of_own_fault(fault.kind).is_none()) {
            return;
        }
        self.is_in_journal.store(true, SeqCst);
        self.recorder.settle(|store| store.writer.save(&self.save_end(store, start, fault)?));
    }

    fn save_end(
        &self,
        store: &Store,
        start: &Start,
        fault: Option<&KernelFault>,
    ) -> io::Result<Launch> {
        let (mut buffers, mut heap) = (start.buffers.clone(), start.heap.clone());
        if let (None, Some(Heap { room, .. })) = (&heap, self.context.machine.save_heap()) {
            // This launch made the heap, which was all zeros.
            let zeros = store.pages.lock().put_with(room.end - room.start, &mut |_, _| ())?;
            buffers.push(buffer(room.clone(), BufferKind::Heap, zeros));
            heap = Some(Heap { room, blocks: Vec::new() });
        }
        buffers.sort_unstable_by_key(|buffer| buffer.address);
        for buffer in buffers.iter_mut().filter(|_| fault.is_none()) {
            let after = self.store_memory(store, buffer.range())?;
            buffer.after = Some(after).filter(|&after| after != buffer.before);
        }
        let caveats = self.caveats(start);

        let (function, device) = (self.launch.function(), self.context.device());
        let (shape, parameter_bytes) = (self.launch.shape(), self.launch.params().to_vec());
        let carveout = function.get(device.gpu(), Scope::Function, Setting::SharedCarveout);
        Ok(Launch {
            number: self.number,
            kernel: self.kernel_name().to_owned(),
            device: device.id().0,
            grid: shape.grid,
            block: shape.block,
            cluster: self.launch.cluster(),
            dynamic_shared_bytes: shape.dynamic_shared_bytes as u32,
            shared_carveout: carveout.map_err(io::Error::other)?,
            is_cooperative: shape.is_cooperative,
            parameters: params::decode(function.declaration(), &parameter_bytes).collect(),
            parameter_bytes,
            module: self.save_module(store, &mut buffers)?,
            limits: Limits {
                stack_bytes: self.context.limit(Limit::Stack),
                heap_bytes: self.context.limit(Limit::Heap),
                pending_launches: self.context.limit(Limit::PendingLaunches),
            },
            buffers,
            heap,
            textures: self.textures.clone(),
            ending: fault.map_or(Ending::Finished, |it| Ending::Fault(it.message.clone())),
            fault_kind: fault.and_then(|it| name_of_own_fault(it.kind)).map(str::to_owned),
            caveats,
        })
    }

    /// Also gives the module's variables among `buffers` their names.
    fn save_module(&self, store: &Store, buffers: &mut [Buffer]) -> io::Result<Module> {
        let (function, gpu) = (self.launch.function(), self.context.device().gpu());
        let image = function.kernel().map_err(io::Error::other)?.image();
        let code = function.library().code(gpu).map_err(io::Error::other)?;

        // A framework's module has hundreds of kernels, which only a pointer could lead to.
        let survey = Survey::of_kernel(&*image.program, self.kernel_name());
        let needs_all = survey.has(Feature::IndirectCall) || survey.has(Feature::DeviceRuntime);
        let is_needed = |name: &str| needs_all || name == self.kernel_name();
        let mut stored = store.units.lock();
        if let Entry::Vacant(place) = stored.entry(function.id()) {
            let units = code.units.iter().map(|unit| {
                let (name, text) = (unit.module().name.clone(), unit.text_for(is_needed));
                let (bytes, text) = (text.len() as u64, store.pages.lock().put(text.as_bytes())?);
                Ok(Unit { name, bytes, text })
            });
            place.insert(units.collect::<io::Result<_>>()?);
        }
        let registers = code.registers.iter().filter(|(name, _)| is_needed(name));
        let module = Module {
            name: image.program.module().name.clone(),
            units: stored[&function.id()].clone(),
            variables: image.addresses.clone(),
            constants: image.constant_bank.clone(),
            registers: registers.map(|(name, &count)| (name.clone(), count)).collect(),
            architecture: gpu.architecture(),
        };

        let places = module.places(image.program.module());
        let mut names: FxHashMap<_, _> = places.map(|(name, at)| (at.start, name)).collect();
        names.insert(module.constants.start, "__constant__");
        for buffer in buffers {
            buffer.name = names.get(&buffer.address).map(|&name| name.to_owned());
        }
        Ok(module)
    }

    fn caveats(&self, start: &Start) -> Vec<String> {
        let memory = self.context.device().memory();
        let was_alone = start.starts_if_alone.is_some()
            && start.starts_if_alone == self.scheduler().starts_if_alone();
        let has = |test: fn(&Allocation) -> bool| self.allocations.iter().any(test);
        let host_could_write =
            self.has_host_gone_on.load(SeqCst) && has(|it| it.kind != MemoryKind::Device);
        let mapped = self.allocations.iter().filter(|it| it.holder == Holder::Mapping);
        let mut physical =
            mapped.filter_map(|it| Some(memory.mapping(it.start).ok()?.physical.id()));
        let mut seen = FxHashSet::default();
        let caveats = [
            (!was_alone, "other work ran beside it; if it waited for that, it will never end"),
            (
                host_could_write,
                "the host went on beside it; if it waited for that, it will never end",
            ),
            (has(|it| it.holder == Holder::Import), "another process shared some of its memory"),
            (
                physical.any(|it| !seen.insert(it)),
                "memory that was mapped twice is replayed as two",
            ),
        ];
        caveats.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect()
    }
}

impl Drop for Take {
    fn drop(&mut self) {
        if !*self.is_in_journal.get_mut() {
            let reason = "it could not be run, it was cancelled, or an earlier kernel had faulted";
            self.recorder.leave_out(self.number, self.kernel_name(), reason);
        }
    }
}

fn kind_of(allocation: &Allocation) -> BufferKind {
    match (allocation.holder, allocation.kind) {
        (Holder::Module, _) => BufferKind::Variable,
        (_, MemoryKind::Device) => BufferKind::Device,
        (_, MemoryKind::Pinned) => BufferKind::Pinned,
        (_, MemoryKind::Managed) => BufferKind::Managed,
    }
}

fn buffer(range: Range<u64>, kind: BufferKind, before: Digest) -> Buffer {
    let (address, bytes) = (range.start, range.end - range.start);
    Buffer { address, bytes, kind, name: None, before, after: None }
}

impl Job for TakenJob {
    fn width(&self) -> u64 {
        self.job.width()
    }

    fn work(&self, worker: &mut Worker) -> Progress {
        let take = &*self.take;
        let start = take.start.get_or_init(|| {
            let start = take.recorder.attempt(|store| take.save_start(store));
            // The run has been told of the failure.
            take.is_in_journal.store(start.is_none(), SeqCst);
            start
        });
        let progress = self.job.work(worker);
        if let (Some(start), Progress::Finished(outcome)) = (start, &progress) {
            take.conclude(start, outcome);
        }
        progress
    }

    fn follow(&self, moment: &Moment) {
        self.job.follow(moment);
    }

    fn cancel(&self) {
        self.job.cancel();
    }
}
