//! Gives each of a kernel's threads a *buffer*, which is a private array of fixed size, in place of each
//! [workspace](super::analysis::workspaces). An iteration that needs more takes an [error path](super::stops).

use super::analysis::scratch::FRESH_MARK;
use super::analysis::spans::Linear;
use super::analysis::stretch::{MOST_PRIVATE_BYTES, Stretch};
use super::analysis::workspaces::{Workspace, allocates, releases};
use super::analysis::{
    Lifting, Refusal, accessed_bytes, closure, derived_from, derives_pointer, read_pointer,
    source_name,
};
use super::failures::FAILED;
use crate::llvm::{Builder, Loops, Module, Opcode, Value};
use berth_abi::lifted::Fault;
use std::collections::HashSet;

const BUFFER_MARK: &str = "berth.buffer";
const ALIGNMENT: u64 = 16;

/// The inputs through which a stretch writes workspaces.
pub fn inputs(
    stretch: &Stretch,
    inputs: &[Value],
    workspaces: &[Workspace],
) -> Lifting<Vec<Value>> {
    let mut found = Vec::new();
    for workspace in workspaces {
        let Some(&write) = stretch.instructions.iter().find(|&&at| workspace.holds(at.written()))
        else {
            continue;
        };
        match inputs
            .iter()
            .copied()
            .filter(|&input| workspace.holds(Some(input)))
            .collect::<Vec<_>>()[..]
        {
            [] => {}
            [input] => found.push(input),
            _ => {
                return Err(Refusal::at(
                    write,
                    "it has several pointers to a thread's scratch space",
                ));
            }
        }
    }
    Ok(found)
}

/// Whether a parameter only moves all accesses to the same workspace alike, so that its value changes nothing.
pub fn only_shifts(kernel: Value, parameter: Value, roots: &[Value]) -> bool {
    let onwards =
        |value: Value| if value.type_of().is_pointer() { Vec::new() } else { value.users() };
    let moved = closure([parameter], onwards);
    let all: Vec<_> = roots.iter().map(|&root| derived_from(root)).collect();
    let is_index = |&at: &Value| {
        at == parameter
            || all.iter().any(|pointers| pointers.contains(&at) && at.is(Opcode::LLVMGetElementPtr))
            || (at.is_pure() && at.type_of().integer_bits().is_some())
    };
    let loops = Loops::of(kernel);
    let moves_alike = |pointers: &HashSet<Value>| {
        let is_used =
            |pointer: &&Value| pointer.users().into_iter().any(|user| !derives_pointer(user));
        let shift = |&pointer: &Value| Linear::of(&loops, pointer)?.part_from(&loops, &moved);
        let shifts: Option<Vec<_>> = pointers.iter().filter(is_used).map(shift).collect();
        shifts.is_some_and(|shifts| shifts.windows(2).all(|pair| pair[0].past(&pair[1]) == Some(0)))
    };
    moved.iter().all(is_index) && all.iter().all(moves_alike)
}

/// `roots` are the kernel's parameters that lead to workspaces, and any allocation in it is one too. No pass may
/// run until [`check_bounds`] has.
pub fn place(module: &Module, kernel: Value, roots: &[Value]) {
    let made: Vec<_> = kernel.instructions().into_iter().filter(|&at| allocates(at)).collect();
    let bytes =
        MOST_PRIVATE_BYTES / (roots.len() + made.len()).max(1) as u64 / ALIGNMENT * ALIGNMENT;
    kernel.call_sites().into_iter().rev().filter(|&call| releases(call)).for_each(|call| {
        if !call.type_of().is_void() {
            call.replace_uses(call.type_of().zero());
        }
        call.erase();
    });
    for &root in roots.iter().chain(&made) {
        let buffer = Builder::at_start(module, kernel).alloca(bytes, ALIGNMENT);
        buffer.set_name(&format!("{}.buffer", source_name(root)));
        buffer.mark(BUFFER_MARK);
        // An address past its end must not be poison, since the check looks at it.
        derived_from(root)
            .into_iter()
            .filter(|&pointer| pointer != root)
            .for_each(Value::drop_poison_flags);
        root.replace_uses(buffer);
        if root.calls("calloc") {
            let builder = Builder::before(module, root);
            let [count, each] =
                [0, 1].map(|index| builder.least(root.operand(index), module.size(bytes + 1)));
            builder.clear(buffer, builder.multiply(count, each));
        }
        if root.is_instruction() {
            buffer.mark(FRESH_MARK);
            root.erase();
        }
    }
}

pub fn is_buffer(slot: Value) -> bool {
    slot.is_marked(BUFFER_MARK)
}

pub fn has_any(kernel: Value) -> bool {
    kernel.instructions().into_iter().any(is_buffer)
}

/// Leaves a [`FAILED`] before each access.
pub fn check_bounds(module: &Module, kernel: Value) {
    let instructions = kernel.instructions();
    for &buffer in instructions.iter().filter(|at| at.is_marked(BUFFER_MARK)) {
        let (pointers, size) =
            (derived_from(buffer), module.size(module.size_of_object(buffer).unwrap_or(0)));
        for &at in &instructions {
            for pointer in read_pointer(at)
                .into_iter()
                .chain(at.written())
                .filter(|pointer| pointers.contains(pointer))
            {
                let builder = Builder::before(module, at);
                let [to, from] = [pointer, buffer]
                    .map(|end| builder.cast(Opcode::LLVMPtrToInt, end, size.type_of()));
                let room = builder.subtract(size, builder.least(builder.subtract(to, from), size));
                let is_outside =
                    builder.is_below(room, builder.widen(accessed_bytes(module, at), false));
                builder.call_void(FAILED, &[is_outside, module.size(Fault::ScratchSpace as u64)]);
            }
        }
    }
}
