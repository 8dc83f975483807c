//! Gives one form to the `reduction` clauses that marked loops take part in.
//!
//! A clause's private variables make up a *record*. Each loop that uses them starts from their
//! neutral values, and the records of those who ran it are folded into one thread's total. Each thread
//! adds its total to its variables before Clang's call of libomp reduces them.

use super::analysis::carried::NEUTRAL_NOTE;
use super::analysis::marks::{self, BEGIN, Marked};
use super::analysis::stretch::passes_on;
use super::analysis::updates::{self, Fields};
use super::analysis::{Lifting, Refusal, derived_from, derives_pointer, portable, read_pointer};
use super::functions::Functions;
use super::team_copy::Refusals;
use crate::analysis::accesses::{self, Access};
use crate::calls::inlining::inline_all;
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Predicate, Value};
use std::collections::HashSet;
use std::ops::Range;

pub const COMBINE: &str = "berth.combine";
/// On the call of libomp that ends such a clause.
const LIFTED_MARK: &str = "berth.reduction";
pub const RECORD_ALIGNMENT: u64 = 16;
/// A GPU's threads exchange words of this size.
pub const WORD_BYTES: u64 = 4;

type Start = (Value, Option<Range<i64>>);

struct Reduction {
    call: Value,
    /// The stores that put the variables' addresses in Clang's list.
    entries: Vec<Value>,
    /// Each private variable, with its offset in the record and its size.
    variables: Vec<(Value, u64, u64)>,
    bytes: u64,
    /// The `begin` of each loop that uses them.
    loops: Vec<Value>,
    /// The bytes of the record that each of Clang's first writes may set, and that write.
    starts: Vec<(Range<i64>, Value)>,
}

/// Clang reduces before it copies out `lastprivate` and `linear` variables. This swaps the two, so that
/// all which needs a thread's own values comes first. No value may be in a register across blocks yet.
pub fn put_after_last(copy: Value) {
    let after_copy_out = |test: &Value| {
        let &[copy_out, done] = &test.successors()[..] else { return None };
        let names = [".omp.lastprivate.then", ".omp.linear.pu"];
        names.iter().any(|name| copy_out.name().starts_with(name)).then_some(done)
    };
    for call in reduce_calls(copy) {
        let Some(&join) = call.block().successors().first() else { continue };
        if let Some(done) = std::iter::successors(after_copy_out(&join), after_copy_out).last() {
            let before = call.block();
            let fills_list = |at: &Value| at.operands().any(|operand| operand == call.operand(4));
            let first = before.contents().into_iter().find(fills_list).unwrap_or(call);
            let [reduce, test, rest] =
                [first, join.contents()[0], done.contents()[0]].map(Value::split_block);
            before.jump_to(test);
            done.jump_to(reduce);
            join.jump_to(rest);
        }
    }
}

fn reduce_calls(copy: Value) -> Vec<Value> {
    copy.call_sites()
        .into_iter()
        .filter(|call| call.callee_name().starts_with("__kmpc_reduce"))
        .collect()
}

pub fn is_lifted(call: Value) -> bool {
    call.is_marked(LIFTED_MARK)
}

/// The private variables must be all that SROA has left in memory of the clause.
pub fn apply(module: &Module, functions: &Functions, copy: Value, refusals: &mut Refusals) {
    let (loops, mut all, mut taken) = (Loops::of(copy), Vec::new(), HashSet::new());
    for call in reduce_calls(copy) {
        let (list, begins) = (call.operand(4), copy.calls_to(BEGIN));
        let is_entry =
            |at: &Value| at.is(Opcode::LLVMStore) && at.operand(1).underlying_object() == list;
        let entries: Vec<_> = copy.instructions().into_iter().filter(is_entry).collect();
        let variables = entries.iter().map(|entry| entry.operand(0).underlying_object());
        let pointers =
            variables.filter(|variable| variable.is_instruction()).flat_map(derived_from);
        let used = begins.iter().zip(accesses_in(&loops, &begins, &pointers.collect()));
        let users: Vec<_> =
            used.filter(|(_, accesses)| !accesses.is_empty()).map(|(&begin, _)| begin).collect();
        let prepare = || {
            if let Some(&begin) = users.iter().find(|&&begin| !taken.insert(begin)) {
                let reason = "a loop takes part in its own reduction and in the region's";
                return Err(Refusal::at(begin, reason));
            }
            let reduction = read(module, &loops, call, entries, users.clone())?;
            let combine = combiner(module, functions, &reduction)?;
            check_operators(module, &reduction, combine).map(|()| (reduction, combine))
        };
        match (!users.is_empty()).then(prepare) {
            Some(Ok(prepared)) => all.push(prepared),
            Some(Err(refusal)) => {
                refusals.extend(users.iter().map(|&begin| (marks::number(begin), refusal.clone())));
            }
            None => {}
        }
    }
    all.iter().for_each(|(reduction, combine)| rewrite(module, reduction, *combine));
}

