//! Reading and editing single values: instructions, constants, globals and blocks.

use super::shim;
use super::{Opcode, Predicate, RealPredicate, Type};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::iter::successors;

/// The order of handles changes from run to run, so no output may follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(super) LLVMValueRef);

macro_rules! kinds {
    ($($name:ident $test:ident),*) => {$(
        pub fn $name(self) -> bool {
            // SAFETY: the handle is live.
            !unsafe { $test(self.0) }.is_null()
        }
    )*};
}

impl Value {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    kinds!(is_function LLVMIsAFunction, is_variable LLVMIsAGlobalVariable,
        is_alias LLVMIsAGlobalAlias, is_global LLVMIsAGlobalValue,
        is_constant LLVMIsAConstant, is_instruction LLVMIsAInstruction,
        is_expression LLVMIsAConstantExpr, is_user LLVMIsAUser, is_integer LLVMIsAConstantInt,
        is_block LLVMIsABasicBlock, is_assembly LLVMIsAInlineAsm, is_poison LLVMIsAPoisonValue,
        is_undefined LLVMIsAUndefValue);

    pub fn name(self) -> String {
        let mut size = 0;
        // SAFETY: the handle is live, and LLVM returns that many bytes.
        let bytes = unsafe {
            let data = LLVMGetValueName2(self.0, &mut size);
            if size == 0 { &[] } else { std::slice::from_raw_parts(data.cast(), size) }
        };
        String::from_utf8_lossy(bytes).into_owned()
    }

