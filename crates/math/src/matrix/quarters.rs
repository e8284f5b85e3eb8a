//! `mma.m8n8k4` on `.f16`, which is four small products at once.
//!
//! An H100's tensor cores lack this shape. The sums are those of the `.f32` instructions that
//! ptxas puts in its place.

use warplift_ir::{MatrixElement, MatrixProduct};

use super::layout::SIDE;
use super::{Fragments, Register};
use crate::float::element::{Element, Half, Single};

const DEPTH: usize = 4;

/// `along_k` says, for A and for B, whether a lane holds a run of `k`.
pub(super) fn multiply(
    product: &MatrixProduct,
    along_k: [bool; 2],
    Fragments { a, b, c, .. }: Fragments<'_>,
    d: &mut [Register],
) {
    d.fill(Register::default());
    for quarter in 0..4 {
        let [rows, columns] = [(a, along_k[0]), (b, along_k[1])].map(|(fragment, along_k)| {
            std::array::from_fn::<[f32; DEPTH], SIDE, _>(|line| {
                std::array::from_fn(|k| match along_k {
                    true => half(fragment, lane(quarter, line, line % 4), k),
                    false => half(fragment, lane(quarter, line, k), line % 4),
                })
            })
        });
        for (i, row) in rows.iter().enumerate() {
            for (j, column) in columns.iter().enumerate() {
                let terms: [f32; DEPTH] = std::array::from_fn(|k| row[k] * column[k]);
                let (of_half, of_single) =
                    (lane(quarter, i, i % 4), lane(quarter, i, i & 1 | j & 2));
                let single = j & 5 | i & 2;
                let addend = match product.c {
                    MatrixElement::F16 => half(c, of_half, j),
                    _ => Single::widen(c[single][of_single]),
                };
                if product.d == MatrixElement::F16 {
                    let sum = addend + (terms[0] + terms[1]) + (terms[2] + terms[3]);
                    d[j / 2][of_half] |= Half::narrow(sum) << (j % 2 * 16);
                } else {
                    let sum = terms.iter().fold(0.0, |sum, term| sum + term);
                    d[single][of_single] = Single::narrow(addend + sum);
                }
            }
        }
    }
}

/// One of the four lanes that hold a line (a row or a column) and its three neighbours.
fn lane(quarter: usize, line: usize, within: usize) -> usize {
    line / 4 * 16 + quarter * 4 + within
}

fn half(fragment: &[Register], lane: usize, index: usize) -> f32 {
    Half::widen(fragment[index / 2][lane] >> (index % 2 * 16) & 0xffff)
}
