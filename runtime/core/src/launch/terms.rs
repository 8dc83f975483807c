//! Evaluates a footprint's terms for one launch.
//!
//! The iterations are written in mixed radix, as digits that each run through their own range. A
//! division, with which Clang takes a collapsed loop apart, splits a digit in two. Every term is then
//! linear in the digits, or is given up.

use berth_abi::Term;
use berth_sys::strided::Strided;
use std::ops::Range;

const DIGITS: usize = 8;

#[derive(Clone, Copy, Default)]
struct Linear {
    base: i64,
    steps: [i64; DIGITS],
}

struct Digit {
    count: i64,
    /// What it adds to the iteration's number.
    weight: i64,
    /// The inner loop that it counts for.
    counter: Option<usize>,
}

enum Failure {
    Unknown,
    /// The digits have changed, so the evaluation starts again.
    Again,
}

struct Evaluation<'a> {
    parameters: &'a [usize],
    first: i64,
    digits: Vec<Digit>,
    /// No digit counts further than its loop does in some iteration.
    is_exact: bool,
}

/// Where an access of `bytes` at `address` goes in these iterations, and whether it goes to all of that.
/// A triangular loop is taken for its longest run.
pub fn strided(
    address: &Term,
    bytes: usize,
    parameters: &[usize],
    iterations: Range<i64>,
) -> Option<(Strided, bool)> {
    let mut evaluation = Evaluation::new(parameters, iterations);
    let Linear { base, steps } = evaluation.linear(address)?;
    let counts = evaluation.digits.iter().map(|digit| digit.count as u64);
    let loops: Vec<_> = steps.into_iter().zip(counts).collect();
    Some((Strided::new(base as usize, bytes, &loops)?, evaluation.is_exact))
}

/// Where an access goes in each iteration.
#[derive(Clone, Debug)]
pub struct Walk {
    /// All that it touches in the first iteration.
    first: Range<i128>,
    /// The iteration's number in mixed radix, lowest digit first: how far each digit counts, and how far it moves the access.
    digits: Vec<(i64, i64)>,
}

impl Walk {
    /// In so many iterations from the first.
    pub fn of(address: &Term, bytes: usize, parameters: &[usize], iterations: i64) -> Option<Walk> {
        let mut evaluation = Evaluation::new(parameters, 0..iterations);
        let linear = evaluation.linear(address)?;
        let (mut within, mut outer) = (linear, Vec::new());
        for (step, digit) in within.steps.iter_mut().zip(&evaluation.digits) {
            if digit.counter.is_none() && digit.count > 1 {
                outer.push((digit.weight, digit.count, std::mem::take(step)));
            }
        }
        outer.sort_unstable();
        // Two terms for one address may split the digits differently.
        let mut digits: Vec<(i64, i64)> = Vec::new();
        for (_, count, step) in outer {
            match digits.last_mut() {
                Some((lower, by)) if lower.checked_mul(*by) == Some(step) => *lower *= count,
                _ => digits.push((count, step)),
            }
        }
        let (least, most) = evaluation.bounds(within);
        Some(Walk { first: least..most + bytes as i128, digits })
    }

    /// Only in one and the same iteration do the two touch a byte in common, and neither stays in one place.
    pub fn meets_only_within_iterations(&self, other: &Walk) -> bool {
        let mut covered =
            self.first.end.max(other.first.end) - self.first.start.min(other.first.start);
        let mut digits: Vec<_> =
            self.digits.iter().map(|&(count, step)| (i128::from(step).abs(), count)).collect();
        digits.sort_unstable();
        let steps_past_all = digits.iter().all(|&(step, count)| {
            let is_past = step >= covered;
            covered += step * i128::from(count - 1);
            is_past
        });
        self.digits == other.digits && !digits.is_empty() && steps_past_all
    }
}

impl Linear {
    fn constant(base: i64) -> Linear {
        Linear { base, ..Linear::default() }
    }

