//! What a second copy of a kernel reports as it runs. A kernel that no one watches has none of this.

use warplift_ir::{Access, CopyOp, MbarrierOp, Ordering, Space, TextureOp};

use crate::flat::{Action, Inst};

/// Who a kernel reports to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// A timing model, through [`Host::record`](crate::Host::record). Warps pause for it.
    Timing,
    /// A checker, through [`Host::check`](crate::Host::check). Variables have gaps between them.
    Check,
}

impl Watch {
    /// Whether a helper is to be shown an instruction's sources, just before it runs.
    pub(crate) fn probes(self, inst: &Inst) -> bool {
        match (self, inst.action) {
            (Watch::Check, _) => false,
            (Watch::Timing, Action::Load(Access { space: Space::Param, .. })) => false,
            (Watch::Timing, Action::Mbarrier(op)) => op != MbarrierOp::PendingCount,
            (Watch::Timing, Action::Matrix(mut op)) => op.space_mut().is_some(),
            (Watch::Timing, Action::Sleep) => !inst.sources.is_empty(),
            (Watch::Timing, action) => matches!(
                action,
                Action::Load(_)
                    | Action::Store(_)
                    | Action::Atomic(..)
                    | Action::Copy(_)
                    | Action::Await(_)
                    | Action::Texture(TextureOp::Lookup(_))
            ),
        }
    }
}

/// Whether a timed warp must wait for the model to issue an instruction, because others can tell
/// when it runs. A relaxed atomic with no result needs a fence before it to mean anything to them.
pub(crate) fn is_gate(inst: &Inst) -> bool {
    match inst.action {
        Action::Load(access) | Action::Store(access) => access.ordering.is_strong(),
        Action::Atomic(_, access) => {
            !inst.dests.is_empty() || !matches!(access.ordering, Ordering::Relaxed(_))
        }
        Action::Copy(op) => !matches!(op, CopyOp::Small { .. }),
        Action::Mbarrier(_) | Action::Await(_) | Action::Barrier(_) => true,
        Action::Fence(_) | Action::Timer(_) | Action::System(_) => true,
        _ => false,
    }
}
