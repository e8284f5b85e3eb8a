//! The functions of CUDA's device runtime, which warplift supplies in place of libcudadevrt.

macro_rules! runtime_calls {
    ($($name:ident($words:literal),)*) => {
        /// A function of the device runtime, by its name without `cuda`.
        ///
        /// Its arguments are those of the C declaration, with a structure as its 32-bit words.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum RuntimeCall {
            $(#[doc = concat!("`cuda", stringify!($name), "`.")] $name,)*
        }

        impl RuntimeCall {
    /// How much it writes at the address in its first argument, at the least.
    pub(crate) fn result_bytes(self) -> u32 {
        use RuntimeCall::*;
        match self {
            GetDevice
            | GetDeviceCount
            | RuntimeGetVersion
            | DeviceGetCacheConfig
            | DeviceGetSharedMemConfig
            | DeviceGetAttribute
            | OccupancyMaxActiveBlocksPerMultiprocessor
            | OccupancyMaxActiveBlocksPerMultiprocessorWithFlags => 4,
            DeviceGetLimit | StreamCreateWithFlags | EventCreateWithFlags | Malloc => 8,
            FuncGetAttributes => 40,
            _ => 0,
        }
    }

            fn from_stem(stem: &str) -> Option<RuntimeCall> {
                match stem {
                    $(stringify!($name) => Some(RuntimeCall::$name),)*
                    _ => None,
                }
            }

            pub(crate) fn arguments(self) -> usize {
                match self {
                    $(RuntimeCall::$name => $words,)*
                }
            }
        }
    };
}

runtime_calls! {
    DeviceGetAttribute(3),
    DeviceGetCacheConfig(1),
    DeviceGetLimit(2),
    DeviceGetSharedMemConfig(1),
    EventCreateWithFlags(2),
    EventDestroy(1),
    EventRecord(2),
    EventRecordWithFlags(3),
    Free(1),
    FuncGetAttributes(2),
    GetDevice(1),
    GetDeviceCount(1),
    GetErrorName(1),
    GetErrorString(1),
    GetLastError(0),
    GetParameterBuffer(2),
    GetParameterBufferV2(8),
    GraphSetConditional(2),
    LaunchDevice(10),
    LaunchDeviceV2(2),
    Malloc(2),
    Memcpy2DAsync(8),
    Memcpy3DAsync(2),
    MemcpyAsync(5),
    Memset2DAsync(6),
    Memset3DAsync(16),
    MemsetAsync(4),
    OccupancyMaxActiveBlocksPerMultiprocessor(4),
    OccupancyMaxActiveBlocksPerMultiprocessorWithFlags(5),
    PeekAtLastError(0),
    RuntimeGetVersion(1),
    StreamCreateWithFlags(2),
    StreamDestroy(1),
    StreamWaitEvent(3),
}

impl RuntimeCall {
    /// Takes the names that nvcc writes, and the plain ones of older and hand-written PTX.
    ///
    /// A thread's own default stream (`_ptsz`) is served by its block's, which only orders more.
    pub(crate) fn named(name: &str) -> Option<RuntimeCall> {
        let stem = name.strip_prefix("__cudaCDP2").or_else(|| name.strip_prefix("cuda"))?;
        RuntimeCall::from_stem(stem.strip_suffix("_ptsz").unwrap_or(stem))
    }
}
