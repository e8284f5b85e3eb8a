//! The probes of asynchronous copies and of `mbarrier`s.

use std::ops::Range;

use warplift_events::check::{Agent, Effect, Event, Mbarrier, MbarrierUse, Need};
use warplift_ir::{CopyOp, GroupKind, MbarrierOp, Ordering, Route, Scope, Space};

use super::Scene;
use super::memory::{Manner, previous_at};
use crate::helpers::bulk::{CHUNK, Lane};
use crate::helpers::{mbarrier, tensor_copy};
use crate::lanes::{WARP_SIZE, first_lane, lanes_in, mask_where};

const MBARRIER_BYTES: u32 = 8;

/// The generic addresses that one lane's bulk copy reads and writes.
#[derive(PartialEq)]
struct Bulk {
    route: Route,
    from: Vec<Range<u64>>,
    to: Vec<Range<u64>>,
    reduces: bool,
}

fn span(start: u64, bytes: u64) -> Range<u64> {
    start..start.saturating_add(bytes)
}

impl Scene<'_, '_> {
    fn source(&self, index: usize, lane: usize) -> u64 {
        self.cx.registers.lane(&self.sources[index], lane)
    }

    pub(super) fn copy(&mut self, lanes: u32, op: CopyOp) {
        if let CopyOp::Small { bytes, offsets } = op {
            return self.small_copy(lanes, bytes.into(), offsets);
        }
        let mut previous = None;
        for lane in lanes_in(lanes) {
            let bulk = self.footprint(lane, op);
            // Lanes that all make one copy, as in `tensormap.cp_fenceproxy`, store the same bytes.
            if let Some(bulk) = bulk.as_ref().filter(|_| bulk != previous) {
                self.bulk_copy(lane, bulk);
            }
            previous = bulk;
        }
    }

    fn small_copy(&self, lanes: u32, bytes: u32, offsets: [i64; 2]) {
        let to = self.addresses(0, Space::Shared, offsets[0]);
        let from = self.addresses(1, Space::Global, offsets[1]);
        let (agent, read) =
            (Agent::Group(GroupKind::Small), self.cx.registers.narrow(&self.sources[2]));
        let mut reading = lanes & mask_where(|lane| read[lane] != 0);
        while reading != 0 {
            let size = read[first_lane(reading)];
            let alike = reading & mask_where(|lane| read[lane] == size);
            let manner = Manner::plain(Effect::Load, Space::Global, size.min(bytes));
            self.access(alike, &from, Manner { agent, ..manner });
            reading &= !alike;
        }
        let at = |space, address, lane, bytes: u32| {
            let mut value = [0; CHUNK as usize];
            self.read(space, address, lane, &mut value[..bytes as usize]);
            value
        };
        let copied = |lane: usize| at(Space::Global, from[lane], lane, read[lane].min(bytes));
        let changes = |lane: usize| {
            let found = previous_at(&to, lanes, lane).map(copied);
            found.unwrap_or_else(|| at(Space::Shared, to[lane], lane, bytes)) != copied(lane)
        };
        let manner = Manner::plain(Effect::Store, Space::Shared, bytes);
        self.access(lanes, &to, Manner { agent, changes: &changes, ..manner });
    }

    /// None if the copy is going to fault.
    fn footprint(&mut self, index: usize, op: CopyOp) -> Option<Bulk> {
        let bytes = self.source(2, index) / CHUNK * CHUNK;
        let [to, from] = [0, 1].map(|end| span(self.source(end, index), bytes));
        Some(match op {
            CopyOp::Bulk { route, reduction } => {
                Bulk { route, from: vec![from], to: vec![to], reduces: reduction.is_some() }
            }
            CopyOp::Masked => {
                let mask = self.source(3, index);
                let is_chosen = |&address: &u64| mask >> (address % CHUNK) & 1 != 0;
                let to = to.filter(is_chosen).map(|address| span(address, 1)).collect();
                Bulk { route: Route::ToGlobal, from: vec![from], to, reduces: false }
            }
            CopyOp::Tensor(copy) => {
                let lane = Lane { cx: self.cx, index, sources: self.sources, at: self.at };
                let (bytes, rows) = tensor_copy::footprint(&lane, copy)?;
                let (shared, route) = (vec![span(to.start, bytes)], copy.route);
                let (from, to) =
                    if route == Route::ToGlobal { (shared, rows) } else { (rows, shared) };
                Bulk { route, from, to, reduces: copy.reduction.is_some() }
            }
            CopyOp::Small { .. } => unreachable!("the whole warp's is probed at once"),
        })
    }

