//! The owner of allocations, modules and limits, and the extent of a fault.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::checking::tell;
use crate::error::ensure;
use crate::exec::{Machine, Output};
use crate::memory::Grant;
use crate::scheduler::Health;
use crate::{
    Device, Error, ExportedMemory, Holder, Id, Library, MemoryKind, Module, PeerError, Result,
    Stream,
};

/// A resource whose size a program may set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The stack of each thread, in bytes.
    Stack,
    /// The buffer of device `printf`, in bytes.
    PrintfBuffer,
    /// The heap of device `malloc`, in bytes.
    Heap,
    /// How many launches from kernels may be outstanding.
    PendingLaunches,
    /// A hint for how many bytes L2 fetches at once.
    L2FetchGranularity,
    /// A hint for how much of L2 is set aside for persisting lines.
    PersistingL2,
}

/// An H100's defaults, in the order of [`Limit`].
const DEFAULT_LIMITS: [u64; 6] = [1024, 8_650_752, 8 << 20, 2048, 64, 9_830_400];

/// A thread's local memory, which holds its stack, is limited to this on every GPU.
const MAX_STACK_BYTES: u64 = 512 << 10;

/// One user of a device.
pub struct Context {
    id: Id,
    pub(crate) itself: Weak<Context>,
    device: Arc<Device>,
    limits: Mutex<[u64; 6]>,
    /// The instance here of each library that has been used, by the library's id.
    modules: Mutex<FxHashMap<Id, Arc<Module>>>,
    /// By the id of each context whose memory its kernels may use.
    peers: Mutex<FxHashMap<Id, Grant>>,
    pub(crate) health: Arc<Health>,
    pub(crate) machine: Arc<Machine>,
}

impl Context {
    /// An empty context on `device`.
    pub fn new(device: &Arc<Device>) -> Arc<Context> {
        Arc::new_cyclic(|itself| Context {
            id: Id::fresh(),
            itself: itself.clone(),
            device: device.clone(),
            limits: Mutex::new(DEFAULT_LIMITS),
            modules: Mutex::default(),
            peers: Mutex::default(),
            health: Arc::default(),
            machine: Arc::new(Machine::new(
                device.memory().clone(),
                device.threads.get(),
                device.tier,
                Output::new(device.console.print, DEFAULT_LIMITS[Limit::PrintfBuffer as usize]),
            )),
        })
    }

    /// Its id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its device.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Fails if any kernel has faulted here. As on hardware, that never wears off.
    pub fn check(&self) -> Result<()> {
        self.health.check()
    }

    /// Waits for the work that all its streams have now.
    pub fn synchronize(&self) -> Result<()> {
        self.device.captures.check_context_wait(&self.health)?;
        self.wait_until_idle()
    }

    /// The same, for a call that a capture does not forbid.
    pub fn wait_until_idle(&self) -> Result<()> {
        let scheduler = &self.device.scheduler;
        self.textures().sweep_after(|| scheduler.wait(&scheduler.tails_of_context(&self.health)));
        tell(|checker| checker.reach_end_of_context(self.id.0));
        self.after_waiting()
    }

    /// Hands what kernels have printed to the console.
    pub fn flush_output(&self) {
        self.machine.output.flush();
    }

    /// What every synchronisation ends with.
    pub(crate) fn after_waiting(&self) -> Result<()> {
        self.device.on_timeline(|timeline, device| timeline.add_synchronization(device));
        self.flush_output();
        self.device.memory().trim_pools();
        self.check()
    }

    /// Allocates memory that lasts until it is freed or the context ends.
    pub fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<u64> {
        self.device.captures.check_uncapturable_call()?;
        self.device.memory().allocate(self.id, bytes, kind)
    }

    /// Frees the allocation that starts at `address`, once the work that may use it has ended.
    pub fn free(&self, address: u64) -> Result<()> {
        let memory = self.device.memory();
        memory.freeable(address)?;
        self.device.captures.check_uncapturable_call()?;
        self.wait_until_idle()?;
        tell(|checker| checker.free(address));
        memory.free_if_of_graph(address)?.map_or_else(|| memory.free(address), |_| Ok(()))
    }

