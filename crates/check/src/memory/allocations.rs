//! The allocations of global memory, both live and freed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Shadow;
use crate::report::Act;

/// How some memory came to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The host allocated it on the device.
    Device,
    /// The host allocated it in its own memory.
    Pinned,
    /// The host allocated it for both.
    Managed,
    /// A thread took it from the device heap.
    Heap,
    /// It is a module's variable of this name.
    Variable(String),
    /// It was registered, mapped or imported, so that others may use it unseen.
    Borrowed,
}

impl Origin {
    pub(crate) fn is_host_visible(&self) -> bool {
        matches!(self, Origin::Pinned | Origin::Managed | Origin::Borrowed)
    }
}

pub(crate) struct Allocation {
    pub range: Range<u64>,
    pub origin: Origin,
    pub made: Act,
    pub freed: Option<Act>,
    /// Whether it starts unwritten, and all writes to it are seen.
    pub tracks_writes: bool,
    pub shadow: Shadow,
}

impl Allocation {
    pub fn new(range: Range<u64>, origin: Origin, made: Act) -> Allocation {
        let tracks_writes = matches!(origin, Origin::Device | Origin::Heap);
        let shadow = Shadow::new(range.end - range.start);
        Allocation { range, origin, made, freed: None, tracks_writes, shadow }
    }

    pub fn free(&mut self, act: Act) {
        (self.freed, self.shadow) = (Some(act), Shadow::new(0));
    }

    /// Whether the program is meant to free it, and has not.
    pub fn is_owed(&self) -> bool {
        self.freed.is_none() && !matches!(self.origin, Origin::Variable(_) | Origin::Borrowed)
    }
}

/// A freed allocation stays until another takes its addresses.
#[derive(Default)]
pub(crate) struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    /// Where devices keep memory of their own, such as parameters, which is not judged.
    exempt: Vec<Range<u64>>,
}

impl Allocations {
    pub fn insert(&mut self, allocation: Allocation) {
        let Range { start, end } = allocation.range;
        let first = self.find(start).map_or(start, |old| old.range.start);
        self.by_start.extract_if(first..end, |_, _| true).for_each(drop);
        self.by_start.insert(start, allocation);
    }

    pub fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    pub fn exempt(&mut self, range: Range<u64>) {
        self.exempt.push(range);
    }

    pub fn is_exempt(&self, address: u64) -> bool {
        self.exempt.iter().any(|range| range.contains(&address))
    }

    pub fn find(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.by_start.range(..=address).next_back()?;
        (address < allocation.range.end).then_some(allocation)
    }

    #[inline]
    pub fn find_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        let (_, allocation) = self.by_start.range_mut(..=address).next_back()?;
        (address < allocation.range.end).then_some(allocation)
    }

    /// The allocation that an address was most likely meant to be in.
    pub fn nearest(&self, address: u64) -> Option<&Allocation> {
        const REACH: u64 = 1 << 32;
        let before = self.by_start.range(..=address).next_back();
        let candidates = before.into_iter().chain(self.by_start.range(address..).next());
        let distance =
            |it: &&Allocation| address.abs_diff(address.clamp(it.range.start, it.range.end));
        candidates.map(|(_, it)| it).min_by_key(distance).filter(|it| distance(it) < REACH)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.by_start.values()
    }
}
