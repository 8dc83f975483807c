//! Corrects the functions with which Clang moves a reduction's values among a GPU's threads.
//!
//! They claim more alignment than a value has, so an array of `int` or a structure can fault. LLVM
//! raises the alignment again where it can. And they get wrong the bytes after a value's last whole
//! word: within a warp those are stored as a word, and between warps they are taken from its start.

use crate::llvm::{Builder, Module, Opcode, Value, space};
use crate::options::Options;
use anyhow::{Context, Result};
use std::collections::HashMap;

pub fn run(module: &Module, _: &Options) -> Result<()> {
    for function in module.defined_functions() {
        let name = function.name();
        let Some(job) = name.strip_prefix("_omp_reduction_") else { continue };
        let copies = function.call_sites().into_iter();
        for copy in copies.filter(|call| call.callee_name().starts_with("llvm.memcpy.")) {
            (0..2).for_each(|index| copy.remove_parameter_attribute(index, "align"));
        }
        function.calls_to("__kmpc_shuffle_int32").into_iter().for_each(|call| narrow(module, call));
        if job.starts_with("inter_warp_copy") {
            move_tails(module, function).context("cannot follow Clang's copy between warps")?;
        }
        if job.starts_with("inter_warp_copy") || job.starts_with("shuffle_and_reduce") {
            let words = function.instructions().into_iter().filter(|&one| word(one).is_some());
            words.for_each(|access| access.set_alignment(1));
        }
    }
    Ok(())
}

/// For a plain load or store of an integer: its bytes, and which operand is its address.
fn word(access: Value) -> Option<(u64, usize)> {
    let (moved, address) = match access.opcode()? {
        Opcode::LLVMLoad => (access, 0),
        Opcode::LLVMStore => (access.operand(0), 1),
        _ => return None,
    };
    let is_generic = access.operand(address).type_of().address_space() == Some(space::GENERIC);
    let bits = moved.type_of().integer_bits().filter(|_| is_generic && !access.is_ordered())?;
    Some((u64::from(bits) / 8, address))
}

/// Stores as many bytes of a shuffle's result as went into it.
fn narrow(module: &Module, shuffle: Value) {
    let sent = shuffle.operand(0);
    if sent.is(Opcode::LLVMSExt) {
        for store in shuffle.users().into_iter().filter(|user| user.is(Opcode::LLVMStore)) {
            let builder = Builder::before(module, store);
            store.set_operand(
                0,
                builder.cast(Opcode::LLVMTrunc, shuffle, sent.operand(0).type_of()),
            );
        }
    }
}

/// Each value of the list is read, and then written, in pieces of 4, 2 and 1 bytes. Several pieces
/// of 4 are a loop.
fn move_tails(module: &Module, function: Value) -> Option<()> {
    let (mut bytes_moved, mut loop_count) = (HashMap::new(), None);
    for access in function.instructions() {
        if access.is(Opcode::LLVMICmp) && access.operand(0).is(Opcode::LLVMLoad) {
            loop_count = access.operand(1).as_integer();
        }
        let Some((bytes, operand)) = word(access) else { continue };
        let address = access.operand(operand);
        let value = address.underlying_object();
        if !value.is(Opcode::LLVMLoad) {
            continue;
        }
        let slot = Some(value.operand(0)).filter(|slot| slot.is(Opcode::LLVMGetElementPtr))?;
        let moved =
            bytes_moved.entry((slot.operands().last()?.as_integer()?, operand)).or_default();
        if *moved > 0 {
            let rest = Builder::before(module, access).add_bytes(address, module.size(*moved));
            access.set_operand(operand, rest);
        }
        *moved += bytes * if address == value { 1 } else { loop_count? as u64 };
    }
    Some(())
}