    fn as_constant(self) -> Result<i64, Failure> {
        (self.steps == [0; DIGITS]).then_some(self.base).ok_or(Failure::Unknown)
    }

    fn map(self, change: impl Fn(i64) -> i64) -> Linear {
        Linear { base: change(self.base), steps: self.steps.map(change) }
    }

    fn plus(self, other: Linear) -> Result<Linear, Failure> {
        let steps = std::array::from_fn(|index| self.steps[index].wrapping_add(other.steps[index]));
        Ok(Linear { base: self.base.wrapping_add(other.base), steps })
    }

    fn times(self, other: Linear) -> Result<Linear, Failure> {
        let scaled = |linear: Linear, by: i64| linear.map(|number| number.wrapping_mul(by));
        other
            .as_constant()
            .map(|by| scaled(self, by))
            .or_else(|_| self.as_constant().map(|by| scaled(other, by)))
    }
}

impl<'a> Evaluation<'a> {
    fn new(parameters: &'a [usize], iterations: Range<i64>) -> Self {
        let digit = Digit { count: iterations.end - iterations.start, weight: 1, counter: None };
        Evaluation { parameters, first: iterations.start, digits: vec![digit], is_exact: true }
    }

    fn linear(&mut self, term: &Term) -> Option<Linear> {
        loop {
            match self.value(term) {
                Ok(value) => return Some(value),
                Err(Failure::Again) => {}
                Err(Failure::Unknown) => return None,
            }
        }
    }

    fn value(&mut self, term: &Term) -> Result<Linear, Failure> {
        match term {
            Term::Constant(number) => Ok(Linear::constant(*number)),
            Term::Parameter(index) => {
                Ok(Linear::constant(*self.parameters.get(*index).ok_or(Failure::Unknown)? as i64))
            }
            Term::Iteration => Ok(self.with_steps(self.first, |digit| digit.weight)),
            Term::Counter(number, runs) => self.counter(*number, runs),
            Term::Sum(terms) => self.fold(terms, |_, left, right| left.plus(right)),
            Term::Product(terms) => self.fold(terms, |_, left, right| left.times(right)),
            Term::Greatest(terms) => {
                self.fold(terms, |all, left, right| Ok(all.sorted(left, right)?[1]))
            }
            Term::Least(terms) => {
                self.fold(terms, |all, left, right| Ok(all.sorted(left, right)?[0]))
            }
            Term::Signed(bits, term) => self.extend(term, *bits, true),
            Term::Unsigned(bits, term) => self.extend(term, *bits, false),
            Term::Quotient(dividend, divisor) => {
                let (dividend, divisor) =
                    (self.value(dividend)?, self.value(divisor)?.as_constant()?);
                self.divide(dividend, divisor)
            }
        }
    }

    fn fold(
        &mut self,
        terms: &[Term],
        combine: impl Fn(&Self, Linear, Linear) -> Result<Linear, Failure>,
    ) -> Result<Linear, Failure> {
        let (first, rest) = terms.split_first().ok_or(Failure::Unknown)?;
        let first = self.value(first)?;
        rest.iter().try_fold(first, |so_far, term| {
            let next = self.value(term)?;
            combine(self, so_far, next)
        })
    }

    /// If one of the two is the lesser in every iteration.
    fn sorted(&self, left: Linear, right: Linear) -> Result<[Linear; 2], Failure> {
        let fits = |value| {
            let (least, most) = self.bounds(value);
            least > i128::from(i64::MIN / 2) && most < i128::from(i64::MAX / 2)
        };
        match self.bounds(left.plus(right.map(i64::wrapping_neg))?) {
            _ if !fits(left) || !fits(right) => Err(Failure::Unknown),
            (_, ..=0) => Ok([left, right]),
            (0.., _) => Ok([right, left]),
            _ => Err(Failure::Unknown),
        }
    }

