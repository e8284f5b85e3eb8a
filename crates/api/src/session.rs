//! A device that one user has to itself.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::{slice, thread};

use parking_lot::Mutex;
use warplift_device::{Console, Context, Device, Result, Stream, Tier, Work};
use warplift_gpu::Gpu;

/// A device's address space is never given back, so the next session takes it over.
static IDLE: Mutex<Vec<Arc<Device>>> = Mutex::new(Vec::new());

const CONSOLE: Console = Console {
    // The launch returns it.
    fault: |_| (),
    // Unlike a write to the stream, this is captured by the test harness.
    print: |text| print!("{}", String::from_utf8_lossy(text)),
    word_status: |_| [c"(warplift's Rust API has no names for errors)"; 2],
};

pub(crate) struct Session {
    pub context: Arc<Context>,
}

impl Session {
    pub fn start(gpu: &Gpu) -> Result<Session> {
        let is_alike = |idle: &mut Arc<Device>| idle.gpu().name == gpu.name;
        let idle = IDLE.lock().extract_if(.., is_alike).next();
        let device = idle.map_or_else(|| start_device(gpu), Ok)?;
        Ok(Session { context: Context::new(&device) })
    }

    pub fn gpu(&self) -> &Gpu {
        self.context.device().gpu()
    }

    /// Does `work` to its end.
    pub fn finish(&self, work: Work) -> Result<()> {
        let stream = Stream::legacy(self.context.clone());
        stream.submit(work).and_then(|()| stream.synchronize())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.context.close();
        IDLE.lock().push(self.context.device().clone());
    }
}

fn start_device(gpu: &Gpu) -> Result<Arc<Device>> {
    let threads = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let devices =
        Device::start_all(slice::from_ref(gpu), threads, Tier::Converged, None, CONSOLE, None)?;
    Ok(devices[0].clone())
}
