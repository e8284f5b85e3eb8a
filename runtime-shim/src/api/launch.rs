//! Launching kernels.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;
use warplift_device::{Function, KernelLaunch, Shape, Work};

use super::event::{EventHandle, event};
use super::function::FunctionHandle;
use super::prelude::*;
use super::stream::StreamHandle;
use crate::error::Volume;

/// `dim3`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Dim3(pub [u32; 3]);

/// The two ways to pass a kernel's arguments, of which one is null.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Arguments {
    /// A pointer to each.
    pub list: In<In<u8>>,
    /// Keys and values that describe one packed buffer.
    pub extra: In<In<u8>>,
}

impl Arguments {
    fn listed(list: In<In<u8>>) -> Arguments {
        Arguments { list, extra: In::NULL }
    }

    /// Copies them into a parameter buffer.
    fn pack(self, function: &Function) -> Result<Vec<u8>> {
        let kernel = function.declaration();
        let mut params = vec![0; kernel.param_bytes() as usize];
        if self.extra.is_null() {
            for (range, value) in kernel.param_ranges().zip(self.list.array(kernel.params.len())?) {
                let place = &mut params[range.start as usize..range.end as usize];
                place.copy_from_slice(value.array(place.len())?);
            }
            return Ok(params);
        }
        ensure(self.list.is_null(), "the arguments are given both as a list and as a buffer")?;
        fit(function, self.buffer()?)
    }

    fn buffer<'call>(self) -> Result<&'call [u8]> {
        const END: u64 = 0;
        const BUFFER: u64 = 1;
        const BUFFER_BYTES: u64 = 2;
        let (mut buffer, mut bytes) = (In::NULL, 0);
        let mut words = self.extra.values();
        let mut next = || words.next().expect("the values never end");
        loop {
            match next()?.address().0 {
                END => return buffer.array(bytes),
                BUFFER => buffer = next()?,
                BUFFER_BYTES => bytes = next()?.cast().get()?,
                _ => return Err(invalid("there is no such key for a launch")),
            }
        }
    }
}

/// Checks the size of a buffer that the program packed itself.
pub(super) fn fit(function: &Function, buffer: &[u8]) -> Result<Vec<u8>> {
    if buffer.len() as u64 > function.declaration().param_bytes() {
        let reason = "the buffer is longer than the kernel's parameters";
        return Err(Error::new(Status::LAUNCH_OUT_OF_RESOURCES, reason));
    }
    Ok(buffer.to_vec())
}

pub(super) fn kernel_work(
    call: Call,
    function: FunctionHandle,
    shape: Shape,
    arguments: Arguments,
) -> Result<Work> {
    let function = call.function(function)?;
    let params = arguments.pack(&function)?;
    Ok(Work::Kernel(KernelLaunch::new(call.gpu()?, function, shape, params)?))
}

#[entry(cudaLaunchKernel, __cudaLaunchKernel, ptsz)]
fn launch(
    call: Call,
    function: FunctionHandle,
    grid: Dim3,
    block: Dim3,
    list: In<In<u8>>,
    shared_bytes: u64,
    stream: StreamHandle,
) -> Result {
    let shape = Shape::new(grid.0, block.0, shared_bytes);
    call.submit(stream, kernel_work(call, function, shape, Arguments::listed(list))?)
}

#[entry(cudaLaunchCooperativeKernel, ptsz)]
fn launch_cooperative(
    call: Call,
    function: FunctionHandle,
    grid: Dim3,
    block: Dim3,
    list: In<In<u8>>,
    shared_bytes: u64,
    stream: StreamHandle,
) -> Result {
    let shape = Shape { is_cooperative: true, ..Shape::new(grid.0, block.0, shared_bytes) };
    call.submit(stream, kernel_work(call, function, shape, Arguments::listed(list))?)
}

#[entry(cuLaunchKernel, ptsz)]
fn driver_launch(
    call: Call,
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    list: In<In<u8>>,
    extra: In<In<u8>>,
) -> Result {
    let shape =
        Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into());
    call.submit(stream, kernel_work(call, function, shape, Arguments { list, extra })?)
}

#[entry(cuLaunchCooperativeKernel, ptsz)]
fn driver_launch_cooperative(
    call: Call,
    function: FunctionHandle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamHandle,
    list: In<In<u8>>,
) -> Result {
    let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([block_x, block_y, block_z]));
    launch_cooperative(call, function, grid, block, list, shared_bytes.into(), stream)
}

/// The numbers of the attributes of launches and streams.
pub(super) mod attribute {
    pub const IGNORE: u32 = 0;
    pub const ACCESS_POLICY_WINDOW: u32 = 1;
    pub const COOPERATIVE: u32 = 2;
    pub const SYNCHRONIZATION_POLICY: u32 = 3;
    pub const CLUSTER_SIZE: u32 = 4;
    pub const CLUSTER_POLICY: u32 = 5;
    pub const MAY_START_EARLY: u32 = 6;
    pub const PROGRAMMATIC_EVENT: u32 = 7;
    pub const PRIORITY: u32 = 8;
    pub const MEMORY_DOMAIN_MAP: u32 = 9;
    pub const MEMORY_DOMAIN: u32 = 10;
    pub const PREFERRED_CLUSTER_SIZE: u32 = 11;
    pub const LAUNCH_COMPLETION_EVENT: u32 = 12;
    pub const DEVICE_UPDATABLE: u32 = 13;
    pub const SHARED_CARVEOUT: u32 = 14;
    pub const NVLINK_SCHEDULING: u32 = 16;
}

