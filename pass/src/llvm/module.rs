//! The module that a pass works on: its globals, types and layout.

use super::shim::{self, Text};
use super::{Opcode, Type, Value, space};
use anyhow::{Result, anyhow, ensure};
use inkwell::module::Linkage;
use inkwell::types::AsTypeRef;
use inkwell::values::AsValueRef;
use llvm_sys::LLVMLinkage;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMStoreSizeOfType};
use std::ffi::{CStr, CString, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;

pub struct Module {
    /// Clang owns the module.
    pub(super) inner: ManuallyDrop<inkwell::module::Module<'static>>,
    pub(super) pipeline: *mut c_void,
}

/// Clang's call that starts a parallel region on a GPU. Its arguments: location, thread, `if`,
/// `num_threads`, `proc_bind`, region, wrapper, values, count.
pub fn parallel_call() -> &'static str {
    // SAFETY: the shim returns a literal.
    unsafe { CStr::from_ptr(shim::berthParallelCall()) }.to_str().expect("the name is ASCII")
}

impl Module {
    /// # Safety
    /// Both must outlive the result.
    pub unsafe fn borrow(module: LLVMModuleRef, pipeline: *mut c_void) -> Module {
        // SAFETY: the caller's promise; the wrapper is never dropped.
        let inner = unsafe { inkwell::module::Module::new(module) };
        Module { inner: ManuallyDrop::new(inner), pipeline }
    }

    pub(super) fn raw(&self) -> LLVMModuleRef {
        self.inner.as_mut_ptr()
    }

    pub(super) fn context(&self) -> LLVMContextRef {
        self.inner.get_context().raw()
    }

    pub fn is_nvptx(&self) -> bool {
        self.inner.get_triple().as_str().to_bytes().starts_with(b"nvptx")
    }

    pub fn is_x86_64(&self) -> bool {
        self.inner.get_triple().as_str().to_bytes().starts_with(b"x86_64")
    }

    /// With pointers of 64 bits, and for a program's own address space.
    pub fn is_x86_64_linux(&self) -> bool {
        let triple = self.inner.get_triple().as_str().to_string_lossy().into_owned();
        self.is_x86_64() && triple.contains("linux") && self.size_of(self.pointer()) == 8
    }

    /// The flags of its `requires` directives.
    pub fn requirements(&self) -> u64 {
        // SAFETY: the module is live.
        unsafe { shim::berthRequirements(self.raw()) }
    }

    pub fn has_flag(&self, key: &str) -> bool {
        self.inner.get_flag(key).is_some()
    }

    pub fn remove_flag(&self, key: &str) {
        // SAFETY: the module is live.
        unsafe { shim::berthRemoveModuleFlag(self.raw(), Text::new(key)) }
    }

    /// Fails the compilation.
    pub fn error(&self, message: &str) {
        // SAFETY: the module is live.
        unsafe { shim::berthError(self.raw(), Text::new(message)) }
    }

    pub fn defined_functions(&self) -> Vec<Value> {
        let all = self.inner.get_functions().map(|function| Value(function.as_value_ref()));
        all.filter(|function| !function.is_declaration()).collect()
    }

    /// The functions and variables whose definitions are elsewhere.
    pub fn external_symbols(&self) -> Vec<Value> {
        let functions = self.inner.get_functions().map(|function| function.as_global_value());
        let is_external = |global: &inkwell::values::GlobalValue| {
            global.is_declaration() || global.get_linkage() == Linkage::AvailableExternally
        };
        let external = functions.chain(self.inner.get_globals()).filter(is_external);
        external.map(|global| Value(global.as_value_ref())).collect()
    }

    pub fn variables(&self) -> Vec<Value> {
        self.inner.get_globals().map(|variable| Value(variable.as_value_ref())).collect()
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        self.inner.get_function(name).map(|function| Value(function.as_value_ref()))
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        self.inner.get_global(name).map(|variable| Value(variable.as_value_ref()))
    }

    pub fn void(&self) -> Type {
        Type(self.inner.get_context().void_type().as_type_ref())
    }

    pub fn float(&self) -> Type {
        Type(self.inner.get_context().f32_type().as_type_ref())
    }

