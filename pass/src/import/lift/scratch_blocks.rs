//! Moves private variables to [blocks](ScratchBlock) of the device's memory, which the launch sizes: those that are too
//! large for a GPU's thread, and those that the threads of one iteration share.
//!
//! A block has a copy for each iteration. Where a thread has its own, the words of a warp's copies are interleaved, as
//! a GPU does for a thread's stack, so that their accesses coalesce.

use super::analysis::marks::{self, Marked};
use super::analysis::stretch::MOST_PRIVATE_BYTES;
use super::analysis::variables::Variable;
use super::analysis::{Lifting, Refusal, source_name};
use super::buffers;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::WARP;
use berth_abi::lifted::{COUNTS, FIRST, ScratchBlock};

/// `counts` are the parameters for the digits that a spread kernel has added, whose threads share the variables that
/// `is_shared`. Replaces the kernel, with a parameter for each block.
pub fn apply(
    module: &Module,
    kernel: Value,
    counts: &[usize],
    is_shared: impl Fn(Value) -> bool,
) -> Lifting<(Value, Vec<ScratchBlock>)> {
    let choose = |kernel: Value| {
        let (shared, mut own): (Vec<_>, Vec<_>) =
            Variable::all(module, kernel).into_iter().partition(|found| is_shared(found.slot));
        own.retain(|variable| !buffers::is_buffer(variable.slot));
        [shared, Variable::largest(own)].concat()
    };
    let chosen = choose(kernel);
    chosen.iter().try_for_each(check)?;
    if chosen.is_empty() {
        return Ok((kernel, Vec::new()));
    }
    let copy = kernel.clone_with_parameters(&vec![module.pointer(); chosen.len()]);
    let blocks = copy.parameters().split_off(kernel.parameters().len());
    kernel.erase_function();
    let place = |(variable, block): (Variable, Value)| {
        block.set_name(&source_name(variable.slot));
        let is_shared = is_shared(variable.slot);
        move_to(module, &variable, block, counts, is_shared)
    };
    Ok((copy, choose(copy).into_iter().zip(blocks).map(place).collect()))
}

fn check(variable: &Variable) -> Lifting<()> {
    let loops = Loops::of(variable.slot.function());
    let is_outside = |&at: &Value| !marks::is_in_iteration(&loops, at);
    let is_step = |at: &Value| *at == variable.slot || at.is(Opcode::LLVMGetElementPtr);
    let users = variable.pointers.iter().flat_map(|pointer| pointer.users());
    if variable.is_by_itself() && users.filter(is_outside).all(|user| is_step(&user)) {
        return Ok(());
    }
    Err(Refusal::at(
        *variable
            .accesses
            .iter()
            .rfind(|&&at| variable.is_written_by(at))
            .unwrap_or(&variable.slot),
        &format!(
            "a thread keeps more than {MOST_PRIVATE_BYTES} bytes from one iteration to the next"
        ),
    ))
}

fn move_to(
    module: &Module,
    variable: &Variable,
    block: Value,
    counts: &[usize],
    is_shared: bool,
) -> ScratchBlock {
    let (kernel, word) =
        (variable.slot.function(), variable.word_bytes(module).filter(|_| !is_shared));
    let (loops, start) = (Loops::of(kernel), marks::start_of_iteration(kernel));
    let bytes = variable.bytes.next_multiple_of(word.unwrap_or(variable.slot.alignment()));
    let builder = Builder::before(module, start);
    let (copy, warp) = (number_of_copy(&builder, kernel, counts, is_shared), u64::from(WARP));
    let offset = match word {
        None => builder.multiply(copy, module.size(bytes)),
        Some(word) => {
            let lane = builder.binary(Opcode::LLVMURem, copy, module.size(warp));
            let first = builder.multiply(builder.subtract(copy, lane), module.size(bytes));
            builder.add(first, builder.multiply(lane, module.size(word)))
        }
    };
    let own = builder.add_bytes(block, offset);
    let mut steps = kernel.instructions();
    steps.retain(|at| at.is(Opcode::LLVMGetElementPtr) && variable.pointers.contains(at));
    let early = steps.iter().filter(|&&step| step != start && !loops.dominates(start, step));
    early.copied().collect::<Vec<_>>().into_iter().for_each(|step| step.move_before(start));
    variable.slot.replace_with(own);
    if let Some(word) = word {
        for step in steps {
            let (offset, builder) = (module.offset_of(step), Builder::before(module, step));
            let wider = builder.multiply(offset, module.size(warp));
            step.replace_with(builder.add_bytes(step.operand(0), wider));
        }
        variable.accesses.iter().for_each(|access| access.set_alignment(word));
    }
    ScratchBlock { bytes: bytes as usize, is_shared }
}

/// It counts from 0 in each launch.
fn number_of_copy(builder: &Builder, kernel: Value, counts: &[usize], is_shared: bool) -> Value {
    let (digits, parameters) = (Marked::of_kernel(kernel).digits, kernel.parameters());
    let collapsed = COUNTS..COUNTS + digits.len() - counts.len();
    let counts = collapsed.chain(counts.iter().copied().filter(|_| !is_shared));
    let first = builder.subtract(builder.widen(digits[0], false), parameters[FIRST]);
    digits.iter().zip(counts).skip(1).fold(first, |outer, (&digit, count)| {
        builder.add(builder.multiply(outer, parameters[count]), builder.widen(digit, false))
    })
}
