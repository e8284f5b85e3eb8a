//! Takes lanes through divergent loops of gathers one at a time.

use smallvec::SmallVec;
use warplift_ir::BlockId;

use super::{Runner, State, convert, not_compiled};
use crate::Code;
use crate::analysis::{Point, Region, Version};
use crate::codegen::SoloStop;
use crate::frame::{FrameLayout, Place, Registers};
use crate::helpers::Context;
use crate::lanes::FULL;

/// Lanes that have stopped at a block.
type Stopped<'a> = (&'a SoloStop, u32);

impl Runner {
    /// Runs the active lanes out of a region, and then gives them back to their version.
    pub(super) fn run_solo(&mut self, cx: &mut Context<'_>, version: Version, region: Region) {
        let code = &*self.code;
        let solo = match code.solo(version, region) {
            Ok(solo) => solo,
            Err(error) => return self.hold(not_compiled(error)),
        };
        // SAFETY: the frame was made for this code, and the context has the map it is bound to.
        unsafe { solo.native.entry().run(cx, region.entry) };

        let registers = &mut cx.registers;
        let mut stops = SmallVec::<[Stopped<'_>; 4]>::new();
        for stop in &solo.stops {
            if let lanes @ 1.. = *registers.get::<u32>(stop.lanes) {
                stops.push((stop, lanes));
            }
        }
        let (Point::Start(first) | Point::End(first)) = region.entry;
        let has_place = match (version, &stops[..]) {
            (Version::Converged, &[(stop, FULL)]) => Some(stop.block) == region.join,
            (Version::Converged, _) => false,
            (Version::Masked, _) => has_place_for(code, registers, first, &stops),
        };
        if has_place && stops.iter().all(|&stopped| reshape(code, registers, stopped)) {
            self.state = match version {
                Version::Converged => State::Compiled(version, Point::Start(stops[0].0.block)),
                Version::Masked => resume_masked(code, registers, first, &stops),
            };
            return;
        }

        let active = std::mem::take(&mut registers.header().active);
        let is_unchanged = |reg| !solo.written.contains(&reg);
        convert::some_to_lanes(code, registers, version, region.entry, active, is_unchanged);
        let stops: Vec<_> = stops.into_iter().map(|(stop, lanes)| (stop.block, lanes)).collect();
        self.go_stepwise(registers, version, Point::Start(first));
        stops.into_iter().for_each(|(block, lanes)| self.send(registers, Some(block), lanes));
    }
}

/// Gives registers the shapes that their version expects at a stop, if their values fit them.
fn reshape(code: &Code, registers: &mut Registers<'_>, (stop, lanes): Stopped<'_>) -> bool {
    for (reg, affine) in &stop.spreads {
        convert::spread(code, registers, *reg, affine, lanes);
    }
    stop.gathers.iter().all(|(reg, affine)| convert::gather(code, registers, *reg, affine, lanes))
}

/// Lets lanes wait where they left a loop, and picks the earliest that wait anywhere.
fn resume_masked(
    code: &Code,
    registers: &mut Registers<'_>,
    head: BlockId,
    stops: &[Stopped<'_>],
) -> State {
    let earliest = occupied(code, registers, head, stops).min();
    for &(stop, lanes) in stops {
        if code.flat.block(stop.block).only_exits() {
            registers.header().alive &= !lanes;
        } else {
            *registers.get_mut::<u32>(waiting(stop.block)) |= lanes;
        }
    }
    earliest.map_or(State::Exited, |block| {
        registers.header().active = std::mem::take(registers.get_mut(waiting(block)));
        State::Compiled(Version::Masked, Point::Start(block))
    })
}

fn waiting(block: BlockId) -> Place {
    Place::Frame(FrameLayout::waiting(block))
}

/// The blocks that have lanes, once some have stopped.
fn occupied(
    code: &Code,
    registers: &Registers<'_>,
    head: BlockId,
    stops: &[Stopped<'_>],
) -> impl Iterator<Item = BlockId> + Clone {
    let frontier = code.analysis(Version::Masked).frontier(head).iter().copied();
    let stopped = stops.iter().map(|(stop, _)| stop.block);
    frontier
        .filter(|&block| *registers.get::<u32>(waiting(block)) != 0)
        .chain(stopped.filter(|&block| !code.flat.block(block).only_exits()))
}

/// Whether the masked version will look for lanes wherever they now are.
///
/// It may not if another thread's stores have made them disagree on a branch that is uniform.
fn has_place_for(
    code: &Code,
    registers: &Registers<'_>,
    head: BlockId,
    stops: &[Stopped<'_>],
) -> bool {
    let mut occupied = occupied(code, registers, head, stops);
    occupied.clone().min().is_none_or(|earliest| {
        let frontier = code.analysis(Version::Masked).frontier(earliest);
        code.flat.loop_blocks(head).all(|inside| inside != earliest)
            && occupied.all(|block| block == earliest || frontier.contains(&block))
    })
}
