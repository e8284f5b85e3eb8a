//! How helpers and the scheduler read and write a warp's values.

use bytemuck::Pod;

use super::{Header, Held, Place};
use crate::analysis::Pattern;
use crate::flat::Width;
use crate::lanes::{FULL, SLICE, WARP_SIZE, blend, first_lane, has_lane, mask_where, per_lane};
use crate::words::Words;

/// Rust's view of a running warp's values.
pub(crate) struct Registers<'a> {
    pub frame: &'a mut [u8],
    pub scratch: &'a mut [u8],
}

impl Registers<'_> {
    #[inline(always)]
    pub fn get<T: Pod>(&self, place: Place) -> &T {
        let (area, offset) = match place {
            Place::Frame(offset) => (&*self.frame, offset as usize),
            Place::Scratch(offset) => (&*self.scratch, offset as usize),
        };
        debug_assert!(offset + size_of::<T>() <= area.len() && offset % align_of::<T>() == 0);
        // SAFETY: a place comes from the layout that the frame was made for, and generated code
        // relies on it in the same way. Checks here would be a fifth of a helper's instructions.
        unsafe { &*area.as_ptr().add(offset).cast() }
    }

    #[inline(always)]
    pub fn get_mut<T: Pod>(&mut self, place: Place) -> &mut T {
        let (area, offset) = match place {
            Place::Frame(offset) => (&mut *self.frame, offset as usize),
            Place::Scratch(offset) => (&mut *self.scratch, offset as usize),
        };
        debug_assert!(offset + size_of::<T>() <= area.len() && offset % align_of::<T>() == 0);
        // SAFETY: as in `get`.
        unsafe { &mut *area.as_mut_ptr().add(offset).cast() }
    }

    #[inline(always)]
    pub fn header(&mut self) -> &mut Header {
        self.get_mut(Place::Frame(0))
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn mask(&self, held: &Held) -> u32 {
        match *held {
            Held::Constant(bits, _) => 0u32.wrapping_sub(u32::from(bits != 0)),
            Held::Bases(place, ..) | Held::Lanes(place, _) => *self.get(place),
        }
    }

    /// The value in one lane.
    #[inline(always)]
    pub fn lane(&self, held: &Held, lane: usize) -> u64 {
        match held {
            Held::Constant(bits, _) => *bits,
            Held::Lanes(place, Width::Bit) | Held::Bases(place, Width::Bit, _) => {
                has_lane(*self.get(*place), lane).into()
            }
            Held::Lanes(place, Width::Wide) => self.get::<[u64; WARP_SIZE]>(*place)[lane],
            Held::Lanes(place, _) => self.get::<[u32; WARP_SIZE]>(*place)[lane].into(),
            Held::Bases(place, width, pattern) => {
                let slice = if pattern.group == WARP_SIZE { 0 } else { lane / SLICE };
                let base = self.base(place.of_slice(slice), *width);
                let value = base.wrapping_add_signed(pattern.offsets[lane]);
                if *width == Width::Wide { value } else { (value as u32).into() }
            }
        }
    }

    /// The value in every lane, zero-extended.
    #[inline(always)]
    pub fn wide(&self, held: &Held) -> [u64; WARP_SIZE] {
        match held {
            Held::Constant(bits, _) => [*bits; WARP_SIZE],
            Held::Lanes(place, Width::Wide) => *self.get(*place),
            Held::Bases(place, Width::Wide, pattern) => self.spread(*place, Width::Wide, pattern),
            _ => {
                let narrow = self.narrow(held);
                per_lane(|lane| narrow[lane].into())
            }
        }
    }

    /// The low 32 bits in every lane.
    #[inline(always)]
    pub fn words(&self, held: &Held) -> Words {
        if let Held::Lanes(place, Width::Narrow) = held {
            return bytemuck::must_cast(*self.get::<[u32; WARP_SIZE]>(*place));
        }
        match held {
            Held::Constant(bits, _) => Words::splat(*bits as u32),
            Held::Lanes(_, Width::Bit) | Held::Bases(_, Width::Bit, _) => {
                Words::splat(1).select(self.mask(held), Words::splat(0))
            }
            Held::Lanes(place, _) => {
                let wide: &[u64; WARP_SIZE] = self.get(*place);
                Words::from_fn(|lane| wide[lane] as u32)
            }
            Held::Bases(place, width, pattern) => {
                let bases = self.bases(*place, *width, pattern);
                Words::from_fn(|lane| bases[lane / SLICE] as u32)
                    + bytemuck::must_cast(pattern.low_words)
            }
        }
    }

    #[inline(always)]
    pub fn narrow(&self, held: &Held) -> [u32; WARP_SIZE] {
        self.words(held).to_array()
    }

    /// An affine value in every lane, with garbage above its width.
    #[inline(always)]
    pub fn spread(&self, place: Place, width: Width, pattern: &Pattern) -> [u64; WARP_SIZE] {
        let bases = self.bases(place, width, pattern);
        per_lane(|lane| bases[lane / SLICE].wrapping_add_signed(pattern.offsets[lane]))
    }

    /// The base of each slice.
    #[inline(always)]
    pub fn bases(&self, place: Place, width: Width, pattern: &Pattern) -> [u64; WARP_SIZE / SLICE] {
        let base = |slice| self.base(place.of_slice(slice), width);
        if pattern.group == WARP_SIZE { [base(0); _] } else { [base(0), base(1), base(2), base(3)] }
    }

    /// The load is no wider than the store before it, which would stall.
    #[inline(always)]
    fn base(&self, place: Place, width: Width) -> u64 {
        match width {
            Width::Wide => *self.get(place),
            _ => u64::from(*self.get::<u32>(place)),
        }
    }

    /// As [`set`](Self::set), for a value of up to 32 bits.
    #[inline(always)]
    pub fn set_words(&mut self, held: &Held, mask: u32, words: Words) {
        match *held {
            Held::Lanes(place, Width::Narrow) => words.store(mask, self.get_mut(place)),
            _ => self.set_lanes(held, mask, &words.to_array()),
        }
    }

    /// The same for a predicate, which is to hold in the lanes of `holds`.
    #[inline(always)]
    pub fn set_mask(&mut self, held: &Held, mask: u32, holds: u32) {
        match *held {
            Held::Lanes(place, _) => {
                let bits: &mut u32 = self.get_mut(place);
                *bits = *bits & !mask | holds & mask;
            }
            Held::Bases(place, ..) => {
                *self.get_mut(place) = if has_lane(holds, first_lane(mask)) { FULL } else { 0 };
            }
            Held::Constant(..) => {}
        }
    }

    #[inline(never)]
    fn set_lanes(&mut self, held: &Held, mask: u32, lanes: &[u32; WARP_SIZE]) {
        self.set(held, mask, |lane| lanes[lane].into());
    }

    /// Sets a varying value in the lanes of `mask`, or a uniform one from the first of them.
    #[inline(always)]
    pub fn set(&mut self, held: &Held, mask: u32, value: impl Fn(usize) -> u64) {
        match *held {
            Held::Constant(..) => {}
            Held::Bases(_, Width::Bit, _) => {
                self.set_mask(held, mask, if value(first_lane(mask)) == 0 { 0 } else { FULL });
            }
            Held::Bases(place, ..) => *self.get_mut(place) = value(first_lane(mask)),
            Held::Lanes(_, Width::Bit) => {
                self.set_mask(held, mask, mask_where(|lane| value(lane) != 0));
            }
            Held::Lanes(place, Width::Narrow) => {
                blend(self.get_mut(place), &per_lane(|lane| value(lane) as u32), mask);
            }
            Held::Lanes(place, Width::Wide) => blend(self.get_mut(place), &per_lane(value), mask),
        }
    }
}
