//! What instructions do to memory, and where they are in the source.

use super::shim::{self, Effects, Text};
use super::{Opcode, Update, Value};
use llvm_sys::LLVMAtomicOrdering;
use llvm_sys::core::*;

impl Value {
    /// What a call does to memory that none of its arguments points to.
    pub fn call_effects(self) -> Effects {
        assert!(self.is_call());
        // SAFETY: it is a call.
        unsafe { shim::berthCallEffects(self.0) }
    }

    /// Counts state that the program cannot name, such as a clock.
    pub fn accesses_memory(self) -> bool {
        assert!(self.is_call());
        // SAFETY: it is a call.
        unsafe { shim::berthAccessesMemory(self.0) }
    }

    pub fn argument_effects(self, index: usize) -> Effects {
        assert!(index < self.arguments().len());
        // SAFETY: it is a call with such an argument.
        unsafe { shim::berthArgumentEffects(self.0, index as u32) }
    }

    pub fn starts_life(self) -> bool {
        self.callee_name().starts_with("llvm.lifetime.start")
    }

    pub fn ends_life(self) -> bool {
        self.callee_name().starts_with("llvm.lifetime.end")
    }

    pub fn marks_life(self) -> bool {
        self.starts_life() || self.ends_life()
    }

    /// LLVM's `memcpy` or `memmove`.
    pub fn is_copy(self) -> bool {
        let name = self.callee_name();
        name.starts_with("llvm.memcpy") || name.starts_with("llvm.memmove")
    }

    /// LLVM's `memset`.
    pub fn is_fill(self) -> bool {
        self.callee_name().starts_with("llvm.memset")
    }

    /// The pointer that a store, an atomic update, a copy or a fill writes through.
    pub fn written(self) -> Option<Value> {
        match self.opcode()? {
            Opcode::LLVMStore => Some(self.operand(1)),
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(self.operand(0)),
            _ => (self.is_copy() || self.is_fill()).then(|| self.operand(0)),
        }
    }

