//! How lines are spread over sets, slices, channels and banks.

/// A hash, of which the top bits are best.
#[inline]
pub(crate) fn scramble(bits: u32) -> u32 {
    let bits = bits.wrapping_mul(0x9e37_79b1);
    (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b)
}

/// A number of places, with its reciprocal, since a request would otherwise cost eight divisions.
#[derive(Clone, Copy)]
pub(crate) struct Places {
    count: u32,
    reciprocal: u64,
}

impl Places {
    pub fn new(count: u32) -> Places {
        Places { count, reciprocal: u64::MAX / u64::from(count) }
    }

    /// The number divided by the count.
    #[inline]
    pub fn lap(self, number: u32) -> u32 {
        (((u128::from(number) + 1) * u128::from(self.reciprocal)) >> 64) as u32
    }

    /// Neighbours go to neighbouring places, and each lap starts somewhere else, so that neither a
    /// run of numbers nor a stride crowds one place.
    #[inline]
    pub fn deal(self, number: u32) -> usize {
        let lap = self.lap(number);
        let start = (u64::from(scramble(lap)) * u64::from(self.count)) >> 32;
        let place = number - lap * self.count + start as u32;
        place.min(place.wrapping_sub(self.count)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_lap_is_a_quotient(number: u32, count in 1..1u32 << 24) {
            for count in [count, count % 4 + 1] {
                let whole = number / count * count;
                for number in [number, whole, whole.saturating_sub(1), u32::MAX] {
                    assert_eq!(Places::new(count).lap(number), number / count);
                }
            }
        }
    }
}
