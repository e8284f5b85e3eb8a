//! Which bits of an integer are known at compile time.

use warplift_ir::Type;

/// Knowledge of a 64-bit value. A narrower one has known zeros above its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits {
    known: u64,
    /// Zero wherever a bit is unknown.
    value: u64,
}

impl Bits {
    fn new(known: u64, value: u64) -> Bits {
        Bits { known, value: value & known }
    }

    pub fn constant(value: u64) -> Bits {
        Bits { known: u64::MAX, value }
    }

    /// Any value whose set bits are all in `mask`.
    pub fn within(mask: u64) -> Bits {
        Bits { known: !mask, value: 0 }
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.known == u64::MAX).then_some(self.value)
    }

    pub fn min(self) -> u64 {
        self.value
    }

    pub fn max(self) -> u64 {
        self.value | !self.known
    }

    pub fn admits(self, value: u64) -> bool {
        value & self.known == self.value
    }

    /// A mask of the low bits that are all known.
    pub fn low_mask(self) -> u64 {
        low_mask(self.known.trailing_ones())
    }

    pub fn join(self, other: Bits) -> Bits {
        Bits::new(self.known & other.known & !(self.value ^ other.value), self.value)
    }

    /// Forgets the high bits of `ty`, which a counter would otherwise lose one pass at a time.
    pub fn keep_low(self, ty: Type) -> Bits {
        Bits::new(self.low_mask() | !ty.mask(), self.value)
    }

    pub fn truncate(self, ty: Type) -> Bits {
        self.and(Bits::constant(ty.mask()))
    }

    /// Extends a value of type `ty` to 64 bits.
    pub fn extend(self, ty: Type) -> Bits {
        if ty.is_signed() {
            Bits::new(ty.extend(self.known), ty.extend(self.value))
        } else {
            self.truncate(ty)
        }
    }

    pub fn not(self) -> Bits {
        Bits::new(self.known, !self.value)
    }

    pub fn and(self, other: Bits) -> Bits {
        let (min, max) = (self.min() & other.min(), self.max() & other.max());
        Bits::new(!(min ^ max), min)
    }

    pub fn or(self, other: Bits) -> Bits {
        self.not().and(other.not()).not()
    }

    pub fn xor(self, other: Bits) -> Bits {
        Bits::new(self.known & other.known, self.value ^ other.value)
    }

    pub fn add(self, other: Bits) -> Bits {
        // A carry is known where the least and the greatest sums agree on it.
        let carries = |a: u64, b: u64| a.wrapping_add(b) ^ a ^ b;
        let uncertain = carries(self.min(), other.min()) ^ carries(self.max(), other.max());
        Bits::new(self.known & other.known & !uncertain, self.value.wrapping_add(other.value))
    }

    pub fn sub(self, other: Bits) -> Bits {
        self.not().add(other).not()
    }

    pub fn mul(self, other: Bits) -> Bits {
        let exact = |a: Bits, b: Bits| a.known.trailing_ones() + b.max().trailing_zeros();
        let low = low_mask(exact(self, other).min(exact(other, self)));
        let product = Bits::new(low, self.value.wrapping_mul(other.value));
        let greatest = self.max().saturating_mul(other.max());
        product.and(Bits::constant(low_mask(64 - greatest.leading_zeros())))
    }

    /// Shifts right, copying the sign if `ty` is signed.
    pub fn shr(self, amount: u32, ty: Type) -> Bits {
        let Bits { known, value } = self.extend(ty);
        if ty.is_signed() {
            let shift = |bits: u64| (bits.cast_signed() >> amount).cast_unsigned();
            Bits::new(shift(known), shift(value))
        } else {
            Bits::new(!(!known >> amount), value >> amount)
        }
    }
}

fn low_mask(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// A value, and some true knowledge of it.
    fn partly_known() -> impl Strategy<Value = (u64, Bits)> {
        let small = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
        (small.clone(), small, 0..64u32)
            .prop_map(|(value, unknown, shift)| (value, Bits::new(!(unknown << shift), value)))
    }

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn every_operation_admits_its_true_result(
            (x, a) in partly_known(),
            (y, b) in partly_known(),
            amount in 0..32u32,
        ) {
            prop_assert!(a.add(b).admits(x.wrapping_add(y)));
            prop_assert!(a.sub(b).admits(x.wrapping_sub(y)));
            prop_assert!(a.mul(b).admits(x.wrapping_mul(y)));
            prop_assert!(a.and(b).admits(x & y) && a.or(b).admits(x | y) && a.xor(b).admits(x ^ y));
            prop_assert!(a.join(b).admits(x) && a.join(b).admits(y));
            prop_assert!(a.shr(amount, Type::U64).admits(x >> amount));
            prop_assert!(a.shr(amount, Type::S32).admits(((x as i32) >> amount) as u64));
        }

        #[test]
        fn constants_fold(x: u64, y: u64) {
            let (a, b) = (Bits::constant(x), Bits::constant(y));
            prop_assert_eq!(a.sub(b).as_constant(), Some(x.wrapping_sub(y)));
            prop_assert_eq!(a.mul(b).as_constant(), Some(x.wrapping_mul(y)));
        }
    }
}
