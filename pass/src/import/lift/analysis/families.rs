//! Guesses which inner loops of a lifted kernel could be [spread](crate::import::lift::spread) over threads too.
//!
//! A *family* is loops that run equally often or step alike through an array, none of them within another. A thread
//! runs the same iteration of each, and repeats the code around them.
//! This proves that no register or private variable then goes from one thread to
//! another. Whether the threads share any other byte is for the launch to prove, from the [`Reach`]es.

use super::arrays::Arrays;
use super::marks::{self, Marked};
use super::reaches::Reaches;
use super::scratch::{POISONED_MARK, Scratch};
use super::spans::Linear;
use super::variables::Variable;
use super::{closure, is_atomic, read_pointer};
use crate::analysis::footprint::Model;
use crate::llvm::{Loop, Loops, Module, Opcode, Value};
use berth_abi::lifted::Reach;
use berth_abi::{Access, Term, Touch};
use std::collections::HashSet;

const MOST_FAMILIES: usize = 3;
/// A shorter loop is better unrolled.
const LEAST_ITERATIONS: i64 = 16;
/// How far apart the iterations may be that a recurrence is looked for in.
const FARTHEST: i64 = 2;

pub struct Family {
    pub members: Vec<Member>,
    /// The arrays that only code around the loops touches, and its writes to them. The first thread makes those.
    pub first_arrays: Vec<usize>,
    pub first_writes: Vec<Value>,
    /// The variables that the loops index, so that all threads of an iteration have one copy.
    pub shared: Vec<Value>,
    /// The variables that are scratch space within one iteration of a member, with its header.
    pub own: Vec<Own>,
}

pub struct Member {
    pub header: Value,
    /// As a [`Term::Counter`] has it.
    pub number: usize,
    pub count: Term,
}

pub struct Own {
    pub slot: Value,
    pub header: Value,
    pub is_proved: bool,
}

/// Loops, each with its count.
type Group<'l> = Vec<(Loop<'l>, Term)>;

struct Kernel<'k> {
    module: &'k Module,
    loops: &'k Loops,
    parallel: Loop<'k>,
    arrays: &'k Arrays,
    instructions: Vec<Value>,
    variables: Vec<Variable>,
}

/// Those that only their addresses can still rule out, outermost first. The loop must carry nothing, and have no tail.
pub fn candidates(module: &Module, function: Value, arrays: &Arrays) -> Vec<Family> {
    let loops = &Loops::of(function);
    let parallel = Marked::of_kernel(function).as_loop(loops).expect("checked when it was cut");
    let (instructions, variables) = (function.instructions(), Variable::all(module, function));
    let is_unusual = |&at: &Value| {
        let takes_pointer = || at.arguments().iter().any(|word| word.type_of().is_pointer());
        is_atomic(at)
            || (at.is_call() && at.written().is_none() && !marks::is_mark(at) && takes_pointer())
            || (at.written().is_some_and(|to| arrays.of(to).is_some())
                && !marks::is_in_iteration(loops, at))
    };
    if !parallel.header().phis().is_empty()
        || instructions.iter().any(is_unusual)
        || !variables.iter().all(Variable::is_by_itself)
    {
        return Vec::new();
    }
    let kernel = Kernel { module, loops, parallel, arrays, instructions, variables };
    let groups = by_count(&Model::new(module, function, loops), loops, parallel);
    kernel
        .joined_by_steps(groups)
        .into_iter()
        .filter_map(|members| kernel.family(members))
        .collect()
}

/// The reaches must have the accesses to the variables that any candidate would share.
pub fn choose(candidates: Vec<Family>, reaches: &Reaches) -> Vec<Family> {
    let mut chosen: Vec<Family> = Vec::new();
    for family in candidates.into_iter().filter(|family| !seems_dependent(family, reaches)) {
        let clashes = |first: &Family, second: &Family| {
            let is_shared_there = |slot: &Value| second.shared.contains(slot);
            !first.shared.iter().all(is_shared_there)
        };
        if chosen.iter().all(|other| !clashes(other, &family) && !clashes(&family, other)) {
            chosen.push(family);
        }
    }
    chosen.truncate(MOST_FAMILIES);
    chosen
}

/// Terms that agree on these words are taken to be the same.
fn sample(term: &Term) -> Option<i64> {
    let word = |index: usize| Some(Term::Constant(1009 + 61 * (index * index) as i64));
    term.with_leaves(&mut { word })?.value(&[])
}

