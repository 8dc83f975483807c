//! Reading and editing the branches between blocks, and the phis that depend on them.

use super::{Opcode, Value, shim};
use llvm_sys::core::*;
use std::collections::{HashMap, HashSet};
use std::ptr::null_mut;

impl Value {
    /// Of a block.
    pub fn phis(self) -> Vec<Value> {
        self.contents().into_iter().take_while(|one| one.is(Opcode::LLVMPHI)).collect()
    }

    /// Which of a phi's operands comes from a block.
    pub fn operand_from(self, block: Value) -> Option<usize> {
        assert!(self.is(Opcode::LLVMPHI));
        // SAFETY: it is a phi, which has a block for each operand.
        (0..self.operands().count()).find(|&index| unsafe {
            LLVMBasicBlockAsValue(LLVMGetIncomingBlock(self.0, index as u32)) == block.0
        })
    }

    /// What a phi takes from a block.
    pub fn incoming(self, block: Value) -> Option<Value> {
        self.operand_from(block).map(|index| self.operand(index))
    }

    pub fn add_incoming(self, mut value: Value, block: Value) {
        assert!(self.is(Opcode::LLVMPHI) && block.is_block());
        // SAFETY: it is a phi, and both arrays have one element.
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut LLVMValueAsBasicBlock(block.0), 1) }
    }

    /// Ends the block before this instruction, and returns the new one that starts with it.
    pub fn split_block(self) -> Value {
        assert!(self.is_instruction() && !self.is(Opcode::LLVMPHI));
        // SAFETY: a block can start with it.
        Value(unsafe { shim::berthSplit(self.0) })
    }

    /// Ends a block anew. Phis in a block that it did not lead to before need [`Self::add_incoming`].
    pub fn jump_to(self, next: Value) {
        assert!(self.is_block() && next.is_block());
        // SAFETY: both are blocks.
        unsafe { shim::berthBranch(self.0, null_mut(), next.0, null_mut()) }
    }

    /// For a block that takes another's place as a loop's latch.
    pub fn take_loop_properties(self, from: Value) {
        assert!(self.is_block() && from.is_block());
        // SAFETY: both are blocks.
        unsafe { shim::berthTakeLoopProperties(self.0, from.0) }
    }

    /// Ends a block with a return from its function, which has no result.
    pub fn end_with_return(self) {
        self.end_with_result(None);
    }

    pub fn end_with_result(self, result: Option<Value>) {
        self.jump_to(self);
        let jump = self.terminator();
        // SAFETY: the builder is placed before the block's end, and dropped before it can dangle.
        unsafe {
            let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(self.type_of().0));
            LLVMPositionBuilderBefore(builder, jump.0);
            match result {
                Some(result) => LLVMBuildRet(builder, result.0),
                None => LLVMBuildRetVoid(builder),
            };
            LLVMDisposeBuilder(builder);
        }
        jump.erase();
    }

    /// For each block of a function, the nearest that every way from it to the end passes.
    pub fn post_dominators(self) -> HashMap<Value, Value> {
        assert!(self.is_function() && !self.is_declaration());
        // SAFETY: it is a function with a body.
        let pairs = shim::collect_values(|visit, list| unsafe {
            shim::berthPostDominators(self.0, visit, list)
        });
        pairs.as_chunks().0.iter().map(|&[block, next]| (block, next)).collect()
    }

    /// The blocks that can run from this one on, itself included, short of `stop`.
    pub fn blocks_up_to(self, stop: Option<Value>) -> HashSet<Value> {
        let (mut found, mut pending) = (HashSet::new(), vec![self]);
        while let Some(block) = pending.pop() {
            if Some(block) != stop && found.insert(block) {
                pending.extend(block.successors());
            }
        }
        found
    }

    /// As [`Self::jump_to`], with two ways.
    pub fn branch_on(self, condition: Value, then: Value, otherwise: Value) {
        assert!(self.is_block() && then.is_block() && otherwise.is_block());
        // SAFETY: all three are blocks.
        unsafe { shim::berthBranch(self.0, condition.0, then.0, otherwise.0) }
    }
}
