//! Accesses of 128 bits that no other host thread may see half done.
//!
//! Besides `atom.exch` and `atom.cas` these are ordered loads and stores, on whose wholeness
//! single-pass scans rely. A store comes as an exchange, and a load as an `or` with zero.

use std::arch::asm;

use warplift_ir::{Access, AtomicOp, Location};

use super::address::{Address, Extent};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::lanes::{WARP_SIZE, lanes_in};

pub(super) fn callout(op: AtomicOp, access: Access, operands: Operands, at: Location) -> Callout {
    let address = Address::new(&operands, access.space, access.offset, op != AtomicOp::Or, at);
    Callout::of(WideAtomic { op, address, extent: access.into(), operands })
}

struct WideAtomic {
    op: AtomicOp,
    address: Address,
    extent: Extent,
    operands: Operands,
}

impl Helper for WideAtomic {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Operands { dests, sources, .. } = &self.operands;
        let addresses = self.address.resolve(cx, mask, self.extent)?;
        let mut olds = [0; WARP_SIZE];
        for lane in lanes_in(mask) {
            let half = |index: usize| u128::from(cx.registers.lane(&sources[index], lane));
            let operand = |low: usize| half(low) | half(low + 1) << 64;
            let change = |old: u128| match self.op {
                AtomicOp::Exch => operand(1),
                AtomicOp::Cas if old == operand(1) => operand(3),
                _ => old,
            };
            // SAFETY: `resolve` checked the address, and the host is x86-64-v3.
            olds[lane] = unsafe { update(addresses[lane] as *mut u128, change) };
        }
        for (dest, shift) in dests.iter().zip([0, 64]) {
            cx.registers.set(dest, mask, |lane| (olds[lane] >> shift) as u64);
        }
        Ok(())
    }
}

/// Replaces the contents of `cell` atomically, and gives the old ones. It writes only a change.
///
/// # Safety
///
/// The address must be aligned and legal to touch, and the host x86-64-v3.
unsafe fn update(cell: *mut u128, change: impl Fn(u128) -> u128) -> u128 {
    loop {
        let (low, high): (u64, u64);
        // SAFETY: the caller's promise. With AVX, an aligned load of 16 bytes is atomic.
        unsafe {
            asm!(
                "vmovdqa {both}, [{cell}]",
                "vmovq {low}, {both}",
                "vpextrq {high}, {both}, 1",
                cell = in(reg) cell,
                both = out(xmm_reg) _,
                low = out(reg) low,
                high = out(reg) high,
                options(nostack),
            );
        }
        let old = u128::from(low) | u128::from(high) << 64;
        let new = change(old);
        // SAFETY: the caller's promise.
        if new == old || unsafe { compare_exchange(cell, old, new) } {
            return old;
        }
    }
}

/// Whether `cell` held `old`, and now holds `new`. The intrinsic for this needs libatomic unless
/// the whole crate is compiled for `cmpxchg16b`.
///
/// # Safety
///
/// As for [`update`].
unsafe fn compare_exchange(cell: *mut u128, old: u128, new: u128) -> bool {
    let (low, high): (u64, u64);
    // SAFETY: the caller's promise. LLVM reserves `rbx`, so it is borrowed and put back.
    unsafe {
        asm!(
            "xchg rsi, rbx",
            "lock cmpxchg16b [rdi]",
            "mov rbx, rsi",
            in("rdi") cell,
            inout("rsi") new as u64 => _,
            in("rcx") (new >> 64) as u64,
            inout("rax") old as u64 => low,
            inout("rdx") (old >> 64) as u64 => high,
            options(nostack),
        );
    }
    (low, high) == (old as u64, (old >> 64) as u64)
}
