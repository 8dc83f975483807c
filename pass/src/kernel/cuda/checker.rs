//! Adds the *checker* of a CUDA kernel, under `--berth-auto`: a copy that holds each access through a
//! parameter against the block that the runtime has guessed for it.
//!
//! A CUDA launch cannot be undone, so an access outside that block fails an assertion.

use super::{has_room, uses_clusters};
use crate::analysis::points_to::{Object, PointsTo};
use crate::device_code::Kernel;
use crate::import::lift::analysis::{accessed_bytes, read_pointer};
use crate::kernel::summarise::with_hash;
use crate::llvm::{Builder, Module, Opcode, Value};
use anyhow::Result;
use berth_abi::cuda::Signature;

const MESSAGE: &str = "a host pointer points into the array that it is used for, as --berth-auto needs here; \
                       pass the array's start, and subtract the lower bound from the index";

pub fn add(
    module: &Module,
    kernel: &Kernel,
    model: Value,
    signature: &mut Signature,
) -> Result<()> {
    let words: Vec<_> =
        signature.checked_pointers().filter_map(|(_, pointer)| pointer.word).collect();
    if words.is_empty()
        || !has_room(module, model, 2 * words.len())
        || model.instructions().into_iter().any(uses_clusters)
    {
        return Ok(());
    }
    let checker = model.clone_with_parameters(&vec![module.integer(64); 2 * words.len()]);
    let Some(pointers) = PointsTo::of_kernel(module, checker) else {
        checker.erase_function();
        return Ok(());
    };
    let parameters = checker.parameters();
    let limits: &[[Value; 2]] = parameters[model.parameters().len()..].as_chunks().0;
    let limits_of = |object: Object| {
        Some(limits[words.iter().position(|&word| object == Object::Parameter(parameters[word]))?])
    };
    let mut checks = Vec::new();
    for at in checker.instructions() {
        for (address, bytes) in accesses(module, at) {
            let blocks: Option<Vec<_>> = pointers.of(address).into_keys().map(limits_of).collect();
            checks.extend(
                blocks.filter(|all| !all.is_empty()).map(|blocks| (at, address, bytes, blocks)),
            );
        }
    }
    let text = |text: &str| module.define_constant("berth.checker", module.text(text, true));
    let assertion =
        [text(MESSAGE), text("berth"), module.int(0), text(&kernel.name), module.size(1)];
    for (at, address, bytes, blocks) in checks {
        let builder = Builder::before(module, at);
        let generic = builder.cast(Opcode::LLVMAddrSpaceCast, address, module.pointer());
        let (address, bytes) = (
            builder.cast(Opcode::LLVMPtrToInt, generic, module.integer(64)),
            builder.widen(bytes, false),
        );
        let is_outside = |[start, size]: [Value; 2]| {
            let offset = builder.least(builder.subtract(address, start), size);
            builder.is_below(builder.subtract(size, offset), bytes)
        };
        let outside = blocks.into_iter().map(is_outside);
        let fails = outside.reduce(|all, next| builder.binary(Opcode::LLVMAnd, all, next));
        let builder = Builder::before(module, builder.if_then(fails.expect("it has a block")));
        builder.call_void("__assertfail", &assertion);
        builder.call_void("llvm.trap", &[]);
    }
    let name = with_hash(&kernel.function.name(), &serde_json::to_string(signature)?) + "_checker";
    checker.set_name(&name);
    checker.export();
    signature.checker = Some(name);
    Ok(())
}

/// Each address with its bytes. Of assembly and NVIDIA's intrinsics, only the first byte is known.
fn accesses(module: &Module, at: Value) -> Vec<(Value, Value)> {
    if at.calls_assembly()
        || at.callee_name().starts_with("llvm.nvvm.ld")
        || at.callee_name().starts_with("llvm.nvvm.atomic")
    {
        let pointers =
            at.arguments().into_iter().filter(|argument| argument.type_of().is_pointer());
        return pointers.map(|pointer| (pointer, module.size(1))).collect();
    }
    let mut pointers: Vec<_> = read_pointer(at).into_iter().chain(at.written()).collect();
    pointers.dedup();
    pointers.into_iter().map(|pointer| (pointer, accessed_bytes(module, at))).collect()
}
