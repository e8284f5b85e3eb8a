//! Decides how each instruction of a block is done, and where its values go.
//!
//! Scalar work runs first and has no side effects, so a guard that fails there can still hand the
//! whole block to more general code. The rest runs in order, as steps.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warplift_ir::{Access, Collective, Compute, Reg, Scope, Space};

use super::comparison::tabled_comparison;
use super::compute::is_inline;
use super::flush::gives_flushed;
use super::indexed::Indexed;
use crate::analysis::{Shape, Version, fits_inline, result_shape, result_width};
use crate::flat::{Action, Flat, Inst, Source, Width, may_alias};

/// An index into [`Plan::values`]. Unlike a register, a value is assigned once.
pub(super) type ValueId = usize;

pub(super) struct Planned {
    pub width: Width,
    pub shape: Shape,
    pub origin: Origin,
    /// Whether it must be in memory for a step that does not compute it.
    pub escapes: bool,
    /// Whether it is the result of `.ftz` arithmetic.
    pub is_flushed: bool,
    pub indexed: Option<Indexed>,
    /// The register in which it outlives the block.
    pub kept: Option<Kept>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It is in the frame when the block starts.
    Register(Reg),
    /// A constant, or a result of the scalar work.
    Scalar,
    /// A result of the step with this index.
    Step(usize),
}

/// A register that must be in the frame when the block ends.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    pub reg: Reg,
    /// Whether lanes that are not running still need their old values.
    pub blends: bool,
    must_vary: bool,
}

impl Kept {
    pub fn as_it_is(reg: Reg, blends: bool) -> Kept {
        Kept { reg, blends, must_vary: false }
    }

    /// Held lane by lane, whatever its shape.
    pub fn spread(reg: Reg) -> Kept {
        Kept { reg, blends: true, must_vary: true }
    }
}

/// How loads and stores are done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressing {
    /// Inline where the address is affine, behind a guard.
    Guarded,
    /// The same, but a store that cannot blend is a step of its own, for a helper if lanes are idle.
    GuardedUnderMask,
    /// By helpers, which check each lane and report faults.
    Helpers,
}

pub(super) struct Op<'a> {
    pub action: Action,
    /// `None` for a move that the plan adds.
    pub inst: Option<&'a Inst>,
    pub sources: SmallVec<[ValueId; 4]>,
    pub dests: SmallVec<[ValueId; 4]>,
    /// What a helper is to add to the address in the first source.
    pub index: Option<Indexed>,
}

impl<'a> Op<'a> {
    fn new(action: Action, inst: Option<&'a Inst>, sources: SmallVec<[ValueId; 4]>) -> Op<'a> {
        Op { action, inst, sources, dests: SmallVec::new(), index: None }
    }

    pub fn access(&self) -> Option<Access> {
        match self.action {
            Action::Load(access) | Action::Store(access) => Some(access),
            _ => None,
        }
    }
}

pub(super) enum Step<'a> {
    /// Vector code, on one or more slices at a time. At most its last instruction is a store.
    Slices(Vec<Op<'a>>),
    Helper(Op<'a>),
    Fence,
}

pub(super) struct Plan<'a> {
    pub values: Vec<Planned>,
    pub scalar: Vec<Op<'a>>,
    pub steps: Vec<Step<'a>>,
    /// A value that is wanted in a machine register when the block ends.
    pub predicate: Option<ValueId>,
}

impl<'a> Plan<'a> {
    pub fn new(
        flat: &Flat,
        insts: &'a [Inst],
        shape_at_start: &dyn Fn(Reg) -> Shape,
        kept: impl IntoIterator<Item = Kept>,
        predicate: Option<Reg>,
        addressing: Addressing,
    ) -> Plan<'a> {
        let plan =
            Plan { values: Vec::new(), scalar: Vec::new(), steps: Vec::new(), predicate: None };
        let current = FxHashMap::default();
        let mut planner = Planner { flat, shape_at_start, addressing, current, plan };
        for (position, inst) in (0..).zip(insts) {
            if flat.watch.is_some_and(|watch| watch.probes(inst)) {
                planner.probe(position, inst);
            }
            planner.instruction(inst);
        }
        kept.into_iter().for_each(|kept| planner.keep(kept));
        if let Some(predicate) = predicate.map(|reg| planner.value_of(reg.into())) {
            planner.plan.values[predicate].escapes = true;
            planner.plan.predicate = Some(predicate);
        }
        planner.plan
    }

