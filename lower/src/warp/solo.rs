//! Takes the last few lanes of a loop through it one at a time.

use smallvec::SmallVec;
use warplift_ir::BlockId;

use super::{Runner, State, convert, not_compiled};
use crate::Code;
use crate::analysis::{Point, Version};
use crate::frame::{FrameLayout, Place, Registers};
use crate::helpers::Context;

/// Lanes that have stopped at a block.
type Stopped = (BlockId, u32);

impl Runner {
    /// Runs the active lanes out of a loop of the masked version.
    pub(super) fn run_solo(&mut self, cx: &mut Context<'_>, head: BlockId) {
        let code = &*self.code;
        let solo = match code.solo(head) {
            Ok(solo) => solo,
            Err(error) => return self.hold(not_compiled(error)),
        };
        let active = cx.registers.header().active;
        convert::to_lanes(code, &mut cx.registers, Version::Masked, Point::Start(head), active);
        // SAFETY: the frame was made for this code, and the context has the map it is bound to.
        unsafe { solo.native.entry().run(cx, Point::Start(head)) };

        let registers = &mut cx.registers;
        let stops = solo.stops.iter().map(|&(block, mask)| (block, *registers.get::<u32>(mask)));
        let stops: SmallVec<[Stopped; 4]> = stops.filter(|&(_, lanes)| lanes != 0).collect();
        let is_written = |reg| solo.written.binary_search(&reg).is_ok();
        let can_go_on = has_place_for(code, registers, head, &stops)
            && stops.iter().all(|&(block, lanes)| {
                let point = Point::Start(block);
                convert::from_lanes(code, registers, Version::Masked, point, lanes, is_written)
            });
        if can_go_on {
            return self.resume_masked(registers, head, &stops);
        }
        registers.header().active = 0;
        self.go_stepwise(registers, Version::Masked, Point::Start(head));
        stops.into_iter().for_each(|(block, lanes)| self.send(registers, Some(block), lanes));
    }

    /// Lets lanes wait where they left a loop, and picks the earliest that wait anywhere.
    fn resume_masked(&mut self, registers: &mut Registers<'_>, head: BlockId, stops: &[Stopped]) {
        let earliest = occupied(&self.code, registers, head, stops).min();
        for &(block, lanes) in stops {
            if self.code.flat.block(block).only_exits() {
                registers.header().alive &= !lanes;
            } else {
                *registers.get_mut::<u32>(waiting(block)) |= lanes;
            }
        }
        self.state = earliest.map_or(State::Exited, |block| {
            registers.header().active = std::mem::take(registers.get_mut(waiting(block)));
            State::Compiled(Version::Masked, Point::Start(block))
        });
    }
}

fn waiting(block: BlockId) -> Place {
    Place::Frame(FrameLayout::waiting(block))
}

/// The blocks that have lanes, once some have stopped.
fn occupied(
    code: &Code,
    registers: &Registers<'_>,
    head: BlockId,
    stops: &[Stopped],
) -> impl Iterator<Item = BlockId> + Clone {
    let frontier = code.analysis(Version::Masked).frontier(head).iter().copied();
    let stopped = stops.iter().map(|&(block, _)| block);
    frontier
        .filter(|&block| *registers.get::<u32>(waiting(block)) != 0)
        .chain(stopped.filter(|&block| !code.flat.block(block).only_exits()))
}

/// Whether the masked version will look for lanes wherever they now are.
///
/// It may not if another thread's stores have made them disagree on a branch that is uniform.
fn has_place_for(code: &Code, registers: &Registers<'_>, head: BlockId, stops: &[Stopped]) -> bool {
    let mut occupied = occupied(code, registers, head, stops);
    occupied.clone().min().is_none_or(|earliest| {
        let frontier = code.analysis(Version::Masked).frontier(earliest);
        code.flat.loop_blocks(head).all(|inside| inside != earliest)
            && occupied.all(|block| block == earliest || frontier.contains(&block))
    })
}
