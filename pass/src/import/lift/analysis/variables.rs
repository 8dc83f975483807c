//! What a lifted kernel does with one of its private variables.

use super::stretch::{MOST_PRIVATE_BYTES, passes_on};
use super::{derived_from, read_pointer};
use crate::llvm::{Module, Opcode, Value};
use std::collections::HashSet;

#[derive(Clone)]
pub struct Variable {
    pub slot: Value,
    pub bytes: u64,
    pub pointers: HashSet<Value>,
    /// What reads or writes it, in the function's order.
    pub accesses: Vec<Value>,
}

impl Variable {
    /// Those of a fixed size.
    pub fn all(module: &Module, function: Value) -> Vec<Variable> {
        let instructions = function.instructions();
        let of = |&slot: &Value| {
            let bytes = module.size_of_object(slot)?;
            let mut variable =
                Variable { slot, bytes, pointers: derived_from(slot), accesses: Vec::new() };
            let touches = |&at: &Value| variable.is_read_by(at) || variable.is_written_by(at);
            variable.accesses = instructions.iter().copied().filter(touches).collect();
            Some(variable)
        };
        instructions.iter().filter(|at| at.is(Opcode::LLVMAlloca)).filter_map(of).collect()
    }

    /// The largest, until the rest fit what a GPU sets aside for each thread.
    pub fn largest(mut all: Vec<Variable>) -> Vec<Variable> {
        let mut left: u64 = all.iter().map(|variable| variable.bytes).sum();
        all.sort_by_key(|variable| std::cmp::Reverse(variable.bytes));
        all.retain(|variable| {
            let is_too_much = left > MOST_PRIVATE_BYTES;
            left -= variable.bytes;
            is_too_much
        });
        all
    }

    pub fn is_read_by(&self, at: Value) -> bool {
        read_pointer(at).is_some_and(|from| self.pointers.contains(&from))
    }

    pub fn is_written_by(&self, at: Value) -> bool {
        at.written().is_some_and(|to| self.pointers.contains(&to))
    }

    /// Its pointers lead to nothing else, and no call keeps them.
    pub fn is_by_itself(&self) -> bool {
        self.pointers.iter().all(|&pointer| {
            !self.has_other_pointer(pointer)
                && pointer.users().into_iter().all(|user| !passes_on(user, &self.pointers))
        })
    }

    /// The size of its elements, if it is used only by aligned loads and stores of 4 bytes, or only of 8.
    pub fn word_bytes(&self, module: &Module) -> Option<u64> {
        let moved = |&at: &Value| match at.opcode()? {
            Opcode::LLVMLoad => Some(at.type_of()),
            Opcode::LLVMStore => Some(at.operand(0).type_of()),
            _ => None,
        };
        let bytes = module.stored_size_of(moved(self.accesses.first()?)?);
        let is_word = |at: &Value| {
            moved(at).is_some_and(|of| of.parts().is_empty() && module.stored_size_of(of) == bytes)
                && at.alignment() >= bytes
        };
        let shows_layout = |user: Value| {
            user.is(Opcode::LLVMPtrToInt)
                || (user.is(Opcode::LLVMICmp) && self.has_other_pointer(user))
        };
        (matches!(bytes, 4 | 8)
            && self.bytes.is_multiple_of(bytes)
            && self.slot.alignment() >= bytes
            && self.is_by_itself()
            && self.accesses.iter().all(is_word)
            && !self.pointers.iter().flat_map(|pointer| pointer.users()).any(shows_layout))
        .then_some(bytes)
    }

    fn has_other_pointer(&self, at: Value) -> bool {
        at.operands().any(|from| from.type_of().is_pointer() && !self.pointers.contains(&from))
    }
}
