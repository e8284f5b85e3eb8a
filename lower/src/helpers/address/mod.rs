//! Checks a warp's addresses, and turns them into host addresses.

mod offsets;

use bytemuck::must_cast;
use warplift_ir::{Access, Location, Space};

pub(super) use offsets::{Nearby, Offsets};

use super::{Context, Operands};
use crate::flat::Width;
use crate::frame::{Held, Window, window_index};
use crate::lanes::{WARP_SIZE, first_lane, lanes_in, per_lane};
use crate::words::Words;
use crate::{BadAccess, Fault, FaultKind, PAGE_BYTES};

/// How far from the first lane's global address another's may be, and still be checked with it.
const REACH: u64 = 1 << 30;

/// The address operand of one instruction.
pub(super) struct Address {
    base: Held,
    index: Option<Index>,
    offset: i64,
    space: Space,
    window: Option<usize>,
    /// How far each lane's copy of the space is from the first.
    lane_offsets: [u32; WARP_SIZE],
    writes: bool,
    location: Location,
}

/// A 32-bit value that is widened, scaled and added to an address.
#[derive(Clone)]
pub(crate) struct Index {
    pub held: Held,
    pub is_signed: bool,
    pub scale: u32,
}

impl Index {
    #[inline(always)]
    fn bytes(&self, index: u32) -> i64 {
        let index = if self.is_signed { index.cast_signed().into() } else { i64::from(index) };
        index * i64::from(self.scale)
    }

    /// The bits that no index may have, for its distance in bytes to fit in 31 bits.
    #[inline(always)]
    fn excess(&self) -> u32 {
        u32::MAX << (self.scale.leading_zeros() - 1)
    }
}

/// The bytes that a lane touches, and the multiple that its address must be.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub bytes: u32,
    pub align: u32,
}

impl From<Access> for Extent {
    fn from(access: Access) -> Extent {
        Extent { bytes: access.bytes(), align: access.bytes() }
    }
}

impl Address {
    pub fn new(operands: &Operands, space: Space, offset: i64, writes: bool, at: Location) -> Self {
        let stride = if space == Space::Local { operands.local_stride } else { 0 };
        Address {
            base: operands.sources[0].clone(),
            index: operands.index.clone(),
            offset,
            space,
            window: window_index(space),
            lane_offsets: per_lane(|lane| lane as u32 * stride as u32),
            writes,
            location: at,
        }
    }

    /// The same for an instruction's second address.
    pub fn held_in(self, base: &Held) -> Self {
        Address { base: base.clone(), ..self }
    }

    /// Host addresses at which `extent` is aligned and legal to touch, in the lanes of `mask`.
    #[inline(always)]
    pub fn resolve(
        &self,
        cx: &mut Context<'_>,
        mask: u32,
        extent: Extent,
    ) -> Result<[u64; WARP_SIZE], Box<Fault>> {
        match self.nearby(cx, mask, extent) {
            Some(nearby) => Ok(per_lane(nearby.each())),
            None => self.resolve_each(cx, mask, extent),
        }
    }

    /// Checks all lanes at once. `None` if one is illegal, or if they are far apart, which is rare.
    #[inline(always)]
    pub fn nearby(&self, cx: &mut Context<'_>, mask: u32, extent: Extent) -> Option<Nearby> {
        Some(self.in_own_copies(self.offsets(cx, mask)?.checked(mask, extent)?))
    }

    /// Moves each lane to its own copy of a space that has one for each.
    #[inline(always)]
    pub fn in_own_copies(&self, nearby: Nearby) -> Nearby {
        match self.is_per_lane() {
            true => Nearby { offsets: nearby.offsets + must_cast(self.lane_offsets), ..nearby },
            false => nearby,
        }
    }

    #[inline(always)]
    pub fn is_per_lane(&self) -> bool {
        self.space == Space::Local
    }

    /// Whether no other host thread can touch its space.
    #[inline(always)]
    pub fn is_private(&self) -> bool {
        self.space == Space::Shared
    }

    #[inline(always)]
    pub fn offsets(&self, cx: &mut Context<'_>, mask: u32) -> Option<Offsets> {
        let Some(index) = self.window else { return self.around_first_lane(cx, mask) };
        let all = cx.registers.words(&self.base) + Words::splat(self.offset as u32);
        let first =
            cx.registers.lane(&self.base, first_lane(mask)).wrapping_add_signed(self.offset);
        Some(Offsets { window: cx.registers.header().windows[index], first: first as u32, all })
    }

