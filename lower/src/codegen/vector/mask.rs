//! Predicates, which are a bit for each lane in memory and a word for each in a register.

use cranelift_codegen::ir::condcodes::IntCC;
use iced_x86::Code::*;

use super::graph::{Action, Address, Graph};
use crate::codegen::emit::{Emitter, Lanes};
use crate::flat::Width;
use crate::lanes::{SLICE, SLICES};

impl Graph<'_> {
    /// A slice's bits of a mask in memory, as a predicate.
    pub fn predicate(&mut self, mask: Address, slice: usize) -> Lanes {
        let bits = std::array::from_fn(|lane| 1 << (slice * SLICE + lane));
        let (mask, bits) =
            (self.broadcast(Width::Narrow, mask), self.lane_constants(Width::Narrow, bits));
        let own = self.band(mask, bits);
        self.icmp(IntCC::Equal, own, bits)
    }

    /// Adds to a mask in memory the lanes in which a predicate holds, in the slices that have one.
    pub fn add_to_mask(&mut self, mask: Address, slices: [Option<Lanes>; SLICES]) {
        let none = self.words([0; 8]);
        let [a, b, c, d] = slices.map(|slice| slice.map_or(none, Lanes::narrow));
        let first = self.binary(VEX_Vpackssdw_ymm_ymm_ymmm256, a, b);
        let second = self.binary(VEX_Vpackssdw_ymm_ymm_ymmm256, c, d);
        let bytes = self.binary(VEX_Vpacksswb_ymm_ymm_ymmm256, first, second);
        let ordered = self.permute(bytes, [0, 4, 1, 5, 2, 6, 3, 7]);
        self.effect(Action::AddToMask(mask), ordered, None);
    }
}
