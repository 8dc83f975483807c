//! Evaluates a lifted loop's terms for one launch, as linear formulas of its loops' counters.
//!
//! What is not linear becomes a variable of its own, with the least and the greatest value that it
//! may have. So a formula always covers the term's values, and a [`Space`] says whether it has others.

use berth_abi::{Condition, Term};
use std::cmp::Ordering;

pub const VARIABLES: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Affine {
    pub base: i64,
    pub steps: [i64; VARIABLES],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// The loop that it counts for.
    counter: Option<usize>,
    pub least: i64,
    pub most: i64,
}

/// The iterations of the loops around an access in which it may be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    variables: [Variable; VARIABLES],
    count: usize,
    /// It is made for every value of every variable.
    pub is_exact: bool,
    pub is_empty: bool,
}

impl Affine {
    fn constant(base: i64) -> Affine {
        Affine { base, ..Affine::default() }
    }

    fn as_constant(self) -> Option<i64> {
        (self.steps == [0; VARIABLES]).then_some(self.base)
    }

    fn map(self, change: impl Fn(i64) -> i64) -> Affine {
        Affine { base: change(self.base), steps: self.steps.map(change) }
    }

    fn plus(mut self, other: Affine) -> Affine {
        self.steps
            .iter_mut()
            .zip(other.steps)
            .for_each(|(step, more)| *step = step.wrapping_add(more));
        Affine { base: self.base.wrapping_add(other.base), ..self }
    }

    fn minus(self, other: Affine) -> Affine {
        self.plus(other.map(i64::wrapping_neg))
    }
}

impl Space {
    /// Its first variables are these counters, each with its least and its greatest value.
    pub fn of(counters: impl Iterator<Item = (usize, [i64; 2])>) -> Option<Space> {
        let mut space =
            Space { variables: Default::default(), count: 0, is_exact: true, is_empty: false };
        for (number, [least, most]) in counters {
            space.add(Variable { counter: Some(number), least, most })?;
        }
        Some(space)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables[..self.count]
    }

    /// The least and the greatest value.
    pub fn bounds(&self, value: Affine) -> Option<[i64; 2]> {
        let mut ends = [i128::from(value.base); 2];
        for (variable, step) in self.variables().iter().zip(value.steps) {
            let [first, last] =
                [variable.least, variable.most].map(|end| i128::from(end) * i128::from(step));
            ends = [ends[0].checked_add(first.min(last))?, ends[1].checked_add(first.max(last))?];
        }
        Some([ends[0].try_into().ok()?, ends[1].try_into().ok()?])
    }

    /// Leaves out iterations in which a condition fails.
    pub fn assume(&mut self, condition: &Condition, words: &[usize]) {
        self.is_exact &= self.narrow(condition, words) == Some(true);
    }

    /// Tells whether the condition holds in all that are left.
    fn narrow(&mut self, condition: &Condition, words: &[usize]) -> Option<bool> {
        let (left, right) =
            (self.value(&condition.left, words)?, self.value(&condition.right, words)?);
        let ([left_least, left_most], [right_least, right_most]) =
            (self.bounds(left)?, self.bounds(right)?);
        left_least.checked_sub(right_most).and(left_most.checked_sub(right_least))?;
        let difference = left.minus(right);
        let [least, most] = self.bounds(difference)?;
        let is_possible = [least < 0, least <= 0 && most >= 0, most > 0];
        let may_be =
            |holds| (0..3).any(|order| is_possible[order] && condition.holds_if[order] == holds);
        self.is_empty |= !may_be(true);
        if !may_be(true) || !may_be(false) {
            return Some(true);
        }
        let mut moving = (0..self.count).filter(|&index| difference.steps[index] != 0);
        let (Some(index), None) = (moving.next(), moving.next()) else { return Some(false) };
        let (step, variable) = (i128::from(difference.steps[index]), &mut self.variables[index]);
        let holds = |at: i128| {
            condition.holds_if
                [((i128::from(difference.base) + step * at).cmp(&0) as i8 + 1) as usize]
        };
        // The outcome changes only next to the root.
        let root = -i128::from(difference.base) / step;
        let [least, most] = [variable.least, variable.most].map(i128::from);
        let places = [least, root - 1, root, root + 1, most].map(|at| at.clamp(least, most));
        let Some(first) = places.iter().position(|&at| holds(at)) else {
            self.is_empty = true;
            return Some(true);
        };
        let last = places.iter().rposition(|&at| holds(at))?;
        (variable.least, variable.most) = (places[first] as i64, places[last] as i64);
        Some(places[first..last].iter().all(|&at| holds(at)))
    }

