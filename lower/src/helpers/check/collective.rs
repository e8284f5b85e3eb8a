//! The probes of a warp's collectives.

use warplift_events::check::Event;
use warplift_ir::{Collective, ShuffleMode};

use super::Scene;
use crate::helpers::collective::shuffle_sources;
use crate::lanes::{FULL, WARP_SIZE, first_lane, has_lane, lanes_in, mask_where};

/// Whether a shift may be a step of a tree over all its members, which are an aligned group of a
/// power of two. The lanes that then look past the end have no part in the result.
fn is_step_of_tree(mode: ShuffleMode, members: u32, lane: usize, source: usize) -> bool {
    let (first, count) = (members.trailing_zeros(), members.count_ones());
    let distance = lane.abs_diff(source) as u32;
    matches!(mode, ShuffleMode::Up | ShuffleMode::Down)
        && count.is_power_of_two()
        && first.is_multiple_of(count)
        && (members >> first).trailing_ones() == count
        && distance < count
}

impl Scene<'_, '_> {
    fn members(&self) -> [u32; WARP_SIZE] {
        self.cx.registers.narrow(&self.sources[self.sources.len() - 1])
    }

    #[inline(always)]
    pub(super) fn collective(&self, lanes: u32, op: Collective, is_trusted: bool) {
        let (members, alive) = (self.members(), self.warp.alive);
        let is_whole =
            lanes == alive && lanes & mask_where(|lane| alive & !members[lane] != 0) == 0;
        if is_whole && op != Collective::Sync {
            self.tell(&Event::Exchange);
        }
        if is_whole && alive == FULL {
            return;
        }
        let absent = |lane: usize, needed: usize| {
            let (site, members, needed) = (self.site, members[lane], needed as u32);
            self.tell(&Event::Absent { site, lane: lane as u32, members, needed });
        };
        let omitted = lanes & mask_where(|lane| !has_lane(members[lane], lane));
        if omitted != 0 {
            return lanes_in(omitted).for_each(|lane| absent(lane, lane));
        }
        let (Collective::Shuffle(mode), true) = (op, is_trusted) else { return };
        let [b, c] = [1, 2].map(|source| self.cx.registers.narrow(&self.sources[source]));
        let (sources, _) = shuffle_sources(mode, &b, &c);
        for lane in lanes_in(lanes) {
            let (present, source) = (members[lane] & alive, sources[lane] as usize);
            if !has_lane(present, source) && !is_step_of_tree(mode, present, lane, source) {
                absent(lane, source);
            }
        }
    }

    pub(super) fn synced(&self, mut rest: u32) {
        let masks = self.members();
        while rest != 0 {
            let members = masks[first_lane(rest)];
            let lanes = rest & mask_where(|lane| masks[lane] == members);
            self.tell(&Event::Synced { lanes, members: members & self.warp.alive });
            rest &= !lanes;
        }
    }
}
