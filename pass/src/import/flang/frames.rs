//! Local variables on a GPU, where no thread can reach another's frame.

use crate::calls::openmp::{ALLOC_SHARED, FREE_SHARED};
use crate::import::clang::team_plan::Callees;
use crate::llvm::{Builder, Loops, Module, Opcode, Value, parallel_call};
use crate::nest::uses_through;
use crate::remarks::line_of;
use anyhow::{Result, ensure};

const STACK_RESTORE: &str = "llvm.stackrestore.p0";

fn variables(function: Value) -> impl Iterator<Item = Value> {
    function.instructions().into_iter().filter(|one| one.is(Opcode::LLVMAlloca))
}

/// Flang leaves a construct's variables where the construct begins. LLVM keeps in registers only those of the first block.
pub fn gather(module: &Module, function: Value) {
    let first = function.entry_block().first_instruction();
    for variable in variables(function).filter(|&one| one.block() != first.block()) {
        if module.size_of_object(variable).is_some() {
            variable.move_before(first);
        }
    }
    // Flang frees a `block`'s variables so.
    if variables(function).all(|variable| module.size_of_object(variable).is_some()) {
        function.calls_to(STACK_RESTORE).into_iter().for_each(Value::erase);
        function.simplify("dce");
    }
}

/// Flang puts private arrays and temporaries on the heap, which is small and slow on a GPU. A block that is allocated once in a
/// call, and freed by the same name, can be in the frame. So can one of a constant size that no later iteration gets.
pub fn take_from_heap(module: &Module, function: Value) {
    const ALIGNMENT: u64 = 16;
    const MOST_BYTES: i64 = 64 << 10;
    if function.calls_to("malloc").is_empty() {
        return;
    }
    // The address is in a descriptor, which is now a value.
    function.simplify("instsimplify");
    let loops = Loops::of(function);
    for call in function.calls_to("malloc") {
        let (frees, others): (Vec<_>, Vec<_>) =
            call.users().into_iter().partition(|user| user.calls("free"));
        let is_handed_back = |user: &Value| {
            [Opcode::LLVMPHI, Opcode::LLVMSelect, Opcode::LLVMRet]
                .iter()
                .any(|&opcode| user.is(opcode))
        };
        let bytes = match call.operand(0).as_integer() {
            _ if frees.is_empty() || others.iter().any(is_handed_back) => continue,
            Some(bytes @ 0..=MOST_BYTES) => {
                Builder::at_start(module, function).alloca(bytes as u64, ALIGNMENT)
            }
            None if loops.holding(call).is_none()
                && function.calls_to(STACK_RESTORE).is_empty() =>
            {
                Builder::before(module, call).variable_alloca(call.operand(0), ALIGNMENT)
            }
            _ => continue,
        };
        frees.into_iter().for_each(Value::erase);
        call.replace_with(bytes);
    }
}

/// Allocates, as Clang does, the variables that a team's initial thread may pass to a parallel region. Later passes put back
/// those that need not be shared, and see to a kernel's own variables of fixed size.
pub fn share_with_workers(module: &Module) -> Result<()> {
    let callees = Callees::of(module);
    let is_region =
        |function: Value| function.users().iter().any(|user| user.calls(parallel_call()));
    for function in module.defined_functions() {
        if !callees.may_fork(function) || is_region(function) {
            continue;
        }
        let forks = function.calls_to(parallel_call());
        let (exits, loops) = (function.make_exits(), Loops::of(function));
        let mut shared = Vec::new();
        for variable in variables(function).filter(|&variable| is_handed_on(variable)) {
            let is_fixed = module.size_of_object(variable).is_some();
            let is_list = forks.iter().any(|fork| fork.operand(7) == variable);
            if is_list || (is_fixed && function.is_gpu_entry()) {
                continue;
            }
            let after = variable.block().blocks_up_to(None);
            let ends: Vec<_> =
                exits.iter().copied().filter(|exit| after.contains(&exit.block())).collect();
            let lasts = loops.holding(variable).is_none()
                && ends.iter().all(|&end| loops.dominates(variable, end));
            ensure!(
                lasts || forks.is_empty(),
                "{}: a GPU cannot share an automatic array of a loop or a branch with a parallel region; give it a fixed size",
                line_of(variable)
            );
            shared.extend(lasts.then_some((variable, ends)));
        }
        for (variable, ends) in shared.into_iter().rev() {
            let builder = Builder::before(module, variable);
            let each = module.size(module.size_of(variable.allocated_type()));
            let bytes = builder.multiply(builder.widen(variable.operand(0), false), each);
            let memory = builder.call_named(ALLOC_SHARED, module.pointer(), &[bytes]);
            for end in ends {
                Builder::before(module, end).call_void(FREE_SHARED, &[memory, bytes]);
            }
            variable.users().into_iter().filter(|user| user.marks_life()).for_each(Value::erase);
            variable.replace_with(memory);
        }
    }
    Ok(())
}

fn is_handed_on(variable: Value) -> bool {
    uses_through(variable).into_iter().any(|user| match user.opcode() {
        Some(Opcode::LLVMLoad) => false,
        Some(Opcode::LLVMStore) => user.operand(0).underlying_object() == variable,
        _ => !["llvm.", "__kmpc_"].iter().any(|prefix| user.callee_name().starts_with(prefix)),
    })
}