    /// Whether a store can write back what its idle lanes' cells held.
    ///
    /// In global memory that would race with other host threads.
    pub fn can_blend(&self, op: &Op<'_>) -> bool {
        let Action::Store(store @ Access { space: Space::Shared, .. }) = op.action else {
            return false;
        };
        self.values[op.sources[0]].shape.affine().is_some_and(|affine| {
            let is_dense = |(lane, &offset): (i64, &i64)| offset == lane * i64::from(store.bytes());
            (0..).zip(&affine.pattern.offsets).all(is_dense)
        })
    }

    /// The inline loads and stores.
    pub fn accesses(&self) -> impl Iterator<Item = (&Op<'a>, Access)> {
        let sliced = self.steps.iter().flat_map(|step| match step {
            Step::Slices(ops) => &ops[..],
            Step::Helper(_) | Step::Fence => &[],
        });
        self.scalar.iter().chain(sliced).filter_map(|op| Some((op, op.access()?)))
    }
}

struct Planner<'a, 'p> {
    flat: &'p Flat,
    shape_at_start: &'p dyn Fn(Reg) -> Shape,
    addressing: Addressing,
    /// The value that each source has at the instruction in hand.
    current: FxHashMap<Source, ValueId>,
    plan: Plan<'a>,
}

/// How an instruction is done.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Scalar,
    Slices,
    Helper,
}

