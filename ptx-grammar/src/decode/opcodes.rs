//! Every opcode of PTX, and what decodes or refuses it.

use warplift_ir::{FloatOp, IntOp, Type};

use super::carry::CarryIn;
use super::video::Verb;
use super::{
    Decoder, address, atomic, bits, carry, cluster, compare, control, convert, copy, fence, float,
    hint, integer, matrix, mbarrier, memory, moves, stack, surface, sync, tensor_map, texture,
    video,
};
use crate::error::{Result, Span};
use crate::types::{BITS, INTEGERS};

type Decode = fn(&mut Decoder) -> Result<()>;

/// The opcodes that the IR cannot express in any form.
const REFUSED: &[&str] = &["multimem", "tcgen05"];

/// The modifiers that take a supported opcode beyond the IR.
#[rustfmt::skip]
fn refused_modifiers(opcode: &str) -> &'static [&'static str] {
    match opcode {
        "clusterlaunchcontrol" => &["multicast::cluster::all"],
        "cp" => &[
            "cta_group::1", "cta_group::2", "tile::scatter4", "im2col::w", "im2col::w::128",
        ],
        "cvt" => &["rs", "e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2", "s2f6x2"],
        "ldmatrix" => &["m16n16", "m8n16"],
        "mma" => &["block_scale", "kind::f8f6f4"],
        "redux" => &["f32"],
        "stmatrix" => &["m16n8"],
        "tensormap" => &["swizzle_atomicity"],
        "suq" => &["channel_data_type", "channel_order", "array_size", "memory_layout"],
        "tex" => &["2dms", "a2dms"],
        "txq" => &[
            "channel_data_type", "channel_order", "array_size", "normalized_coords",
            "num_mipmap_levels", "num_samples", "force_unnormalized_coords", "filter_mode",
            "addr_mode_0", "addr_mode_1", "addr_mode_2",
        ],
        _ => &[],
    }
}

pub(super) fn decode(cx: &mut Decoder, opcode: Span) -> Result<()> {
    let is_float = cx.peek_type().is_some_and(Type::is_float) || cx.has("f32x2");
    let decode = is_float.then(|| floating(opcode.text)).flatten().or_else(|| general(opcode.text));
    match decode {
        Some(_) if refused_modifiers(opcode.text).iter().any(|word| cx.has(word)) => cx.refuse(),
        Some(decode) => decode(cx),
        None if REFUSED.contains(&opcode.text) => cx.refuse(),
        None => Err(opcode.invalid(format!("{opcode} is not a PTX instruction"))),
    }
}

/// The floating-point forms of the opcodes that take integers too.
fn floating(opcode: &str) -> Option<Decode> {
    Some(match opcode {
        "abs" => |cx| float::sign(cx, FloatOp::Abs),
        "add" => |cx| float::arithmetic(cx, FloatOp::Add),
        "div" => float::div,
        "mad" => float::fma,
        "max" => |cx| float::extremum(cx, FloatOp::Max),
        "min" => |cx| float::extremum(cx, FloatOp::Min),
        "mul" => |cx| float::arithmetic(cx, FloatOp::Mul),
        "neg" => |cx| float::sign(cx, FloatOp::Neg),
        "sub" => |cx| float::arithmetic(cx, FloatOp::Sub),
        _ => return None,
    })
}

