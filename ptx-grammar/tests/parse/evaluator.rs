//! Runs straight-line integer IR for one thread, to see what a sequence of it computes.

use std::cmp::Ordering;

use warplift_ir::{Body, Comparison, Compute, IntOp, Op, Operand, ProductPart, Relation, Type};

/// Runs the first block, and gives the final value of each register.
pub fn run(body: &Body) -> Vec<u64> {
    // What a register holds before it is written must not matter.
    let mut registers: Vec<_> =
        body.registers.iter().map(|it| 0xa5a5_a5a5_a5a5_a5a5 & it.ty.mask()).collect();
    for instruction in &body.blocks[0].instructions {
        if instruction.guard.is_some_and(|it| (registers[it.predicate.index()] != 0) == it.negated)
        {
            continue;
        }
        let value = |source: &Operand| match *source {
            Operand::Reg(reg) => registers[reg.index()],
            Operand::Not(reg) => registers[reg.index()] ^ 1,
            Operand::Immediate(bits) => bits,
            _ => panic!("cannot evaluate {source:?}"),
        };
        let sources: Vec<_> = instruction.sources.iter().map(value).collect();
        let Op::Compute(op) = instruction.op else { panic!("cannot evaluate {instruction:?}") };
        for (dest, result) in
            instruction.dests.iter().zip(compute(op, &sources, instruction.dests.len()))
        {
            registers[dest.index()] = result as u64 & body.registers[dest.index()].ty.mask();
        }
    }
    registers
}

fn number(bits: u64, ty: Type) -> i128 {
    if ty.is_signed() { ty.extend(bits).cast_signed().into() } else { (bits & ty.mask()).into() }
}

fn compute(op: Compute, sources: &[u64], dests: usize) -> Vec<i128> {
    vec![match op {
        Compute::Move(_) => sources[0].into(),
        Compute::Select(_) => sources[usize::from(sources[2] == 0)].into(),
        Compute::Convert(conversion) => number(sources[0], conversion.from),
        Compute::Compare(comparison) => compare(comparison, sources[0], sources[1]).into(),
        Compute::Pack(ty) => {
            let width = ty.bits() as usize / sources.len();
            sources.iter().rfold(0, |whole, &part| whole << width | i128::from(part))
        }
        Compute::Unpack(ty) => {
            let width = ty.bits() as usize / dests;
            return (0..dests).map(|part| i128::from(sources[0]) >> (part * width)).collect();
        }
        Compute::Int(IntOp::AddWithCarry, ty) => {
            let sum = sources.iter().copied().map(i128::from).sum();
            return vec![sum, sum >> ty.bits()];
        }
        Compute::Int(op, ty) => integer(op, ty, sources),
        _ => panic!("cannot evaluate {op:?}"),
    }]
}

fn compare(Comparison { relation, ty, .. }: Comparison, a: u64, b: u64) -> bool {
    let order = match ty {
        Type::F32 => f32::from_bits(a as u32).partial_cmp(&f32::from_bits(b as u32)),
        _ => Some(number(a, ty).cmp(&number(b, ty))),
    };
    order.is_some_and(match relation {
        Relation::Eq => Ordering::is_eq,
        Relation::Ne => Ordering::is_ne,
        Relation::Lt => Ordering::is_lt,
        Relation::Le => Ordering::is_le,
        Relation::Gt => Ordering::is_gt,
        Relation::Ge => Ordering::is_ge,
        _ => panic!("cannot evaluate {relation:?}"),
    })
}

fn integer(op: IntOp, ty: Type, sources: &[u64]) -> i128 {
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| sources.get(index).map_or(0, |&it| number(it, ty)));
    match op {
        IntOp::Add => a + b,
        IntOp::Sub => a - b,
        IntOp::Mul(ProductPart::Low) => a.wrapping_mul(b),
        IntOp::Mul(ProductPart::High) => a.wrapping_mul(b) >> ty.bits(),
        IntOp::Abs => a.abs(),
        IntOp::Min => a.min(b),
        IntOp::Max => a.max(b),
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Not => !a,
        IntOp::Shl => a << b,
        IntOp::Shr => a >> b,
        IntOp::Extract if ty.is_signed() => a << (128 - b - c) >> (128 - c),
        IntOp::Extract => a >> b & ((1 << c) - 1),
        IntOp::Insert => b ^ (b ^ a << c) & ((1 << d) - 1) << c,
        IntOp::Lookup(table) => {
            let row = |bit: u32| (a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1;
            (0..32).map(|bit| i128::from(table >> row(bit) & 1) << bit).sum()
        }
        _ => panic!("cannot evaluate {op:?}"),
    }
}
