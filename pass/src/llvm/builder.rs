//! Makes instructions. They take the source location of the one that they are put before.

use super::{Module, Opcode, Predicate, Type, Update, Value, shim};
use llvm_sys::LLVMInlineAsmDialect;
use llvm_sys::core::*;
use llvm_sys::debuginfo::{
    LLVMDIBuilderCreateDebugLocation, LLVMGetSubprogram, LLVMInstructionGetDebugLoc,
};
use llvm_sys::prelude::LLVMBuilderRef;
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder<'m> {
    module: &'m Module,
    inner: inkwell::builder::Builder<'m>,
    before: Value,
}

impl<'m> Builder<'m> {
    pub fn before(module: &'m Module, instruction: Value) -> Builder<'m> {
        let function = instruction.function();
        // SAFETY: it is an instruction of a function in this module, and `inner` owns the builder.
        let inner = unsafe {
            let raw = LLVMCreateBuilderInContext(module.context());
            LLVMPositionBuilderBefore(raw, instruction.0);
            // In a function with debug information, a call that may be inlined needs a location.
            let mut location = LLVMInstructionGetDebugLoc(instruction.0);
            let scope = LLVMGetSubprogram(function.0);
            if location.is_null() && !scope.is_null() {
                let none = std::ptr::null_mut();
                location = LLVMDIBuilderCreateDebugLocation(module.context(), 0, 0, scope, none);
            }
            LLVMSetCurrentDebugLocation2(raw, location);
            inkwell::builder::Builder::new(raw)
        };
        Builder { module, inner, before: instruction }
    }

    /// The instruction must be an `invoke`, or not end its block.
    pub fn after(module: &'m Module, instruction: Value) -> Builder<'m> {
        assert!(instruction.is(Opcode::LLVMInvoke) || instruction.next().is_some());
        // SAFETY: it is an instruction that something follows.
        Builder::before(module, Value(unsafe { shim::berthAfter(instruction.0) }))
    }

    pub fn at_start(module: &'m Module, function: Value) -> Builder<'m> {
        Builder::before(module, function.start())
    }

    fn raw(&self) -> LLVMBuilderRef {
        self.inner.as_mut_ptr()
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        self.call_as(function.value_type(), function, arguments)
    }

    fn signature(&self, result: Type, arguments: &[Value]) -> Type {
        let mut types: Vec<_> = arguments.iter().map(|argument| argument.type_of().0).collect();
        // SAFETY: the types are live.
        Type(unsafe { LLVMFunctionType(result.0, types.as_mut_ptr(), types.len() as u32, 0) })
    }

    fn call_as(&self, signature: Type, function: Value, arguments: &[Value]) -> Value {
        let mut all: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        let (signature, count) = (signature.0, all.len() as u32);
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe {
            LLVMBuildCall2(self.raw(), signature, function.0, all.as_mut_ptr(), count, UNNAMED)
        })
    }

    /// Calls a function that takes these arguments, and declares it if it is new.
    pub fn call_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
        self.call(self.module.declare(name, result, &types), arguments)
    }

    /// As [`Self::call_named`], whatever type the function is declared with.
    pub fn call_as_named(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let types: Vec<_> = arguments.iter().map(|argument| argument.type_of()).collect();
        self.call_as(
            self.signature(result, arguments),
            self.module.declare(name, result, &types),
            arguments,
        )
    }

    pub fn call_void(&self, name: &str, arguments: &[Value]) -> Value {
        self.call_named(name, self.module.void(), arguments)
    }

    /// Calls through a pointer to a function that throws nothing, has no result and keeps most registers.
    pub fn call_cold(&self, function: Value, arguments: &[Value]) {
        let call = self.call_as(self.signature(self.module.void(), arguments), function, arguments);
        let convention = llvm_sys::LLVMCallConv::LLVMPreserveMostCallConv;
        // SAFETY: it is a call.
        unsafe { LLVMSetInstructionCallConv(call.0, convention as u32) };
        call.add_attribute("nounwind");
    }

    /// Inline assembly that has effects and no result.
    pub fn assembly(&self, text: &str, constraints: &str, arguments: &[Value]) {
        self.assembly_of(self.module.void(), text, constraints, arguments);
    }

    /// What a call of the function jumps to, on x86-64. Unlike taking its address, this leaves its binding lazy.
    pub fn call_target(&self, function: Value) -> Value {
        self.assembly_of(self.module.pointer(), "leaq ${1:p}@PLT(%rip), $0", "=r,^Ws", &[function])
    }

    fn assembly_of(
        &self,
        result: Type,
        text: &str,
        constraints: &str,
        arguments: &[Value],
    ) -> Value {
        let signature = self.signature(result, arguments);
        let dialect = LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
        let [(text, length), (constraints, size)] =
            [text, constraints].map(|one| (one.as_ptr().cast(), one.len()));
        // SAFETY: the type is live, and LLVM copies both strings.
        let code = unsafe {
            LLVMGetInlineAsm(signature.0, text, length, constraints, size, 1, 0, dialect, 0)
        };
        self.call_as(signature, Value(code), arguments)
    }

    pub fn alloca(&self, bytes: u64, alignment: u64) -> Value {
        let holds = self.module.integer(8).array(bytes);
        // SAFETY: the builder has a position.
        let slot = Value(unsafe { LLVMBuildAlloca(self.raw(), holds.0, UNNAMED) });
        slot.set_alignment(alignment);
        slot
    }

    /// An `alloca` whose size is known only when it runs.
    pub fn variable_alloca(&self, bytes: Value, alignment: u64) -> Value {
        // SAFETY: the builder has a position, and the value is live.
        let slot = Value(unsafe {
            LLVMBuildArrayAlloca(self.raw(), self.module.integer(8).0, bytes.0, UNNAMED)
        });
        slot.set_alignment(alignment);
        slot
    }

    pub fn load(&self, loaded: Type, address: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildLoad2(self.raw(), loaded.0, address.0, UNNAMED) })
    }

    /// Of what another thread may store.
    pub fn load_relaxed(&self, loaded: Type, address: Value) -> Value {
        let load = self.load(loaded, address);
        // SAFETY: it is a load.
        unsafe {
            LLVMSetOrdering(load.0, llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic)
        };
        load
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildSelect(self.raw(), condition.0, then.0, otherwise.0, UNNAMED) })
    }

    /// An integer as 64 bits.
    pub fn widen(&self, value: Value, is_signed: bool) -> Value {
        let to = self.module.integer(64).0;
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildIntCast2(self.raw(), value.0, to, is_signed.into(), UNNAMED) })
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildStore(self.raw(), value.0, address.0) })
    }

    pub fn copy_bytes(&self, from: Value, to: Value, bytes: u64) {
        self.copy_aligned((from, 1), (to, 1), bytes);
    }

    /// Each address comes with its alignment.
    pub fn copy_aligned(&self, from: (Value, u32), to: (Value, u32), bytes: u64) {
        // SAFETY: the builder has a position, and the values are live.
        unsafe {
            LLVMBuildMemCpy(self.raw(), to.0.0, to.1, from.0.0, from.1, self.module.size(bytes).0)
        };
    }

    pub fn clear_bytes(&self, at: Value, bytes: u64) {
        self.clear(at, self.module.size(bytes));
    }

    pub fn clear(&self, at: Value, bytes: Value) {
        let zero = self.module.integer(8).zero();
        // SAFETY: the builder has a position, and the values are live.
        unsafe { LLVMBuildMemSet(self.raw(), at.0, zero.0, bytes.0, 1) };
    }

    pub fn at_offset(&self, address: Value, bytes: u64) -> Value {
        self.add_bytes(address, self.module.size(bytes))
    }

    /// A pointer as it is, and any other value of at most 64 bits as the low bits of an integer.
    pub fn to_word(&self, value: Value) -> Value {
        match value.type_of() {
            of if of.is_pointer() => value,
            of => self.widen(self.cast(Opcode::LLVMBitCast, value, self.bits_of(of)), false),
        }
    }

    /// Undoes [`Self::to_word`].
    pub fn out_of_word(&self, word: Value, of: Type) -> Value {
        match of.is_pointer() {
            true => word,
            false => self.cast(Opcode::LLVMBitCast, self.resize(word, self.bits_of(of)), of),
        }
    }

    fn bits_of(&self, of: Type) -> Type {
        self.module.integer(of.integer_bits().unwrap_or(8 * self.module.size_of(of) as u32))
    }

    pub fn is_not_zero(&self, value: Value) -> Value {
        self.compare(Predicate::LLVMIntNE, value, value.type_of().zero())
    }

    pub fn add_bytes(&self, address: Value, mut bytes: Value) -> Value {
        let byte = self.module.integer(8).0;
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildGEP2(self.raw(), byte, address.0, &mut bytes.0, 1, UNNAMED) })
    }

    /// A counter's value so many iterations on.
    pub fn advance(&self, from: Value, iterations: Value, step: Value) -> Value {
        let distance = self.multiply(self.resize(iterations, step.type_of()), step);
        match from.type_of().is_pointer() {
            true => self.add_bytes(from, distance),
            false => self.add(from, distance),
        }
    }

    pub fn cast(&self, how: Opcode, value: Value, to: Type) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildCast(self.raw(), how, value.0, to.0, UNNAMED) })
    }

    /// A pointer as one of another address space, or of the same.
    pub fn to_space(&self, pointer: Value, to: Type) -> Value {
        self.cast(Opcode::LLVMAddrSpaceCast, pointer, to)
    }

    /// A relaxed `atomicrmw`.
    pub fn update(&self, how: Update, address: Value, value: Value) -> Value {
        let order = llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildAtomicRMW(self.raw(), how, address.0, value.0, order, 0) })
    }

    pub fn binary(&self, how: Opcode, left: Value, right: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildBinOp(self.raw(), how, left.0, right.0, UNNAMED) })
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMAdd, left, right)
    }

    /// Of numbers that, like their sum, are not negative.
    pub fn add_counts(&self, left: Value, right: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        let sum = Value(unsafe { LLVMBuildNUWAdd(self.raw(), left.0, right.0, UNNAMED) });
        if sum.is_instruction() {
            // SAFETY: it is an addition.
            unsafe { LLVMSetNSW(sum.0, 1) }
        }
        sum
    }

    pub fn subtract(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMSub, left, right)
    }

    pub fn multiply(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMMul, left, right)
    }

    pub fn compare(&self, how: Predicate, left: Value, right: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildICmp(self.raw(), how, left.0, right.0, UNNAMED) })
    }

    /// Of unsigned numbers.
    pub fn is_below(&self, left: Value, right: Value) -> Value {
        self.compare(Predicate::LLVMIntULT, left, right)
    }

    /// Of unsigned numbers.
    pub fn least(&self, left: Value, right: Value) -> Value {
        self.select(self.is_below(left, right), left, right)
    }

    /// An unsigned integer as another type of integer.
    pub fn resize(&self, value: Value, to: Type) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildIntCast2(self.raw(), value.0, to.0, 0, UNNAMED) })
    }

    pub fn block_barrier(&self) {
        self.call_void(&block_barrier_name(), &[self.module.int(0)]);
    }

    /// The value that a word has in another lane, by PTX's `shfl.sync` in the mode `how`.
    pub fn shuffle(&self, how: &str, lanes: Value, value: Value, source: Value) -> Value {
        let (module, of) = (self.module, value.type_of());
        let int = module.integer(32);
        let word = match of.is_pointer() {
            true => self.cast(Opcode::LLVMPtrToInt, value, module.integer(64)),
            false => self.to_word(value),
        };
        let half = |index: u64| {
            let half =
                self.resize(self.binary(Opcode::LLVMLShr, word, module.size(32 * index)), int);
            let arguments = [lanes, half, source, module.int(31)];
            let half = self.call_named(&format!("llvm.nvvm.shfl.sync.{how}.i32"), int, &arguments);
            self.binary(Opcode::LLVMShl, self.widen(half, false), module.size(32 * index))
        };
        let word = (1..module.size_of(of).div_ceil(4))
            .fold(half(0), |low, index| self.binary(Opcode::LLVMOr, low, half(index)));
        if of.is_pointer() {
            self.cast(Opcode::LLVMIntToPtr, word, of)
        } else {
            self.out_of_word(word, of)
        }
    }

    /// One of a GPU's special registers, such as `tid.x`.
    pub fn register(&self, name: &str) -> Value {
        self.call_named(&format!("llvm.nvvm.read.ptx.sreg.{name}"), self.module.integer(32), &[])
    }

    /// Takes values with the blocks that they come from.
    pub fn phi(&self, of: Type, incoming: &[(Value, Value)]) -> Value {
        // SAFETY: the builder has a position.
        let phi = Value(unsafe { LLVMBuildPhi(self.raw(), of.0, UNNAMED) });
        incoming.iter().for_each(|&(value, block)| phi.add_incoming(value, block));
        phi
    }

    pub fn copy(&self, instruction: Value) -> Value {
        assert!(instruction.is_instruction());
        // SAFETY: the builder has a position, and the copy is in no block yet.
        unsafe {
            let copy = LLVMInstructionClone(instruction.0);
            LLVMInsertIntoBuilder(self.raw(), copy);
            Value(copy)
        }
    }

    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildExtractValue(self.raw(), aggregate.0, index, UNNAMED) })
    }

    pub fn with_field(&self, aggregate: Value, index: u32, field: Value) -> Value {
        // SAFETY: the builder has a position, and the values are live.
        Value(unsafe { LLVMBuildInsertValue(self.raw(), aggregate.0, field.0, index, UNNAMED) })
    }

    /// Opens `if (condition) {}` here, and returns the instruction that ends its body.
    pub fn if_then(self, condition: Value) -> Value {
        // SAFETY: the values are live, and the builder, whose block is split, is used up.
        Value(unsafe { shim::berthIfThen(condition.0, self.before.0, false) })
    }

    /// `condition ? make() : otherwise`, where `make` builds its value in a block of its own.
    pub fn value_if(
        self,
        condition: Value,
        otherwise: Value,
        make: impl FnOnce(Builder) -> Value,
    ) -> Value {
        let (module, before) = (self.module, self.before);
        let made = make(Builder::before(module, self.if_then(condition)));
        let incoming = [(made, made.block()), (otherwise, made.block().predecessors()[0])];
        Builder::before(module, before).phi(made.type_of(), &incoming)
    }

    /// As [`Self::if_then`], with the body out of the way.
    pub fn if_rarely(self, condition: Value) -> Value {
        // SAFETY: the values are live, and the builder, whose block is split, is used up.
        Value(unsafe { shim::berthIfThen(condition.0, self.before.0, true) })
    }
}

fn block_barrier_name() -> std::borrow::Cow<'static, str> {
    // SAFETY: the shim returns a literal.
    unsafe { std::ffi::CStr::from_ptr(shim::berthBlockBarrier()) }.to_string_lossy()
}

impl Value {
    /// As [`Builder::block_barrier`] makes it.
    pub fn is_block_barrier(self) -> bool {
        self.calls(&block_barrier_name()) && self.operand(0).is_zero()
    }
}