/// Sorted by opcode.
const SUPPORTED: &[(&str, Decode)] = &[
    ("abs", |cx| integer::sign(cx, IntOp::Abs)),
    ("activemask", sync::activemask),
    ("add", integer::add),
    ("addc", |cx| carry::add(cx, CarryIn::Flag)),
    ("alloca", stack::alloca),
    ("and", |cx| bits::logic(cx, IntOp::And, 2)),
    ("applypriority", |cx| hint::cache_line(cx, "L2::evict_normal")),
    ("atom", atomic::atom),
    ("bar", sync::bar),
    ("barrier", sync::barrier),
    ("bfe", bits::bfe),
    ("bfi", bits::bfi),
    ("bfind", bits::bfind),
    ("bmsk", bits::bmsk),
    ("bra", control::bra),
    ("brev", |cx| integer::plain(cx, IntOp::Reverse, &[&[Type::B32, Type::B64]], 1)),
    ("brkpt", control::trap),
    ("brx", control::brx),
    ("call", control::call),
    ("clusterlaunchcontrol", cluster::launch_control),
    ("clz", |cx| bits::count(cx, IntOp::LeadingZeros)),
    ("cnot", |cx| integer::plain(cx, IntOp::LogicalNot, &[BITS], 1)),
    ("copysign", float::copysign),
    ("cos", |cx| float::approximation(cx, FloatOp::Cos)),
    ("cp", copy::cp),
    ("createpolicy", hint::createpolicy),
    ("cvt", convert::cvt),
    ("cvta", address::cvta),
    ("discard", |cx| hint::cache_line(cx, "L2")),
    ("div", |cx| integer::plain(cx, IntOp::Div, &[INTEGERS], 2)),
    ("dp2a", integer::dp2a),
    ("dp4a", integer::dp4a),
    ("elect", sync::elect),
    ("ex2", |cx| float::approximation(cx, FloatOp::Exp2)),
    ("exit", control::exit),
    ("fence", fence::fence),
    ("fma", float::fma),
    ("fns", bits::fns),
    ("getctarank", cluster::getctarank),
    ("griddepcontrol", hint::griddepcontrol),
    ("isspacep", address::isspacep),
    ("istypep", texture::istypep),
    ("ld", memory::ld),
    ("ldmatrix", matrix::ldmatrix),
    ("ldu", memory::ldu),
    ("lg2", |cx| float::approximation(cx, FloatOp::Log2)),
    ("lop3", bits::lop3),
    ("mad", integer::mad),
    ("mad24", integer::mad24),
    ("madc", |cx| carry::mad(cx, CarryIn::Flag)),
    ("mapa", cluster::mapa),
    ("match", sync::match_),
    ("max", |cx| integer::extremum(cx, IntOp::Max, IntOp::MaxRelu)),
    ("mbarrier", mbarrier::mbarrier),
    ("membar", fence::membar),
    ("min", |cx| integer::extremum(cx, IntOp::Min, IntOp::MinRelu)),
    ("mma", matrix::mma),
    ("mov", moves::mov),
    ("movmatrix", matrix::movmatrix),
    ("mul", integer::mul),
    ("mul24", integer::mul24),
    ("nanosleep", sync::nanosleep),
    ("neg", |cx| integer::sign(cx, IntOp::Neg)),
    ("not", |cx| bits::logic(cx, IntOp::Not, 1)),
    ("or", |cx| bits::logic(cx, IntOp::Or, 2)),
    ("pmevent", hint::pmevent),
    ("popc", |cx| bits::count(cx, IntOp::PopCount)),
    ("prefetch", hint::prefetch),
    ("prefetchu", hint::prefetch),
    ("prmt", bits::prmt),
    ("rcp", float::rcp),
    ("red", atomic::red),
    ("redux", sync::redux),
    ("rem", |cx| integer::plain(cx, IntOp::Rem, &[INTEGERS], 2)),
    ("ret", control::ret),
    ("rsqrt", |cx| float::approximation(cx, FloatOp::Rsqrt)),
    ("sad", |cx| integer::plain(cx, IntOp::Sad, &[INTEGERS], 3)),
    ("selp", compare::selp),
    ("set", compare::set),
    ("setmaxnreg", hint::setmaxnreg),
    ("setp", compare::setp),
    ("shf", bits::shf),
    ("shfl", sync::shfl),
    ("shl", |cx| bits::shift(cx, IntOp::Shl, &[BITS])),
    ("shr", |cx| bits::shift(cx, IntOp::Shr, &[BITS, INTEGERS])),
    ("sin", |cx| float::approximation(cx, FloatOp::Sin)),
    ("slct", compare::slct),
    ("sqrt", float::sqrt),
    ("st", memory::st),
    ("stackrestore", stack::restore),
    ("stacksave", stack::save),
    ("stmatrix", matrix::stmatrix),
    ("sub", integer::sub),
    ("subc", |cx| carry::sub(cx, CarryIn::Flag)),
    ("suld", surface::suld),
    ("suq", texture::suq),
    ("sured", surface::sured),
    ("sust", surface::sust),
    ("szext", bits::szext),
    ("tanh", |cx| float::approximation(cx, FloatOp::Tanh)),
    ("tensormap", tensor_map::tensormap),
    ("testp", float::testp),
    ("tex", texture::tex),
    ("tld4", texture::tld4),
    ("trap", control::trap),
    ("txq", texture::txq),
    ("vabsdiff", |cx| video::scalar(cx, Verb::AbsoluteDifference)),
    ("vabsdiff2", |cx| video::simd(cx, Verb::AbsoluteDifference, 2)),
    ("vabsdiff4", |cx| video::simd(cx, Verb::AbsoluteDifference, 4)),
    ("vadd", |cx| video::scalar(cx, Verb::Add)),
    ("vadd2", |cx| video::simd(cx, Verb::Add, 2)),
    ("vadd4", |cx| video::simd(cx, Verb::Add, 4)),
    ("vavrg2", |cx| video::simd(cx, Verb::Average, 2)),
    ("vavrg4", |cx| video::simd(cx, Verb::Average, 4)),
    ("vmad", video::vmad),
    ("vmax", |cx| video::scalar(cx, Verb::Max)),
    ("vmax2", |cx| video::simd(cx, Verb::Max, 2)),
    ("vmax4", |cx| video::simd(cx, Verb::Max, 4)),
    ("vmin", |cx| video::scalar(cx, Verb::Min)),
    ("vmin2", |cx| video::simd(cx, Verb::Min, 2)),
    ("vmin4", |cx| video::simd(cx, Verb::Min, 4)),
    ("vote", sync::vote),
    ("vset", |cx| video::scalar(cx, Verb::Compare)),
    ("vset2", |cx| video::simd(cx, Verb::Compare, 2)),
    ("vset4", |cx| video::simd(cx, Verb::Compare, 4)),
    ("vshl", |cx| video::scalar(cx, Verb::ShiftLeft)),
    ("vshr", |cx| video::scalar(cx, Verb::ShiftRight)),
    ("vsub", |cx| video::scalar(cx, Verb::Sub)),
    ("vsub2", |cx| video::simd(cx, Verb::Sub, 2)),
    ("vsub4", |cx| video::simd(cx, Verb::Sub, 4)),
    ("wgmma", matrix::wgmma),
    ("wmma", matrix::wmma),
    ("xor", |cx| bits::logic(cx, IntOp::Xor, 2)),
];

