//! Finds the texels that `tex` and `tld4` read.

use warplift_ir::{Footprint, Geometry, Lookup};

use crate::filter::{self, MAX_QUADS, Quad, quantize};
use crate::format::Texel;
use crate::{AddressMode, Filter, Kind, Level, Memory, Sampler, Texture, UNIT, cube, detail};

/// One thread's operands. Each is the bits of an `f32` or an `i32`, as the instruction says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Query {
    /// The layer, or the cube.
    pub layer: u32,
    /// `x`, `y` and `z`.
    pub coordinates: [u32; 3],
    /// Whole texels to add to each coordinate.
    pub offsets: [u32; 3],
    /// The level, or the two gradients.
    pub detail: [u32; 6],
}

/// Where a query points, in any level.
struct Point {
    coordinates: [f32; 3],
    offsets: [i64; 3],
    modes: [AddressMode; 3],
    is_normalized: bool,
    /// What is kept of a normalised coordinate.
    fraction_bits: i32,
    is_seamless: bool,
    /// The layer or the face. A volume has `z` instead.
    layer: u32,
}

/// The two neighbours on one axis, and how far the point is from the first to the second.
#[derive(Clone, Copy)]
struct Span {
    first: i64,
    fraction: u32,
}

impl Texture {
    /// What `tex` or `tld4` gives one thread.
    #[inline(always)]
    pub fn look_up(
        &self,
        sampler: &Sampler,
        lookup: Lookup,
        query: &Query,
        memory: &mut impl Memory,
    ) -> [u32; 4] {
        if !self.suits(lookup) {
            return [0; 4];
        }
        if lookup.is_indexed {
            return self.format.decode(self.index(lookup, query, memory).unwrap_or_default());
        }
        let point = self.point(sampler, lookup, query);
        let detail = match lookup.footprint {
            Footprint::Base => detail::BASE,
            Footprint::Level => f32::from_bits(query.detail[0]),
            Footprint::Gradients => self.detail_of_gradients(query),
            Footprint::Gather(channel) => return self.gather(sampler, &point, channel, memory),
        };
        let (level, coarser) = detail::choose(sampler, self.levels.len(), detail);
        let mixes_levels = sampler.level_filter == Filter::Linear && self.levels.len() > 1;
        if (sampler.filter == Filter::Point && !mixes_levels) || self.format.channel.is_integer() {
            return self.format.decode(self.nearest(sampler, &self.levels[level], &point, memory));
        }

        let (mut quads, mut count) = ([Quad::default(); MAX_QUADS], 0);
        for (level, share) in [(level, UNIT - coarser), (level + 1, coarser)] {
            if share != 0 {
                let level = &self.levels[level];
                count += self.sample(sampler, level, &point, share, &mut quads[count..], memory);
            }
        }
        filter::blend(self.format, &quads[..count])
    }

    #[inline(always)]
    fn suits(&self, lookup: Lookup) -> bool {
        match (lookup.geometry, self.kind) {
            (Geometry::Line, Kind::Buffer) => lookup.is_indexed,
            (Geometry::Line, Kind::Lines) => lookup.is_indexed || lookup.is_layered,
            (Geometry::Line, Kind::Planes) => !lookup.is_indexed && !lookup.is_layered,
            (Geometry::Plane, Kind::Planes)
            | (Geometry::Volume, Kind::Volume)
            | (Geometry::Cube, Kind::Cubes) => true,
            _ => false,
        }
    }

    /// The texel at integer coordinates. They are clamped only if the instruction names a level.
    #[inline(always)]
    fn index(&self, lookup: Lookup, query: &Query, memory: &mut impl Memory) -> Option<Texel> {
        let has_level = lookup.footprint == Footprint::Level;
        let level = self.levels.get(if has_level { query.detail[0] as usize } else { 0 })?;
        let mut place = [0; 3];
        for (axis, index) in place.iter_mut().enumerate() {
            let size = i64::from(level.size[axis]);
            let wanted = match axis {
                2 if self.kind != Kind::Volume => i64::from(query.layer),
                _ => i64::from(query.coordinates[axis] as i32) + offset(lookup, query, axis),
            };
            let mode = if has_level && size > 0 { AddressMode::Clamp } else { AddressMode::Border };
            *index = mode.apply(wanted, size)?;
        }
        Some(self.load(level, place, memory))
    }

