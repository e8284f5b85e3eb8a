//! Checks a warp's addresses, and turns them into host addresses.

use std::hint::black_box;

use warplift_ir::{Access, Location, Space};

use super::{Context, Operands};
use crate::frame::{Held, Window, window_index};
use crate::lanes::{WARP_SIZE, first_lane, lanes_in, per_lane, union};
use crate::{BadAccess, Fault, FaultKind};

/// The address operand of one instruction.
pub(super) struct Address {
    base: Held,
    offset: i64,
    space: Space,
    window: Option<usize>,
    /// How far each lane's copy of the space is from the first.
    lane_offsets: [u64; WARP_SIZE],
    writes: bool,
    location: Location,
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
            offset,
            space,
            window: window_index(space),
            lane_offsets: per_lane(|lane| lane as u64 * stride),
            writes,
            location: at,
        }
    }

    /// The same for an instruction's second address.
    pub fn held_in(self, base: &Held) -> Self {
        Address { base: base.clone(), ..self }
    }

    /// Host addresses at which `extent` is aligned and legal to touch, in the lanes of `mask`.
    ///
    /// An address is in range if its distances from both ends have their sign bits clear.
    #[inline(always)]
    pub fn resolve(
        &self,
        cx: &mut Context<'_>,
        mask: u32,
        extent: Extent,
    ) -> Result<[u64; WARP_SIZE], Box<Fault>> {
        let Extent { bytes, align } = extent;
        if self.window.is_some() {
            let (base, offsets) = self.resolve_in_window(cx, mask, extent)?;
            Ok(per_lane(|lane| base + u64::from(offsets[lane]) + self.lane_offsets[lane]))
        } else {
            let bases = cx.registers.wide(&self.base);
            let addresses =
                black_box(per_lane(|lane| bases[lane].wrapping_add_signed(self.offset)));
            // Nearly always, all lanes are in the same run of pages as the first.
            let run = cx.memory.run_around(addresses[first_lane(mask)]).unwrap_or(0..0);
            let last = run.end.wrapping_sub(bytes.into());
            let outside = union(mask, |lane| {
                addresses[lane].wrapping_sub(run.start) | last.wrapping_sub(addresses[lane])
            });
            let misaligned = union(mask, |lane| addresses[lane]) & u64::from(align - 1);
            if outside.cast_signed() < 0 || misaligned != 0 {
                self.check_each(cx, mask, addresses, extent)?;
            }
            Ok(addresses)
        }
    }

    /// For a space that is a window: its base, and checked offsets in the lanes of `mask`.
    #[inline(always)]
    pub fn resolve_in_window(
        &self,
        cx: &mut Context<'_>,
        mask: u32,
        extent: Extent,
    ) -> Result<(u64, [u32; WARP_SIZE]), Box<Fault>> {
        let Window { base, size } = cx.registers.header().windows[self.window.expect("it has one")];
        let bases = cx.registers.narrow(&self.base);
        // Without this the compiler splits the array into scalars, and builds vectors from those.
        let offsets = black_box(per_lane(|lane| bases[lane].wrapping_add(self.offset as u32)));
        let last = (size as u32).wrapping_sub(extent.bytes);
        let outside = union(mask, |lane| offsets[lane] | last.wrapping_sub(offsets[lane]));
        if outside.cast_signed() < 0 || union(mask, |lane| offsets[lane]) & (extent.align - 1) != 0
        {
            self.check_each(cx, mask, offsets.map(u64::from), extent)?;
        }
        Ok((base, offsets))
    }

    /// The host address of one lane's access, `skip` bytes on from its operand.
    pub fn resolve_one(
        &self,
        cx: &mut Context<'_>,
        lane: usize,
        skip: u64,
        extent: Extent,
    ) -> Result<u64, Box<Fault>> {
        let base = cx.registers.lane(&self.base, lane);
        let address = base.wrapping_add_signed(self.offset).wrapping_add(skip);
        match self.window {
            Some(_) => self.check(cx, lane, address & u64::from(u32::MAX), extent),
            None => self.check(cx, lane, address, extent),
        }
    }

    #[cold]
    #[inline(never)]
    fn check_each(
        &self,
        cx: &mut Context<'_>,
        mask: u32,
        addresses: [u64; WARP_SIZE],
        extent: Extent,
    ) -> Result<(), Box<Fault>> {
        lanes_in(mask).try_for_each(|lane| self.check(cx, lane, addresses[lane], extent).map(drop))
    }

    fn check(
        &self,
        cx: &mut Context<'_>,
        lane: usize,
        address: u64,
        Extent { bytes, align }: Extent,
    ) -> Result<u64, Box<Fault>> {
        let host = match self.window.map(|index| cx.registers.header().windows[index]) {
            Some(Window { base, size }) => (address + u64::from(bytes) <= size)
                .then(|| base + address + self.lane_offsets[lane]),
            None => cx.memory.allows(address, bytes.into(), self.writes).then_some(address),
        };
        let kind = match host {
            _ if !address.is_multiple_of(align.into()) => FaultKind::MisalignedAddress,
            None => FaultKind::IllegalAddress,
            Some(host) => return Ok(host),
        };
        let mut fault = Fault::new(kind, lane, self.location);
        fault.access = Some(BadAccess { space: self.space, address, bytes, writes: self.writes });
        Err(fault)
    }
}
