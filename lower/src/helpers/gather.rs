//! Loads and stores whose addresses follow no known pattern, or whose lanes are not all active.
//!
//! Addresses often turn out to be a dense row all the same, which is worth a test.

use std::hint::black_box;
use std::marker::PhantomData;

use bytemuck::Pod;
use warplift_ir::{Access, Location};

use super::address::{Address, Extent, Offsets};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Place, Registers};
use crate::lanes::{FULL, WARP_SIZE, Word, blend, for_each_lane, lanes_in, per_lane};
use crate::words::Words;

/// Up to this many lanes are quicker to check singly.
const FEW_LANES: u32 = 2;

/// An unsigned integer in memory, and the kind of lane that holds it.
trait Element: Copy + Default + Send + Sync + 'static {
    type Lane: Lane + From<Self>;

    fn truncate(value: u64) -> Self;
}

macro_rules! elements {
    ($($element:ty => $lane:ty;)*) => {$(
        impl Element for $element {
            type Lane = $lane;

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}

elements! {
    u8 => u32;
    u16 => u32;
    u32 => u32;
    u64 => u64;
}

trait Lane: Pod + Word + Into<u64> {
    fn read(registers: &Registers<'_>, held: &Held) -> [Self; WARP_SIZE];

    /// Sets the lanes of `mask`. It may ask for the values of the others too.
    fn fill(lanes: &mut [Self; WARP_SIZE], mask: u32, value: impl Fn(usize) -> Self);
}

impl Lane for u32 {
    #[inline(always)]
    fn read(registers: &Registers<'_>, held: &Held) -> [u32; WARP_SIZE] {
        registers.narrow(held)
    }

    #[inline(always)]
    fn fill(lanes: &mut [u32; WARP_SIZE], mask: u32, value: impl Fn(usize) -> u32) {
        Words::from_fn(value).store(mask, lanes);
    }
}

impl Lane for u64 {
    #[inline(always)]
    fn read(registers: &Registers<'_>, held: &Held) -> [u64; WARP_SIZE] {
        registers.wide(held)
    }

    #[inline(always)]
    fn fill(lanes: &mut [u64; WARP_SIZE], mask: u32, value: impl Fn(usize) -> u64) {
        for_each_lane(mask, |lane| lanes[lane] = value(lane));
    }
}

pub(super) fn load(access: Access, operands: Operands, at: Location) -> Callout {
    let address = Address::new(&operands, access.space, access.offset, false, at);
    let (extent, dests) = (access.into(), operands.dests.iter().map(lanes_place).collect());
    match access.ty.bytes() {
        1 => Callout::of(Gather::<u8> { address, extent, dests, element: PhantomData }),
        2 => Callout::of(Gather::<u16> { address, extent, dests, element: PhantomData }),
        4 => Callout::of(Gather::<u32> { address, extent, dests, element: PhantomData }),
        _ => Callout::of(Gather::<u64> { address, extent, dests, element: PhantomData }),
    }
}

pub(super) fn store(access: Access, operands: Operands, at: Location) -> Callout {
    let address = Address::new(&operands, access.space, access.offset, true, at);
    let (extent, values) = (access.into(), operands.sources[1..].to_vec());
    match access.ty.bytes() {
        1 => Callout::of(Scatter::<u8> { address, extent, values, element: PhantomData }),
        2 => Callout::of(Scatter::<u16> { address, extent, values, element: PhantomData }),
        4 => Callout::of(Scatter::<u32> { address, extent, values, element: PhantomData }),
        _ => Callout::of(Scatter::<u64> { address, extent, values, element: PhantomData }),
    }
}

fn lanes_place(held: &Held) -> Place {
    match held {
        Held::Lanes(place, _) => *place,
        _ => unreachable!("the result is varying"),
    }
}

#[inline(always)]
fn offsets(address: &Address, cx: &mut Context<'_>, mask: u32) -> Option<Offsets> {
    if mask.count_ones() <= FEW_LANES { None } else { address.offsets(cx, mask) }
}

struct Gather<T> {
    address: Address,
    extent: Extent,
    dests: Vec<Place>,
    element: PhantomData<T>,
}

impl<T: Element> Gather<T> {
    #[inline(never)]
    fn lane_by_lane(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        for lane in lanes_in(mask) {
            let cell = self.address.resolve_one(cx, lane, 0, self.extent)? as *const T;
            for (index, &dest) in self.dests.iter().enumerate() {
                // SAFETY: all the lane's elements were checked.
                let value = unsafe { cell.add(index).read_volatile() };
                cx.registers.get_mut::<[T::Lane; WARP_SIZE]>(dest)[lane] = value.into();
            }
        }
        Ok(())
    }
}

impl<T: Element> Helper for Gather<T> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Some(offsets) = offsets(&self.address, cx, mask) else {
            return self.lane_by_lane(cx, mask);
        };
        if let ([dest], false) = (&self.dests[..], self.address.is_per_lane())
            && let Some(row) = offsets.row(mask, size_of::<T>() as u32)
        {
            // SAFETY: all of a row can be read.
            let row = unsafe { (row as *const [T; WARP_SIZE]).read() };
            blend(cx.registers.get_mut(*dest), &per_lane(|lane| T::Lane::from(row[lane])), mask);
            return Ok(());
        }
        let Some(nearby) = offsets.checked(mask, self.extent) else {
            return self.lane_by_lane(cx, mask);
        };
        let nearby = self.address.in_own_copies(nearby);
        let cell = nearby.each();
        for (index, &dest) in self.dests.iter().enumerate() {
            // SAFETY: all of each lane's elements were checked.
            let read = |lane| unsafe { (cell(lane) as *const T).add(index).read_volatile() };
            T::Lane::fill(cx.registers.get_mut(dest), mask, |lane| read(lane).into());
        }
        Ok(())
    }
}

struct Scatter<T> {
    address: Address,
    extent: Extent,
    values: Vec<Held>,
    element: PhantomData<T>,
}

impl<T: Element> Scatter<T> {
    /// Only a row of words may have idle lanes.
    #[inline(always)]
    fn store_row(
        &self,
        registers: &Registers<'_>,
        value: &Held,
        mask: u32,
        row: u64,
        offsets: &Offsets,
    ) {
        if mask == FULL {
            let values = T::Lane::read(registers, value);
            let elements = per_lane(|lane| T::truncate(values[lane].into()));
            // SAFETY: each lane's part of the row was checked.
            unsafe { (row as *mut [T; WARP_SIZE]).write(elements) };
        } else if self.address.is_private() && offsets.holds(row, size_of::<u32>() as u32) {
            // SAFETY: the whole row is legal, and no other host thread uses it.
            registers.words(value).store(mask, unsafe { &mut *(row as *mut [u32; WARP_SIZE]) });
        } else {
            // SAFETY: each active lane's part of the row was checked.
            unsafe { registers.words(value).store_only(mask, row as *mut u32) };
        }
    }

    #[inline(never)]
    fn lane_by_lane(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        for lane in lanes_in(mask) {
            let cell = self.address.resolve_one(cx, lane, 0, self.extent)? as *mut T;
            for (index, value) in self.values.iter().enumerate() {
                let value = T::truncate(cx.registers.lane(value, lane));
                // SAFETY: all the lane's elements were checked.
                unsafe { cell.add(index).write_volatile(value) };
            }
        }
        Ok(())
    }
}

impl<T: Element> Helper for Scatter<T> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Some(offsets) = offsets(&self.address, cx, mask) else {
            return self.lane_by_lane(cx, mask);
        };
        if let ([value], false) = (&self.values[..], self.address.is_per_lane())
            && (mask == FULL || size_of::<T>() == size_of::<u32>())
            && let Some(row) = offsets.row(mask, size_of::<T>() as u32)
        {
            self.store_row(&cx.registers, value, mask, row, &offsets);
            return Ok(());
        }
        let Some(nearby) = offsets.checked(mask, self.extent) else {
            return self.lane_by_lane(cx, mask);
        };
        let nearby = self.address.in_own_copies(nearby);
        let cell = nearby.each();
        for (index, value) in self.values.iter().enumerate() {
            let values = T::Lane::read(&cx.registers, value);
            let values = black_box(&values);
            for_each_lane(mask, |lane| {
                let value = T::truncate(values[lane].into());
                // SAFETY: all the lane's elements were checked.
                unsafe { (cell(lane) as *mut T).add(index).write_volatile(value) };
            });
        }
        Ok(())
    }
}
