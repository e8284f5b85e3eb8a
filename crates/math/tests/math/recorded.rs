//! Results that an H100 gave. A line is an instruction, then cases as `operands=result` in hex.

use std::array;

use warplift_ir::{Compute, IntOp, Type};
use warplift_math::{Lanes, LanesMut, WARP_SIZE, atomic_update};

use crate::{function, hex, mix, spelling};

const INTEGER: &str = include_str!("h100/integer.txt");
const FLOAT: &str = include_str!("h100/float.txt");
const CONVERT: &str = include_str!("h100/convert.txt");
const COMPARE: &str = include_str!("h100/compare.txt");
const ATOMIC: &str = include_str!("h100/atomic.txt");

struct Case {
    operands: Vec<u64>,
    result: u64,
}

fn parse(table: &str) -> impl Iterator<Item = (&str, Vec<Case>)> {
    let case = |text: &str| {
        let (operands, result) = text.split_once('=').unwrap();
        Case { operands: operands.split(',').map(hex).collect(), result: hex(result) }
    };
    table.lines().map(move |line| {
        let (name, cases) = line.split_once(' ').unwrap();
        (name, cases.split(' ').map(case).collect())
    })
}

#[track_caller]
fn check(table: &str) {
    for (name, cases) in parse(table) {
        let function = function(name);
        for Case { operands, result } in cases {
            let got = function.one(&operands);
            assert!(got == result, "{name} on {operands:x?} gave {got:x}, not {result:x}");
        }
    }
}

#[test]
fn integer_instructions_match_the_hardware() {
    check(INTEGER);
}

#[test]
fn float_instructions_match_the_hardware() {
    check(FLOAT);
}

#[test]
fn conversions_match_the_hardware() {
    check(CONVERT);
}

#[test]
fn comparisons_match_the_hardware() {
    check(COMPARE);
}

#[test]
fn atomic_updates_match_the_hardware() {
    for (name, cases) in parse(ATOMIC) {
        let (op, ty, space) = spelling::atomic(name).unwrap();
        let update = atomic_update(op, ty, space).unwrap();
        for Case { operands, result } in cases {
            let got = update(operands[0], operands[1], operands.get(2).copied().unwrap_or(0));
            assert!(got == result, "{name} on {operands:x?} gave {got:x}, not {result:x}");
        }
    }
}

#[test]
fn ftz_flushes_a_result_that_only_subnormal_rounding_makes_normal() {
    check("mul.rn.f32 800000,3f7fffff=800000");
    check("mul.rn.ftz.f32 800000,3f7fffff=0");
}

#[test]
fn long_division_by_zero_gives_all_ones() {
    check("div.u64 1,0=ffffffffffffffff");
    check("div.s64 2,0=ffffffffffffffff");
    check("rem.u64 1,0=ffffffffffffffff");
    check("rem.s64 2,0=ffffffffffffffff");
}

#[test]
fn a_nan_becomes_the_top_bit_only_where_a_type_has_64_bits() {
    check("cvt.rzi.s32.f32 7fc00000=0");
    check("cvt.rzi.u64.f32 7fc00000=8000000000000000");
    check("cvt.rzi.u16.f64 7ff8000000000000=8000");
}

#[test]
fn gross_double_approximations_read_only_the_high_word() {
    check("rcp.approx.ftz.f64 7ff0000000000001=0 fff8000000000000=7fffffff00000000");
    check("rsqrt.approx.ftz.f64 c004000000000000=7fffffff00000000");
}

#[test]
fn what_has_no_meaning_is_refused() {
    for name in ["add.rz.f16", "add.sat.f64", "sin.approx.f64", "div.rn.f16", "popc.b16"] {
        assert!(warplift_math::function(&spelling::compute(name).unwrap()).is_none(), "{name}");
    }
}

/// Idle lanes hold anything, so this also shows that no bits cause a panic.
#[test]
fn a_warp_gives_each_lane_what_it_would_get_alone() {
    let approximate = ["ex2", "lg2", "sin", "cos", "tanh", "rsqrt"]
        .map(|opcode| format!("{opcode}.approx.f32 0=0\n{opcode}.approx.ftz.f32 0=0\n"))
        .concat();
    let tables = [INTEGER, FLOAT, CONVERT, COMPARE, &approximate, "ex2.approx.f16x2 0=0"];
    let mut seeds = (0..).map(mix);
    for (name, cases) in tables.into_iter().flat_map(parse) {
        let function = function(name);
        for _ in 0..8 {
            let columns: Vec<_> = (0..cases[0].operands.len())
                .map(|index| random_column(source_type(name, index), &mut seeds))
                .collect();
            let narrowed: Vec<_> = columns.iter().map(|lanes| lanes.map(|x| x as u32)).collect();
            let sources: Vec<_> = (0..columns.len())
                .map(|index| match source_type(name, index).bits() {
                    64 => Lanes::Wide(&columns[index]),
                    _ => Lanes::Narrow(&narrowed[index]),
                })
                .collect();

            let (mut wide, mut narrow) = ([0; WARP_SIZE], [0; WARP_SIZE]);
            function.warp(&sources, LanesMut::Wide(&mut wide));
            function.warp(&sources, LanesMut::Narrow(&mut narrow));
            for lane in 0..WARP_SIZE {
                let operands: Vec<_> = columns.iter().map(|column| column[lane]).collect();
                let alone = function.one(&operands);
                assert_eq!(
                    (wide[lane], narrow[lane]),
                    (alone, alone as u32),
                    "{name} {operands:x?}"
                );
            }
        }
    }
}

fn source_type(name: &str, index: usize) -> Type {
    match spelling::compute(name).unwrap() {
        Compute::Int(IntOp::Extract, _) if index >= 1 => Type::U32,
        Compute::Int(IntOp::Insert, _) if index >= 2 => Type::U32,
        Compute::Int(_, ty) | Compute::Classify(_, ty) => ty,
        Compute::Float(_, mode) => mode.ty,
        Compute::Convert(conversion) => conversion.from,
        Compute::Compare(comparison) => comparison.ty,
        other => panic!("{other:?} is computed inline"),
    }
}

/// Random bits, often with a long run of zeros or ones at one end.
fn random_column(ty: Type, seeds: &mut impl Iterator<Item = u32>) -> [u64; WARP_SIZE] {
    let mut next = || u64::from(seeds.next().unwrap());
    array::from_fn(|lane| {
        let (bits, run) = ((next() << 32 | next()) & ty.mask(), next() as u32 % (ty.bits() + 1));
        let shapes = [bits, bits.unbounded_shr(run), bits.unbounded_shl(run)];
        (if lane % 2 == 0 { shapes[lane % 3] } else { !shapes[lane % 3] }) & ty.mask()
    })
}
