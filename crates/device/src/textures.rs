//! The texture and surface objects of a context.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplift_capture::TextureObject;
use warplift_texture::Texture;

use crate::{Context, Error, Result};

/// How many destroyed objects are kept for a program that never synchronises its whole context.
const MAX_RETIRED: usize = 1 << 16;

/// The objects that kernels can name. Handles are small numbers, since a GPU reads only 32 bits.
#[derive(Default)]
pub struct Textures {
    objects: Mutex<FxHashMap<u32, Texture>>,
    /// Destroyed, oldest first. Programs destroy an object as soon as its kernel is launched.
    retired: Mutex<VecDeque<u32>>,
}

impl Context {
    /// Its texture and surface objects.
    pub fn textures(&self) -> &Textures {
        &self.machine.textures
    }

    /// Gives an object to the [reference](crate::Module::reference) at an address. Work that is
    /// under way ends first, with the object that it was launched with.
    pub fn bind_reference(&self, address: u64, handle: u32) -> Result<()> {
        self.synchronize()?;
        let written = self.device().memory().map().write(address, &handle.to_le_bytes());
        written.ok_or(Error::InvalidValue("the reference's module is not loaded"))
    }
}

impl Textures {
    /// Adds an object, and gives its handle.
    pub fn create(&self, texture: Texture) -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        self.objects.lock().insert(handle, texture);
        handle
    }

    /// Ends an object, once the work that may use it has ended. This does not wait.
    pub fn destroy(&self, handle: u32) {
        let mut retired = self.retired.lock();
        retired.push_back(handle);
        if retired.len() > MAX_RETIRED {
            self.forget(retired.pop_front());
        }
    }

    pub(crate) fn save(&self) -> Vec<TextureObject> {
        let objects = self.objects.lock();
        let mut saved: Vec<_> =
            objects.iter().map(|(&at, it)| TextureObject::new(at, it)).collect();
        saved.sort_unstable_by_key(|object| object.handle);
        saved
    }

    pub(crate) fn restore(&self, saved: &[TextureObject]) {
        *self.objects.lock() = saved.iter().map(|it| (it.handle, it.texture())).collect();
    }

    pub(crate) fn find(&self, handle: u32) -> Option<Texture> {
        self.objects.lock().get(&handle).cloned()
    }

    /// Calls `wait`, which waits for all work so far, and forgets what was destroyed before it.
    pub(crate) fn sweep_after(&self, wait: impl FnOnce()) {
        let retired = std::mem::take(&mut *self.retired.lock());
        wait();
        self.forget(retired);
    }

    fn forget(&self, handles: impl IntoIterator<Item = u32>) {
        for handle in handles {
            self.objects.lock().remove(&handle);
        }
    }
}
