//! What a launch passes so that a kernel can multiply in place of dividing.
//!
//! The method is that of figure 4.1 in Granlund and Montgomery, "Division by Invariant Integers using
//! Multiplication". A signed division is that of the magnitudes.

use crate::Term;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Divisor {
    /// With its sign extended, also for an unsigned division.
    pub term: Term,
    /// 32 or 64.
    pub bits: u32,
    pub is_signed: bool,
}

impl Divisor {
    /// The multiplier and the shift. A kernel does not divide by 0, so that gets any.
    pub fn words(&self, parameters: &[usize]) -> Option<[usize; 2]> {
        let value = self.term.value(parameters)?;
        let magnitude = match self.is_signed {
            true => value.unsigned_abs(),
            false => value as u64 & (u64::MAX >> (64 - self.bits)),
        };
        let divisor = u128::from(magnitude.max(1));
        let power = divisor.next_power_of_two();
        Some([(((power - divisor) << self.bits) / divisor + 1) as usize, power.ilog2() as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_divide_exactly() {
        for bits in [32, 64] {
            let near = |power: u32| {
                [(1_u128 << power) - 1, 1 << power, (1 << power) + 1, 3 << power, 7 << power]
            };
            let numbers: Vec<_> =
                (0..=bits).flat_map(near).filter(|&number| number >> bits == 0).collect();
            for &by in numbers.iter().filter(|&&by| by > 0) {
                let divisor = Divisor { term: Term::Constant(by as i64), bits, is_signed: false };
                let [multiplier, shift] = divisor.words(&[]).unwrap().map(|word| word as u128);
                assert_eq!(multiplier >> bits, 0);
                for &number in &numbers {
                    assert_eq!((((number * multiplier) >> bits) + number) >> shift, number / by);
                }
            }
        }
    }
}
