//! Turns an atomic update whose old value nothing uses into PTX's `red`, to which memory sends no reply.
//!
//! The update must be relaxed, since `red` cannot acquire, and on global memory. It runs after the
//! analyses, which cannot see into assembly.

use crate::device_code::{Kernel, kernels};
use crate::llvm::{Builder, Module, Opcode, Update, Value, space};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::Optimisation;

/// For OpenMP's kernels that get no variants.
pub fn run(module: &Module, options: &Options) -> Result<()> {
    for kernel in kernels(module) {
        apply(module, options, &kernel, std::iter::empty());
    }
    Ok(())
}

/// `variants` are the kernel's.
pub fn apply(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    variants: impl Iterator<Item = Value>,
) {
    let is_on = !options.disabled.for_kernel(Optimisation::PostedAtomics, &kernel.name);
    if !(is_on && module.is_nvptx() && kernel.is_optimised()) {
        return;
    }
    for function in variants.chain([kernel.function]) {
        for update in function.instructions() {
            let Some((operation, register)) = instruction_for(module, update) else { continue };
            if function == kernel.function {
                kernel.done(Some(update), Id::PostedAtomics, "this atomic update gets no reply");
            }
            let (builder, mut value) = (Builder::before(module, update), update.operand(1));
            if update.relaxed_update() == Some(Update::LLVMAtomicRMWBinOpSub) {
                value = builder.subtract(value.type_of().zero(), value);
            }
            let address = builder.cast(
                Opcode::LLVMAddrSpaceCast,
                update.operand(0),
                module.pointer_in(space::GLOBAL),
            );
            let constraints = format!("l,{register},~{{memory}}");
            builder.assembly(
                &format!("red.global.{operation} [$0], $1;"),
                &constraints,
                &[address, value],
            );
            update.erase();
        }
    }
}

/// PTX's name for the operation, and the constraint for its operand's register.
fn instruction_for(module: &Module, update: Value) -> Option<(String, char)> {
    use Update::*;
    let (name, kind) = match update.relaxed_update()? {
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => ("add", 'u'),
        LLVMAtomicRMWBinOpFAdd => ("add", 'f'),
        LLVMAtomicRMWBinOpAnd => ("and", 'b'),
        LLVMAtomicRMWBinOpOr => ("or", 'b'),
        LLVMAtomicRMWBinOpXor => ("xor", 'b'),
        LLVMAtomicRMWBinOpMax => ("max", 's'),
        LLVMAtomicRMWBinOpMin => ("min", 's'),
        LLVMAtomicRMWBinOpUMax => ("max", 'u'),
        LLVMAtomicRMWBinOpUMin => ("min", 'u'),
        _ => return None,
    };
    let (object, operand) = (update.operand(0).underlying_object(), update.type_of());
    let is_global = update.function().parameters().contains(&object)
        || (object.is_variable()
            && matches!(object.type_of().address_space(), Some(space::GENERIC | space::GLOBAL)));
    let (bits, register) = match (operand.integer_bits(), module.size_of(operand)) {
        (Some(32), _) => (32, 'r'),
        (Some(64), _) => (64, 'l'),
        _ if operand.is_float() => (32, 'f'),
        (None, 8) if operand.is_floating_point() => (64, 'd'),
        _ => return None,
    };
    (is_global && update.users().is_empty()).then(|| (format!("{name}.{kind}{bits}"), register))
}
