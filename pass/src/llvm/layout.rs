//! What decides how globals and functions lie in an object file.

use super::{Module, Value, shim};
use llvm_sys::core::*;
use llvm_sys::{LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};
use std::ffi::CString;

impl Module {
    /// A C string that the linker may merge with others.
    pub fn define_text(&self, name: &str, text: &str) -> Value {
        let variable = self.define_constant(name, self.text(text, true));
        variable.set_alignment(1);
        // SAFETY: it is a variable.
        unsafe {
            LLVMSetLinkage(variable.0, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetUnnamedAddress(variable.0, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
        }
        variable
    }

    pub fn packed_structure(&self, fields: &[Value]) -> Value {
        let mut all: Vec<_> = fields.iter().map(|field| field.0).collect();
        assert!(fields.iter().all(|field| field.is_constant()));
        // SAFETY: all are constants of this context.
        Value(unsafe {
            LLVMConstStructInContext(self.context(), all.as_mut_ptr(), all.len() as u32, 1)
        })
    }

    /// The bytes from one global to another, which the linker works out.
    pub fn distance(&self, from: Value, to: Value) -> Value {
        assert!(from.is_global() && to.is_global());
        let word = self.integer(64).0;
        // SAFETY: both are constant pointers.
        Value(unsafe {
            LLVMConstSub(LLVMConstPtrToInt(to.0, word), LLVMConstPtrToInt(from.0, word))
        })
    }

    /// Assembly outside any function, which may define some.
    pub fn has_assembly(&self) -> bool {
        let mut length = 0;
        // SAFETY: the module is live, and its assembly has that length.
        let text = unsafe {
            let start = LLVMGetModuleInlineAsm(self.raw(), &mut length);
            String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), length))
        };
        // <iostream> has such a line, to import a symbol.
        text.lines().any(|line| !line.trim().is_empty() && !line.trim().starts_with(".globl"))
    }
}

impl Value {
    /// The objects of one executable or shared library have this variable in common, and other code sets it.
    pub fn share_within_file(self) {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        unsafe {
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMWeakAnyLinkage);
            LLVMSetVisibility(self.0, LLVMVisibility::LLVMHiddenVisibility);
            LLVMSetExternallyInitialized(self.0, 1);
        }
    }

    /// It stays though nothing uses it.
    pub fn keep(self) {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { shim::berthKeep(self.0) }
    }

    /// No sanitizer puts bytes around it.
    pub fn hide_from_sanitizers(self) {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        unsafe { shim::berthHideFromSanitizers(self.0) }
    }

    pub fn set_section(self, name: &str) {
        assert!(self.is_variable());
        let name = CString::new(name).expect("a section's name has no zero in it");
        // SAFETY: it is a variable, and LLVM copies the name.
        unsafe { LLVMSetSection(self.0, name.as_ptr()) }
    }

    /// Data just before a function's code.
    pub fn has_prefix(self) -> bool {
        assert!(self.is_function());
        // SAFETY: it is a function.
        unsafe { LLVMHasPrefixData(self.0) != 0 }
    }

    pub fn set_prefix(self, data: Value) {
        assert!(self.is_function() && data.is_constant());
        // SAFETY: it is a function, and the data is constant.
        unsafe { LLVMSetPrefixData(self.0, data.0) }
    }
}
