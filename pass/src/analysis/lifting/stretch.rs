//! Finds the *stretch* of a region's serial copy that all threads run for one marked loop: the
//! loop, and the *tail* after it that still needs what a thread computed there.
//!
//! Code outside the stretches has the same values on all threads, so it may run once. An iteration
//! that writes a private array before it reads any of it is taken to read only what it wrote.

use super::marks::{self, BEGIN, END_CRITICAL, Marked};
use super::{Lifting, Refusal, derived_from, read_pointer, source_name, written_pointer};
use crate::llvm::{Loops, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// A GPU sets this much aside for each of its threads.
const MOST_PRIVATE_BYTES: u64 = 8 << 10;

pub struct Stretch {
    pub begin: Value,
    pub marked: Marked,
    /// In the function's order.
    pub instructions: Vec<Value>,
    pub blocks: HashSet<Value>,
    /// Where the region goes on, and what its phis take from the stretch.
    pub after: Value,
    pub handed_on: Vec<(Value, Value)>,
    pub privates: Vec<Private>,
}

/// A variable in memory that the stretch writes.
pub struct Private {
    pub variable: Value,
    pub pointers: HashSet<Value>,
    /// Code outside the loops gives it a value.
    pub is_filled: bool,
}

/// `begin` must end its block, as must each call of the OpenMP runtime.
pub fn find(
    module: &Module,
    loops: &Loops,
    next_after: &HashMap<Value, Value>,
    begin: Value,
) -> Lifting<Stretch> {
    let marked = Marked::beside(begin).filter(|marked| marked.as_loop(loops).is_some());
    let marked = marked.ok_or_else(|| Refusal::at(begin, "its loop does not run to its end"))?;
    let (function, start) = (begin.function(), begin.block().successors()[0]);
    let mut after = marked.end.block();
    loop {
        after = *next_after
            .get(&after)
            .ok_or_else(|| Refusal::at(begin, "it may not come to its end"))?;
        let blocks = start.blocks_up_to(Some(after));
        let mut instructions = function.instructions();
        instructions.retain(|one| blocks.contains(&one.block()));
        if instructions.iter().any(|one| one.calls(BEGIN)) {
            return Err(Refusal::at(
                begin,
                "each thread keeps a value of its own from one loop for a later one",
            ));
        }
        let count = |wanted: &dyn Fn(Value) -> bool| {
            instructions.iter().filter(|&&one| wanted(one)).count()
        };
        let is_unlocked = count(&marks::enters_critical) == count(&|one| one.calls(END_CRITICAL));
        let privates = privates(module, loops, &instructions, &blocks)?;
        let is_closed = instructions
            .iter()
            .all(|one| one.users().iter().all(|user| blocks.contains(&user.block())))
            && !privates.iter().any(|one| is_read_from(module, loops, after, one));
        if let Some(handed_on) = handed_on(after, &blocks).filter(|_| is_closed && is_unlocked) {
            return Ok(Stretch { begin, marked, instructions, blocks, after, handed_on, privates });
        }
    }
}

/// `None` if a phi depends on the way through the stretch.
fn handed_on(after: Value, blocks: &HashSet<Value>) -> Option<Vec<(Value, Value)>> {
    let mut ends = after.predecessors();
    ends.retain(|block| blocks.contains(block));
    let one_value = |phi: Value| {
        let value = phi.incoming(ends[0])?;
        ends.iter().all(|&block| phi.incoming(block) == Some(value)).then_some((phi, value))
    };
    after.phis().into_iter().map(one_value).collect()
}

fn privates(
    module: &Module,
    loops: &Loops,
    inside: &[Value],
    blocks: &HashSet<Value>,
) -> Lifting<Vec<Private>> {
    let all = inside[0].function().instructions();
    let (mut found, mut bytes) = (Vec::new(), 0);
    for &variable in all.iter().filter(|one| one.is(Opcode::LLVMAlloca)) {
        let pointers = derived_from(variable);
        let writes =
            |at: &Value| written_pointer(*at).is_some_and(|pointer| pointers.contains(&pointer));
        let Some(&write) = inside.iter().find(|at| writes(at)) else { continue };
        let name = source_name(variable);
        let is_chosen_outside = |&one: &Value| {
            let mut bases = std::iter::successors(Some(one), |one| {
                one.is(Opcode::LLVMGetElementPtr).then(|| one.operand(0))
            });
            !blocks.contains(&one.block())
                && one.users().iter().any(|user| blocks.contains(&user.block()))
                && !bases.any(|base| base == variable)
        };
        if pointers.iter().any(is_chosen_outside) {
            return Err(Refusal::at(
                write,
                &format!("it keeps a pointer to its private '{name}' between loops"),
            ));
        }
        bytes += module.size_of_object(variable).unwrap_or(0);
        if bytes > MOST_PRIVATE_BYTES {
            return Err(Refusal::at(
                write,
                &format!(
                    "with '{name}', a thread's own variables take more than {MOST_PRIVATE_BYTES} bytes"
                ),
            ));
        }
        let is_outside =
            |at: &&Value| !blocks.contains(&at.block()) && !marks::is_in_iteration(loops, **at);
        let is_filled = all.iter().filter(is_outside).any(writes);
        found.push(Private { variable, pointers, is_filled });
    }
    Ok(found)
}

impl Private {
    /// It reads the variable, and no write of the same iteration, or loop of writes, must come
    /// first.
    pub fn reads_what_was_left(&self, loops: &Loops, at: Value) -> bool {
        let is_own =
            |pointer: Option<Value>| pointer.is_some_and(|one| self.pointers.contains(&one));
        let writes = |one: &Value| is_own(written_pointer(*one));
        let Some(parallel) = is_own(read_pointer(at)).then(|| marks::marked_around(loops, at))
        else {
            return false;
        };
        let Some(parallel) = parallel else { return true };
        if at.block().contents().iter().take_while(|&&one| one != at).any(writes) {
            return false;
        }
        let mut covered = HashSet::new();
        for block in parallel.instructions().into_iter().filter(writes).map(Value::block) {
            let apart = loops.around(block).filter(|one| !one.blocks().contains(&at.block()));
            covered.extend(apart.map(|one| one.header()).chain([block]));
        }
        let mut pending = vec![parallel.header().successors()[0]];
        covered.insert(parallel.header());
        while let Some(block) = pending.pop() {
            if block == at.block() {
                return true;
            } else if covered.insert(block) {
                pending.extend(block.successors());
            }
        }
        false
    }
}

/// Later code may read what the variable holds at the start of a block.
fn is_read_from(module: &Module, loops: &Loops, start: Value, private: &Private) -> bool {
    let whole = module.size_of_object(private.variable).map(|bytes| module.size(bytes));
    let reads = |at: Value| private.reads_what_was_left(loops, at);
    let fills = |at: Value| {
        at.is_call()
            && written_pointer(at) == Some(private.variable)
            && Some(at.operand(2)) == whole
    };
    let (mut seen, mut pending) = (HashSet::from([start]), vec![start]);
    while let Some(block) = pending.pop() {
        let is_outside = !marks::is_in_iteration(loops, block.terminator());
        match block.contents().into_iter().find(|&at| reads(at) || (is_outside && fills(at))) {
            Some(at) if reads(at) => return true,
            Some(_) => {}
            None => {
                pending.extend(block.successors().into_iter().filter(|&next| seen.insert(next)))
            }
        }
    }
    false
}
