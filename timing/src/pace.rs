//! Resources that serve one request at a time.

/// Times within a [`Pace`] have so many bits of fraction.
const FRACTION_BITS: u32 = 12;

/// How long one use keeps a resource busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval(u64);

impl Interval {
    pub const CYCLE: Interval = Interval(1 << FRACTION_BITS);

    pub fn of(cycles: f64) -> Interval {
        Interval((cycles * Interval::CYCLE.0 as f64).round() as u64)
    }

    pub fn times(self, count: u32) -> Interval {
        Interval(self.0 * u64::from(count))
    }

    pub fn plus(self, other: Interval) -> Interval {
        Interval(self.0 + other.0)
    }
}

/// A queue in front of a resource, kept as the time at which it will be empty.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    free: u64,
    busy: u64,
}

impl Pace {
    /// Joins the queue at a cycle, and gives the cycle in which the service starts.
    #[inline]
    pub fn take(&mut self, arrival: u64, interval: Interval) -> u64 {
        let start = self.free.max(arrival << FRACTION_BITS);
        (self.free, self.busy) = (start + interval.0, self.busy + interval.0);
        start >> FRACTION_BITS
    }

    pub fn hold_until(&mut self, cycle: u64) {
        self.free = self.free.max(cycle << FRACTION_BITS);
    }

    pub fn free_at(&self) -> u64 {
        self.free >> FRACTION_BITS
    }

    /// The cycles for which it has been busy since it was last asked.
    pub fn take_busy(&mut self) -> u64 {
        std::mem::take(&mut self.busy) >> FRACTION_BITS
    }
}
