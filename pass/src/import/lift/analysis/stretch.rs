//! Finds the *stretch* of a function's copy that belongs to one marked loop: the loop, and the *tail*
//! after it that still needs what a thread computed there.
//!
//! No code outside it uses a value or a private variable that it sets, so a thread may leave it all to
//! others. What a loop reads of a private variable that it writes too is left to [`super::carried`].

use super::locks::{END_CRITICAL, enters_critical};
use super::marks::{self, BEGIN, Marked};
use super::portable::KEPT_FOR_LATER;
use super::updates::written_constant;
use super::workspaces::Workspace;
use super::{Lifting, Refusal, derived_from, derives_pointer, read_pointer, source_name};
use crate::analysis::host_code::is_fixed_variable;
use crate::import::clang::worksharing::starts_loop;
use crate::llvm::{Loop, Loops, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// A GPU sets this much aside for each of its threads.
pub const MOST_PRIVATE_BYTES: u64 = 8 << 10;
/// Metadata on a private variable that holds nothing when its loop starts.
pub const ALONE_MARK: &str = "berth.alone";

pub struct Stretch {
    pub begin: Value,
    pub marked: Marked,
    /// In the function's order.
    pub instructions: Vec<Value>,
    pub blocks: HashSet<Value>,
    /// Where the function goes on, and what its phis take from the stretch.
    pub after: Value,
    pub handed_on: Vec<(Value, Value)>,
    pub privates: Vec<Private>,
}

/// A variable in memory that the stretch writes.
pub struct Private {
    pub variable: Value,
    pub pointers: HashSet<Value>,
    pub start: Start,
}

/// What code outside the loops puts in a private variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Nothing,
    Zeros,
    Other,
}

/// `begin` must end its block, as must each call of the OpenMP runtime.
pub fn find(
    module: &Module,
    loops: &Loops,
    next_after: &HashMap<Value, Value>,
    workspaces: &[Workspace],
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
        if instructions.iter().any(|at| at.calls(BEGIN) || starts_loop(at)) {
            return Err(Refusal::at(begin, KEPT_FOR_LATER));
        }
        let count = |wanted: &dyn Fn(Value) -> bool| {
            instructions.iter().filter(|&&one| wanted(one)).count()
        };
        let is_unlocked = count(&enters_critical) == count(&|one| one.calls(END_CRITICAL));
        let privates = privates(loops, workspaces, &instructions, &blocks)?;
        let is_closed = instructions
            .iter()
            .all(|one| one.users().iter().all(|user| blocks.contains(&user.block())))
            && !privates.iter().any(|one| is_read_from(module, loops, after, one));
        if let Some(handed_on) = handed_on(after, &blocks).filter(|_| is_closed && is_unlocked) {
            return Ok(Stretch { begin, marked, instructions, blocks, after, handed_on, privates });
        }
    }
}

impl Stretch {
    /// Nothing else uses the variable, and the function runs this loop at most once.
    pub fn is_alone_with(&self, Private { pointers, .. }: &Private) -> bool {
        let mut users = pointers.iter().flat_map(|pointer| pointer.users());
        users.all(|user| self.blocks.contains(&user.block()) || derives_pointer(user))
            && !self.after.blocks_up_to(None).contains(&self.begin.block())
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
    loops: &Loops,
    workspaces: &[Workspace],
    inside: &[Value],
    blocks: &HashSet<Value>,
) -> Lifting<Vec<Private>> {
    let all = inside[0].function().instructions();
    let is_workspace = |at: Value| workspaces.iter().any(|workspace| workspace.root == at);
    let mut found = Vec::new();
    for &variable in all.iter().filter(|&&at| at.is(Opcode::LLVMAlloca) && !is_workspace(at)) {
        let pointers = derived_from(variable);
        let writes =
            |at: &Value| (*at).written().is_some_and(|pointer| pointers.contains(&pointer));
        let passes_on = |at: &Value| passes_on(*at, &pointers);
        let Some(&write) = inside.iter().find(|at| writes(at) || passes_on(at)) else { continue };
        let name = source_name(variable);
        if !is_fixed_variable(variable) {
            return Err(Refusal::at(variable, "it has an array of variable length"));
        } else if let Some(&at) =
            all.iter().find(|at| passes_on(at) && !blocks.contains(&at.block()))
        {
            return Err(Refusal::at(
                at,
                &format!(
                    "it writes the private '{name}', whose address is passed on outside the loop"
                ),
            ));
        }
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
        let is_outside =
            |at: &&Value| !blocks.contains(&at.block()) && !marks::is_in_iteration(loops, **at);
        let fills: Vec<_> = all.iter().filter(is_outside).filter(|at| writes(at)).collect();
        let start = match &fills[..] {
            [] => Start::Nothing,
            _ if fills
                .iter()
                .all(|&&at| written_constant(at).is_some_and(is_zero_or_undefined)) =>
            {
                Start::Zeros
            }
            _ => Start::Other,
        };
        found.push(Private { variable, pointers, start });
    }
    Ok(found)
}

/// Other code may read or write through one of the pointers from then on.
pub fn passes_on(at: Value, pointers: &HashSet<Value>) -> bool {
    let is_own = |value: Value| pointers.contains(&value);
    match at.written() {
        Some(to) => at.operands().any(|operand| operand != to && is_own(operand) && !at.is_copy()),
        None if at.is(Opcode::LLVMLoad) || at.is(Opcode::LLVMICmp) || derives_pointer(at) => false,
        None if at.is(Opcode::LLVMPtrToInt) => {
            is_own(at.operand(0)) && !at.users().iter().all(|user| user.is(Opcode::LLVMSub))
        }
        None => !marks::is_mark(at) && at.operands().any(is_own),
    }
}

fn is_zero_or_undefined(constant: Value) -> bool {
    constant == constant.type_of().zero() || constant.is_undefined()
}

/// Later code may read what the variable holds at the start of a block.
fn is_read_from(module: &Module, loops: &Loops, start: Value, private: &Private) -> bool {
    let whole = module.size_of_object(private.variable).map(|bytes| module.size(bytes));
    let is_own =
        |pointer: Option<Value>| pointer.is_some_and(|one| private.pointers.contains(&one));
    let writes_it =
        |parallel: Loop| parallel.instructions().into_iter().any(|at| is_own(at.written()));
    let reads = |at: Value| {
        is_own(read_pointer(at)) && !marks::marked_around(loops, at).is_some_and(writes_it)
    };
    let fills = |at: Value| {
        at.is_call() && at.written() == Some(private.variable) && Some(at.operand(2)) == whole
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
