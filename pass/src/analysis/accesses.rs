//! The bytes that a plain load, store or memory intrinsic touches.

use crate::llvm::{Module, Opcode, Value};
use berth_abi::Touch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub touch: Touch,
    pub pointer: Value,
    /// An integer.
    pub bytes: Value,
}

/// Reads come first. `None` for any other instruction, and for a volatile or an atomic store.
pub fn of(module: &Module, at: Value) -> Option<Vec<Access>> {
    let sized = |touch, pointer, value: Value| {
        vec![Access { touch, pointer, bytes: module.size(module.stored_size_of(value.type_of())) }]
    };
    let argument =
        |touch, index| Access { touch, pointer: at.operand(index), bytes: at.operand(2) };
    let is_intrinsic = |prefix| {
        let name = at.callee_name();
        name.starts_with(prefix)
            && !name.contains("atomic")
            && !name.contains("pattern")
            && at.operand(3).as_integer() == Some(0)
    };
    match at.opcode()? {
        Opcode::LLVMLoad if !at.is_volatile() => Some(sized(Touch::Read, at.operand(0), at)),
        Opcode::LLVMStore if !at.is_ordered() => {
            Some(sized(Touch::Overwrite, at.operand(1), at.operand(0)))
        }
        Opcode::LLVMCall if is_intrinsic("llvm.memset.") => {
            Some(vec![argument(Touch::Overwrite, 0)])
        }
        Opcode::LLVMCall if is_intrinsic("llvm.memcpy.") || is_intrinsic("llvm.memmove.") => {
            Some(vec![argument(Touch::Read, 1), argument(Touch::Overwrite, 0)])
        }
        _ => None,
    }
}
