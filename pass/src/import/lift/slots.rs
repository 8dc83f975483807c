//! Makes atomic the sums that each thread keeps in memory of its own, such as `partial[thread] += x` or a
//! histogram. All of one thread's share of the loop can then run at once.

use super::analysis::marks::Marked;
use crate::llvm::{Builder, Loops, Module, Opcode, Update, Value};
use std::collections::HashSet;

/// `own` are the values that differ between the host's threads. Returns whether it has put some update after
/// the loop, which is right only if nothing in the loop uses the same array.
pub fn apply(module: &Module, kernel: Value, own: &HashSet<Value>) -> bool {
    let (marked, loops) = (Marked::of_kernel(kernel), Loops::of(kernel));
    let parallel = marked.as_loop(&loops).expect("checked when the kernel was cut");
    let (blocks, latch) = (parallel.blocks(), parallel.latch());
    let Some(before_loop) = parallel.preheader().map(Value::terminator) else { return false };
    let is_sum = |&store: &Value| {
        store.written().is_some_and(|to| own.contains(&to)) && old_value(store).is_some()
    };
    let is_once = |store: Value| {
        let slot = store.operand(1);
        steps_to(slot, &blocks).is_some()
            && latch.is_some_and(|latch| loops.dominates(store, latch.terminator()))
    };
    let sums: Vec<_> = parallel
        .instructions()
        .into_iter()
        .filter(is_sum)
        .map(|store| (store, is_once(store)))
        .collect();
    for &(store, is_once) in &sums {
        let (old, new, slot) =
            (old_value(store).expect("a sum"), store.operand(0), store.operand(1));
        let (zero, is_real) = (old.type_of().zero(), old.type_of().is_floating_point());
        let add =
            if is_real { Update::LLVMAtomicRMWBinOpFAdd } else { Update::LLVMAtomicRMWBinOpAdd };
        if !is_real {
            new.drop_poison_flags();
        }
        if is_once {
            let start = Builder::at_start(module, kernel);
            let sum = start.alloca(8, 8);
            start.store(zero, sum);
            old.set_operand(0, sum);
            store.set_operand(1, sum);
            steps_to(slot, &blocks)
                .into_iter()
                .flatten()
                // A step that comes twice has to stay before its first user.
                .filter(|step| blocks.contains(&step.block()))
                .for_each(|step| step.move_before(before_loop));
            let builder = Builder::before(module, marked.end);
            builder.update(add, slot, builder.load(zero.type_of(), sum));
        } else {
            old.replace_with(zero);
            Builder::before(module, store).update(add, slot, new);
            store.erase();
        }
    }
    if !sums.is_empty() {
        kernel.simplify(super::team_copy::SIMPLIFY);
    }
    sums.iter().any(|&(_, is_once)| is_once)
}

/// The load of what a store adds to, if nothing else sees either value.
fn old_value(store: Value) -> Option<Value> {
    use Opcode::*;
    let new = Some(store.operand(0))
        .filter(|new| store.is(LLVMStore) && !store.is_ordered() && new.users() == [store])?;
    let terms = match new.opcode()? {
        LLVMAdd | LLVMFAdd => 0..2,
        LLVMSub | LLVMFSub => 0..1,
        _ if new.callee_name().starts_with("llvm.fmuladd.") => 2..3,
        _ => return None,
    };
    let of = new.type_of();
    (of.is_float() || of.is_double() || matches!(of.integer_bits(), Some(32 | 64))).then_some(())?;
    let since_write = std::iter::successors(store.previous(), |at| at.previous())
        .take_while(|&at| at.written().is_none());
    let is_old = |at: &Value| {
        at.is(LLVMLoad)
            && !at.is_ordered()
            && at.operand(0) == store.operand(1)
            && at.users() == [new]
    };
    since_write.filter(is_old).find(|&load| terms.clone().any(|term| new.operand(term) == load))
}

/// The instructions of a loop that compute a value which is the same in all its iterations, each after its
/// operands.
fn steps_to(value: Value, blocks: &[Value]) -> Option<Vec<Value>> {
    if !value.is_instruction() || !blocks.contains(&value.block()) {
        return Some(Vec::new());
    }
    use Opcode::*;
    let is_safe = matches!(
        value.opcode()?,
        LLVMGetElementPtr
            | LLVMSExt
            | LLVMZExt
            | LLVMTrunc
            | LLVMAdd
            | LLVMMul
            | LLVMShl
            | LLVMAShr
            | LLVMAnd
    );
    let operands =
        value.operands().map(|operand| is_safe.then(|| steps_to(operand, blocks)).flatten());
    Some([operands.collect::<Option<Vec<_>>>()?.concat(), vec![value]].concat())
}
