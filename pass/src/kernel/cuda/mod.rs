//! What is done to CUDA code alone. Its kernels keep the threads that the program gives them.

pub mod abstract_classes;
mod checker;
mod proofs;
pub mod signatures;
mod structures;
pub mod variants;
mod watcher;

use crate::llvm::{Module, Value};

/// What a kernel's parameters may take on every GPU.
const PARAMETER_BYTES: u64 = 4096;

fn parameter_bytes(module: &Module, kernel: Value) -> Vec<usize> {
    let bytes = |(index, parameter): (usize, Value)| {
        module.size_of(kernel.type_by_value(index).unwrap_or(parameter.type_of())) as usize
    };
    kernel.parameters().into_iter().enumerate().map(bytes).collect()
}

/// A copy of the kernel may take so many more words.
fn has_room(module: &Module, kernel: Value, words: usize) -> bool {
    let padded = |(index, bytes): (usize, usize)| {
        bytes as u64
            + kernel.parameter_attribute(index, "align").unwrap_or(8).max(bytes.min(16) as u64)
    };
    let taken: u64 = parameter_bytes(module, kernel).into_iter().enumerate().map(padded).sum();
    taken + 8 * words as u64 <= PARAMETER_BYTES
}

/// The program may ask for clusters by an attribute, which a copy of the kernel would not have.
fn uses_clusters(instruction: Value) -> bool {
    let name = instruction.callee_name();
    name.starts_with("llvm.nvvm.") && name.contains("cluster")
}
