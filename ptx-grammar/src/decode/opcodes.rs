//! Every opcode of PTX, and what decodes or refuses it.

use warplift_ir::{FloatOp, IntOp, Type};

use super::carry::CarryIn;
use super::{
    Decoder, address, atomic, bits, carry, compare, control, convert, float, hint, integer, matrix,
    memory, moves, sync,
};
use crate::error::{Result, Span};
use crate::types::{BITS, INTEGERS};

type Decode = fn(&mut Decoder) -> Result<()>;

/// The opcodes that the IR cannot express in any form.
#[rustfmt::skip]
const REFUSED: &[&str] = &[
    "alloca", "clusterlaunchcontrol", "cp", "getctarank", "istypep", "ldmatrix", "mapa", "mbarrier",
    "mma", "movmatrix", "multimem", "stackrestore", "stacksave", "stmatrix", "suld", "suq", "sured",
    "sust", "tcgen05", "tensormap", "tex", "tld4", "txq", "wgmma",
    "vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset",
    "vadd2", "vsub2", "vavrg2", "vabsdiff2", "vmin2", "vmax2", "vset2",
    "vadd4", "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4",
];

/// The modifiers that take a supported opcode beyond the IR.
#[rustfmt::skip]
fn refused_modifiers(opcode: &str) -> &'static [&'static str] {
    match opcode {
        "add" | "sub" | "mul" => &["f32x2"],
        "barrier" => &["cluster"],
        "cvt" => &["rs", "e2m1x2", "e2m3x2", "e3m2x2", "ue8m0x2", "s2f6x2"],
        "fence" | "membar" => &["proxy"],
        "fma" => &["f32x2", "oob"],
        "red" => &["async"],
        "redux" => &["f32"],
        "st" => &["async", "bulk"],
        "wmma" => &[
            "bf16", "tf32", "f64", "s32", "s8", "u8", "s4", "u4", "b1", "m16n16k8", "satfinite",
        ],
        _ => &[],
    }
}

pub(super) fn decode(cx: &mut Decoder, opcode: Span) -> Result<()> {
    let is_float = cx.peek_type().is_some_and(Type::is_float);
    let decode = is_float.then(|| floating(opcode.text)).flatten().or_else(|| general(opcode.text));
    match decode {
        Some(_) if refused_modifiers(opcode.text).iter().any(|word| cx.has(word)) => {
            Err(cx.unsupported())
        }
        Some(decode) => decode(cx),
        None if REFUSED.contains(&opcode.text) => Err(cx.unsupported()),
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

fn general(opcode: &str) -> Option<Decode> {
    Some(match opcode {
        "abs" => |cx| integer::sign(cx, IntOp::Abs),
        "activemask" => sync::activemask,
        "add" => integer::add,
        "addc" => |cx| carry::add(cx, CarryIn::Flag),
        "and" => |cx| bits::logic(cx, IntOp::And, 2),
        "applypriority" => |cx| hint::cache_line(cx, "L2::evict_normal"),
        "atom" => atomic::atom,
        "bar" => sync::bar,
        "barrier" => sync::barrier,
        "bfe" => bits::bfe,
        "bfi" => bits::bfi,
        "bfind" => bits::bfind,
        "bmsk" => bits::bmsk,
        "bra" => control::bra,
        "brev" => |cx| integer::plain(cx, IntOp::Reverse, &[&[Type::B32, Type::B64]], 1),
        "brkpt" => control::trap,
        "brx" => control::brx,
        "call" => control::call,
        "clz" => |cx| bits::count(cx, IntOp::LeadingZeros),
        "cnot" => |cx| integer::plain(cx, IntOp::LogicalNot, &[BITS], 1),
        "copysign" => float::copysign,
        "cos" => |cx| float::approximation(cx, FloatOp::Cos),
        "createpolicy" => hint::createpolicy,
        "cvt" => convert::cvt,
        "cvta" => address::cvta,
        "discard" => |cx| hint::cache_line(cx, "L2"),
        "div" => |cx| integer::plain(cx, IntOp::Div, &[INTEGERS], 2),
        "dp2a" => integer::dp2a,
        "dp4a" => integer::dp4a,
        "elect" => sync::elect,
        "ex2" => |cx| float::approximation(cx, FloatOp::Exp2),
        "exit" => control::exit,
        "fence" => sync::fence,
        "fma" => float::fma,
        "fns" => bits::fns,
        "griddepcontrol" => hint::griddepcontrol,
        "isspacep" => address::isspacep,
        "ld" => memory::ld,
        "ldu" => memory::ldu,
        "lg2" => |cx| float::approximation(cx, FloatOp::Log2),
        "lop3" => bits::lop3,
        "mad" => integer::mad,
        "mad24" => integer::mad24,
        "madc" => |cx| carry::mad(cx, CarryIn::Flag),
        "match" => sync::match_,
        "max" => |cx| integer::extremum(cx, IntOp::Max, IntOp::MaxRelu),
        "membar" => sync::membar,
        "min" => |cx| integer::extremum(cx, IntOp::Min, IntOp::MinRelu),
        "mov" => moves::mov,
        "mul" => integer::mul,
        "mul24" => integer::mul24,
        "nanosleep" => sync::nanosleep,
        "neg" => |cx| integer::sign(cx, IntOp::Neg),
        "not" => |cx| bits::logic(cx, IntOp::Not, 1),
        "or" => |cx| bits::logic(cx, IntOp::Or, 2),
        "pmevent" => hint::pmevent,
        "popc" => |cx| bits::count(cx, IntOp::PopCount),
        "prefetch" | "prefetchu" => hint::prefetch,
        "prmt" => bits::prmt,
        "rcp" => float::rcp,
        "red" => atomic::red,
        "redux" => sync::redux,
        "rem" => |cx| integer::plain(cx, IntOp::Rem, &[INTEGERS], 2),
        "ret" => control::ret,
        "rsqrt" => |cx| float::approximation(cx, FloatOp::Rsqrt),
        "sad" => |cx| integer::plain(cx, IntOp::Sad, &[INTEGERS], 3),
        "selp" => compare::selp,
        "set" => compare::set,
        "setmaxnreg" => hint::setmaxnreg,
        "setp" => compare::setp,
        "shf" => bits::shf,
        "shfl" => sync::shfl,
        "shl" => |cx| bits::shift(cx, IntOp::Shl, &[BITS]),
        "shr" => |cx| bits::shift(cx, IntOp::Shr, &[BITS, INTEGERS]),
        "sin" => |cx| float::approximation(cx, FloatOp::Sin),
        "slct" => compare::slct,
        "sqrt" => float::sqrt,
        "st" => memory::st,
        "sub" => integer::sub,
        "subc" => |cx| carry::sub(cx, CarryIn::Flag),
        "szext" => bits::szext,
        "tanh" => |cx| float::approximation(cx, FloatOp::Tanh),
        "testp" => float::testp,
        "trap" => control::trap,
        "vote" => sync::vote,
        "wmma" => matrix::wmma,
        "xor" => |cx| bits::logic(cx, IntOp::Xor, 2),
        _ => return None,
    })
}