/// The union of the attributes' values.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct AttributeValue {
    pub words: [u32; 16],
}

impl AttributeValue {
    pub fn of(first: u32) -> AttributeValue {
        let mut words = [0; 16];
        words[0] = first;
        AttributeValue { words }
    }

    /// Applies it if the attribute is part of a launch's shape, and says whether it is.
    pub fn reshape(self, which: u32, shape: &mut Shape) -> bool {
        let [x, y, z, ..] = self.words;
        match which {
            attribute::COOPERATIVE => shape.is_cooperative = x != 0,
            attribute::CLUSTER_SIZE => shape.cluster = Some([x, y, z]).filter(|&it| it != [0; 3]),
            _ => return false,
        }
        true
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    value: AttributeValue,
}

/// `cudaLaunchConfig_t` and `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Config {
    grid: Dim3,
    block: Dim3,
    /// The driver's field has 32 bits, and padding after them.
    shared_bytes: u64,
    stream: StreamHandle,
    attributes: In<Attribute>,
    attribute_count: u32,
}

/// What a [`Config`] asks for.
pub(super) struct Request {
    pub shape: Shape,
    /// Events that may be recorded while the kernel runs, and must be by its end.
    events: Vec<EventHandle>,
}

impl Config {
    pub fn read(self, call: Call) -> Result<Request> {
        use attribute::*;
        let shared_bytes = match call.api {
            Api::Runtime => self.shared_bytes,
            Api::Driver => (self.shared_bytes as u32).into(),
        };
        let mut shape = Shape::new(self.grid.0, self.block.0, shared_bytes);
        let mut events = Vec::new();
        for Attribute { id, value } in self.attributes.array(self.attribute_count as usize)? {
            let [x, y, ..] = value.words;
            match *id {
                _ if value.reshape(*id, &mut shape) => {}
                PROGRAMMATIC_EVENT | LAUNCH_COMPLETION_EVENT => {
                    events.push(Handle::from_bits(u64::from(y) << 32 | u64::from(x)));
                }
                DEVICE_UPDATABLE if x != 0 => {
                    Err(unsupported("kernel nodes that the device updates").at(Volume::Failure))?;
                }
                // These permit or suggest something, and a GPU need not act on them either.
                IGNORE
                | ACCESS_POLICY_WINDOW
                | SYNCHRONIZATION_POLICY
                | CLUSTER_POLICY
                | MAY_START_EARLY
                | PRIORITY
                | MEMORY_DOMAIN_MAP
                | MEMORY_DOMAIN
                | PREFERRED_CLUSTER_SIZE
                | DEVICE_UPDATABLE
                | SHARED_CARVEOUT
                | NVLINK_SCHEDULING => {}
                _ => Err(invalid("there is no such launch attribute"))?,
            }
        }
        Ok(Request { shape, events })
    }
}

#[entry(cudaLaunchKernelExC, ptsz)]
fn launch_configured(
    call: Call,
    config: In<Config>,
    function: FunctionHandle,
    list: In<In<u8>>,
) -> Result {
    driver_launch_configured(call, config, function, list, In::NULL)
}

#[entry(cuLaunchKernelEx, ptsz)]
fn driver_launch_configured(
    call: Call,
    config: In<Config>,
    function: FunctionHandle,
    list: In<In<u8>>,
    extra: In<In<u8>>,
) -> Result {
    let config = config.get()?;
    let Request { shape, events } = config.read(call)?;
    let mut works = vec![kernel_work(call, function, shape, Arguments { list, extra })?];
    for handle in events {
        works.push(Work::Record(event(call, handle)?));
    }
    call.submit(config.stream, works)
}

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy)]
pub(super) struct Chevrons {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u64,
    pub stream: StreamHandle,
}

thread_local! {
    /// A stack, since a launch's arguments may launch. It has no destructor, so that it still works
    /// in a program's exit handlers.
    static CHEVRONS: ManuallyDrop<RefCell<SmallVec<[Chevrons; 4]>>> = Default::default();
}

pub(super) fn pop_chevrons() -> Result<Chevrons> {
    let missing = Error::new(Status::MISSING_CONFIGURATION, "the launch was not configured");
    CHEVRONS.with(|stack| stack.borrow_mut().pop()).ok_or(missing)
}

#[entry(__cudaPushCallConfiguration, cudaConfigureCall)]
fn push_configuration(
    _: Call,
    grid: Dim3,
    block: Dim3,
    shared_bytes: u64,
    stream: StreamHandle,
) -> Result {
    CHEVRONS.with(|stack| stack.borrow_mut().push(Chevrons { grid, block, shared_bytes, stream }));
    Ok(())
}

#[entry(__cudaPopCallConfiguration)]
fn pop_configuration(
    _: Call,
    grid: Out<Dim3>,
    block: Out<Dim3>,
    shared_bytes: Out<u64>,
    stream: Out<StreamHandle>,
) -> Result {
    let chevrons = pop_chevrons()?;
    grid.set(chevrons.grid)?;
    block.set(chevrons.block)?;
    shared_bytes.set(chevrons.shared_bytes)?;
    stream.set(chevrons.stream)
}