    /// A load or store that is atomic or volatile.
    pub fn is_ordered(self) -> bool {
        // SAFETY: it is a load or a store.
        (self.is(Opcode::LLVMLoad) || self.is(Opcode::LLVMStore))
            && unsafe {
                LLVMGetVolatile(self.0) != 0
                    || LLVMGetOrdering(self.0) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
    }

    /// What an `atomicrmw` does.
    pub fn update(self) -> Option<Update> {
        // SAFETY: it is an atomicrmw.
        self.is(Opcode::LLVMAtomicRMW).then(|| unsafe { LLVMGetAtomicRMWBinOp(self.0) })
    }

    /// What an `atomicrmw` does, if it orders nothing else, is not volatile and has the default scope.
    pub fn relaxed_update(self) -> Option<Update> {
        self.is(Opcode::LLVMAtomicRMW).then_some(())?;
        // SAFETY: it is an atomicrmw.
        unsafe {
            let is_relaxed = LLVMGetOrdering(self.0)
                == LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic
                && LLVMGetVolatile(self.0) == 0
                && shim::berthHasDefaultScope(self.0);
            is_relaxed.then(|| LLVMGetAtomicRMWBinOp(self.0))
        }
    }

    /// Whether an `atomicrmw` or a `cmpxchg` acquires, and whether it releases. Anything else does neither.
    pub fn order_of_update(self) -> (bool, bool) {
        use LLVMAtomicOrdering::*;
        // SAFETY: each is asked of an instruction that has it.
        let orders = unsafe {
            match self.opcode() {
                Some(Opcode::LLVMAtomicRMW) => [LLVMGetOrdering(self.0); 2],
                Some(Opcode::LLVMAtomicCmpXchg) => {
                    [LLVMGetCmpXchgSuccessOrdering(self.0), LLVMGetCmpXchgFailureOrdering(self.0)]
                }
                _ => return (false, false),
            }
        };
        let has = |one_way| {
            [one_way, LLVMAtomicOrderingAcquireRelease, LLVMAtomicOrderingSequentiallyConsistent]
                .iter()
                .any(|order| orders.contains(order))
        };
        (has(LLVMAtomicOrderingAcquire), has(LLVMAtomicOrderingRelease))
    }

    pub fn is_volatile(self) -> bool {
        // SAFETY: it is a load or a store.
        self.is_ordered() && unsafe { LLVMGetVolatile(self.0) != 0 }
    }

    /// Of an `alloca`, a global or a call: its address may be stored, or passed to unknown code.
    pub fn may_be_captured(self) -> bool {
        assert!(self.type_of().is_pointer());
        // SAFETY: it is a pointer.
        unsafe { shim::berthMayBeCaptured(self.0) }
    }

    /// It has no effect, reads no memory and does not involve other threads.
    pub fn is_pure(self) -> bool {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        unsafe { shim::berthIsPure(self.0) }
    }

    pub fn may_be_reassociated(self) -> bool {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        unsafe { shim::berthMayBeReassociated(self.0) }
    }

    /// Such as the promise that a sum does not wrap.
    pub fn drop_poison_flags(self) {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        unsafe { shim::berthDropPoisonFlags(self.0) }
    }

    /// An exception may leave the function from this instruction.
    pub fn may_throw(self) -> bool {
        assert!(self.is_instruction());
        // SAFETY: it is an instruction.
        unsafe { shim::berthMayThrow(self.0) }
    }

    /// The arguments of a call, or the parameters of a function, that point to what is passed by
    /// value, with its size.
    pub fn passed_by_value(self) -> Vec<(Value, u64)> {
        let all = if self.is_function() { self.parameters() } else { self.arguments() };
        // SAFETY: each is a parameter, or an argument with that index.
        let sized = all.into_iter().zip(0..).map(|(one, index)| unsafe {
            match self.is_function() {
                true => (one, shim::berthParameterBytesByValue(one.0)),
                false => (one, shim::berthBytesByValue(self.0, index)),
            }
        });
        sized.filter(|&(_, bytes)| bytes > 0).collect()
    }

    /// Removes what a function or a call claims about the memory that it touches.
    pub fn forget_effects(self) {
        assert!(self.is_function() || self.is_call());
        // SAFETY: it is a function or a call.
        unsafe { shim::berthForgetEffects(self.0, false) }
    }

    /// As [`Self::forget_effects`], for a function that aliases and keeps no more pointers than before.
    pub fn forget_accesses(self) {
        assert!(self.is_function());
        // SAFETY: it is a function.
        unsafe { shim::berthForgetEffects(self.0, true) }
    }

    /// The text of the inline assembly that a call runs.
    pub fn assembly(self) -> Option<String> {
        let mut length = 0;
        // SAFETY: it is inline assembly, whose text has that length.
        self.calls_assembly().then(|| unsafe {
            let text = LLVMGetInlineAsmAsmString(self.called_operand().0, &mut length);
            String::from_utf8_lossy(std::slice::from_raw_parts(text.cast(), length)).into_owned()
        })
    }

    /// The C string in a constant that this points to.
    pub fn constant_string(self) -> Option<String> {
        let mut text = Text::new("");
        // SAFETY: the shim leaves a string of the module's in `text`.
        unsafe { shim::berthConstantString(self.0, &mut text).then(|| text.get().into_owned()) }
    }

    /// The file and line of an instruction, and then of each call that it was inlined through.
    pub fn source_lines(self) -> impl Iterator<Item = (String, u32)> {
        assert!(self.is_instruction());
        (0..).map_while(move |depth| {
            let mut file = Text::new("");
            // SAFETY: it is an instruction, and the shim leaves a string of the module's in `file`.
            let (line, file) =
                unsafe { (shim::berthSourceLine(self.0, depth, &mut file), file.get()) };
            (!file.is_empty()).then(|| (file.into_owned(), line))
        })
    }

    /// What the file of its line is relative to.
    pub fn source_folder(self) -> String {
        assert!(self.is_instruction());
        let mut length = 0;
        // SAFETY: it is an instruction, and LLVM returns so many bytes of the module's, or null.
        let folder = unsafe {
            let start = LLVMGetDebugLocDirectory(self.0, &mut length);
            if length == 0 {
                &[]
            } else {
                std::slice::from_raw_parts(start.cast(), length as usize)
            }
        };
        String::from_utf8_lossy(folder).into_owned()
    }
}
