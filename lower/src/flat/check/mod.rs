//! Puts a probe beside each instruction that a checker must hear of.
//!
//! A probe comes first where it can, so that a bad address is judged before it faults. After a
//! meeting it comes second, since only then have all the lanes arrived.

mod doubts;
mod loops;
mod marks;
mod uses;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplift_events::check::{Instruction, Need, Site};
use warplift_ir::{
    Access, AtomicOp, Collective, Compute, CopyOp, GroupKind, GroupOp, Location, MatrixOp,
    MatrixRole, MbarrierOp, Ordering, Scope, Space,
};

use self::doubts::{Doubts, may_be_dropped};
use self::uses::Uses;
use super::builder::Registers;
use super::{Action, Block, Inst, Source};
use crate::SystemCall;

/// It has the sources of the instruction that it is about, unless that is said otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Probe {
    pub site: Site,
    pub subject: Subject,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    /// A compiler may widen a load, so it has a bit for each element that is used at all. If the
    /// probe has a result, that is the value's doubt.
    Load(Access, Need, u8),
    /// Before a use of some values, with their doubts.
    Use,
    Store(Access),
    Atomic(AtomicOp, Access, Need),
    Copy(CopyOp),
    Mbarrier(MbarrierOp),
    /// With the sources of the operation on an `mbarrier` that follows it.
    Attach,
    Fence(Scope),
    /// Before a collective. It says whether a shuffle's result is used whatever lane it is from.
    Collective(Collective, bool),
    /// After a `bar.warp.sync`.
    Synced,
    /// After a matrix instruction, with just the sources that say where in memory it was. It has
    /// the number of registers that were loaded or stored.
    Matrix(MatrixOp, usize),
    Commit(GroupKind),
    Drain(GroupKind, u32),
    /// A call of the system, which writes so many bytes at the address in its first source.
    Call(u32),
}

struct Prober<'a> {
    registers: &'a mut Registers,
    uses: Uses,
    doubts: Doubts,
    marks: Vec<Location>,
    sites: Vec<Instruction>,
    /// A function's copies share their sites.
    known: FxHashMap<[u32; 3], Site>,
}

/// Gives the instruction at each site.
pub(super) fn run(blocks: &mut [Block], registers: &mut Registers) -> Vec<Instruction> {
    blocks.iter_mut().for_each(|block| lend_lines(&mut block.insts));
    let uses = Uses::new(blocks, registers.widths.len());
    let (marks, doubts) =
        (marks::find(blocks, registers.widths.len()), Doubts::new(blocks, registers));
    let mut prober =
        Prober { registers, uses, doubts, marks, sites: Vec::new(), known: FxHashMap::default() };
    for block in blocks {
        let insts = std::mem::take(&mut block.insts);
        for at in 0..insts.len() {
            prober.instruction(&insts[at], &insts[at + 1..], &mut block.insts);
        }
        let doubt = block.end.predicate().and_then(|predicate| prober.doubts.of(predicate));
        block.insts.extend(doubt.map(|doubt| use_of([doubt.into()][..].into())));
    }
    prober.sites
}

/// A compiler gives no line to what it has merged from several. The nearest after it, or else
/// before it, is most often one of those.
fn lend_lines(insts: &mut [Inst]) {
    let mut line = insts.iter().rev().find_map(|inst| inst.location.source);
    for inst in insts.iter_mut().rev() {
        line = inst.location.source.or(line);
        inst.location.source = line;
    }
}

fn use_of(doubts: SmallVec<[Source; 3]>) -> Inst {
    let action = Action::Check(Probe { site: Site::default(), subject: Subject::Use });
    Inst { action, dests: SmallVec::new(), sources: doubts, location: Location::default() }
}

