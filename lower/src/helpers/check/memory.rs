//! The probes of loads, stores and atomics.

use warplift_events::check::{self, Agent, Effect, Event, Need, Site};
use warplift_ir::{Access, AtomicOp, Ordering, Space};

use super::{Addresses, Scene};
use crate::frame::Held;
use crate::lanes::{lanes_in, mask_where, per_lane};

/// The most that one lane loads or stores.
const MAX_BYTES: usize = 32;

/// An access, but for its lanes and addresses.
#[derive(Clone, Copy)]
pub(super) struct Manner<'a> {
    pub space: Space,
    pub bytes: u32,
    pub effect: Effect,
    pub ordering: Ordering,
    pub agent: Agent,
    pub need: Need,
    pub changes: &'a dyn Fn(usize) -> bool,
}

impl Manner<'_> {
    /// A thread's weak access, which needs some of the bytes that it reads.
    pub fn plain(effect: Effect, space: Space, bytes: u32) -> Self {
        let (ordering, need) = (Ordering::Weak, Need { copied: 1, ..Need::default() });
        Manner { space, bytes, effect, ordering, agent: Agent::Thread, need, changes: &|_| true }
    }

    fn of(effect: Effect, access: Access) -> Self {
        Manner { ordering: access.ordering, ..Manner::plain(effect, access.space, access.bytes()) }
    }
}

/// The last of `lanes` before one of them that has the same address.
pub(super) fn previous_at(addresses: &Addresses, lanes: u32, lane: usize) -> Option<usize> {
    lanes_in(lanes & ((1 << lane) - 1)).filter(|&other| addresses[other] == addresses[lane]).last()
}

impl Scene<'_, '_> {
    #[inline(always)]
    pub(super) fn access(&self, lanes: u32, addresses: &Addresses, manner: Manner<'_>) {
        let Manner { space, bytes, effect, ordering, agent, need, changes } = manner;
        self.sort(space, lanes, addresses, |area, lanes, addresses| {
            let site = self.site;
            let access = check::Access {
                site,
                lanes,
                area,
                addresses,
                bytes,
                effect,
                ordering,
                agent,
                need,
                changes,
            };
            self.tell(&Event::Access(access));
        });
    }

    #[inline(always)]
    pub(super) fn load(&self, lanes: u32, access: Access, need: Need, used: u8) {
        let (whole, addresses) =
            (Manner::of(Effect::Load, access), self.addresses(0, access.space, access.offset));
        if used == 0 || used.count_ones() == access.count.into() {
            return self.access(lanes, &addresses, Manner { need, ..whole });
        }
        let bytes = access.ty.bytes();
        for element in lanes_in(used.into()) {
            let addresses =
                per_lane(|lane| addresses[lane].wrapping_add(element as u64 * u64::from(bytes)));
            let need = Need { computed: need.computed >> element & 1, copied: 0, ..need };
            self.access(lanes, &addresses, Manner { bytes, need, ..whole });
        }
    }

    /// A load's ticket is one more than its site.
    #[inline(always)]
    pub(super) fn load_in_doubt(&mut self, lanes: u32, access: Access, doubt: &Held) {
        let need =
            Need { element_bytes: access.bytes() as u8, computed: 1, copied: 0, is_in_doubt: true };
        self.load(lanes, access, need, 1);
        let (unwritten, ticket) = (self.unwritten.get(), u64::from(self.site.0) + 1);
        self.cx.registers.set(doubt, lanes, |lane| ticket * u64::from(unwritten >> lane & 1));
    }

    #[inline(always)]
    pub(super) fn use_values(&self, lanes: u32) {
        for doubt in self.sources {
            let tickets = self.cx.registers.narrow(doubt);
            for lane in lanes_in(lanes & mask_where(|lane| tickets[lane] != 0)) {
                self.tell(&Event::Use(Site((tickets[lane] - 1) as u16), lane as u32));
            }
        }
    }

    #[inline(always)]
    pub(super) fn store(&self, lanes: u32, access: Access) {
        let addresses = self.addresses(0, access.space, access.offset);
        let (size, bytes) = (access.ty.bytes() as usize, access.bytes() as usize);
        let stored = |lane: usize| {
            let mut value = [0; MAX_BYTES];
            for (element, source) in value.chunks_exact_mut(size).zip(&self.sources[1..]) {
                element
                    .copy_from_slice(&self.cx.registers.lane(source, lane).to_le_bytes()[..size]);
            }
            value
        };
        let changes = |lane: usize| {
            let mut found = [0; MAX_BYTES];
            match previous_at(&addresses, lanes, lane).filter(|_| access.space != Space::Local) {
                Some(previous) => found = stored(previous),
                None => _ = self.read(access.space, addresses[lane], lane, &mut found[..bytes]),
            }
            found != stored(lane)
        };
        self.access(
            lanes,
            &addresses,
            Manner { changes: &changes, ..Manner::of(Effect::Store, access) },
        );
    }

    pub(super) fn call(&self, lanes: u32, result_bytes: u32) {
        self.tell(&Event::Call(self.site));
        if result_bytes != 0 {
            let manner = Manner::plain(Effect::Store, Space::Generic, result_bytes);
            self.access(lanes, &self.addresses(0, Space::Generic, 0), manner);
        }
    }

    pub(super) fn atomic(&self, lanes: u32, op: AtomicOp, access: Access, need: Need) {
        let addresses = self.addresses(0, access.space, access.offset);
        let keeps = |lane: usize| {
            let update = warplift_math::atomic_update(op, access.ty, Space::Global)
                .filter(|_| access.count == 1)?;
            let mut found = [0; 8];
            self.read(access.space, addresses[lane], lane, &mut found[..access.bytes() as usize])?;
            let operand =
                |at: usize| self.sources.get(at).map_or(0, |it| self.cx.registers.lane(it, lane));
            let old = u64::from_le_bytes(found);
            Some(update(old, operand(1), operand(2)) & access.ty.mask() == old)
        };
        let changes = |lane| keeps(lane) != Some(true);
        self.access(
            lanes,
            &addresses,
            Manner { need, changes: &changes, ..Manner::of(Effect::Update, access) },
        );
    }
}