/// Of loops within each other that run equally often, the outermost are one group, the next another.
fn by_count<'l>(model: &Model, loops: &'l Loops, parallel: Loop<'l>) -> Vec<Group<'l>> {
    let key = |inner: Loop| {
        let count = sample(&model.runs(inner)?)?;
        let is_alike = |&outer: &Loop| model.runs(outer).as_ref().and_then(sample) == Some(count);
        Some((count, loops.around(inner.header()).filter(is_alike).count()))
    };
    let mut inner_loops = loops.within(parallel);
    inner_loops.sort_by_cached_key(|inner| loops.around(inner.header()).count());
    let mut groups: Vec<(_, Vec<_>)> = Vec::new();
    for inner in inner_loops {
        let (Some(count), Some(key)) = (model.runs(inner), key(inner)) else { continue };
        match groups.iter_mut().find(|(known, _)| *known == key) {
            _ if count.value(&[]).is_some_and(|count| count < LEAST_ITERATIONS) => {}
            Some((_, members)) => members.push((inner, count)),
            None => groups.push((key, vec![(inner, count)])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

impl<'k> Kernel<'k> {
    /// Different variables may hold the same count.
    fn joined_by_steps(&self, groups: Vec<Group<'k>>) -> Vec<Group<'k>> {
        let mut joined: Vec<(HashSet<_>, Group)> = Vec::new();
        for group in groups {
            let steps: HashSet<_> =
                group.iter().flat_map(|&(inner, _)| self.steps(inner)).collect();
            let is_nested = |(known, _): &(Loop, Term)| {
                group.iter().any(|(new, _)| {
                    known.blocks().contains(&new.header()) || new.blocks().contains(&known.header())
                })
            };
            let fits = |(known, members): &&mut (HashSet<_>, Group)| {
                !known.is_disjoint(&steps) && !members.iter().any(is_nested)
            };
            match joined.iter_mut().find(fits) {
                Some((known, members)) => {
                    known.extend(steps);
                    members.extend(group);
                }
                None => joined.push((steps, group)),
            }
        }
        joined.into_iter().map(|(_, members)| members).collect()
    }

    /// What the loop touches of all that is written, each with the constant by which an iteration moves the address.
    fn steps(&self, inner: Loop<'k>) -> Vec<(Value, i64)> {
        let step = |at: Value| {
            let to = at.written().or(read_pointer(at))?;
            let array = self.arrays.of(to).map(|array| &self.arrays.all[array]);
            array.is_none_or(|array| array.access == Access::Written).then_some(())?;
            let step = Linear::of(self.loops, to)?.factor_of_loop(inner);
            (step != 0).then(|| (to.underlying_object(), step))
        };
        inner.instructions().into_iter().filter_map(step).collect()
    }

    fn family(&self, mut members: Group) -> Option<Family> {
        members.retain(|&(inner, _)| self.only_counts(inner));
        let inside: HashSet<_> =
            members.iter().flat_map(|(inner, _)| inner.instructions()).collect();
        let blocks = self.instructions[0].function().blocks();
        let member = |(inner, count): &(Loop, Term)| {
            let number = blocks.iter().position(|&block| block == inner.header())?;
            Some(Member { header: inner.header(), number, count: count.clone() })
        };
        let mut family = Family {
            members: members.iter().map(member).collect::<Option<_>>()?,
            first_arrays: Vec::new(),
            first_writes: Vec::new(),
            shared: Vec::new(),
            own: Vec::new(),
        };
        self.sort_arrays(&inside, &mut family)?;
        for variable in &self.variables {
            let is_inside = |at: &Value| inside.contains(at);
            if variable.accesses.iter().any(|at| is_inside(at) && variable.is_written_by(*at)) {
                variable.accesses.iter().all(is_inside).then_some(())?;
                match members.iter().find(|(inner, _)| self.is_scratch_of(*inner, variable)) {
                    Some(&(inner, _)) => family.own.push(self.own(inner, variable)?),
                    None => family.shared.push(variable.slot),
                }
            }
            let is_own = family.own.iter().any(|own| own.slot == variable.slot);
            (is_own || !variable.slot.is_marked(POISONED_MARK)).then_some(())?;
        }
        Some(family)
    }

    /// It tests at its top, and hands nothing on in a register but its counters, to its next iteration.
    fn only_counts(&self, inner: Loop) -> bool {
        let (header, blocks) = (inner.header(), inner.blocks().into_iter().collect::<HashSet<_>>());
        let counts = |phi: Value| {
            let recurrence = self.loops.evolution(phi).and_then(|all| self.loops.recurrence(all));
            recurrence.is_some_and(|by| {
                by.of == inner && self.loops.is_known_before(by.step, self.parallel)
            })
        };
        let stays = |at: Value| at.users().iter().all(|user| blocks.contains(&user.block()));
        inner.latch().is_some_and(|latch| latch != header && latch.successors() == [header])
            && header.condition().is_some()
            && header
                .successors()
                .iter()
                .all(|next| blocks.contains(next) || next.phis().is_empty())
            && header.contents().into_iter().all(Value::is_pure)
            && header.phis().into_iter().all(counts)
            && inner.instructions().into_iter().all(stays)
    }

    /// The loops have all the accesses to a written array, or none. They write at least one.
    fn sort_arrays(&self, inside: &HashSet<Value>, family: &mut Family) -> Option<()> {
        let (mut writes_inside, mut first_reads) = (false, Vec::new());
        let written = self.arrays.all.iter().enumerate();
        for (index, _) in written.filter(|(_, array)| array.access == Access::Written) {
            let is_own = |to: Option<Value>| to.and_then(|to| self.arrays.of(to)) == Some(index);
            let touches = |&at: &Value| is_own(read_pointer(at)) || is_own(at.written());
            let (within, around): (Vec<_>, Vec<_>) = self
                .instructions
                .iter()
                .copied()
                .filter(touches)
                .partition(|at| inside.contains(at));
            (within.is_empty() || around.is_empty()).then_some(())?;
            writes_inside |= !within.is_empty();
            family.first_arrays.extend(within.is_empty().then_some(index));
            family.first_writes.extend(around.iter().filter(|at| is_own(at.written())));
            first_reads.extend(around.iter().filter(|&&at| is_own(read_pointer(at))));
        }
        // The other threads read those arrays too, at any time, so nothing may come of what they find.
        let is_lost = |at: Value| {
            family.first_writes.contains(&at)
                || (!inside.contains(&at)
                    && at.next().is_some()
                    && !is_division(at)
                    && (at.is_pure() || (at.is(Opcode::LLVMLoad) && first_reads.contains(&at)))
                    && !at.type_of().is_pointer())
        };
        (writes_inside && closure(first_reads.clone(), Value::users).into_iter().all(is_lost))
            .then_some(())
    }

    /// Only this loop uses it, and its counters do not say where.
    fn is_scratch_of(&self, inner: Loop, variable: &Variable) -> bool {
        let blocks: HashSet<_> = inner.blocks().into_iter().collect();
        variable.accesses.iter().all(|at| blocks.contains(&at.block()))
            && closure(inner.header().phis(), |value| match value.is(Opcode::LLVMLoad) {
                true => Vec::new(),
                false => value.users(),
            })
            .is_disjoint(&variable.pointers)
    }

    fn own(&self, inner: Loop, variable: &Variable) -> Option<Own> {
        let scratch = Scratch::new(self.module, self.loops, inner, variable.slot);
        let mut reads = variable.accesses.iter().filter(|&&at| variable.is_read_by(at));
        let is_proved = reads.all(|&read| scratch.covers(read));
        let own = Own { slot: variable.slot, header: inner.header(), is_proved };
        (is_proved || variable.word_bytes(self.module).is_some()).then_some(own)
    }
}

pub fn is_division(at: Value) -> bool {
    use Opcode::*;
    matches!(at.opcode(), Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem))
}

/// An access has no formula, or on sample words goes where a nearby iteration writes. No result depends on this.
fn seems_dependent(family: &Family, reaches: &Reaches) -> bool {
    const MIDDLE: i64 = FARTHEST;
    let place = |reach: &Reach, iteration: i64| {
        let address = |reach: &Reach| {
            let mut term = reach.address.clone()?;
            term.replace_counters(&|number, _| {
                let is_own = family.members.iter().any(|member| member.number == number);
                Term::Constant(if is_own { iteration } else { MIDDLE })
            });
            sample(&term)
        };
        let rows = std::iter::successors(Some(reach), |reach| Some(&reaches.all[reach.row?]));
        Some((reach.array, rows.map(address).collect::<Option<Vec<_>>>()?))
    };
    let is_write =
        |reach: &&Reach| reach.touch != Touch::Read && !family.first_arrays.contains(&reach.array);
    let is_judged = |reach: &&Reach| {
        reaches.variable_of(reach).is_none_or(|slot| family.shared.contains(&slot))
    };
    let writes: Vec<_> = reaches.all.iter().filter(is_judged).filter(is_write).collect();
    let arrays: HashSet<_> = writes.iter().map(|write| write.array).collect();
    let others = || (MIDDLE - FARTHEST..=MIDDLE + FARTHEST).filter(|&other| other != MIDDLE);
    let written: HashSet<_> =
        writes.iter().flat_map(|write| others().filter_map(|other| place(write, other))).collect();
    let mut accesses = reaches.all.iter().filter(|reach| arrays.contains(&reach.array));
    accesses.any(|reach| place(reach, MIDDLE).is_none_or(|own| written.contains(&own)))
}