    pub fn integer(&self, bits: u32) -> Type {
        // SAFETY: the context is live.
        Type(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    pub fn pointer(&self) -> Type {
        self.pointer_in(space::GENERIC)
    }

    pub fn pointer_in(&self, space: u32) -> Type {
        // SAFETY: the context is live.
        Type(unsafe { LLVMPointerTypeInContext(self.context(), space) })
    }

    pub fn structure(&self, fields: &[Type]) -> Type {
        let mut fields: Vec<_> = fields.iter().map(|field| field.0).collect();
        // SAFETY: the types are of this context.
        Type(unsafe {
            LLVMStructTypeInContext(self.context(), fields.as_mut_ptr(), fields.len() as u32, 0)
        })
    }

    pub fn size(&self, number: u64) -> Value {
        self.integer(64).constant(number)
    }

    /// The type of [`super::Builder::to_word`]'s result, if a value of this type fits a word.
    pub fn word_for(&self, of: Type) -> Option<Type> {
        let is_number = of.is_floating_point() || of.integer_bits().is_some();
        let is_packed = of.is_vector() && of.parts()[0].is_floating_point();
        match of == self.pointer() {
            true => Some(of),
            false => ((is_number || is_packed) && self.size_of(of) <= 8).then(|| self.integer(64)),
        }
    }

    /// A constant of 32 bits.
    pub fn int(&self, number: u32) -> Value {
        self.integer(32).constant(number.into())
    }

    /// 0 for a type that has no size.
    pub fn size_of(&self, of: Type) -> u64 {
        // SAFETY: the module is live, and only a sized type is measured.
        unsafe {
            match LLVMTypeIsSized(of.0) {
                0 => 0,
                _ => LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw()), of.0),
            }
        }
    }