    pub fn set_name(self, name: &str) {
        // SAFETY: the handle is live, and LLVM copies the name.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn type_of(self) -> Type {
        // SAFETY: the handle is live.
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    /// Of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            // SAFETY: it is an instruction.
            return Some(unsafe { LLVMGetInstructionOpcode(self.0) });
        }
        // SAFETY: it is a constant expression.
        self.is_expression().then(|| unsafe { LLVMGetConstOpcode(self.0) })
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    fn operand_count(self) -> usize {
        // SAFETY: it is a user.
        if self.is_user() { unsafe { LLVMGetNumOperands(self.0) as usize } } else { 0 }
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count());
        // SAFETY: the index is in range.
        Value(unsafe { LLVMGetOperand(self.0, shim::berthOperandIndex(self.0, index as u32)) })
    }

    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.operand_count());
        // SAFETY: the index is in range.
        unsafe { LLVMSetOperand(self.0, shim::berthOperandIndex(self.0, index as u32), value.0) }
    }

    pub fn users(self) -> Vec<Value> {
        let present = |one: llvm_sys::prelude::LLVMUseRef| (!one.is_null()).then_some(one);
        // SAFETY: the handle is live, and its uses do not change during the walk.
        unsafe {
            successors(present(LLVMGetFirstUse(self.0)), |&one| present(LLVMGetNextUse(one)))
                .map(|one| Value(LLVMGetUser(one)))
                .collect()
        }
    }

    pub fn replace_uses(self, new: Value) {
        assert!(self.type_of() == new.type_of());
        // SAFETY: both are live and of one type.
        unsafe { LLVMReplaceAllUsesWith(self.0, new.0) }
    }

    /// Turns the constant expressions through which instructions use a global into instructions.
    pub fn expand_constant_users(self, within: Option<Value>) {
        assert!(self.is_global() && within.is_none_or(Value::is_function));
        // SAFETY: it is a constant, and `within` is a function.
        unsafe {
            shim::berthExpandConstantUsers(self.0, within.map_or(std::ptr::null_mut(), |one| one.0))
        }
    }

    pub fn replace_operands(self, old: Value, new: Value) {
        let indices = (0..self.operand_count()).filter(|&index| self.operand(index) == old);
        indices.for_each(|index| self.set_operand(index, new));
    }

    /// Replaces an instruction, and erases it.
    pub fn replace_with(self, new: Value) {
        self.replace_uses(new);
        self.erase();
    }

    pub fn erase(self) {
        assert!(self.is_instruction() && self.users().is_empty());
        // SAFETY: it is an instruction that nothing uses.
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }

    pub fn move_before(self, other: Value) {
        assert!(self.is_instruction() && other.is_instruction());
        // SAFETY: both are instructions.
        unsafe { shim::berthMoveBefore(self.0, other.0) }
    }

    pub fn as_integer(self) -> Option<i64> {
        // SAFETY: it is a constant integer that fits.
        (self.is_integer() && self.type_of().integer_bits() <= Some(64))
            .then(|| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    pub fn is_zero(self) -> bool {
        // SAFETY: it is a constant.
        self.is_constant() && unsafe { shim::berthIsZero(self.0) }
    }

    pub fn is_one(self) -> bool {
        // SAFETY: it is a constant.
        self.is_constant() && unsafe { shim::berthIsOne(self.0) }
    }

    /// Of a constant array or structure.
    pub fn element(self, index: usize) -> Option<Value> {
        assert!(self.is_constant());
        // SAFETY: it is a constant; LLVM returns null for a bad index.
        Value::new(unsafe { LLVMGetAggregateElement(self.0, index as u32) })
    }

    pub fn underlying_object(self) -> Value {
        // SAFETY: the handle is live.
        Value(unsafe { shim::berthUnderlyingObject(self.0) })
    }

    pub fn next(self) -> Option<Value> {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        Value::new(unsafe { LLVMGetNextInstruction(self.0) })
    }

    pub fn previous(self) -> Option<Value> {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        Value::new(unsafe { LLVMGetPreviousInstruction(self.0) })
    }

    /// The block of an instruction.
    pub fn block(self) -> Value {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction, and every one is in a block.
        Value(unsafe { LLVMBasicBlockAsValue(LLVMGetInstructionParent(self.0)) })
    }

    /// The function of an instruction.
    pub fn function(self) -> Value {
        // SAFETY: `block` gives a block, and every one is in a function.
        Value(unsafe { LLVMGetBasicBlockParent(LLVMValueAsBasicBlock(self.block().0)) })
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke | Opcode::LLVMCallBr))
    }

    /// The function that a call names, if this is such a call.
    pub fn callee(self) -> Option<Value> {
        let mut callee = self.is_call().then(|| self.operand(self.operand_count() - 1))?;
        // SAFETY: it is a global.
        if callee.is_alias() && unsafe { !shim::berthIsInterposable(callee.0) } {
            callee = callee.operand(0);
        }
        callee.is_function().then_some(callee)
    }

    /// What a call goes to, as it is written.
    pub fn called_operand(self) -> Value {
        assert!(self.is_call());
        self.operand(self.operand_count() - 1)
    }

    pub fn must_be_tail_call(self) -> bool {
        let must = llvm_sys::LLVMTailCallKind::LLVMTailCallKindMustTail;
        // SAFETY: it is a `call`.
        self.is(Opcode::LLVMCall) && unsafe { LLVMGetTailCallKind(self.0) } == must
    }

    /// Does nothing unless the function returns this call's result at once, and has the callee's type.
    pub fn force_tail_call(self) {
        assert!(self.is(Opcode::LLVMCall));
        // SAFETY: it is a `call`.
        unsafe { shim::berthForceTailCall(self.0) }
    }

    pub fn calls_assembly(self) -> bool {
        self.is_call() && self.operands().last().is_some_and(Value::is_assembly)
    }

    /// Empty for anything but a call that names its function.
    pub fn callee_name(self) -> String {
        self.callee().map(Value::name).unwrap_or_default()
    }

    pub fn calls(self, name: &str) -> bool {
        self.callee_name() == name
    }

    pub fn arguments(self) -> Vec<Value> {
        assert!(self.is_call());
        // SAFETY: it is a call.
        self.operands().take(unsafe { LLVMGetNumArgOperands(self.0) } as usize).collect()
    }

    /// The new function, or the one that the value points to, must have the old one's type.
    pub fn set_callee(self, function: Value) {
        let fits =
            |old: Value| !function.is_function() || old.value_type() == function.value_type();
        assert!(self.callee().is_some_and(fits));
        self.set_operand(self.operand_count() - 1, function);
    }

    fn has_alignment(self) -> bool {
        use Opcode::*;
        self.is_variable()
            || self.is_function()
            || matches!(
                self.opcode(),
                Some(LLVMAlloca | LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg)
            )
    }

    pub fn alignment(self) -> u64 {
        assert!(self.has_alignment());
        // SAFETY: it has an alignment.
        unsafe { LLVMGetAlignment(self.0) }.into()
    }

    pub fn set_alignment(self, bytes: u64) {
        assert!(self.has_alignment());
        // SAFETY: it has an alignment.
        unsafe { LLVMSetAlignment(self.0, bytes as u32) }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        assert!(self.is_instruction());
        // SAFETY: the handle is live, and LLVM copies the name.
        unsafe {
            let context = LLVMGetTypeContext(self.type_of().0);
            LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32)
        }
    }

    /// Gives an instruction an empty metadata node.
    pub fn mark(self, name: &str) {
        let kind = self.metadata_kind(name);
        // SAFETY: it is an instruction, and the node is of its context.
        unsafe {
            let context = LLVMGetTypeContext(self.type_of().0);
            let node = LLVMMDNodeInContext2(context, std::ptr::null_mut(), 0);
            LLVMSetMetadata(self.0, kind, LLVMMetadataAsValue(context, node));
        }
    }

    pub fn unmark(self, name: &str) {
        // SAFETY: `metadata_kind` checks that it is an instruction.
        unsafe { LLVMSetMetadata(self.0, self.metadata_kind(name), std::ptr::null_mut()) }
    }

    pub fn is_marked(self, name: &str) -> bool {
        // SAFETY: `metadata_kind` checks that it is an instruction.
        !unsafe { LLVMGetMetadata(self.0, self.metadata_kind(name)) }.is_null()
    }

    /// What a global holds, or a function's signature, or one element of an `alloca`.
    pub fn value_type(self) -> Type {
        if self.is(Opcode::LLVMAlloca) {
            // SAFETY: it is an alloca.
            return Type(unsafe { LLVMGetAllocatedType(self.0) });
        }
        assert!(self.is_global());
        // SAFETY: it is a global.
        Type(unsafe { LLVMGlobalGetValueType(self.0) })
    }

    pub fn is_declaration(self) -> bool {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { LLVMIsDeclaration(self.0) != 0 }
    }

    /// This definition of a global is the one that counts, whatever is linked in later.
    pub fn is_final(self) -> bool {
        // SAFETY: `is_declaration` checks that it is a global.
        !self.is_declaration() && unsafe { !shim::berthIsInterposable(self.0) }
    }

    /// No other loaded file's definition can take its place.
    pub fn is_bound_here(self) -> bool {
        // SAFETY: `is_final` checks that it is a global.
        self.is_final() && unsafe { shim::berthIsBoundHere(self.0) }
    }

    /// Other files cannot name this global.
    pub fn is_local(self) -> bool {
        assert!(self.is_global());
        // SAFETY: it is a global.
        let linkage = unsafe { LLVMGetLinkage(self.0) };
        matches!(linkage, LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage)
    }

    /// Any other file that uses this global has its own copy.
    pub fn is_discardable(self) -> bool {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { shim::berthIsDiscardable(self.0) }
    }

    pub fn make_local(self) {
        assert!(self.is_global() && !self.is_declaration());
        // SAFETY: it is a global with a definition.
        unsafe {
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMInternalLinkage);
            llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
        }
    }

    /// Of one element of an `alloca`.
    pub fn allocated_type(self) -> Type {
        assert!(self.is(Opcode::LLVMAlloca));
        // SAFETY: it is one.
        Type(unsafe { LLVMGetAllocatedType(self.0) })
    }

    /// For a sum or a product.
    pub fn promise_no_signed_overflow(self) {
        assert!(self.is_instruction() && (self.is(Opcode::LLVMAdd) || self.is(Opcode::LLVMMul)));
        // SAFETY: both have that flag.
        unsafe { LLVMSetNSW(self.0, 1) }
    }

    /// Another file is to define the variable.
    pub fn make_declaration(self) {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        unsafe {
            LLVMSetInitializer(self.0, std::ptr::null_mut());
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalLinkage);
            llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut());
        }
    }

    /// Lets the host find a global by name, and the linker keep one of many copies.
    pub fn export(self) {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe {
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMWeakODRLinkage);
            LLVMSetVisibility(self.0, LLVMVisibility::LLVMProtectedVisibility);
            if self.is_variable() {
                shim::berthKeep(self.0);
            }
        }
    }

    pub fn initializer(self) -> Option<Value> {
        // SAFETY: it is a variable.
        self.is_variable().then(|| Value::new(unsafe { LLVMGetInitializer(self.0) })).flatten()
    }

    /// In the module's order.
    pub fn previous_variable(self) -> Option<Value> {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        Value::new(unsafe { LLVMGetPreviousGlobal(self.0) })
    }

    /// What a global holds, up to its zero.
    pub fn text(self) -> Option<String> {
        let text = self.initializer()?;
        let bytes = (0..).map_while(|index| Some(text.element(index)?.as_integer()? as u8));
        String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()
    }

    /// Of a variable that is declared so far.
    pub fn set_initializer(self, value: Value) {
        assert!(self.is_variable() && value.is_constant() && value.type_of() == self.value_type());
        // SAFETY: it is a variable of the constant's type.
        unsafe { LLVMSetInitializer(self.0, value.0) }
    }

    pub fn is_immutable(self) -> bool {
        // SAFETY: it is a variable.
        self.is_variable() && unsafe { LLVMIsGlobalConstant(self.0) != 0 }
    }

    pub fn is_thread_local(self) -> bool {
        // SAFETY: it is a variable.
        self.is_variable() && unsafe { LLVMIsThreadLocal(self.0) != 0 }
    }

    pub fn first_instruction(self) -> Value {
        assert!(self.is_block());
        // SAFETY: it is a block, which has at least its end.
        Value(unsafe { LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0)) })
    }

    /// The instructions of a block, as they are now.
    pub fn contents(self) -> Vec<Value> {
        assert!(self.is_block());
        // SAFETY: it is a block.
        let first = unsafe { LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0)) };
        successors(Value::new(first), |instruction| instruction.next()).collect()
    }

    pub fn terminator(self) -> Value {
        assert!(self.is_block());
        // SAFETY: it is a block, and a finished one ends in a terminator.
        Value(unsafe { LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(self.0)) })
    }

    /// Of a block. After a conditional branch, the block for true is first.
    pub fn successors(self) -> Vec<Value> {
        let end = self.terminator().0;
        // SAFETY: it is a terminator, and the indices are in range.
        unsafe {
            (0..LLVMGetNumSuccessors(end))
                .map(|index| Value(LLVMBasicBlockAsValue(LLVMGetSuccessor(end, index))))
                .collect()
        }
    }

    /// The blocks that this block dominates, itself included.
    pub fn dominated_blocks(self) -> Vec<Value> {
        assert!(self.is_block());
        // SAFETY: it is a block.
        shim::collect_values(|visit, list| unsafe {
            shim::berthDominatedBlocks(self.0, visit, list)
        })
    }

    /// Of an `icmp`.
    pub fn predicate(self) -> Option<Predicate> {
        // SAFETY: it is a comparison.
        self.is(Opcode::LLVMICmp).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// Of an `fcmp`.
    pub fn real_predicate(self) -> Option<RealPredicate> {
        // SAFETY: it is a comparison.
        self.is(Opcode::LLVMFCmp).then(|| unsafe { LLVMGetFCmpPredicate(self.0) })
    }

    /// The constant that an `icmp eq` compares with.
    pub fn equals_constant(self) -> Option<i64> {
        (self.predicate() == Some(Predicate::LLVMIntEQ)).then(|| self.operand(1).as_integer())?
    }

    /// What a block's last instruction branches on, if it has two ways.
    pub fn condition(self) -> Option<Value> {
        let end = self.terminator();
        (end.is(Opcode::LLVMBr) && self.successors().len() == 2).then(|| end.operand(0))
    }

    /// A block once for each branch to this one.
    pub fn predecessors(self) -> Vec<Value> {
        assert!(self.is_block());
        self.users().into_iter().filter(|user| user.is_instruction()).map(Value::block).collect()
    }
}
