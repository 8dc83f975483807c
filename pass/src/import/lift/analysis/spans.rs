//! The bytes of a small variable that an access touches, as linear formulas that can be compared.
//!
//! It assumes that accesses stay within their variables, so that no index of 32 bits wraps around.

use super::accessed_bytes;
use crate::analysis::formula::{Formula, Leaf, Translator};
use crate::llvm::{Evolution, Loop, Loops, Module, Value};
use berth_abi::Term;
use std::collections::HashSet;

/// A formula that is no sum or multiple of others.
type Atom<'l> = Formula<'l>;

fn done(of: Loop) -> Atom {
    Term::Parameter(Leaf::Done(of))
}

#[derive(Clone, Default)]
pub struct Linear<'l> {
    constant: i64,
    /// No factor is 0.
    terms: Vec<(Atom<'l>, i64)>,
}

#[derive(Clone)]
pub struct Span<'l> {
    pub start: Linear<'l>,
    pub end: Linear<'l>,
}

impl<'l> Linear<'l> {
    pub fn of(loops: &'l Loops, value: Value) -> Option<Linear<'l>> {
        Some(Linear::of_evolution(loops, loops.evolution(value)?))
    }

    fn constant(constant: i64) -> Linear<'l> {
        Linear { constant, terms: Vec::new() }
    }

    fn atom(atom: Atom<'l>) -> Linear<'l> {
        Linear { constant: 0, terms: vec![(atom, 1)] }
    }

    pub fn iterations_done(of: Loop<'l>) -> Linear<'l> {
        Linear::atom(done(of))
    }

    fn of_evolution(loops: &'l Loops, evolution: Evolution<'l>) -> Linear<'l> {
        let of_formula = || Linear::of_formula(&Translator::new(loops).extended(evolution, false));
        loops.constant(evolution).map_or_else(of_formula, Linear::constant)
    }

    fn of_formula(formula: &Formula<'l>) -> Linear<'l> {
        match formula {
            &Term::Constant(number) => Linear::constant(number),
            Term::Sum(parts) => parts
                .iter()
                .fold(Linear::default(), |sum, part| sum.plus(&Linear::of_formula(part), 1)),
            Term::Product(factors) => match &factors[..] {
                [Term::Constant(factor), rest] => {
                    Linear::default().plus(&Linear::of_formula(rest), *factor)
                }
                _ => Linear::atom(formula.clone()),
            },
            Term::Signed(32.., inner) | Term::Unsigned(32.., inner) => Linear::of_formula(inner),
            _ => Linear::atom(formula.clone()),
        }
    }

    /// How often a loop with one exit runs its last block, unless that is never.
    pub fn iterations(loops: &'l Loops, of: Loop<'l>) -> Option<Linear<'l>> {
        let (exiting, repeats) = (of.exiting()?, loops.repeats(of, true)?);
        let repeats = Linear::of_evolution(loops, repeats);
        if Some(exiting) == of.latch() {
            return Some(repeats.plus(&Linear::constant(1), 1));
        }
        // From `start` up to `end` they are `max(start, end) - start`, and likewise downwards.
        let without_maximum = repeats.terms.iter().find_map(|(atom, factor)| {
            let ((Term::Greatest(sides), 1) | (Term::Least(sides), -1)) = (atom, factor) else {
                return None;
            };
            let [left, right] = &sides[..] else { return None };
            let [left, right] =
                [left, right].map(|side| repeats.with(atom, &Linear::of_formula(side)));
            match [left.as_constant(), right.as_constant()] {
                [Some(0), _] => Some(right),
                [_, Some(0)] => Some(left),
                _ => None,
            }
        });
        (exiting == of.header()).then(|| without_maximum.unwrap_or(repeats))
    }

    /// Adds a multiple of another.
    pub fn plus(&self, other: &Linear<'l>, factor: i64) -> Linear<'l> {
        let mut sum = self.clone();
        sum.constant = sum.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for (atom, own) in &other.terms {
            match sum.terms.iter_mut().find(|(known, _)| known == atom) {
                Some((_, known)) => *known = known.wrapping_add(own.wrapping_mul(factor)),
                None => sum.terms.push((atom.clone(), own.wrapping_mul(factor))),
            }
        }
        sum.terms.retain(|&(_, factor)| factor != 0);
        sum
    }

    /// The terms that have one of these values in them, if they have nothing that a loop computes.
    pub fn part_from(&self, loops: &Loops, values: &HashSet<Value>) -> Option<Linear<'l>> {
        let value = |leaf: &Leaf| match *leaf {
            Leaf::Opaque(evolution) => loops.value(evolution),
            Leaf::Done(_) => None,
        };
        let mut terms = Vec::new();
        for term @ (atom, _) in &self.terms {
            let leaves = atom.parameters();
            let is_unknown = |leaf: &Leaf| matches!(leaf, Leaf::Opaque(_)) && value(leaf).is_none();
            (!leaves.iter().any(is_unknown)).then_some(())?;
            if leaves.iter().filter_map(&value).any(|used| values.contains(&used)) {
                let is_fixed =
                    |used: Value| !used.is_instruction() || loops.holding(used).is_none();
                leaves.iter().all(|leaf| value(leaf).is_some_and(is_fixed)).then_some(())?;
                terms.push(term.clone());
            }
        }
        Some(Linear { constant: 0, terms })
    }

    fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// How far it is past another, if that is constant.
    pub fn past(&self, other: &Linear<'l>) -> Option<i64> {
        self.plus(other, -1).as_constant()
    }

    pub fn is_at_most(&self, other: &Linear<'l>) -> bool {
        let Linear { constant, terms } = other.plus(self, -1);
        constant >= 0
            && terms
                .iter()
                .all(|(atom, factor)| matches!(atom, Term::Parameter(Leaf::Done(_))) && *factor > 0)
    }

    pub fn factor_of_loop(&self, of: Loop<'l>) -> i64 {
        self.factor_of(&done(of))
    }

    fn factor_of(&self, atom: &Atom<'l>) -> i64 {
        self.terms.iter().find(|(known, _)| known == atom).map_or(0, |&(_, factor)| factor)
    }

    fn with(&self, atom: &Atom<'l>, value: &Linear<'l>) -> Linear<'l> {
        self.plus(&value.plus(&Linear::atom(atom.clone()), -1), self.factor_of(atom))
    }

