//! Proves that a lifted kernel's results do not depend on which thread runs which iteration, nor on
//! how many threads there are.
//!
//! What a thread *carries* from one iteration to the next, in a phi or in a private variable, must be
//! one of two things. An *accumulator* is only ever [updated](super::updates) by one operator, and the
//! tail folds it by the same. A *last value* is set anew by every iteration, and only the thread with
//! the last iteration uses it. Any other use of carried state is refused, as is any other write of the
//! tail to shared memory.

use super::arrays::Arrays;
use super::locks::Section;
use super::marks::{BARRIER, LAST, Marked};
use super::scratch::{FRESH_MARK, Scratch};
use super::spans::Span;
use super::updates::{
    Dependents, Field, Fields, OPERATORS, Operator, Prover, bytes_of, written_constant,
};
use super::{Lifting, Refusal, derived_from, read_pointer, source_name};
use crate::llvm::{Loop, Loops, Module, Opcode, Predicate, Value};
use berth_abi::Access;
use std::collections::HashSet;

/// A note on a reduction's function, that any number of threads may bring its starts along.
pub const NEUTRAL_NOTE: &str = "berth-neutral";
pub const THREADS_SHOW: &str = "each thread does something once, so the number of threads shows";

/// A phi of the loop's header, or a variable that the loop writes.
struct State {
    variable: Value,
    /// The values that may come from an earlier iteration.
    reads: Vec<Value>,
    is_last_value: bool,
}

struct Kernel<'k> {
    module: &'k Module,
    loops: &'k Loops,
    parallel: Loop<'k>,
    /// The instructions before the loop, of its iterations, and after it.
    head: Vec<Value>,
    body: Vec<Value>,
    tail: Vec<Value>,
    states: Vec<State>,
    dependents: Dependents,
}

/// Returns the arrays into which every thread folds an accumulator.
pub fn check(
    module: &Module,
    function: Value,
    arrays: &Arrays,
    sections: &[Section],
) -> Lifting<Vec<usize>> {
    let (marked, loops) = (Marked::of_kernel(function), &Loops::of(function));
    let parallel = marked.as_loop(loops).expect("checked when the kernel was cut");
    let (in_loop, later) = (parallel.blocks(), parallel.header().blocks_up_to(None));
    let (body, others): (Vec<_>, Vec<_>) =
        function.instructions().into_iter().partition(|at| in_loop.contains(&at.block()));
    let (tail, head): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|at| later.contains(&at.block()));
    let states = states(module, loops, parallel, &body, &tail);
    let (guards, for_last) = code_for_last(function, parallel);

    // What the tail reads of an array that it writes may hold any other threads' results.
    let is_total = |at: &Value| {
        let array = read_pointer(*at).and_then(|pointer| arrays.of(pointer));
        array.is_some_and(|array| arrays.all[array].access == Access::Written)
            && !at.type_of().is_pointer()
            && !for_last.contains(at)
    };
    let totals: Vec<_> = tail.iter().copied().filter(is_total).collect();
    let reads = |of_last_values: bool| {
        let wanted = states.iter().filter(move |state| of_last_values || !state.is_last_value);
        wanted.flat_map(|state| state.reads.clone()).chain(totals.clone()).collect::<Vec<_>>()
    };
    let (dependents, accumulated) =
        (Dependents::of(function, reads(true)), Dependents::of(function, reads(false)));
    let kernel = Kernel { module, loops, parallel, head, body, tail, states, dependents };
    kernel.check_iterations()?;

    let mut proved = kernel.check_record(&marked)?;
    let mut folds = Vec::new();
    for &write in &kernel.tail {
        let Some(array) = write.written().and_then(|pointer| arrays.of(pointer)) else {
            continue;
        };
        kernel.check_no_barrier_after(write)?;
        if !for_last.contains(&write) {
            let (operator, steps) = kernel.check_fold(write, sections)?;
            kernel.check_commutes(write, (array, operator), &folds)?;
            folds.push((write, (array, operator)));
            proved.extend(steps);
        }
    }
    let is_for_last = |at: &Value| {
        let only_computes = at.next().is_some() && (at.is_pure() || at.is(Opcode::LLVMLoad));
        !accumulated.all.contains(at)
            && (only_computes || for_last.contains(at) || guards.contains(at))
    };
    let is_stray = |at: &&Value| {
        kernel.dependents.all.contains(at) && !proved.contains(at) && !is_for_last(at)
    };
    match kernel.tail.iter().rfind(is_stray) {
        Some(&at) => Err(kernel.partition_shows(at)),
        None => kernel
            .check_private_writes()
            .map(|()| folds.iter().map(|&(_, (array, _))| array).collect()),
    }
}

