//! A GPU for the runtime and driver APIs to share: memory, modules, streams and launches.
//!
//! The [`Device`]s share a memory arena and the worker threads. A [`Context`] owns allocations and
//! loaded modules, and is what a kernel fault spoils. A [`Stream`] orders [`Work`].

mod checking;
mod code;
mod context;
mod device;
mod error;
mod event;
mod exec;
mod graph;
mod id;
mod launch;
mod library_call;
mod memory;
mod params;
mod runtime;
mod saved;
mod scheduler;
mod selection;
mod shared_event;
mod shared_file;
mod stream;
mod textures;
mod timeline;
mod transfer;
mod work;

pub use checking::{checker, start_checking};
pub use code::{Code, Function, Library, LibraryKernel, Linker, Module, Scope, Setting};
pub use context::{Context, Limit};
pub use device::{Console, Device, DeviceId};
pub use error::{CodeError, Error, PeerError, Result};
pub use event::{Event, Timing};
pub use exec::{FaultKind, KernelFault};
pub use graph::{
    CaptureError, CaptureInfo, CaptureMode, Condition, Conditional, Control, Edge, EdgeLabel,
    Executable, Graph, Keepsake, Mismatch, Node, Relaunch,
};
pub use id::Id;
pub use launch::{KernelLaunch, Shape, block_threads};
pub use library_call::LibraryCall;
pub use memory::{
    Allocation, ExportedMemory, GraphMemory, GraphUsage, Holder, MAPPING_GRANULE_BYTES, Mapping,
    Memory, MemoryKind, PhysicalMemory, Pool, PoolName, PoolUsage, Rights, Traits,
};
pub use saved::{Recorder, Stage, recorder};
pub use scheduler::leave_signals_to_the_program;
pub use shared_file::SharedFile;
pub use stream::{Ordering, Stream};
pub use textures::Textures;
pub use timeline::{Timeline, Voice};
pub use transfer::{Extent, Fill, Pitched, Side, Transfer};
pub use warplift_lower::{MemoryMap, Tier};
pub use work::{Comparison, HostFunction, Word, Work};
