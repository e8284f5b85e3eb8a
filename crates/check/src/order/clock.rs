//! Vector clocks that share their parts.
//!
//! In a look-back scan each block comes to know of all earlier ones, so plain vectors would take
//! quadratic time and memory. These are persistent Patricia trees (Okasaki and Gill, "Fast
//! Mergeable Integer Maps"): a copy is a pointer, and a join visits only what differs.

use std::sync::Arc;

use crate::WARP_SIZE;

/// For each of 32 actors, the time before which all its accesses are known.
pub(crate) type Times = [u32; WARP_SIZE];

/// Names 32 actors.
#[derive(Clone, Copy)]
pub(crate) struct Row(u64);

impl Row {
    /// A block's actors from `32 * group` on.
    pub fn of_actors(block: u32, group: usize) -> Row {
        Row(u64::from(block) << 16 | group as u64)
    }

    /// Stands for all of a block's threads at once, in its first column.
    pub fn of_block(block: u32) -> Row {
        Row::of_actors(block, u16::MAX.into())
    }

    /// The streams from `32 * group` on.
    pub fn of_streams(group: usize) -> Row {
        Row(1 << 48 | group as u64)
    }
}

/// A set of accesses that come before some point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Option<Arc<Node>>);

#[derive(Debug)]
struct Node {
    /// The bits above `bit` that all its rows share. For a leaf, its row.
    prefix: u64,
    /// The highest bit in which its rows differ, or zero.
    bit: u64,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Leaf(Box<Times>),
    Fork([Arc<Node>; 2]),
}

impl Clock {
    pub fn of(row: Row, times: Times) -> Clock {
        Clock(Some(Arc::new(Node { prefix: row.0, bit: 0, body: Body::Leaf(times.into()) })))
    }

    pub fn of_one(row: Row, column: usize, time: u32) -> Clock {
        let mut times = Times::default();
        times[column] = time;
        Clock::of(row, times)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether one is a copy of the other.
    pub fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    pub fn time(&self, row: Row, column: usize) -> u32 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        loop {
            match &node.body {
                Body::Fork(halves) => node = &halves[usize::from(row.0 & node.bit != 0)],
                Body::Leaf(times) => return if node.prefix == row.0 { times[column] } else { 0 },
            }
        }
    }

    pub fn join(&mut self, other: &Clock) {
        match (&mut self.0, &other.0) {
            (_, None) => {}
            (None, Some(_)) => *self = other.clone(),
            (Some(own), Some(other)) => *own = union(own, other),
        }
    }
}

fn above(bit: u64, row: u64) -> u64 {
    row & !(bit | (bit - 1))
}

/// Gives back one of the two wherever it can, so that later joins find them the same.
fn union(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return a.clone();
    }
    let rank = |node: &Arc<Node>| (node.bit, Arc::as_ptr(node));
    let (a, b) = if rank(a) > rank(b) { (a, b) } else { (b, a) };
    let is_same_range = (a.prefix, a.bit) == (b.prefix, b.bit);
    let (prefix, bit, body) = match (&a.body, &b.body) {
        (Body::Leaf(x), Body::Leaf(y)) if is_same_range => {
            let latest: Times = std::array::from_fn(|column| x[column].max(y[column]));
            if latest == **x || latest == **y {
                return if latest == **x { a } else { b }.clone();
            }
            (a.prefix, 0, Body::Leaf(latest.into()))
        }
        (Body::Fork(x), Body::Fork(y)) if is_same_range => {
            let halves = [0, 1].map(|half| union(&x[half], &y[half]));
            let are =
                |old: &[Arc<Node>; 2]| old.iter().zip(&halves).all(|(o, n)| Arc::ptr_eq(o, n));
            if are(x) || are(y) {
                return if are(x) { a } else { b }.clone();
            }
            (a.prefix, a.bit, Body::Fork(halves))
        }
        (Body::Fork(x), _) if a.bit > b.bit && above(a.bit, b.prefix) == a.prefix => {
            let half = usize::from(b.prefix & a.bit != 0);
            let grown = union(&x[half], b);
            if Arc::ptr_eq(&grown, &x[half]) {
                return a.clone();
            }
            let halves = if half == 0 { [grown, x[1].clone()] } else { [x[0].clone(), grown] };
            (a.prefix, a.bit, Body::Fork(halves))
        }
        _ => {
            let bit = 1 << (a.prefix ^ b.prefix).ilog2();
            let halves = if a.prefix & bit == 0 { [a, b] } else { [b, a] };
            (above(bit, a.prefix), bit, Body::Fork(halves.map(Arc::clone)))
        }
    };
    Arc::new(Node { prefix, bit, body })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Entry = (u32, usize, usize, u32);

    fn clock_of(entries: &[Entry]) -> Clock {
        let mut clock = Clock::default();
        for &(block, group, column, time) in entries {
            clock.join(&Clock::of_one(Row::of_actors(block, group), column, time));
        }
        clock
    }

    fn entries() -> impl Strategy<Value = Vec<Entry>> {
        vec((0..12u32, 0..3usize, 0..2usize, 1..9u32), 0..24)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_join_has_the_latest_time_of_every_actor(left in entries(), right in entries()) {
            let mut joined = clock_of(&left);
            joined.join(&clock_of(&right));
            for (block, group, column) in (0..72).map(|n| (n as u32 / 6, n / 2 % 3, n % 2)) {
                let all = left.iter().chain(&right);
                let own = all.filter(|entry| (entry.0, entry.1, entry.2) == (block, group, column));
                let latest = own.map(|entry| entry.3).max().unwrap_or(0);
                prop_assert_eq!(joined.time(Row::of_actors(block, group), column), latest);
            }
        }
    }
}
