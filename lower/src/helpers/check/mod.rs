//! The probes that tell a checker what a warp does. None changes anything, and none faults.

mod asynchronous;
mod collective;
mod matrix;
mod memory;

use std::cell::Cell;

use warplift_events::check::{Area, Event, Site, Warp};
use warplift_ir::{Location, Space};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::flat::{Probe, Subject};
use crate::frame::{Header, Held, window_index};
use crate::lanes::{WARP_SIZE, first_lane, mask_where, per_lane};

type Addresses = [u64; WARP_SIZE];

pub(super) fn callout(probe: Probe, operands: Operands, at: Location) -> Callout {
    Callout::of(Prober { probe, operands, at })
}

struct Prober {
    probe: Probe,
    operands: Operands,
    at: Location,
}

impl Helper for Prober {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let (header, Probe { site, subject }) = (*cx.registers.header(), self.probe);
        let rank = (header.windows[0].base - header.cluster.base) >> header.cluster_stride.ilog2();
        let number = cx.first_thread.index / WARP_SIZE as u32;
        let warp = Warp { rank: rank as u32, number, alive: header.alive };
        let Operands { dests, sources, local_stride, .. } = &self.operands;
        let mut scene = Scene {
            cx,
            header,
            warp,
            site,
            sources,
            local_stride: *local_stride,
            at: self.at,
            unwritten: Cell::new(0),
        };
        match subject {
            Subject::Load(access, need, used) => match dests.first() {
                Some(doubt) => scene.load_in_doubt(mask, access, doubt),
                None => scene.load(mask, access, need, used),
            },
            Subject::Use => scene.use_values(mask),
            Subject::Store(access) => scene.store(mask, access),
            Subject::Atomic(op, access, need) => scene.atomic(mask, op, access, need),
            Subject::Copy(op) => scene.copy(mask, op),
            Subject::Mbarrier(op) => scene.use_mbarrier(mask, op),
            Subject::Attach => scene.attach(mask),
            Subject::Collective(op, is_trusted) => scene.collective(mask, op, is_trusted),
            Subject::Synced => scene.synced(mask),
            Subject::Matrix(op, registers) => scene.matrix(op, registers),
            Subject::Fence(scope) => scene.tell(&Event::Fence(mask, scope)),
            Subject::Commit(queue) => scene.tell(&Event::Commit(mask, queue)),
            Subject::Drain(queue, pending) => scene.tell(&Event::Drain(mask, queue, pending)),
            Subject::Call(result_bytes) => scene.call(mask, result_bytes),
        }
        Ok(())
    }
}

/// A warp at a probe.
struct Scene<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    header: Header,
    warp: Warp,
    site: Site,
    sources: &'a [Held],
    local_stride: u64,
    at: Location,
    /// The lanes that the checker has said find no written bytes.
    unwritten: Cell<u32>,
}

impl Scene<'_, '_> {
    #[inline(always)]
    fn tell(&self, event: &Event<'_>) {
        self.unwritten.set(self.unwritten.get() | self.cx.host.check(self.warp, event));
    }

    /// Each lane's address in a state space. One that is just below a window stays just below.
    #[inline(always)]
    fn addresses(&self, source: usize, space: Space, offset: i64) -> Addresses {
        if window_index(space).is_some() {
            let bases = self.cx.registers.narrow(&self.sources[source]);
            per_lane(|lane| bases[lane].wrapping_add(offset as u32).cast_signed() as u64)
        } else {
            let bases = self.cx.registers.wide(&self.sources[source]);
            per_lane(|lane| bases[lane].wrapping_add_signed(offset))
        }
    }

    fn local_base(&self, lane: usize) -> u64 {
        self.header.windows[1].base + lane as u64 * self.local_stride
    }

    /// Copies what a lane finds at an address, if that is legal to touch.
    fn read(&self, space: Space, address: u64, lane: usize, bytes: &mut [u8]) -> Option<()> {
        let base = match space {
            Space::Shared => self.header.windows[0].base,
            Space::Local => self.local_base(lane),
            _ => 0,
        };
        self.cx.memory.read(base.wrapping_add(address), bytes)
    }

    /// The rank and the offset of a generic address, if it is in the cluster's shared memory.
    #[inline(always)]
    fn in_cluster(&self, address: u64) -> Option<(u32, u64)> {
        let Header { cluster, cluster_stride, .. } = self.header;
        let offset = address.wrapping_sub(cluster.base);
        (offset < cluster.size)
            .then(|| ((offset >> cluster_stride.ilog2()) as u32, offset & (cluster_stride - 1)))
    }

    /// Visits the lanes in each area that some addresses are in, with their addresses there.
    #[inline(always)]
    fn sort(
        &self,
        space: Space,
        mut lanes: u32,
        at: &Addresses,
        visit: impl Fn(Area, u32, &Addresses),
    ) {
        let area = match space {
            Space::Shared => Area::Shared(self.warp.rank),
            Space::Local => Area::Local,
            _ => Area::Global,
        };
        if space == Space::Generic {
            let frames = WARP_SIZE as u64 * self.local_stride;
            let local =
                lanes & mask_where(|lane| at[lane].wrapping_sub(self.local_base(0)) < frames);
            if local != 0 {
                visit(
                    Area::Local,
                    local,
                    &per_lane(|lane| at[lane].wrapping_sub(self.local_base(lane))),
                );
            }
            let mut shared = lanes & mask_where(|lane| self.in_cluster(at[lane]).is_some());
            lanes &= !(local | shared);
            while shared != 0 {
                let places = per_lane(|lane| self.in_cluster(at[lane]).unwrap_or_default());
                let rank = places[first_lane(shared)].0;
                let alike = shared & mask_where(|lane| places[lane].0 == rank);
                visit(Area::Shared(rank), alike, &places.map(|(_, offset)| offset));
                shared &= !alike;
            }
        }
        if lanes != 0 {
            visit(area, lanes, at);
        }
    }
}