    fn bulk_copy(&self, lane: usize, bulk: &Bulk) {
        let (last, stride) = (self.sources.len() - 1, self.header.cluster_stride);
        let completing = |address: u64| Some(Agent::Mbarrier(self.mbarrier_at(address)?));
        // For each destination: who writes it, and how far it is from the one that is named.
        let deliveries: Vec<(Agent, u64)> = match bulk.route {
            Route::ToGlobal => vec![(Agent::Group(GroupKind::Bulk), 0)],
            Route::Multicast => {
                let shift = |address: u64, rank: usize| {
                    let (named, _) = self.in_cluster(address)?;
                    Some((rank as u64).wrapping_sub(named.into()).wrapping_mul(stride))
                };
                let (mbarrier, ranks) =
                    (self.source(last - 1, lane), self.source(last, lane) as u16);
                let deliver = |rank| {
                    let agent = completing(mbarrier.wrapping_add(shift(mbarrier, rank)?))?;
                    Some((agent, shift(bulk.to[0].start, rank)?))
                };
                lanes_in(ranks.into()).filter_map(deliver).collect()
            }
            _ => completing(self.source(last, lane)).map(|agent| (agent, 0)).into_iter().collect(),
        };
        let touch = |ranges: &[Range<u64>], shift: u64, manner: Manner<'_>| {
            for range in ranges.iter().filter(|range| !range.is_empty()) {
                let bytes = (range.end - range.start).try_into().unwrap_or(u32::MAX);
                self.access(
                    1 << lane,
                    &[range.start.wrapping_add(shift); WARP_SIZE],
                    Manner { bytes, ..manner },
                );
            }
        };
        let read = Manner::plain(Effect::Load, Space::Generic, 0);
        let write = match bulk.reduces {
            true => {
                Manner { effect: Effect::Update, ordering: Ordering::Relaxed(Scope::Gpu), ..read }
            }
            false => Manner { effect: Effect::Store, ..read },
        };
        for (agent, shift) in deliveries {
            touch(&bulk.from, 0, Manner { agent, ..read });
            touch(&bulk.to, shift, Manner { agent, ..write });
        }
    }

    fn mbarrier_at(&self, address: u64) -> Option<Mbarrier> {
        let ((rank, offset), mut bits) = (self.in_cluster(address)?, [0; MBARRIER_BYTES as usize]);
        self.read(Space::Generic, address, 0, &mut bits)?;
        let is_odd_phase = mbarrier::is_odd_phase(u64::from_le_bytes(bits));
        Some(Mbarrier { rank, offset: offset as u32, is_odd_phase })
    }

    pub(super) fn use_mbarrier(&self, lanes: u32, op: MbarrierOp) {
        let addresses = self.addresses(0, Space::Generic, 0);
        let (effect, ordering) = match op {
            MbarrierOp::Init => (Effect::Store, Ordering::Weak),
            MbarrierOp::Test(_) => (Effect::Load, Ordering::Relaxed(Scope::Cluster)),
            _ => (Effect::Update, Ordering::Relaxed(Scope::Cluster)),
        };
        let need = Need { element_bytes: MBARRIER_BYTES as u8, computed: 1, ..Need::default() };
        let manner = Manner::plain(effect, Space::Generic, MBARRIER_BYTES);
        // Threads that all initialise one object give it the same count.
        let changes = |_| op != MbarrierOp::Init;
        self.access(lanes, &addresses, Manner { ordering, need, changes: &changes, ..manner });

        self.each_mbarrier(lanes, |lanes, found| {
            let is_over = |lane| mbarrier::is_odd_phase(self.source(1, lane)) != found.is_odd_phase;
            match op {
                MbarrierOp::Init => (lanes, MbarrierUse::Init),
                MbarrierOp::Test(_) => (lanes & mask_where(is_over), MbarrierUse::Pass),
                // It orders nothing, but the checker must see every phase.
                MbarrierOp::ExpectBytes => (0, MbarrierUse::Pass),
                _ => (lanes, MbarrierUse::Arrive),
            }
        });
    }

    pub(super) fn attach(&self, lanes: u32) {
        self.each_mbarrier(lanes, |lanes, _| (lanes, MbarrierUse::ArriveAfterCopies));
    }

    /// Tells of the use that the lanes at each address make of their `mbarrier`.
    fn each_mbarrier(&self, mut rest: u32, used: impl Fn(u32, Mbarrier) -> (u32, MbarrierUse)) {
        let addresses = self.addresses(0, Space::Generic, 0);
        while rest != 0 {
            let address = addresses[first_lane(rest)];
            let alike = rest & mask_where(|lane| addresses[lane] == address);
            rest &= !alike;
            if let Some(found) = self.mbarrier_at(address) {
                let (lanes, how) = used(alike, found);
                self.tell(&Event::Mbarrier(lanes, found, how));
            }
        }
    }
}
