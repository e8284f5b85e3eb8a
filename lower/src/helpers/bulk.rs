//! What the asynchronous instructions share: checked spans of memory, and ways to fill them.

use warplift_events::Event;
use warplift_ir::{AtomicOp, Location, Route, Space, Type};

use super::atomic::Cell;
use super::{Context, mbarrier};
use crate::frame::{Held, Window};
use crate::lanes::lanes_in;
use crate::{BadAccess, Fault, FaultKind};

/// The unit in which bulk copies are sized and aligned.
pub(super) const CHUNK: u64 = 16;

pub(super) type Checked<T> = Result<T, Box<Fault>>;

/// Host memory that kernels may touch. Only a [`Lane`] makes one, by checking it.
#[derive(Clone, Copy)]
pub(super) struct Span {
    address: u64,
    bytes: u64,
}

/// From the old bits of an element and the new, to their combination.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    update: fn(u64, u64, u64) -> u64,
    element_bytes: u32,
}

impl Reduction {
    pub fn new(op: AtomicOp, ty: Type, flushes: bool) -> Option<Reduction> {
        let like = if flushes { Space::Global } else { Space::Shared };
        let update = warplift_math::atomic_update(op, ty, like)?;
        Some(Reduction { update, element_bytes: ty.bytes() })
    }
}

impl Span {
    pub fn address(self) -> u64 {
        self.address
    }

    #[inline(always)]
    pub fn part(self, offset: u64, bytes: u64) -> Span {
        assert!(offset + bytes <= self.bytes, "a part lies within its span");
        Span { address: self.address + offset, bytes }
    }

    #[inline(always)]
    pub fn read<T: bytemuck::Pod>(self) -> T {
        // SAFETY: the span was checked, `part` checks its length, and any bits are a `T`.
        unsafe { (self.part(0, size_of::<T>() as u64).address as *const T).read_unaligned() }
    }

    #[inline(always)]
    pub fn write<T: bytemuck::Pod>(self, value: T) {
        // SAFETY: the span was checked, and `part` checks its length.
        unsafe { (self.part(0, size_of::<T>() as u64).address as *mut T).write_unaligned(value) }
    }

    #[inline(always)]
    pub fn copy_from(self, source: Span) {
        let (to, bytes) = (self.part(0, source.bytes).address as *mut u8, source.bytes as usize);
        // SAFETY: both spans were checked, and `part` checks the length. They may overlap.
        unsafe { to.copy_from(source.address as *const u8, bytes) };
    }

    /// Replaces the contents, or combines each element atomically with that of `source`.
    pub fn receive(self, source: Span, reduction: Option<Reduction>) {
        match reduction {
            None => self.copy_from(source),
            Some(Reduction { update, element_bytes: 2 }) => self.reduce::<u16>(source, update),
            Some(Reduction { update, element_bytes: 4 }) => self.reduce::<u32>(source, update),
            Some(Reduction { update, .. }) => self.reduce::<u64>(source, update),
        }
    }

    fn reduce<T: Cell + bytemuck::Pod + Into<u64>>(
        self,
        source: Span,
        update: fn(u64, u64, u64) -> u64,
    ) {
        let size = size_of::<T>() as u64;
        assert!(self.address.is_multiple_of(size), "a reduction is aligned");
        for offset in (0..source.bytes).step_by(size_of::<T>()) {
            let operand = source.part(offset, size).read::<T>().into();
            let cell = self.part(offset, size).address;
            // SAFETY: the span was checked, and the cell is aligned and within it.
            unsafe { T::update_atomically(cell, |old| update(old, operand, 0)) };
        }
    }
}

/// A span that has yet to be checked.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub address: u64,
    pub bytes: u64,
    pub align: u64,
    pub writes: bool,
}

/// One thread, as it executes an instruction whose addresses are generic.
pub(super) struct Lane<'a, 'cx> {
    pub cx: &'a mut Context<'cx>,
    pub index: usize,
    pub sources: &'a [Held],
    pub at: Location,
}

impl Lane<'_, '_> {
    #[inline(always)]
    pub fn source(&self, index: usize) -> u64 {
        self.cx.registers.lane(&self.sources[index], self.index)
    }

    #[cold]
    pub fn fault(&self, kind: FaultKind, detail: impl Into<String>) -> Box<Fault> {
        Fault::new(kind, self.index, self.at).explained(detail)
    }

    #[inline(always)]
    pub fn global(&self, request: Request) -> Checked<Span> {
        let is_inside = self.cx.memory.allows(request.address, request.bytes, request.writes);
        let Request { address, bytes, writes, .. } = request;
        let span = self.check(request, is_inside, Space::Global, address)?;
        self.cx.host.record(Event::Span { address, bytes, writes });
        Ok(span)
    }

    /// A span within the shared memory of one of the cluster's blocks.
    #[inline(always)]
    pub fn shared(&mut self, request: Request) -> Checked<Span> {
        let header = self.cx.registers.header();
        let Window { base, size } = header.cluster;
        let from_base = request.address.wrapping_sub(base);
        let offset = from_base & (header.cluster_stride - 1);
        let is_inside = offset.saturating_add(request.bytes) <= header.windows[0].size;
        match from_base < size {
            true => self.check(request, is_inside, Space::Shared, offset),
            false => self.check(request, false, Space::Generic, request.address),
        }
    }

    #[inline(always)]
    fn check(&self, request: Request, is_inside: bool, space: Space, shown: u64) -> Checked<Span> {
        let Request { address, bytes, align, writes } = request;
        let kind = match is_inside {
            _ if address & (align - 1) != 0 => FaultKind::MisalignedAddress,
            false => FaultKind::IllegalAddress,
            true => return Ok(Span { address, bytes }),
        };
        let mut fault = Fault::new(kind, self.index, self.at);
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        fault.access = Some(BadAccess { space, address: shown, bytes, writes });
        Err(fault)
    }

    /// Has `fill` write the destination in each block that a route leads to, and tells each
    /// block's `mbarrier` that so many bytes have come. The route's sources are the last.
    pub fn deliver(
        &mut self,
        route: Route,
        to: Request,
        bytes: u64,
        fill: impl Fn(&Self, Span) -> Checked<()>,
    ) -> Checked<()> {
        let deliver = |lane: &mut Self, address: u64, mbarrier: u64| {
            let span = lane.shared(Request { address, ..to })?;
            fill(lane, span)?;
            let (bytes, start) = (bytes as u32, lane.cx.registers.header().cluster.base);
            lane.cx.host.record(Event::Signal { mbarrier: mbarrier.wrapping_sub(start), bytes });
            mbarrier::complete_bytes(lane, mbarrier, bytes)
        };
        let last = self.sources.len() - 1;
        if route != Route::Multicast {
            return deliver(self, to.address, self.source(last));
        }
        let (mbarrier, header) = (self.source(last - 1), *self.cx.registers.header());
        self.shared(to)?;
        lanes_in(u32::from(self.source(last) as u16)).try_for_each(|rank| {
            let start = header.cluster.base + rank as u64 * header.cluster_stride;
            if start >= header.cluster.base + header.cluster.size {
                let detail = format!("the cluster has no block {rank} to multicast to");
                return Err(self.fault(FaultKind::IllegalAddress, detail));
            }
            let moved = |address: u64| {
                start + (address.wrapping_sub(header.cluster.base) & (header.cluster_stride - 1))
            };
            deliver(self, moved(to.address), moved(mbarrier))
        })
    }
}
