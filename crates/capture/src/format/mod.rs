//! What is saved of a launch. The names of these fields are those of the files.

mod textures;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use warplift_ir::Space;

pub use self::textures::TextureObject;
use crate::{BadCapture, Digest, Pages};

/// The most memory that one launch may have, which is the most that one device can.
const MAX_MEMORY_BYTES: u64 = 256 << 30;

/// The most PTX that its module may have.
const MAX_PTX_BYTES: u64 = 1 << 30;

/// Where a process's addresses end.
const ADDRESS_LIMIT: u64 = 1 << 47;

/// How the process ran that made some launches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// The release of warplift.
    pub warplift: String,
    /// The name of a built-in GPU.
    pub gpu: String,
    /// The `KEY=VALUE` changes to it.
    pub settings: Vec<String>,
    /// How many devices there were.
    pub devices: u8,
    /// Whether blocks ran in order on one thread, so that a replay can repeat every bit.
    pub is_sequential: bool,
}

/// One launch, with all that it could see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// Its place among all the launches of its process, from 0.
    pub number: u64,
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// The device's ordinal.
    pub device: u8,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Blocks of a cluster in each dimension.
    pub cluster: Option<[u32; 3]>,
    /// Shared memory of a block beyond what the kernel declares.
    pub dynamic_shared_bytes: u32,
    /// The percentage of L1 that the kernel prefers as shared memory, or -1.
    pub shared_carveout: i32,
    /// Whether all blocks must be resident at once.
    pub is_cooperative: bool,
    /// The parameters, for people to read.
    pub parameters: Vec<Parameter>,
    /// The parameters, as the kernel gets them.
    pub parameter_bytes: Vec<u8>,
    /// The code.
    pub module: Module,
    /// The limits of its context.
    pub limits: Limits,
    /// All the memory that its device could reach, by address.
    pub buffers: Vec<Buffer>,
    /// The state of device `malloc`, once any kernel has called it.
    pub heap: Option<Heap>,
    /// The texture and surface objects of its context.
    pub textures: Vec<TextureObject>,
    /// How it ended.
    pub ending: Ending,
    /// What kind of fault it had, if it had one and that was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault_kind: Option<String>,
    /// Reasons why a replay may not give the same result.
    pub caveats: Vec<String>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// Where it starts among the parameters' bytes.
    pub offset: u64,
    /// Its type in the PTX, and its value.
    pub value: String,
}

/// A module, as it was loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// What messages call it.
    pub name: String,
    /// One piece of PTX, or those that were linked.
    pub units: Vec<Unit>,
    /// For each variable: the address of a `.global`, the offset of a `.const`, or else zero.
    pub variables: Vec<u64>,
    /// Where the `.const` variables lie.
    pub constants: Range<u64>,
    /// The registers that ptxas gave each thread, by the kernel's name.
    pub registers: BTreeMap<String, u32>,
    /// The architecture that those counts hold for.
    pub architecture: u32,
}

/// One piece of PTX.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// What messages call it.
    pub name: String,
    /// The length of its text.
    pub bytes: u64,
    /// Its text.
    pub text: Digest,
}

/// What `cudaDeviceSetLimit` sets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The stack of each thread.
    pub stack_bytes: u64,
    /// The heap of device `malloc`.
    pub heap_bytes: u64,
    /// How many launches from kernels may be outstanding.
    pub pending_launches: u64,
}

/// One allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    /// Where it starts.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// What it is.
    pub kind: BufferKind,
    /// The name of a variable in the kernel's own module.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What it held at the start.
    pub before: Digest,
    /// What it held at the end, if that was something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Digest>,
}

/// What a [`Buffer`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BufferKind {
    /// Memory of the device.
    Device,
    /// Memory of the host that is pinned or registered.
    Pinned,
    /// Managed memory.
    Managed,
    /// A module's variable, or all of its constants.
    Variable,
    /// The heap of device `malloc`.
    Heap,
}

/// The heap of device `malloc`, at the start of a launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heap {
    /// Its addresses, which are those of a [`Buffer`].
    pub room: Range<u64>,
    /// The blocks that are in use, by address.
    pub blocks: Vec<Range<u64>>,
}

