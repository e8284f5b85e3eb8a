//! Schedules a warp's lanes one compiled block at a time, with every register varying.
//!
//! This is independent thread scheduling in full: lanes can wait at a barrier, at a collective or
//! in a polling loop while the others run, and can meet at different instructions.

use warplift_ir::{Barrier, BlockId, Collective};

use super::{Runner, State, Stop, arrival, convert, held_source, not_compiled};
use crate::analysis::{Point, Shape, Version};
use crate::codegen::{Exit, LOOP_BUDGET, loop_cost};
use crate::flat::{Action, End, Inst};
use crate::frame::{FrameLayout, Held, Place, Registers};
use crate::helpers::Context;
use crate::helpers::collective::{Answers, Offers};
use crate::helpers::events::Entry;
use crate::lanes::{FULL, first_lane};
use crate::{Code, Fault, FaultKind, Tier};

/// The most blocks that run between attempts to return to a whole version.
const MAX_PATIENCE: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Ready,
    /// Out of budget: it runs again when the warp does.
    Resting,
    /// In a block that is a meeting, for which some lanes are missing.
    Meeting,
}

/// Lanes that are at the start of one block.
#[derive(Clone, Copy)]
struct Group {
    block: BlockId,
    lanes: u32,
    status: Status,
}

#[derive(Default)]
pub(super) struct Groups {
    groups: Vec<Group>,
    /// Blocks to run before the next attempt to leave, and how many after that attempt fails.
    countdown: u32,
    patience: u32,
}

impl Groups {
    #[inline]
    pub fn reset(&mut self) {
        self.groups.clear();
        self.patience = 0;
    }

    /// Each group's block and lanes, and whether it waits there for others.
    pub fn places(&self) -> impl Iterator<Item = (BlockId, u32, bool)> {
        self.groups.iter().map(|group| (group.block, group.lanes, group.status == Status::Meeting))
    }

    fn add(&mut self, block: BlockId, lanes: u32, status: Status) {
        match self.groups.iter_mut().find(|group| (group.block, group.status) == (block, status)) {
            Some(group) => group.lanes |= lanes,
            None if lanes != 0 => self.groups.push(Group { block, lanes, status }),
            None => {}
        }
    }

    fn take_earliest_ready(&mut self) -> Option<Group> {
        let ready =
            self.groups.iter().enumerate().filter(|(_, group)| group.status == Status::Ready);
        let (index, _) = ready.min_by_key(|(_, group)| group.block)?;
        Some(self.groups.swap_remove(index))
    }

    fn take_all(&mut self, wanted: impl Fn(&Group) -> bool) -> Vec<Group> {
        self.groups.extract_if(.., |group| wanted(group)).collect()
    }
}

fn meeting<'a>(code: &'a Code, group: &Group) -> Option<&'a Inst> {
    code.flat.block(group.block).meeting().filter(|_| group.status == Status::Meeting)
}

fn varying(code: &Code) -> impl Fn(warplift_ir::Reg) -> Held + Copy {
    |reg| code.layout.held(&code.flat, reg, &Shape::Varying)
}

impl Runner {
    /// Takes over from a version that has stopped at a point.
    pub(super) fn go_stepwise(
        &mut self,
        registers: &mut Registers<'_>,
        version: Version,
        point: Point,
    ) {
        let (Point::Start(block) | Point::End(block)) = point;
        let active = registers.header().active;
        for &later in self.code.analysis(version).frontier(block) {
            let waiting: u32 =
                std::mem::take(registers.get_mut(Place::Frame(FrameLayout::waiting(later))));
            if waiting != 0 {
                convert::to_lanes(&self.code, registers, version, Point::Start(later), waiting);
                self.groups.add(later, waiting, Status::Ready);
            }
        }
        convert::to_lanes(&self.code, registers, version, point, active);
        match point {
            Point::Start(_) => self.groups.add(block, active, Status::Ready),
            Point::End(_) => self.advance(registers, block, active),
        }
        // The version has just failed at this block, so at least that one runs here.
        self.groups.countdown = 1;
        self.state = State::Stepwise;
    }

