//! The kinds of machine operation, and what each costs on a given GPU.

use warplift_gpu::timing::{Pipeline, Timing};

use crate::program::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Fp32,
    Integer,
    /// An addition or a move, which the assembler gives to the less busy of two pipelines.
    Either,
    Multiply,
    WideMultiply,
    Fp16,
    Fp64,
    Special,
    Vote,
    SpecialRegister,
    Constant,
    Texture,
    Memory,
    /// Its arithmetic takes so many cycles.
    Tensor(u32),
    /// An instruction of the uniform datapath, or one that only takes its turn to issue.
    Uniform,
    /// It reads a predicate, and holds up the warp.
    Branch,
}

impl Class {
    pub fn unit(self) -> Unit {
        match self {
            Class::Fp32 => Unit::Fp32,
            Class::Integer | Class::Either | Class::Vote => Unit::Integer,
            Class::Multiply | Class::WideMultiply => Unit::Multiply,
            Class::Fp16 => Unit::Fp16,
            Class::Fp64 => Unit::Fp64,
            Class::Special => Unit::Special,
            Class::Constant => Unit::Constant,
            Class::Texture => Unit::Texture,
            Class::Memory => Unit::Memory,
            Class::Tensor(_) => Unit::Tensor,
            Class::SpecialRegister | Class::Uniform | Class::Branch => Unit::Control,
        }
    }

    pub fn pipeline(self, timing: &Timing) -> Pipeline {
        let units = &timing.units;
        match self {
            Class::Fp32 => units.fp32,
            Class::Integer | Class::Either => units.integer,
            Class::Multiply => units.multiply,
            Class::WideMultiply => units.wide_multiply,
            Class::Fp16 => units.fp16,
            Class::Fp64 => units.fp64,
            Class::Special => units.special,
            Class::Vote => units.vote,
            Class::SpecialRegister => units.special_register,
            Class::Constant => units.constant,
            Class::Texture => units.texture,
            Class::Memory => {
                Pipeline { interval: timing.l1.issue_interval, latency: timing.shared.latency }
            }
            Class::Tensor(cycles) => Pipeline {
                interval: cycles + timing.tensor.extra_interval,
                latency: timing.tensor.latency + 3 * cycles,
            },
            Class::Uniform => Pipeline { interval: 1, latency: units.integer.latency },
            Class::Branch => Pipeline { interval: 1, latency: timing.core.branch_latency },
        }
    }

    /// Whether hardware tracks its result on the scoreboard, and not by counting cycles.
    pub fn is_variable(self) -> bool {
        matches!(self, Class::Special | Class::SpecialRegister)
    }
}
