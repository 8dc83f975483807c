//! Gives the `reduction` clauses of a serial copy one form.
//!
//! A clause's private variables make up a *record*. Each loop that uses them starts from their
//! neutral values, and its threads fold their records into a total. Where Clang calls libomp to
//! reduce, the serial copy takes that total, and goes on as the one thread that holds the result.

use super::analysis::carried::NEUTRAL_NOTE;
use super::analysis::marks::{self, BEGIN, Marked};
use super::analysis::updates::{self, Fields};
use super::analysis::{Lifting, Refusal, derived_from, derives_pointer, portable, read_pointer};
use crate::analysis::accesses::{self, Access};
use crate::calls::inlining::inline_all;
use crate::llvm::{Builder, Loop, Loops, Module, Opcode, Predicate, Value};
use std::collections::HashSet;
use std::ops::Range;

pub const COMBINE: &str = "berth.combine";
pub const RECORD_ALIGNMENT: u64 = 16;
/// A GPU's threads exchange words of this size.
pub const WORD_BYTES: u64 = 4;

type Start = (Value, Option<Range<i64>>);

struct Reduction {
    call: Value,
    /// Each private variable, with its offset in the record and its size.
    variables: Vec<(Value, u64, u64)>,
    bytes: u64,
    /// The `begin` of each loop that uses them.
    loops: Vec<Value>,
    /// The bytes of the record that each of Clang's first writes may set, and that write.
    starts: Vec<(Range<i64>, Value)>,
}

/// Clang reduces before it copies out `lastprivate` variables. This swaps the two, so that all
/// which needs a thread's own values comes first. No value may be in a register across blocks yet.
pub fn put_after_last(serial: Value) {
    for call in reduce_calls(serial) {
        let Some(&join) = call.block().successors().first() else { continue };
        let &[copy_out, done] = &join.successors()[..] else { continue };
        if copy_out.name().starts_with(".omp.lastprivate.then") {
            let before = call.block();
            let [reduce, test, rest] =
                [call, join.contents()[0], done.contents()[0]].map(Value::split_block);
            before.jump_to(test);
            done.jump_to(reduce);
            join.jump_to(rest);
        }
    }
}

fn reduce_calls(serial: Value) -> Vec<Value> {
    serial
        .call_sites()
        .into_iter()
        .filter(|call| call.callee_name().starts_with("__kmpc_reduce"))
        .collect()
}

/// The private variables must be all that SROA has left in memory of the clause.
pub fn apply(module: &Module, serial: Value) -> Lifting<()> {
    let loops = Loops::of(serial);
    let all: Vec<_> = reduce_calls(serial)
        .into_iter()
        .map(|call| read(module, &loops, call))
        .collect::<Lifting<_>>()?;
    for reduction in all {
        let combine = combiner(module, &reduction)?;
        check_operators(module, &reduction, combine)?;
        let entry = Builder::before(module, serial.blocks()[0].contents()[0]);
        let record = || entry.alloca(reduction.bytes, RECORD_ALIGNMENT);
        let (total, has_total) = (record(), entry.alloca(4, 4));
        Builder::at_start(module, serial).store(module.int(0), has_total);
        let is_set =
            |builder: &Builder| builder.is_not_zero(builder.load(module.integer(32), has_total));
        for &begin in &reduction.loops {
            let end = Marked::beside(begin).expect("found when the clause was read").end;
            if !begin.operand(2).is_zero() {
                return Err(Refusal::at(
                    begin,
                    "a loop takes part in its own reduction and in the region's",
                ));
            }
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
        let builder = Builder::before(module, reduction.call);
        let has_result = is_set(&builder);
        builder.store(module.int(0), has_total);
        let (builder, own) = (Builder::before(module, builder.if_then(has_result)), record());
        reduction.pack(&builder, own);
        builder.call(combine, &[own, total]);
        reduction.unpack(&builder, own);
        reduction.call.replace_with(module.int(1));
    }
    serial
        .call_sites()
        .into_iter()
        .filter(|call| call.callee_name().starts_with("__kmpc_end_reduce"))
        .for_each(Value::erase);
    Ok(())
}

/// Also takes the variables out of Clang's list, which kept them in memory.
fn read(module: &Module, loops: &Loops, call: Value) -> Lifting<Reduction> {
    let refuse = |reason| Refusal::at(call, reason);
    let (list, instructions) = (call.operand(4), call.function().instructions());
    let is_entry =
        |one: &&Value| one.is(Opcode::LLVMStore) && one.operand(1).underlying_object() == list;
    let entries: Vec<_> = instructions.iter().filter(is_entry).copied().collect();
    let (mut variables, mut bytes) = (Vec::new(), 0_u64);
    for entry in &entries {
        let variable = Some(entry.operand(0)).filter(|one| one.is(Opcode::LLVMAlloca));
        let sized = variable.and_then(|one| Some((one, module.size_of_object(one)?)));
        let (variable, size) =
            sized.ok_or_else(|| refuse("it reduces an array whose length is not constant"))?;
        bytes = bytes.next_multiple_of(variable.alignment().min(RECORD_ALIGNMENT));
        variables.push((variable, bytes, size));
        bytes += size;
    }
    let is_outside =
        |at: &Value| !marks::is_in_iteration(loops, *at) && !loops.dominates(call, *at);
    let outside: Vec<_> = instructions.iter().copied().filter(is_outside).collect();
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
    let pointers: HashSet<_> = variables.iter().flat_map(|&(one, ..)| derived_from(one)).collect();
    let begins = call.function().calls_to(BEGIN);
    let used = begins.iter().zip(accesses_in(loops, &begins, &pointers));
    let loops =
        used.filter(|(_, accesses)| !accesses.is_empty()).map(|(&begin, _)| begin).collect();
    entries.into_iter().for_each(Value::erase);
    Ok(Reduction { call, variables, bytes: bytes.next_multiple_of(WORD_BYTES), loops, starts })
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
    let other = again.or_else(|| among.iter().copied().find(|&at| is_own(read_pointer(at))));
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
    } else if reduction.loops.is_empty() {
        return Err(refuse(
            "a reduction's start may not be neutral, so the number of threads shows",
        ));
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
fn combiner(module: &Module, reduction: &Reduction) -> Lifting<Value> {
    let combine = module.define(COMBINE, &[module.pointer(); 2]);
    let builder = Builder::at_start(module, combine);
    let lists = [(); 2].map(|()| builder.alloca(8 * reduction.variables.len() as u64, 8));
    for (list, record) in lists.into_iter().zip(combine.parameters()) {
        for (&(_, offset, _), index) in reduction.variables.iter().zip(0..) {
            builder.store(builder.at_offset(record, offset), builder.at_offset(list, 8 * index));
        }
    }
    builder.call(reduction.call.operand(5), &lists);
    inline_all(combine, &module.defined_functions().into_iter().collect());
    combine.drop_debug_information();
    combine.simplify("lower-invoke,unreachableblockelim");
    combine.call_sites().into_iter().for_each(|call| super::serial::tidy(module, call));
    combine.simplify(super::serial::SIMPLIFY);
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