impl Prober<'_> {
    fn instruction(&mut self, inst: &Inst, rest: &[Inst], out: &mut Vec<Inst>) {
        out.extend(Some(self.doubts.used_by(inst)).filter(|it| !it.is_empty()).map(use_of));
        let doubt = may_be_dropped(inst, rest).then(|| self.doubts.of(inst.dests[0])).flatten();
        if doubt.is_none() {
            out.extend(self.doubts.code_for(inst, self.registers));
        }
        if let Some(subject) = self.subject_before(inst, rest) {
            let later = if subject == Subject::Attach { rest } else { &[] };
            let owner = later.iter().find(|it| matches!(it.action, Action::Mbarrier(_)));
            let sources = &owner.unwrap_or(inst).sources;
            out.push(Inst {
                dests: doubt.into_iter().collect(),
                ..self.probe(subject, inst, sources)
            });
        }
        let after = self.subject_after(inst, out);
        out.push(inst.clone());
        out.extend(after.map(|(subject, sources)| self.probe(subject, inst, &sources)));
    }

    fn subject_after(
        &mut self,
        inst: &Inst,
        out: &mut Vec<Inst>,
    ) -> Option<(Subject, SmallVec<[Source; 3]>)> {
        match inst.action {
            Action::Collective(Collective::Sync) => Some((Subject::Synced, inst.sources.clone())),
            Action::Matrix(op) => {
                let places = places(op, &inst.sources)?;
                let registers = inst.dests.len() + inst.sources.len() - places.len();
                let kept = places.into_iter().map(|place| self.keep(place, inst, out));
                Some((Subject::Matrix(op, registers), kept.collect()))
            }
            _ => None,
        }
    }

    fn subject_before(&self, inst: &Inst, rest: &[Inst]) -> Option<Subject> {
        Some(match inst.action {
            Action::Load(Access { space: Space::Const | Space::Param, .. }) => return None,
            // A plain read that only seeds a loop of `atomicCAS` does no harm if it is stale.
            Action::Load(access) if self.uses.seeds_swap(access, inst.sources[0]) => {
                self.load(Access { ordering: Ordering::Relaxed(Scope::Gpu), ..access }, inst)
            }
            Action::Load(access) => self.load(access, inst),
            Action::Atomic(AtomicOp::Or, access) if access.is_indivisible_pair() => {
                self.load(access, inst)
            }
            Action::Store(access) => Subject::Store(access),
            Action::Atomic(AtomicOp::Exch, access) if inst.dests.is_empty() => {
                Subject::Atomic(AtomicOp::Exch, access, Need::default())
            }
            Action::Atomic(op, access) => {
                let element_bytes = access.bytes() as u8;
                Subject::Atomic(op, access, Need { element_bytes, computed: 1, ..Need::default() })
            }
            Action::Copy(op) => Subject::Copy(op),
            Action::Mbarrier(MbarrierOp::PendingCount) => return None,
            Action::Mbarrier(op) => Subject::Mbarrier(op),
            Action::Await(name) => Subject::Mbarrier(MbarrierOp::Test(name)),
            Action::Fence(scope) => Subject::Fence(scope),
            Action::Collective(op) => Subject::Collective(op, self.uses.trusts_shuffle(inst, rest)),
            Action::Group(GroupOp::Commit(kind)) => Subject::Commit(kind),
            Action::Group(GroupOp::Wait(kind, pending)) => Subject::Drain(kind, pending),
            Action::Group(GroupOp::WaitForReads(pending)) => {
                Subject::Drain(GroupKind::Bulk, pending)
            }
            Action::Group(GroupOp::Attach) => Subject::Attach,
            Action::System(SystemCall::Runtime(call)) => Subject::Call(call.result_bytes()),
            Action::System(_) => Subject::Call(0),
            _ => return None,
        })
    }

    fn load(&self, access: Access, inst: &Inst) -> Subject {
        let (need, used) = self.uses.of_elements(access, &inst.dests);
        Subject::Load(access, need, used)
    }

    /// A source's value, in a register that its instruction does not overwrite.
    fn keep(&mut self, source: Source, inst: &Inst, out: &mut Vec<Inst>) -> Source {
        if source.reg().is_none_or(|reg| !inst.dests.contains(&reg)) {
            return source;
        }
        let width = self.registers.width(source);
        let (action, copy) =
            (Action::Compute(Compute::Move(width.ty())), self.registers.fresh(width));
        out.push(Inst { action, dests: [copy][..].into(), sources: [source][..].into(), ..*inst });
        copy.into()
    }

    fn probe(&mut self, subject: Subject, inst: &Inst, sources: &[Source]) -> Inst {
        let location @ Location { unit, line, column, .. } = inst.location;
        let site = *self.known.entry([unit, line, column]).or_insert_with(|| {
            match u16::try_from(self.sites.len()) {
                Ok(index) if index < u16::MAX => self
                    .sites
                    .push(Instruction { location, only_marks: self.marks.contains(&location) }),
                Ok(_) => self.sites.push(Instruction::default()),
                Err(_) => {}
            }
            Site((self.sites.len() - 1) as u16)
        });
        let action = Action::Check(Probe { site, subject });
        Inst { action, dests: SmallVec::new(), sources: sources.into(), location }
    }
}

/// The sources of a matrix instruction that place its memory, if it has any.
fn places(op: MatrixOp, sources: &[Source]) -> Option<SmallVec<[Source; 3]>> {
    Some(match op {
        MatrixOp::LoadRows(_) | MatrixOp::StoreRows(_) => sources[..1].into(),
        MatrixOp::Load(_) | MatrixOp::Store(_) | MatrixOp::MultiplyShared { a: Some(_), .. } => {
            sources[..2].into()
        }
        MatrixOp::MultiplyShared { product, a: None, .. } => {
            [sources[product.registers(MatrixRole::A, product.a)]][..].into()
        }
        MatrixOp::Transpose | MatrixOp::Multiply(_) => return None,
    })
}
