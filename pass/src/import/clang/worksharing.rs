//! Reads a worksharing loop as Clang emits it, before any pass but SROA has run.

use crate::llvm::{Opcode, Value};

/// libomp's schedules for `distribute`, with and without a chunk.
const DISTRIBUTE: [i64; 2] = [DISTRIBUTE_IN_CHUNKS, 92];
pub const DISTRIBUTE_IN_CHUNKS: i64 = 91;

/// The values from which a loop's body computes the user's variables.
pub struct Digits {
    /// For each collapsed loop, outermost first, every value that counts its iterations from 0.
    pub counters: Vec<Vec<Value>>,
    /// For each but the innermost, a division by the iterations that one of its own stands for.
    pub divisions: Vec<Value>,
}

pub fn starts_loop(call: &Value) -> bool {
    let name = call.callee_name();
    name.starts_with("__kmpc_") && (name.contains("static_init") || name.contains("dispatch_init"))
}

pub fn distributes(start: Value) -> bool {
    start.operand(2).as_integer().is_some_and(|schedule| DISTRIBUTE.contains(&schedule))
}

/// For `distribute parallel for`, Clang passes the size of a block where no chunk size is written.
pub fn has_default_chunk(start: Value) -> bool {
    let chunk = start.arguments().pop().expect("a chunk size");
    let narrow = if chunk.is(Opcode::LLVMZExt) { chunk.operand(0) } else { chunk };
    narrow.calls("__kmpc_get_hardware_num_threads_in_block")
}

pub fn is_signed(start: Value) -> bool {
    !start.callee_name().ends_with('u')
}

/// What Clang stores as the upper bound, before it fills private arrays and starts the loop.
pub fn last_iteration(start: Value) -> Option<Value> {
    let before = start.function().instructions().into_iter().take_while(|&one| one != start);
    let is_bound = |one: &Value| one.is(Opcode::LLVMStore) && one.operand(1) == start.operand(5);
    before.filter(is_bound).last().map(|store| store.operand(0))
}

/// The block that tests a worksharing loop's counter.
pub fn is_header(block: Value) -> bool {
    let name = block.name();
    name.starts_with("omp.inner.for.cond")
        && !name.contains(".cleanup")
        && block.condition().is_some()
}

/// Clang divides the iteration's number to get the outermost counter, subtracts that part, and goes
/// on with the rest. It repeats each expression wherever it needs it.
pub fn digits(iteration: Value) -> Digits {
    let (mut counters, mut divisions, mut rests) = (Vec::new(), Vec::new(), vec![iteration]);
    loop {
        let taking = |opcodes: &[Opcode]| -> Vec<_> {
            let users = rests.iter().flat_map(|rest| rest.users());
            users
                .filter(|user| opcodes.iter().any(|&opcode| user.is(opcode)))
                .filter(|user| rests.contains(&user.operand(0)))
                .collect()
        };
        let quotients = taking(&[Opcode::LLVMSDiv, Opcode::LLVMUDiv]);
        let Some(&division) = quotients.first() else {
            counters.push(rests);
            return Digits { counters, divisions };
        };
        let mut remainders = taking(&[Opcode::LLVMSub]);
        remainders.retain(|one| {
            one.operand(1).is(Opcode::LLVMMul) && quotients.contains(&one.operand(1).operand(0))
        });
        divisions.push(division);
        counters.push(quotients);
        rests = remainders;
    }
}
