//! What a context's kernels share besides memory: the device heap and the output of `printf`.

use std::cell::RefCell;
use std::ffi::CStr;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_lower::{FaultKind, Host, SystemCall, Thread, Tier};
use warplift_texture::Texture;

use super::heap::{self, Heap};
use super::{Launch, Output, printf, report};
use crate::memory::DeviceScratch;
use crate::{Memory, Textures};

pub struct Machine {
    memory: Arc<Memory>,
    threads: usize,
    tier: Tier,
    heap: Mutex<Heap>,
    pub(crate) output: Output,
    texts: Mutex<FxHashMap<&'static CStr, DeviceScratch>>,
    pub textures: Textures,
}

impl Machine {
    pub(crate) fn new(memory: Arc<Memory>, threads: usize, tier: Tier, output: Output) -> Machine {
        Machine {
            memory,
            threads,
            tier,
            heap: Mutex::new(Heap::new()),
            output,
            texts: Mutex::default(),
            textures: Textures::default(),
        }
    }

    /// Sets the size of the device heap, unless a kernel has used it already.
    pub fn resize_heap(&self, bytes: u64) -> bool {
        self.heap.lock().resize(bytes)
    }

    pub(crate) fn save_heap(&self) -> Option<warplift_capture::Heap> {
        self.heap.lock().save()
    }

    pub(crate) fn restore_heap(&self, bytes: u64, saved: Option<&warplift_capture::Heap>) {
        *self.heap.lock() = Heap::restore(bytes, saved);
    }

    pub(super) fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn tier(&self) -> Tier {
        self.tier
    }

    /// The address of a copy of `text` that kernels can read.
    pub(crate) fn intern(&self, text: &'static CStr) -> Option<u64> {
        let (mut texts, bytes) = (self.texts.lock(), text.to_bytes_with_nul());
        if !texts.contains_key(text) {
            let copy = self.memory.allocate_scratch(bytes.len() as u64)?;
            self.memory.map().write(copy.address(), bytes)?;
            texts.insert(text, copy);
        }
        Some(texts[text].address())
    }

    pub(crate) fn malloc(&self, bytes: u64, align: u64) -> Option<u64> {
        self.heap.lock().allocate(&self.memory, bytes, align)
    }

    pub(crate) fn free(&self, address: u64) -> Result<(), FaultKind> {
        self.heap.lock().free(address)
    }

    /// What `malloc` has given, and has not had back.
    pub(crate) fn heap_blocks(&self) -> Vec<u64> {
        self.heap.lock().addresses()
    }
}

/// The machine, as one host thread's warps see it.
pub(super) struct Services<'a> {
    machine: &'a Machine,
    launch: &'a Launch,
    assertions: RefCell<Vec<String>>,
    /// Copies of the objects used so far, so that threads share no lock and no count.
    textures: RefCell<FxHashMap<u32, Rc<Texture>>>,
}

impl<'a> Services<'a> {
    pub fn new(machine: &'a Machine, launch: &'a Launch) -> Self {
        Services { machine, launch, assertions: RefCell::default(), textures: RefCell::default() }
    }

    pub fn failed_assertions(&self) -> Vec<String> {
        self.assertions.take()
    }

    /// Words a failure as CUDA does, since people search for that.
    fn fail_assertion(&self, args: &[u64], thread: Thread) -> Option<()> {
        let text = |index: usize| {
            let bytes = printf::c_string(self.machine.memory.map(), args[index], usize::MAX)?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let (condition, file, line, function) = (text(0)?, text(1)?, args[2], text(3)?);
        let ([bx, by, bz], [x, y, z]) =
            (thread.block, report::coordinates(thread.index.into(), self.launch.block));

        self.assertions.borrow_mut().push(format!(
            "{file}:{line}: {function}: block: [{bx},{by},{bz}], thread: [{x},{y},{z}] \
             Assertion `{condition}` failed."
        ));
        Some(())
    }
}

impl Host for Services<'_> {
    fn texture(&self, handle: u32) -> Option<Rc<Texture>> {
        let mut known = self.textures.borrow_mut();
        if let Some(texture) = known.get(&handle) {
            return Some(texture.clone());
        }
        let texture = Rc::new(self.machine.textures.find(handle)?);
        known.insert(handle, texture.clone());
        Some(texture)
    }

    fn system_call(
        &self,
        call: SystemCall,
        args: &[u64],
        thread: Thread,
    ) -> Result<u64, FaultKind> {
        let machine = self.machine;
        match call {
            SystemCall::Printf if args[0] == 0 => Ok(u64::MAX),
            SystemCall::Printf => {
                let printed = printf::format(machine.memory.map(), args[0], args[1]);
                let (text, arguments) = printed.ok_or(FaultKind::IllegalAddress)?;
                machine.output.append(&text);
                Ok(arguments)
            }
            SystemCall::Malloc => Ok(machine.malloc(args[0], heap::ALIGN).unwrap_or(0)),
            SystemCall::AlignedMalloc => Ok(machine.malloc(args[0], args[1]).unwrap_or(0)),
            SystemCall::Free => machine.free(args[0]).map(|()| 0),
            SystemCall::Runtime(_) => self
                .launch
                .runtime
                .as_ref()
                .ok_or(FaultKind::Internal)?
                .system_call(call, args, thread),
            SystemCall::AssertFail => Err(self
                .fail_assertion(args, thread)
                .map_or(FaultKind::IllegalAddress, |()| FaultKind::Assert)),
        }
    }
}