impl<'a> Planner<'a, '_> {
    fn add(&mut self, width: Width, shape: Shape, origin: Origin) -> ValueId {
        let (escapes, is_flushed, indexed, kept) = Default::default();
        self.plan.values.push(Planned { width, shape, origin, escapes, is_flushed, indexed, kept });
        self.plan.values.len() - 1
    }

    fn value_of(&mut self, source: Source) -> ValueId {
        if let Some(&value) = self.current.get(&source) {
            return value;
        }
        let value = match source {
            Source::Constant(bits, width) => self.add(width, Shape::constant(bits), Origin::Scalar),
            Source::Reg(reg) => {
                self.add(self.flat.width(reg), (self.shape_at_start)(reg), Origin::Register(reg))
            }
        };
        self.current.insert(source, value);
        value
    }

    fn probe(&mut self, position: u32, inst: &'a Inst) {
        let sources = inst.sources.iter().map(|&source| self.value_of(source)).collect();
        self.place(Op::new(Action::Probe(position), Some(inst), sources), &[], Shape::Varying, &[]);
    }

    fn instruction(&mut self, inst: &'a Inst) {
        match inst.action {
            Action::Sleep | Action::Group(_) | Action::Tally { .. } => return,
            // One host thread runs a whole block, so its own accesses are in order already.
            Action::Fence(Scope::Cta) => return,
            Action::Fence(_) => return self.plan.steps.push(Step::Fence),
            _ => {}
        }
        let sources: SmallVec<[ValueId; 4]> =
            inst.sources.iter().map(|&s| self.value_of(s)).collect();
        let shapes: SmallVec<[Shape; 4]> =
            sources.iter().map(|&value| self.plan.values[value].shape.clone()).collect();
        let shape_in =
            |version| result_shape(&inst.action, &shapes, result_width(self.flat, inst), version);
        let shape = match (inst.action, self.addressing) {
            (Action::Load(_), Addressing::Helpers) => Shape::Varying,
            (_, Addressing::Guarded) => shape_in(Version::Converged),
            _ => shape_in(Version::Masked),
        };
        self.place(Op::new(inst.action, Some(inst), sources), &shapes, shape, &inst.dests);
    }

    fn keep(&mut self, kept: Kept) {
        let source = Source::Reg(kept.reg);
        if kept.must_vary {
            let value = self.value_of(source);
            let Planned { width, ref shape, .. } = self.plan.values[value];
            if let shapes @ [Shape::Affine(_) | Shape::Undefined] = [shape.clone()] {
                let action = Action::Compute(Compute::Move(width.ty()));
                let op = Op::new(action, None, smallvec![value]);
                self.place(op, &shapes, Shape::Varying, &[kept.reg]);
            }
        }
        if let Some(&value) = self.current.get(&source)
            && self.plan.values[value].origin != Origin::Register(kept.reg)
        {
            self.plan.values[value].kept = Some(kept);
        }
    }

    fn place(&mut self, mut op: Op<'a>, shapes: &[Shape], shape: Shape, dests: &[Reg]) {
        let way = self.way(&op, shapes, &shape);
        if way == Way::Slices && !self.can_join_last_step(&op) {
            self.plan.steps.push(Step::Slices(Vec::new()));
        }
        let origin = match way {
            Way::Scalar => Origin::Scalar,
            Way::Slices => Origin::Step(self.plan.steps.len() - 1),
            Way::Helper => Origin::Step(self.plan.steps.len()),
        };
        // An inline access takes its address from the guard, not from memory.
        let is_inline_access = way != Way::Helper && op.access().is_some();
        if way == Way::Helper {
            self.take_address_apart(&mut op);
        }
        let index = op.index.map(|form| form.index);
        for &source in op.sources[usize::from(is_inline_access)..].iter().chain(&index) {
            let source = &mut self.plan.values[source];
            source.escapes |= source.origin != origin;
        }
        for &dest in dests {
            let value = self.add(self.flat.width(dest), shape.clone(), origin);
            if let Action::Compute(compute) = op.action {
                let values = &mut self.plan.values;
                values[value].is_flushed = gives_flushed(&compute);
                values[value].indexed =
                    Indexed::of_result(compute, &op.sources, values).filter(|_| way == Way::Slices);
            }
            self.current.insert(Source::Reg(dest), value);
            op.dests.push(value);
        }
        match (way, self.plan.steps.last_mut()) {
            (Way::Scalar, _) => self.plan.scalar.push(op),
            (Way::Slices, Some(Step::Slices(ops))) => ops.push(op),
            _ => self.plan.steps.push(Step::Helper(op)),
        }
    }

    fn take_address_apart(&self, op: &mut Op<'_>) {
        // An index in the frame is lost if the block has since assigned its register.
        let is_intact = |form: &Indexed| match self.plan.values[form.index].origin {
            Origin::Register(reg) => self.current[&Source::Reg(reg)] == form.index,
            Origin::Scalar | Origin::Step(_) => true,
        };
        if matches!(op.action, Action::Load(_) | Action::Store(_) | Action::Atomic(..))
            && let form @ Some(Indexed { base: Some(base), .. }) =
                self.plan.values[op.sources[0]].indexed.filter(is_intact)
        {
            (op.sources[0], op.index) = (base, form);
        }
    }

    fn way(&self, op: &Op<'_>, shapes: &[Shape], shape: &Shape) -> Way {
        let is_scalar = *shape != Shape::Varying;
        let is_early_mask = |&source: &ValueId| {
            let source = &self.plan.values[source];
            source.width == Width::Bit && !matches!(source.origin, Origin::Step(_))
        };
        match op.action {
            Action::ActiveMask => Way::Scalar,
            Action::Compute(_) | Action::Load(_) if is_scalar => Way::Scalar,
            Action::Compute(_) if op.sources.iter().all(is_early_mask) => Way::Scalar,
            Action::Compute(compute) if tabled_comparison(&compute, shapes).is_some() => {
                Way::Scalar
            }
            Action::Compute(compute) if is_inline(&compute) => Way::Slices,
            // With every lane there, a fixed shuffle is only a permutation. It has a block to
            // itself, so its source is in the frame.
            Action::Collective(Collective::Shuffle(_))
                if self.addressing == Addressing::Guarded
                    && !is_scalar
                    && shapes[0] == Shape::Varying
                    && self.plan.values[op.sources[0]].width == Width::Narrow
                    && shapes[1..].iter().all(|shape| shape.as_constant().is_some()) =>
            {
                Way::Slices
            }
            Action::Load(access) | Action::Store(access)
                if self.addressing != Addressing::Helpers
                    && fits_inline(
                        &access,
                        &shapes[0],
                        self.flat.memory.lane_stride(access.space),
                    ) =>
            {
                Way::Slices
            }
            _ => Way::Helper,
        }
    }

    /// Whether running a step's slices in turn still looks like running its lanes in lockstep.
    ///
    /// Much code relies on lockstep without saying so, as in `t = s[31 - i]; s[i] = t`.
    fn can_join_last_step(&self, op: &Op<'_>) -> bool {
        let Some(Step::Slices(ops)) = self.plan.steps.last() else { return false };
        let Action::Store(store) = op.action else {
            return !matches!(ops.last(), Some(Op { action: Action::Store(_), .. }));
        };
        let is_harmless = |earlier: &Op<'_>| match earlier.action {
            Action::Store(_) => false,
            Action::Load(load) if earlier.action.reads().is_some() => {
                let same_cells = earlier.sources[0] == op.sources[0]
                    && (load.space, load.offset, load.bytes())
                        == (store.space, store.offset, store.bytes());
                !may_alias(load.space, store.space)
                    || (load.space, store.space) == (Space::Local, Space::Local)
                    || (same_cells && self.has_distinct_lanes(op.sources[0]))
            }
            _ => true,
        };
        (self.addressing == Addressing::Guarded || self.plan.can_blend(op))
            && ops.iter().all(is_harmless)
    }

    fn has_distinct_lanes(&self, value: ValueId) -> bool {
        self.plan.values[value].shape.affine().is_some_and(|affine| {
            affine.pattern.leaders().count() == 1
                && affine.pattern.offsets.is_sorted_by(|a, b| a < b)
        })
    }
}