    /// In the mapped pages around the first lane's address.
    #[inline(always)]
    fn around_first_lane(&self, cx: &Context<'_>, mask: u32) -> Option<Offsets> {
        let first = self.in_lane(cx, first_lane(mask));
        let run = cx.memory.run_around(first)?;
        let base = run.start.max(first.saturating_sub(REACH) / PAGE_BYTES * PAGE_BYTES);
        let window = Window { base, size: (run.end - base).min(2 * REACH) };
        let origin = base.wrapping_sub(self.offset.cast_unsigned());
        let offsets = match (&self.index, &self.base) {
            (Some(index), pointer) => {
                let origin = origin.wrapping_sub(cx.registers.lane(pointer, 0));
                let indices = cx.registers.words(&index.held).select(mask, Words::splat(0));
                if indices.has_any(index.excess()) {
                    let indices = indices.to_array();
                    let bytes = per_lane(|lane| index.bytes(indices[lane]).cast_unsigned());
                    Words::distances(&bytes, origin)
                } else {
                    // The first lane is in the window, so the pointer is within 2 GiB of it, and no
                    // offset can wrap around into it.
                    indices * Words::splat(index.scale) - Words::splat(origin as u32)
                }
            }
            (None, &Held::Lanes(place, Width::Wide)) => {
                Words::distances(cx.registers.get(place), origin)
            }
            (None, held) => Words::distances(&cx.registers.wide(held), origin),
        };
        Some(Offsets { window, first: (first - base) as u32, all: offsets })
    }

    /// One lane's address in its space, with garbage above 32 bits for a window.
    #[inline(always)]
    fn in_lane(&self, cx: &Context<'_>, lane: usize) -> u64 {
        let address = cx.registers.lane(&self.base, lane).wrapping_add_signed(self.offset);
        let Some(index) = &self.index else { return address };
        address.wrapping_add_signed(index.bytes(cx.registers.lane(&index.held, lane) as u32))
    }

    /// As [`resolve`](Self::resolve), a lane at a time.
    #[inline(never)]
    pub fn resolve_each(
        &self,
        cx: &mut Context<'_>,
        mask: u32,
        extent: Extent,
    ) -> Result<[u64; WARP_SIZE], Box<Fault>> {
        let mut addresses = [0; WARP_SIZE];
        for lane in lanes_in(mask) {
            addresses[lane] = self.resolve_one(cx, lane, 0, extent)?;
        }
        Ok(addresses)
    }

    /// The host address of one lane's access, `skip` bytes on from its operand.
    #[inline(always)]
    pub fn resolve_one(
        &self,
        cx: &mut Context<'_>,
        lane: usize,
        skip: u64,
        extent: Extent,
    ) -> Result<u64, Box<Fault>> {
        let address = self.in_lane(cx, lane).wrapping_add(skip);
        match self.window {
            Some(_) => self.check(cx, lane, address & u64::from(u32::MAX), extent),
            None => self.check(cx, lane, address, extent),
        }
    }

    #[inline(always)]
    fn check(
        &self,
        cx: &mut Context<'_>,
        lane: usize,
        address: u64,
        Extent { bytes, align }: Extent,
    ) -> Result<u64, Box<Fault>> {
        let host = match self.window.map(|index| cx.registers.header().windows[index]) {
            Some(Window { base, size }) => (address + u64::from(bytes) <= size)
                .then(|| base + address + u64::from(self.lane_offsets[lane])),
            None => cx.memory.allows(address, bytes.into(), self.writes).then_some(address),
        };
        match host {
            _ if address & u64::from(align - 1) != 0 => {
                Err(self.fault(FaultKind::MisalignedAddress, lane, address, bytes))
            }
            None => Err(self.fault(FaultKind::IllegalAddress, lane, address, bytes)),
            Some(host) => Ok(host),
        }
    }

    #[cold]
    fn fault(&self, kind: FaultKind, lane: usize, address: u64, bytes: u32) -> Box<Fault> {
        let mut fault = Fault::new(kind, lane, self.location);
        fault.access = Some(BadAccess { space: self.space, address, bytes, writes: self.writes });
        fault
    }
}
