//! The opaque pointers that stand for objects. They point at nothing and are never reused, so a
//! stale or foreign one is an error code and never a crash.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use parking_lot::{Mutex, RwLock};
use warplift_device::Id;

use crate::error::{Error, Result, invalid};
use crate::status::Status;

/// Far from anything that is mapped, because one argument may hold a handle or a host address.
const FIRST_HANDLE: u64 = 0x3000_0000_0000;
const HANDLE_STRIDE: u64 = 16;

/// What a program holds for an object in a `Table<T>`.
#[repr(transparent)]
pub(crate) struct Handle<T>(u64, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Handle::from_bits(0);

    pub const fn from_bits(bits: u64) -> Self {
        Handle(bits, PhantomData)
    }

    pub fn of(id: Id) -> Self {
        Handle::from_bits(FIRST_HANDLE + id.0 * HANDLE_STRIDE)
    }

    /// The id that this would be the handle of. A handle that is none of ours gets an unused one.
    pub fn id(self) -> Id {
        Id(self.0.wrapping_sub(FIRST_HANDLE) / HANDLE_STRIDE)
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    pub fn cast<U>(self) -> Handle<U> {
        Handle::from_bits(self.0)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The live objects of one kind.
pub(crate) struct Table<T> {
    objects: RwLock<BTreeMap<u64, T>>,
    /// The answer to a handle that is not here.
    refusal: Status,
}

impl<T: Clone> Table<T> {
    pub const fn new() -> Self {
        Table::refusing_with(Status::INVALID_HANDLE)
    }

    pub const fn refusing_with(refusal: Status) -> Self {
        Table { objects: RwLock::new(BTreeMap::new()), refusal }
    }

    pub fn insert(&self, id: Id, object: T) -> Handle<T> {
        let handle = Handle::of(id);
        self.objects.write().insert(handle.0, object);
        handle
    }

    pub fn find(&self, handle: Handle<T>) -> Option<T> {
        self.objects.read().get(&handle.0).cloned()
    }

    pub fn get(&self, handle: Handle<T>) -> Result<T> {
        self.find(handle).ok_or_else(|| self.refuse())
    }

    pub fn remove(&self, handle: Handle<T>) -> Result<T> {
        self.objects.write().remove(&handle.0).ok_or_else(|| self.refuse())
    }

    pub fn remove_where(&self, is_gone: impl Fn(&T) -> bool) {
        self.objects.write().retain(|_, object| !is_gone(object));
    }

    pub fn all(&self) -> Vec<T> {
        self.objects.read().values().cloned().collect()
    }

    fn refuse(&self) -> Error {
        Error::new(self.refusal, "the handle is null, stale or of another kind")
    }
}

/// The objects of one kind that the program holds by counted references.
pub(crate) struct References<T>(Mutex<BTreeMap<Id, (T, u64)>>);

impl<T: Clone> References<T> {
    pub const fn new() -> Self {
        References(Mutex::new(BTreeMap::new()))
    }

    pub fn add(&self, id: Id, object: T, count: u64) -> Handle<T> {
        self.0.lock().entry(id).or_insert((object, 0)).1 += count;
        Handle::of(id)
    }

    pub fn get(&self, handle: Handle<T>) -> Result<T> {
        let object = self.0.lock().get(&handle.id()).map(|(object, _)| object.clone());
        object.ok_or(invalid("the handle is null, stale or of another kind"))
    }

    pub fn release(&self, handle: Handle<T>, count: u64) -> Result {
        let mut all = self.0.lock();
        let held = all.get_mut(&handle.id()).map(|(_, held)| held).filter(|held| **held >= count);
        let held = held.ok_or(invalid("the program has fewer references to the object"))?;
        *held -= count;
        if *held == 0 {
            all.remove(&handle.id());
        }
        Ok(())
    }
}
