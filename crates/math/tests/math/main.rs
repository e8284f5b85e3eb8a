//! Checks against results recorded on hardware, and against independent references.

mod accuracy;
mod matrix;
mod recorded;
mod spelling;

use warplift_math::LaneFunction;

/// The function for an instruction as PTX spells it.
#[track_caller]
fn function(name: &str) -> Box<dyn LaneFunction> {
    let compute = spelling::compute(name).unwrap_or_else(|| panic!("{name} is misspelled"));
    warplift_math::function(&compute).unwrap_or_else(|| panic!("{name} is not implemented"))
}

/// The hash that the programs run on hardware drew their operands from.
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 15).wrapping_mul(0x9e37_79b1).wrapping_add(1);
    let x = (x ^ x >> 13).wrapping_mul(0x85eb_ca77);
    x ^ x >> 16
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text, 16).unwrap_or_else(|_| panic!("{text} is not hexadecimal"))
}
