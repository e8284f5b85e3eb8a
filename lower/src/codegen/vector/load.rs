//! Loads from addresses at known distances from one another.
//!
//! A load may read up to a vector's length beyond the lanes' own bytes. Whatever has been checked
//! has readable memory around it.

use iced_x86::Code::*;
use smallvec::SmallVec;

use super::graph::{Address, Base, Form, Graph, LOAD, Node, VECTOR_BYTES, When};
use crate::codegen::emit::{Emitter, Lanes};
use crate::flat::Width;
use crate::lanes::{SLICE, SLICES};

/// The addresses of a slice's lanes.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub base: Base,
    pub offsets: [i32; SLICE],
}

impl Addresses {
    pub fn plus(self, bytes: i32) -> Addresses {
        Addresses { offsets: self.offsets.map(|offset| offset + bytes), ..self }
    }

    pub fn of(&self, lane: usize) -> Address {
        Address { base: self.base, offset: self.offsets[lane] }
    }

    pub(super) fn are_spaced(&self, bytes: i32) -> bool {
        self.offsets.windows(2).all(|pair| pair[1] - pair[0] == bytes)
    }

    /// Whether a word for each lane takes more than one load.
    pub fn are_scattered(&self) -> bool {
        pieces(&self.offsets, 4).len() > 1
    }
}

/// One load, and the words of a vector that it supplies.
struct Piece {
    start: i32,
    way: Way,
    words: u8,
}

enum Way {
    Broadcast,
    InPlace,
    Permuted([u32; 8]),
}

/// The fewest different elements for which a permutation beats broadcasts.
const MIN_PERMUTED: usize = 3;

/// Covers a vector's elements of `size` bytes with loads, from the lowest address up.
fn pieces(offsets: &[i32], size: i32) -> SmallVec<[Piece; SLICE]> {
    let words_of = |has: &dyn Fn(usize) -> bool| {
        (0..8).filter(|word| has(word * 4 / size as usize)).fold(0, |words, word| words | 1 << word)
    };
    let (mut pieces, mut missing) = (SmallVec::new(), u8::MAX);
    while missing != 0 {
        let is_missing = |lane: usize| missing & 1 << (lane * size as usize / 4) != 0;
        let lanes = || (0..offsets.len()).filter(|&lane| is_missing(lane));
        let lowest = lanes().min_by_key(|&lane| offsets[lane]).expect("one is missing");
        let start = offsets[lowest];
        let is_near = |lane: usize| {
            let distance = offsets[lane] - start;
            is_missing(lane) && distance <= VECTOR_BYTES - size && distance % 4 == 0
        };
        let row_start = |lane: usize| offsets[lane] - size * lane as i32;
        let near = words_of(&is_near);
        let alike = words_of(&|lane| offsets[lane] == start);
        let in_place = words_of(&|lane| is_missing(lane) && row_start(lane) == row_start(lowest));
        let is_first_of_its_kind = |&lane: &usize| !offsets[..lane].contains(&offsets[lane]);
        let kinds = lanes().filter(|&lane| is_near(lane)).filter(is_first_of_its_kind).count();

        let piece = if near != alike && near & !in_place == 0 {
            Piece { start: row_start(lowest), way: Way::InPlace, words: in_place }
        } else if kinds >= MIN_PERMUTED {
            let index = |word: usize| {
                let (lane, byte) = (word * 4 / size as usize, word as i32 * 4 % size);
                ((offsets[lane] - start + byte) / 4).cast_unsigned() % 8
            };
            Piece { start, way: Way::Permuted(std::array::from_fn(index)), words: near }
        } else {
            Piece { start, way: Way::Broadcast, words: alike }
        };
        missing &= !piece.words;
        pieces.push(piece);
    }
    pieces
}

