//! Varies the order of blocks and of warps, in the same way for the same seed.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

/// The most clusters that are shuffled among themselves.
const MAX_WINDOW: u64 = 256;

/// A generator for one use within a launch.
pub(super) fn generator(seed: u64, purpose: impl Hash) -> Rng {
    let mut hasher = DefaultHasher::new();
    (seed, purpose).hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

/// The order in which a grid's clusters start.
///
/// Only those that the GPU would hold at once change places, since a block may count on all that
/// have lower numbers being resident or done.
pub(super) struct StartOrder {
    seed: u64,
    clusters: u64,
    window: u64,
    /// The window in hand: its first position, and its clusters.
    first: u64,
    numbers: Vec<u64>,
}

impl StartOrder {
    pub fn new(seed: u64, clusters: u64, resident: u64) -> StartOrder {
        StartOrder {
            seed,
            clusters,
            window: resident.clamp(1, MAX_WINDOW),
            first: 0,
            numbers: Vec::new(),
        }
    }

    /// The cluster that starts in the place of another.
    pub fn at(&mut self, position: u64) -> u64 {
        let first = position / self.window * self.window;
        if self.numbers.is_empty() || self.first != first {
            (self.first, self.numbers) =
                (first, (first..self.clusters.min(first + self.window)).collect());
            generator(self.seed, first).shuffle(&mut self.numbers);
        }
        self.numbers[(position - first) as usize]
    }
}

/// Takes the warp of a set that runs next: any one if there is a generator, or else the first.
#[inline]
pub(super) fn take_next(warps: &mut u32, generator: Option<&mut Rng>) -> Option<usize> {
    let skipped = generator.filter(|_| *warps != 0).map_or(0, |it| it.u32(..warps.count_ones()));
    let rest = (0..skipped).fold(*warps, |rest, _| rest & (rest - 1));
    let warp = (rest != 0).then_some(rest.trailing_zeros() as usize)?;
    *warps &= !(1 << warp);
    Some(warp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cluster_starts_once_and_within_its_window() {
        let mut order = StartOrder::new(7, 50, 16);
        let mut numbers: Vec<u64> = (0..50).map(|position| order.at(position)).collect();
        assert!(!numbers.is_sorted());
        numbers.chunks_mut(16).for_each(<[u64]>::sort_unstable);
        assert!(numbers.into_iter().eq(0..50));
    }
}