fn rewrite(module: &Module, reduction: &Reduction, combine: Value) {
    let copy = reduction.call.function();
    let entry = Builder::before(module, copy.blocks()[0].contents()[0]);
    let record = || entry.alloca(reduction.bytes, RECORD_ALIGNMENT);
    let (total, has_total) = (record(), entry.alloca(4, 4));
    Builder::at_start(module, copy).store(module.int(0), has_total);
    for &begin in &reduction.loops {
        let end = Marked::beside(begin).expect("found when the clause was read").end;
        let (builder, neutral, own) = (Builder::before(module, begin), record(), record());
        reduction.pack(&builder, neutral);
        let is_first = builder.compare(
            Predicate::LLVMIntEQ,
            builder.load(module.integer(32), has_total),
            module.int(0),
        );
        builder.store(module.int(1), has_total);
        reduction.pack(&Builder::before(module, builder.if_then(is_first)), total);
        begin.set_operand(2, total);
        reduction.pack(&Builder::before(module, end), own);
        [own, module.size(reduction.bytes), combine]
            .into_iter()
            .zip(1..)
            .for_each(|(value, index)| end.set_operand(index, value));
        reduction.unpack(&Builder::after(module, end), neutral);
    }
    // libomp gets the record, so that the variables' own addresses go nowhere.
    let (builder, own) = (Builder::before(module, reduction.call), record());
    reduction.pack(&builder, own);
    for (entry, &(_, offset, _)) in reduction.entries.iter().zip(&reduction.variables) {
        builder.store(builder.at_offset(own, offset), entry.operand(1));
        entry.erase();
    }
    let has_result = builder.is_not_zero(builder.load(module.integer(32), has_total));
    builder.store(module.int(0), has_total);
    Builder::before(module, builder.if_then(has_result)).call(combine, &[own, total]);
    reduction.unpack(&Builder::after(module, reduction.call), own);
    reduction.call.mark(LIFTED_MARK);
}

fn read(
    module: &Module,
    loops: &Loops,
    call: Value,
    entries: Vec<Value>,
    users: Vec<Value>,
) -> Lifting<Reduction> {
    let (mut variables, mut bytes) = (Vec::new(), 0_u64);
    for entry in &entries {
        let variable = Some(entry.operand(0)).filter(|one| one.is(Opcode::LLVMAlloca));
        let sized = variable.and_then(|one| Some((one, module.size_of_object(one)?)));
        let (variable, size) = sized
            .ok_or_else(|| Refusal::at(call, "it reduces an array whose length is not constant"))?;
        bytes = bytes.next_multiple_of(variable.alignment().min(RECORD_ALIGNMENT));
        variables.push((variable, bytes, size));
        bytes += size;
    }
    let is_outside = |at: &Value| {
        !marks::is_in_iteration(loops, *at) && !loops.dominates(call, *at) && !entries.contains(at)
    };
    let outside: Vec<_> = call.function().instructions().into_iter().filter(is_outside).collect();
    let mut starts = Vec::new();
    for &(variable, offset, size) in &variables {
        let writes = first_writes(module, variable, &outside).map_err(|at| {
            Refusal::at(
                at,
                "each thread adds to a reduction outside the loops, so the number of threads shows",
            )
        })?;
        starts.extend(writes.into_iter().map(|(write, span)| {
            let Range { start, end } = span.unwrap_or(0..size as i64);
            (start + offset as i64..end + offset as i64, write)
        }));
    }
    let bytes = bytes.next_multiple_of(WORD_BYTES);
    Ok(Reduction { call, entries, variables, bytes, loops: users, starts })
}

