//! Proves that an iteration reads only what it has itself written of a private variable.
//!
//! Writes that are sure to come first must cover every byte that a read may touch. It knows single writes and
//! loops that fill a range with no gap.

use super::read_pointer;
use super::spans::{Linear, Span};
use crate::llvm::{Loop, Loops, Module, Value};

/// Metadata on a variable whose life starts anew in each iteration, so that it needs no proof.
pub const FRESH_MARK: &str = "berth.fresh";
/// On one that is fresh only in that the kernel [checks](crate::import::lift::poison) it.
pub const POISONED_MARK: &str = "berth.poisoned";

pub struct Scratch<'l> {
    module: &'l Module,
    loops: &'l Loops,
    parallel: Loop<'l>,
    variable: Value,
    /// The iteration's writes that go to this variable and to no other.
    writes: Vec<Value>,
}

impl<'l> Scratch<'l> {
    pub fn new(module: &'l Module, loops: &'l Loops, parallel: Loop<'l>, variable: Value) -> Self {
        let mut writes = parallel.instructions();
        writes.retain(|&at| at.written().is_some_and(|to| to.underlying_object() == variable));
        Scratch { module, loops, parallel, variable, writes }
    }

    /// A read after the loop is judged by the end of an iteration.
    pub fn covers(&self, read: Value) -> bool {
        let is_in_loop = self.loops.around(read.block()).any(|around| around == self.parallel);
        let end = || self.parallel.latch().map(Value::terminator);
        let Some(place) = is_in_loop.then_some(read).or_else(end) else { return false };
        let written = self.written_before(place);
        let own =
            read_pointer(read).and_then(|pointer| Span::of(self.module, self.loops, read, pointer));
        let hulls = own.into_iter().flat_map(|span| span.hulls(self.loops, read));
        let whole = Span::of_variable(self.module, self.loops, self.variable);
        hulls.chain(whole).any(|needed| is_covered(&needed, &written))
    }

    fn written_before(&self, place: Value) -> Vec<Span<'l>> {
        let mut spans = Vec::new();
        for around in self.loops.around(place.block()) {
            spans.extend(self.written_in(around, place));
            if around == self.parallel {
                break;
            }
            spans.extend(self.filled(around, &Linear::iterations_done(around)));
        }
        spans
    }

    /// What the running iteration of a loop has written for sure when it comes to a place.
    fn written_in(&self, of: Loop<'l>, place: Value) -> Vec<Span<'l>> {
        let (mut spans, mut inner_loops) = (Vec::new(), Vec::new());
        for &write in &self.writes {
            let around: Vec<_> = self.loops.around(write.block()).collect();
            match around.iter().position(|&outer| outer == of) {
                Some(0) if write != place && self.loops.dominates(write, place) => spans.extend(
                    write.written().and_then(|to| Span::of(self.module, self.loops, write, to)),
                ),
                Some(depth @ 1..) if !inner_loops.contains(&around[depth - 1]) => {
                    inner_loops.push(around[depth - 1])
                }
                _ => {}
            }
        }
        for inner in inner_loops {
            let has_ended = self.loops.dominates(inner.header().terminator(), place)
                && !inner.blocks().contains(&place.block());
            if let Some(iterations) = Linear::iterations(self.loops, inner).filter(|_| has_ended) {
                spans.extend(self.filled(inner, &iterations));
            }
        }
        spans
    }

    /// What so many whole iterations of a loop write.
    fn filled(&self, of: Loop<'l>, iterations: &Linear<'l>) -> Vec<Span<'l>> {
        let each =
            of.latch().map_or_else(Vec::new, |latch| self.written_in(of, latch.terminator()));
        let longest = |span: &Span<'l>| {
            let is_longer = |end: &Linear<'l>| end.past(&span.start);
            let end = ends_from(&span.start, &each).into_iter().max_by_key(is_longer)?;
            Span { start: span.start.clone(), end }.filled_by(self.loops, of, iterations)
        };
        each.iter().filter_map(longest).collect()
    }
}

fn is_covered<'l>(needed: &Span<'l>, written: &[Span<'l>]) -> bool {
    ends_from(&needed.start, written).iter().any(|end| needed.end.is_at_most(end))
}

/// The places up to which the spans leave no gap, from `start` on.
fn ends_from<'l>(start: &Linear<'l>, spans: &[Span<'l>]) -> Vec<Linear<'l>> {
    let (mut ends, mut unused, mut next) = (vec![start.clone()], spans.to_vec(), 0);
    while let Some(end) = ends.get(next).cloned() {
        ends.extend(unused.extract_if(.., |span| span.start.is_at_most(&end)).map(|span| span.end));
        next += 1;
    }
    ends
}
