//! `long double` and `__float128`.

use super::{Opcode, Value};
use llvm_sys::prelude::LLVMValueRef;

unsafe extern "C" {
    fn berthLongLogarithm(of: LLVMValueRef) -> LLVMValueRef;
}

impl Value {
    /// The instruction does more with one than move it.
    pub fn computes_wide_real(self) -> bool {
        use Opcode::*;
        let moves = matches!(
            self.opcode(),
            Some(LLVMLoad | LLVMStore | LLVMPHI | LLVMSelect | LLVMBitCast)
        );
        !moves && self.operands().chain([self]).any(|value| value.type_of().is_wide_real())
    }

    /// What the host's `logl` gives, if this is a constant `long double`.
    pub fn long_logarithm(self) -> Option<Value> {
        // SAFETY: the handle is live.
        Value::new(unsafe { berthLongLogarithm(self.0) })
    }
}
