//! Copies in two and three dimensions.

use warplift_device::{Extent, Pitched, Side, Transfer, Work};

use super::copy::{Direction, transfer};
use super::prelude::*;
use super::texture::{ARRAYS, ArrayHandle};

/// `cudaExtent`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct CudaExtent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl From<CudaExtent> for Extent {
    fn from(CudaExtent { width, height, depth }: CudaExtent) -> Extent {
        Extent { width, height, depth }
    }
}

/// `cudaPitchedPtr`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct PitchedPointer {
    pub address: Address,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

impl From<PitchedPointer> for Pitched {
    fn from(pointer: PitchedPointer) -> Pitched {
        Pitched { address: pointer.address.0, pitch: pointer.pitch, rows: pointer.height }
    }
}

fn runtime_box(
    call: Call,
    to: Pitched,
    from: Pitched,
    extent: Extent,
    direction: Direction,
) -> Result<Work> {
    let (to_side, from_side) = direction.sides()?;
    if extent.width > to.pitch.min(from.pitch) && (extent.height > 1 || extent.depth > 1) {
        return Err(Error::new(Status::INVALID_PITCH, "a row is wider than the pitch"));
    }
    transfer(call, (to, to_side), (from, from_side), extent)
}

#[work(now(cudaMemcpy2D), queued(cudaMemcpy2DAsync))]
fn plane(
    call: Call,
    to: Address,
    to_pitch: u64,
    from: Address,
    from_pitch: u64,
    width: u64,
    height: u64,
    direction: Direction,
) -> Result<Work> {
    let (to, from) = (Pitched::plane(to.0, to_pitch), Pitched::plane(from.0, from_pitch));
    runtime_box(call, to, from, Extent::plane(width, height), direction)
}

/// One end of the runtime's copy of a box.
#[derive(Clone, Copy)]
#[repr(C)]
struct RuntimeEnd {
    array: ArrayHandle,
    position: [u64; 3],
    pointer: PitchedPointer,
}

impl RuntimeEnd {
    fn texel_bytes(self) -> Result<Option<u64>> {
        (self.array != Handle::NULL).then(|| Ok(ARRAYS.get(self.array)?.texel_bytes())).transpose()
    }

    /// The start of one end of a copy that has an array, and so counts `x` in texels.
    fn start_in_texels(self, texel_bytes: u64, extent: Extent) -> Result<Pitched> {
        let [x, y, z] = self.position;
        let position = [x.saturating_mul(texel_bytes), y, z];
        if self.array != Handle::NULL {
            ensure(self.pointer.address.0 == 0, "an end is both an array and a pointer")?;
            return ARRAYS.get(self.array)?.start(position, extent);
        }
        let is_wide = extent.height > 1 && extent.width / texel_bytes > self.pointer.pitch;
        if is_wide || (extent.depth > 1 && extent.height > self.pointer.height) {
            return Err(Error::new(Status::INVALID_PITCH, "the box is larger than a slice"));
        }
        let fits = position[0].saturating_add(extent.width) <= self.pointer.pitch;
        ensure(fits || self.pointer.pitch == 0, "a row runs past the pitch")?;
        Ok(Pitched::from(self.pointer).offset(position)?)
    }

    fn start(self) -> Result<Pitched> {
        Ok(Pitched::from(self.pointer).offset(self.position)?)
    }
}

/// `cudaMemcpy3DParms`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct RuntimeBox {
    from: RuntimeEnd,
    to: RuntimeEnd,
    extent: CudaExtent,
    direction: Direction,
}

impl RuntimeBox {
    fn work(self, call: Call) -> Result<Work> {
        let RuntimeBox { from, to, extent, direction } = self;
        let sizes = (to.texel_bytes()?, from.texel_bytes()?);
        let Some(bytes) = sizes.0.or(sizes.1) else {
            return runtime_box(call, to.start()?, from.start()?, extent.into(), direction);
        };
        ensure(sizes.1.is_none_or(|other| other == bytes), "the arrays' texels differ in size")?;
        let extent = Extent { width: extent.width.saturating_mul(bytes), ..extent.into() };
        let end = |end: RuntimeEnd, side| -> Result<_> {
            let suits = end.array == Handle::NULL || side == Side::Device;
            ensure(suits || direction == Direction::INFERRED, "an array is on the device")?;
            Ok((end.start_in_texels(bytes, extent)?, side))
        };
        let (to_side, from_side) = direction.sides()?;
        transfer(call, end(to, to_side)?, end(from, from_side)?, extent)
    }

    /// Parameters that give the same copy.
    pub fn describing(copy: &Transfer) -> RuntimeBox {
        let (to, from, Extent { width, height, depth }) = copy.geometry();
        let end = |Pitched { address, pitch, rows }| RuntimeEnd {
            array: Handle::NULL,
            position: [0; 3],
            pointer: PitchedPointer { address: Address(address), pitch, width, height: rows },
        };
        let extent = CudaExtent { width, height, depth };
        RuntimeBox { from: end(from), to: end(to), extent, direction: Direction::INFERRED }
    }
}

