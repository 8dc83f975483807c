//! The table through which the runtime pairs the host's variables with the device's.

use super::shim::{self, Text, Visitor};
use super::{Module, Type, Value};
use llvm_sys::LLVMVisibility;
use llvm_sys::core::{
    LLVMConstPointerCast, LLVMDeleteGlobal, LLVMGetVisibility, LLVMSetGlobalConstant,
    LLVMSetVisibility,
};
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use std::ffi::c_void;

unsafe extern "C" {
    fn berthAddOffloadEntry(variable: LLVMValueRef, name: Text, bytes: u64);
    fn berthDropBody(function: LLVMValueRef);
    fn berthDeviceVariables(module: LLVMModuleRef, visit: Visitor, list: *mut c_void);
}

impl Module {
    /// Those that Clang knows as `declare target`, in the host's module or in the device's.
    pub fn device_variables(&self) -> Vec<Value> {
        // SAFETY: the module is live.
        shim::collect_values(|visit, list| unsafe { berthDeviceVariables(self.raw(), visit, list) })
    }

    /// Pairs a variable of the host's with the device's of this name, or for no bytes with a kernel.
    pub fn add_offload_entry(&self, variable: Value, name: &str, bytes: u64) {
        assert!(variable.is_variable());
        // SAFETY: it is a variable, and LLVM copies the name.
        unsafe { berthAddOffloadEntry(variable.0, Text::new(name), bytes) }
    }

    pub fn remove_offload_entry(&self, name: &str) {
        if let Some(entry) = self.variable(&format!(".offloading.entry.{name}")) {
            assert!(entry.users().is_empty());
            // SAFETY: it is a variable that nothing uses.
            unsafe { LLVMDeleteGlobal(entry.0) }
        }
    }
}

impl Value {
    /// Other libraries cannot name this global.
    pub fn is_hidden(self) -> bool {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { LLVMGetVisibility(self.0) == LLVMVisibility::LLVMHiddenVisibility }
    }

    pub fn hide(self) {
        assert!(self.is_global() && !self.is_local());
        // SAFETY: it is a global that may have a visibility.
        unsafe { LLVMSetVisibility(self.0, LLVMVisibility::LLVMHiddenVisibility) }
    }

    /// Another file is to define the function.
    pub fn drop_body(self) {
        assert!(self.is_function());
        // SAFETY: it is a function.
        unsafe { berthDropBody(self.0) }
    }

    /// A constant pointer as one of another address space, or of the same.
    pub fn as_pointer(self, to: Type) -> Value {
        assert!(self.is_constant() && self.type_of().is_pointer() && to.is_pointer());
        // SAFETY: both are pointers.
        Value(unsafe { LLVMConstPointerCast(self.0, to.0) })
    }

    pub fn make_immutable(self) {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        unsafe { LLVMSetGlobalConstant(self.0, 1) }
    }

    pub fn make_writable(self) {
        assert!(self.is_variable());
        // SAFETY: it is a variable.
        unsafe { LLVMSetGlobalConstant(self.0, 0) }
    }
}
