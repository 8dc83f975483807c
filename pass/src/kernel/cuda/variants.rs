//! Adds the fast variants of each CUDA kernel, and emits its summary.
//!
//! The variants take the fields of the kernel's structures as further parameters, so a pointer in one
//! is placed like any other.

use super::{has_room, uses_clusters};
use crate::analysis::operands::{Classification, classify};
use crate::calls::call_graph::functions_containing;
use crate::device_code::{Kernel, cuda_kernels};
use crate::kernel::placement;
use crate::kernel::summarise::{self, Account};
use crate::llvm::{Module, Opcode, Value, space};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::{Access, Apart, Optimisation, Variant};

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let waiting = functions_containing(module, may_wait_for_writer);
    for kernel in cuda_kernels(module) {
        let Some(mut signature) = kernel.signature()? else { continue };
        kernel.mark_summarised();
        let mut copy = kernel.copy();
        if kernel.is_optimised() && !options.disabled.for_kernel(Optimisation::Unpack, &kernel.name)
        {
            (copy, signature.variant_fields) = super::structures::unpack(module, copy);
        }
        kernel.set_signature(&signature)?;
        let classification = classify(module, copy);
        summarise::remark(&kernel, &classification);
        let refusal = match has_room(module, copy, classification.operands.len()) {
            true => waiting
                .contains(&kernel.function)
                .then_some("it may wait for data that something else writes while it runs"),
            false => Some("it has too many parameters"),
        };
        let variants = match refusal {
            Some(reason) => {
                kernel.missed(None, Id::ReadOnly, &format!("no read is placed: {reason}"));
                Vec::new()
            }
            None => build(module, options, &kernel, copy, &classification)?,
        };
        summarise::emit(
            module,
            &kernel,
            &Account { classification, variants, fusible: None, footprint: None },
            None,
        )?;
        copy.erase_function();
    }
    Ok(())
}

/// Another kernel or the host may write an array, and then tell this kernel that it is ready. No check
/// at the launch would see that, and the read-only path might have read the array before.
fn may_wait_for_writer(at: Value) -> bool {
    let is_shared =
        || at.operand(0).underlying_object().type_of().address_space() == Some(space::SHARED);
    let name = at.callee_name();
    match at.opcode() {
        Some(Opcode::LLVMLoad) => at.is_ordered() && !is_shared(),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
            !at.users().is_empty() && !is_shared()
        }
        _ => {
            uses_clusters(at)
                || ["llvm.nvvm.atomic", "llvm.nvvm.griddepcontrol"]
                    .iter()
                    .any(|one| name.starts_with(one))
        }
    }
}

fn build(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    copy: Value,
    classification: &Classification,
) -> Result<Vec<(Value, Variant)>> {
    let operands = &classification.operands;
    // LLVM takes a barrier to leave alone what a `noalias` parameter points to.
    let is_alone = |one: Value| match one.opcode() {
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg | Opcode::LLVMFence) => false,
        _ => !(one.is_ordered() || (one.is_call() && one.accesses_memory())),
    };
    let parts_outputs = operands.iter().filter(|one| one.operand.access.may_write()).count() > 1
        && operands.iter().all(|one| one.operand.access != Access::Unknown)
        && !classification.reads_elsewhere
        && !options.disabled.for_kernel(Optimisation::ReadOnly, &kernel.name)
        && copy.instructions().into_iter().all(is_alone);
    let build = |mut variant: Variant| {
        variant.apart = if parts_outputs { Apart::All } else { Apart::Read };
        let function = placement::build(module, options, kernel, copy, operands, &variant)?;
        function.export();
        Ok((function, variant))
    };
    placement::plan(module, options, kernel, classification)?.into_iter().map(build).collect()
}
