//! Makes copies of a kernel whose read-only operands are read from constant memory, through
//! textures or by the read-only path.
//!
//! A variant is right when nothing that the kernel writes overlaps what it only reads. The runtime
//! checks that, and the sizes, at each launch. Variants differ in their tables: the first has all,
//! and the last only those of fixed size, so one large array does not cost the rest their place.

use super::{constant, read_only, texture};
use crate::analysis::operands::{Classification, Classified, Load};
use crate::device_code::{Kernel, is_cuda};
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::options::Options;
use crate::remarks::Id;
use anyhow::Result;
use berth_abi::{Access, Apart, Execution, Optimisation, Place, Texture, Variant, Variants};
use std::collections::HashMap;

/// Lets LLVM use what the variant knows, before it unrolls and vectorises.
pub const CLEAN_UP: &str = "instcombine<no-verify-fixpoint>,loop-mssa(licm),gvn,dse,instcombine<no-verify-fixpoint>,loop-simplify";

/// The placements worth a variant, best first.
pub fn plan(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    classification: &Classification,
) -> Result<Vec<Variant>> {
    let operands = &classification.operands;
    let is_placeable = |&index: &usize| {
        operands[index].operand.access == Access::Read && !operands[index].loads.is_empty()
    };
    let read_only: Vec<_> = (0..operands.len()).filter(is_placeable).collect();
    if !module.is_nvptx() || classification.writes_elsewhere.is_some() {
        return Ok(Vec::new());
    }
    if !kernel.is_optimised() {
        if operands.iter().any(|one| one.operand.access == Access::Read) {
            kernel.missed(
                None,
                Id::ReadOnly,
                "no read is placed: it is built without optimisation",
            );
        }
        return Ok(Vec::new());
    }
    let is_on = |optimisation| !options.disabled.for_kernel(optimisation, &kernel.name);
    let has_warps = kernel.shape()?.is_none_or(|shape| shape.execution != Execution::Serial);
    let tables = match is_on(Optimisation::Constant) && has_warps {
        true => constant::choose(module, kernel, operands, &read_only),
        false => Vec::new(),
    };
    let arrays: Vec<_> =
        read_only.iter().copied().filter(|index| !tables.contains(index)).collect();
    let textures = match (options.place == Place::Texture || options.variants == Variants::All)
        && is_on(Optimisation::Texture)
        && !is_cuda(kernel.function)
    {
        true => texture::choose(module, kernel, operands, &arrays),
        false => Vec::new(),
    };
    let (textures, on_trial) = match options.place {
        Place::Auto => (Vec::new(), textures),
        Place::Texture => (textures, Vec::new()),
    };
    let has_plain = is_on(Optimisation::ReadOnly) && !read_only.is_empty();
    for one in arrays.into_iter().filter(|&index| textures.iter().all(|one| one.operand != index)) {
        let Classified { operand, evidence, .. } = &operands[one];
        let name = &operand.name;
        if has_plain {
            kernel.done(*evidence, Id::ReadOnly, &format!("'{name}' takes the read-only path"));
        } else {
            let message = format!("'{name}' stays in global memory: 'read-only' is turned off");
            kernel.missed(*evidence, Id::ReadOnly, &message);
        }
    }

    // Each CUDA launch copies its tables anew, so it may go without any.
    let is_fixed =
        |&index: &usize| operands[index].operand.bytes.is_some() && !is_cuda(kernel.function);
    let fixed = tables.iter().copied().filter(is_fixed).collect();
    let variant = |tables| Variant { tables, textures: textures.clone(), ..Variant::default() };
    let mut variants = vec![variant(tables), variant(fixed)];
    variants.dedup();
    variants.retain(|one| has_plain || !one.tables.is_empty() || !one.textures.is_empty());
    if let Some(last) = variants.last().filter(|_| !on_trial.is_empty()) {
        variants.push(Variant { textures: on_trial, is_on_trial: true, ..last.clone() });
    }
    Ok(variants)
}

/// `original` is the kernel or its nest, whichever the operands' loads are in.
pub fn build(
    module: &Module,
    options: &Options,
    kernel: &Kernel,
    original: Value,
    operands: &[Classified],
    variant: &Variant,
) -> Result<Value> {
    let words = vec![module.integer(64); variant.tables.len() + 2 * variant.textures.len()];
    let function = original.clone_with_parameters(&words);
    let originals = original.parameters().into_iter().chain(original.instructions());
    let mut parameters = function.parameters();
    let added = parameters.split_off(original.parameters().len());
    let copies: HashMap<_, _> =
        originals.zip(parameters.into_iter().chain(function.instructions())).collect();
    let (table_offsets, texture_parameters) = added.split_at(variant.tables.len());
    let has_plain = !options.disabled.for_kernel(Optimisation::ReadOnly, &kernel.name);

    for (index, one) in
        operands.iter().enumerate().filter(|(_, one)| one.operand.access == Access::Read)
    {
        let base = copies.get(&one.value).copied().unwrap_or(one.value);
        let table = variant.tables.iter().position(|&operand| operand == index);
        let texture = variant.textures.iter().position(|texture| texture.operand == index);
        if has_plain {
            read_only::declare_disjoint(function, one.operand.source);
        }
        for &Load { at, is_uniform, .. } in &one.loads {
            let load = copies[&at];
            match (table, texture) {
                (Some(table), _) if is_uniform => {
                    constant::redirect(module, load, base, table_offsets[table])
                }
                (_, Some(texture))
                    if texture::texel_of(module, load) == Some(variant.textures[texture].texel) =>
                {
                    let Texture { texel, .. } = variant.textures[texture];
                    texture::redirect(
                        module,
                        load,
                        base,
                        texel,
                        &texture_parameters[2 * texture..],
                    );
                }
                _ if has_plain => read_only::redirect(module, load),
                _ => {}
            }
        }
    }
    for one in operands
        .iter()
        .filter(|one| variant.apart == Apart::All && one.operand.access == Access::Written)
    {
        read_only::declare_disjoint(function, one.operand.source);
    }
    // A load that one round hands to the next would keep a stencil's loop from being spread.
    module.run_passes(function, &CLEAN_UP.replace("gvn", "gvn<no-load-pre>"))?;
    Ok(function)
}

/// How far past `base` a load reads. LLVM reduces this to the load's own index.
pub fn bytes_past(module: &Module, builder: &Builder, load: Value, base: Value) -> Value {
    let integer = |pointer: Value| {
        let generic = builder.cast(Opcode::LLVMAddrSpaceCast, pointer, module.pointer());
        builder.cast(Opcode::LLVMPtrToInt, generic, module.integer(64))
    };
    builder.binary(Opcode::LLVMSub, integer(load.operand(0)), integer(base))
}
