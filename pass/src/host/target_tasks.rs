//! Lets the runtime choose the thread that runs the task of a `nowait` construct.

use crate::calls::openmp::{LAUNCH, TARGET_TASK_ALLOC, TASK_ALLOC};
use crate::llvm::{Builder, Module, Predicate, Value};
use crate::options::Options;
use anyhow::Result;
use berth_abi::Optimisation;

const ENTRY: usize = 5;
const DEVICE: usize = 6;
const KERNEL_KEY: usize = 4;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let Some(alloc) = module.function(TARGET_TASK_ALLOC) else { return Ok(()) };
    let may_defer = options.checks.is_some() && !options.disabled.for_program(Optimisation::Keep);
    for call in alloc.users().into_iter().filter(|user| user.callee() == Some(alloc)) {
        let entry = call.operand(ENTRY);
        let key = kernel_of(entry).unwrap_or(module.pointer().zero());
        let may_defer = module.int((may_defer && !call.function().has_attribute("optnone")).into());
        let builder = Builder::before(module, call);
        let question = [call.operand(DEVICE), key, may_defer];
        let answer = builder.call_named("__berth_needs_helper", module.integer(32), &question);
        let [is_helped, is_plain] = [Predicate::LLVMIntNE, Predicate::LLVMIntEQ]
            .map(|how| builder.compare(how, answer, module.int(0)));
        let helped =
            Builder::before(module, call)
                .value_if(is_helped, module.pointer().zero(), |then| then.copy(call));
        let task = Builder::before(module, call).value_if(is_plain, helped, |then| {
            then.call_named(TASK_ALLOC, module.pointer(), &call.arguments()[..DEVICE])
        });
        call.replace_with(task);
    }
    Ok(())
}

/// Where nothing is inlined, the launch is one call below the task's entry.
fn kernel_of(entry: Value) -> Option<Value> {
    let callees = entry.call_sites().into_iter().filter_map(Value::callee);
    let mut calls = callees.chain([entry]).flat_map(Value::call_sites);
    calls.find(|call| call.calls(LAUNCH)).map(|launch| launch.operand(KERNEL_KEY))
}