    #[inline(always)]
    fn point(&self, sampler: &Sampler, lookup: Lookup, query: &Query) -> Point {
        let ([x, y, z], [width, height, depth]) = (query.coordinates, self.levels[0].size);
        let mut point = Point {
            coordinates: [f32::from_bits(x), f32::from_bits(y), f32::from_bits(z)],
            offsets: [offset(lookup, query, 0), offset(lookup, query, 1), offset(lookup, query, 2)],
            modes: sampler.address_modes,
            is_normalized: sampler.is_normalized
                || self.kind == Kind::Cubes
                || self.levels.len() > 1,
            is_seamless: sampler.is_seamless,
            fraction_bits: match width.max(height).max(depth) {
                ..=8192 => 21,
                8193..=65536 => 22,
                _ => 23,
            },
            layer: query.layer.min(depth - 1),
        };
        if self.kind == Kind::Cubes {
            let (face, [x, y]) = cube::project(point.coordinates);
            point.coordinates = [x, y, 0.0];
            point.layer = point.layer.min(depth / cube::FACES - 1);
            point.layer = point.layer * cube::FACES + face;
        }
        for mode in &mut point.modes {
            if point.is_seamless || (!point.is_normalized && mode.repeats()) {
                *mode = AddressMode::Clamp;
            }
        }
        if self.kind == Kind::Lines {
            point.modes[1] = AddressMode::Clamp;
        }
        point
    }

    fn detail_of_gradients(&self, query: &Query) -> f32 {
        let size = match self.levels[0].size {
            [width, ..] if self.kind == Kind::Cubes => [width; 3],
            size => size,
        };
        detail::of_gradients([0, 3].map(|first| {
            let mut gradient = [0, 1, 2].map(|axis| f32::from_bits(query.detail[first + axis]));
            if self.kind == Kind::Cubes {
                gradient = cube::project_gradient(query.coordinates.map(f32::from_bits), gradient);
            }
            [0, 1, 2].map(|axis| gradient[axis] * size[axis] as f32)
        }))
    }

    #[inline(always)]
    fn load(&self, level: &Level, [x, y, z]: [u32; 3], memory: &mut impl Memory) -> Texel {
        let offset = u64::from(x) * u64::from(self.format.bytes());
        self.format.load(memory, level.row(y, z).wrapping_add(offset))
    }

    #[inline(always)]
    fn load_or_border(
        &self,
        sampler: &Sampler,
        level: &Level,
        place: [Option<u32>; 3],
        memory: &mut impl Memory,
    ) -> Texel {
        match place {
            [Some(x), Some(y), Some(z)] => self.load(level, [x, y, z], memory),
            _ => self.format.border(sampler.border),
        }
    }

    #[inline(always)]
    fn nearest(
        &self,
        sampler: &Sampler,
        level: &Level,
        point: &Point,
        memory: &mut impl Memory,
    ) -> Texel {
        let z = if self.kind == Kind::Volume { point.nearest(level, 2) } else { Some(point.layer) };
        let place = [point.nearest(level, 0), point.nearest(level, 1), z];
        self.load_or_border(sampler, level, place, memory)
    }

    /// Shares out a weight among the texels of one level. Returns how many quads it filled.
    #[inline(always)]
    fn sample(
        &self,
        sampler: &Sampler,
        level: &Level,
        point: &Point,
        share: u32,
        quads: &mut [Quad],
        memory: &mut impl Memory,
    ) -> usize {
        if sampler.filter == Filter::Point {
            let texel = self.nearest(sampler, level, point, memory);
            quads[0] = Quad::of(texel, share);
            return 1;
        }
        let spans = [point.span(level, 0), point.span(level, 1)];
        if self.kind != Kind::Volume {
            quads[0] = self.quad(sampler, level, point, (spans, Some(point.layer)), share, memory);
            return 1;
        }
        let Span { first, fraction } = point.span(level, 2);
        let near = filter::part(share, UNIT - fraction);
        let slices = [(first, near), (first + 1, share - near)];
        let count = 1 + usize::from(fraction != 0);
        for (quad, &(z, share)) in quads.iter_mut().zip(&slices[..count]) {
            let z = point.place(level, 2, z);
            *quad = self.quad(sampler, level, point, (spans, z), share, memory);
        }
        count
    }

    #[inline(always)]
    fn quad(
        &self,
        sampler: &Sampler,
        level: &Level,
        point: &Point,
        ([x, y], z): ([Span; 2], Option<u32>),
        share: u32,
        memory: &mut impl Memory,
    ) -> Quad {
        let weights = filter::weights(share, x.fraction, y.fraction);
        let is_used = [true, x.fraction != 0, y.fraction != 0, x.fraction != 0 && y.fraction != 0];
        if sampler.is_seamless {
            let texels = self.across_edges(level, point.layer, [x, y], memory);
            return cube::quad(texels, weights, is_used);
        }
        let columns = [point.place(level, 0, x.first), point.place(level, 0, x.first + 1)];
        let rows = [point.place(level, 1, y.first), point.place(level, 1, y.first + 1)];
        let mut texels = [Texel::default(); 4];
        for (tap, texel) in texels.iter_mut().enumerate() {
            let place = [columns[tap % 2], rows[tap / 2], z];
            *texel = self.load_or_border(sampler, level, place, memory);
        }
        Quad { texels, weights, is_used }
    }

