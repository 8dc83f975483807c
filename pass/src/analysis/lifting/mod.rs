//! What [`crate::transform::lift`] has to know of a parallel region's loops.

pub mod arrays;
pub mod carried;
pub mod marks;
pub mod portable;
pub mod stretch;

use crate::llvm::{Opcode, Value};
use crate::remarks::{line_of, variable_name};
use std::collections::HashSet;

/// Why a region stays on the host. It follows "because".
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

/// A pointer, and all that are computed from it.
pub fn derived_from(root: Value) -> HashSet<Value> {
    use Opcode::*;
    let (mut found, mut pending) = (HashSet::from([root]), vec![root]);
    while let Some(pointer) = pending.pop() {
        let derives = |user: &Value| {
            matches!(user.opcode(), Some(LLVMGetElementPtr | LLVMPHI | LLVMSelect | LLVMFreeze))
        };
        pending
            .extend(pointer.users().into_iter().filter(derives).filter(|&user| found.insert(user)));
    }
    found
}

/// The pointer that an instruction writes through.
pub fn written_pointer(at: Value) -> Option<Value> {
    match at.opcode()? {
        Opcode::LLVMStore => Some(at.operand(1)),
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(at.operand(0)),
        _ => at.callee_name().starts_with("llvm.mem").then(|| at.operand(0)),
    }
}

/// The pointer that an instruction reads through.
pub fn read_pointer(at: Value) -> Option<Value> {
    match at.opcode()? {
        Opcode::LLVMLoad | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(at.operand(0)),
        _ => ["llvm.memcpy", "llvm.memmove"]
            .iter()
            .any(|name| at.callee_name().starts_with(name))
            .then(|| at.operand(1)),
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
