//! The matrix descriptors of `wgmma`, which say where a factor lies in shared memory.

use bytemuck::must_cast;
use warplift_ir::{Location, MatrixMajor, Space};
use warplift_math::matrix::{self, Register};

use super::transfer::{ROWS, Row};
use crate::frame::Window;
use crate::{BadAccess, Fault, FaultKind};

pub const ROW_BYTES: usize = size_of::<Row>();

/// Memory holds a factor as atoms of eight lines. All sizes are in bytes.
pub struct Descriptor {
    major: MatrixMajor,
    start: usize,
    /// From an atom to the next along its lines, and to the next across them.
    along: usize,
    across: usize,
    /// The base 2 logarithm of the registers that fit side by side in an atom.
    spread: u32,
    /// Where the pattern of the swizzle starts, in units of 128.
    phase: usize,
}

impl Descriptor {
    #[inline(always)]
    pub fn new(bits: u64, major: MatrixMajor) -> Descriptor {
        let field = |at: u32| (bits >> at & 0x3fff) as usize * ROW_BYTES;
        let spread = [0, 3, 2, 1][(bits >> 62) as usize];
        let (leading, stride) = (field(16), field(32));
        let is_exchanged = major == MatrixMajor::Mn && spread == 0;
        let (along, across) = if is_exchanged { (stride, leading) } else { (leading, stride) };
        Descriptor {
            major,
            start: field(0),
            along,
            across,
            spread,
            phase: (bits >> 49 & 7) as usize,
        }
    }

    /// Where in shared memory a strip of eight rows or columns is, at a `step` along `k`.
    #[inline(always)]
    pub fn rows(&self, [strip, step]: [usize; 2]) -> [u64; ROWS] {
        let (along, across) = match self.major {
            MatrixMajor::K => (step, strip),
            MatrixMajor::Mn => (strip, step),
        };
        let mask = (1 << self.spread) - 1;
        let atom = self.start + (along >> self.spread) * self.along + across * self.across;
        std::array::from_fn(|line| {
            let plain = atom + ((line << self.spread) + (along & mask)) * ROW_BYTES;
            (plain ^ (((plain >> 7).wrapping_sub(self.phase) & mask) * ROW_BYTES)) as u64
        })
    }

    /// What a register would hold of such a part.
    #[inline(always)]
    pub fn read(
        &self,
        shared: Window,
        part: [usize; 2],
        at: Location,
    ) -> Result<Register, Box<Fault>> {
        let mut rows = [Row::default(); ROWS];
        for (row, address) in rows.iter_mut().zip(self.rows(part)) {
            if address + ROW_BYTES as u64 > shared.size {
                return Err(outside(address, at));
            }
            // SAFETY: the row lies within the block's shared memory.
            *row = unsafe { ((shared.base + address) as *const Row).read() };
        }
        Ok(match self.major {
            MatrixMajor::K => must_cast(rows),
            MatrixMajor::Mn => matrix::transpose(&must_cast(rows)),
        })
    }
}

#[cold]
fn outside(address: u64, at: Location) -> Box<Fault> {
    let mut fault = Fault::new(FaultKind::IllegalAddress, 0, at);
    let bytes = ROW_BYTES as u32;
    fault.access = Some(BadAccess { space: Space::Shared, address, bytes, writes: false });
    fault
}
