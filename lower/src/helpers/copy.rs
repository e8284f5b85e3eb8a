//! Asynchronous copies, which are complete by the time that their instruction is.

use warplift_ir::{CopyOp, Location, Route, Space};

use super::address::{Address, Extent};
use super::bulk::{CHUNK, Checked, Lane, Reduction, Request};
use super::{Callout, Context, Helper, Operands, Refusal, tensor_copy};
use crate::frame::Held;
use crate::lanes::{for_each_lane, lanes_in, mask_where};

pub(super) fn callout(op: CopyOp, operands: Operands, at: Location) -> Callout {
    match op {
        CopyOp::Small { bytes, offsets } => {
            let to = Address::new(&operands, Space::Shared, offsets[0], true, at);
            let from = Address::new(&operands, Space::Global, offsets[1], false, at);
            let (from, read) = (from.held_in(&operands.sources[1]), operands.sources[2].clone());
            match bytes {
                4 => Callout::of(Small::<4> { to, from, read }),
                8 => Callout::of(Small::<8> { to, from, read }),
                _ => Callout::of(Small::<16> { to, from, read }),
            }
        }
        CopyOp::Bulk { route, reduction } => {
            // Whatever the manual says, an H100 keeps subnormals here.
            let reduction = reduction
                .map(|(op, ty)| Reduction::new(op, ty, false).expect("checked when decoding"));
            each_lane(operands, at, move |lane| bulk(lane, route, reduction))
        }
        CopyOp::Masked => each_lane(operands, at, masked),
        CopyOp::Tensor(copy) => each_lane(operands, at, move |lane| tensor_copy::run(lane, copy)),
    }
}

struct Small<const BYTES: usize> {
    to: Address,
    from: Address,
    read: Held,
}

impl<const BYTES: usize> Helper for Small<BYTES> {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let extent = Extent { bytes: BYTES as u32, align: BYTES as u32 };
        let to = self.to.resolve(cx, mask, extent)?;
        let read = cx.registers.narrow(&self.read);
        let whole = mask & mask_where(|lane| read[lane] >= extent.bytes);
        let from = self.from.resolve(cx, whole, extent)?;
        for_each_lane(whole, |lane| {
            // SAFETY: `resolve` checked both addresses.
            unsafe {
                (to[lane] as *mut [u8; BYTES]).write((from[lane] as *const [u8; BYTES]).read())
            };
        });
        for lane in lanes_in(mask & !whole) {
            let mut value = [0; BYTES];
            // The source of a copy that reads nothing need not be an address at all.
            if read[lane] != 0 {
                let from =
                    self.from.resolve_one(cx, lane, 0, Extent { bytes: read[lane], ..extent })?;
                // SAFETY: `resolve_one` checked that many bytes, which are fewer than `value` has.
                unsafe { value.as_mut_ptr().copy_from(from as *const u8, read[lane] as usize) };
            }
            // SAFETY: `resolve` checked the address.
            unsafe { (to[lane] as *mut [u8; BYTES]).write(value) };
        }
        Ok(())
    }
}

fn each_lane<F>(operands: Operands, at: Location, copy: F) -> Callout
where
    F: Fn(&mut Lane<'_, '_>) -> Checked<()> + Send + Sync + 'static,
{
    Callout::of(EachLane { sources: operands.sources, at, copy })
}

struct EachLane<F> {
    sources: Vec<Held>,
    at: Location,
    copy: F,
}

impl<F: Fn(&mut Lane<'_, '_>) -> Checked<()> + Send + Sync + 'static> Helper for EachLane<F> {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        for index in lanes_in(mask) {
            (self.copy)(&mut Lane { cx, index, sources: &self.sources, at: self.at })?;
        }
        Ok(())
    }
}

/// The destination and the source. As on hardware, a last part of a chunk is left out.
fn ends(lane: &Lane<'_, '_>) -> [Request; 2] {
    let bytes = lane.source(2) / CHUNK * CHUNK;
    [0, 1].map(|end| Request { address: lane.source(end), bytes, align: CHUNK, writes: end == 0 })
}

fn bulk(lane: &mut Lane<'_, '_>, route: Route, reduction: Option<Reduction>) -> Checked<()> {
    let [to, from] = ends(lane);
    if to.bytes == 0 {
        return Ok(());
    }
    let source = match route {
        Route::ToBlock | Route::Multicast => lane.global(from)?,
        Route::BetweenBlocks | Route::ToGlobal => lane.shared(from)?,
    };
    if route == Route::ToGlobal {
        lane.global(to)?.receive(source, reduction);
        return Ok(());
    }
    lane.deliver(route, to, to.bytes, |_, span| {
        span.receive(source, reduction);
        Ok(())
    })
}

fn masked(lane: &mut Lane<'_, '_>) -> Checked<()> {
    let ([to, from], mask) = (ends(lane), lane.source(3));
    let (destination, source) = (lane.global(to)?, lane.shared(from)?);
    for offset in (0..to.bytes).filter(|offset| mask >> (offset % CHUNK) & 1 != 0) {
        destination.part(offset, 1).copy_from(source.part(offset, 1));
    }
    Ok(())
}
