//! The faces of a cube map.

use crate::filter::Quad;
use crate::format::Texel;

pub(crate) const FACES: u32 = 6;

/// For each face: the axis and the sign of its `x`, then of its `y`.
const FRAMES: [[(usize, i8); 2]; FACES as usize] = [
    [(2, -1), (1, -1)],
    [(2, 1), (1, -1)],
    [(0, 1), (2, 1)],
    [(0, 1), (2, -1)],
    [(0, 1), (1, -1)],
    [(0, -1), (1, -1)],
];

/// The face that a direction points at. A tie goes to the later axis.
fn face_of(direction: [f32; 3]) -> usize {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    2 * axis + usize::from(direction[axis] < 0.0)
}

fn along(face: usize, vector: [f32; 3]) -> [f32; 2] {
    FRAMES[face].map(|(axis, sign)| vector[axis] * f32::from(sign))
}

/// The face that a direction points at, and the normalised coordinates there.
pub(crate) fn project(direction: [f32; 3]) -> (u32, [f32; 2]) {
    let face = face_of(direction);
    let scale = direction[face / 2].abs().recip();
    let coordinate = |side: f32| if side.is_nan() { 0.5 } else { (side + 1.0) / 2.0 };
    (face as u32, along(face, direction).map(|side| coordinate(side * scale)))
}

/// How far a gradient moves the point at which a direction meets a cube of unit size.
pub(crate) fn project_gradient(direction: [f32; 3], gradient: [f32; 3]) -> [f32; 3] {
    let on_cube = |vector: [f32; 3]| vector.map(|side| side / vector[face_of(vector) / 2].abs());
    let from = on_cube(direction);
    let to = on_cube([0, 1, 2].map(|axis| direction[axis] + gradient[axis]));
    [0, 1, 2].map(|axis| (to[axis] - from[axis]) / 2.0)
}

/// The face and the place of a texel that may lie just over one edge. There is none past a corner.
pub(crate) fn neighbour(face: u32, place: [i64; 2], size: u32) -> Option<(u32, [u32; 2])> {
    let inside = 0..i64::from(size);
    if !place.iter().any(|index| inside.contains(index)) {
        return None;
    }
    // In half texels from the cube's centre. Folding over the edge swaps two of the distances.
    let (face, size) = (face as usize, size as f32);
    let is_over = !place.iter().all(|index| inside.contains(index));
    let mut point = [0.0; 3];
    point[face / 2] = (size - f32::from(is_over) / 2.0) * if face % 2 == 0 { 1.0 } else { -1.0 };
    for ((axis, sign), index) in FRAMES[face].into_iter().zip(place) {
        point[axis] = (2.0 * index as f32 + 1.0 - size) * f32::from(sign);
    }
    let face = face_of(point);
    Some((face as u32, along(face, point).map(|side| ((side + size) / 2.0) as u32)))
}

/// Only three texels meet at a corner, and they share the weight of the missing fourth.
pub(crate) fn quad(
    texels: [Option<Texel>; 4],
    mut weights: [u32; 4],
    mut is_used: [bool; 4],
) -> Quad {
    if let Some(missing) = (0..4).find(|&tap| texels[tap].is_none() && is_used[tap]) {
        let spare = std::mem::take(&mut weights[missing]);
        let third = (spare + 1) / 3;
        weights[missing ^ 1] += third;
        weights[missing ^ 2] += third;
        weights[missing ^ 3] += spare - 2 * third;
        is_used = texels.map(|texel| texel.is_some());
    }
    Quad { texels: texels.map(Option::unwrap_or_default), weights, is_used }
}