    pub fn value(&mut self, term: &Term, words: &[usize]) -> Option<Affine> {
        let mut fold =
            |terms: &[Term], combine: &dyn Fn(&mut Space, Affine, Affine) -> Option<Affine>| {
                let first = self.value(terms.first()?, words)?;
                terms[1..].iter().try_fold(first, |so_far, term| {
                    let next = self.value(term, words)?;
                    combine(self, so_far, next)
                })
            };
        match term {
            Term::Constant(_) | Term::Parameter(_) | Term::Iteration => {
                term.value(words).map(Affine::constant)
            }
            Term::Sum(terms) => fold(terms, &|_, left, right| Some(left.plus(right))),
            Term::Product(terms) => fold(terms, &Space::product),
            Term::Greatest(terms) => {
                fold(terms, &|space, left, right| space.extreme(left, right, Ordering::Greater))
            }
            Term::Least(terms) => {
                fold(terms, &|space, left, right| space.extreme(left, right, Ordering::Less))
            }
            Term::Counter(number, runs) => self.counter(*number, runs, words),
            Term::Signed(bits, term) => {
                self.value(term, words).and_then(|narrow| self.extend(narrow, *bits, true))
            }
            Term::Unsigned(bits, term) => {
                self.value(term, words).and_then(|narrow| self.extend(narrow, *bits, false))
            }
            Term::Quotient(dividend, divisor) => {
                let divisor =
                    self.value(divisor, words)?.as_constant().filter(|&divisor| divisor > 0)?;
                let dividend = self.value(dividend, words)?;
                self.anywhere(self.bounds(dividend)?.map(|end| end / divisor))
            }
        }
    }

    fn add(&mut self, variable: Variable) -> Option<usize> {
        *self.variables.get_mut(self.count)? = variable;
        self.is_empty |= variable.most < variable.least;
        self.count += 1;
        Some(self.count - 1)
    }

    fn variable(&self, index: usize) -> Affine {
        let Variable { least, most, .. } = self.variables[index];
        match least < most {
            true => Affine { base: 0, steps: std::array::from_fn(|other| (other == index).into()) },
            false => Affine::constant(least),
        }
    }

    /// A value of which only the bounds are known.
    fn anywhere(&mut self, [least, most]: [i64; 2]) -> Option<Affine> {
        if least == most {
            return Some(Affine::constant(least));
        }
        self.is_exact = false;
        self.add(Variable { counter: None, least, most }).map(|index| self.variable(index))
    }

    fn counter(&mut self, number: usize, runs: &Term, words: &[usize]) -> Option<Affine> {
        if let Some(index) = self.variables().iter().position(|known| known.counter == Some(number))
        {
            return Some(self.variable(index));
        }
        let runs = self.value(runs, words)?;
        let [fewest, most] = self.bounds(runs)?;
        self.is_exact &= fewest == most;
        let index =
            self.add(Variable { counter: Some(number), least: 0, most: most.max(0) - 1 })?;
        Some(self.variable(index))
    }