    /// Lets kernels use `bytes` of the program's own memory.
    ///
    /// # Safety
    ///
    /// The range must stay readable and writable until it is unregistered or the context ends.
    pub unsafe fn register(&self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.device.memory().register(self.id, address, bytes) }
    }

    /// Ends a registration, once the work that may use it has ended.
    pub fn unregister(&self, address: u64) -> Result<()> {
        let allocation = self.device.memory().find(address).ok_or(Error::NotRegistered)?;
        ensure(allocation.holder == Holder::Host, "the memory was allocated, not registered")?;
        ensure(allocation.start == address, "the address is not where the range starts")?;
        self.wait_until_idle()?;
        self.device.memory().free(address)
    }

    /// Lets other processes map the allocation at `address`.
    pub fn export(self: &Arc<Self>, address: u64) -> Result<ExportedMemory> {
        let mut exported = Err(Error::NotReady);
        let alone = Stream::exclusive(self.clone());
        tell(|checker| checker.assume_written(address));
        alone.run_in_turn(|_| exported = self.device.memory().export(address))?;
        exported
    }

    /// Gives up a reference to another process's memory, once the work that may use it has ended.
    pub fn close_import(&self, address: u64) -> Result<()> {
        self.wait_until_idle()?;
        self.device.memory().close_import(address)
    }

    /// Lets its kernels use the memory of a context on another device.
    pub fn enable_peer(&self, peer: &Context) -> Result<()> {
        if peer.device.id() == self.device.id() {
            return Err(PeerError::SameDevice.into());
        }
        match self.peers.lock().entry(peer.id) {
            Entry::Occupied(_) => Err(PeerError::AlreadyEnabled)?,
            Entry::Vacant(place) => place.insert(peer.device.memory().open_to(self.device.id())),
        };
        Ok(())
    }

    /// Ends that, once the work that may rely on it has ended.
    pub fn disable_peer(&self, peer: Id) -> Result<()> {
        let _grant = self.peers.lock().remove(&peer).ok_or(PeerError::NotEnabled)?;
        self.wait_until_idle()
    }

    /// The value of a limit.
    pub fn limit(&self, limit: Limit) -> u64 {
        self.limits.lock()[limit as usize]
    }

    /// Sets a limit.
    pub fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        match limit {
            Limit::Stack => ensure(value <= MAX_STACK_BYTES, "a stack holds at most 512 KiB")?,
            Limit::Heap => ensure(self.machine.resize_heap(value), "a kernel has used the heap")?,
            Limit::PrintfBuffer => {
                ensure(self.machine.output.resize(value), "a kernel has printed already")?
            }
            Limit::L2FetchGranularity => ensure(value <= 128, "L2 fetches at most 128 bytes")?,
            _ => {}
        }
        self.limits.lock()[limit as usize] = value;
        Ok(())
    }

    /// Gives device `malloc` the size and the state that a saved launch found.
    pub(crate) fn restore_heap(&self, bytes: u64, saved: Option<&warplift_capture::Heap>) {
        self.limits.lock()[Limit::Heap as usize] = bytes;
        self.machine.restore_heap(bytes, saved);
    }

    /// The instance of `library` in this context, which is loaded on first use.
    pub fn module(&self, library: &Arc<Library>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        if let Some(module) = modules.get(&library.id()) {
            return Ok(module.clone());
        }
        let module = Arc::new(Module::load(library, self)?);
        modules.insert(library.id(), module.clone());
        Ok(module)
    }

    /// Takes an instance that was made for it in another way.
    pub(crate) fn adopt(&self, module: Module) -> Arc<Module> {
        let module = Arc::new(module);
        self.modules.lock().insert(module.library().id(), module.clone());
        module
    }

    /// The instance of a library, if it is loaded.
    pub(crate) fn loaded(&self, library: Id) -> Option<Arc<Module>> {
        self.modules.lock().get(&library).cloned()
    }

    /// Forgets the instance of a library. Launches in flight keep what they need of it.
    pub fn unload(&self, library: Id) -> Option<Arc<Module>> {
        self.modules.lock().remove(&library)
    }

    /// Waits for its work, and gives up its memory, registrations and modules.
    pub fn close(&self) {
        // A fault is no reason to keep a context: closing is the way to be rid of one.
        let _ = self.wait_until_idle();
        self.device.captures.abandon(|lane| lane.is_in(&self.health));
        self.modules.lock().clear();
        self.peers.lock().clear();
        tell(|checker| self.machine.heap_blocks().into_iter().for_each(|it| checker.abandon(it)));
        self.device.memory().free_all_of(self.id);
    }
}
