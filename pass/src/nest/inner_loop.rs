//! Proves that the rounds of the loop within a nest's iteration are independent of each other.
//!
//! Either the source promises it, or each array that is written is touched at one address in a round, which no
//! other round has. That relies on the launch's check that nothing written overlaps any other operand.

use super::{Nest, accumulators, address, is_inert, is_read_only, moved};
use crate::analysis::footprint::Model;
use crate::analysis::formula::{self, Formula, Leaf};
use crate::llvm::{Evolution, Loop, Module, Recurrence, Value};
use berth_abi::Term;
use std::collections::{HashMap, HashSet};
use std::ffi::CStr;

/// What lies around the loop is repeated for every round, so it has to be short.
const MOST_AROUND: usize = 64;

pub const CARRIES: &str = "a round uses a value from the one before, or leaves one behind";
pub const CONFLICTS: &str = "one round may touch what another writes";
const PARALLEL: &CStr = c"berth.loop.parallel";

/// What the source says of a loop's rounds. Under either promise its sums may be reordered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    None,
    /// They may run in lockstep, so no access depends on itself or on a later one of an earlier round.
    Simd,
    /// They may run in any order.
    Parallel,
}

impl Promise {
    pub fn of(inner: Loop) -> Promise {
        match [PARALLEL, c"llvm.loop.parallel_accesses"].map(|name| inner.has_hint(name)) {
            [true, _] => Promise::Parallel,
            [_, true] => Promise::Simd,
            _ => Promise::None,
        }
    }

    /// LLVM is not to unroll it away meanwhile.
    pub fn mark_parallel(inner: Loop) {
        inner.hint(PARALLEL, 1);
        inner.hint(c"llvm.loop.unroll.count", 1);
    }

    pub fn allow_unrolling(inner: Loop) {
        inner.hint(c"llvm.loop.unroll.count", 4);
    }
}

/// The loops that the source gives to a team's threads.
pub fn written_parallel(nest: &Nest) -> Vec<Loop<'_>> {
    let mut loops = nest.inner_loops();
    loops.retain(|&inner| Promise::of(inner) == Promise::Parallel);
    loops
}

/// An iteration has a loop whose length is no launch term.
pub fn is_uneven(module: &Module, nest: &Nest) -> bool {
    let model = Model::new(module, nest.function, &nest.loops);
    nest.inner_loops().into_iter().any(|inner| model.rounds(inner).is_none())
}

pub struct Independent<'n> {
    pub inner: Loop<'n>,
    pub rounds: Term,
    /// The phis that count, each with its step.
    pub counters: Vec<(Value, Evolution<'n>)>,
}

/// `None` if the iteration has no loop; else the proof, or why there is none. Outside the loop the iteration has
/// no effect, so it may be repeated for each round.
pub fn independent<'n>(
    module: &Module,
    nest: &'n Nest,
) -> Option<Result<Independent<'n>, &'static str>> {
    let mut outermost = nest.inner_loops();
    outermost.retain(|one| nest.loops.around(one.header()).count() == 2);
    Some(match outermost[..] {
        [] => return None,
        [inner] => prove(module, nest, inner),
        _ => Err("an iteration has several loops"),
    })
}

fn prove<'n>(
    module: &Module,
    nest: &'n Nest,
    inner: Loop<'n>,
) -> Result<Independent<'n>, &'static str> {
    let rounds = Model::new(module, nest.function, &nest.loops).rounds(inner);
    let rounds = rounds.ok_or("its bounds are not simple formulas of the kernel's arguments")?;
    let inside: HashSet<_> = inner.instructions().into_iter().collect();
    let sums = accumulators::through(nest, inner).ok_or(CARRIES)?;
    let phis = inner.header().phis().into_iter().filter(|phi| !sums.contains(phi));
    let counters = phis.map(|phi| Some((phi, step(nest, inner, phi)?)));
    let counters = counters.collect::<Option<_>>().ok_or(CARRIES)?;
    let is_used_later = |one: &Value| one.users().iter().any(|user| !inside.contains(user));
    if inside.difference(&sums).any(is_used_later) {
        return Err(CARRIES);
    }
    let around: Vec<_> = nest.body().into_iter().filter(|one| !inside.contains(one)).collect();
    if around.len() > MOST_AROUND || !around.iter().all(|&one| is_inert(one) || is_read_only(one)) {
        return Err("the iteration does other work besides");
    }
    match are_independent(module, nest, inner, true) {
        true => Ok(Independent { inner, rounds, counters }),
        false => Err(CONFLICTS),
    }
}

/// What each round adds to a value.
pub fn step<'n>(nest: &'n Nest, inner: Loop<'n>, value: Value) -> Option<Evolution<'n>> {
    let Recurrence { step, of, .. } = nest.loops.recurrence(nest.loops.evolution(value)?)?;
    (of == inner && nest.loops.is_known_before(step, inner)).then_some(step)
}

/// The bytes by which each round moves an access, if that is a constant.
pub fn stride(nest: &Nest, inner: Loop, access: Value) -> Option<i64> {
    nest.loops.constant(step(nest, inner, address(access)?)?)
}

/// How close the values of any two of fewer than 2^31 rounds can come. `is_narrow` within an index of 32 bits.
fn least_distance(nest: &Nest, inner: Loop, formula: &Formula, is_narrow: bool) -> Option<u64> {
    let moves = |part: &&Formula| {
        !part.parameters().into_iter().all(|leaf| leaf.is_fixed_in(&nest.loops, inner))
    };
    match formula {
        &Term::Parameter(Leaf::Done(of)) if of == inner => Some(1),
        Term::Sum(parts) => {
            let [only] = parts.iter().filter(moves).collect::<Vec<_>>()[..] else { return None };
            least_distance(nest, inner, only, is_narrow)
        }
        Term::Product(factors) => {
            let [Term::Constant(factor), only] = &factors[..] else { return None };
            factor.unsigned_abs().checked_mul(least_distance(nest, inner, only, is_narrow)?)
        }
        // It may wrap around, but with such a step it meets no earlier value.
        Term::Signed(32, index) | Term::Unsigned(32, index) if !is_narrow => {
            least_distance(nest, inner, index, true).filter(|step| step % 4 != 0).map(|_| 1)
        }
        _ => None,
    }
}

/// As far as memory goes. `is_disjoint` if the launch checks that nothing written overlaps another operand.
pub fn are_independent(module: &Module, nest: &Nest, inner: Loop, is_disjoint: bool) -> bool {
    match Promise::of(inner) {
        Promise::Parallel => true,
        promise => is_disjoint && nest.is_plain() && has_own_elements(module, nest, inner, promise),
    }
}

fn has_own_elements(module: &Module, nest: &Nest, inner: Loop, promise: Promise) -> bool {
    let parameters = nest.function.parameters();
    let mut addresses = HashMap::new();
    let accesses = inner.instructions().into_iter().filter(|&at| address(at).is_some());
    accesses.filter(|&at| !is_read_only(at)).all(|access| {
        let pointer = address(access).expect("an access");
        let (object, evolution) = (pointer.underlying_object(), nest.loops.evolution(pointer));
        let bytes = module.size_of(moved(access).type_of());
        (parameters.contains(&object) || object.is_variable())
            && evolution.is_some_and(|address| match promise {
                Promise::Simd => !nest.loops.is_known_before(address, inner),
                _ => {
                    least_distance(nest, inner, &formula::of(&nest.loops, address), false)
                        >= Some(bytes)
                }
            })
            && *addresses.entry(object).or_insert((evolution, bytes)) == (evolution, bytes)
    })
}
