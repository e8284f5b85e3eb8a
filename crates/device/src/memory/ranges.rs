//! A deterministic allocator of address ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The free parts of an address range. It takes from the smallest that fits, the lowest first.
#[derive(Debug, Default)]
pub(crate) struct FreeRanges {
    end_by_start: BTreeMap<u64, u64>,
    sizes_and_starts: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    pub fn new(all: Range<u64>) -> FreeRanges {
        let mut ranges = FreeRanges::default();
        ranges.insert(all);
        ranges
    }

    pub fn take(&mut self, bytes: u64, align: u64) -> Option<Range<u64>> {
        let (hole, start) =
            self.sizes_and_starts.range((bytes, 0)..).find_map(|&(size, low)| {
                let start = low.checked_next_multiple_of(align)?;
                (start - low <= size - bytes).then_some((low..low + size, start))
            })?;
        self.remove(hole.clone());
        self.insert(hole.start..start);
        self.insert(start + bytes..hole.end);
        Some(start..start + bytes)
    }

    pub fn give_back(&mut self, mut range: Range<u64>) {
        if let Some((&start, &end)) = self.end_by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.end_by_start.insert(range.start, range.end);
            self.sizes_and_starts.insert((range.end - range.start, range.start));
        }
    }

    fn remove(&mut self, range: Range<u64>) {
        self.end_by_start.remove(&range.start);
        self.sizes_and_starts.remove(&(range.end - range.start, range.start));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_request_takes_the_smallest_hole_that_fits() {
        let mut ranges = FreeRanges::new(0..100);
        let taken = [30, 10, 20, 10].map(|bytes| ranges.take(bytes, 1).unwrap());
        ranges.give_back(taken[0].clone());
        ranges.give_back(taken[2].clone());
        assert_eq!(ranges.take(15, 1), Some(40..55));
        assert_eq!(ranges.take(31, 1), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn ranges_are_aligned_and_disjoint_and_merge_again(
            steps in prop::collection::vec((1u64..300, 0u32..7, any::<bool>()), 1..60),
        ) {
            let mut ranges = FreeRanges::new(8..4096);
            let mut held: Vec<Range<u64>> = Vec::new();
            for (bytes, align_bits, also_free) in steps {
                if let Some(new) = ranges.take(bytes, 1 << align_bits) {
                    prop_assert_eq!(new.start % (1 << align_bits), 0);
                    prop_assert!(held.iter().all(|old| old.end <= new.start || new.end <= old.start));
                    held.push(new);
                }
                if also_free && !held.is_empty() {
                    ranges.give_back(held.swap_remove(bytes as usize % held.len()));
                }
            }
            held.into_iter().for_each(|range| ranges.give_back(range));
            prop_assert_eq!(ranges.take(4088, 1), Some(8..4096));
        }
    }
}
