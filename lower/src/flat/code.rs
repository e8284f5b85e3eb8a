//! The instructions and blocks of the flat form.

use smallvec::SmallVec;
use warplift_ir::{
    Access, AtomicOp, Barrier, BlockId, Collective, Compute, CopyOp, GroupOp, Location, MatrixOp,
    MbarrierOp, Ordering, PhaseName, Reg, Scope, Space, Special, TextureOp, Type,
};

use super::Probe;
use crate::{FaultKind, SystemCall};

/// How a register is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Width {
    /// A predicate: one bit a lane.
    Bit,
    /// Up to 32 bits a lane, zero-extended.
    Narrow,
    /// 64 bits a lane.
    Wide,
}

impl Width {
    pub fn of(ty: Type) -> Width {
        match ty.bits() {
            1 => Width::Bit,
            64 => Width::Wide,
            _ => Width::Narrow,
        }
    }

    /// The untyped bits that fill the width.
    pub fn ty(self) -> Type {
        match self {
            Width::Bit => Type::Pred,
            Width::Narrow => Type::B32,
            Width::Wide => Type::B64,
        }
    }
}

/// What a preset register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    /// A special register other than a timer.
    Special(Special),
    /// The generic address of a state space's first byte.
    WindowBase(Space),
    /// The size of a state space.
    WindowSize(Space),
    /// The logarithm of the distance between the shared memories of a cluster's blocks.
    ClusterStrideBits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Reg(Reg),
    Constant(u64, Width),
}

impl Source {
    pub fn reg(self) -> Option<Reg> {
        match self {
            Source::Reg(reg) => Some(reg),
            Source::Constant(..) => None,
        }
    }
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Source {
        Source::Reg(reg)
    }
}

/// What an [`Inst`] does. Operands are those of [`warplift_ir::Op`], at exactly their types' widths.
///
/// An address is 64 bits in the global and generic spaces, and 32 in the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Compute(Compute),
    Load(Access),
    Store(Access),
    Atomic(AtomicOp, Access),
    Copy(CopyOp),
    Mbarrier(MbarrierOp),
    /// A test of an `mbarrier` that a thread repeats, doing nothing else, until it succeeds.
    Await(PhaseName),
    Fence(Scope),
    Barrier(Barrier),
    Collective(Collective),
    Matrix(MatrixOp),
    Texture(TextureOp),
    ActiveMask,
    Timer(Special),
    Sleep,
    System(SystemCall),
    /// Only in a watched kernel.
    Group(GroupOp),
    /// Only in a timed kernel: stands at the start of a block of the PTX, and names it.
    Tally {
        function: warplift_ir::FunctionId,
        block: BlockId,
    },
    /// Only in a plan: shows a watcher the instruction at this position of the block.
    Probe(u32),
    /// Only in a checked kernel.
    Check(Probe),
}

impl Action {
    /// Whether lanes wait for one another here. Such an instruction has a block to itself.
    pub fn is_meeting(&self) -> bool {
        matches!(self, Action::Barrier(_) | Action::Collective(_) | Action::Matrix(_))
    }

    /// The space read, unless nothing can write it while the kernel runs.
    pub fn reads(&self) -> Option<Space> {
        match self {
            Action::Load(Access { ordering: Ordering::ReadOnly, .. })
            | Action::Load(Access { space: Space::Const | Space::Param, .. }) => None,
            Action::Load(access) => Some(access.space),
            Action::Texture(TextureOp::Lookup(_)) => Some(Space::Global),
            _ => None,
        }
    }

    /// The space whose later reads must stay later.
    pub fn orders(&self) -> Option<Space> {
        match self {
            Action::Load(access) if access.ordering.is_strong() => Some(Space::Generic),
            Action::Store(access) => Some(access.space),
            Action::Copy(CopyOp::Small { .. }) => Some(Space::Shared),
            Action::Copy(_) | Action::Mbarrier(_) | Action::Await(_) => Some(Space::Generic),
            Action::Texture(TextureOp::StoreTexel(_)) => Some(Space::Global),
            Action::Atomic(..) | Action::Fence(_) | Action::System(_) => Some(Space::Generic),
            _ => None,
        }
    }
}

/// Whether addresses in two spaces can name the same byte.
pub(crate) fn may_alias(a: Space, b: Space) -> bool {
    a == b || a == Space::Generic || b == Space::Generic
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub action: Action,
    pub dests: SmallVec<[Reg; 4]>,
    pub sources: SmallVec<[Source; 3]>,
    pub location: Location,
}

impl Inst {
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.sources.iter().filter_map(|source| source.reg())
    }

    /// Whether a loop around this instruction may be waiting for another thread, or for time.
    pub fn may_poll(&self) -> bool {
        match self.action {
            Action::Load(access) => access.ordering.is_strong(),
            Action::Atomic(..) => !self.dests.is_empty(),
            Action::Mbarrier(MbarrierOp::Test(_)) | Action::Await(_) => true,
            Action::Fence(_) | Action::Timer(_) | Action::Sleep => true,
            Action::System(SystemCall::Malloc | SystemCall::AlignedMalloc) => true,
            _ => false,
        }
    }
}

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum End {
    Jump(BlockId),
    Branch { predicate: Reg, taken: BlockId, otherwise: BlockId },
    Exit,
    Fault(FaultKind, Location),
}

impl End {
    pub fn successors(self) -> impl Iterator<Item = BlockId> {
        let pair = match self {
            End::Jump(next) => [Some(next), None],
            End::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
            End::Exit | End::Fault(..) => [None, None],
        };
        pair.into_iter().flatten()
    }

    pub fn predicate(self) -> Option<Reg> {
        match self {
            End::Branch { predicate, .. } => Some(predicate),
            End::Jump(_) | End::Exit | End::Fault(..) => None,
        }
    }

    pub fn retarget(&mut self, mut target: impl FnMut(BlockId) -> BlockId) {
        match self {
            End::Jump(next) => *next = target(*next),
            End::Branch { taken, otherwise, .. } => {
                (*taken, *otherwise) = (target(*taken), target(*otherwise));
            }
            End::Exit | End::Fault(..) => {}
        }
    }
}

/// The kind of loop that a block heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loop {
    /// It seems to end by its own work.
    Working,
    /// It may be waiting for another thread.
    Polling,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub insts: Vec<Inst>,
    pub end: End,
    pub heads: Option<Loop>,
    /// How many blocks that loop has. They are this one and those after it.
    pub loop_length: usize,
}

impl Block {
    pub fn new(insts: Vec<Inst>, end: End) -> Block {
        Block { insts, end, heads: None, loop_length: 0 }
    }

    /// Whether lanes sent here only exit, so that they need not wait for their turn.
    pub fn only_exits(&self) -> bool {
        self.insts.is_empty() && self.end == End::Exit
    }

    /// The block's one instruction, if lanes wait for one another in it.
    pub fn meeting(&self) -> Option<&Inst> {
        self.insts.first().filter(|inst| inst.action.is_meeting())
    }
}
