//! cuBLAS and cuBLASLt. Each function checks its arguments, describes its work as a routine of
//! `warplift-blas`, and queues that in the handle's stream.

mod factor;
mod general;
mod handle;
mod lt;
mod operands;
mod reductions;
mod structured;
mod transfers;
mod triangular;
mod updates;
mod vectors;

use std::sync::LazyLock;
use std::time::Duration;

use warplift_blas::{BadAddress, Reach, Routine, Speed};
use warplift_device::{LibraryCall, MemoryMap, Work};
use warplift_gpu::Attribute::MultiprocessorCount;
use warplift_gpu::Gpu;

use super::super::prelude::*;
use super::super::stream::StreamHandle;
use crate::error::Volume;
use crate::failure;

/// What nearly every file here uses.
mod prelude {
    pub(super) use warplift_blas::{self as blas, Element, Matrix, Place, Product, Scalar, Shape};
    pub(super) use warplift_entry::stand_in;

    pub(super) use super::super::super::prelude::*;
    pub(super) use super::handle::{Blas, BlasHandle};
    pub(super) use super::lacking;
    pub(super) use super::operands::{
        DataType, Diagonal, Factor, Half, Int, Operand, Operation, Side, TypedOperand, size,
    };
}

/// The `cublasStatus_t` that says the same.
pub(super) fn code_of(status: Status) -> i32 {
    match status {
        Status::SUCCESS => 0,
        Status::NOT_INITIALIZED | Status::INVALID_HANDLE => 1,
        Status::OUT_OF_MEMORY => 3,
        Status::INVALID_VALUE => 7,
        Status::NOT_SUPPORTED => 15,
        _ => 13,
    }
}

/// The answer to work that cuBLAS may do and its stand-in cannot. It fails the run.
fn lacking(what: &str) -> Error {
    let reason =
        format!("warplift's cuBLAS does not support {what}; docs/frameworks.md lists what it does");
    Error::new(Status::NOT_SUPPORTED, reason).at(Volume::Failure)
}

/// Answers a call to a function that has no stand-in.
pub(crate) fn refuse(name: &str) -> i32 {
    let error = lacking(name);
    failure::report(&error.reason);
    code_of(error.status)
}

fn submit(call: Call, stream: StreamHandle, routine: Routine) -> Result {
    if routine.parts() == 0 {
        return Ok(());
    }
    call.submit(stream, Work::Library(Arc::new(Queued { name: call.name, routine })))
}

struct Queued {
    name: &'static str,
    routine: Routine,
}

impl LibraryCall for Queued {
    fn name(&self) -> &str {
        self.name
    }

    fn estimate(&self, gpu: &Gpu) -> Duration {
        static H100: LazyLock<Gpu> = LazyLock::new(Gpu::h100);
        let cycles = |gpu: &Gpu| gpu.clock_rate() * f64::from(gpu.limit(MultiprocessorCount));
        let arithmetic = cycles(gpu) / cycles(&H100);
        self.routine
            .cost()
            .time(Speed { arithmetic, memory: gpu.peak_memory_rate() / H100.peak_memory_rate() })
    }

    fn parts(&self) -> usize {
        self.routine.parts()
    }

    fn run(&self, memory: &MemoryMap, part: usize) -> Result<(), u64> {
        self.routine.run(&AsKernel(memory), part).map_err(|BadAddress(address)| address)
    }
}

/// A routine may touch what a kernel may.
struct AsKernel<'a>(&'a MemoryMap);

// SAFETY: the map makes that promise to kernels, and routines run as they do.
unsafe impl Reach for AsKernel<'_> {
    fn contains(&self, address: u64, bytes: u64) -> bool {
        // The checker does not see what a routine writes.
        warplift_device::checker().inspect(|checker| checker.assume_written(address));
        self.0.allows(address, bytes, true)
    }
}
