//! The meaning of each function of the device runtime. Its refusals are those of an H100.

use std::sync::Arc;

use warplift_gpu::Gpu;
use warplift_lower::{FaultKind, MemoryMap, RuntimeCall, Thread};

use super::boxes::{BoxWork, Contents};
use super::caller::{Objects, ParameterBuffer};
use super::family::{Family, MAX_WAITING, Request};
use super::{BAD_POINTER, Failure, Reply, Status, require};
use crate::{Error, Extent, Function, KernelFault, KernelLaunch, Limit, Pitched, Shape};

/// What CUDA 13's device runtime says that its version is.
const RUNTIME_VERSION: u32 = 6000;

const NO_CACHE_PREFERENCE: u32 = 0;
const FOUR_BYTE_BANKS: u32 = 1;
const NON_BLOCKING_STREAM: u64 = 1;
const UNTIMED_EVENT: u64 = 2;
const DEVICE_TO_DEVICE: u64 = 3;
const INFERRED_DIRECTION: u64 = 4;

/// The largest parameter buffer of any kernel.
const MAX_PARAM_BYTES: u64 = 32 << 10;

/// One thread's call.
pub(super) struct Invocation<'a> {
    pub family: &'a Arc<Family>,
    pub objects: &'a mut Objects,
    pub thread: Thread,
}