    /// Runs blocks until the warp stops, or a whole version can take over.
    #[inline(never)]
    pub(super) fn run_stepwise(&mut self, cx: &mut Context<'_>) {
        loop {
            let stop = match self.groups.take_earliest_ready() {
                Some(group) if self.try_leaving(&mut cx.registers, group) => return,
                Some(group) => self.step(cx, group).err(),
                None => self.when_none_is_ready(cx),
            };
            match stop {
                Some(Stop::Exited) => {
                    self.state = State::Exited;
                    return;
                }
                Some(stop) => return self.hold(stop),
                None => {}
            }
        }
    }

    fn try_leaving(&mut self, registers: &mut Registers<'_>, group: Group) -> bool {
        let groups = &mut self.groups;
        if groups.countdown > 0 || !groups.groups.is_empty() || self.tier == Tier::Stepwise {
            groups.countdown = groups.countdown.saturating_sub(1);
            return false;
        }
        let point = Point::Start(group.block);
        let may_converge = group.lanes == FULL && self.tier == Tier::Converged;
        for version in
            [Version::Converged, Version::Masked].into_iter().skip(usize::from(!may_converge))
        {
            if convert::from_lanes(&self.code, registers, version, point, group.lanes) {
                registers.header().active = group.lanes;
                self.state = State::Compiled(version, point);
                return true;
            }
        }
        groups.countdown = groups.patience;
        groups.patience = (2 * groups.patience + 1).min(MAX_PATIENCE);
        false
    }

    fn step(
        &mut self,
        cx: &mut Context<'_>,
        Group { block: id, lanes, .. }: Group,
    ) -> Result<(), Stop> {
        let block = self.code.flat.block(id);
        let header = cx.registers.header();
        header.budget -= block.heads.map_or(0, loop_cost);
        if header.budget < 0 {
            header.budget = LOOP_BUDGET;
            self.groups.add(id, lanes, Status::Resting);
            return Ok(());
        }
        if self.code.flat.is_timed() && Entry::new(&self.code.flat, id).pauses(cx, lanes) {
            self.groups.add(id, lanes, Status::Ready);
            return Err(cx.waits.pause());
        }
        let header = cx.registers.header();
        match block.meeting().map(|inst| inst.action) {
            Some(Action::Collective(op)) => {
                self.groups.add(id, lanes, Status::Meeting);
                self.exchange(&mut cx.registers, op);
                return Ok(());
            }
            Some(Action::Matrix(_)) if lanes == header.alive => {}
            Some(_) => {
                self.groups.add(id, lanes, Status::Meeting);
                return Ok(());
            }
            None => {}
        }

        header.active = lanes;
        if !block.insts.is_empty() {
            let native = self.code.step(id).map_err(not_compiled)?;
            // SAFETY: the frame was made for this code, and the context has the map it is bound to.
            if unsafe { native.entry().run(cx, Point::Start(id)) } != Exit::Done {
                return Err(Stop::Fault(
                    cx.fault.take().expect("a step is refused only for a fault"),
                ));
            }
        }
        if let End::Fault(kind, location) = block.end {
            return Err(Stop::Fault(Fault::new(kind, first_lane(lanes), location)));
        }
        self.advance(&mut cx.registers, id, lanes);
        Ok(())
    }

    /// Sends lanes on from the end of a block.
    fn advance(&mut self, registers: &mut Registers<'_>, from: BlockId, lanes: u32) {
        let edges = match self.code.flat.block(from).end {
            End::Jump(next) => [(Some(next), lanes), (None, 0)],
            End::Branch { predicate, taken, otherwise } => {
                let holds = registers.mask(&varying(&self.code)(predicate));
                [(Some(taken), lanes & holds), (Some(otherwise), lanes & !holds)]
            }
            End::Exit | End::Fault(..) => [(None, lanes), (None, 0)],
        };
        edges.into_iter().for_each(|(next, lanes)| self.send(registers, next, lanes));
    }

    /// Makes lanes ready at a block, or with none makes them exit.
    pub(super) fn send(&mut self, registers: &mut Registers<'_>, to: Option<BlockId>, lanes: u32) {
        match to.filter(|&to| !self.code.flat.block(to).only_exits()) {
            Some(to) => self.groups.add(to, lanes, Status::Ready),
            None => registers.header().alive &= !lanes,
        }
    }

