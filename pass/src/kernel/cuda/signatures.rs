//! Notes on each CUDA kernel where its parameters hold pointers, and what it does through each.
//!
//! `#pragma memcuda update` follows what kernels wrote, and LLVM removes stores that change nothing.
//! So this runs before any optimisation, on a *model*: a copy with its calls inlined, which takes the
//! fields of its structures as parameters.

use super::{checker, parameter_bytes, proofs, structures, watcher};
use crate::analysis::operands::{Classification, classify};
use crate::calls::inlining::inline_all;
use crate::calls::library::is_device_mathematics;
use crate::device_code::{Kernel, cuda_kernels};
use crate::llvm::{Builder, Module, Type, Value};
use crate::nest::unpack;
use crate::options::Options;
use crate::remarks::{Id, variable_name};
use anyhow::Result;
use berth_abi::cuda::{Pointer, Signature};
use berth_abi::{Access, Field, Source};
use std::collections::HashMap;

const WORD_BYTES: u64 = 8;
/// A larger kernel, with its calls inlined, has no model: its watcher would take too long to compile.
const MOST_INSTRUCTIONS: usize = 20_000;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    let mut sizes = HashMap::new();
    for kernel in cuda_kernels(module) {
        let mut signature = Signature::unknown(
            parameter_bytes(module, kernel.function),
            pointers_of(module, kernel.function),
        );
        if inlined_size(kernel.function, &mut sizes) <= MOST_INSTRUCTIONS {
            describe(module, options, &kernel, &mut signature)?;
        } else if !signature.pointers.is_empty() {
            refuse(&kernel, None, "it is too large to analyse");
        }
        kernel.set_signature(&signature)?;
    }
    Ok(())
}

pub(super) fn refuse(kernel: &Kernel, at: Option<Value>, reason: &str) {
    let message = format!(
        "memcuda update would compare a block's bytes to tell whether it was written, and stop where that cannot tell: {reason}"
    );
    kernel.missed(at, Id::Direction, &message);
}

fn pointers_of(module: &Module, kernel: Value) -> Vec<Pointer> {
    let mut pointers = Vec::new();
    for (index, parameter) in kernel.parameters().into_iter().enumerate() {
        let name = variable_name(parameter).unwrap_or_else(|| format!("argument {}", index + 1));
        let structure = kernel.type_by_value(index);
        for offset in pointer_offsets(module, structure.unwrap_or(parameter.type_of())) {
            let name = structure.map_or_else(|| name.clone(), |_| format!("{name}+{offset}"));
            pointers.push(Pointer::unknown(name, index, offset as usize));
        }
    }
    pointers
}

/// LLVM's type for a union shows one member alone.
fn pointer_offsets(module: &Module, of: Type) -> Vec<u64> {
    if of.is_pointer() || of.name().is_some_and(|name| name.starts_with("union.")) {
        return (0..module.size_of(of) / WORD_BYTES).map(|index| index * WORD_BYTES).collect();
    }
    let within = |(start, member)| {
        pointer_offsets(module, member).into_iter().map(move |offset| start + offset)
    };
    of.members(module).into_iter().flat_map(within).collect()
}

fn is_inlined(function: Value) -> bool {
    function.has_final_body() && !is_device_mathematics(function)
}

/// A call that recurs counts as one instruction.
fn inlined_size(function: Value, sizes: &mut HashMap<Value, usize>) -> usize {
    if let Some(&size) = sizes.get(&function) {
        return size;
    }
    sizes.insert(function, 1);
    let of_instruction = |one: Value| {
        one.callee()
            .filter(|&callee| is_inlined(callee))
            .map_or(1, |callee| inlined_size(callee, sizes))
    };
    let size =
        function.instructions().into_iter().map(of_instruction).fold(0, usize::saturating_add);
    sizes.insert(function, size);
    size
}

fn describe(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    signature: &mut Signature,
) -> Result<()> {
    let (model, fields) = build_model(module, kernel)?;
    let classification = classify(module, model);
    for pointer in &mut signature.pointers {
        trace(pointer, model, &fields, &classification);
    }
    signature.fields = fields;
    signature.reads_elsewhere = classification.reads_elsewhere;
    signature.writes_elsewhere = classification.writes_elsewhere.is_some();
    let sees_stores = watcher::add(module, kernel, model, signature)?;
    proofs::add(module, kernel, model, signature, sees_stores)?;
    if options.auto {
        checker::add(module, kernel, model, signature)?;
    }
    model.erase_function();
    Ok(())
}

fn build_model(module: &Module, kernel: &Kernel) -> Result<(Value, Vec<Field<usize>>)> {
    let model = kernel.copy();
    model.remove_attribute("optnone");
    inline_all(
        model,
        &module.defined_functions().into_iter().filter(|&one| is_inlined(one)).collect(),
    );
    module.run_passes(model, "sroa")?;
    // A structure that the kernel changes becomes a variable, whose first values are loads.
    for (structure, bytes) in model.passed_by_value() {
        if !structures::is_only_loaded(structure) {
            let index = model.parameters().iter().position(|&one| one == structure);
            let alignment = index.and_then(|index| model.parameter_attribute(index, "align"));
            let builder = Builder::at_start(module, model);
            let variable = builder.alloca(bytes, alignment.unwrap_or(16));
            structure.replace_uses(variable);
            builder.copy_bytes(structure, variable, bytes);
        }
    }
    module.run_passes(model, "sroa")?;
    Ok(structures::unpack(module, model))
}

fn trace(
    pointer: &mut Pointer,
    model: Value,
    fields: &[Field<usize>],
    classification: &Classification,
) {
    let parameters = model.parameters();
    let mut words = vec![pointer.parameter];
    if model.type_by_value(pointer.parameter).is_some() {
        let covers = |field: &Field<usize>| {
            field.holder == pointer.parameter
                && field.offset < pointer.offset + WORD_BYTES as usize
                && pointer.offset < field.offset + field.bytes
        };
        let numbered = fields.iter().zip(parameters.len() - fields.len()..);
        words = numbered.filter(|(field, _)| covers(field)).map(|(_, word)| word).collect();
        if unpack::may_give_pointer(model, parameters[pointer.parameter]) {
            return;
        }
    }
    let own = |word| {
        classification.operands.iter().find(|one| one.operand.source == Source::Parameter(word))
    };
    match words[..] {
        [] => pointer.access = Access::Unused,
        [word] => {
            let Some(own) = own(word) else { return };
            pointer.access = own.operand.access;
            pointer.word = Some(word);
            pointer.is_kept = own.operand.access == Access::Unknown && own.evidence.is_none();
            pointer.leads_to_pointers = own.loads.iter().any(|load| load.at.type_of().is_pointer());
        }
        _ => {}
    }
}
