//! Where a stopped warp's lanes are, for a checker.

use warplift_events::check::{Cause, Wait};
use warplift_ir::{Barrier, BlockId};

use super::{State, Warp};
use crate::analysis::Point;
use crate::flat::{Action, Flat};
use crate::frame::Registers;

impl Warp {
    /// What holds each group of its lanes, or none for a group that will go on by itself.
    /// `is_held` says whether it has yet to be released from a barrier at which it stopped.
    pub fn waits(&mut self, is_held: bool) -> Vec<Option<Wait>> {
        let lanes = Registers { frame: self.frame.bytes(), scratch: &mut [] }.header().active;
        let flat = &self.runner.code.flat;
        match self.runner.state {
            State::Compiled(_, Point::End(block)) => vec![wait(flat, block, lanes, is_held)],
            State::Compiled(_, Point::Start(block)) => vec![wait(flat, block, lanes, false)],
            State::Stepwise => {
                let groups = self.runner.groups.places();
                groups.map(|(block, lanes, meets)| wait(flat, block, lanes, meets)).collect()
            }
            State::Synced(..) | State::Parked(_) | State::Held | State::Exited => Vec::new(),
        }
    }
}

fn wait(flat: &Flat, block: BlockId, lanes: u32, meets: bool) -> Option<Wait> {
    let Some(meeting) = flat.block(block).meeting().filter(|_| meets) else {
        return flat.polled_at(block).map(|location| Wait { lanes, location, cause: Cause::Loop });
    };
    let cause = match meeting.action {
        Action::Barrier(Barrier { is_aligned: true, has_count: false, .. }) => {
            Cause::AlignedBarrier
        }
        Action::Barrier(_) => Cause::Barrier,
        _ => Cause::Collective,
    };
    Some(Wait { lanes, location: meeting.location, cause })
}
