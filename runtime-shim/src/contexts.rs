//! What a `CUcontext` stands for, and which one is current on each thread.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use warplift_device::{Context, Device, Id};
use warplift_gpu::DeviceCount;

use crate::api;
use crate::call::{Api, Call};
use crate::error::{Error, Result};
use crate::handles::{Handle, Table};
use crate::status::Status;

pub(crate) type ContextHandle = Handle<Arc<Slot>>;

pub(crate) static SLOTS: Table<Arc<Slot>> = Table::refusing_with(Status::INVALID_CONTEXT);

/// For each device, the context that the runtime uses, and that several libraries can share.
static PRIMARIES: [OnceLock<Arc<Slot>>; DeviceCount::MAX] = [const { OnceLock::new() }; _];

thread_local! {
    /// It has no destructor, so that it still works in a program's exit handlers.
    static STACK: ManuallyDrop<RefCell<SmallVec<[ContextHandle; 4]>>> = Default::default();

    /// The device that the runtime takes when no context is current, if that is not the first.
    pub(crate) static PREFERRED: Cell<Option<&'static Arc<Device>>> = const { Cell::new(None) };
}

/// The place of a context. The primary context keeps its place when it is reset.
pub(crate) struct Slot {
    pub handle: ContextHandle,
    pub device: &'static Arc<Device>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub context: Option<Arc<Context>>,
    /// How a waiting host thread should behave, among other hints. Ours always sleeps.
    pub flags: u32,
    /// A hint for the split between L1 and shared memory.
    pub cache_preference: u32,
    /// The driver's references to the primary context.
    pub retains: u32,
    pub is_held_by_runtime: bool,
}

impl Slot {
    pub fn create(device: &'static Arc<Device>, state: State) -> Arc<Slot> {
        let id = Id::fresh();
        let slot = Arc::new(Slot { handle: Handle::of(id), device, state: Mutex::new(state) });
        SLOTS.insert(id, slot.clone());
        slot
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Its state, with a context in it.
    pub fn activate(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        state.context.get_or_insert_with(|| Context::new(self.device));
        state
    }

    /// Starts the context, if need be, and keeps it until it is reset.
    pub fn hold_for_runtime(&self) {
        self.activate().is_held_by_runtime = true;
    }

    pub fn is_primary(&self) -> bool {
        self.handle == primary(self.device).handle
    }

    pub fn context(&self) -> Result<Arc<Context>> {
        self.state().context.clone().ok_or_else(destroyed)
    }

    /// Ends the context, with everything that belongs to it.
    pub fn close(&self) {
        let context = {
            let mut state = self.state();
            let fresh = State { retains: state.retains, ..State::default() };
            mem::replace(&mut *state, fresh).context
        };
        if let Some(context) = context {
            // Most contexts were never its peer.
            all().iter().for_each(|other| _ = other.disable_peer(context.id()));
            context.close();
            api::forget_context(context.id());
        }
    }
}

pub(crate) fn primary(device: &'static Arc<Device>) -> &'static Arc<Slot> {
    PRIMARIES[device.id().index()].get_or_init(|| Slot::create(device, State::default()))
}

fn destroyed() -> Error {
    Error::new(Status::CONTEXT_IS_DESTROYED, "the current context has been destroyed or reset")
}

/// Works on this thread's stack of contexts, whose top is current.
pub(crate) fn with_stack<R>(work: impl FnOnce(&mut SmallVec<[ContextHandle; 4]>) -> R) -> R {
    STACK.with(|stack| work(&mut stack.borrow_mut()))
}

pub(crate) fn current_handle() -> Option<ContextHandle> {
    with_stack(|stack| stack.last().copied())
}

pub(crate) fn current_device() -> Option<&'static Arc<Device>> {
    let slot = current_handle().and_then(|handle| SLOTS.find(handle));
    slot.map(|slot| slot.device).or(PREFERRED.get())
}

/// Replaces the top of this thread's stack. Null only removes it.
pub(crate) fn set_current(handle: ContextHandle) {
    with_stack(|stack| {
        stack.pop();
        stack.extend((handle != Handle::NULL).then_some(handle));
    });
}

/// The thread's current context. The runtime falls back on the primary one, and starts it.
pub(crate) fn current(call: Call) -> Result<Arc<Slot>> {
    let device = call.device()?;
    let slot = match (current_handle(), call.api) {
        (Some(handle), _) => SLOTS.find(handle).ok_or_else(destroyed)?,
        (None, Api::Driver) => Err(Error::new(Status::INVALID_CONTEXT, "no context is current"))?,
        (None, Api::Runtime) => {
            set_current(primary(device).handle);
            primary(device).clone()
        }
    };
    if call.api == Api::Runtime && slot.is_primary() {
        slot.hold_for_runtime();
    }
    Ok(slot)
}

/// The context that `handle` names, or the current one if it is null.
pub(crate) fn named_or_current(call: Call, handle: ContextHandle) -> Result<Arc<Slot>> {
    call.device()?;
    if handle == Handle::NULL { current(call) } else { SLOTS.get(handle) }
}

/// The handle of the context with this id, or null if it has ended.
pub(crate) fn handle_of(context: Id) -> ContextHandle {
    let holds_it = |slot: &Arc<Slot>| slot.context().is_ok_and(|own| own.id() == context);
    SLOTS.all().into_iter().find(holds_it).map_or(Handle::NULL, |slot| slot.handle)
}

pub(crate) fn all() -> Vec<Arc<Context>> {
    SLOTS.all().iter().filter_map(|slot| slot.context().ok()).collect()
}
