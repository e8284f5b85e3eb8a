//! Copies and fills that kernels ask for. Like a kernel's own accesses, they may reach the device
//! heap, and are checked only as they run.

use warplift_check::Moment;
use warplift_lower::MemoryMap;

use super::{Reply, Status, require};
use crate::timeline::{Movement, Route};
use crate::{Extent, FaultKind, KernelFault, Pitched};

const CHUNK_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Contents {
    Copy(Pitched),
    Byte(u8),
}

pub(super) struct BoxWork {
    to: Pitched,
    contents: Contents,
    extent: Extent,
}

impl BoxWork {
    pub fn new(to: Pitched, contents: Contents, extent: Extent) -> Reply<BoxWork> {
        let Extent { width, height, depth } = extent;
        let from = if let Contents::Copy(from) = contents { from } else { to };
        for side in [to, from] {
            require(width <= side.pitch || height.max(depth) <= 1, Status::InvalidPitch)?;
            require(height <= side.rows || depth <= 1, Status::InvalidValue)?;
        }
        Ok(BoxWork { to, contents, extent })
    }

    pub fn movement(&self) -> Movement {
        let route = match self.contents {
            Contents::Copy(_) => Route::DeviceCopy,
            Contents::Byte(_) => Route::DeviceFill,
        };
        self.to.movement(route, self.extent)
    }

    pub fn run(&self, map: &MemoryMap, moment: Option<&Moment>) -> Result<(), KernelFault> {
        let from = if let Contents::Copy(from) = self.contents { Some(from) } else { None };
        let outcome = self.run_chunks(map).map(|()| self.extent.judge(self.to, from, moment));
        outcome.ok_or_else(|| KernelFault {
            kind: FaultKind::IllegalAddress,
            message: format!(
                "illegal address in a copy or fill to {:#x} that a kernel asked for",
                self.to.address
            ),
        })
    }

    fn run_chunks(&self, map: &MemoryMap) -> Option<()> {
        let Extent { width, height, depth } = self.extent;
        if width == 0 || height == 0 {
            return Some(());
        }
        let byte = if let Contents::Byte(byte) = self.contents { byte } else { 0 };
        let mut buffer = vec![byte; width.min(CHUNK_BYTES) as usize];
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            for x in (0..width).step_by(CHUNK_BYTES as usize) {
                let chunk = &mut buffer[..(width - x).min(CHUNK_BYTES) as usize];
                if let Contents::Copy(from) = self.contents {
                    map.read(from.offset([x, y, z]).ok()?.address, chunk)?;
                }
                map.write(self.to.offset([x, y, z]).ok()?.address, chunk)?;
            }
        }
        Some(())
    }
}
