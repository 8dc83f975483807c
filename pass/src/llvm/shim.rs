//! Bindings to the C++ in `shim/`.

use super::Value;
use llvm_sys::prelude::{LLVMModuleRef, LLVMTypeRef, LLVMValueRef};
use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_uint, c_void};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    pub fn new(text: &str) -> Text {
        Text::of_bytes(text.as_bytes())
    }

    pub fn of_bytes(bytes: &[u8]) -> Text {
        Text { data: bytes.as_ptr(), size: bytes.len() }
    }

    /// # Safety
    /// The bytes must outlive the result.
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        if self.size == 0 {
            &[]
        } else {
            // SAFETY: the shim passes the data and size of a live string.
            unsafe { std::slice::from_raw_parts(self.data, self.size) }
        }
    }

    /// # Safety
    /// The bytes must outlive the result.
    pub unsafe fn get<'a>(self) -> Cow<'a, str> {
        // SAFETY: the caller's promise.
        String::from_utf8_lossy(unsafe { self.bytes() })
    }
}

/// What a call may do to some memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Effects {
    pub reads: bool,
    pub writes: bool,
    pub captures: bool,
}

pub type Visitor = extern "C" fn(*mut c_void, LLVMValueRef, f64);
pub type Predicate = extern "C" fn(*mut c_void, LLVMValueRef) -> bool;

/// Runs a query that visits its results, and returns them.
pub fn collect(query: impl FnOnce(Visitor, *mut c_void)) -> Vec<(Value, f64)> {
    extern "C" fn push(list: *mut c_void, value: LLVMValueRef, number: f64) {
        // SAFETY: `list` is the vector below, which nothing else uses during the query.
        unsafe { &mut *list.cast::<Vec<(Value, f64)>>() }.push((Value(value), number));
    }
    let mut list: Vec<(Value, f64)> = Vec::new();
    query(push, (&raw mut list).cast());
    list
}

pub fn collect_values(query: impl FnOnce(Visitor, *mut c_void)) -> Vec<Value> {
    collect(query).into_iter().map(|(value, _)| value).collect()
}

