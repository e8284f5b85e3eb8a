//! Control flow: a function's entries, its branches, and the scheduling of divergent lanes.
//!
//! In the masked version each block has a mask of the lanes that wait at it, and the earliest
//! block with any runs next. The analysis knows where lanes can be waiting, so only those masks
//! are probed.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, JumpTableData, Value, types};
use warplift_ir::{Barrier, BarrierKind, BlockId, Reg};

use super::Draft;
use super::block;
use super::emit::Scalars;
use super::function::{ACTIVE, CHECKED, Function, Mask, compile};
use super::native::{CompileError, Exit, Resume};
use super::plan::{Addressing, Kept, Plan};
use crate::analysis::{Analysis, Point, Shape, Version};
use crate::flat::{Action, Block, End, Flat, Inst, Loop, Source};
use crate::frame::{FrameLayout, Header, Place};
use crate::helpers::events::Entry;
use crate::lanes::FULL;

const ALIVE: Place = Place::Frame(offset_of!(Header, alive) as u32);
const NEXT: Place = Place::Frame(offset_of!(Header, next) as u32);
const RESUME: Place = Place::Frame(offset_of!(Header, resume) as u32);
pub(super) const BUDGET: Place = Place::Frame(offset_of!(Header, budget) as u32);

/// What a warp may spend on loops before it lets others run.
pub(crate) const LOOP_BUDGET: i64 = 1 << 20;

/// What one iteration spends. Even a working loop yields in the end, so that it can be cancelled.
pub(crate) fn loop_cost(kind: Loop) -> i64 {
    match kind {
        Loop::Working => 1,
        Loop::Polling => LOOP_BUDGET / 64,
    }
}

/// Pays for one iteration of a loop, or goes to `tired`.
fn spend_budget(f: &mut Function<'_>, kind: Loop, tired: ir::Block) {
    let budget = f.load(types::I64, BUDGET);
    let budget = f.b.ins().iadd_imm_s(budget, -loop_cost(kind));
    f.store(budget, BUDGET);
    let is_spent = f.b.ins().icmp_imm_s(IntCC::SignedLessThan, budget, 0);
    f.branch_off(is_spent, tired);
}

/// Compiles one block's instructions, for any lanes, with every register varying.
pub(crate) fn step(flat: &Flat, layout: &FrameLayout, id: BlockId) -> Result<Draft, CompileError> {
    compile(flat, layout, |f| {
        let mask = Mask::Some(f.load(types::I32, ACTIVE));
        let kept = flat.liveness.at_end(id).iter().map(|&reg| Kept::spread(reg));
        let plan = Plan::new(
            flat,
            &flat.block(id).insts,
            &|_| Shape::Varying,
            kept,
            None,
            Addressing::Helpers,
        );
        block::emit(f, &plan, id, mask);
        f.leave(Exit::Done, Mask::Full);
    })
}

/// Compiles a whole kernel.
pub(crate) fn whole(
    flat: &Flat,
    layout: &FrameLayout,
    analysis: &Analysis,
    version: Version,
) -> Result<Draft, CompileError> {
    let _span = tracing::debug_span!("compile", ?version, blocks = flat.blocks.len()).entered();
    compile(flat, layout, |f| {
        let mut labelled = || {
            let block = f.b.create_block();
            if version == Version::Masked {
                f.b.append_block_param(block, types::I32);
            }
            block
        };
        let starts = flat.block_ids().map(|_| labelled()).collect();
        let ends = flat.block_ids().map(|_| labelled()).collect();
        let probes = flat.block_ids().map(|_| None).collect();
        let (done, pass) = (f.b.create_block(), f.b.create_block());
        let mut control = Control { f, analysis, version, starts, ends, probes, done, pass };
        let dispatch = control.entries();
        control.fill_pass(dispatch);
        flat.block_ids().for_each(|id| control.block(id));
        control.fill_probes();
    })
}

struct Control<'a, 'f> {
    f: &'a mut Function<'f>,
    analysis: &'a Analysis,
    version: Version,
    /// For each block, the code at its two points. In the masked version these take the mask.
    starts: Vec<ir::Block>,
    ends: Vec<ir::Block>,
    /// For each block, code that runs it if lanes wait there, and otherwise tries the next.
    probes: Vec<Option<ir::Block>>,
    /// The code that parks a warp whose lanes have all exited.
    done: ir::Block,
    /// The code that goes on from a parked warp to the next, if there is one.
    pass: ir::Block,
}

