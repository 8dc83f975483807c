//! Moves a GPU's IR into a module for the host's processor.

use super::{Module, Value, shim};
use anyhow::{Result, anyhow};
use inkwell::values::AsValueRef;
use llvm_sys::LLVMCallConv;
use llvm_sys::core::*;
use std::path::Path;

impl Module {
    pub fn bitcode(&self) -> Vec<u8> {
        self.inner.write_bitcode_to_memory().as_slice().to_vec()
    }

    pub fn bytes(&self, bytes: &[u8]) -> Value {
        Value(self.inner.get_context().const_string(bytes, false).as_value_ref())
    }

    /// Links in a module for any target whose types have this one's layout.
    pub fn link_whole(&self, path: &Path) -> Result<()> {
        let other = self.read_bitcode(path)?;
        other.set_data_layout(&self.inner.get_data_layout());
        other.set_triple(&self.inner.get_triple());
        self.inner.link_in_module(other).map_err(|error| anyhow!("{}", error.to_string_lossy()))
    }
}

impl Value {
    /// Takes from a GPU's function all that the host's code generator would misread.
    pub fn make_host_function(self) {
        ["target-cpu", "target-features"].into_iter().for_each(|key| self.remove_note(key));
        self.drop_debug_information();
        self.forget_effects();
        self.call_sites().into_iter().for_each(Value::forget_effects);
        self.make_local();
        if self.is_gpu_entry() {
            // SAFETY: it is a function.
            unsafe { LLVMSetFunctionCallConv(self.0, LLVMCallConv::LLVMCCallConv as u32) }
        }
    }

    pub fn erase_variable(self) {
        assert!(self.is_variable() && self.users().is_empty());
        // SAFETY: it is a variable that nothing uses.
        unsafe { LLVMDeleteGlobal(self.0) }
    }

    /// What a call says of the pointer at this index.
    pub fn argument_alignment(self, index: usize) -> u64 {
        assert!(index < self.arguments().len());
        // SAFETY: it is a call with such an argument.
        unsafe { shim::berthArgumentAlignment(self.0, index as u32) }
    }
}