fn general(opcode: &str) -> Option<Decode> {
    let index = SUPPORTED.binary_search_by_key(&opcode, |&(name, _)| name).ok()?;
    Some(SUPPORTED[index].1)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The words in backquotes in each cell of the table under a heading of the manual.
    fn table(heading: &str) -> Vec<Vec<Vec<&'static str>>> {
        let manual = include_str!("../../../docs/ptx.md");
        let (_, section) = manual.split_once(&format!("# {heading}\n")).expect(heading);
        let lines = section.lines().skip_while(|line| !line.starts_with('|'));
        let rows = lines.take_while(|line| line.starts_with('|')).skip(2);
        let words = |cell: &'static str| cell.split('`').skip(1).step_by(2).collect();
        rows.map(|row| row.split('|').skip(1).map(words).collect()).collect()
    }

    fn listed(heading: &str) -> BTreeSet<&'static str> {
        table(heading).iter().flat_map(|row| row[1].clone()).collect()
    }

    #[test]
    fn supported_opcodes_are_sorted_for_the_search() {
        assert!(SUPPORTED.is_sorted_by(|a, b| a.0 < b.0));
    }

    #[test]
    fn the_manual_lists_every_opcode_on_the_right_side() {
        assert_eq!(listed("Supported"), SUPPORTED.iter().map(|&(name, _)| name).collect());
        assert_eq!(listed("Refused opcodes"), REFUSED.iter().copied().collect());
    }

    #[test]
    fn the_manual_lists_every_refused_modifier() {
        let rows = table("Refused modifiers");
        for (opcode, _) in SUPPORTED {
            let listed = rows.iter().filter(|row| row[0].contains(opcode)).flat_map(|row| &row[1]);
            let listed: Vec<_> = listed.map(|word| word.trim_start_matches('.')).collect();
            assert_eq!(listed, refused_modifiers(opcode), "{opcode}");
        }
    }
}
