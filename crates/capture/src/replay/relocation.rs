//! Pointers to what a target could not put at its saved address.

use std::collections::BTreeMap;
use std::ops::Range;

/// Where some saved addresses are now.
#[derive(Default)]
pub struct Relocation {
    /// By the start of each range: its end, and its new start.
    moves: BTreeMap<u64, (u64, u64)>,
}

impl Relocation {
    /// Notes that `saved` now starts at `start`. A pointer to its end moves with it.
    pub fn add(&mut self, saved: Range<u64>, start: u64) {
        self.moves.insert(saved.start, (saved.end, start));
    }

    /// Whether nothing has moved.
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    /// Rewrites each aligned word that points to something that has moved.
    pub fn apply(&self, bytes: &mut [u8]) {
        for word in bytes.as_chunks_mut().0 {
            let pointer = u64::from_le_bytes(*word);
            if let Some((&start, &(end, new_start))) = self.moves.range(..=pointer).next_back()
                && pointer <= end
            {
                *word = (new_start + (pointer - start)).to_le_bytes();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pointers_into_a_range_or_to_its_end_move() {
        let mut relocation = Relocation::default();
        relocation.add(100..110, 500);
        relocation.add(110..120, 900);
        let mut bytes = [99u64, 100, 109, 110, 120, 121].map(u64::to_le_bytes).concat();
        relocation.apply(&mut bytes);
        assert_eq!(bytes, [99u64, 500, 509, 900, 910, 121].map(u64::to_le_bytes).concat());
    }
}
