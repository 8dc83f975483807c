//! Corrects the alignment with which Clang moves a reduction's values among a GPU's threads.
//!
//! It moves any type in words of 8 or 4 bytes and claims that they are aligned as such, so an array
//! of `int` or a structure of `short`s can fault. LLVM raises the alignment again where it can.

use crate::llvm::{Module, Opcode, space};
use crate::options::Options;
use anyhow::Result;

const MOVERS: [&str; 2] = ["_omp_reduction_shuffle_and_reduce", "_omp_reduction_inter_warp_copy"];

pub fn run(module: &Module, _: &Options) -> Result<()> {
    let mut functions = module.defined_functions();
    functions.retain(|function| MOVERS.iter().any(|name| function.name().starts_with(name)));
    for access in functions.into_iter().flat_map(|function| function.instructions()) {
        let (moved, address) = match access.opcode() {
            Some(Opcode::LLVMLoad) => (access, access.operand(0)),
            Some(Opcode::LLVMStore) => (access.operand(0), access.operand(1)),
            _ => continue,
        };
        let is_word = moved.type_of().integer_bits().is_some() && !access.is_ordered();
        if is_word && address.type_of().address_space() == Some(space::GENERIC) {
            access.set_alignment(1);
        }
    }
    Ok(())
}
