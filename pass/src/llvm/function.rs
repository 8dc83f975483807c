//! What applies to a [`Value`] that is a function: its parts, attributes and LLVM's analyses.

use super::shim::{self, Text};
use super::{Opcode, Type, Value};
use llvm_sys::LLVMAttributeFunctionIndex as FUNCTION;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMAttributeRef, LLVMValueRef};
use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, c_void};

const SILENT_NOTE: &str = "berth-silent";

fn attribute_kind(name: &str) -> u32 {
    // SAFETY: LLVM only reads the name.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Value {
    fn as_function(self) -> LLVMValueRef {
        assert!(self.is_function());
        self.0
    }

    /// Has a body that is the one that will run, whatever is linked in later.
    pub fn has_final_body(self) -> bool {
        self.is_function() && self.is_final()
    }

    /// The linker keeps one of several files' copies.
    pub fn is_inline(self) -> bool {
        use llvm_sys::LLVMLinkage::*;
        assert!(self.is_function());
        // SAFETY: it is a function.
        let linkage = unsafe { LLVMGetLinkage(self.0) };
        matches!(
            linkage,
            LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage | LLVMAvailableExternallyLinkage
        )
    }

    pub fn is_library_function(self) -> bool {
        // SAFETY: it is a function.
        unsafe { shim::berthIsLibraryFunction(self.as_function()) }
    }

    /// A copy could stand in for it: its arguments are fixed, and nothing ties it to its own frame
    /// or its own blocks.
    pub fn can_be_copied(self) -> bool {
        let is_tied = |at: Value| at.is(Opcode::LLVMIndirectBr) || at.must_be_tail_call();
        // SAFETY: it is a function.
        let is_tied = unsafe { LLVMIsFunctionVarArg(self.value_type().0) } != 0
            || self.instructions().into_iter().any(is_tied);
        self.has_final_body()
            && !is_tied
            && !self.has_attribute("naked")
            && !self.has_attribute("presplitcoroutine")
    }

    pub fn erase_function(self) {
        assert!(self.users().is_empty());
        // SAFETY: it is a function that nothing uses.
        unsafe { LLVMDeleteFunction(self.as_function()) }
    }

    pub fn has_same_body_as(self, other: Value) -> bool {
        assert!(!self.is_declaration() && !other.is_declaration());
        // SAFETY: both are functions with bodies.
        unsafe { shim::berthSameBody(self.as_function(), other.as_function()) }
    }

    pub fn parameters(self) -> Vec<Value> {
        // SAFETY: it is a function, and the indices are in range.
        unsafe {
            let count = LLVMCountParams(self.as_function());
            (0..count).map(|index| Value(LLVMGetParam(self.0, index))).collect()
        }
    }

    pub fn blocks(self) -> Vec<Value> {
        // SAFETY: it is a function, and the vector has room for its blocks.
        unsafe {
            let count = LLVMCountBasicBlocks(self.as_function()) as usize;
            let mut blocks = vec![std::ptr::null_mut(); count];
            LLVMGetBasicBlocks(self.0, blocks.as_mut_ptr());
            blocks.into_iter().map(|block| Value(LLVMBasicBlockAsValue(block))).collect()
        }
    }

    pub fn entry_block(self) -> Value {
        assert!(!self.is_declaration());
        // SAFETY: it is a function with a body.
        Value(unsafe { LLVMBasicBlockAsValue(LLVMGetEntryBasicBlock(self.as_function())) })
    }

    pub fn has_cycle(self) -> bool {
        assert!(!self.is_declaration());
        // SAFETY: it is a function with a body.
        unsafe { shim::berthHasCycle(self.as_function()) }
    }

    pub fn is_intrinsic(self) -> bool {
        // SAFETY: it is a function.
        unsafe { LLVMGetIntrinsicID(self.as_function()) != 0 }
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Value::contents).collect()
    }

    pub fn call_sites(self) -> Vec<Value> {
        self.instructions().into_iter().filter(|instruction| instruction.is_call()).collect()
    }

    pub fn calls_to(self, name: &str) -> Vec<Value> {
        self.instructions().into_iter().filter(|call| call.calls(name)).collect()
    }

    /// The first instruction after the leading `alloca`s.
    pub fn start(self) -> Value {
        let entry = self.blocks()[0];
        let first = entry.contents().into_iter().find(|one| !one.is(Opcode::LLVMAlloca));
        first.unwrap_or(entry.terminator())
    }

    fn attribute_at(self, index: u32, name: &str) -> Option<LLVMAttributeRef> {
        // SAFETY: it is a function; LLVM returns null for an attribute that is absent.
        let found =
            unsafe { LLVMGetEnumAttributeAtIndex(self.as_function(), index, attribute_kind(name)) };
        (!found.is_null()).then_some(found)
    }

    fn new_attribute(self, name: &str, number: u64) -> LLVMAttributeRef {
        // SAFETY: the handle is live.
        unsafe {
            LLVMCreateEnumAttribute(
                LLVMGetTypeContext(self.type_of().0),
                attribute_kind(name),
                number,
            )
        }
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.attribute_at(FUNCTION, name).is_some()
    }

    /// Of a function or a call. `memory` means `memory(none)`.
    pub fn add_attribute(self, name: &str) {
        let attribute = self.new_attribute(name, 0);
        // SAFETY: it is a call or a function, and the attribute is of its context.
        unsafe {
            if self.is_call() {
                LLVMAddCallSiteAttribute(self.0, FUNCTION, attribute);
            } else {
                LLVMAddAttributeAtIndex(self.as_function(), FUNCTION, attribute);
            }
        }
    }

    pub fn add_result_attribute(self, name: &str) {
        assert!(self.is_call());
        let result = llvm_sys::LLVMAttributeReturnIndex;
        // SAFETY: it is a call, and the attribute is of its context.
        unsafe { LLVMAddCallSiteAttribute(self.0, result, self.new_attribute(name, 0)) }
    }

    /// Of a function or a call.
    pub fn remove_attribute(self, name: &str) {
        // SAFETY: it is a call or a function.
        unsafe {
            if self.is_call() {
                LLVMRemoveCallSiteEnumAttribute(self.0, FUNCTION, attribute_kind(name))
            } else {
                LLVMRemoveEnumAttributeAtIndex(self.as_function(), FUNCTION, attribute_kind(name))
            }
        }
    }

    /// Also those of its parameters, and its notes.
    pub fn clear_attributes(self) {
        // SAFETY: it is a function.
        unsafe { shim::berthClearAttributes(self.as_function()) }
    }

    /// Not those of its parameters.
    pub fn take_attributes_of(self, other: Value) {
        // SAFETY: both are functions.
        unsafe { shim::berthTakeAttributes(self.as_function(), other.as_function()) }
    }

    pub fn drop_debug_information(self) {
        // SAFETY: it is a function.
        unsafe { shim::berthStripDebugInfo(self.as_function()) }
    }

    pub fn make_gpu_entry(self) {
        // SAFETY: it is a function.
        unsafe {
            LLVMSetFunctionCallConv(
                self.as_function(),
                llvm_sys::LLVMCallConv::LLVMPTXKernelCallConv as u32,
            )
        }
    }

    pub fn is_gpu_entry(self) -> bool {
        // SAFETY: it is a function.
        let convention = unsafe { LLVMGetFunctionCallConv(self.as_function()) };
        convention == llvm_sys::LLVMCallConv::LLVMPTXKernelCallConv as u32
    }

    /// The line of a function's name, where the compiler tracks lines.
    pub fn declared_line(self) -> Option<u32> {
        use llvm_sys::debuginfo::{LLVMDISubprogramGetLine, LLVMGetSubprogram};
        // SAFETY: it is a function, and only a subprogram that exists is asked for its line.
        unsafe {
            let subprogram = LLVMGetSubprogram(self.as_function());
            (!subprogram.is_null()).then(|| LLVMDISubprogramGetLine(subprogram))
        }
    }

    /// What a parameter points to, if that is its own copy of an argument.
    pub fn type_by_value(self, index: usize) -> Option<Type> {
        // SAFETY: this attribute has a type.
        self.attribute_at(index as u32 + 1, "byval")
            .map(|one| Type(unsafe { LLVMGetTypeAttributeValue(one) }))
    }

    /// Says that a function touches only state that the program cannot name.
    pub fn keep_to_own_state(self) {
        /// `memory(inaccessiblemem: readwrite)`.
        const OWN_STATE: u64 = 3 << 2;
        // SAFETY: it is a function, and the attribute is of its context.
        unsafe {
            let context = LLVMGetTypeContext(self.type_of().0);
            let attribute = LLVMCreateEnumAttribute(context, attribute_kind("memory"), OWN_STATE);
            LLVMAddAttributeAtIndex(self.as_function(), FUNCTION, attribute);
        }
    }

    /// Says that a function's result of 32 bits is at least 0 and below `end`.
    pub fn bound_result(self, end: u64) {
        // SAFETY: it is a function, and each bound is one word.
        unsafe {
            let (context, kind) = (LLVMGetTypeContext(self.type_of().0), attribute_kind("range"));
            let attribute = LLVMCreateConstantRangeAttribute(context, kind, 32, &0, &end);
            let result = llvm_sys::LLVMAttributeReturnIndex;
            LLVMAddAttributeAtIndex(self.as_function(), result, attribute);
        }
    }

    pub fn returns_through_pointer(self) -> bool {
        self.attribute_at(1, "sret").is_some()
    }

    pub fn parameter_attribute(self, index: usize, name: &str) -> Option<u64> {
        // SAFETY: the attribute is live.
        self.attribute_at(index as u32 + 1, name)
            .map(|one| unsafe { LLVMGetEnumAttributeValue(one) })
    }

    pub fn add_parameter_attribute(self, index: usize, name: &str) {
        self.set_parameter_attribute(index, name, 0);
    }

    pub fn set_parameter_attribute(self, index: usize, name: &str, number: u64) {
        let attribute = self.new_attribute(name, number);
        // SAFETY: it is a function, and the attribute is of its context.
        unsafe { LLVMAddAttributeAtIndex(self.as_function(), index as u32 + 1, attribute) }
    }

    /// Of a function or a call.
    pub fn remove_parameter_attribute(self, index: usize, name: &str) {
        let (index, kind) = (index as u32 + 1, attribute_kind(name));
        // SAFETY: it is a call or a function.
        unsafe {
            if self.is_call() {
                LLVMRemoveCallSiteEnumAttribute(self.0, index, kind);
            } else {
                LLVMRemoveEnumAttributeAtIndex(self.as_function(), index, kind);
            }
        }
    }

    /// The value of a string attribute.
    pub fn note(self, key: &str) -> Option<String> {
        let (data, size, mut length) = (key.as_ptr().cast(), key.len() as u32, 0);
        // SAFETY: it is a function, and LLVM returns `length` bytes of an attribute that exists.
        unsafe {
            let found = LLVMGetStringAttributeAtIndex(self.as_function(), FUNCTION, data, size);
            let value =
                (!found.is_null()).then(|| LLVMGetStringAttributeValue(found, &mut length))?;
            let bytes = match length {
                0 => &[],
                _ => std::slice::from_raw_parts(value.cast(), length as usize),
            };
            Some(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    pub fn set_note(self, key: &str, value: &str) {
        // SAFETY: it is a function, and LLVM copies both strings.
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                LLVMGetTypeContext(self.type_of().0),
                key.as_ptr().cast(),
                key.len() as u32,
                value.as_ptr().cast(),
                value.len() as u32,
            );
            LLVMAddAttributeAtIndex(self.as_function(), FUNCTION, attribute);
        }
    }

    pub fn remove_note(self, key: &str) {
        let (data, size) = (key.as_ptr().cast(), key.len() as u32);
        // SAFETY: it is a function.
        unsafe { LLVMRemoveStringAttributeAtIndex(self.as_function(), FUNCTION, data, size) }
    }

    /// How often each block runs for one call, by LLVM's estimate.
    pub fn block_frequencies(self) -> HashMap<Value, f64> {
        let function = self.as_function();
        // SAFETY: it is a function.
        shim::collect(|visit, list| unsafe { shim::berthBlockFrequencies(function, visit, list) })
            .into_iter()
            .collect()
    }

    /// The instructions and operand indices whose values may differ among a warp's threads.
    pub fn divergent_uses(self, mut sources: HashSet<Value>) -> HashSet<(Value, usize)> {
        extern "C" fn is_source(sources: *mut c_void, value: LLVMValueRef) -> bool {
            // SAFETY: `sources` is the set below.
            unsafe { &*sources.cast::<HashSet<Value>>() }.contains(&Value(value))
        }
        let (function, sources) = (self.as_function(), (&raw mut sources).cast());
        // SAFETY: it is a function, and the set outlives the query.
        shim::collect(|visit, list| unsafe {
            shim::berthDivergentUses(function, is_source, sources, visit, list)
        })
        .into_iter()
        .map(|(user, index)| (user, index as usize))
        .collect()
    }

    /// Inlines a call and returns the calls that came with the body, or refuses.
    pub fn inline(self) -> Option<Vec<Value>> {
        assert!(self.callee().is_some_and(|callee| !callee.is_declaration()));
        let mut inlined = false;
        // SAFETY: it is a call of a function with a body.
        let calls = shim::collect_values(|visit, list| unsafe {
            inlined = shim::berthInline(self.0, visit, list)
        });
        inlined.then_some(calls)
    }

    /// Of a call through a pointer.
    pub fn may_call(self, target: Value) -> bool {
        assert!(self.is_call());
        // SAFETY: they are a call and a function.
        unsafe { shim::berthMayCall(self.0, target.as_function()) }
    }

    /// Returns a direct call, which runs in place of this one if its pointer leads to the target.
    pub fn try_target(self, target: Value) -> Value {
        assert!(self.may_call(target));
        // SAFETY: the call may be promoted.
        Value(unsafe { shim::berthTryTarget(self.0, target.as_function()) })
    }

    /// A copy with more parameters. Its instructions keep their order.
    pub fn clone_with_parameters(self, extra: &[Type]) -> Value {
        let extra: Vec<_> = extra.iter().map(|one| one.0).collect();
        // SAFETY: it is a function, and the types are of its context.
        Value(unsafe { shim::berthClone(self.as_function(), extra.as_ptr(), extra.len()) })
    }

    /// Replaces a `call` by one of such a copy of its callee, with one more argument.
    pub fn call_copy(self, copy: Value, extra: Value) {
        assert!(self.is(Opcode::LLVMCall) && copy.parameters().len() == self.arguments().len() + 1);
        // SAFETY: it is a call, and the copy takes its arguments and one more.
        unsafe { shim::berthCallWith(self.0, copy.as_function(), extra.0) }
    }

    /// Replaces a function that nothing uses by one without its first parameters, which are unused,
    /// and with no result, which it must not return.
    pub fn drop_parameters(self, count: usize) -> Value {
        assert!(
            self.users().is_empty()
                && self.parameters()[..count].iter().all(|one| one.users().is_empty())
        );
        // SAFETY: it is a function, and nothing uses what goes.
        Value(unsafe { shim::berthDropParameters(self.as_function(), count as u32) })
    }

    /// The instructions before which the function is left, by return or by exception.
    pub fn make_exits(self) -> Vec<Value> {
        let function = self.as_function();
        // SAFETY: it is a function.
        shim::collect_values(|visit, list| unsafe { shim::berthExits(function, visit, list) })
    }

    /// For a function that is much like another, whose remarks would only be repeated.
    pub fn silence_remarks(self) {
        self.set_note(SILENT_NOTE, "");
    }

    /// Emits a remark at an instruction of this function, or else at the function.
    pub fn remark(self, at: Option<Value>, depth: u32, missed: bool, id: &str, message: &str) {
        if self.note(SILENT_NOTE).is_some() {
            return;
        }
        let at = at.filter(|at| at.is_instruction()).map_or(std::ptr::null_mut(), |at| at.0);
        // SAFETY: it is a function, and both strings outlive the call.
        unsafe {
            shim::berthRemark(
                self.as_function(),
                at,
                depth,
                missed,
                Text::new(id),
                Text::new(message),
            )
        }
    }
}

/// The qualified name of a C++ variable, or of a function without its parameters. For Fortran, the name alone.
pub fn demangled(name: &str) -> String {
    // Flang writes each name in lower case, after a capital that tells its kind.
    if let Some(path) = name.strip_prefix("_Q") {
        return path
            .rsplit(|letter: char| letter.is_ascii_uppercase())
            .next()
            .unwrap_or(name)
            .to_owned();
    }
    let Ok(mangled) = CString::new(name) else { return name.to_owned() };
    // SAFETY: the shim returns null or a string from malloc, which LLVMDisposeMessage frees.
    unsafe {
        let plain = shim::berthDemangledName(mangled.as_ptr());
        if plain.is_null() {
            return name.to_owned();
        }
        let result = CStr::from_ptr(plain).to_string_lossy().into_owned();
        LLVMDisposeMessage(plain);
        result
    }
}
