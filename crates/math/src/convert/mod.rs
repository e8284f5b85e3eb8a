//! `cvt`.

mod common;
mod general;
mod whole;

use warplift_ir::{Clamp, Conversion};

use crate::lanes::{Function, lanewise};

pub(crate) fn function(conversion: Conversion) -> Option<Function> {
    let Conversion { to, from, .. } = conversion;
    if to.is_integer() && from.is_integer() {
        saturate(conversion)
    } else if to.is_integer() || conversion.to_whole {
        whole::function(conversion)
    } else {
        common::function(conversion).or_else(|| general::function(conversion))
    }
}

fn saturate(Conversion { to, from, clamp, .. }: Conversion) -> Option<Function> {
    if clamp != Clamp::Saturate {
        return None;
    }
    let (mask, is_signed, spare) = (to.mask(), from.is_signed(), 64 - from.bits());
    let max = mask >> u32::from(to.is_signed());
    let min = if to.is_signed() { !max.cast_signed() } else { 0 };
    lanewise(move |[bits]: [u64; 1]| {
        let signed = (bits << spare).cast_signed() >> spare;
        if is_signed && signed < 0 { signed.max(min).cast_unsigned() & mask } else { bits.min(max) }
    })
}
