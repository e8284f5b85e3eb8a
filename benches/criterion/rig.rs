//! A device with one worker thread, and a buffer for kernels to use.

use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use cpu_time::ProcessTime;
use criterion::Bencher;
use warplift_device::{
    Code, Console, Context, Device, KernelLaunch, Library, MemoryKind, Shape, Stream, Tier, Work,
};
use warplift_gpu::Gpu;

const BUFFER_BYTES: u64 = 4 << 20;

pub struct Rig {
    context: Arc<Context>,
    stream: Stream,
    buffer: u64,
}

impl Rig {
    pub fn new() -> Rig {
        let console = Console {
            fault: |fault| eprintln!("{}", fault.message),
            print: |_| (),
            word_status: |_| [c""; 2],
        };
        let (gpu, threads) = (Gpu::h100(), NonZeroUsize::MIN);
        let devices = Device::start_all(&[gpu], threads, Tier::Converged, None, console, None)
            .expect("a device starts");
        let context = Context::new(&devices[0]);
        let buffer = context.allocate(BUFFER_BYTES, MemoryKind::Device).expect("the buffer fits");
        Rig { stream: Stream::legacy(context.clone()), context, buffer }
    }

    /// A launch of a kernel that has the buffer's address in the parameter `buffer`.
    pub fn prepare(&self, body: &str, blocks: u32, threads: u32) -> KernelLaunch {
        let ptx = format!(
            ".version 8.0 .target sm_90 .address_size 64 .visible .entry k(.param .u64 buffer) {{ {body} }}"
        );
        self.load(&ptx, c"k", Shape::new([blocks, 1, 1], [threads, 1, 1], 0))
    }

    /// A launch of a module's kernel, whose one parameter is the buffer's address.
    pub fn load(&self, ptx: &str, kernel: &CStr, shape: Shape) -> KernelLaunch {
        let gpu = self.context.device().gpu();
        let code = Code::read(gpu, "benchmark", ptx.as_bytes()).expect("the PTX is valid");
        let function =
            self.context.module(&Library::new(code)).and_then(|module| module.function(kernel));
        let params = self.buffer.to_le_bytes().into();
        KernelLaunch::new(gpu, function.expect("it has the kernel"), shape, params)
            .expect("it fits")
    }

    /// Queues a launch some times, and waits for them all.
    pub fn run(&self, launch: &KernelLaunch, times: u64) {
        let queued = (0..times).try_for_each(|_| self.stream.submit(Work::Kernel(launch.clone())));
        queued.and_then(|()| self.stream.synchronize()).expect("the kernel runs");
    }
}

/// A benchmark that counts the processor time of all threads, and not the time that passes.
pub fn by_cpu_time(work: impl Fn()) -> impl FnMut(&mut Bencher<'_>) {
    move |bencher| {
        bencher.iter_custom(|times| {
            let start = ProcessTime::now();
            (0..times).for_each(|_| work());
            start.elapsed()
        });
    }
}
