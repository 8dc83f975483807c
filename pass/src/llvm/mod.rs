//! Safe handles on LLVM's IR. All of the plugin's `unsafe` code is here, but for its entry points.
//!
//! A handle is a plain pointer that LLVM owns. The safety comments in this module rest on one
//! rule, which the passes keep: a handle is used only while its pass runs, and not after the
//! value is erased or its call is inlined.

mod branches;
mod builder;
mod effects;
mod function;
mod imports;
mod layout;
mod loops;
mod module;
mod offload;
mod retargeting;
mod shim;
mod types;
mod value;
mod wide_reals;

pub use builder::Builder;
pub use function::demangled;
pub use imports::{compiler_arguments, compiler_option, host_code, llvm_version};
pub use llvm_sys::LLVMAtomicRMWBinOp as Update;
pub use llvm_sys::LLVMIntPredicate as Predicate;
pub use llvm_sys::LLVMOpcode as Opcode;
pub use llvm_sys::LLVMRealPredicate as RealPredicate;
pub use loops::{Evolution, Kind, Loop, Loops, Recurrence};
pub use module::{Module, parallel_call};
pub use shim::Text;
pub use types::Type;
pub use value::Value;

/// NVPTX's address spaces.
pub mod space {
    pub const GENERIC: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const SHARED: u32 = 3;
    pub const CONSTANT: u32 = 4;
}
