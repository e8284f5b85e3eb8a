//! Loads and stores of every size, at addresses that follow random patterns across a warp.
//!
//! All the loads come first, so their values and pointers outnumber the host's registers.

use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::TABLE_WORDS;

/// The part of the output that each copy has to itself.
const ROOM_BYTES: usize = 4 * TABLE_WORDS as usize;

/// Bits in an element, and elements in a vector.
const SHAPES: [(usize, usize); 11] = [
    (8, 1),
    (8, 2),
    (8, 4),
    (16, 1),
    (16, 2),
    (16, 4),
    (32, 1),
    (32, 2),
    (32, 4),
    (64, 1),
    (64, 2),
];

/// Which vector each lane takes: `((lane ^ flip) >> shift) * stride + (lane & low) * inner`.
#[derive(Clone, Copy, Debug)]
struct Pattern {
    flip: usize,
    shift: usize,
    stride: usize,
    low: usize,
    inner: usize,
}

impl Pattern {
    fn index(self, lane: usize) -> usize {
        ((lane ^ self.flip) >> self.shift) * self.stride + (lane & self.low) * self.inner
    }

    /// Sets `%a`.
    fn ptx(self, base: &str, bytes: usize) -> String {
        let Pattern { flip, shift, stride, low, inner } = self;
        format!(
            "xor.b32 %i, %lane, {flip}; shr.u32 %i, %i, {shift}; mul.lo.u32 %i, %i, {stride};
            and.b32 %j, %lane, {low}; mad.lo.u32 %i, %j, {inner}, %i;
            mad.wide.u32 %a, %i, {bytes}, {base};\n"
        )
    }
}

#[derive(Clone, Copy, Debug)]
struct Transfer {
    shape: (usize, usize),
    from: Pattern,
    to: Pattern,
    /// Whether each element has a load of its own.
    is_split: bool,
}

#[derive(Clone, Debug)]
pub struct Copies {
    copies: Vec<Transfer>,
    /// The lanes that make them.
    lanes: u32,
}

fn any_pattern() -> impl Strategy<Value = Pattern> {
    let dense = Pattern { flip: 0, shift: 0, stride: 1, low: 0, inner: 0 };
    let parts = (
        select(&[0, 0, 1, 3, 7, 31][..]),
        0..6usize,
        0..7usize,
        select(&[0, 1, 3, 7][..]),
        0..9usize,
    );
    let other = parts.prop_map(|(flip, shift, stride, low, inner)| Pattern {
        flip,
        shift,
        stride,
        low,
        inner,
    });
    prop_oneof![1 => Just(dense), 3 => other]
}

pub fn any_copies() -> impl Strategy<Value = Copies> {
    let copy = (select(&SHAPES[..]), any_pattern(), any_pattern(), any::<bool>())
        .prop_map(|(shape, from, to, is_split)| Transfer { shape, from, to, is_split });
    let lanes = prop_oneof![Just(u32::MAX), Just(0xff00), any::<u32>()];
    (prop::collection::vec(copy, 1..14), lanes).prop_map(|(copies, lanes)| Copies { copies, lanes })
}

impl Copies {
    pub fn ptx(&self) -> String {
        let (mut loads, mut stores, mut sums) = (String::new(), String::new(), String::new());
        for (number, Transfer { shape: (bits, count), from, to, is_split }) in
            self.copies.iter().enumerate()
        {
            let (bytes, held) = (bits / 8 * count, *bits.max(&16));
            let names: Vec<_> =
                (0..*count).map(|element| format!("%v{number}_{element}")).collect();
            let (vector, list) = match count {
                1 => (String::new(), names[0].clone()),
                _ => (format!(".v{count}"), format!("{{{}}}", names.join(", "))),
            };
            loads += &format!(".reg .b{held} {};\n{}", names.join(", "), from.ptx("%table", bytes));
            if *is_split {
                for (offset, name) in (0..).step_by(bits / 8).zip(&names) {
                    loads += &format!("ld.global.u{bits} {name}, [%a+{offset}];\n");
                }
            } else {
                loads += &format!("ld.global{vector}.u{bits} {list}, [%a];\n");
            }
            for name in &names {
                sums.insert_str(0, &format!("add.u{held} {name}, {name}, 1;\n"));
            }
            stores += &to.ptx("%output", bytes);
            stores += &format!("st.global{vector}.u{bits} [%a+{}], {list};\n", number * ROOM_BYTES);
        }
        let lanes = self.lanes;
        format!(
            ".version 8.0\n.target sm_90\n.address_size 64
            .entry k(.param .u64 table, .param .u64 output, .param .u32 a, .param .u32 b) {{
            .reg .b32 %lane, %i, %j; .reg .b64 %table, %output, %a; .reg .pred %idle;
            ld.param.u64 %table, [table]; ld.param.u64 %output, [output]; mov.u32 %lane, %tid.x;
            shr.u32 %i, {lanes}, %lane; and.b32 %i, %i, 1; setp.eq.u32 %idle, %i, 0; @%idle ret;
            {loads}{sums}{stores} ret; }}"
        )
    }

    /// Each element is copied with one added to it. Where lanes collide, the highest wins.
    pub fn evaluate(&self, table: &[u32]) -> Vec<u32> {
        let table: &[u8] = bytemuck::cast_slice(table);
        let mut words = vec![0xa5a5_a5a5; self.copies.len() * ROOM_BYTES / 4];
        let rooms = bytemuck::cast_slice_mut::<u32, u8>(&mut words).chunks_mut(ROOM_BYTES);
        for (room, &Transfer { shape: (bits, count), from, to, .. }) in rooms.zip(&self.copies) {
            for lane in (0..32).filter(|lane| self.lanes >> lane & 1 == 1) {
                for element in 0..count {
                    let start =
                        |pattern: Pattern| (pattern.index(lane) * count + element) * bits / 8;
                    let mut value = [0; 8];
                    value[..bits / 8].copy_from_slice(&table[start(from)..][..bits / 8]);
                    let sum = u64::from_le_bytes(value).wrapping_add(1).to_le_bytes();
                    room[start(to)..][..bits / 8].copy_from_slice(&sum[..bits / 8]);
                }
            }
        }
        words
    }
}
