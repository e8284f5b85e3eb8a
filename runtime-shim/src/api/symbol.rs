//! `__device__`, `__constant__` and `__managed__` variables, by their host addresses.

use std::ops::Range;

use warplift_device::{Holder, MemoryKind, Work};

use super::copy::{Direction, linear};
use super::prelude::*;
use super::registration;

fn variable(call: Call, symbol: Address) -> Result<Range<u64>> {
    let context = call.context()?;
    if let Some((library, name)) = registration::variable(symbol) {
        return Ok(context.module(&library)?.variable(&name)?);
    }
    // Host code knows a managed variable by the address that the device has for it too.
    let managed = context.device().memory().find(symbol.0).filter(|found| {
        (found.start, found.holder, found.kind) == (symbol.0, Holder::Module, MemoryKind::Managed)
    });
    let unknown = Error::new(Status::INVALID_SYMBOL, "the address is not a device variable's");
    managed.map(|found| found.start..found.end()).ok_or(unknown)
}

/// The start of part of a variable, for a copy that may go in any direction but `wrong`.
fn part(
    call: Call,
    symbol: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
    wrong: Direction,
) -> Result<Address> {
    let Range { start, end } = variable(call, symbol)?;
    ensure(offset.saturating_add(bytes) <= end - start, "the range runs past the variable")?;
    if [wrong, Direction::HOST_TO_HOST].contains(&direction) {
        return Err(Error::new(Status::INVALID_COPY_DIRECTION, "the variable is on the device"));
    }
    Ok(Address(start + offset))
}

#[work(
    now(cudaMemcpyToSymbol),
    queued(cudaMemcpyToSymbolAsync),
    add(cudaGraphAddMemcpyNodeToSymbol),
    set(cudaGraphMemcpyNodeSetParamsToSymbol),
    set_in(cudaGraphExecMemcpyNodeSetParamsToSymbol)
)]
fn writing(
    call: Call,
    symbol: Address,
    from: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result<Work> {
    let to = part(call, symbol, bytes, offset, direction, Direction::TO_HOST)?;
    linear(call, to, from, bytes, direction)
}

#[work(
    now(cudaMemcpyFromSymbol),
    queued(cudaMemcpyFromSymbolAsync),
    add(cudaGraphAddMemcpyNodeFromSymbol),
    set(cudaGraphMemcpyNodeSetParamsFromSymbol),
    set_in(cudaGraphExecMemcpyNodeSetParamsFromSymbol)
)]
fn reading(
    call: Call,
    to: Address,
    symbol: Address,
    bytes: u64,
    offset: u64,
    direction: Direction,
) -> Result<Work> {
    let from = part(call, symbol, bytes, offset, direction, Direction::TO_DEVICE)?;
    linear(call, to, from, bytes, direction)
}

#[entry(cudaGetSymbolAddress)]
fn address(call: Call, out: Out<Address>, symbol: Address) -> Result {
    out.set(Address(variable(call, symbol)?.start))
}

#[entry(cudaGetSymbolSize)]
fn size(call: Call, out: Out<u64>, symbol: Address) -> Result {
    let Range { start, end } = variable(call, symbol)?;
    out.set(end - start)
}
