//! `wmma` against an H100's results, unless a test names the H200, which has the same chip.

use warplift_ir::MatrixElement::{self, F16, F32};
use warplift_ir::{
    MatrixAccess, MatrixFamily, MatrixProduct, MatrixRole, MatrixShape, ProductMode, Space,
};
use warplift_math::matrix::{self, Fragments, Multiplier};

use crate::{function, hex, mix};

const SQUARE: MatrixShape = MatrixShape { m: 16, n: 16, k: 16 };
const TALL: MatrixShape = MatrixShape { m: 32, n: 8, k: 16 };
const WIDE: MatrixShape = MatrixShape { m: 8, n: 32, k: 16 };

type Fragment = [[u32; 32]; 8];

fn access(
    role: MatrixRole,
    shape: MatrixShape,
    is_row_major: bool,
    ty: MatrixElement,
) -> MatrixAccess {
    MatrixAccess { role, shape, is_row_major, ty, space: Space::Global, offset: 0 }
}

/// The tile whose element in a row and a column is `element(row, column)`.
fn tile(access: &MatrixAccess, element: impl Fn(usize, usize) -> u32) -> Vec<u8> {
    let (lines, line_bytes) = matrix::lines(access);
    let size = access.ty.bits() / 8;
    let mut tile = Vec::new();
    for line in 0..lines {
        for at in 0..line_bytes / size {
            let bits = if access.is_row_major { element(line, at) } else { element(at, line) };
            tile.extend(&bits.to_le_bytes()[..size]);
        }
    }
    tile
}

fn load(access: MatrixAccess, element: impl Fn(usize, usize) -> u32) -> Fragment {
    let mut fragment = [[0; 32]; 8];
    matrix::load(&access, &tile(&access, element), &mut fragment);
    fragment
}

/// D, row by row.
fn product(
    shape: MatrixShape,
    [d_type, c_type]: [MatrixElement; 2],
    a: impl Fn(usize, usize) -> u32,
    b: impl Fn(usize, usize) -> u32,
    c: impl Fn(usize, usize) -> u32,
) -> Vec<u32> {
    let a = load(access(MatrixRole::A, shape, true, F16), a);
    let b = load(access(MatrixRole::B, shape, false, F16), b);
    let c = load(access(MatrixRole::Accumulator, shape, true, c_type), c);
    let mut d = [[0; 32]; 8];
    let product = MatrixProduct {
        family: MatrixFamily::Wmma,
        shape,
        d: d_type,
        a: F16,
        b: F16,
        c: c_type,
        mode: ProductMode::Plain,
        selector: None,
    };
    Multiplier::new(product).run(Fragments { a: &a, b: &b, c: &c, metadata: None }, &mut d);

    let size = d_type.bits() / 8;
    let mut tile = vec![0; 256 * size];
    matrix::store(&access(MatrixRole::Accumulator, shape, true, d_type), &d, &mut tile);
    let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |x, &byte| x << 8 | u32::from(byte));
    tile.chunks(size).map(little_endian).collect()
}

/// Checks one dot product, written `d = c + a*b a*b...` in hex, in every element of every shape.
#[track_caller]
fn check_sum(types: [MatrixElement; 2], sum: &str) {
    let words: Vec<_> = sum.split([' ', '=', '+', '*']).filter(|word| !word.is_empty()).collect();
    let word = |index: usize| words.get(index).map_or(0, |word| hex(word) as u32);
    for shape in [SQUARE, TALL, WIDE] {
        let d =
            product(shape, types, |_, k| word(2 + 2 * k), |k, _| word(3 + 2 * k), |_, _| word(1));
        assert!(d == [word(0); 256], "{sum}: {:x} in {shape:?}", d[0]);
    }
}

