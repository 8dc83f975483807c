//! Carries out a [`SpmdPlan`]: one thread makes each guarded effect, and tells the others its result.

use super::team_plan::SpmdPlan;
use crate::llvm::{Builder, Module, Value, space};

const BARRIER: &str = "__berth_block_barrier";

pub fn insert(module: &Module, plan: &SpmdPlan) {
    for &instruction in &plan.barriers {
        Builder::before(module, instruction).call_void(BARRIER, &[]);
    }
    for &instruction in &plan.guarded {
        guard(module, instruction);
    }
}

fn guard(module: &Module, instruction: Value) {
    let mailbox = (!instruction.users().is_empty()).then(|| {
        let result = instruction.type_of();
        let mailbox = module.define_variable("berth.mailbox", result.undefined(), space::SHARED);
        let after = Builder::after(module, instruction);
        after.call_void(BARRIER, &[]);
        instruction.replace_uses(after.load(result, mailbox));
        mailbox
    });
    let before = Builder::before(module, instruction);
    let is_leader = before.call_named("__berth_is_leader", module.integer(1), &[]);
    let end = before.if_then(is_leader);
    instruction.move_before(end);
    if let Some(mailbox) = mailbox {
        Builder::before(module, end).store(instruction, mailbox);
    }
}