/// The driver's forms for peers differ only in naming a context where the others have a reserved
/// field, and those for graphs in a last argument that names one. It changes nothing here.
#[work(
    now(cudaMemcpy3D, cuMemcpy3D_v2, cuMemcpy3DPeer),
    queued(cudaMemcpy3DAsync, cuMemcpy3DAsync_v2, cuMemcpy3DPeerAsync),
    add(cudaGraphAddMemcpyNode, cuGraphAddMemcpyNode),
    set(cudaGraphMemcpyNodeSetParams, cuGraphMemcpyNodeSetParams),
    set_in(cudaGraphExecMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams)
)]
pub(super) fn any_box(call: Call, copy: In<Untyped>) -> Result<Work> {
    match call.api {
        Api::Runtime => copy.cast::<RuntimeBox>().get()?.work(call),
        Api::Driver => copy.cast::<DriverBox>().get()?.work(call),
    }
}

/// `cudaMemcpy3DPeerParms`.
#[derive(Clone, Copy)]
#[repr(C)]
struct PeerBox {
    from: RuntimeEnd,
    from_device: Ordinal,
    to: RuntimeEnd,
    to_device: Ordinal,
    extent: CudaExtent,
}

#[work(now(cudaMemcpy3DPeer), queued(cudaMemcpy3DPeerAsync))]
fn peer_box(call: Call, copy: In<PeerBox>) -> Result<Work> {
    let PeerBox { from, from_device, to, to_device, extent } = copy.get()?;
    call.device_at(from_device).and(call.device_at(to_device))?;
    RuntimeBox { from, to, extent, direction: Direction::ON_DEVICE }.work(call)
}

/// How the driver names the memory at one end of a copy.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverMemory {
    kind: u32,
    host: Address,
    device: Address,
    array: ArrayHandle,
}

impl DriverMemory {
    const UNIFIED: u32 = 4;

    fn start(
        self,
        pitch: u64,
        rows: u64,
        position: [u64; 3],
        extent: Extent,
    ) -> Result<(Pitched, Side)> {
        const HOST: u32 = 1;
        const DEVICE: u32 = 2;
        const ARRAY: u32 = 3;
        let (Address(address), side) = match self.kind {
            HOST => (self.host, Side::Any),
            DEVICE => (self.device, Side::Device),
            DriverMemory::UNIFIED => (self.device, Side::Any),
            ARRAY => return Ok((ARRAYS.get(self.array)?.start(position, extent)?, Side::Device)),
            _ => return Err(invalid("there is no such type of memory")),
        };
        Ok((Pitched { address, pitch, rows }.offset(position)?, side))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DriverPlaneEnd {
    x: u64,
    y: u64,
    memory: DriverMemory,
    pitch: u64,
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct DriverPlane {
    from: DriverPlaneEnd,
    to: DriverPlaneEnd,
    width: u64,
    height: u64,
}

#[work(now(cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2), queued(cuMemcpy2DAsync_v2))]
fn driver_plane(call: Call, copy: In<DriverPlane>) -> Result<Work> {
    let DriverPlane { from, to, width, height } = copy.get()?;
    let extent = Extent::plane(width, height);
    let start = |end: DriverPlaneEnd| end.memory.start(end.pitch, 0, [end.x, end.y, 0], extent);
    transfer(call, start(to)?, start(from)?, extent)
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DriverBoxEnd {
    position: [u64; 3],
    mipmap_level: u64,
    memory: DriverMemory,
    reserved: Address,
    pitch: u64,
    rows: u64,
}

/// `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverBox {
    from: DriverBoxEnd,
    to: DriverBoxEnd,
    extent: CudaExtent,
}

impl DriverBox {
    fn work(self, call: Call) -> Result<Work> {
        let extent = self.extent.into();
        let start = |end: DriverBoxEnd| end.memory.start(end.pitch, end.rows, end.position, extent);
        transfer(call, start(self.to)?, start(self.from)?, extent)
    }

    /// Parameters that give the same copy.
    pub fn describing(copy: &Transfer) -> DriverBox {
        let (to, from, Extent { width, height, depth }) = copy.geometry();
        let end = |Pitched { address, pitch, rows }| DriverBoxEnd {
            position: [0; 3],
            mipmap_level: 0,
            memory: DriverMemory {
                kind: DriverMemory::UNIFIED,
                host: Address(0),
                device: Address(address),
                array: Handle::NULL,
            },
            reserved: Address(0),
            pitch,
            rows,
        };
        DriverBox { from: end(from), to: end(to), extent: CudaExtent { width, height, depth } }
    }
}
