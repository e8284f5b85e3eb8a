//! Finds the steps that should take two slices at a time.
//!
//! In a chain such as a dot product each instruction waits for the last, and one slice leaves the
//! processor idle. A second fills the gaps, if there are registers for both.

use rustc_hash::FxHashMap;
use warplift_ir::{Compute, IntOp};

use super::emit::vector_count;
use super::plan::{Op, Planned, ValueId};
use crate::flat::Action;

/// The host's vector registers, less those that an instruction needs for itself.
const REGISTERS: usize = 14;

/// A shorter chain overlaps with the next slice's as it is.
const MIN_CHAIN_CYCLES: usize = 32;

/// Whether a step waits for longer than it works, and has room for a second slice.
pub(super) fn pairs_slices(ops: &[Op<'_>], values: &[Planned]) -> bool {
    let chain = longest_chain(ops);
    chain >= MIN_CHAIN_CYCLES.max(ops.len()) && 2 * most_registers(ops, values) <= REGISTERS
}

/// The sources that are read as vectors: all but an address.
fn operands<'a>(op: &'a Op<'_>) -> &'a [ValueId] {
    &op.sources[usize::from(op.access().is_some())..]
}

/// In cycles.
fn longest_chain(ops: &[Op<'_>]) -> usize {
    let mut ready: FxHashMap<ValueId, usize> = FxHashMap::default();
    for op in ops {
        let latency = match op.action {
            Action::Compute(Compute::Float(..) | Compute::Convert(_)) => 4,
            Action::Compute(Compute::Int(IntOp::Mul(_) | IntOp::Mad(_), _)) => 4,
            Action::Compute(Compute::Move(_)) => 0,
            _ => 1,
        };
        let start = operands(op).iter().filter_map(|id| ready.get(id)).max().copied();
        ready.extend(op.dests.iter().map(|&dest| (dest, start.unwrap_or(0) + latency)));
    }
    ready.into_values().max().unwrap_or(0)
}

/// The most that one slice holds at once. Constants are left out, since they are cheap to reload.
fn most_registers(ops: &[Op<'_>], values: &[Planned]) -> usize {
    let mut spans: FxHashMap<ValueId, (usize, usize)> = FxHashMap::default();
    for (position, op) in ops.iter().enumerate() {
        for &id in operands(op) {
            spans.entry(id).or_insert((position, position)).1 = position;
        }
        spans.extend(op.dests.iter().map(|&dest| (dest, (position + 1, position))));
    }
    let mut held = vec![0; ops.len()];
    for (id, (first, last)) in spans.into_iter().filter(|(_, (first, last))| first <= last) {
        let registers = match values[id].shape.affine() {
            Some(affine) if affine.as_constant().is_some() => 0,
            Some(affine) if affine.pattern.is_flat() => 1,
            _ => vector_count(values[id].width),
        };
        held[first..=last].iter_mut().for_each(|count| *count += registers);
    }
    held.into_iter().max().unwrap_or(0)
}
