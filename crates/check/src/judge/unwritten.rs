//! Reads of bytes that nothing has written.

use warplift_events::check::{Access, Agent, Area, Effect, Site, Warp};

use crate::checker::World;
use crate::memory::{Run, Shadow};
use crate::order::Stamp;
use crate::report::wording::{self, FIX_UNWRITTEN_GLOBAL, FIX_UNWRITTEN_SHARED};
use crate::report::{Act, Story};
use crate::turn::Resident;
use crate::{Kind, WARP_SIZE, members};

/// One lane's read of such bytes.
#[derive(Clone, Copy)]
pub(crate) struct Unwritten {
    stamp: Stamp,
    area: Area,
    address: u64,
    bytes: u32,
    effect: Effect,
    agent: Agent,
}

/// The lanes of a run that use bytes which nothing wrote. An update then counts as writing them.
#[cold]
pub(super) fn needing_unwritten(access: &Access<'_>, shadow: &mut Shadow, run: &Run) -> u32 {
    let (bytes, need) = (u64::from(access.bytes), access.need);
    let is_unwritten = |start: u64, bytes: u64| shadow.is_wholly(start..start + bytes, false);
    let needs = |start: u64| {
        let size = u64::from(need.element_bytes);
        (need.copied != 0 && is_unwritten(start, bytes))
            || members(need.computed.into()).any(|it| is_unwritten(start + it as u64 * size, size))
    };
    let needing = (0..run.bytes / bytes).filter(|index| needs(run.start + index * bytes));
    let lanes = needing.fold(0, |set, index| set | 1 << (run.first_lane + index as usize));
    if access.effect == Effect::Update {
        shadow.set_written(run.start..run.start + run.bytes, true);
    }
    lanes
}

impl World {
    /// Reports a lane's read, or keeps it for its use if it is in doubt.
    pub(super) fn read_unwritten(
        &mut self,
        resident: &mut Resident,
        warp: Warp,
        access: &Access<'_>,
        lane: usize,
        stamp: Stamp,
    ) {
        let Access { site, area, bytes, effect, agent, .. } = *access;
        let read = Unwritten { stamp, area, address: access.addresses[lane], bytes, effect, agent };
        if access.need.is_in_doubt {
            resident
                .doubted
                .insert((warp.rank, warp.number as usize * WARP_SIZE + lane, site), read);
        } else {
            self.report_unwritten(read);
        }
    }

    pub fn use_unwritten(&mut self, resident: &mut Resident, warp: Warp, site: Site, lane: usize) {
        if let Some(read) =
            resident.doubted.remove(&(warp.rank, warp.number as usize * WARP_SIZE + lane, site))
        {
            self.report_unwritten(read);
        }
    }

    fn report_unwritten(
        &mut self,
        Unwritten { stamp, area, address, bytes, effect, agent }: Unwritten,
    ) {
        let World { allocations, tasks, log, .. } = self;
        log.error(Kind::Uninitialized, &[Act::of_stamp(stamp, tasks)], tasks, || {
            let (space, memory, fix) = if area == Area::Global {
                (
                    "global",
                    wording::global(address, allocations.find(address), tasks),
                    FIX_UNWRITTEN_GLOBAL,
                )
            } else {
                (
                    "shared",
                    tasks.grid(tasks.of_block(stamp.block)).describe_shared(address),
                    FIX_UNWRITTEN_SHARED,
                )
            };
            let summary = format!("a read of {space} memory that nothing has written");
            Story {
                summary,
                whats: vec![wording::access(effect, agent, bytes.into())],
                memory: Some(memory),
                fix,
            }
        });
    }
}