    /// A digit with one value adds nothing.
    fn with_steps(&self, base: i64, step: impl Fn(&Digit) -> i64) -> Linear {
        let step = |index| {
            self.digits.get(index).filter(|digit: &&Digit| digit.count > 1).map_or(0, &step)
        };
        Linear { base, steps: std::array::from_fn(step) }
    }

    fn add_digit(&mut self, digit: Digit) -> Failure {
        self.digits.push(digit);
        if self.digits.len() <= DIGITS { Failure::Again } else { Failure::Unknown }
    }

    fn counter(&mut self, number: usize, runs: &Term) -> Result<Linear, Failure> {
        let counter = Some(number);
        if self.digits.iter().any(|digit| digit.counter == counter) {
            return Ok(self.with_steps(0, |digit| (digit.counter == counter).into()));
        }
        let runs = self.value(runs)?;
        let (fewest, most) = self.bounds(runs);
        self.is_exact &= fewest == most;
        let count = i64::try_from(most).or(Err(Failure::Unknown))?;
        Err(if fewest < 0 {
            Failure::Unknown
        } else {
            self.add_digit(Digit { count, weight: 0, counter })
        })
    }

    /// The least and the greatest value.
    fn bounds(&self, Linear { base, steps }: Linear) -> (i128, i128) {
        let lengths = steps
            .iter()
            .zip(&self.digits)
            .map(|(&step, digit)| i128::from(step) * i128::from((digit.count - 1).max(0)));
        lengths.fold((base.into(), base.into()), |(least, most): (i128, i128), length| {
            (least.saturating_add(length.min(0)), most.saturating_add(length.max(0)))
        })
    }

    /// Stays linear unless the narrow value wraps around.
    fn extend(&mut self, term: &Term, bits: u32, is_signed: bool) -> Result<Linear, Failure> {
        let spare = 64_u32.checked_sub(bits).filter(|&spare| spare < 64).ok_or(Failure::Unknown)?;
        let mut value = self.value(term)?.map(|number| number << spare >> spare);
        let mut range = -(1_i128 << (bits - 1))..1 << (bits - 1);
        if !is_signed {
            value.base = ((value.base as u64) << spare >> spare) as i64;
            range = 0..1 << bits.min(63);
        }
        let (least, most) = self.bounds(value);
        (range.contains(&least) && range.contains(&most)).then_some(value).ok_or(Failure::Unknown)
    }

    fn divide(&mut self, dividend: Linear, divisor: i64) -> Result<Linear, Failure> {
        if divisor <= 0 || dividend.base < 0 || dividend.steps.iter().any(|&step| step < 0) {
            return Err(Failure::Unknown);
        }
        if self.bounds(dividend.map(|number| number % divisor)).1 < divisor.into() {
            return Ok(dividend.map(|number| number / divisor));
        }
        let splits = dividend.steps.iter().zip(&mut self.digits).find_map(|(&step, digit)| {
            let low = (step > 0 && divisor % step == 0).then(|| divisor / step)?;
            let splits =
                digit.counter.is_none() && low > 1 && digit.count > low && digit.count % low == 0;
            splits.then_some((digit, low))
        });
        let (digit, low) = splits.ok_or(Failure::Unknown)?;
        let high = Digit { count: digit.count / low, weight: digit.weight * low, counter: None };
        digit.count = low;
        Err(self.add_digit(high))
    }
}

#[cfg(test)]
mod tests {
    use super::{Term::*, *};
    use std::collections::{BTreeMap, BTreeSet};

    const RUNS: i64 = 3;

    fn random_term(random: &mut fastrand::Rng, depth: u32) -> Term {
        let kind = if depth == 0 { random.u32(..3) } else { random.u32(3..8) };
        let mut inner = || random_term(random, depth.saturating_sub(1));
        match kind {
            0 => Iteration,
            1 => Counter(0, Box::new(Constant(RUNS))),
            2 => Constant(random.i64(-9..40)),
            3 => Sum(vec![inner(), inner()]),
            4 => Product(vec![inner(), Constant(random.i64(-3..9))]),
            5 => Quotient(Box::new(inner()), Box::new(Constant(random.i64(1..7)))),
            6 => Signed(6, Box::new(inner())),
            _ => Unsigned(6, Box::new(inner())),
        }
    }

