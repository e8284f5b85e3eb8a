//! A launch's parameters as text, each by its type in the PTX.

use warplift_capture::Parameter;
use warplift_ir::{Function, Type};

pub(crate) fn describe(kernel: &Function, buffer: &[u8]) -> String {
    decode(kernel, buffer).map(|parameter| parameter.value).collect::<Vec<_>>().join(", ")
}

pub(crate) fn decode(kernel: &Function, buffer: &[u8]) -> impl Iterator<Item = Parameter> {
    kernel.params.iter().zip(kernel.param_ranges()).map(|(param, at)| Parameter {
        offset: at.start,
        value: param_text(param.ty, &buffer[at.start as usize..at.end as usize]),
    })
}

/// A structure is an array of bytes to PTX.
fn param_text(ty: Type, bytes: &[u8]) -> String {
    let name = format!("{ty:?}").to_lowercase();
    let values: Vec<_> = bytes.chunks(ty.bytes() as usize).map(|it| value_text(ty, it)).collect();
    match &values[..] {
        [only] => format!("{name} {only}"),
        _ => format!("{name}[{}] {{{}}}", values.len(), values.join(" ")),
    }
}

fn value_text(ty: Type, bytes: &[u8]) -> String {
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let spare = 64 - ty.bits();
    match ty {
        Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}", f64::from_bits(bits)),
        Type::B8 => format!("{bits:02x}"),
        // PTX has no type for pointers, and few counts are this large.
        Type::U8 | Type::U16 | Type::U32 | Type::U64 if bits >> 32 == 0 => bits.to_string(),
        _ if ty.is_signed() => ((bits << spare).cast_signed() >> spare).to_string(),
        _ => format!("{bits:#x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_decoded_by_its_type() {
        let cases: [(_, &[u8], _); _] = [
            (Type::U32, &7u32.to_le_bytes(), "u32 7"),
            (Type::S16, &(-2i16).to_le_bytes(), "s16 -2"),
            (Type::U64, &0x2000_0000_0200u64.to_le_bytes(), "u64 0x200000000200"),
            (Type::F32, &1.5f32.to_le_bytes(), "f32 1.5"),
            (Type::F64, &(-0.25f64).to_le_bytes(), "f64 -0.25"),
            (Type::B32, &255u32.to_le_bytes(), "b32 0xff"),
            (Type::B8, &[1, 0, 171], "b8[3] {01 00 ab}"),
        ];
        for (ty, bytes, expected) in cases {
            assert_eq!(param_text(ty, bytes), expected);
        }
    }
}
