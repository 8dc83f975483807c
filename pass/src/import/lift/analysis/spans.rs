//! The bytes of a small variable that an access touches, as linear formulas that can be compared.
//!
//! It assumes that accesses stay within their variables, so that no index of 32 bits wraps around.

use super::accessed_bytes;
use crate::llvm::{Evolution, Kind, Loop, Loops, Module, Value};

#[derive(Clone, Copy, PartialEq)]
enum Atom<'l> {
    Opaque(Evolution<'l>),
    /// How many iterations of a loop have ended.
    Done(Loop<'l>),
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
        Linear::atom(Atom::Done(of))
    }

    fn of_evolution(loops: &'l Loops, evolution: Evolution<'l>) -> Linear<'l> {
        let node = loops.node(evolution);
        let parts = || node.operands.iter().map(|&part| Linear::of_evolution(loops, part));
        let is_wide = |part: Evolution| loops.node(part).bits >= 32 && node.bits >= 32;
        let number = |part: Evolution| loops.node(part).value?.as_integer();
        let linear = match (node.kind, &node.operands[..]) {
            (Kind::Value, _) => number(evolution).map(Linear::constant),
            (Kind::Sum, _) => parts().reduce(|sum, part| sum.plus(&part, 1)),
            (Kind::Product, &[factor, rest]) => number(factor)
                .map(|factor| Linear::default().plus(&Linear::of_evolution(loops, rest), factor)),
            (Kind::Signed | Kind::Unsigned | Kind::Truncated, &[part]) if is_wide(part) => {
                parts().next()
            }
            (Kind::Recurrence, &[start, step]) => {
                number(step).zip(node.in_loop).map(|(step, of)| {
                    Linear::of_evolution(loops, start).plus(&Linear::iterations_done(of), step)
                })
            }
            _ => None,
        };
        linear.unwrap_or_else(|| Linear::atom(Atom::Opaque(evolution)))
    }

    /// How often a loop with one exit runs its last block, unless that is never.
    pub fn iterations(loops: &'l Loops, of: Loop<'l>) -> Option<Linear<'l>> {
        let (exiting, repeats) = (of.exiting()?, loops.repeats(of, true)?);
        let repeats = Linear::of_evolution(loops, repeats);
        if Some(exiting) == of.latch() {
            return Some(repeats.plus(&Linear::constant(1), 1));
        }
        // From `start` up to `end` they are `max(start, end) - start`, and likewise downwards.
        let without_maximum = repeats.terms.iter().find_map(|&(atom, factor)| {
            let Atom::Opaque(evolution) = atom else { return None };
            let node = loops.node(evolution);
            let (
                &[left, right],
                (Kind::SignedMax | Kind::UnsignedMax, 1)
                | (Kind::SignedMin | Kind::UnsignedMin, -1),
            ) = (&node.operands[..], (node.kind, factor))
            else {
                return None;
            };
            let [left, right] =
                [left, right].map(|side| repeats.with(atom, &Linear::of_evolution(loops, side)));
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
        for &(atom, own) in &other.terms {
            match sum.terms.iter_mut().find(|(known, _)| *known == atom) {
                Some((_, known)) => *known = known.wrapping_add(own.wrapping_mul(factor)),
                None => sum.terms.push((atom, own.wrapping_mul(factor))),
            }
        }
        sum.terms.retain(|&(_, factor)| factor != 0);
        sum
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
            && terms.iter().all(|&(atom, factor)| matches!(atom, Atom::Done(_)) && factor > 0)
    }

    fn factor_of(&self, atom: Atom<'l>) -> i64 {
        self.terms.iter().find(|(known, _)| *known == atom).map_or(0, |&(_, factor)| factor)
    }

    fn with(&self, atom: Atom<'l>, value: &Linear<'l>) -> Linear<'l> {
        self.plus(&value.plus(&Linear::atom(atom), -1), self.factor_of(atom))
    }

    /// What each iteration of a loop adds, if nothing else in it changes there.
    fn step(&self, loops: &Loops, of: Loop<'l>) -> Option<i64> {
        let is_fixed = |&(atom, _): &(Atom, i64)| match atom {
            Atom::Opaque(evolution) => loops.is_known_before(evolution, of),
            Atom::Done(other) => other == of || !of.blocks().contains(&other.header()),
        };
        self.terms.iter().all(is_fixed).then(|| self.factor_of(Atom::Done(of)))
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
                side.with(Atom::Done(of), &if is_last { last.clone() } else { Linear::default() })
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
        let first = |side: &Linear<'l>| side.with(Atom::Done(of), &Linear::default());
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
