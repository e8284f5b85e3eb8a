//! The arithmetic of PTX, bit for bit, on whole warps.

use warplift_ir::{AtomicOp, Compute, Space, Type};

/// The number of lanes in a warp.
pub const WARP_SIZE: usize = 32;

/// A value in each lane. Types of up to 32 bits are narrow and zero-extended.
#[derive(Clone, Copy)]
pub enum Lanes<'a> {
    /// Up to 32 bits in each lane.
    Narrow(&'a [u32; WARP_SIZE]),
    /// 64 bits in each lane.
    Wide(&'a [u64; WARP_SIZE]),
}

/// Room for a result in each lane. A predicate is 0 or 1.
pub enum LanesMut<'a> {
    /// Up to 32 bits in each lane.
    Narrow(&'a mut [u32; WARP_SIZE]),
    /// 64 bits in each lane.
    Wide(&'a mut [u64; WARP_SIZE]),
}

/// One instruction, ready to run.
pub trait LaneFunction: Send + Sync {
    /// Computes one result, for operands that are the same in all lanes.
    fn one(&self, sources: &[u64]) -> u64;

    /// Computes the results of all lanes.
    fn warp(&self, sources: &[Lanes<'_>], result: LanesMut<'_>);
}

/// The function that computes `op`, if this crate has one.
pub fn function(_op: &Compute) -> Option<Box<dyn LaneFunction>> {
    None
}

/// The update that `atom` and `red` make to one element.
pub fn atomic_update(_op: AtomicOp, _ty: Type, _space: Space) -> Option<fn(u64, u64, u64) -> u64> {
    None
}

/// `wmma`.
pub mod matrix {
    use warplift_ir::{MatrixAccess, MatrixShape, Type};

    /// The number of lines in a matrix, and the bytes in each.
    pub fn lines(_access: &MatrixAccess) -> (usize, usize) {
        unimplemented!("wmma")
    }

    /// Reads a fragment from a matrix's lines.
    pub fn load(_access: &MatrixAccess, _tile: &[u8], _fragment: &mut [[u32; 32]]) {
        unimplemented!("wmma")
    }

    /// Writes a fragment to a matrix's lines.
    pub fn store(_access: &MatrixAccess, _fragment: &[[u32; 32]], _tile: &mut [u8]) {
        unimplemented!("wmma")
    }

    /// Computes `D = A B + C`.
    pub fn multiply(
        _shape: MatrixShape,
        _d_type: Type,
        _c_type: Type,
        _a: &[[u32; 32]],
        _b: &[[u32; 32]],
        _c: &[[u32; 32]],
        _d: &mut [[u32; 32]],
    ) {
        unimplemented!("wmma")
    }
}