impl Invocation<'_> {
    /// Gives the function's result. There are as many `args` as it takes.
    pub fn answer(&mut self, call: RuntimeCall, args: &[u64]) -> Reply<u64> {
        use RuntimeCall::*;
        let (errors, machine) = (&mut self.objects.last_errors, &self.family.context.machine);
        let device = self.family.context.device();
        match call {
            GetLastError => return Ok(errors.remove(&self.thread).map_or(0, |it| it as u64)),
            PeekAtLastError => return Ok(errors.get(&self.thread).map_or(0, |&it| it as u64)),
            GetErrorName | GetErrorString => {
                let texts = (self.family.context.device().console.word_status)(args[0] as i32);
                let text = texts[usize::from(call == GetErrorString)];
                return Ok(machine.intern(text).ok_or(Status::OutOfMemory)?);
            }
            GetParameterBuffer => return self.parameter_buffer(args[1], None),
            GetParameterBufferV2 => {
                let function = self.function(args[0])?;
                let bytes = function.declaration().param_bytes();
                return self.parameter_buffer(bytes, Some((function, shape(&args[1..]))));
            }
            DeviceGetLimit => return self.limit(args[0], args[1]),
            LaunchDevice => {
                let _buffer = self.objects.buffers.remove(&args[1]);
                self.launch(self.function(args[0])?, shape(&args[2..]), args[1], args[9])
            }
            LaunchDeviceV2 => {
                let buffer = self.objects.buffers.remove(&args[0]).ok_or(Status::InvalidValue)?;
                let (function, shape) = buffer.launch.ok_or(Status::InvalidValue)?;
                self.launch(function, shape, buffer.memory.address(), args[1])
            }

            StreamCreateWithFlags => {
                require(args[1] & !NON_BLOCKING_STREAM == 0, Status::InvalidValue)?;
                let stream = self.objects.create_stream();
                self.put(args[0], &stream.to_le_bytes())
            }
            EventCreateWithFlags => {
                require(args[1] & UNTIMED_EVENT != 0, Status::InvalidValue)?;
                let event = self.objects.create_event();
                self.put(args[0], &event.to_le_bytes())
            }
            StreamDestroy => self.objects.destroy_stream(args[0]),
            EventDestroy => self.objects.destroy_event(args[0]),
            EventRecord | EventRecordWithFlags => self.record(args[0], args[1]),
            StreamWaitEvent => self.wait(args[0], args[1]),

            Malloc => {
                require(args[1] != 0, Status::InvalidValue)?;
                let address = machine.malloc(args[1], 1);
                self.put(args[0], &address.unwrap_or(0).to_le_bytes())?;
                require(address.is_some(), Status::OutOfMemory)
            }
            Free => require(machine.free(args[0]).is_ok(), Status::InvalidValue),
            MemcpyAsync => {
                let [to, from] = [args[0], args[1]].map(Pitched::row);
                self.copy(to, from, Extent::row(args[2]), args[3], args[4])
            }
            Memcpy2DAsync => {
                let [to, from] = [0, 2].map(|at| Pitched::plane(args[at], args[at + 1]));
                self.copy(to, from, Extent::plane(args[4], args[5]), args[6], args[7])
            }
            Memcpy3DAsync => self.copy_box(args[0], args[1]),
            MemsetAsync => self.fill(Pitched::row(args[0]), args[1], Extent::row(args[2]), args[3]),
            Memset2DAsync => {
                let to = Pitched::plane(args[0], args[1]);
                self.fill(to, args[2], Extent::plane(args[3], args[4]), args[5])
            }
            Memset3DAsync => {
                let long = |at: usize| args[at] | args[at + 1] << 32;
                let to = Pitched { address: long(0), pitch: long(2), rows: long(6) };
                let extent = Extent { width: long(9), height: long(11), depth: long(13) };
                self.fill(to, args[8], extent, args[15])
            }

            GraphSetConditional => self.put_int(args[0], args[1] as u32),

            GetDevice => self.put_int(args[0], device.id().index() as u32),
            GetDeviceCount => self.put_int(args[0], device.memory().devices() as u32),
            RuntimeGetVersion => self.put_int(args[0], RUNTIME_VERSION),
            DeviceGetCacheConfig => self.put_int(args[0], NO_CACHE_PREFERENCE),
            DeviceGetSharedMemConfig => self.put_int(args[0], FOUR_BYTE_BANKS),
            DeviceGetAttribute => {
                require(args[2] < device.memory().devices() as u64, Status::InvalidDevice)?;
                let value = self.gpu().numbered_attribute(args[1] as i32);
                self.put_int(args[0], value.ok_or(Status::InvalidValue)?.cast_unsigned())
            }
            FuncGetAttributes => self.describe(args[0], &*self.function(args[1])?),
            OccupancyMaxActiveBlocksPerMultiprocessor
            | OccupancyMaxActiveBlocksPerMultiprocessorWithFlags => {
                let function = self.function(args[1])?;
                let blocks =
                    function.blocks_per_multiprocessor(self.gpu(), args[2] as u32, args[3]);
                self.put_int(args[0], blocks.or(Err(Status::InvalidValue))?)
            }
        }
        .map(|()| 0)
    }

    fn gpu(&self) -> &Gpu {
        self.family.context.device().gpu()
    }

    fn map(&self) -> &MemoryMap {
        self.family.context.device().memory().map()
    }

    fn put(&self, address: u64, bytes: &[u8]) -> Reply {
        self.map().write(address, bytes).ok_or(BAD_POINTER)
    }

    fn put_int(&self, address: u64, value: u32) -> Reply {
        self.put(address, &value.to_le_bytes())
    }

    /// The kernel at a pointer. One that warplift cannot run must not pass for a mere error code.
    fn function(&self, address: u64) -> Reply<Arc<Function>> {
        let function = self.family.module.function_at(address).ok_or(Status::InvalidFunction)?;
        function.kernel().map_err(|error| self.give_up(&error))?;
        Ok(function)
    }

    fn give_up(&self, error: &Error) -> Failure {
        let message = format!("a kernel cannot launch another: {error}");
        self.family.fail(KernelFault { kind: FaultKind::Unsupported, message });
        Failure::Fault(FaultKind::Cancelled)
    }

    fn parameter_buffer(
        &mut self,
        bytes: u64,
        launch: Option<(Arc<Function>, Shape)>,
    ) -> Reply<u64> {
        require(bytes <= MAX_PARAM_BYTES, Status::InvalidValue)?;
        require((self.objects.buffers.len() as u64) < MAX_WAITING, Status::TooManyPendingLaunches)?;
        let memory = self.family.context.device().memory().allocate_scratch(bytes);
        let memory = memory.ok_or(Status::OutOfMemory)?;
        let address = memory.address();
        self.objects.buffers.insert(address, ParameterBuffer { memory, launch });
        Ok(address)
    }

    fn launch(&mut self, function: Arc<Function>, shape: Shape, buffer: u64, stream: u64) -> Reply {
        let mut params = vec![0; function.declaration().param_bytes() as usize];
        if !params.is_empty() {
            self.map().read(buffer, &mut params).ok_or(BAD_POINTER)?;
        }
        let launch = KernelLaunch::new(self.gpu(), function, shape, params)
            .and_then(|launch| launch.into_launch(&self.family.context))
            .map_err(|error| match error {
                Error::Unsupported(_) | Error::Code(_) => self.give_up(&error),
                _ => Status::InvalidConfiguration.into(),
            })?;
        self.submit(stream, Request::Launch(launch))
    }

    fn copy(
        &mut self,
        to: Pitched,
        from: Pitched,
        extent: Extent,
        kind: u64,
        stream: u64,
    ) -> Reply {
        require(
            matches!(kind, DEVICE_TO_DEVICE | INFERRED_DIRECTION),
            Status::InvalidCopyDirection,
        )?;
        self.submit(stream, Request::Box(BoxWork::new(to, Contents::Copy(from), extent)?))
    }

    fn fill(&mut self, to: Pitched, value: u64, extent: Extent, stream: u64) -> Reply {
        self.submit(stream, Request::Box(BoxWork::new(to, Contents::Byte(value as u8), extent)?))
    }

    /// Takes a `cudaMemcpy3DParms`: for each side an array, a position and a pitched pointer.
    fn copy_box(&mut self, address: u64, stream: u64) -> Reply {
        let mut fields = [[0; 8]; 20];
        self.map().read(address, fields.as_flattened_mut()).ok_or(BAD_POINTER)?;
        let [sides @ .., width, height, depth, kind] = fields.map(u64::from_le_bytes);
        let side = |&[array, x, y, z, address, pitch, _, rows]: &[u64; 8]| {
            let start = Pitched { address, pitch, rows }.offset([x, y, z]).ok();
            start.filter(|_| array == 0).ok_or(Status::InvalidValue)
        };
        let (sides, _) = sides.as_chunks();
        let (from, to) = (side(&sides[0])?, side(&sides[1])?);
        self.copy(to, from, Extent { width, height, depth }, (kind as u32).into(), stream)
    }

    /// Unlike the others, this call does not leave its status as the thread's last error.
    fn limit(&self, out: u64, number: u64) -> Reply<u64> {
        let limit = match number {
            0 => Limit::Stack,
            1 => Limit::PrintfBuffer,
            2 => Limit::Heap,
            3 => return self.put(out, &[0xff; 8]).and(Ok(Status::UnsupportedLimit as u64)),
            4 => Limit::PendingLaunches,
            5 => Limit::L2FetchGranularity,
            6 => Limit::PersistingL2,
            _ => return Ok(Status::InvalidValue as u64),
        };
        self.put(out, &self.family.context.limit(limit).to_le_bytes()).and(Ok(0))
    }

    /// Fills in the fields of a `cudaFuncAttributes` up to `binaryVersion`.
    fn describe(&self, out: u64, function: &Function) -> Reply {
        let (gpu, kernel) = (self.gpu(), function.kernel().map_err(|error| self.give_up(&error))?);
        let sizes = [
            kernel.static_shared_bytes().into(),
            function.constant_bytes(),
            kernel.local_bytes().into(),
        ];
        let numbers = [
            function.max_threads(gpu),
            function.registers(),
            function.target_architecture(),
            gpu.architecture(),
        ];
        let (sizes, numbers) = (sizes.map(u64::to_le_bytes), numbers.map(u32::to_le_bytes));
        self.put(out, &[sizes.as_flattened(), numbers.as_flattened()].concat())
    }
}

/// Reads two `dim3`s and a size of shared memory.
fn shape(args: &[u64]) -> Shape {
    let sides = |first: usize| [0, 1, 2].map(|axis| args[first + axis] as u32);
    Shape::new(sides(0), sides(3), args[6])
}
