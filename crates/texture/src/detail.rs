//! Chooses the levels of a mipmap.

use crate::{Filter, Sampler, UNIT};

/// The level of detail of a lookup that names none. The bias is added even to this.
pub(crate) const BASE: f32 = -32.0;

/// An H100's logarithms of 1 to 2, by the first eight bits of the fraction, in parts of [`UNIT`].
const LOGARITHMS: [u8; 256] = [
    0, 2, 4, 5, 6, 8, 9, 11, 12, 13, 15, 16, 18, 19, 20, 22, 23, 24, 26, 27, 28, 30, 31, 32, 34,
    35, 36, 38, 39, 40, 42, 43, 44, 45, 47, 48, 49, 50, 52, 53, 54, 55, 57, 58, 59, 60, 62, 63, 64,
    65, 66, 68, 69, 70, 71, 72, 74, 75, 76, 77, 78, 79, 81, 82, 83, 84, 85, 86, 88, 89, 90, 91, 92,
    93, 94, 95, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106, 107, 109, 110, 111, 112, 113, 114,
    115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133,
    135, 136, 137, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152,
    153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 162, 163, 164, 165, 166, 167, 168, 169, 170,
    171, 172, 173, 173, 174, 175, 176, 177, 178, 179, 180, 181, 181, 182, 183, 184, 185, 186, 187,
    188, 188, 189, 190, 191, 192, 193, 194, 195, 195, 196, 197, 198, 199, 200, 200, 201, 202, 203,
    204, 205, 205, 206, 207, 208, 209, 210, 210, 211, 212, 213, 214, 214, 215, 216, 217, 218, 218,
    219, 220, 221, 222, 222, 223, 224, 225, 226, 226, 227, 228, 229, 229, 230, 231, 232, 233, 233,
    234, 235, 236, 236, 237, 238, 239, 239, 240, 241, 242, 242, 243, 244, 245, 245, 246, 247, 248,
    248, 249, 250, 251, 251, 252, 253, 253, 254, 255, 255,
];

/// The finer level to sample, and the weight of the one after it.
#[inline(always)]
pub(crate) fn choose(sampler: &Sampler, levels: usize, detail: f32) -> (usize, u32) {
    if levels == 1 {
        return (0, 0);
    }
    let fixed = |value: f32| (value * UNIT as f32) as i32;
    let [least, greatest] = sampler.level_limits.map(fixed);
    let biased = ((detail * UNIT as f32).floor() as i32).saturating_add(fixed(sampler.level_bias));
    let detail = (biased.min(greatest).max(least).max(0) as u32).min((levels as u32 - 1) * UNIT);
    match sampler.level_filter {
        Filter::Point => (((detail + UNIT / 2) / UNIT) as usize, 0),
        Filter::Linear => ((detail / UNIT) as usize, detail % UNIT),
    }
}

/// The level of detail for two gradients that are measured in texels.
///
/// Hardware takes the longest of the footprint's sides and its shortened diagonals. It keeps fewer
/// bits of those, so off the axes this can differ from it by a step or two of 1/256.
pub(crate) fn of_gradients([a, b]: [[f32; 3]; 2]) -> f32 {
    const DIAGONAL: f32 = 11.0 / 16.0;
    let diagonal = |sign: f32| DIAGONAL * length([0, 1, 2].map(|axis| a[axis] + sign * b[axis]));
    let longest = length(a).max(length(b)).max(diagonal(1.0)).max(diagonal(-1.0));
    let (exponent, fraction) = (longest.to_bits() >> 23, (longest.to_bits() >> 15) as u8);
    exponent as f32 - 127.0 + f32::from(LOGARITHMS[usize::from(fraction)]) / UNIT as f32
}

/// Hardware's estimate of a vector's length, which needs no square root.
fn length(vector: [f32; 3]) -> f32 {
    let mut sides = vector.map(f32::abs);
    sides.sort_by(f32::total_cmp);
    sides[2] + sides[1] * (11.0 / 32.0) + sides[0] / 4.0
}