    /// The four texels around a point on a cube, of which one is missing at a corner.
    fn across_edges(
        &self,
        level: &Level,
        layer: u32,
        [x, y]: [Span; 2],
        memory: &mut impl Memory,
    ) -> [Option<Texel>; 4] {
        let face = layer % cube::FACES;
        [0, 1, 2, 3].map(|tap| {
            let place = [x.first + tap % 2, y.first + tap / 2];
            let (other, [x, y]) = cube::neighbour(face, place, level.size[0])?;
            Some(self.load(level, [x, y, layer - face + other], memory))
        })
    }

    /// Each result has been through the filter, with all the weight on one texel.
    fn gather(
        &self,
        sampler: &Sampler,
        point: &Point,
        channel: u8,
        memory: &mut impl Memory,
    ) -> [u32; 4] {
        let level = &self.levels[0];
        let spans = [point.unclamped_span(level, 0), point.unclamped_span(level, 1)];
        let texels = if sampler.is_seamless {
            self.across_edges(level, point.layer, spans, memory)
        } else {
            let place = (spans, Some(point.layer));
            self.quad(sampler, level, point, place, UNIT, memory).texels.map(Some)
        };
        let result = |tap: usize| {
            if self.format.channel.is_integer() {
                return self.format.decode(texels[tap].unwrap_or_default());
            }
            let is_used = [0, 1, 2, 3].map(|other| other == tap);
            let weights = is_used.map(|is_used| u32::from(is_used) * UNIT);
            filter::blend(self.format, &[cube::quad(texels, weights, is_used)])
        };
        [2, 3, 1, 0].map(|tap| result(tap)[usize::from(channel)])
    }
}

/// An offset has four bits, or six in `tld4`.
#[inline(always)]
fn offset(lookup: Lookup, query: &Query, axis: usize) -> i64 {
    let spare = if matches!(lookup.footprint, Footprint::Gather(_)) { 26 } else { 28 };
    ((query.offsets[axis] << spare).cast_signed() >> spare).into()
}

impl Point {
    /// A coordinate in texels, exactly as hardware holds it.
    #[inline(always)]
    fn position(&self, level: &Level, axis: usize) -> f64 {
        /// Beyond this every `f32` is a whole number of periods, and far outside any texture.
        const FAR: f32 = (1 << 25) as f32;
        let (given, size) = (self.coordinates[axis], level.size[axis]);
        let is_zero = given.is_nan() || given.is_subnormal();
        let given = f64::from(if is_zero { 0.0 } else { given.clamp(-FAR, FAR) });
        if !self.is_normalized {
            return given;
        }
        quantize(given, -self.fraction_bits, f64::floor) * f64::from(size)
    }

    #[inline(always)]
    fn place(&self, level: &Level, axis: usize, index: i64) -> Option<u32> {
        self.modes[axis].apply(index, level.size[axis].into())
    }

    #[inline(always)]
    fn nearest(&self, level: &Level, axis: usize) -> Option<u32> {
        self.place(level, axis, self.position(level, axis).floor() as i64 + self.offsets[axis])
    }

    /// Beyond a clamped edge, the edge's texel has all the weight, which changes how others round.
    #[inline(always)]
    fn span(&self, level: &Level, axis: usize) -> Span {
        let span = self.unclamped_span(level, axis);
        let is_between_texels = (0..i64::from(level.size[axis]) - 1).contains(&span.first);
        if is_between_texels || self.modes[axis] != AddressMode::Clamp || self.is_seamless {
            return span;
        }
        Span { fraction: 0, ..span }
    }

    #[inline(always)]
    fn unclamped_span(&self, level: &Level, axis: usize) -> Span {
        let unit = i64::from(UNIT);
        let steps = (self.position(level, axis) * f64::from(UNIT) + 0.5).floor() as i64;
        let from_centre = steps - unit / 2 + self.offsets[axis] * unit;
        Span { first: from_centre.div_euclid(unit), fraction: from_centre.rem_euclid(unit) as u32 }
    }
}

impl AddressMode {
    #[inline(always)]
    fn repeats(self) -> bool {
        matches!(self, AddressMode::Wrap | AddressMode::Mirror)
    }

    /// The texel that an index stands for, or none for the border.
    #[inline(always)]
    pub(crate) fn apply(self, index: i64, size: i64) -> Option<u32> {
        let inside = match self {
            _ if (0..size).contains(&index) => index,
            AddressMode::Wrap => index.rem_euclid(size),
            AddressMode::Mirror => {
                let phase = index.rem_euclid(2 * size);
                phase.min(2 * size - 1 - phase)
            }
            AddressMode::Clamp => index.clamp(0, size - 1),
            AddressMode::Border => return None,
        };
        Some(inside as u32)
    }
}