/// How a launch ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// All its threads exited.
    Finished,
    /// It faulted, with this message. Its memory is then saved only as it was before.
    Fault(String),
}

impl Module {
    /// The text of each unit.
    pub fn texts(&self, pages: &Pages) -> Result<Vec<Vec<u8>>, BadCapture> {
        self.units.iter().map(|unit| pages.get(unit.text, unit.bytes)).collect()
    }

    /// The name and the addresses of each `.global` and `.const` variable that it `declared`.
    pub fn places<'a>(
        &'a self,
        declared: &'a warplift_ir::Module,
    ) -> impl Iterator<Item = (&'a str, Range<u64>)> {
        declared.globals.iter().zip(&self.variables).filter_map(|(global, &address)| {
            let start = match global.variable.space {
                Space::Global => address,
                Space::Const => self.constants.start.saturating_add(address),
                _ => return None,
            };
            Some((&*global.variable.name, start..start.saturating_add(global.variable.size)))
        })
    }
}

impl Buffer {
    /// Its addresses.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes)
    }
}

impl Launch {
    /// The pages of some size that its buffers touch, as runs with gaps between them.
    pub fn runs_of_pages(&self, page_bytes: u64) -> Vec<Range<u64>> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        for Range { start, end } in self.buffers.iter().map(Buffer::range) {
            let (start, end) = (start / page_bytes * page_bytes, end.next_multiple_of(page_bytes));
            match runs.last_mut().filter(|last| last.end >= start) {
                Some(last) => last.end = end,
                None => runs.push(start..end),
            }
        }
        runs
    }

    /// Whether all of `range` is in one of its buffers.
    pub fn holds(&self, range: &Range<u64>) -> bool {
        let later = self.buffers.partition_point(|buffer| buffer.address <= range.start);
        let buffer = self.buffers[..later].last();
        buffer.is_some_and(|it| range.start <= range.end && range.end <= it.range().end)
    }

    /// Fails unless all that its module has `declared` lies in its buffers. Generated code does
    /// not check the address of a constant.
    pub fn check_variables(&self, declared: &warplift_ir::Module) -> Result<(), &'static str> {
        let Module { variables, constants, .. } = &self.module;
        let bank_bytes = constants.end.checked_sub(constants.start);
        let fits_bank = |(global, &offset): (&warplift_ir::Global, &u64)| {
            let end = offset.saturating_add(global.variable.size);
            global.variable.space != Space::Const || bank_bytes.is_some_and(|bytes| end <= bytes)
        };
        let is_saved = |range: &Range<u64>| range.start == range.end || self.holds(range);
        let is_sound = variables.len() == declared.globals.len()
            && is_saved(constants)
            && declared.globals.iter().zip(variables).all(fits_bank)
            && self.module.places(declared).all(|(_, range)| is_saved(&range));
        is_sound.then_some(()).ok_or("its module's variables are not in its memory")
    }

    /// Says what a replay could not rely on.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let ensure = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        ensure(are_apart(self.buffers.iter().map(Buffer::range)), "its buffers overlap")?;
        let memory: u64 = self.buffers.iter().map(|buffer| buffer.bytes).sum();
        ensure(memory <= MAX_MEMORY_BYTES, "it has more than 256 GiB of memory")?;
        let ptx = self.module.units.iter().map(|unit| unit.bytes).fold(0, u64::saturating_add);
        ensure(ptx <= MAX_PTX_BYTES, "it has more than 1 GiB of PTX")?;
        ensure(self.textures.iter().all(TextureObject::is_sound), "a texture is impossible")?;
        let Some(Heap { room, blocks }) = &self.heap else { return Ok(()) };
        let is_inside = |block: &Range<u64>| room.start <= block.start && block.end <= room.end;
        let is_sound =
            self.holds(room) && are_apart(blocks.iter().cloned()) && blocks.iter().all(is_inside);
        ensure(is_sound, "its heap is impossible")
    }
}

/// Whether they are in order, and each has bytes of its own that a process could address.
fn are_apart(mut ranges: impl Iterator<Item = Range<u64>>) -> bool {
    let follow =
        |end, next: Range<u64>| (end <= next.start && !next.is_empty()).then_some(next.end);
    ranges.try_fold(1, follow).is_some_and(|end| end <= ADDRESS_LIMIT)
}
