//! What a `CUcontext` stands for, and which one is current on each thread.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use warplift_device::{Context, Device, Id};

use crate::api;
use crate::call::{Api, Call};
use crate::error::{Error, Result};
use crate::handles::{Handle, Table};
use crate::status::Status;

pub(crate) type ContextHandle = Handle<Arc<Slot>>;

pub(crate) static SLOTS: Table<Arc<Slot>> = Table::refusing_with(Status::INVALID_CONTEXT);

/// The context that the runtime uses, and that drivers of several libraries can share.
pub(crate) static PRIMARY: LazyLock<Arc<Slot>> = LazyLock::new(|| Slot::create(State::default()));

thread_local! {
    /// It has no destructor, so that it still works in a program's exit handlers.
    static STACK: ManuallyDrop<RefCell<SmallVec<[ContextHandle; 4]>>> = Default::default();
}

/// The place of a context. The primary context keeps its place when it is reset.
pub(crate) struct Slot {
    pub handle: ContextHandle,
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

impl State {
    pub fn activate(&mut self, device: &Arc<Device>) {
        self.context.get_or_insert_with(|| Context::new(device));
    }
}

impl Slot {
    pub fn create(state: State) -> Arc<Slot> {
        let id = Id::fresh();
        let slot = Arc::new(Slot { handle: Handle::of(id), state: Mutex::new(state) });
        SLOTS.insert(id, slot.clone());
        slot
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn is_primary(&self) -> bool {
        self.handle == PRIMARY.handle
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
            context.close();
            api::forget_context(context.id());
        }
    }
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
            set_current(PRIMARY.handle);
            PRIMARY.clone()
        }
    };
    if call.api == Api::Runtime && slot.is_primary() {
        let mut state = slot.state();
        state.activate(device);
        state.is_held_by_runtime = true;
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
