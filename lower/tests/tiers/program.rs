//! Random programs, as PTX and as what the PTX manual says that one thread computes.

use proptest::prelude::*;
use proptest::sample::select;

use crate::harness::TABLE_WORDS;

const WORDS: usize = 6;
const LONGS: usize = 2;

/// Keeps a strided row within the table.
const ROWS_MASK: u32 = TABLE_WORDS / 8 - 1;

/// The 32-bit results that each thread stores: its registers, in order.
pub const RESULTS: usize = WORDS + 2 * LONGS;

/// An opcode, and its meaning.
#[derive(Clone, Copy)]
pub struct Op<F>(&'static str, F);

impl<F> std::fmt::Debug for Op<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

type Binary = Op<fn(u32, u32) -> u32>;
type Widening = Op<fn(u32, u32) -> u64>;
type Relation = Op<fn(i128, i128) -> bool>;

const BINARIES: &[Binary] = &[
    Op("add.u32", u32::wrapping_add),
    Op("add.s32", u32::wrapping_add),
    Op("sub.u32", u32::wrapping_sub),
    Op("mul.lo.u32", u32::wrapping_mul),
    Op("mul.hi.u32", |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
    Op("and.b32", |a, b| a & b),
    Op("or.b32", |a, b| a | b),
    Op("xor.b32", |a, b| a ^ b),
    Op("shl.b32", u32::unbounded_shl),
    Op("shr.u32", u32::unbounded_shr),
    Op("shr.s32", |a, b| (a as i32).unbounded_shr(b) as u32),
    Op("min.s32", |a, b| (a as i32).min(b as i32) as u32),
    Op("max.u32", u32::max),
    Op("min.u32", u32::min),
    Op("max.s32", |a, b| (a as i32).max(b as i32) as u32),
    // An H100 gives all ones for a division by zero.
    Op("div.u32", |a, b| a.checked_div(b).unwrap_or(!0)),
    Op("rem.u32", |a, b| a.checked_rem(b).unwrap_or(!0)),
    Op("div.s32", |a, b| if b == 0 { !0 } else { (a as i32).wrapping_div(b as i32) as u32 }),
    Op("rem.s32", |a, b| if b == 0 { !0 } else { (a as i32).wrapping_rem(b as i32) as u32 }),
];

const WIDENINGS: &[Widening] = &[
    Op("mad.wide.u32", |a, b| u64::from(a) * u64::from(b)),
    Op("mad.wide.s32", |a, b| (i64::from(a as i32) * i64::from(b as i32)) as u64),
];

const RELATIONS: &[Relation] = &[
    Op("eq", |a, b| a == b),
    Op("ne", |a, b| a != b),
    Op("lt", |a, b| a < b),
    Op("le", |a, b| a <= b),
    Op("gt", |a, b| a > b),
    Op("ge", |a, b| a >= b),
];

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Word(usize),
    Constant(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Test {
    relation: Relation,
    is_signed: bool,
    /// Two words, or else the two longs.
    words: Option<(Operand, Operand)>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Binary(Binary, usize, usize, Operand),
    /// Adds a product to one long, and puts the sum in another.
    Widen(Widening, usize, usize, Operand, usize),
    /// Takes 32 bits of a long, from a position.
    Narrow(usize, usize, u32),
    Select(Test, usize, Operand, Operand),
    /// Loads from the table, at a word masked to fit it.
    Load(usize, usize),
    /// The same for some words side by side, at a stride, and mixes them in order.
    LoadSeveral {
        dest: usize,
        at: usize,
        stride: u32,
        count: u32,
    },
    /// `bfe`, from a position for a length.
    Extract {
        dest: usize,
        source: usize,
        is_signed: bool,
        field: (u32, u32),
    },
    /// `bfi`.
    Insert {
        dest: usize,
        source: usize,
        field: (u32, u32),
    },
    /// `prmt`, with a selector.
    Permute(usize, usize, u16),
    If(Test, Vec<Statement>),
    /// Repeats one to four times, by the low bits of a word.
    Repeat(usize, Vec<Statement>),
}

#[derive(Clone, Debug)]
pub struct Program(Vec<Statement>);

pub fn any_word() -> impl Strategy<Value = u32> + Clone {
    let edges = select(&[0u32, 16, 32, 64, 256, 1 << 31][..]);
    prop_oneof![
        3 => select(&[1u32, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 63, !3, !15, !31][..]),
        2 => (edges, -20..20).prop_map(|(edge, distance)| edge.wrapping_add_signed(distance)),
        1 => any::<u32>(),
    ]
}

pub fn any_program() -> impl Strategy<Value = Program> {
    let operand =
        prop_oneof![(0..WORDS).prop_map(Operand::Word), any_word().prop_map(Operand::Constant)];
    let words = prop::option::weighted(0.85, (operand.clone(), operand.clone()));
    let test = (select(RELATIONS), any::<bool>(), words)
        .prop_map(|(relation, is_signed, words)| Test { relation, is_signed, words });
    let simple = prop_oneof![
        8 => (select(BINARIES), 0..WORDS, 0..WORDS, operand.clone())
            .prop_map(|(op, d, a, b)| Statement::Binary(op, d, a, b)),
        2 => (select(WIDENINGS), 0..LONGS, 0..WORDS, operand.clone(), 0..LONGS)
            .prop_map(|(op, d, a, b, c)| Statement::Widen(op, d, a, b, c)),
        1 => (0..WORDS, 0..LONGS, select(&[0, 2, 32][..])).prop_map(|(d, a, at)| Statement::Narrow(d, a, at)),
        1 => (test.clone(), 0..WORDS, operand.clone(), operand).prop_map(|(p, d, a, b)| Statement::Select(p, d, a, b)),
        1 => (0..WORDS, 0..WORDS).prop_map(|(d, a)| Statement::Load(d, a)),
        1 => (0..WORDS, 0..WORDS, 1..6u32, 3..10u32)
            .prop_map(|(dest, at, stride, count)| Statement::LoadSeveral { dest, at, stride, count }),
        1 => prop_oneof![
            (0..WORDS, 0..WORDS, any::<bool>(), (0..34u32, 0..34u32))
                .prop_map(|(dest, source, is_signed, field)| Statement::Extract { dest, source, is_signed, field }),
            (0..WORDS, 0..WORDS, (0..34u32, 0..34u32))
                .prop_map(|(dest, source, field)| Statement::Insert { dest, source, field }),
            (0..WORDS, 0..WORDS, any::<u16>(), select(&[0x7777, 0xffff][..]))
                .prop_map(|(d, a, selector, allowed)| Statement::Permute(d, a, selector & allowed)),
        ],
    ];
    let statement = simple.prop_recursive(3, 8, 4, move |inner| {
        let body = prop::collection::vec(inner, 1..5);
        prop_oneof![
            2 => (test.clone(), body.clone()).prop_map(|(test, body)| Statement::If(test, body)),
            1 => (0..WORDS, body).prop_map(|(count, body)| Statement::Repeat(count, body)),
        ]
    });
    prop::collection::vec(statement, 1..12).prop_map(Program)
}

impl Program {
    pub fn ptx(&self) -> String {
        Program::around(&statements_text(&self.0))
    }

    pub fn around(body: &str) -> String {
        let words = (0..WORDS).map(|n| format!("st.global.u32 [%out+{}], %r{n};\n", 4 * n));
        let longs =
            (0..LONGS).map(|n| format!("st.global.u64 [%out+{}], %d{n};\n", 4 * WORDS + 8 * n));
        let (stores, bytes): (String, _) = (words.chain(longs).collect(), 4 * RESULTS);
        format!(
            ".version 8.0 .target sm_90 .address_size 64
            .entry k(.param .u64 table, .param .u64 out, .param .u32 a, .param .u32 b) {{
            .reg .b32 %r<{WORDS}>, %t, %u; .reg .b64 %d<{LONGS}>, %table, %out, %at; .reg .pred %p;
            ld.param.u64 %table, [table]; ld.param.u64 %out, [out];
            mov.u32 %r0, %tid.x; mov.u32 %r1, %tid.y; mov.u32 %r2, %laneid;
            ld.param.u32 %r3, [a]; ld.param.u32 %r4, [b];
            mov.u32 %t, %tid.z; mov.u32 %u, %ntid.y; mad.lo.u32 %t, %t, %u, %r1;
            mov.u32 %u, %ntid.x; mad.lo.u32 %r5, %t, %u, %r0;
            mad.wide.u32 %out, %r5, {bytes}, %out;
            mov.u64 %d0, 0; cvt.s64.s32 %d1, %r3;\n{body}\n{stores}}}"
        )
    }

    pub fn evaluate(
        &self,
        thread: u32,
        [x, y, _]: [u32; 3],
        [a, b]: [u32; 2],
        table: &[u32],
    ) -> Vec<u32> {
        let words = [thread % x, thread / x % y, thread % 32, a, b, thread];
        let mut state = State { words, longs: [0, a as i32 as u64], table };
        state.run(&self.0);
        let halves = state.longs.into_iter().flat_map(|long| [long as u32, (long >> 32) as u32]);
        state.words.into_iter().chain(halves).collect()
    }
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Operand::Word(number) => write!(f, "%r{number}"),
            Operand::Constant(value) => write!(f, "{value:#x}"),
        }
    }
}

fn test_text(Test { relation: Op(relation, _), is_signed, words }: &Test) -> String {
    let sign = if *is_signed { 's' } else { 'u' };
    match words {
        Some((a, b)) => format!("setp.{relation}.{sign}32 %p, {a}, {b};"),
        None => format!("setp.{relation}.{sign}64 %p, %d0, %d1;"),
    }
}

fn statements_text(statements: &[Statement]) -> String {
    let text = |statement: &Statement| match statement {
        Statement::Binary(Op(op, _), d, a, b) => format!("{op} %r{d}, %r{a}, {b};\n"),
        Statement::Widen(Op(op, _), d, a, b, c) => format!("{op} %d{d}, %r{a}, {b}, %d{c};\n"),
        Statement::Narrow(d, a, at) => {
            format!("shr.u64 %at, %d{a}, {at}; cvt.u32.u64 %r{d}, %at;\n")
        }
        Statement::Select(test, d, a, b) => {
            format!("{} selp.b32 %r{d}, {a}, {b}, %p;\n", test_text(test))
        }
        Statement::Load(d, a) => format!(
            "and.b32 %t, %r{a}, {}; mad.wide.u32 %at, %t, 4, %table; ld.global.u32 %r{d}, [%at];\n",
            TABLE_WORDS - 1
        ),
        Statement::LoadSeveral { dest, at, stride, count } => {
            let mix = |word| {
                format!("ld.global.u32 %t, [%at+{}]; mad.lo.u32 %u, %u, 31, %t;\n", 4 * word)
            };
            let (mixes, bytes): (String, _) = ((0..*count).map(mix).collect(), 4 * stride);
            format!(
                "and.b32 %t, %r{at}, {ROWS_MASK}; mad.wide.u32 %at, %t, {bytes}, %table; mov.u32 %u, 0;
                {mixes}mov.u32 %r{dest}, %u;\n"
            )
        }
        Statement::Extract { dest, source, is_signed, field: (start, length) } => {
            let sign = if *is_signed { 's' } else { 'u' };
            format!("bfe.{sign}32 %r{dest}, %r{source}, {start}, {length};\n")
        }
        Statement::Insert { dest, source, field: (start, length) } => {
            format!("bfi.b32 %r{dest}, %r{source}, %r{dest}, {start}, {length};\n")
        }
        Statement::Permute(d, a, selector) => {
            format!("prmt.b32 %r{d}, %r{a}, %r{d}, {selector};\n")
        }
        Statement::If(test, body) => {
            format!("{{ {} @!%p bra END;\n{}END: }}\n", test_text(test), statements_text(body))
        }
        Statement::Repeat(count, body) => format!(
            "{{ .reg .b32 %n; and.b32 %n, %r{count}, 3; TOP:\n{}\
             sub.s32 %n, %n, 1; setp.ge.s32 %p, %n, 0; @%p bra TOP; }}\n",
            statements_text(body)
        ),
    };
    statements.iter().map(text).collect()
}

fn bit(word: u32, at: u32) -> bool {
    word >> at & 1 == 1
}

fn bits(is_set: impl Fn(u32) -> bool) -> u32 {
    (0..32).map(|at| u32::from(is_set(at)) << at).sum()
}

struct State<'a> {
    words: [u32; WORDS],
    longs: [u64; LONGS],
    table: &'a [u32],
}

