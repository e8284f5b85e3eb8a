//! Copies and fills of up to three dimensions.

use std::ptr;
use std::sync::Arc;

use warplift_check::Moment;

use crate::checking::{checker, judged_job, tell};
use crate::error::ensure;
use crate::scheduler::Job;
use crate::timeline::{Movement, Route};
use crate::{Error, Memory, MemoryKind, Result, Rights};

/// The size of a box of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The bytes of a row.
    pub width: u64,
    /// The rows of a slice.
    pub height: u64,
    /// The slices.
    pub depth: u64,
}

impl Extent {
    /// One row.
    pub fn row(width: u64) -> Extent {
        Extent::plane(width, 1)
    }

    /// One slice.
    pub fn plane(width: u64, height: u64) -> Extent {
        Extent { width, height, depth: 1 }
    }

    fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }

    /// The row and slice number of each row.
    fn rows(self) -> impl Iterator<Item = (u64, u64)> {
        let depth = if self.is_empty() { 0 } else { self.depth };
        (0..depth).flat_map(move |z| (0..self.height).map(move |y| (y, z)))
    }

    /// Shows the checker a copy or a fill of such a box, if it is the checked task at `moment`.
    pub(crate) fn judge(self, to: Pitched, from: Option<Pitched>, moment: Option<&Moment>) {
        let Some((moment, checker)) = moment.zip(checker()) else { return };
        let row = |row| warplift_check::Transfer {
            to: to.start_of(row) as u64,
            from: from.map(|from| from.start_of(row) as u64),
            bytes: self.width,
        };
        checker.transfer(moment, self.rows().map(row));
    }
}

/// Where a box starts, and how far apart its rows and slices lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    /// The first byte.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// The rows from one slice to the next.
    pub rows: u64,
}

impl Pitched {
    /// The start of a single row.
    pub fn row(address: u64) -> Pitched {
        Pitched::plane(address, 0)
    }

    /// The start of a single slice.
    pub fn plane(address: u64, pitch: u64) -> Pitched {
        Pitched { address, pitch, rows: 0 }
    }

    /// The same layout, starting `x` bytes, `y` rows and `z` slices further on.
    pub fn offset(self, [x, y, z]: [u64; 3]) -> Result<Pitched> {
        ensure(self.address != 0 || [x, y, z] == [0; 3], "the address is null")?;
        let address = (z.checked_mul(self.rows))
            .and_then(|rows| rows.checked_add(y)?.checked_mul(self.pitch)?.checked_add(x))
            .and_then(|offset| self.address.checked_add(offset))
            .ok_or(Error::InvalidValue("the position is past the end of the address space"))?;
        Ok(Pitched { address, ..self })
    }

    /// The writing of a box that starts here.
    pub(crate) fn movement(self, route: Route, extent: Extent) -> Movement {
        let Extent { width, height, depth } = extent;
        let last_row = [width, height.saturating_sub(1), depth.saturating_sub(1)];
        let end = self.offset(last_row).map_or(self.address, |end| end.address);
        let bytes = width.saturating_mul(height).saturating_mul(depth);
        Movement { route, bytes, written: self.address..end }
    }

    fn start_of(self, (y, z): (u64, u64)) -> *mut u8 {
        (self.address + (z * self.rows + y) * self.pitch) as *mut u8
    }

    /// Checks a box that starts here, and gives the kind of memory that it lies in.
    fn classify(self, memory: &Memory, extent: Extent, side: Side) -> Result<Option<MemoryKind>> {
        let Extent { width, height, depth } = extent;
        if extent.is_empty() {
            return Ok(Some(MemoryKind::Device));
        }
        ensure(width <= self.pitch || (height, depth) == (1, 1), "a row is wider than the pitch")?;
        ensure(height <= self.rows || depth == 1, "the box is taller than a slice")?;
        let end = self.offset([width, height - 1, depth - 1])?.address;
        let refuse = |_: &Error| tell(|it| it.refuse_range(self.address, end - self.address));
        let kind = memory.classify(self.address, end - self.address).inspect_err(refuse)?;
        ensure(kind.is_some() || side == Side::Any, "the address is not the device's")?;
        Ok(kind)
    }
}

/// Fails if a box that has been checked starts or ends in a read-only mapping.
fn check_writable(memory: &Memory, to: Pitched, extent: Extent) -> Result<()> {
    if extent.is_empty() {
        return Ok(());
    }
    let last = to.offset([extent.width, extent.height, extent.depth].map(|side| side - 1))?;
    let is_writable = |end: Pitched| memory.rights_to(end.address) != Rights::Read;
    ensure(is_writable(to) && is_writable(last), "the destination is mapped read-only")
}

/// What the program says that one end of a copy is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Memory that the device can reach.
    Device,
    /// That, or the program's own memory.
    Any,
}

/// A checked copy.
#[derive(Clone, Debug)]
pub struct Transfer {
    to: Pitched,
    from: Pitched,
    extent: Extent,
    kinds: (Option<MemoryKind>, Option<MemoryKind>),
    /// What `from` points into, once the source has been set aside.
    _staging: Option<Arc<Vec<u8>>>,
}