    fn product(&mut self, left: Affine, right: Affine) -> Option<Affine> {
        match (left.as_constant(), right.as_constant()) {
            (Some(factor), _) => Some(right.map(|number| number.wrapping_mul(factor))),
            (_, Some(factor)) => Some(left.map(|number| number.wrapping_mul(factor))),
            _ => {
                let ([a, b], [c, d]) = (self.bounds(left)?, self.bounds(right)?);
                let corners =
                    [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
                self.anywhere([*corners.iter().min()?, *corners.iter().max()?])
            }
        }
    }

    fn extreme(&mut self, left: Affine, right: Affine, wanted: Ordering) -> Option<Affine> {
        let ([a, b], [c, d]) = (self.bounds(left)?, self.bounds(right)?);
        let pick =
            |first: i64, second: i64| if first.cmp(&second) == wanted { first } else { second };
        let lead = a.checked_sub(d).and(b.checked_sub(c)).and(self.bounds(left.minus(right)));
        match lead.map(|ends| ends.map(|end| end.cmp(&0))) {
            Some(orders) if !orders.contains(&wanted.reverse()) => Some(left),
            Some(orders) if !orders.contains(&wanted) => Some(right),
            _ => self.anywhere([pick(a, c), pick(b, d)]),
        }
    }

    /// Only the low bits of `narrow` are right.
    fn extend(&mut self, narrow: Affine, bits: u32, is_signed: bool) -> Option<Affine> {
        let spare = 64_u32.checked_sub(bits).filter(|&spare| spare < 64)?;
        let [least, most] = match is_signed {
            true => [i64::MIN >> spare, i64::MAX >> spare],
            false => [0, (u64::MAX >> spare.max(1)) as i64],
        };
        let mut value = narrow.map(|number| number << spare >> spare);
        if !is_signed && spare > 0 && self.bounds(value)?[1] < 0 {
            value.base = value.base.wrapping_add(most).wrapping_add(1);
        }
        match self.bounds(value)? {
            [low, high] if least <= low && high <= most => Some(value),
            _ => (spare > 0).then(|| self.anywhere([least, most]))?,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Term::*, *};
    use std::collections::BTreeSet;

    const COUNTS: [i64; 2] = [9, 4];

    fn any_term(random: &mut fastrand::Rng, depth: u32) -> Term {
        let kind = if depth == 0 { random.usize(..3) } else { random.usize(1..11) };
        let number = Constant(random.i64(-4..12));
        let mut part = || any_term(random, depth.saturating_sub(1));
        let mut whole = || Signed(7, part().into());
        match kind {
            0 | 1 => Counter(kind, Constant(COUNTS[kind]).into()),
            2 => number,
            3 | 4 => Sum(vec![whole(), whole()]),
            5 => Product(vec![whole(), number]),
            6 => Product(vec![whole(), whole()]),
            7 => Quotient(whole().into(), number.into()),
            8 => Greatest(vec![whole(), whole()]),
            9 => Least(vec![whole(), whole()]),
            _ => Unsigned(5, whole().into()),
        }
    }

    fn at(term: &Term, point: [i64; 2]) -> i64 {
        match term {
            Counter(number, _) => point[*number],
            Sum(terms) => at(&terms[0], point) + at(&terms[1], point),
            Product(terms) => at(&terms[0], point) * at(&terms[1], point),
            Greatest(terms) => at(&terms[0], point).max(at(&terms[1], point)),
            Least(terms) => at(&terms[0], point).min(at(&terms[1], point)),
            Quotient(dividend, divisor) => at(dividend, point) / at(divisor, point).max(1),
            Signed(bits, term) => {
                Signed(*bits, Constant(at(term, point)).into()).value(&[]).unwrap()
            }
            Unsigned(bits, term) => at(term, point).rem_euclid(1 << bits),
            constant => constant.value(&[]).unwrap(),
        }
    }

    #[test]
    fn a_formula_covers_its_term_and_no_more_where_it_is_exact() {
        let (mut random, mut narrowed) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..20_000 {
            let (term, left, right) =
                (any_term(&mut random, 2), any_term(&mut random, 1), any_term(&mut random, 0));
            let condition = Condition { left, right, holds_if: [(); 3].map(|()| random.bool()) };
            let all = Space::of([(0, [0, COUNTS[0] - 1])].into_iter()).unwrap();
            let mut space = all;
            space.value(&Counter(1, Constant(COUNTS[1]).into()), &[]);
            space.assume(&condition, &[]);
            let Some(formula) = space.value(&term, &[]) else { continue };
            let holds = |&point: &[i64; 2]| {
                let order = at(&condition.left, point).cmp(&at(&condition.right, point));
                condition.holds_if[(order as i8 + 1) as usize]
            };
            let points = (0..COUNTS[0]).flat_map(|i| (0..COUNTS[1]).map(move |j| [i, j]));
            let values: BTreeSet<_> = points.filter(holds).map(|point| at(&term, point)).collect();
            if space.is_empty {
                assert!(values.is_empty(), "{condition:?}");
                continue;
            }
            let [least, most] = space.bounds(formula).unwrap();
            assert!(
                values.iter().all(|value| (least..=most).contains(value)),
                "{term:?} {condition:?}"
            );
            if space.is_exact {
                let [i, j] =
                    [0, 1].map(|index| space.variables[index].least..=space.variables[index].most);
                let of_row = |i| {
                    j.clone()
                        .map(move |j| formula.base + formula.steps[0] * i + formula.steps[1] * j)
                };
                assert_eq!(
                    i.flat_map(of_row).collect::<BTreeSet<_>>(),
                    values,
                    "{term:?} {condition:?}"
                );
                narrowed += usize::from(space.variables[0] != all.variables[0]);
            }
        }
        assert!(narrowed > 500);
    }
}