fn fnv(words: impl IntoIterator<Item = u32>) -> u64 {
    let bytes = words.into_iter().flat_map(u32::to_le_bytes);
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn single_sums_are_cut_as_the_tensor_core_cuts_them() {
    for sum in [
        "00000000 = 39800001 + 5800*5800 2400*2400 d800*5800",
        "39800001 = 39800001 + 5800*0000",
        "37000000 = 00000000 + 0001*5800",
        "00000003 = 00000003",
        &format!("00000000 = 80000000 +{}", " 8000*3c00".repeat(16)),
        &format!("4a000004 = 4a000000 +{}", " 3400*3400".repeat(16)),
        &format!("4a800000 = 4a800000 +{}", " b400*3400".repeat(16)),
        "7fffffff = 00000000 + 7fff*3c00",
        "7f7fffff = 7f7fffff + 7800*7800 7800*7800",
        "ff800000 = ff800000 + 3c00*3c00",
    ] {
        check_sum([F32; 2], sum);
    }
}

#[test]
fn half_sums_are_rounded_as_the_tensor_core_rounds_them() {
    for sum in [
        "0000 = 0c01 + 5800*5800 2400*2400 d800*5800",
        "0c01 = 0c01 + 5800*0000",
        "0080 = 0000 + 0001*5800",
        "0003 = 0003",
        &format!("6800 = 6800 +{}", " 3400*3400".repeat(16)),
        &format!("67ff = 6800 +{}", " b400*3400".repeat(16)),
        "7fff = 0000 + 7fff*3c00",
        "7c00 = 7bff + 7800*7800 7800*7800",
        "fc00 = fc00 + 3c00*3c00",
    ] {
        check_sum([F16; 2], sum);
    }
}

/// From an H200.
#[test]
fn a_sum_may_need_33_bits() {
    let sum = "428348dd = 3fdf3601 + \
        3fff*3fff 3fff*3ffe 3ffe*3ffe 3ffe*3ffe 3fff*3ffe 3ffe*3fff 3fff*3ffe 3ffe*3fff \
        3ffe*3ffe 3fff*3ffe 3ffe*3fff 3ffe*3fff 3fff*3fff 3ffe*3ffe 3ffe*3ffe 3ffe*3ffe";
    check_sum([F32; 2], sum);
}

/// From an H200.
#[test]
fn mixed_accumulators_are_summed_as_singles() {
    check_sum([F32, F16], "bfb978a0 = 2c00 + a146*cc90 4ca9*a800 4600*b1f5");
    check_sum([F16, F32], "4bd8 = 41782aeb + 1800*b800 b000*2140 9c00*d1d3");
    check_sum([F16, F32], "8000 = 23607183 + 0400*8c00");
}

/// From an H200.
#[test]
fn a_half_sum_that_underflows_is_positive() {
    check_sum([F16; 2], "0000 = 0000 + 8c03*8120 8406*0836");
}

/// A value with a random sign and fraction, and an exponent within `spread` of zero.
fn random(ty: MatrixElement, seed: u32, spread: u32) -> u32 {
    let (fraction_bits, bias) = if ty == F16 { (10, 15) } else { (23, 127) };
    let kept = 1 << (ty.bits() - 1) | ((1 << fraction_bits) - 1);
    mix(seed) & kept | (bias + mix(!seed) % (2 * spread + 1) - spread) << fraction_bits
}

#[test]
fn random_products_have_the_hardwares_digests() {
    for (ty, spread, digest) in [
        (F32, 0, 0x3115_0cb5_e681_928e),
        (F32, 2, 0xb43f_dc63_5784_1b1f),
        (F32, 6, 0xb7cf_5744_cd66_1823),
        (F16, 0, 0x4b22_b345_ce8e_6ed2),
        (F16, 2, 0x1e2c_0655_6829_ba8e),
        (F16, 6, 0x4f28_7fc5_0b80_f362),
    ] {
        // The hardware multiplied sixteen tiles of 16 by 8, and drew 40 values for each row.
        let results = (0..16).flat_map(|tile| {
            let draw = |ty, row: usize, index: usize| {
                random(ty, (spread << 20) + (40 * (16 * tile + row) + index) as u32, spread)
            };
            let a = |row, k| draw(F16, row, 2 * k);
            let b = |k, column| draw(F16, 8 + column, 2 * k + 1);
            let mut d = product(TALL, [ty; 2], a, b, |row, column| draw(ty, row, 32 + column));
            d.truncate(16 * 8);
            d
        });
        assert_eq!(fnv(results), digest, "{ty:?} with spread {spread}");
    }
}

#[test]
fn fragments_hold_their_elements_in_the_hardwares_order() {
    let (to_half, from_half) = (function("cvt.rn.f16.u32"), function("cvt.rzi.u32.f16"));
    let half = |index: usize| to_half.one(&[index as u64]) as u32;
    for (shape, digest) in [
        (SQUARE, 0xa381_c8b2_d7a4_6325),
        (TALL, 0x7d18_6528_3d88_f825),
        (WIDE, 0xcc32_79b5_ea33_0a25),
    ] {
        let a = load(access(MatrixRole::A, shape, true, F16), |row, k| half(16 * row + k));
        let b = load(access(MatrixRole::B, shape, false, F16), |k, column| half(16 * column + k));
        let c = load(access(MatrixRole::Accumulator, shape, true, F32), |row, column| {
            (usize::from(shape.n) * row + column) as u32
        });
        let indices = (0..32).flat_map(|lane| {
            let halves =
                a.iter().chain(&b).flat_map(move |words| [words[lane] & 0xffff, words[lane] >> 16]);
            let factors = halves.map(|bits| from_half.one(&[bits.into()]) as u32);
            factors.chain(c.map(|words| words[lane]))
        });
        assert_eq!(fnv(indices), digest, "{shape:?}");
    }
}

#[test]
fn a_fragment_does_not_depend_on_the_layout_in_memory() {
    use MatrixRole::*;
    let element = |row: usize, column: usize| mix((32 * row + column) as u32);
    for shape in [SQUARE, TALL, WIDE] {
        for (role, ty) in [(A, F16), (B, F16), (Accumulator, F16), (Accumulator, F32)] {
            let layouts = [true, false].map(|is_row_major| access(role, shape, is_row_major, ty));
            let fragment = load(layouts[0], element);
            assert_eq!(load(layouts[1], element), fragment, "{role:?} of {shape:?}");
            for layout in layouts.iter().filter(|_| role == Accumulator) {
                let mut stored = tile(layout, |_, _| 0);
                matrix::store(layout, &fragment, &mut stored);
                assert_eq!(stored, tile(layout, element), "{layout:?}");
            }
        }
    }
}

#[test]
fn every_shape_multiplies_small_integers_exactly() {
    let to_half = function("cvt.rn.f16.s32");
    let half = |value: i32| to_half.one(&[value.cast_unsigned().into()]) as u32;
    let value =
        |salt, i: usize, j: usize| (mix(salt + 32 * i as u32 + j as u32) % 9).cast_signed() - 4;
    let [a, b, c] = [0, 1024, 2048].map(|salt| move |i, j| value(salt, i, j));
    for shape in [SQUARE, TALL, WIDE] {
        let types = [F32, F16];
        let d =
            product(shape, types, |i, k| half(a(i, k)), |k, j| half(b(k, j)), |i, j| half(c(i, j)));
        for (index, bits) in d.into_iter().enumerate() {
            let (i, j) = (index / usize::from(shape.n), index % usize::from(shape.n));
            let wanted = c(i, j) + (0..16).map(|k| a(i, k) * b(k, j)).sum::<i32>();
            assert_eq!(f32::from_bits(bits), wanted as f32, "{i}, {j} of {shape:?}");
        }
    }
}
