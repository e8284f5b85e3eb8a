//! `atom` and `red`.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use warplift_ir::{Access, AtomicOp, Location, Space, Type};

use super::address::{Address, Extent};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::frame::{Held, Window};
use crate::lanes::{WARP_SIZE, first_lane, for_each_lane, lanes_in, mask_where};
use crate::words::{Words, with_avx2};

/// The new contents, from the old ones and the operands.
trait Update: Fn(u64, u64, u64) -> u64 + Send + Sync + 'static {}

impl<F: Fn(u64, u64, u64) -> u64 + Send + Sync + 'static> Update for F {}

pub(super) fn callout(op: AtomicOp, access: Access, operands: Operands, at: Location) -> Callout {
    let address = Address::new(&operands, access.space, access.offset, true, at);
    let site = Site { address, extent: access.into(), space: access.space, operands };
    if op == AtomicOp::Add && matches!(access.ty, Type::U32 | Type::S32) {
        let add = |old: u64, operand: u64, _| old.wrapping_add(operand);
        return Callout::of(Counters(Atomic { site, shared: add, global: add, cell: PhantomData }));
    }
    let [shared, global] = [Space::Shared, Space::Global].map(|space| {
        warplift_math::atomic_update(op, access.ty, space).expect("checked when flattening")
    });
    match access.ty.bytes() {
        2 => site.with::<u16, _>(shared, global),
        4 => site.with::<u32, _>(shared, global),
        _ => site.with::<u64, _>(shared, global),
    }
}

/// An unsigned integer that can be updated in memory.
pub(super) trait Cell: Copy + Send + Sync + 'static {
    /// Replaces the contents of `address`, which no other host thread uses.
    ///
    /// # Safety
    ///
    /// The address must be aligned and legal to write.
    unsafe fn update_private(address: u64, update: impl FnOnce(u64) -> u64);

    /// Replaces the contents of `address` atomically. `update` may be called again.
    ///
    /// # Safety
    ///
    /// As for `update_private`.
    unsafe fn update_atomically(address: u64, update: impl FnMut(u64) -> u64);
}

macro_rules! cells {
    ($($plain:ty => $atomic:ty;)*) => {$(
        impl Cell for $plain {
            #[inline(always)]
            unsafe fn update_private(address: u64, update: impl FnOnce(u64) -> u64) {
                let cell = address as *mut Self;
                // SAFETY: the caller's promise.
                unsafe { cell.write(update(cell.read().into()) as Self) };
            }

            #[inline(always)]
            unsafe fn update_atomically(address: u64, mut update: impl FnMut(u64) -> u64) {
                // SAFETY: the caller's promise.
                let cell = unsafe { <$atomic>::from_ptr(address as *mut Self) };
                // Leaving an unchanged cell alone keeps a spinning lock's cache line shared.
                let changed = |old: Self| Some(update(old.into()) as Self).filter(|&new| new != old);
                let _ = cell.fetch_update(SeqCst, SeqCst, changed);
            }
        }
    )*};
}

cells! {
    u16 => AtomicU16;
    u32 => AtomicU32;
    u64 => AtomicU64;
}

struct Site {
    address: Address,
    extent: Extent,
    space: Space,
    operands: Operands,
}

impl Site {
    fn with<T: Cell, U: Update>(self, shared: U, global: U) -> Callout {
        Callout::of(Atomic { site: self, shared, global, cell: PhantomData::<T> })
    }
}

/// A 32-bit integer `add`, which is most of a histogram's work.
struct Counters<U>(Atomic<u32, U>);

impl<U: Update> Counters<U> {
    #[inline(never)]
    fn run_generally(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        with_avx2(
            #[inline(always)]
            || self.0.run(cx, mask),
        )
    }
}

