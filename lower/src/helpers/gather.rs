//! Loads and stores whose addresses follow no known pattern, or whose lanes are not all active.

use std::marker::PhantomData;

use bytemuck::Pod;
use warplift_ir::{Access, Location};

use super::address::{Address, Extent};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Place, Registers};
use crate::lanes::{WARP_SIZE, for_each_lane};

/// An unsigned integer in memory, and the kind of lane that holds it.
pub(super) trait Element: Copy + Send + Sync + 'static {
    type Lane: Pod + Default + From<Self>;

    fn truncate(lane: Self::Lane) -> Self;

    fn lanes(registers: &Registers<'_>, held: &Held) -> [Self::Lane; WARP_SIZE];
}

macro_rules! elements {
    ($($element:ty => $lane:ty, $read:ident;)*) => {$(
        impl Element for $element {
            type Lane = $lane;

            #[inline(always)]
            fn truncate(lane: $lane) -> Self {
                lane as Self
            }

            #[inline(always)]
            fn lanes(registers: &Registers<'_>, held: &Held) -> [$lane; WARP_SIZE] {
                registers.$read(held)
            }
        }
    )*};
}

elements! {
    u8 => u32, narrow;
    u16 => u32, narrow;
    u32 => u32, narrow;
    u64 => u64, wide;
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

pub(super) fn lanes_place(held: &Held) -> Place {
    match held {
        Held::Lanes(place, _) => *place,
        _ => unreachable!("the result is varying"),
    }
}

struct Gather<T> {
    address: Address,
    extent: Extent,
    dests: Vec<Place>,
    element: PhantomData<T>,
}

impl<T: Element> Helper for Gather<T> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let addresses = self.address.resolve(cx, mask, self.extent)?;
        for (index, &dest) in self.dests.iter().enumerate() {
            let dest: &mut [T::Lane; WARP_SIZE] = cx.registers.get_mut(dest);
            for_each_lane(mask, |lane| {
                // SAFETY: `resolve` checked all the lane's elements.
                dest[lane] =
                    unsafe { (addresses[lane] as *const T).add(index).read_volatile() }.into();
            });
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

impl<T: Element> Helper for Scatter<T> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let addresses = self.address.resolve(cx, mask, self.extent)?;
        for (index, value) in self.values.iter().enumerate() {
            let values = T::lanes(&cx.registers, value);
            for_each_lane(mask, |lane| {
                // SAFETY: `resolve` checked all the lane's elements.
                unsafe {
                    (addresses[lane] as *mut T).add(index).write_volatile(T::truncate(values[lane]))
                };
            });
        }
        Ok(())
    }
}