fn states(
    module: &Module,
    loops: &Loops,
    parallel: Loop,
    body: &[Value],
    tail: &[Value],
) -> Vec<State> {
    let in_loop = parallel.blocks();
    let of_phi = |phi: Value| State {
        variable: phi,
        reads: vec![phi],
        is_last_value: phi.users().iter().all(|user| !in_loop.contains(&user.block())),
    };
    let of_variable = |variable: Value| {
        let pointers = derived_from(variable);
        let is_own =
            |pointer: Option<Value>| pointer.is_some_and(|pointer| pointers.contains(&pointer));
        body.iter().any(|&at| is_own(at.written())).then_some(())?;
        let scratch = Scratch::new(module, loops, parallel, variable);
        let reads_in = |among: &[Value]| -> Vec<_> {
            among.iter().copied().filter(|&at| is_own(read_pointer(at))).collect()
        };
        let (mut reads, own_reads) = (reads_in(tail), reads_in(body));
        let is_covered = |&read: &Value| variable.is_marked(FRESH_MARK) || scratch.covers(read);
        let is_scratch = own_reads.iter().all(is_covered);
        let is_last_value = is_scratch && reads.iter().all(is_covered);
        reads.extend(own_reads.into_iter().filter(|_| !is_scratch));
        Some(State { variable, reads, is_last_value })
    };
    let variables =
        body[0].function().instructions().into_iter().filter(|at| at.is(Opcode::LLVMAlloca));
    parallel
        .header()
        .phis()
        .into_iter()
        .map(of_phi)
        .chain(variables.filter_map(of_variable))
        .collect()
}

/// The branches on whether a thread had the last iteration, and what only that thread runs.
fn code_for_last(function: Value, parallel: Loop) -> (Vec<Value>, HashSet<Value>) {
    let is_flag = |value: Value| {
        let is_part = |input: Value| input.calls(LAST) || input.is_zero();
        parallel.header().phis().contains(&value) && value.operands().all(is_part)
    };
    let (mut guards, mut code) = (Vec::new(), HashSet::new());
    for block in function.blocks() {
        let Some(test) = block.condition().filter(|test| test.is(Opcode::LLVMICmp)) else {
            continue;
        };
        let arm = match test
            .predicate()
            .filter(|_| is_flag(test.operand(0)) && test.operand(1).is_zero())
        {
            Some(Predicate::LLVMIntNE) => block.successors()[0],
            Some(Predicate::LLVMIntEQ) => block.successors()[1],
            _ => continue,
        };
        if arm.predecessors() == [block] {
            guards.push(block.terminator());
            code.extend(arm.dominated_blocks().into_iter().flat_map(Value::contents));
        }
    }
    (guards, code)
}

