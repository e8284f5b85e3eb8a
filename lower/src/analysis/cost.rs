//! Weighs a loop's vector code against running its lanes one at a time.
//!
//! The costs are rough counts of host instructions.

use super::{Shape, fits_inline};
use crate::codegen::is_inline;
use crate::flat::{Action, Flat, Inst, Width};

/// Most of this is waiting for the loads, which one lane alone would find in the cache.
const GATHER: u32 = 200;
const SCALAR_ACCESS: u32 = 4;

/// The cost of an instruction for a whole warp.
pub(super) fn of_vector_code(flat: &Flat, inst: &Inst, sources: &[Shape], result: &Shape) -> Cost {
    let cost = |instructions| Cost { instructions, has_gather: false };
    match inst.action {
        Action::Load(access) | Action::Store(access)
            if !fits_inline(&access, &sources[0], flat.memory.lane_stride(access.space)) =>
        {
            Cost { instructions: GATHER, has_gather: true }
        }
        _ if *result != Shape::Varying => cost(1),
        _ if super::result_width(flat, inst) == Width::Wide => cost(16),
        _ => cost(4),
    }
}

/// The cost of an instruction for one lane, if a lane can do it alone.
pub(super) fn of_scalar_code(action: Action) -> Option<u32> {
    match action {
        Action::Compute(op) if is_inline(&op) => Some(1),
        Action::Load(_) | Action::Store(_) => Some(SCALAR_ACCESS),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub instructions: u32,
    pub has_gather: bool,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.instructions += other.instructions;
        self.has_gather |= other.has_gather;
    }
}
