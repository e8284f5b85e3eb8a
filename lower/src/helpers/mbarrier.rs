//! `mbarrier`. One host thread runs a whole cluster, so plain reads and writes are atomic enough.

use warplift_ir::{Location, MbarrierOp, PhaseName};

use super::bulk::{Checked, Lane, Request, Span};
use super::{Callout, Context, Helper, Operands, Refusal};
use crate::lanes::{WARP_SIZE, first_lane, has_lane, lanes_in, mask_where};
use crate::{FaultKind, Wait};

const COUNT_BITS: u32 = 20;
const MAX_COUNT: i64 = (1 << COUNT_BITS) - 1;

/// An object's contents, which are also the state that an arrival gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    is_odd_phase: bool,
    expected: i64,
    pending: i64,
    /// Negative while more have come than have been expected yet.
    bytes: i64,
}

impl State {
    #[inline(always)]
    fn unpack(bits: u64) -> State {
        let signed = bits.cast_signed();
        State {
            is_odd_phase: bits & 1 != 0,
            expected: signed >> 1 & MAX_COUNT,
            pending: signed >> (1 + COUNT_BITS) & MAX_COUNT,
            bytes: signed >> (1 + 2 * COUNT_BITS),
        }
    }

    #[inline(always)]
    fn pack(self) -> u64 {
        let counts = (self.bytes << COUNT_BITS | self.pending) << COUNT_BITS | self.expected;
        counts.cast_unsigned() << 1 | u64::from(self.is_odd_phase)
    }

    /// The contents after an operation, unless it takes a count out of range, as traps on a GPU.
    #[inline(always)]
    fn after(mut self, op: MbarrierOp, amount: u32) -> Result<State, &'static str> {
        let amount = i64::from(amount);
        match op {
            MbarrierOp::Init if amount > MAX_COUNT => return Err("the count is too large"),
            MbarrierOp::Init => {
                return Ok(State {
                    is_odd_phase: false,
                    expected: amount,
                    pending: amount,
                    bytes: 0,
                });
            }
            _ if amount == 0 => return Ok(self),
            MbarrierOp::ExpectBytes => self.bytes += amount,
            MbarrierOp::CompleteBytes => self.bytes -= amount,
            MbarrierOp::Arrive => self.pending -= amount,
            MbarrierOp::ArriveAndDrop => {
                (self.expected, self.pending) = (self.expected - amount, self.pending - amount);
            }
            MbarrierOp::Test(_) | MbarrierOp::PendingCount => {}
        }
        if self.pending < 0 || self.expected < 0 {
            return Err("there are more arrivals than its phase expects");
        }
        if self.bytes.abs() > MAX_COUNT {
            return Err("its count of bytes is out of range");
        }
        if (self.pending, self.bytes) == (0, 0) {
            (self.is_odd_phase, self.pending) = (!self.is_odd_phase, self.expected);
        }
        Ok(self)
    }
}

pub(super) fn callout(op: MbarrierOp, operands: Operands, at: Location) -> Callout {
    match op {
        MbarrierOp::Test(name) => Callout::of(Test { name, is_awaited: false, operands, at }),
        MbarrierOp::PendingCount => Callout::of(PendingCount(operands)),
        _ => Callout::of(Update { op, operands, at }),
    }
}

pub(super) fn await_phase(name: PhaseName, operands: Operands, at: Location) -> Callout {
    Callout::of(Test { name, is_awaited: true, operands, at })
}

/// The parity in an object's contents, in the state that an arrival gives, or in a test's operand.
pub(super) fn is_odd_phase(bits: u64) -> bool {
    State::unpack(bits).is_odd_phase
}

pub(super) fn complete_bytes(lane: &mut Lane<'_, '_>, address: u64, bytes: u32) -> Checked<()> {
    update(lane, address, MbarrierOp::CompleteBytes, bytes).map(drop)
}

#[inline(always)]
fn object(lane: &mut Lane<'_, '_>, address: u64, writes: bool) -> Checked<Span> {
    lane.shared(Request { address, bytes: 8, align: 8, writes })
}

/// Gives the state before the operation.
#[inline(always)]
fn update(lane: &mut Lane<'_, '_>, address: u64, op: MbarrierOp, amount: u32) -> Checked<u64> {
    let object = object(lane, address, true)?;
    let old = object.read();
    let misuse = |reason| lane.fault(FaultKind::Trap, format!("an mbarrier is misused: {reason}"));
    object.write(State::unpack(old).after(op, amount).map_err(misuse)?.pack());
    Ok(old)
}

struct Update {
    op: MbarrierOp,
    operands: Operands,
    at: Location,
}

impl Helper for Update {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Operands { dests, sources, .. } = &self.operands;
        let (addresses, amounts) =
            (cx.registers.wide(&sources[0]), cx.registers.narrow(&sources[1]));
        let mut states = [0; WARP_SIZE];
        for index in lanes_in(mask) {
            let lane = &mut Lane { cx, index, sources, at: self.at };
            states[index] = update(lane, addresses[index], self.op, amounts[index])?;
        }
        if let Some(dest) = dests.first() {
            cx.registers.set(dest, mask, |lane| states[lane]);
        }
        Ok(())
    }
}

struct Test {
    name: PhaseName,
    is_awaited: bool,
    operands: Operands,
    at: Location,
}

impl Helper for Test {
    #[inline(always)]
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let Operands { dests, sources, .. } = &self.operands;
        let (addresses, phases) = (cx.registers.wide(&sources[0]), cx.registers.wide(&sources[1]));
        let in_odd_phase = match self.name {
            PhaseName::Parity => mask_where(|lane| phases[lane] & 1 != 0),
            PhaseName::State => mask_where(|lane| State::unpack(phases[lane]).is_odd_phase),
        };
        let (mut untested, mut failed) = (mask, 0);
        while untested != 0 {
            let index = first_lane(untested);
            let together = untested & mask_where(|lane| addresses[lane] == addresses[index]);
            let lane = &mut Lane { cx, index, sources, at: self.at };
            let state = State::unpack(object(lane, addresses[index], false)?.read());
            let early = together & if state.is_odd_phase { in_odd_phase } else { !in_odd_phase };
            if early != 0 {
                let header = cx.registers.header();
                // Only another thread can change the answer, so the next loop yields.
                header.budget = 0;
                cx.waits.last_failure = Some(Wait {
                    location: self.at,
                    mbarrier: addresses[index].wrapping_sub(header.windows[0].base) as u32,
                    arrivals: state.pending as u32,
                    bytes: state.bytes as i32,
                    is_stuck: false,
                });
            }
            (untested, failed) = (untested & !together, failed | early);
        }
        cx.waits.has_succeeded |= failed != mask;
        cx.waits.stuck |= if self.is_awaited { failed } else { 0 };
        cx.registers.set(&dests[0], mask, |lane| (!has_lane(failed, lane)).into());
        Ok(())
    }
}

struct PendingCount(Operands);

impl Helper for PendingCount {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let states = cx.registers.wide(&self.0.sources[0]);
        let pending = |lane: usize| State::unpack(states[lane]).pending.cast_unsigned();
        cx.registers.set(&self.0.dests[0], mask, pending);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_range_of_each_count_survives_packing() {
        for bytes in [-MAX_COUNT, -1, 0, MAX_COUNT] {
            for (expected, pending) in [(MAX_COUNT, 0), (1, MAX_COUNT)] {
                let state = State { is_odd_phase: bytes == 0, expected, pending, bytes };
                assert_eq!(State::unpack(state.pack()), state);
            }
        }
    }
}