impl State<'_> {
    fn value(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Word(number) => self.words[number],
            Operand::Constant(value) => value,
        }
    }

    fn holds(&self, Test { relation: Op(_, relation), is_signed, words }: Test) -> bool {
        let [a, b] = match (words.map(|(a, b)| [self.value(a), self.value(b)]), is_signed) {
            (Some(words), true) => words.map(|word| (word as i32).into()),
            (Some(words), false) => words.map(i128::from),
            (None, true) => self.longs.map(|long| (long as i64).into()),
            (None, false) => self.longs.map(i128::from),
        };
        relation(a, b)
    }

    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::Binary(Op(_, op), d, a, b) => {
                    self.words[d] = op(self.words[a], self.value(b))
                }
                Statement::Widen(Op(_, op), d, a, b, c) => {
                    self.longs[d] = op(self.words[a], self.value(b)).wrapping_add(self.longs[c]);
                }
                Statement::Narrow(d, a, at) => self.words[d] = (self.longs[a] >> at) as u32,
                Statement::Select(test, d, a, b) => {
                    self.words[d] = self.value(if self.holds(test) { a } else { b });
                }
                Statement::Load(d, a) => {
                    self.words[d] = self.table[(self.words[a] % TABLE_WORDS) as usize]
                }
                Statement::LoadSeveral { dest, at, stride, count } => {
                    let row = &self.table[((self.words[at] & ROWS_MASK) * stride) as usize..];
                    let mix = |mixed: u32, &word| mixed.wrapping_mul(31).wrapping_add(word);
                    self.words[dest] = row[..count as usize].iter().fold(0, mix);
                }
                Statement::Extract { dest, source, is_signed, field: (start, length) } => {
                    let word = self.words[source];
                    let sign = is_signed && length > 0 && bit(word, (start + length - 1).min(31));
                    let is_copied = |at| at < length && start + at < 32;
                    self.words[dest] =
                        bits(|at| if is_copied(at) { bit(word, start + at) } else { sign });
                }
                Statement::Insert { dest, source, field: (start, length) } => {
                    let (field, base) = (self.words[source], self.words[dest]);
                    self.words[dest] = bits(|at| match (start..start + length).contains(&at) {
                        true => bit(field, at - start),
                        false => bit(base, at),
                    });
                }
                Statement::Permute(d, a, selector) => {
                    let bytes = [self.words[a], self.words[d]].map(u32::to_le_bytes).concat();
                    self.words[d] = bits(|at| {
                        let nibble = usize::from(selector >> (at / 8 * 4));
                        bit(bytes[nibble & 7].into(), if nibble & 8 == 0 { at % 8 } else { 7 })
                    });
                }
                Statement::If(test, ref body) if self.holds(test) => self.run(body),
                Statement::If(..) => {}
                Statement::Repeat(count, ref body) => {
                    (0..=self.words[count] % 4).for_each(|_| self.run(body))
                }
            }
        }
    }
}