impl Graph<'_> {
    /// A slice of a value that the frame or the scratch memory holds lane by lane.
    pub fn lanes(&mut self, width: Width, at: Address) -> Lanes {
        let mut part = |index| self.read(LOAD, at.plus(index * VECTOR_BYTES), When::Whenever);
        if width == Width::Wide { Lanes::Wide([part(0), part(1)]) } else { Lanes::Narrow(part(0)) }
    }

    /// A scalar from there, in every lane.
    pub fn broadcast(&mut self, width: Width, at: Address) -> Lanes {
        match width {
            Width::Wide => Lanes::Wide([self.repeated(8, at, When::Whenever); 2]),
            _ => Lanes::Narrow(self.repeated(4, at, When::Whenever)),
        }
    }

    /// Gives each lane another's word, of a value that is held there.
    pub fn exchange(&mut self, at: Address, sources: [u32; SLICE]) -> Lanes {
        let mut whole = None;
        for slice in 0..SLICES {
            let takes = |lane: &usize| sources[*lane] as usize / SLICE == slice;
            let words = (0..SLICE).filter(takes).fold(0, |words, lane| words | 1 << lane);
            if words != 0 {
                let row = self.read(LOAD, at.plus(slice as i32 * VECTOR_BYTES), When::Whenever);
                let piece = self.permute(row, sources.map(|source| source % SLICE as u32));
                whole = Some(self.add_words(whole, piece, words));
            }
        }
        Lanes::Narrow(whole.expect("each lane has a source"))
    }

    /// One element of `size` bytes for each lane, extended with zeros.
    pub fn load(&mut self, size: i32, at: &Addresses, when: When) -> Lanes {
        match size {
            8 => {
                let halves = [&at.offsets[..SLICE / 2], &at.offsets[SLICE / 2..]];
                Lanes::Wide(halves.map(|half| self.assemble(at.base, half, size, when)))
            }
            4 => Lanes::Narrow(self.assemble(at.base, &at.offsets, size, when)),
            _ => self.load_small(size, at, when),
        }
    }

    /// Four consecutive words for each lane.
    pub fn load_quads(&mut self, at: &Addresses, when: When) -> [Lanes; 4] {
        let rows = [0, 1, 2, 3].map(|lane| self.two_rows(at.of(lane), at.of(lane + 4), when));
        self.transpose(rows).map(Lanes::Narrow)
    }

    fn repeated(&mut self, size: i32, at: Address, when: When) -> Node {
        let code = if size == 8 { VEX_Vbroadcastsd_ymm_m64 } else { VEX_Vbroadcastss_ymm_m32 };
        self.read(code, at, when)
    }

    /// Sixteen bytes from each of two places.
    fn two_rows(&mut self, low: Address, high: Address, when: When) -> Node {
        let (low, high) = (self.read_half(low, when), self.read(LOAD, high, when));
        self.halves(low, high)
    }

    fn assemble(&mut self, base: Base, offsets: &[i32], size: i32, when: When) -> Node {
        let mut whole = None;
        for Piece { start, way, words } in pieces(offsets, size) {
            let at = Address { base, offset: start };
            let piece = match way {
                Way::Broadcast => self.repeated(size, at, when),
                Way::InPlace => self.read(LOAD, at, when),
                Way::Permuted(indices) => {
                    let row = self.read(LOAD, at, when);
                    self.permute(row, indices)
                }
            };
            whole = Some(self.add_words(whole, piece, words));
        }
        whole.expect("a vector has lanes")
    }

    fn add_words(&mut self, whole: Option<Node>, piece: Node, words: u8) -> Node {
        let blend = VEX_Vpblendd_ymm_ymm_ymmm256_imm8;
        whole.map_or(piece, |whole| self.apply_with(Form::Binary, blend, &[whole, piece], words))
    }

    fn load_small(&mut self, size: i32, at: &Addresses, when: When) -> Lanes {
        if at.are_spaced(size) {
            let code = if size == 2 { VEX_Vpmovzxwd_ymm_xmmm128 } else { VEX_Vpmovzxbd_ymm_xmmm64 };
            return Lanes::Narrow(self.read(code, at.of(0), when));
        }
        let starts = [0, 4]
            .map(|first| (first..first + 4).map(|lane| at.offsets[lane]).fold(i32::MAX, i32::min));
        let in_row = |lane: usize| at.offsets[lane] - starts[lane / 4];
        if (0..SLICE).all(|lane| in_row(lane) + size <= VECTOR_BYTES / 2) {
            let [low, high] = starts.map(|offset| Address { base: at.base, offset });
            let rows = self.two_rows(low, high, when);
            let source = |byte: usize| {
                let place = byte as i32 % 4;
                (place < size).then(|| (in_row(byte / 4) + place) as u8)
            };
            return Lanes::Narrow(self.pick_bytes(rows, source));
        }
        let words = self.load(4, at, when);
        self.and_constant(words, (1 << (8 * size)) - 1)
    }
}