    /// What each iteration of a loop adds, if nothing else in it changes there.
    fn step(&self, loops: &Loops, of: Loop<'l>) -> Option<i64> {
        let is_fixed = |(atom, _): &(Atom<'l>, i64)| {
            *atom == done(of)
                || atom.parameters().into_iter().all(|leaf| leaf.is_fixed_in(loops, of))
        };
        self.terms.iter().all(is_fixed).then(|| self.factor_of(&done(of)))
    }
}

impl<'l> Span<'l> {
    /// Of one of an access's pointers.
    pub fn of(module: &Module, loops: &'l Loops, at: Value, pointer: Value) -> Option<Span<'l>> {
        let start = Linear::of(loops, pointer)?;
        Some(Span { end: start.plus(&Linear::of(loops, accessed_bytes(module, at))?, 1), start })
    }

    pub fn of_variable(module: &Module, loops: &'l Loops, variable: Value) -> Option<Span<'l>> {
        let (start, bytes) = (Linear::of(loops, variable)?, module.size_of_object(variable)?);
        Some(Span { end: start.plus(&Linear::constant(bytes as i64), 1), start })
    }

    /// It, and then what holds it in all iterations of each loop around `at`, as far as is known.
    pub fn hulls(self, loops: &'l Loops, at: Value) -> impl Iterator<Item = Span<'l>> {
        let mut around = loops.around(at.block());
        std::iter::successors(Some(self), move |span| {
            let of = around.next()?;
            let steps = [span.start.step(loops, of)?, span.end.step(loops, of)?];
            if steps == [0, 0] {
                return Some(span.clone());
            }
            // The test at a loop's top runs once more than the rest.
            let is_in_test = at.block() == of.header() && of.exiting() != of.latch();
            let last = Linear::iterations(loops, of)
                .filter(|_| !is_in_test)?
                .plus(&Linear::constant(1), -1);
            let at = |side: &Linear<'l>, is_last: bool| {
                side.with(&done(of), &if is_last { last.clone() } else { Linear::default() })
            };
            Some(Span { start: at(&span.start, steps[0] < 0), end: at(&span.end, steps[1] > 0) })
        })
    }

    /// What so many of a loop's iterations fill with no gap, if each fills this span.
    pub fn filled_by(
        &self,
        loops: &Loops,
        of: Loop<'l>,
        iterations: &Linear<'l>,
    ) -> Option<Span<'l>> {
        let (bytes, step) = (self.end.past(&self.start)?, self.start.step(loops, of)?);
        let first = |side: &Linear<'l>| side.with(&done(of), &Linear::default());
        let (start, end) = (first(&self.start), first(&self.end));
        (step != 0 && step.checked_abs()? <= bytes).then(|| match step > 0 {
            true => Span { end: start.plus(iterations, step), start },
            false => Span { start: end.plus(iterations, step), end },
        })
    }

    pub fn is_disjoint(&self, other: &Span<'l>) -> bool {
        self.end.is_at_most(&other.start) || other.end.is_at_most(&self.start)
    }
}
