//! Timers, and calls to the host.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use smallvec::SmallVec;
use warplift_ir::{Location, Special};

use super::{Callout, Context, Helper, Operands, Refusal};
use crate::lanes::lanes_in;
use crate::{Fault, SystemCall, Thread};

/// `%clock` counts host time at about a GPU's rate, so that timed waits last as long as on one.
const CYCLES_PER_NANOSECOND: u64 = 2;

/// A moment, and the nanoseconds from 1970 to it. Timers count from here so as never to go back.
static EPOCH: LazyLock<(Instant, u64)> = LazyLock::new(|| {
    (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64))
});

pub(super) fn timer(timer: Special, operands: Operands) -> Callout {
    Callout::of(Timer { timer, operands })
}

pub(super) fn call(call: SystemCall, operands: Operands, at: Location) -> Callout {
    Callout::of(Call { call, operands, at })
}

struct Timer {
    timer: Special,
    operands: Operands,
}

impl Helper for Timer {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        let (cycles, time) = cx.host.clock().unwrap_or_else(|| {
            let elapsed = EPOCH.0.elapsed().as_nanos() as u64;
            (elapsed * CYCLES_PER_NANOSECOND, EPOCH.1 + elapsed)
        });
        let value = match self.timer {
            Special::Clock | Special::Clock64 => cycles,
            Special::ClockHi => cycles >> 32,
            Special::GlobalTimerHi => time >> 32,
            _ => time,
        };
        cx.registers.set(&self.operands.dests[0], mask, |_| value);
        Ok(())
    }
}

struct Call {
    call: SystemCall,
    operands: Operands,
    at: Location,
}

impl Helper for Call {
    fn run(&self, cx: &mut Context<'_>, mask: u32) -> Result<(), Refusal> {
        // Every active thread reports its failed assertion, as on hardware.
        let mut first_fault = None;
        for lane in lanes_in(mask) {
            let args: SmallVec<[u64; 5]> = self
                .operands
                .sources
                .iter()
                .map(|source| cx.registers.lane(source, lane))
                .collect();
            let thread = Thread { index: cx.first_thread.index + lane as u32, ..cx.first_thread };
            match (cx.host.system_call(self.call, &args, thread), self.operands.dests.first()) {
                (Ok(result), Some(dest)) => cx.registers.set(dest, 1 << lane, |_| result),
                (Ok(_), None) => {}
                (Err(kind), _) => {
                    first_fault = first_fault.or(Some(Fault::new(kind, lane, self.at)))
                }
            }
        }
        first_fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
