//! `wmma` on `.f16` matrices with `.f16` or `.f32` accumulators, as an H100 computes it.
//!
//! A fragment is a slice of registers: eight, or four for an `.f16` accumulator. Every function
//! here panics on a shape other than `m16n16k16`, `m32n8k16` and `m8n32k16`, or a slice that is
//! too short.

mod layout;
mod product;

use bytemuck::{must_cast, must_cast_ref};
use warplift_ir::{MatrixShape, Type};

pub use layout::{lines, load, store};

use crate::float::element::{Element, Half, Single};
use crate::lanes::{WARP_SIZE, host_is_supported};
use layout::{Block, Plan};
use product::{Columns, Precision, Rows};

/// One register of a fragment, in every lane.
type Register = [u32; WARP_SIZE];

/// Computes `D = A B + C`.
///
/// # Panics
///
/// If the host lacks AVX2, FMA or F16C.
pub fn multiply(
    shape: MatrixShape,
    d_type: Type,
    c_type: Type,
    a: &[Register],
    b: &[Register],
    c: &[Register],
    d: &mut [Register],
) {
    assert!(host_is_supported(), "wmma needs a host with AVX2, FMA and F16C");
    let plan = Plan::of(shape);
    let factors = if plan.is_transposed { [b, a] } else { [a, b] };
    // SAFETY: the host's features were just checked.
    unsafe { multiply_blocks(plan, d_type, c_type, factors, c, d) }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn multiply_blocks(
    plan: &Plan,
    d_type: Type,
    c_type: Type,
    [left, right]: [&[Register]; 2],
    c: &[Register],
    d: &mut [Register],
) {
    // With mixed types, the tensor core works in `.f32` and the other side is converted.
    let is_half = d_type == Type::F16 && c_type == Type::F16;
    let precision = if is_half { Precision::Half } else { Precision::Single };
    let mut index = 0;
    for &[low, high] in plan.right {
        let columns = Columns::new([&right[low], &right[high]]);
        for &[low, high] in plan.left {
            let rows = Rows::new([&left[low], &left[high]]);
            let addends = read_accumulator(c, c_type, index);
            let sums = product::multiply_add(&rows, &columns, &addends, precision);
            write_accumulator(d, d_type, index, &sums);
            index += 1;
        }
    }
}

#[inline(always)]
fn read_accumulator(fragment: &[Register], ty: Type, index: usize) -> Block<f32> {
    let mut values = [0.0; 2 * WARP_SIZE];
    if ty == Type::F16 {
        for (value, &bits) in
            values.iter_mut().zip(must_cast_ref::<_, Block<u16>>(&fragment[index]))
        {
            *value = Half::widen(bits.into());
        }
    } else {
        values = must_cast(layout::interleave(&fragment[2 * index], &fragment[2 * index + 1]));
    }
    values
}

#[inline(always)]
fn write_accumulator(fragment: &mut [Register], ty: Type, index: usize, values: &Block<f32>) {
    let (pairs, _) = values.as_chunks::<2>();
    if ty == Type::F16 {
        for (lane, &[low, high]) in fragment[index].iter_mut().zip(pairs) {
            *lane = Half::narrow(high) << 16 | Half::narrow(low);
        }
    } else {
        let [even, odd] = fragment[2 * index..].first_chunk_mut().expect("eight registers");
        for ((even, odd), &[first, second]) in even.iter_mut().zip(odd).zip(pairs) {
            (*even, *odd) = (Single::narrow(first), Single::narrow(second));
        }
    }
}