    fn at(term: &Term, iteration: i64, counter: i64) -> i64 {
        let value = |term| at(term, iteration, counter);
        match term {
            Constant(number) => *number,
            Iteration => iteration,
            Counter(..) => counter,
            Sum(terms) => terms.iter().map(value).sum(),
            Product(terms) => terms.iter().map(value).product(),
            Quotient(dividend, divisor) => value(dividend) / value(divisor),
            Signed(bits, term) => value(term) << (64 - bits) >> (64 - bits),
            Unsigned(bits, term) => value(term) & ((1 << bits) - 1),
            _ => unreachable!(),
        }
    }

    #[test]
    fn a_strided_access_is_exactly_the_values_of_its_term() {
        let (mut random, mut known) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..5000 {
            let term = Sum(vec![Constant(1 << 20), random_term(&mut random, 3)]);
            let first = random.i64(0..3) * 6;
            let iterations = first..first + random.i64(1..25);
            let Some((strided, true)) = strided(&term, 1, &[], iterations.clone()) else {
                continue;
            };
            let points =
                iterations.flat_map(|iteration| (0..RUNS).map(move |counter| (iteration, counter)));
            let expected: BTreeSet<_> =
                points.map(|(iteration, counter)| at(&term, iteration, counter) as usize).collect();
            let covered: BTreeSet<_> =
                strided.cover(0, usize::MAX).0.into_iter().flatten().collect();
            assert_eq!(covered, expected, "{term:?}");
            known += 1;
        }
        assert!(known > 2000);
    }

    #[test]
    fn walks_that_meet_only_within_iterations_share_no_byte_between_two() {
        let (mut random, mut fusible) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let depth = random.u32(..4);
            let (shared, iterations) = (random_term(&mut random, depth), random.i64(1..25));
            let scaled = Product(vec![shared, Constant(random.i64(-9..9))]);
            let accesses = [(); 2].map(|()| {
                let depth = random.u32(..2);
                (Sum(vec![scaled.clone(), random_term(&mut random, depth)]), random.i64(1..4))
            });
            let [Some(first), Some(second)] = accesses
                .each_ref()
                .map(|(term, bytes)| Walk::of(term, *bytes as usize, &[], iterations))
            else {
                continue;
            };
            if !first.meets_only_within_iterations(&second) {
                continue;
            }
            let mut owners = BTreeMap::new();
            for (term, bytes) in &accesses {
                for (iteration, counter) in
                    (0..iterations * RUNS).map(|point| (point / RUNS, point % RUNS))
                {
                    let start = at(term, iteration, counter);
                    for byte in start..start + bytes {
                        assert_eq!(
                            *owners.entry(byte).or_insert(iteration),
                            iteration,
                            "{accesses:?}"
                        );
                    }
                }
            }
            fusible += 1;
        }
        assert!(fusible > 100, "{fusible}");
    }

    #[test]
    fn a_collapsed_loop_is_dense() {
        let row = || Quotient(Box::new(Iteration), Box::new(Parameter(0)));
        let column = Sum(vec![Iteration, Product(vec![Constant(-1), Parameter(0), row()])]);
        let transposed = Sum(vec![Product(vec![Signed(32, Box::new(column)), Constant(5)]), row()]);
        assert_eq!(strided(&transposed, 1, &[7], 0..35), Strided::new(0, 35, &[]).zip(Some(true)));
    }

    #[test]
    fn a_triangular_loop_has_the_range_of_its_square() {
        let column = Counter(0, Greatest(vec![Constant(0), Iteration]).into());
        let element = Sum(vec![Product(vec![Iteration, Constant(9)]), column]);
        let (strided, is_exact) = strided(&element, 1, &[], 0..10).unwrap();
        assert_eq!((strided.hull(), is_exact), (0..90, false));
    }
}
