//! Types, and the constants that each has.

use super::{Module, Value};
use llvm_sys::LLVMTypeKind;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMOffsetOfElement};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    fn kind(self) -> LLVMTypeKind {
        // SAFETY: types live as long as their context.
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMPointerTypeKind
    }

    pub fn is_float(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMFloatTypeKind
    }

    pub fn is_double(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMDoubleTypeKind
    }

    pub fn is_floating_point(self) -> bool {
        use LLVMTypeKind::*;
        self.is_float() || matches!(self.kind(), LLVMDoubleTypeKind | LLVMX86_FP80TypeKind)
    }

    pub fn is_wide_real(self) -> bool {
        matches!(self.kind(), LLVMTypeKind::LLVMX86_FP80TypeKind | LLVMTypeKind::LLVMFP128TypeKind)
    }

    pub fn integer_bits(self) -> Option<u32> {
        // SAFETY: it is an integer type.
        (self.kind() == LLVMTypeKind::LLVMIntegerTypeKind)
            .then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    pub fn address_space(self) -> Option<u32> {
        // SAFETY: it is a pointer type.
        self.is_pointer().then(|| unsafe { LLVMGetPointerAddressSpace(self.0) })
    }

    /// A pointer, an integer as wide as one, or an aggregate that holds either.
    pub fn can_hold_pointer(self) -> bool {
        self.is_pointer()
            || self.integer_bits() >= Some(64)
            || self.parts().into_iter().any(Type::can_hold_pointer)
    }

    /// What an array, a vector or a structure is made of.
    pub fn parts(self) -> Vec<Type> {
        use LLVMTypeKind::*;
        // SAFETY: each query is of the kind of type that it applies to.
        unsafe {
            match self.kind() {
                LLVMArrayTypeKind | LLVMVectorTypeKind => vec![Type(LLVMGetElementType(self.0))],
                LLVMStructTypeKind => (0..LLVMCountStructElementTypes(self.0))
                    .map(|index| Type(LLVMStructGetTypeAtIndex(self.0, index)))
                    .collect(),
                _ => Vec::new(),
            }
        }
    }

    pub fn is_vector(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMVectorTypeKind
    }

    pub fn holds_array(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMArrayTypeKind
            || self.parts().into_iter().any(Type::holds_array)
    }

    /// Of a structure.
    pub fn name(self) -> Option<String> {
        // SAFETY: only a structure is asked, and a name is a C string.
        unsafe {
            let name = (self.kind() == LLVMTypeKind::LLVMStructTypeKind)
                .then(|| LLVMGetStructName(self.0))?;
            (!name.is_null()).then(|| std::ffi::CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    /// The members of a structure or the elements of an array, each with its offset.
    pub fn members(self, module: &Module) -> Vec<(u64, Type)> {
        let parts = self.parts();
        // SAFETY: each query is of the kind of type that it applies to, and the module is live.
        unsafe {
            let layout = LLVMGetModuleDataLayout(module.raw());
            match self.kind() {
                LLVMTypeKind::LLVMArrayTypeKind => (0..LLVMGetArrayLength2(self.0))
                    .map(|index| (index * module.size_of(parts[0]), parts[0]))
                    .collect(),
                LLVMTypeKind::LLVMStructTypeKind => (0..)
                    .zip(parts)
                    .map(|(index, part)| (LLVMOffsetOfElement(layout, self.0, index), part))
                    .collect(),
                _ => Vec::new(),
            }
        }
    }

    pub fn array(self, length: u64) -> Type {
        // SAFETY: types live as long as their context.
        Type(unsafe { LLVMArrayType2(self.0, length) })
    }

    /// An integer of this type.
    pub fn constant(self, number: u64) -> Value {
        assert!(self.integer_bits().is_some());
        // SAFETY: it is an integer type.
        Value(unsafe { LLVMConstInt(self.0, number, 0) })
    }

    pub fn zero(self) -> Value {
        // SAFETY: types live as long as their context.
        Value(unsafe { LLVMConstNull(self.0) })
    }

    pub fn undefined(self) -> Value {
        // SAFETY: types live as long as their context.
        Value(unsafe { LLVMGetUndef(self.0) })
    }
}
