//! Stores to addresses at known distances from one another. Where lanes collide, the highest wins.

use iced_x86::Code::{self, *};
use smallvec::SmallVec;

use super::graph::{Action, Address, Extent, Graph, Node, STORE, VECTOR_BYTES};
use super::load::Addresses;
use crate::codegen::emit::{Direction, Emitter, Lanes};
use crate::lanes::SLICE;

impl Graph<'_> {
    /// Writes a slice of a value that the frame or the scratch memory holds lane by lane.
    pub fn set_lanes(&mut self, at: Address, lanes: Lanes) {
        for (index, &part) in (0..).zip(lanes.vectors()) {
            self.write(STORE, Extent::Whole, at.plus(index * VECTOR_BYTES), part, None);
        }
    }

    /// Stores consecutive elements of `size` bytes for each lane, as one.
    pub fn store(&mut self, size: i32, at: &Addresses, elements: &[Lanes]) {
        match (size, elements) {
            (_, &[only]) => self.store_one(size, at, only),
            (4, &[a, b, c, d]) => {
                let rows = self.transpose([a, b, c, d].map(Lanes::narrow));
                self.store_rows(at, |lane| (rows[lane % 4], lane / 4));
            }
            (8, &[first, second]) => {
                let codes = [VEX_Vpunpcklqdq_ymm_ymm_ymmm256, VEX_Vpunpckhqdq_ymm_ymm_ymmm256];
                let rows =
                    codes.map(|code| self.zip([first, second], |g, [x, y]| g.binary(code, x, y)));
                self.store_rows(at, |lane| (rows[lane % 2].vectors()[lane / 4], lane / 2 % 2));
            }
            (8, _) => {
                for (index, pair) in (0..).zip(elements.chunks(2)) {
                    self.store(size, &at.plus(2 * size * index), pair);
                }
            }
            _ => {
                let pairs: SmallVec<[Lanes; 4]> =
                    elements.chunks(2).map(|pair| self.pair(size, pair[0], pair[1])).collect();
                self.store(2 * size, at, &pairs);
            }
        }
    }

    fn write(&mut self, code: Code, extent: Extent, at: Address, x: Node, immediate: Option<u8>) {
        self.effect(Action::Store { code, extent, at }, x, immediate);
    }

    fn pair(&mut self, size: i32, low: Lanes, high: Lanes) -> Lanes {
        if size == 4 {
            return self.join(low, high);
        }
        let bits = 8 * size.cast_unsigned();
        let (low, high) =
            (self.and_constant(low, (1 << bits) - 1), self.shift_by(Direction::Left, high, bits));
        self.bor(low, high)
    }

    fn store_half(&mut self, at: Address, x: Node, half: usize) {
        match half {
            0 => self.write(VEX_Vmovups_xmmm128_xmm, Extent::LowHalf, at, x, None),
            _ => self.write(VEX_Vextracti128_xmmm128_ymm_imm8, Extent::Whole, at, x, Some(1)),
        }
    }

    /// Stores sixteen bytes for each lane, which `row` finds in a half of a vector.
    fn store_rows(&mut self, at: &Addresses, row: impl Fn(usize) -> (Node, usize)) {
        for lane in winners(at) {
            let (vector, half) = row(lane);
            self.store_half(at.of(lane), vector, half);
        }
    }

    fn store_one(&mut self, size: i32, at: &Addresses, x: Lanes) {
        if at.are_spaced(size) {
            return match size {
                1 => {
                    let bytes = self.pack(x.narrow(), 1);
                    self.write(VEX_Vmovq_xmmm64_xmm, Extent::LowHalf, at.of(0), bytes, None);
                }
                2 => {
                    let bytes = self.pack(x.narrow(), 2);
                    self.store_half(at.of(0), bytes, 0);
                }
                _ => self.set_lanes(at.of(0), x),
            };
        }
        let per_half = SLICE / x.vectors().len() / 2;
        for lane in winners(at) {
            let (vector, half) = (x.vectors()[lane / per_half / 2], lane / per_half % 2);
            let place = lane % per_half;
            let vector = if half == 0 { vector } else { self.high_half(vector) };
            let (code, index) = match (size, place as u8) {
                (1, place) => (VEX_Vpextrb_r32m8_xmm_imm8, Some(4 * place)),
                (2, place) => (VEX_Vpextrw_r32m16_xmm_imm8, Some(2 * place)),
                (4, 0) => (VEX_Vmovd_rm32_xmm, None),
                (4, place) => (VEX_Vextractps_rm32_xmm_imm8, Some(place)),
                (_, 0) => (VEX_Vmovq_xmmm64_xmm, None),
                _ => (VEX_Vmovhps_m64_xmm, None),
            };
            self.write(code, Extent::LowHalf, at.of(lane), vector, index);
        }
    }
}

/// The lanes that no higher one overwrites.
fn winners(at: &Addresses) -> impl Iterator<Item = usize> {
    (0..SLICE).filter(|&lane| !at.offsets[lane + 1..].contains(&at.offsets[lane]))
}
