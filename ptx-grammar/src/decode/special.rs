//! Special registers (PTX manual, chapter 10).

use warplift_ir::{Axis, Operand, Special, Type};

use super::Decoder;
use super::operands::{expected, lane};
use crate::error::Result;
use crate::syntax::operand::{Arg, Form, Reference};
use crate::types;

#[derive(Clone, Copy)]
pub(super) enum Known {
    Scalar(Special),
    /// A vector of three axes, and a fourth element that is zero.
    Axes(fn(Axis) -> Special),
    /// One of this type that always reads zero.
    Zero(Type),
}

fn lookup(name: &str) -> Option<Known> {
    use Special::*;
    let number = |prefix, suffix, count| {
        let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
        digits.parse::<u8>().ok().filter(|&number| number < count)
    };
    Some(Known::Scalar(match name {
        "%tid" => return Some(Known::Axes(Tid)),
        "%ntid" => return Some(Known::Axes(Ntid)),
        "%ctaid" => return Some(Known::Axes(Ctaid)),
        "%nctaid" => return Some(Known::Axes(Nctaid)),
        "%clusterid" => return Some(Known::Axes(ClusterId)),
        "%nclusterid" => return Some(Known::Axes(NClusterId)),
        "%cluster_ctaid" => return Some(Known::Axes(ClusterCtaid)),
        "%cluster_nctaid" => return Some(Known::Axes(ClusterNctaid)),
        "%cluster_ctarank" => ClusterCtaRank,
        "%cluster_nctarank" => ClusterNctaRank,
        "%is_explicit_cluster" => IsExplicitCluster,
        "%laneid" => LaneId,
        "%warpid" => WarpId,
        "%nwarpid" => NWarpId,
        "%smid" => SmId,
        "%nsmid" => NSmId,
        "%gridid" => GridId,
        "%lanemask_eq" => LanemaskEq,
        "%lanemask_le" => LanemaskLe,
        "%lanemask_lt" => LanemaskLt,
        "%lanemask_ge" => LanemaskGe,
        "%lanemask_gt" => LanemaskGt,
        "%clock" => Clock,
        "%clock_hi" => ClockHi,
        "%clock64" => Clock64,
        "%globaltimer" => GlobalTimer,
        "%globaltimer_lo" => GlobalTimerLo,
        "%globaltimer_hi" => GlobalTimerHi,
        "%total_smem_size" => TotalSmemSize,
        "%aggr_smem_size" => AggrSmemSize,
        "%dynamic_smem_size" => DynamicSmemSize,
        "%reserved_smem_offset_begin" => ReservedSmemOffsetBegin,
        "%reserved_smem_offset_end" => ReservedSmemOffsetEnd,
        "%reserved_smem_offset_cap" => ReservedSmemOffsetCap,
        // No graph is launched from the device, and no profiler sets a counter going.
        "%current_graph_exec" => return Some(Known::Zero(Type::U64)),
        _ if number("%pm", "_64", 8).is_some() => return Some(Known::Zero(Type::U64)),
        _ if number("%pm", "", 8).is_some() => return Some(Known::Zero(Type::U32)),
        _ => (number("%envreg", "", 32).map(EnvReg))
            .or(number("%reserved_smem_offset_", "", 2).map(ReservedSmemOffset))?,
    }))
}

pub(super) fn is_special(name: &str) -> bool {
    lookup(name).is_some()
}

/// One element of a vector special register.
pub(super) fn element(axes: fn(Axis) -> Special, lane: u32) -> Operand {
    let axis = [Axis::X, Axis::Y, Axis::Z].get(lane as usize);
    axis.map_or(Operand::Immediate(0), |&axis| Operand::Special(axes(axis)))
}

impl Decoder<'_, '_> {
    /// The special register that `arg` names, unless a declaration hides it.
    pub(super) fn find_special(&mut self, arg: &Arg) -> Option<Known> {
        let Form::Reference(Reference { name, .. }) = arg.form else { return None };
        self.body.names.find(name).is_none().then(|| lookup(name))?
    }

    /// The value of `arg` as a `ty`, if it is a special register.
    pub(super) fn special(&mut self, arg: &Arg, ty: Type) -> Result<Option<Operand>> {
        let Some(known) = self.find_special(arg) else { return Ok(None) };
        let wrong = || expected(&format!("a `.{}` value", types::name(ty)), arg);
        let Form::Reference(Reference { selector, sign: None, offset: None, .. }) = arg.form else {
            return Err(wrong());
        };
        let value = match (known, selector.map(lane)) {
            (Known::Scalar(special), None) => Operand::Special(special),
            (Known::Axes(axes), Some(Some(lane))) => element(axes, lane),
            (Known::Zero(own), None) if ty.is_integer() && ty.bits() <= own.bits() => {
                return Ok(Some(Operand::Immediate(0)));
            }
            _ => return Err(wrong()),
        };
        self.special_as(value, ty).map(Some).ok_or_else(wrong)
    }

    /// Old PTX reads the low bits of some special registers, so a narrower type is allowed.
    pub(super) fn special_as(&mut self, value: Operand, ty: Type) -> Option<Operand> {
        let own = match value {
            Operand::Special(Special::IsExplicitCluster) => {
                return (ty == Type::Pred).then_some(value);
            }
            Operand::Special(Special::GridId | Special::Clock64 | Special::GlobalTimer) => {
                Type::U64
            }
            _ => Type::U32,
        };
        (ty.is_integer() && ty.bits() <= own.bits())
            .then(|| if ty.bits() == own.bits() { value } else { self.narrowed(value, own, ty) })
    }
}
