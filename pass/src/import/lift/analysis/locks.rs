//! Finds the critical sections around an instruction, and the iterations that wait for others.

use super::marks::BARRIER;
use super::{Lifting, Refusal, closure, is_atomic, read_pointer};
use crate::llvm::{Loop, Loops, Opcode, Value};
use std::collections::HashSet;

pub const END_CRITICAL: &str = "__kmpc_end_critical";

pub struct Section {
    pub enter: Value,
    /// One of the calls that leave it.
    pub leave: Option<Value>,
    pub instructions: HashSet<Value>,
}

pub fn enters_critical(at: Value) -> bool {
    at.callee_name().starts_with("__kmpc_critical")
}

/// A call of libomp that a kernel may have. Its second argument is the thread's number.
pub fn names_thread(at: Value) -> bool {
    enters_critical(at) || at.calls(END_CRITICAL) || at.calls(BARRIER)
}

/// In the function's order.
pub fn sections(function: Value) -> Vec<Section> {
    let section = |enter: Value| {
        let leaves = |at: &Value| at.calls(END_CRITICAL) && at.operand(2) == enter.operand(2);
        let instructions = closure([enter], |at| match at.next() {
            _ if leaves(&at) => Vec::new(),
            Some(next) => vec![next],
            None => at.block().successors().iter().map(|block| block.contents()[0]).collect(),
        });
        let is_own_end = |at: &Value| leaves(at) && instructions.contains(at);
        Section { enter, leave: function.call_sites().into_iter().find(is_own_end), instructions }
    };
    function.call_sites().into_iter().filter(|&call| enters_critical(call)).map(section).collect()
}

/// The iteration that another waits for may not have a thread on a device until that one has ended.
pub fn check_waits(loops: &Loops, parallel: Loop, sections: &[Section]) -> Lifting<()> {
    let waits = |&at: &Value| {
        let mut inner = loops.around(at.block()).take_while(|&around| around != parallel);
        at.calls(BARRIER)
            || inner.any(|around| polls(at, around, sections) && decides_end(at, around))
    };
    match parallel.instructions().into_iter().find(waits) {
        Some(wait) => Err(Refusal::at(wait, "an iteration waits for other threads")),
        None => Ok(()),
    }
}

/// It reads what another thread may have written since the loop's last round. An exchange that only
/// tries again with the value that it found does not count.
fn polls(at: Value, around: Loop, sections: &[Section]) -> bool {
    let blocks = around.blocks();
    let is_locked_anew = |section: &Section| {
        section.instructions.contains(&at) && blocks.contains(&section.enter.block())
    };
    if at.is(Opcode::LLVMAtomicCmpXchg) {
        return !(at.operand(1).is_instruction() && blocks.contains(&at.operand(1).block()));
    }
    read_pointer(at).is_some() && (is_atomic(at) || sections.iter().any(is_locked_anew))
}

fn decides_end(read: Value, around: Loop) -> bool {
    let blocks = around.blocks();
    let steered = |at: Value| {
        let mut next = at.users();
        if at.next().is_none() {
            let arms = at.block().successors();
            let joins = arms.iter().flat_map(|arm| arm.successors());
            next.extend(joins.chain(arms.iter().copied()).flat_map(Value::phis));
        }
        next.retain(|user| blocks.contains(&user.block()));
        next
    };
    closure([read], steered).iter().any(|at| {
        at.next().is_none() && at.block().successors().iter().any(|next| !blocks.contains(next))
    })
}
