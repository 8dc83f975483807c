//! Reads arrays through texture objects, which the runtime makes over their device memory.

use super::placement::bytes_past;
use crate::analysis::operands::Classified;
use crate::device_code::Kernel;
use crate::llvm::{Builder, Module, Opcode, Value};
use crate::remarks::Id;
use berth_abi::{Texel, Texture};
use std::collections::BTreeMap;

/// A texture has one type, so each array gets the one that it is read as most often.
pub fn choose(
    module: &Module,
    kernel: &Kernel,
    operands: &[Classified],
    arrays: &[usize],
) -> Vec<Texture> {
    let texture = |&index: &usize| {
        let Classified { operand, evidence, loads, .. } = &operands[index];
        let mut reads: BTreeMap<Texel, f64> = BTreeMap::new();
        for load in loads {
            texel_of(module, load.at)
                .into_iter()
                .for_each(|texel| *reads.entry(texel).or_default() += load.frequency);
        }
        let Some((texel, _)) =
            reads.into_iter().max_by(|first, second| first.1.total_cmp(&second.1))
        else {
            let message =
                "is not a texture: it is not read as aligned float or 8-, 16- or 32-bit integers";
            kernel.missed(*evidence, Id::Texture, &format!("'{}' {message}", operand.name));
            return None;
        };
        kernel.done(
            *evidence,
            Id::Texture,
            &format!("'{}' is read through a texture object", operand.name),
        );
        Some(Texture { operand: index, texel })
    };
    arrays.iter().filter_map(texture).collect()
}

pub fn texel_of(module: &Module, load: Value) -> Option<Texel> {
    let texel = match load.type_of().integer_bits() {
        Some(8) => Texel::U8,
        Some(16) => Texel::U16,
        Some(32) => Texel::U32,
        _ if load.type_of() == module.float() => Texel::F32,
        _ => return None,
    };
    (load.alignment() >= texel.bytes()).then_some(texel)
}

/// `parameters` start with the texture's handle and the index that `base` has in it.
pub fn redirect(module: &Module, load: Value, base: Value, texel: Texel, parameters: &[Value]) {
    let builder = Builder::before(module, load);
    let shift = module.size(texel.bytes().ilog2().into());
    let past = builder.binary(Opcode::LLVMAShr, bytes_past(module, &builder, load, base), shift);
    let index = builder.binary(Opcode::LLVMAdd, parameters[1], past);
    let index = builder.cast(Opcode::LLVMTrunc, index, module.integer(32));
    let (intrinsic, channel) = match texel {
        Texel::F32 => ("llvm.nvvm.tex.unified.1d.v4f32.s32", module.float()),
        _ => ("llvm.nvvm.tex.unified.1d.v4u32.s32", module.integer(32)),
    };
    let fetch =
        builder.call_named(intrinsic, module.structure(&[channel; 4]), &[parameters[0], index]);
    // The array does not change during the launch, so LLVM may merge and move fetches.
    fetch.add_attribute("memory");
    fetch.add_attribute("willreturn");
    load.replace_with(builder.cast(Opcode::LLVMTrunc, builder.field(fetch, 0), load.type_of()));
}
