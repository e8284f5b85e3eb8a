//! Writing and awaiting words of memory in stream order.

use warplift_device::{Comparison, Word, Work};

use super::prelude::*;
use super::stream::StreamHandle;

fn awaiting<T: Into<u64>>(call: Call, at: Address, value: T, flags: u32) -> Result<Work> {
    let comparisons = [Comparison::AtLeast, Comparison::Equal, Comparison::And, Comparison::Nor];
    let &comparison = comparisons.get(flags as usize).ok_or(invalid("a flag is unknown"))?;
    Ok(Work::WaitUntil(Word::at::<T>(call.memory()?, at.0)?, comparison, value.into()))
}

fn writing<T: Into<u64>>(call: Call, at: Address, value: T, flags: u32) -> Result<Work> {
    const NO_BARRIER_NEEDED: u32 = 1;
    known_flags(flags, NO_BARRIER_NEEDED)?;
    Ok(Work::Write(Word::at::<T>(call.memory()?, at.0)?, value.into()))
}

#[entry(cuStreamWaitValue32, cuStreamWaitValue32_v2, ptsz)]
fn wait_for_32(call: Call, stream: StreamHandle, at: Address, value: u32, flags: u32) -> Result {
    call.submit(stream, awaiting(call, at, value, flags)?)
}

#[entry(cuStreamWaitValue64, cuStreamWaitValue64_v2, ptsz)]
fn wait_for_64(call: Call, stream: StreamHandle, at: Address, value: u64, flags: u32) -> Result {
    call.submit(stream, awaiting(call, at, value, flags)?)
}

#[entry(cuStreamWriteValue32, cuStreamWriteValue32_v2, ptsz)]
fn write_32(call: Call, stream: StreamHandle, at: Address, value: u32, flags: u32) -> Result {
    call.submit(stream, writing(call, at, value, flags)?)
}

#[entry(cuStreamWriteValue64, cuStreamWriteValue64_v2, ptsz)]
fn write_64(call: Call, stream: StreamHandle, at: Address, value: u64, flags: u32) -> Result {
    call.submit(stream, writing(call, at, value, flags)?)
}

/// `CUstreamBatchMemOpParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Operation {
    kind: u32,
    at: Address,
    value: u64,
    flags: u32,
    reserved: [u64; 2],
}

impl Operation {
    /// A barrier is no work, since every operation here is sequentially consistent.
    fn work(self, call: Call) -> Result<Option<Work>> {
        const WAIT_32: u32 = 1;
        const WRITE_32: u32 = 2;
        const FLUSH_REMOTE_WRITES: u32 = 3;
        const WAIT_64: u32 = 4;
        const WRITE_64: u32 = 5;
        const BARRIER: u32 = 6;
        let Operation { kind, at, value, flags, .. } = self;
        match kind {
            WAIT_32 => awaiting(call, at, value as u32, flags).map(Some),
            WRITE_32 => writing(call, at, value as u32, flags).map(Some),
            WAIT_64 => awaiting(call, at, value, flags).map(Some),
            WRITE_64 => writing(call, at, value, flags).map(Some),
            BARRIER => Ok(None),
            FLUSH_REMOTE_WRITES => Err(unsupported("flushing remote writes")),
            _ => Err(invalid("there is no such operation")),
        }
    }
}

#[entry(cuStreamBatchMemOp, cuStreamBatchMemOp_v2, ptsz)]
fn batch(call: Call, stream: StreamHandle, count: u32, list: In<Operation>, flags: u32) -> Result {
    known_flags(flags, 0)?;
    let work = list.array(count as usize)?.iter().map(|operation| operation.work(call));
    call.submit(stream, work.collect::<Result<Vec<_>>>()?.into_iter().flatten())
}