impl Transfer {
    /// Checks a copy of a box.
    ///
    /// # Safety
    ///
    /// An end in the program's own memory must be valid while this is submitted, and while a
    /// graph that holds it runs.
    pub unsafe fn new(
        memory: &Memory,
        (to, to_side): (Pitched, Side),
        (from, from_side): (Pitched, Side),
        extent: Extent,
    ) -> Result<Transfer> {
        let kinds =
            (to.classify(memory, extent, to_side)?, from.classify(memory, extent, from_side)?);
        check_writable(memory, to, extent)?;
        Ok(Transfer { to, from, extent, kinds, _staging: None })
    }

    /// The destination, the source and the size.
    pub fn geometry(&self) -> (Pitched, Pitched, Extent) {
        (self.to, self.from, self.extent)
    }

    /// The kinds of the destination and the source. `None` is pageable memory.
    pub(crate) fn kinds(&self) -> (Option<MemoryKind>, Option<MemoryKind>) {
        self.kinds
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.extent.width * self.extent.height * self.extent.depth
    }

    pub(crate) fn movement(&self) -> Movement {
        self.to.movement(Route::of_copy(self.kinds.0, self.kinds.1), self.extent)
    }

    /// The same copy from a snapshot of the source, which the program may then reuse.
    pub(crate) fn staged(self) -> Transfer {
        let mut staging = vec![0; self.bytes() as usize];
        let Extent { width: pitch, height: rows, .. } = self.extent;
        let packed = Pitched { address: staging.as_mut_ptr() as u64, pitch, rows };
        Transfer { to: packed, ..self.clone() }.run(None);
        Transfer { from: packed, _staging: Some(Arc::new(staging)), ..self }
    }

    pub(crate) fn into_job(self) -> Arc<dyn Job> {
        judged_job(move |moment| self.run(moment))
    }

    pub(crate) fn run(&self, moment: Option<&Moment>) {
        self.extent.judge(self.to, Some(self.from), moment);
        let width = self.extent.width as usize;
        for row in self.extent.rows() {
            // SAFETY: `new` checked the device's ends, and its caller vouches for the others.
            unsafe { ptr::copy(self.from.start_of(row), self.to.start_of(row), width) };
        }
    }
}

/// A checked fill with a repeated element.
#[derive(Clone, Copy, Debug)]
pub struct Fill {
    to: Pitched,
    extent: Extent,
    value: u32,
    element_bytes: u32,
    kind: Option<MemoryKind>,
}

impl Fill {
    /// Checks a fill with the low `element_bytes` of `value`. The width counts elements.
    pub fn new(
        memory: &Memory,
        to: Pitched,
        extent: Extent,
        value: u32,
        element_bytes: u32,
    ) -> Result<Fill> {
        ensure(matches!(element_bytes, 1 | 2 | 4), "an element has 1, 2 or 4 bytes")?;
        let element = u64::from(element_bytes);
        let pitch = if extent.height > 1 { to.pitch } else { 0 };
        ensure((to.address | pitch).is_multiple_of(element), "the elements are misaligned")?;
        let in_bytes = Extent { width: extent.width.saturating_mul(element), ..extent };
        let kind = to.classify(memory, in_bytes, Side::Device)?;
        check_writable(memory, to, in_bytes)?;
        Ok(Fill { to, extent, value, element_bytes, kind })
    }

    /// What it was made from: the destination, the size, the value and the element's size.
    pub fn arguments(&self) -> (Pitched, Extent, u32, u32) {
        (self.to, self.extent, self.value, self.element_bytes)
    }

    pub(crate) fn kind(&self) -> Option<MemoryKind> {
        self.kind
    }

    pub(crate) fn movement(&self) -> Movement {
        let is_on_host = self.kind == Some(MemoryKind::Pinned);
        let route = if is_on_host { Route::PinnedDownload } else { Route::DeviceFill };
        let width = self.extent.width.saturating_mul(self.element_bytes.into());
        self.to.movement(route, Extent { width, ..self.extent })
    }

    pub(crate) fn into_job(self) -> Arc<dyn Job> {
        judged_job(move |moment| self.run(moment))
    }

    pub(crate) fn run(&self, moment: Option<&Moment>) {
        let width = self.extent.width * u64::from(self.element_bytes);
        Extent { width, ..self.extent }.judge(self.to, None, moment);
        let count = self.extent.width as usize;
        for start in self.extent.rows().map(|row| self.to.start_of(row)) {
            // SAFETY: `new` checked that each row is aligned and inside an allocation.
            unsafe {
                match self.element_bytes {
                    1 => start.write_bytes(self.value as u8, count),
                    2 => {
                        (0..count).for_each(|i| start.cast::<u16>().add(i).write(self.value as u16))
                    }
                    _ => (0..count).for_each(|i| start.cast::<u32>().add(i).write(self.value)),
                }
            }
        }
    }
}