impl<'f> Control<'_, 'f> {
    fn is_barrier(&self, id: BlockId) -> bool {
        self.f
            .flat
            .block(id)
            .meeting()
            .is_some_and(|inst| matches!(inst.action, Action::Barrier(_)))
    }

    fn has_end_entry(&self, id: BlockId) -> bool {
        self.is_barrier(id) || self.analysis.may_split(id)
    }

    /// Gives the block that takes a frame and the index of an entry, and goes there.
    fn entries(&mut self) -> ir::Block {
        let (dispatch, f) = (self.f.b.create_block(), &mut *self.f);
        f.b.ins().jump(dispatch, &[f.frame.into(), f.entry.into()]);
        f.b.switch_to_block(dispatch);
        [f.frame, f.entry] =
            [types::I64, types::I32].map(|ty| f.b.append_block_param(dispatch, ty));
        let mask = match self.version {
            Version::Converged => Vec::new(),
            Version::Masked => vec![self.f.load(types::I32, ACTIVE).into()],
        };
        let mut calls = Vec::new();
        for id in self.f.flat.block_ids() {
            calls.push(self.f.b.func.dfg.block_call(self.starts[id.index()], &mask));
            let (end, args) = if self.has_end_entry(id) {
                (self.ends[id.index()], &mask[..])
            } else {
                (self.done, &[][..])
            };
            calls.push(self.f.b.func.dfg.block_call(end, args));
        }
        let default = self.f.b.func.dfg.block_call(self.done, &[]);
        let table = self.f.b.create_jump_table(JumpTableData::new(default, &calls));
        self.f.b.ins().br_table(self.f.entry, table);
        dispatch
    }

    fn fill_pass(&mut self, dispatch: ir::Block) {
        self.f.b.switch_to_block(self.done);
        self.park(Resume::EXITED);

        let (f, pass) = (&mut *self.f, self.pass);
        let (goes_on, returns) = (f.b.create_block(), f.cold_exit(Exit::Parked, Mask::Full));
        f.b.switch_to_block(pass);
        let next = f.load(types::I64, NEXT);
        f.b.ins().brif(next, goes_on, &[], returns, &[]);
        f.b.switch_to_block(goes_on);
        let (_, offset) = f.locate(RESUME);
        let resume = f.b.ins().load(types::I32, CHECKED, next, offset);
        f.b.ins().jump(dispatch, &[next.into(), resume.into()]);
    }

    fn park(&mut self, resume: Resume) {
        let resume = self.f.b.ins().iconst(types::I32, i64::from(resume.0));
        self.f.store(resume, RESUME);
        self.f.b.ins().jump(self.pass, &[]);
    }

    fn enter(&mut self, label: ir::Block) -> Mask {
        self.f.b.switch_to_block(label);
        self.f.b.block_params(label).first().map_or(Mask::Full, |&mask| Mask::Some(mask))
    }

    fn jump(&mut self, label: ir::Block, mask: Mask) {
        match mask {
            Mask::Full => self.f.b.ins().jump(label, &[]),
            Mask::Some(mask) => self.f.b.ins().jump(label, &[mask.into()]),
        };
    }

    fn block(&mut self, id: BlockId) {
        let (flat, analysis) = (self.f.flat, self.analysis);
        let mut mask = self.enter(self.starts[id.index()]);
        if let Some(kind) = flat.block(id).heads {
            let tired = self.f.cold_exit(Exit::Tired(id), mask);
            spend_budget(self.f, kind, tired);
            if let (Mask::Some(lanes), Some(limit)) = (mask, analysis.solo_limit(flat, id)) {
                let count = self.f.b.ins().popcnt(lanes);
                let are_few = self.f.b.ins().icmp_imm_u(
                    IntCC::UnsignedLessThanOrEqual,
                    count,
                    i64::from(limit),
                );
                let sparse = self.f.cold_exit(Exit::Sparse(id), mask);
                self.f.branch_off(are_few, sparse);
            }
        }
        if flat.is_timed() {
            let pauses = self.f.call(Entry::new(flat, id).callout(), mask);
            let paused = self.f.cold_exit(Exit::Paused(id), mask);
            self.f.branch_off(pauses, paused);
        }

        let mut holds = None;
        if self.is_barrier(id) {
            self.barrier(id, mask);
        } else {
            holds = block::emit(self.f, &self.plan(id), id, mask);
            if self.has_end_entry(id) {
                self.jump(self.ends[id.index()], mask);
            }
        }
        if self.has_end_entry(id) {
            mask = self.enter(self.ends[id.index()]);
        }
        self.end(id, mask, holds);
    }

    fn plan(&self, id: BlockId) -> Plan<'f> {
        let (flat, analysis) = (self.f.flat, self.analysis);
        let is_live =
            |reg: Reg, at: BlockId| flat.liveness.at_start(at).binary_search(&reg).is_ok();
        let is_awaited = |reg| analysis.frontier(id).iter().any(|&at| is_live(reg, at));
        let Block { insts, end, .. } = flat.block(id);
        // A branch that no warp can enter takes its predicate as it is made.
        let predicate = end.predicate().filter(|_| !self.has_end_entry(id));
        let is_spent = |reg| {
            predicate == Some(reg)
                && analysis.shape(flat, Point::End(id), reg).is_uniform()
                && !end.successors().any(|next| is_live(reg, next))
        };
        let kept = flat.liveness.at_end(id).iter().filter(|&&reg| !is_spent(reg));
        let kept = kept.map(|&reg| Kept::as_it_is(reg, is_awaited(reg)));
        let shape = |reg| analysis.shape(flat, Point::Start(id), reg).as_read();
        let addressing = match self.version {
            Version::Converged => Addressing::Guarded,
            Version::Masked => Addressing::GuardedUnderMask,
        };
        Plan::new(flat, insts, &shape, kept, predicate, addressing)
    }

    fn barrier(&mut self, id: BlockId, mask: Mask) {
        if let Mask::Some(lanes) = mask {
            let alive = self.f.load(types::I32, ALIVE);
            let missing = self.f.b.ins().bxor(alive, lanes);
            let refusal = self.f.cold_exit(Exit::Refused(id), mask);
            self.f.branch_off(missing, refusal);
        }
        let Inst { action, sources, .. } = &self.f.flat.block(id).insts[0];
        let is_plain = matches!(
            action,
            Action::Barrier(Barrier { kind: BarrierKind::Sync, has_count: false, .. })
        ) && matches!(sources[0], Source::Constant(0, _));
        if !is_plain {
            return self.f.leave(Exit::Barrier(id), mask);
        }
        self.f.keep_mask(mask);
        self.park(Resume::after(id));
    }

    fn end(&mut self, id: BlockId, mask: Mask, holds: Option<Value>) {
        let (predicate, taken, otherwise) = match self.f.flat.block(id).end {
            End::Jump(next) => return self.follow(id, next, mask),
            End::Fault(..) => return self.f.leave(Exit::Fault(id), mask),
            End::Exit => return self.exit(id, mask),
            End::Branch { predicate, taken, otherwise } => (predicate, taken, otherwise),
        };
        let shape = self.analysis.shape(self.f.flat, Point::End(id), predicate);
        let place = self.f.layout.place(predicate, shape);
        let holds = holds.unwrap_or_else(|| self.f.load(types::I32, place));
        match mask {
            Mask::Some(mask) if self.analysis.may_split(id) => {
                let to_taken = self.f.b.ins().band(mask, holds);
                let to_otherwise = self.f.b.ins().bxor(mask, to_taken);
                self.split(id, [(taken, to_taken), (otherwise, to_otherwise)]);
            }
            _ => {
                let taken_edge = self.f.b.create_block();
                let any = Scalars(&mut self.f.b).truth(holds);
                self.f.branch_off(any, taken_edge);
                self.follow(id, otherwise, mask);
                self.f.b.switch_to_block(taken_edge);
                if *shape == Shape::Varying {
                    let is_split =
                        self.f.b.ins().icmp_imm_u(IntCC::NotEqual, holds, i64::from(FULL));
                    let split = self.f.cold_exit(Exit::Split(id), mask);
                    self.f.branch_off(is_split, split);
                }
                self.follow(id, taken, mask);
            }
        }
    }

    fn exit(&mut self, id: BlockId, mask: Mask) {
        match (mask, self.analysis.frontier(id).first()) {
            (Mask::Some(mask), Some(&earliest)) => {
                self.retire(mask);
                let probe = self.probe(Some(earliest));
                self.f.b.ins().jump(probe, &[]);
            }
            _ => self.park(Resume::EXITED),
        }
    }

    /// Sends all the running lanes along one edge.
    fn follow(&mut self, from: BlockId, to: BlockId, mask: Mask) {
        if self.f.flat.block(to).only_exits() {
            return self.exit(from, mask);
        }
        if let Some(plan) = self.conversions(from, to) {
            block::emit(self.f, &plan, from, mask);
        }
        match (mask, self.analysis.frontier(from).first()) {
            (Mask::Some(mask), Some(&earliest)) if earliest <= to => {
                self.wait(to, mask);
                let probe = self.probe(Some(earliest));
                self.f.b.ins().jump(probe, &[]);
            }
            _ => self.jump(self.starts[to.index()], mask),
        }
    }

    /// Sends lanes along both edges of a branch. Either set may be empty.
    fn split(&mut self, from: BlockId, mut edges: [(BlockId, Value); 2]) {
        let flat = self.f.flat;
        edges.sort_by_key(|&(to, _)| (flat.block(to).only_exits(), to));
        let mut earliest = self.analysis.frontier(from).first().copied();
        for (position, &(to, mask)) in edges.iter().enumerate().rev() {
            if flat.block(to).only_exits() {
                self.retire(mask);
                continue;
            }
            if let Some(plan) = self.conversions(from, to) {
                let (convert, after) = (self.f.b.create_block(), self.f.b.create_block());
                self.f.b.ins().brif(mask, convert, &[], after, &[]);
                self.f.b.switch_to_block(convert);
                block::emit(self.f, &plan, from, Mask::Some(mask));
                self.f.b.ins().jump(after, &[]);
                self.f.b.switch_to_block(after);
            }
            if position == 0 && earliest.is_none_or(|earliest| to < earliest) {
                let probe = self.probe(earliest);
                self.f.b.ins().brif(mask, self.starts[to.index()], &[mask.into()], probe, &[]);
                return;
            }
            self.wait(to, mask);
            earliest = Some(earliest.map_or(to, |earliest| earliest.min(to)));
        }
        let probe = self.probe(earliest);
        self.f.b.ins().jump(probe, &[]);
    }

    /// Spreads over lanes the scalars that are varying beyond an edge, if there are any.
    fn conversions(&self, from: BlockId, to: BlockId) -> Option<Plan<'static>> {
        let (flat, analysis) = (self.f.flat, self.analysis);
        let before = |reg| analysis.shape(flat, Point::End(from), reg).clone();
        let (regs, shapes) = analysis.live(flat, Point::Start(to));
        let spreads = |(&reg, after): (&Reg, &Shape)| {
            (*after == Shape::Varying && before(reg).affine().is_some())
                .then_some(Kept::spread(reg))
        };
        let kept: Vec<Kept> = regs.iter().zip(shapes).filter_map(spreads).collect();
        (!kept.is_empty()).then(|| Plan::new(flat, &[], &before, kept, None, Addressing::Helpers))
    }

    fn retire(&mut self, lanes: Value) {
        let alive = self.f.load(types::I32, ALIVE);
        let alive = self.f.b.ins().bxor(alive, lanes);
        self.f.store(alive, ALIVE);
    }

    fn wait(&mut self, at: BlockId, lanes: Value) {
        let place = Place::Frame(FrameLayout::waiting(at));
        let waiting = self.f.load(types::I32, place);
        let waiting = self.f.b.ins().bor(waiting, lanes);
        self.f.store(waiting, place);
    }

    /// The code that runs the earliest waiting lanes, none of which are before `earliest`.
    fn probe(&mut self, earliest: Option<BlockId>) -> ir::Block {
        earliest.map_or(self.done, |id| {
            *self.probes[id.index()].get_or_insert_with(|| self.f.b.create_block())
        })
    }

    fn fill_probes(&mut self) {
        for id in self.f.flat.block_ids() {
            let Some(probe) = self.probes[id.index()] else { continue };
            self.f.b.switch_to_block(probe);
            let place = Place::Frame(FrameLayout::waiting(id));
            let waiting = self.f.load(types::I32, place);
            let none = self.f.b.ins().iconst(types::I32, 0);
            self.f.store(none, place);
            let next = self.probe(self.analysis.frontier(id).first().copied());
            self.f.b.ins().brif(waiting, self.starts[id.index()], &[waiting.into()], next, &[]);
        }
    }
}