unsafe extern "C" {
    pub safe fn berthParallelCall() -> *const c_char;
    pub safe fn berthBlockBarrier() -> *const c_char;
    pub fn berthRequirements(module: LLVMModuleRef) -> u64;
    pub fn berthCallWith(call: LLVMValueRef, callee: LLVMValueRef, extra: LLVMValueRef);
    pub fn berthOperandIndex(user: LLVMValueRef, index: c_uint) -> c_uint;
    pub fn berthHasDefaultScope(update: LLVMValueRef) -> bool;
    pub fn berthRunFunctionPasses(pipeline: *mut c_void, f: LLVMValueRef, passes: Text) -> bool;
    pub fn berthRunModulePasses(pipeline: *mut c_void, module: LLVMModuleRef, passes: Text)
    -> bool;
    pub fn berthRemark(
        f: LLVMValueRef,
        at: LLVMValueRef,
        depth: c_uint,
        missed: bool,
        id: Text,
        message: Text,
    );
    pub fn berthError(module: LLVMModuleRef, message: Text);

    pub fn berthBlockFrequencies(f: LLVMValueRef, visit: Visitor, context: *mut c_void);
    pub fn berthDivergentUses(
        f: LLVMValueRef,
        is_source: Predicate,
        sources: *mut c_void,
        visit: Visitor,
        context: *mut c_void,
    );
    pub fn berthDominatedBlocks(root: LLVMValueRef, visit: Visitor, context: *mut c_void);
    pub fn berthPostDominators(f: LLVMValueRef, visit: Visitor, context: *mut c_void);
    pub fn berthIsZero(constant: LLVMValueRef) -> bool;
    pub fn berthIsOne(constant: LLVMValueRef) -> bool;
    pub fn berthConstantOffset(module: LLVMModuleRef, gep: LLVMValueRef, offset: *mut i64) -> bool;
    pub fn berthOffsetOf(gep: LLVMValueRef) -> LLVMValueRef;
    pub fn berthUnderlyingObject(pointer: LLVMValueRef) -> LLVMValueRef;
    pub fn berthMayBeCaptured(object: LLVMValueRef) -> bool;
    pub fn berthIsPure(instruction: LLVMValueRef) -> bool;
    pub fn berthMayBeReassociated(instruction: LLVMValueRef) -> bool;
    pub fn berthDropPoisonFlags(instruction: LLVMValueRef);
    pub fn berthTakeLoopProperties(to: LLVMValueRef, from: LLVMValueRef);
    pub fn berthMayThrow(instruction: LLVMValueRef) -> bool;
    pub fn berthBytesByValue(call: LLVMValueRef, index: c_uint) -> u64;
    pub fn berthArgumentAlignment(call: LLVMValueRef, index: c_uint) -> u64;
    pub fn berthParameterBytesByValue(parameter: LLVMValueRef) -> u64;
    pub fn berthConstantString(pointer: LLVMValueRef, result: *mut Text) -> bool;
    pub fn berthSourceLine(instruction: LLVMValueRef, depth: c_uint, file: *mut Text) -> c_uint;
    pub fn berthIsBoundHere(global: LLVMValueRef) -> bool;
    pub fn berthIsDiscardable(global: LLVMValueRef) -> bool;
    pub fn berthCallEffects(call: LLVMValueRef) -> Effects;
    pub fn berthArgumentEffects(call: LLVMValueRef, index: c_uint) -> Effects;
    pub fn berthAccessesMemory(call: LLVMValueRef) -> bool;
    pub fn berthIsLibraryFunction(f: LLVMValueRef) -> bool;
    pub fn berthIsInterposable(f: LLVMValueRef) -> bool;
    pub fn berthSameBody(first: LLVMValueRef, second: LLVMValueRef) -> bool;
    pub fn berthDemangledName(mangled: *const c_char) -> *mut c_char;

    pub fn berthInline(call: LLVMValueRef, visit: Visitor, context: *mut c_void) -> bool;
    pub fn berthClone(f: LLVMValueRef, extra: *const LLVMTypeRef, count: usize) -> LLVMValueRef;
    pub fn berthSplit(before: LLVMValueRef) -> LLVMValueRef;
    pub fn berthBranch(
        block: LLVMValueRef,
        condition: LLVMValueRef,
        then: LLVMValueRef,
        otherwise: LLVMValueRef,
    );
    pub fn berthForgetEffects(function_or_call: LLVMValueRef, keeps_pointers: bool);
    pub fn berthForceTailCall(call: LLVMValueRef);
    pub fn berthHideFromSanitizers(variable: LLVMValueRef);
    pub fn berthHasCycle(f: LLVMValueRef) -> bool;
    pub fn berthCopyLoop(
        blocks: *const LLVMValueRef,
        count: usize,
        preheader: LLVMValueRef,
    ) -> LLVMValueRef;
    pub fn berthIfThen(
        condition: LLVMValueRef,
        before: LLVMValueRef,
        is_rare: bool,
    ) -> LLVMValueRef;
    pub fn berthAfter(previous: LLVMValueRef) -> LLVMValueRef;
    pub fn berthMoveBefore(moved: LLVMValueRef, before: LLVMValueRef);
    pub fn berthExits(f: LLVMValueRef, visit: Visitor, context: *mut c_void);
    pub fn berthRunAtLoad(f: LLVMValueRef, priority: c_int);
    pub fn berthRunAtUnload(f: LLVMValueRef, priority: c_int);
    pub fn berthExpandConstantUsers(global: LLVMValueRef, within: LLVMValueRef);
    pub fn berthDropParameters(f: LLVMValueRef, count: c_uint) -> LLVMValueRef;
    pub fn berthStripDebugInfo(f: LLVMValueRef);
    pub fn berthClearAttributes(f: LLVMValueRef);
    pub fn berthMayCall(call: LLVMValueRef, target: LLVMValueRef) -> bool;
    pub fn berthTryTarget(call: LLVMValueRef, target: LLVMValueRef) -> LLVMValueRef;
    pub fn berthTakeAttributes(f: LLVMValueRef, from: LLVMValueRef);
    pub fn berthKeep(global: LLVMValueRef);
    pub fn berthRemoveModuleFlag(module: LLVMModuleRef, key: Text);
}