    /// What a load or a store of this type touches, which leaves out padding at the end.
    pub fn stored_size_of(&self, of: Type) -> u64 {
        // SAFETY: the module is live, and what is loaded or stored has a size.
        unsafe { LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.raw()), of.0) }
    }

    /// The size of a global or of an `alloca`, if it is known and not 0.
    pub fn size_of_object(&self, object: Value) -> Option<u64> {
        let count =
            if object.is(Opcode::LLVMAlloca) { object.operand(0).as_integer()? } else { 1 };
        self.size_of(object.value_type()).checked_mul(count as u64).filter(|&bytes| bytes > 0)
    }

    /// The bytes that a `getelementptr` adds, if its indices are constant.
    pub fn constant_offset(&self, address: Value) -> Option<i64> {
        assert!(address.is(Opcode::LLVMGetElementPtr));
        let mut offset = 0;
        // SAFETY: it is a getelementptr.
        unsafe { shim::berthConstantOffset(self.raw(), address.0, &mut offset) }.then_some(offset)
    }

    /// The bytes that a `getelementptr` instruction adds, by instructions before it.
    pub fn offset_of(&self, address: Value) -> Value {
        assert!(address.is(Opcode::LLVMGetElementPtr) && address.is_instruction());
        // SAFETY: it is such an instruction.
        Value(unsafe { shim::berthOffsetOf(address.0) })
    }

    /// The function of this name, which is declared if it is new.
    pub fn declare(&self, name: &str, result: Type, parameters: &[Type]) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, result, parameters))
    }

    /// The function of this name, which is declared with the type of `like` if it is new.
    pub fn declare_like(&self, name: &str, like: Value) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function_of_type(name, like.value_type()))
    }

    fn add_function(&self, name: &str, result: Type, parameters: &[Type]) -> Value {
        let mut types: Vec<_> = parameters.iter().map(|parameter| parameter.0).collect();
        // SAFETY: the types are of this context.
        let signature =
            unsafe { LLVMFunctionType(result.0, types.as_mut_ptr(), types.len() as u32, 0) };
        self.add_function_of_type(name, Type(signature))
    }

    fn add_function_of_type(&self, name: &str, signature: Type) -> Value {
        // An intrinsic gets its attributes only if it has its name from the start.
        let symbol = CString::new(name).expect("a function's name has no zero in it");
        // SAFETY: the module is live, and the type is a signature.
        let function = Value(unsafe { LLVMAddFunction(self.raw(), symbol.as_ptr(), signature.0) });
        function.add_attribute("nounwind");
        if self.is_nvptx() && !name.starts_with("llvm.") {
            function.add_attribute("convergent");
        }
        function
    }

    /// A new internal function that only returns.
    pub fn define(&self, name: &str, parameters: &[Type]) -> Value {
        let function = self.add_function(name, self.void(), parameters);
        // SAFETY: the function is new, and the builder is dropped before it can dangle.
        unsafe {
            LLVMSetLinkage(function.0, LLVMLinkage::LLVMInternalLinkage);
            let builder = LLVMCreateBuilderInContext(self.context());
            let entry = LLVMAppendBasicBlockInContext(self.context(), function.0, c"".as_ptr());
            LLVMPositionBuilderAtEnd(builder, entry);
            LLVMBuildRetVoid(builder);
            LLVMDisposeBuilder(builder);
        }
        function
    }

    /// A new function that runs before the program's constructors.
    pub fn define_constructor(&self, name: &str) -> Value {
        let function = self.define(name, &[]);
        // SAFETY: it is a function of this module.
        unsafe { shim::berthRunAtLoad(function.0, 100) };
        function
    }

    /// A new function that runs after the program's destructors.
    pub fn define_destructor(&self, name: &str) -> Value {
        let function = self.define(name, &[]);
        // SAFETY: it is a function of this module.
        unsafe { shim::berthRunAtUnload(function.0, 100) };
        function
    }

    pub fn declare_variable(&self, name: &str, holds: Type, space: u32) -> Value {
        // SAFETY: the module is live, and the type is of its context.
        let variable =
            unsafe { LLVMAddGlobalInAddressSpace(self.raw(), holds.0, c"".as_ptr(), space) };
        Value(variable).set_name(name);
        Value(variable)
    }

    /// A new internal variable.
    pub fn define_variable(&self, name: &str, initial: Value, space: u32) -> Value {
        let variable = self.declare_variable(name, initial.type_of(), space);
        assert!(initial.is_constant());
        // SAFETY: it is a variable of the constant's type.
        unsafe {
            LLVMSetInitializer(variable.0, initial.0);
            LLVMSetLinkage(variable.0, LLVMLinkage::LLVMInternalLinkage);
        }
        variable
    }

    /// A new internal variable that is never written.
    pub fn define_constant(&self, name: &str, value: Value) -> Value {
        let variable = self.define_variable(name, value, space::GENERIC);
        // SAFETY: it is a variable.
        unsafe { LLVMSetGlobalConstant(variable.0, 1) };
        variable
    }

    pub fn text(&self, text: &str, ends_in_zero: bool) -> Value {
        Value(self.inner.get_context().const_string(text.as_bytes(), ends_in_zero).as_value_ref())
    }

    /// A global's address as a pointer of the generic space.
    pub fn generic_address(&self, global: Value) -> Value {
        assert!(global.is_global());
        // SAFETY: it is a constant pointer.
        Value(unsafe { LLVMConstPointerCast(global.0, self.pointer().0) })
    }

    pub fn array_of_addresses(&self, globals: &[Value]) -> Value {
        let mut all: Vec<_> =
            globals.iter().map(|&global| self.generic_address(global).0).collect();
        // SAFETY: all are constant pointers of the generic space.
        Value(unsafe { LLVMConstArray2(self.pointer().0, all.as_mut_ptr(), all.len() as u64) })
    }

    pub fn constant_structure(&self, fields: &[Value]) -> Value {
        let mut all: Vec<_> = fields.iter().map(|field| field.0).collect();
        assert!(fields.iter().all(|field| field.is_constant()));
        // SAFETY: all are constants of this context.
        Value(unsafe {
            LLVMConstStructInContext(self.context(), all.as_mut_ptr(), all.len() as u32, 0)
        })
    }

    /// Runs LLVM's function passes, named as for `opt`.
    pub fn run_passes(&self, function: Value, passes: &str) -> Result<()> {
        assert!(function.is_function() && !function.is_declaration());
        // SAFETY: the pipeline is live, and the function has a body.
        let known =
            unsafe { shim::berthRunFunctionPasses(self.pipeline, function.0, Text::new(passes)) };
        ensure!(known, "this LLVM does not know the passes '{passes}'");
        Ok(())
    }

    /// Handles on what it removes must not be used again.
    pub fn remove_dead_globals(&self) {
        self.run_module_passes("globaldce").expect("every LLVM has this pass");
    }

    pub fn run_module_passes(&self, passes: &str) -> Result<()> {
        // SAFETY: the module and the pipeline are live.
        let known =
            unsafe { shim::berthRunModulePasses(self.pipeline, self.raw(), Text::new(passes)) };
        ensure!(known, "this LLVM does not know the passes '{passes}'");
        Ok(())
    }

    pub(super) fn read_bitcode(&self, path: &Path) -> Result<inkwell::module::Module<'static>> {
        inkwell::module::Module::parse_bitcode_from_path(path, self.inner.get_context())
            .map_err(|error| anyhow!("cannot read {}: {}", path.display(), error.to_string_lossy()))
    }

    /// Links in what this module uses of a bitcode library, and makes those functions internal.
    pub fn link_library(&self, path: &Path) -> Result<()> {
        let library = self.read_bitcode(path)?;
        library.set_data_layout(&self.inner.get_data_layout());
        library.set_triple(&self.inner.get_triple());
        let mut linked = Vec::new();
        for function in library.get_functions().filter(|one| one.count_basic_blocks() > 0) {
            let value = Value(function.as_value_ref());
            value.remove_note("target-cpu");
            value.remove_note("target-features");
            if !value.is_local() && self.function(&value.name()).is_none_or(Value::is_declaration) {
                linked.push(value.name());
            }
            if !value.is_local() {
                function.set_linkage(Linkage::LinkOnceODR);
            }
        }
        self.inner
            .link_in_module(library)
            .map_err(|error| anyhow!("{}", error.to_string_lossy()))?;
        for function in linked.iter().filter_map(|name| self.inner.get_function(name)) {
            function.set_linkage(Linkage::Internal);
        }
        Ok(())
    }
}