/// Clang gives each part of a private variable its neutral value once. Any other access is the
/// program's, and is the error. Each write comes with its bytes, where those are known.
fn first_writes(module: &Module, variable: Value, among: &[Value]) -> Result<Vec<Start>, Value> {
    let pointers = derived_from(variable);
    let is_own = |pointer: Option<Value>| pointer.is_some_and(|one| pointers.contains(&one));
    let span = |write: Value| {
        let Access { mut pointer, bytes, .. } = accesses::of(module, write)?.pop()?;
        let mut start = 0;
        while pointer != variable {
            start += pointer
                .is(Opcode::LLVMGetElementPtr)
                .then(|| module.constant_offset(pointer))??;
            pointer = pointer.operand(0);
        }
        Some(start..start + bytes.as_integer()?)
    };
    let defines = |at: &Value| is_own((*at).written()) && !at.operand(0).is_undefined();
    let writes: Vec<_> = among.iter().copied().filter(defines).collect();
    let overlap = |one, other| {
        span(one).zip(span(other)).is_none_or(|(a, b)| a.start < b.end && b.start < a.end)
    };
    let is_again = |&(index, write): &(usize, Value)| {
        writes[..index].iter().any(|&earlier| overlap(earlier, write))
    };
    let again = writes.iter().copied().enumerate().find(is_again).map(|(_, write)| write);
    let uses = |at: Value| is_own(read_pointer(at)) || passes_on(at, &pointers);
    let other = again.or_else(|| among.iter().copied().find(|&at| uses(at)));
    other.map_or_else(|| Ok(writes.iter().map(|&write| (write, span(write))).collect()), Err)
}

/// For each of the loops that begin there.
fn accesses_in(loops: &Loops, begins: &[Value], pointers: &HashSet<Value>) -> Vec<Vec<Value>> {
    let of_loop = |&begin: &Value| {
        let parallel = Marked::beside(begin).and_then(|marked| marked.as_loop(loops));
        let accesses = |at: &Value| {
            !derives_pointer(*at) && at.operands().any(|operand| pointers.contains(&operand))
        };
        parallel.into_iter().flat_map(Loop::instructions).filter(accesses).collect()
    };
    begins.iter().map(of_loop).collect()
}

/// Starts that are not plainly neutral here may prove so in each loop's kernel.
fn check_operators(module: &Module, reduction: &Reduction, combine: Value) -> Lifting<()> {
    let refuse = |reason| Refusal::at(reduction.call, reason);
    let fields = Fields::of(module, combine)
        .ok_or_else(|| refuse("a reduction's operator may depend on the order of its operands"))?;
    // Each loop starts from the neutral value, so none may look at what another has left.
    for &(variable, offset, bytes) in
        reduction.variables.iter().filter(|_| reduction.loops.len() > 1)
    {
        let by_loop =
            accesses_in(&Loops::of(variable.function()), &reduction.loops, &derived_from(variable));
        let field = fields.at(offset as i64..(offset + bytes) as i64);
        let only_update = |(operator, _)| updates::only_update(module, &by_loop.concat(), operator);
        if by_loop.iter().filter(|all| !all.is_empty()).count() > 1
            && !field.is_some_and(only_update)
        {
            return Err(refuse(
                "each thread keeps its part of a reduction from one loop for a later one",
            ));
        }
    }
    if reduction.starts.iter().all(|(bytes, write)| fields.ignore_start(bytes.clone(), *write)) {
        combine.set_note(NEUTRAL_NOTE, "");
    }
    Ok(())
}

impl Reduction {
    fn pack(&self, builder: &Builder, record: Value) {
        for &(variable, offset, bytes) in &self.variables {
            builder.copy_bytes(variable, builder.at_offset(record, offset), bytes);
        }
    }

    fn unpack(&self, builder: &Builder, record: Value) {
        for &(variable, offset, bytes) in &self.variables {
            builder.copy_bytes(builder.at_offset(record, offset), variable, bytes);
        }
    }
}

/// A function that folds its second record into its first, made of Clang's for lists of variables.
fn combiner(module: &Module, functions: &Functions, reduction: &Reduction) -> Lifting<Value> {
    let combine = module.define(COMBINE, &[module.pointer(); 2]);
    let builder = Builder::at_start(module, combine);
    let lists = [(); 2].map(|()| builder.alloca(8 * reduction.variables.len() as u64, 8));
    for (list, record) in lists.into_iter().zip(combine.parameters()) {
        for (&(_, offset, _), index) in reduction.variables.iter().zip(0..) {
            builder.store(builder.at_offset(record, offset), builder.at_offset(list, 8 * index));
        }
    }
    builder.call(reduction.call.operand(5), &lists);
    inline_all(combine, &functions.copyable);
    combine.drop_debug_information();
    combine.simplify("lower-invoke,unreachableblockelim");
    combine.call_sites().into_iter().for_each(|call| super::team_copy::tidy(module, call));
    combine.simplify(super::team_copy::SIMPLIFY);
    let is_self_contained = |at: Value| {
        portable::check(module, at).is_ok()
            && !(at.is(Opcode::LLVMLoad) && at.type_of().is_pointer())
            && !at.operands().any(Value::is_variable)
    };
    match combine.instructions().into_iter().all(is_self_contained) {
        true => Ok(combine),
        false => Err(Refusal::at(reduction.call, "a reduction's operator needs the host")),
    }
}
