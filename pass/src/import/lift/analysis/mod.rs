//! What [`crate::import::lift`] has to know of a worksharing loop.

pub mod arrays;
pub mod carried;
pub mod families;
mod guards;
pub mod locks;
pub mod marks;
mod neighbours;
pub mod per_thread;
pub mod portable;
pub mod reaches;
pub mod scratch;
pub mod spans;
pub mod stretch;
pub mod updates;
pub mod variables;
pub mod weight;
pub mod witnesses;
pub mod workspaces;

use crate::llvm::{Module, Opcode, Value};
use crate::remarks::{line_of, variable_name};
use std::collections::HashSet;

/// Why a loop stays on the host. It follows "because".
#[derive(Clone)]
pub struct Refusal(pub String);

pub type Lifting<T> = Result<T, Refusal>;

impl Refusal {
    pub fn at(cause: Value, reason: &str) -> Refusal {
        Refusal(format!("{reason} ({})", line_of(cause)))
    }
}

impl From<&str> for Refusal {
    fn from(reason: &str) -> Refusal {
        Refusal(reason.to_owned())
    }
}

/// The roots, and all that `step` leads to from them.
pub fn closure(
    roots: impl IntoIterator<Item = Value>,
    step: impl Fn(Value) -> Vec<Value>,
) -> HashSet<Value> {
    let mut pending: Vec<_> = roots.into_iter().collect();
    let mut found: HashSet<_> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        pending.extend(step(value).into_iter().filter(|&next| found.insert(next)));
    }
    found
}

/// An instruction whose result points into the same object as one of its operands.
pub fn derives_pointer(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMGetElementPtr | LLVMPHI | LLVMSelect | LLVMFreeze))
}

/// A pointer, and all that are computed from it.
pub fn derived_from(root: Value) -> HashSet<Value> {
    closure([root], |pointer| {
        pointer.users().into_iter().filter(|&user| derives_pointer(user)).collect()
    })
}

/// The bytes that an access reads or writes, as an integer.
pub fn accessed_bytes(module: &Module, at: Value) -> Value {
    let moved = match at.opcode() {
        Some(Opcode::LLVMLoad) => at,
        Some(Opcode::LLVMStore) => at.operand(0),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => at.operand(1),
        _ => return at.operand(2),
    };
    module.size(module.stored_size_of(moved.type_of()))
}

/// The pointer that an instruction reads through.
pub fn read_pointer(at: Value) -> Option<Value> {
    match at.opcode()? {
        Opcode::LLVMLoad | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(at.operand(0)),
        _ => at.is_copy().then(|| at.operand(1)),
    }
}

pub fn is_atomic(at: Value) -> bool {
    at.is_ordered() || at.is(Opcode::LLVMAtomicRMW) || at.is(Opcode::LLVMAtomicCmpXchg)
}

/// The name of the variable that a value comes from.
pub fn source_name(mut value: Value) -> String {
    use Opcode::*;
    while matches!(
        value.opcode(),
        Some(LLVMLoad | LLVMGetElementPtr | LLVMTrunc | LLVMBitCast | LLVMZExt | LLVMSExt)
    ) {
        value = value.operand(0);
    }
    let name = variable_name(value).unwrap_or_default();
    name.split('.').next().filter(|name| !name.is_empty()).unwrap_or("unnamed").to_owned()
}
