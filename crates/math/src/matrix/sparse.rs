//! A sparse A, spread out to the dense matrix that it stands for.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use warplift_ir::MatrixElement;

use super::Register;
use super::layout::{Plan, ROW_LANES, SIDE};

/// The registers in the largest dense A.
const REGISTERS: usize = 8;

#[derive(Default)]
pub(super) struct Expanded {
    pub values: [Register; REGISTERS],
    /// All ones wherever `values` has an element. The zeros between them take no part in a sum,
    /// which shows when B is not finite.
    pub kept: [Register; REGISTERS],
}

impl Expanded {
    /// Metadata picks two of every four units. A unit is 16 bits, or a byte for elements that fit
    /// in one: so a `.tf32` is a pair of units, and a unit holds two `.s4`.
    pub fn new(
        ty: MatrixElement,
        plan: &Plan,
        packed: &[Register],
        metadata: &Register,
        selector: usize,
    ) -> Expanded {
        let mut expanded = Expanded::default();
        let steps = plan.depth / 2;
        for (index, register) in packed[..2 * steps].iter().enumerate() {
            let (step, strip) = (index / 2, index % 2);
            let targets = [plan.left(strip, 2 * step), plan.left(strip, 2 * step + 1)];
            if ty.bits() > 8 {
                let picks =
                    |row| metadata[row * ROW_LANES + selector * steps + step] >> (16 * strip);
                expanded.spread(register, targets, u16::MAX, picks);
            } else {
                let picks = |row| metadata[row * ROW_LANES + 2 * (selector + step) + strip];
                expanded.spread(register, targets, u8::MAX, picks);
            }
        }
        expanded
    }

    #[inline(always)]
    fn spread<U: Pod>(
        &mut self,
        packed: &Register,
        targets: [usize; 2],
        ones: U,
        picks: impl Fn(usize) -> u32,
    ) {
        let width = size_of::<Register>() / SIDE / size_of::<U>();
        for (row, units) in cast_slice::<_, U>(packed).chunks_exact(width).enumerate() {
            let picks = picks(row) as usize;
            for (index, &unit) in units.iter().enumerate() {
                let column = index / 2 * 4 + (picks >> (2 * index) & 3);
                let (target, at) = (targets[column / width], row * width + column % width);
                cast_slice_mut(&mut self.values[target])[at] = unit;
                cast_slice_mut(&mut self.kept[target])[at] = ones;
            }
        }
    }
}