impl Kernel<'_> {
    fn prover(&self, operator: Operator) -> Prover<'_> {
        let Kernel { module, loops, dependents, .. } = self;
        Prover { module, loops, dependents, operator, accumulators: None }
    }

    fn writes_to(variable: Value, among: &[Value]) -> Vec<Value> {
        let pointers = derived_from(variable);
        let writes = |at: &Value| (*at).written().is_some_and(|to| pointers.contains(&to));
        among.iter().copied().filter(writes).collect()
    }

    /// The instructions that update a state, if all its updates are by this operator.
    fn updates(
        &self,
        State { variable, .. }: &State,
        operator: Operator,
    ) -> Option<HashSet<Value>> {
        let prover = self.prover(operator);
        if variable.is(Opcode::LLVMPHI) {
            return Some(
                prover.of_value(*variable, variable.incoming(self.parallel.latch()?)?)?.steps,
            );
        }
        let mut steps = HashSet::new();
        for write in Kernel::writes_to(*variable, &self.body) {
            (write.written()?.underlying_object() == *variable).then_some(())?;
            steps.extend(prover.of_write(write)?.steps);
        }
        Some(steps)
    }

    /// Nothing in an iteration but an accumulator's own updates may depend on carried state.
    fn check_iterations(&self) -> Lifting<()> {
        let function = self.body[0].function();
        let in_loop: HashSet<_> = self.body.iter().collect();
        let misuses = |state: &State| {
            let mut uses = Dependents::of(function, state.reads.iter().copied()).all;
            uses.retain(|at| *at != state.variable && in_loop.contains(at));
            let is_update = |&operator: &Operator| {
                self.updates(state, operator).is_some_and(|steps| uses.is_subset(&steps))
            };
            (!uses.is_empty() && !OPERATORS.iter().any(is_update)).then_some((state.variable, uses))
        };
        // A state that spoils another has that one's uses too.
        let Some((variable, uses)) =
            self.states.iter().filter_map(misuses).max_by_key(|(_, uses)| uses.len())
        else {
            return Ok(());
        };
        let uses = || self.body.iter().copied().filter(|at| uses.contains(at));
        let at = uses().find(|&at| at.written().is_some()).or(uses().next_back());
        let name = source_name(variable);
        Err(Refusal::at(
            at.expect("it has a use"),
            &format!(
                "an iteration may use the '{name}' that the same thread left from an earlier one"
            ),
        ))
    }

    /// An operator may fold what the tail reads of a state. `is_neutral` if its start is known to do.
    fn accumulates(&self, read: Value, (operator, bytes): Field, is_neutral: bool) -> bool {
        let Some(state) = self.states.iter().find(|state| state.reads.contains(&read)) else {
            return false;
        };
        let starts: Vec<_> = match state.variable.is(Opcode::LLVMPHI) {
            true => {
                vec![self.parallel.preheader().and_then(|before| state.variable.incoming(before))]
            }
            false => Kernel::writes_to(state.variable, &self.head)
                .into_iter()
                .map(written_constant)
                .collect(),
        };
        let has_one_address = read_pointer(read).is_none_or(|from| {
            from.underlying_object() == state.variable && !self.dependents.all.contains(&from)
        });
        let uses =
            || state.reads.iter().flat_map(|read| read.users()).filter(|at| self.body.contains(at));
        let is_fit = |own: &Operator| {
            ((is_neutral && *own == operator)
                || starts.iter().all(|&start| own.ignores_start(start)))
                && self
                    .updates(state, *own)
                    .is_some_and(|steps| uses().all(|at| steps.contains(&at)))
        };
        let size = |value: Value| self.module.stored_size_of(value.type_of());
        let has_size = match state.variable.is(Opcode::LLVMPHI) {
            true => size(state.variable) == bytes,
            false => Kernel::writes_to(state.variable, &self.body)
                .iter()
                .all(|write| size(write.operand(0)) == bytes),
        };
        has_one_address && has_size && operator.folds().iter().any(is_fit)
    }

    /// Returns the writes that fill a thread's record for a `reduction` clause.
    fn check_record(&self, marked: &Marked) -> Lifting<HashSet<Value>> {
        let (record, combine) = (marked.end.operand(1), marked.end.operand(3));
        let mut steps = HashSet::new();
        if marked.record_bytes() == 0 {
            return Ok(steps);
        }
        let fields = Fields::of(self.module, combine).expect("checked when the clause was read");
        let is_neutral = combine.note(NEUTRAL_NOTE).is_some();
        for write in Kernel::writes_to(record, &[self.head.as_slice(), &self.tail].concat()) {
            let value = if write.is_call() { write } else { write.operand(0) };
            let is_fit = |bytes| match self.dependents.all.contains(&value) {
                true => {
                    fields.at(bytes).is_some_and(|field| self.accumulates(value, field, is_neutral))
                }
                false => is_neutral || fields.ignore_start(bytes, write),
            };
            if !bytes_of(self.module, self.loops, write, record).is_some_and(is_fit) {
                let name = self.source_of(write);
                return Err(Refusal::at(
                    write,
                    &format!(
                        "the loop may not update '{name}' by its reduction's operator alone, from a neutral start"
                    ),
                ));
            }
            steps.insert(write);
        }
        Ok(steps)
    }

    /// Returns the operator and the instructions of a write of the tail to shared memory.
    fn check_fold(
        &self,
        write: Value,
        sections: &[Section],
    ) -> Lifting<(Operator, HashSet<Value>)> {
        let reads = self.states.iter().flat_map(|state| state.reads.clone());
        let accumulators: HashSet<_> = reads.filter(|read| !read.is_call()).collect();
        let is_exclusive = write.is(Opcode::LLVMAtomicRMW)
            || written_constant(write).is_some()
            || sections.iter().any(|section| section.instructions.contains(&write));
        let fold = |operator: Operator| {
            let proof = Prover { accumulators: Some(&accumulators), ..self.prover(operator) }
                .of_write(write)?;
            let is_fit = |&read: &Value| {
                self.accumulates(
                    read,
                    (operator, self.module.stored_size_of(read.type_of())),
                    false,
                )
            };
            (is_exclusive && !proof.taken.is_empty() && proof.taken.iter().all(is_fit))
                .then_some((operator, proof.steps))
        };
        OPERATORS.into_iter().find_map(fold).ok_or_else(|| self.partition_shows(write))
    }

    /// Folds by different operators must go to different places. The launch checks that for different
    /// arrays.
    fn check_commutes(
        &self,
        write: Value,
        (array, operator): (usize, Operator),
        earlier: &[(Value, (usize, Operator))],
    ) -> Lifting<()> {
        let hull = |at: Value| {
            let hulls = Span::of(self.module, self.loops, at, at.written()?)?.hulls(self.loops, at);
            hulls.into_iter().nth(self.loops.around(at.block()).count())
        };
        let meets = |&(other, own): &(Value, (usize, Operator))| {
            let is_disjoint =
                hull(write).zip(hull(other)).is_some_and(|(new, old)| new.is_disjoint(&old));
            own.0 == array && own.1 != operator && !is_disjoint
        };
        if earlier.iter().any(meets) { Err(self.partition_shows(write)) } else { Ok(()) }
    }

    fn check_no_barrier_after(&self, write: Value) -> Lifting<()> {
        match self.after(write).iter().any(|at| at.calls(BARRIER)) {
            true => Err(Refusal::at(
                write,
                "threads wait for each other's results, and go on with their own",
            )),
            false => Ok(()),
        }
    }

    /// The tail must not change a state that it has yet to read.
    fn check_private_writes(&self) -> Lifting<()> {
        for state in self.states.iter().filter(|state| state.variable.is(Opcode::LLVMAlloca)) {
            let is_read_later =
                |write: &Value| self.after(*write).iter().any(|at| state.reads.contains(at));
            if let Some(write) =
                Kernel::writes_to(state.variable, &self.tail).into_iter().find(is_read_later)
            {
                return Err(Refusal::at(write, THREADS_SHOW));
            }
        }
        Ok(())
    }

    /// The instructions that may run after one of the tail.
    fn after(&self, at: Value) -> Vec<Value> {
        let blocks = at.block().successors().into_iter().flat_map(|next| next.blocks_up_to(None));
        std::iter::successors(at.next(), |at| at.next())
            .chain(blocks.flat_map(Value::contents))
            .collect()
    }

    fn state_behind(&self, at: Value) -> Option<&State> {
        let leads_there = |state: &&State| {
            Dependents::of(at.function(), state.reads.iter().copied()).all.contains(&at)
        };
        let is_named = |state: &&State| !source_name(state.variable).starts_with("unnamed");
        self.states.iter().filter(leads_there).max_by_key(is_named)
    }

    fn source_of(&self, at: Value) -> String {
        source_name(self.state_behind(at).map_or(at.operand(0), |state| state.variable))
    }

    fn partition_shows(&self, at: Value) -> Refusal {
        let Some(state) = self.state_behind(at) else { return Refusal::at(at, THREADS_SHOW) };
        let name = source_name(state.variable);
        Refusal::at(
            at,
            &format!(
                "what each thread does with its own '{name}' may show how the iterations were shared out"
            ),
        )
    }
}