    /// Completes the exchanges of one kind for which every lane has arrived, at any instruction.
    fn exchange(&mut self, registers: &mut Registers<'_>, op: Collective) {
        let code = self.code.clone();
        let is_here = |group: &Group| {
            meeting(&code, group).is_some_and(|inst| inst.action == Action::Collective(op))
        };
        let groups = self.groups.take_all(is_here);
        let inst = |group: &Group| &code.flat.block(group.block).insts[0];

        let (mut offers, mut present) = (Offers::default(), 0);
        for group in &groups {
            let sources: Vec<Held> =
                inst(group).sources.iter().map(|&s| held_source(s, varying(&code))).collect();
            offers.merge(&Offers::read(op, registers, &sources), group.lanes);
            present |= group.lanes;
        }
        let mut answers = Answers::default();
        let served = offers.exchange(op, present, registers.header().alive, &mut answers);
        for group in &groups {
            let dests: Vec<Held> = inst(group).dests.iter().copied().map(varying(&code)).collect();
            answers.write(registers, &dests, group.lanes & served);
            self.advance(registers, group.block, group.lanes & served);
            self.groups.add(group.block, group.lanes & !served, Status::Meeting);
        }
    }

    /// Finds out why no lane can run. `None` means that some can now.
    fn when_none_is_ready(&mut self, cx: &mut Context<'_>) -> Option<Stop> {
        let registers = &mut cx.registers;
        // Lanes that have exited since a meeting began are no longer awaited.
        let alive = registers.header().alive;
        for group in self.groups.groups.clone() {
            match meeting(&self.code, &group).map(|inst| inst.action) {
                Some(Action::Collective(op)) => self.exchange(registers, op),
                Some(Action::Matrix(_)) if group.lanes == alive => {
                    self.groups.groups[0].status = Status::Ready
                }
                _ => {}
            }
        }
        let has = |status| self.groups.groups.iter().any(|group| group.status == status);
        if has(Status::Ready) || registers.header().alive != alive {
            return None;
        }
        if has(Status::Resting) {
            let mut resting = 0;
            for group in self.groups.take_all(|group| group.status == Status::Resting) {
                resting |= group.lanes;
                self.groups.add(group.block, group.lanes, Status::Ready);
            }
            return Some(cx.waits.stop(resting));
        }
        Some(if alive == 0 { Stop::Exited } else { self.barrier_or_deadlock(registers) })
    }

    fn barrier_or_deadlock(&self, registers: &Registers<'_>) -> Stop {
        let (code, groups) = (&*self.code, &self.groups.groups);
        let inst = |group: &Group| &code.flat.block(group.block).insts[0];
        let arrivals = groups.iter().map(|group| {
            let is_barrier = matches!(inst(group).action, Action::Barrier(_));
            is_barrier.then(|| arrival(inst(group), registers, group.lanes, varying(code)))
        });
        let whole = arrivals.reduce(|a, b| {
            let (a, b) = a.zip(b).filter(|(a, b)| a.barrier == b.barrier)?;
            Some(super::Arrival { threads: a.threads + b.threads, ayes: a.ayes + b.ayes, ..a })
        });
        if let Some(arrival) = whole.flatten() {
            return Stop::Barrier(arrival);
        }

        let describe = |group: &Group| {
            let Inst { action, sources, location, .. } = inst(group);
            let operand = |source: &_| {
                registers.lane(&held_source(*source, varying(code)), first_lane(group.lanes))
            };
            let what = match action {
                Action::Barrier(_) if operand(&sources[0]) == Barrier::OF_CLUSTER.into() => {
                    "at the cluster's barrier".to_owned()
                }
                Action::Barrier(_) => format!("at barrier {}", operand(&sources[0])),
                Action::Collective(_) => {
                    format!("for lanes {:#010x}", operand(&sources[sources.len() - 1]))
                }
                _ => "for the whole warp".to_owned(),
            };
            format!("lanes {:#010x} wait {what} on PTX line {}", group.lanes, location.line)
        };
        let fault =
            Fault::new(FaultKind::Deadlock, first_lane(groups[0].lanes), inst(&groups[0]).location);
        Stop::Fault(fault.explained(groups.iter().map(describe).collect::<Vec<_>>().join("; ")))
    }

    pub(super) fn release_stepwise(&mut self, registers: &mut Registers<'_>, result: u32) {
        for group in self.groups.take_all(|_| true) {
            if let Some(&dest) = self.code.flat.block(group.block).insts[0].dests.first() {
                registers.set(&varying(&self.code)(dest), group.lanes, |_| result.into());
            }
            self.advance(registers, group.block, group.lanes);
        }
        self.groups.countdown = 0;
    }
}
