//! `cudaDeviceProp`, which CUDA 12 and 13 lay out differently.

use warplift_gpu::Attribute::{self, *};
use warplift_gpu::Gpu;

use self::Fields::*;
use super::device::uuid_of;
use super::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    Cuda12,
    Cuda13,
}

/// A run of the structure's fields.
enum Fields {
    Ints(&'static [Attribute]),
    Sizes(&'static [Attribute]),
    IntsIn12(&'static [Attribute]),
    IntsIn13(&'static [Attribute]),
}

/// Everything after `totalGlobalMem`, up to the reserved fields.
#[rustfmt::skip]
const LAYOUT: &[Fields] = &[
    Sizes(&[MaxSharedMemoryPerBlock]),
    Ints(&[MaxRegistersPerBlock, WarpSize]),
    Sizes(&[MaxPitch]),
    Ints(&[MaxThreadsPerBlock, MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ]),
    Ints(&[MaxGridDimX, MaxGridDimY, MaxGridDimZ]),
    IntsIn12(&[ClockRate]),
    Sizes(&[TotalConstantMemory]),
    Ints(&[ComputeCapabilityMajor, ComputeCapabilityMinor]),
    Sizes(&[TextureAlignment, TexturePitchAlignment]),
    IntsIn12(&[GpuOverlap]),
    Ints(&[MultiprocessorCount]),
    IntsIn12(&[KernelExecTimeout]),
    Ints(&[Integrated, CanMapHostMemory]),
    IntsIn12(&[ComputeMode]),
    Ints(&[MaximumTexture1dWidth, MaximumTexture1dMipmappedWidth]),
    IntsIn12(&[MaximumTexture1dLinearWidth]),
    Ints(&[
        MaximumTexture2dWidth, MaximumTexture2dHeight,
        MaximumTexture2dMipmappedWidth, MaximumTexture2dMipmappedHeight,
        MaximumTexture2dLinearWidth, MaximumTexture2dLinearHeight, MaximumTexture2dLinearPitch,
        MaximumTexture2dGatherWidth, MaximumTexture2dGatherHeight,
        MaximumTexture3dWidth, MaximumTexture3dHeight, MaximumTexture3dDepth,
        MaximumTexture3dWidthAlternate, MaximumTexture3dHeightAlternate,
        MaximumTexture3dDepthAlternate,
        MaximumTexturecubemapWidth,
        MaximumTexture1dLayeredWidth, MaximumTexture1dLayeredLayers,
        MaximumTexture2dLayeredWidth, MaximumTexture2dLayeredHeight, MaximumTexture2dLayeredLayers,
        MaximumTexturecubemapLayeredWidth, MaximumTexturecubemapLayeredLayers,
        MaximumSurface1dWidth,
        MaximumSurface2dWidth, MaximumSurface2dHeight,
        MaximumSurface3dWidth, MaximumSurface3dHeight, MaximumSurface3dDepth,
        MaximumSurface1dLayeredWidth, MaximumSurface1dLayeredLayers,
        MaximumSurface2dLayeredWidth, MaximumSurface2dLayeredHeight, MaximumSurface2dLayeredLayers,
        MaximumSurfacecubemapWidth,
        MaximumSurfacecubemapLayeredWidth, MaximumSurfacecubemapLayeredLayers,
    ]),
    Sizes(&[SurfaceAlignment]),
    Ints(&[ConcurrentKernels, EccEnabled, PciBusId, PciDeviceId, PciDomainId, TccDriver]),
    Ints(&[AsyncEngineCount, UnifiedAddressing]),
    IntsIn12(&[MemoryClockRate]),
    Ints(&[GlobalMemoryBusWidth, L2CacheSize, MaxPersistingL2CacheSize]),
    Ints(&[MaxThreadsPerMultiprocessor, StreamPrioritiesSupported]),
    Ints(&[GlobalL1CacheSupported, LocalL1CacheSupported]),
    Sizes(&[MaxSharedMemoryPerMultiprocessor]),
    Ints(&[MaxRegistersPerMultiprocessor, ManagedMemory, MultiGpuBoard, MultiGpuBoardGroupId]),
    Ints(&[HostNativeAtomicSupported]),
    IntsIn12(&[SingleToDoublePrecisionPerfRatio]),
    Ints(&[PageableMemoryAccess, ConcurrentManagedAccess, ComputePreemptionSupported]),
    Ints(&[CanUseHostPointerForRegisteredMem, CooperativeLaunch]),
    IntsIn12(&[CooperativeMultiDeviceLaunch]),
    Sizes(&[MaxSharedMemoryPerBlockOptin]),
    Ints(&[PageableMemoryAccessUsesHostPageTables, DirectManagedMemAccessFromHost]),
    Ints(&[MaxBlocksPerMultiprocessor, MaxAccessPolicyWindowSize]),
    Sizes(&[ReservedSharedMemoryPerBlock]),
    Ints(&[
        HostRegisterSupported, SparseCudaArraySupported, ReadOnlyHostRegisterSupported,
        TimelineSemaphoreInteropSupported, MemoryPoolsSupported,
        GpuDirectRdmaSupported, GpuDirectRdmaFlushWritesOptions, GpuDirectRdmaWritesOrdering,
        MempoolSupportedHandleTypes, DeferredMappingCudaArraySupported, IpcEventSupported,
        ClusterLaunch, UnifiedFunctionPointers,
    ]),
    IntsIn13(&[NumaConfig, NumaId, MpsEnabled, HostNumaId, GpuPciDeviceId, GpuPciSubsystemId]),
    IntsIn13(&[HostNumaMultinodeIpcSupported]),
];

fn encode(gpu: &Gpu, uuid: [u8; 16], release: Release) -> Vec<u8> {
    const NAME_BYTES: usize = 256;
    // A LUID and its node mask mean something only on Windows.
    const LUID_BYTES: usize = 16;
    let mut bytes: Vec<u8> = gpu.name.bytes().take(NAME_BYTES - 1).collect();
    bytes.resize(NAME_BYTES, 0);
    bytes.extend(uuid.into_iter().chain([0; LUID_BYTES]).chain(gpu.memory_bytes.to_le_bytes()));
    for fields in LAYOUT {
        match (fields, release) {
            (Ints(run), _)
            | (IntsIn12(run), Release::Cuda12)
            | (IntsIn13(run), Release::Cuda13) => {
                bytes.extend(run.iter().flat_map(|&field| gpu.attribute(field).to_le_bytes()));
            }
            (Sizes(run), _) => {
                bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
                bytes.extend(
                    run.iter().flat_map(|&field| u64::from(gpu.limit(field)).to_le_bytes()),
                );
            }
            _ => {}
        }
    }
    let reserved_ints = if release == Release::Cuda12 { 63 } else { 56 };
    bytes.resize(bytes.len() + reserved_ints * size_of::<i32>(), 0);
    bytes
}

#[entry(cudaGetDeviceProperties)]
fn properties(call: Call, out: Out<u8>, device: Ordinal) -> Result {
    let device = call.device_at(device)?;
    out.set_all(encode(device.gpu(), uuid_of(device), Release::Cuda13))
}

#[entry(cudaGetDeviceProperties_v2)]
fn properties_in_12(call: Call, out: Out<u8>, device: Ordinal) -> Result {
    let device = call.device_at(device)?;
    out.set_all(encode(device.gpu(), uuid_of(device), Release::Cuda12))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layouts_have_the_sizes_of_the_headers_and_part_at_the_clock_rate() {
        let [old, new] =
            [Release::Cuda12, Release::Cuda13].map(|at| encode(&Gpu::h100(), [0; _], at));
        assert_eq!((old.len(), new.len()), (1032, 1008));
        assert_eq!(old[..348], new[..348]);
        assert_eq!(old[348..352], 1_980_000i32.to_le_bytes());
    }
}