impl<U: Update> Helper for Counters<U> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Site { address, extent, space, operands } = &self.0.site;
        let nearby = match space {
            Space::Shared | Space::Global => address.nearby(cx, mask, *extent),
            _ => None,
        };
        // Lanes that all name one global counter are better served by one update of it.
        let Some(nearby) = nearby.filter(|it| *space == Space::Shared || !it.are_alike()) else {
            return self.run_generally(cx, mask);
        };
        let cell = nearby.each();
        if let (Space::Shared, [], [_, Held::Constant(addend, _)]) =
            (space, &operands.dests[..], &operands.sources[..])
        {
            let addend = *addend;
            // SAFETY: the address was checked, and one host thread runs a whole cluster.
            for_each_lane(mask, |lane| unsafe {
                u32::update_private(cell(lane), |old| old + addend)
            });
            return Ok(());
        }
        let addends = cx.registers.words(&operands.sources[1]);
        let (addends, mut olds) = (addends.in_memory(), [0; WARP_SIZE]);
        // SAFETY: the address was checked.
        let counter = |lane| unsafe { AtomicU32::from_ptr(cell(lane) as *mut u32) };
        match space {
            Space::Shared => for_each_lane(mask, |lane| {
                olds[lane] = counter(lane).load(Relaxed);
                counter(lane).store(olds[lane].wrapping_add(addends[lane]), Relaxed);
            }),
            _ => lanes_in(mask).for_each(|lane| olds[lane] = add(counter(lane), addends[lane])),
        }
        if let Some(dest) = operands.dests.first() {
            cx.waits.has_updated |= addends[first_lane(mask)] != 0;
            cx.registers.set_words(dest, mask, Words::from_fn(|lane| olds[lane]));
        }
        Ok(())
    }
}

/// Gives the old count. Leaving an unchanged counter alone keeps its cache line shared.
#[inline(always)]
fn add(counter: &AtomicU32, addend: u32) -> u32 {
    if addend == 0 { counter.load(SeqCst) } else { counter.fetch_add(addend, SeqCst) }
}

struct Atomic<T, U> {
    site: Site,
    shared: U,
    global: U,
    cell: PhantomData<T>,
}

impl<T: Cell, U: Update> Helper for Atomic<T, U> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Site { address, extent, space, operands } = &self.site;
        let addresses = address.resolve(cx, mask, *extent)?;
        let Window { base, size } = cx.registers.header().cluster;
        let in_shared = match space {
            Space::Shared => mask,
            Space::Generic => mask & mask_where(|lane| addresses[lane].wrapping_sub(base) < size),
            _ => 0,
        };

        // Only `cas` has a second operand, and it has one element.
        let count = extent.bytes as usize / size_of::<T>();
        let seconds = match operands.sources.get(1 + count) {
            Some(second) => cx.registers.wide(second),
            None => [0; WARP_SIZE],
        };
        for element in 0..count {
            let firsts = cx.registers.wide(&operands.sources[1 + element]);
            let cell = |lane: usize| addresses[lane] + (element * size_of::<T>()) as u64;
            let (mut olds, mut changes) = ([0; WARP_SIZE], 0);
            let mut apply = |update: &U, lane: usize, old: u64| {
                olds[lane] = old;
                let new = update(old, firsts[lane], seconds[lane]);
                changes |= old ^ new;
                new
            };
            for lane in lanes_in(in_shared) {
                // SAFETY: `resolve` checked the address, and one host thread runs a whole cluster.
                unsafe { T::update_private(cell(lane), |old| apply(&self.shared, lane, old)) };
            }

            // Lanes that all name one cell take their turns inside a single update of it.
            let in_global = mask & !in_shared;
            if in_global != 0 {
                let first = first_lane(in_global);
                let together = in_global & mask_where(|lane| addresses[lane] == addresses[first]);
                let all = |old| lanes_in(together).fold(old, |old, l| apply(&self.global, l, old));
                // SAFETY: `resolve` checked the address.
                unsafe { T::update_atomically(cell(first), all) };
                for lane in lanes_in(in_global & !together) {
                    // SAFETY: `resolve` checked the address.
                    unsafe {
                        T::update_atomically(cell(lane), |old| apply(&self.global, lane, old))
                    };
                }
            }
            if let Some(dest) = operands.dests.get(element) {
                cx.waits.has_updated |= changes << (64 - 8 * size_of::<T>()) != 0;
                cx.registers.set(dest, mask, |lane| olds[lane]);
            }
        }
        Ok(())
    }
}
