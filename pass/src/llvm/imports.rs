//! Making the same functions in the host's compilation and in the device's, and moving them from
//! the host's module to the device's.

use super::shim::Text;
use super::{Module, Value};
use anyhow::{Result, anyhow};
use llvm_sys::core::{LLVMGetUnnamedAddress, LLVMSetLinkage};
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::{LLVMLinkage, LLVMUnnamedAddr};
use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

unsafe extern "C" {
    fn berthRunPlainPasses(function: LLVMValueRef, passes: Text) -> bool;
    fn berthFunctionHash(function: LLVMValueRef) -> u64;
    fn berthModuleHash(module: LLVMModuleRef) -> u64;
    fn berthPrepareImport(
        from: LLVMModuleRef,
        to: LLVMModuleRef,
        kept: *const LLVMValueRef,
        count: usize,
    );
    fn berthPrepareLoan(
        from: LLVMModuleRef,
        to: LLVMModuleRef,
        kept: *const LLVMValueRef,
        kept_count: usize,
        lent: *const LLVMValueRef,
        lent_count: usize,
    );
    fn berthEmbed(module: LLVMModuleRef, section: Text, bytes: Text);
    fn berthCopyAttributes(function: LLVMValueRef, from: LLVMValueRef);
    fn berthCompilerArguments() -> Text;
}

/// The command line of the compiler that loaded the plugin.
pub fn compiler_arguments() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: the shim keeps the string for good.
    unsafe { berthCompilerArguments().bytes() }.split(|&byte| byte == 0)
}

pub fn llvm_version() -> u32 {
    let (mut major, none) = (0, std::ptr::null_mut());
    // SAFETY: it writes the numbers whose addresses are not null.
    unsafe { llvm_sys::core::LLVMGetVersion(&mut major, none, none) };
    major
}

/// The host's IR, in a compilation for a device. Under `-save-temps` the optimiser runs apart from the
/// front end, and only its input's name leads there.
pub fn host_code() -> Option<PathBuf> {
    let saved = || {
        let (stem, _) = compiler_option("ir").next()?.to_str()?.rsplit_once("-openmp-")?;
        let triple = compiler_option("-aux-triple").chain(compiler_option("-triple")).next()?;
        Some(PathBuf::from(format!("{stem}-host-{}.bc", triple.display())))
            .filter(|path| path.exists())
    };
    compiler_option("-fopenmp-host-ir-file-path").next().map(PathBuf::from).or_else(saved)
}

/// The values that follow an option there.
pub fn compiler_option(name: &str) -> impl Iterator<Item = &'static Path> {
    let pairs = compiler_arguments().zip(compiler_arguments().skip(1));
    pairs
        .filter(move |(option, _)| *option == name.as_bytes())
        .map(|(_, file)| Path::new(OsStr::from_bytes(file)))
}

impl Value {
    /// Runs LLVM's function passes, with the same result whatever target the compiler is for.
    pub fn simplify(self, passes: &str) {
        assert!(self.is_function() && !self.is_declaration());
        // SAFETY: it is a function with a body.
        let known = unsafe { berthRunPlainPasses(self.0, Text::new(passes)) };
        assert!(known, "this LLVM does not know the passes '{passes}'");
    }

    /// With those of its parameters, for a function of the same type.
    pub fn take_all_attributes_of(self, other: Value) {
        assert!(self.is_function() && self.value_type() == other.value_type());
        // SAFETY: both are functions.
        unsafe { berthCopyAttributes(self.0, other.0) }
    }

    /// For a declaration of a hidden global, whose address is null if the link lacks it.
    pub fn make_optional(self) {
        assert!(self.is_global() && self.is_declaration());
        // SAFETY: it is a global.
        unsafe { LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalWeakLinkage) };
        self.hide();
    }

    /// Lets the other objects of a program or a library name a global.
    pub fn share_within_link(self) {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalLinkage) };
        self.hide();
    }

    /// The program may tell it from another with the same contents.
    pub fn has_significant_address(self) -> bool {
        assert!(self.is_global());
        // SAFETY: it is a global.
        unsafe { LLVMGetUnnamedAddress(self.0) == LLVMUnnamedAddr::LLVMNoUnnamedAddr }
    }

    /// Of a function's instructions, without their names.
    pub fn structural_hash(self) -> u64 {
        assert!(self.is_function());
        // SAFETY: it is a function.
        unsafe { berthFunctionHash(self.0) }
    }
}

impl Module {
    /// Differs between any two files of a program.
    pub fn identity(&self) -> u64 {
        // SAFETY: the module is live.
        unsafe { berthModuleHash(self.raw()) }
    }

    /// In a section that the linker leaves out.
    pub fn embed(&self, section: &str, bytes: &[u8]) {
        // SAFETY: the module is live, and LLVM copies both.
        unsafe { berthEmbed(self.raw(), Text::new(section), Text::of_bytes(bytes)) }
    }

    /// Links in the code of a file whose own object is in the program too. `choose` returns the functions that
    /// this module is to define, and those that it may only inline.
    pub fn take_loan(
        &self,
        path: &Path,
        choose: impl FnOnce(&Module) -> (Vec<Value>, Vec<Value>),
    ) -> Result<()> {
        let other =
            Module { inner: ManuallyDrop::new(self.read_bitcode(path)?), pipeline: self.pipeline };
        let (kept, lent) = choose(&other);
        let [kept, lent]: [Vec<_>; 2] =
            [kept, lent].map(|all| all.iter().map(|function| function.0).collect());
        let other = ManuallyDrop::into_inner(other.inner);
        // SAFETY: both modules are live, and the functions are the first one's.
        unsafe {
            berthPrepareLoan(
                other.as_mut_ptr(),
                self.raw(),
                kept.as_ptr(),
                kept.len(),
                lent.as_ptr(),
                lent.len(),
            )
        };
        self.inner.link_in_module(other).map_err(|error| anyhow!("{}", error.to_string_lossy()))
    }

    /// Reads another module for the same target, lets `edit` change it, and links in all of it.
    pub fn take_whole(&self, path: &Path, edit: impl FnOnce(&Module) -> Result<()>) -> Result<()> {
        let other =
            Module { inner: ManuallyDrop::new(self.read_bitcode(path)?), pipeline: self.pipeline };
        edit(&other)?;
        let other = ManuallyDrop::into_inner(other.inner);
        self.inner.link_in_module(other).map_err(|error| anyhow!("{}", error.to_string_lossy()))
    }

    /// Reads another module, and links in the globals of it that `choose` returns, with all that
    /// they use. Handles on the other module end with `choose`.
    pub fn import(
        &self,
        path: &Path,
        choose: impl FnOnce(&Module) -> Result<Vec<Value>>,
    ) -> Result<()> {
        let other =
            Module { inner: ManuallyDrop::new(self.read_bitcode(path)?), pipeline: self.pipeline };
        let kept: Vec<_> = choose(&other)?.into_iter().map(|global| global.0).collect();
        let other = ManuallyDrop::into_inner(other.inner);
        if kept.is_empty() {
            return Ok(());
        }
        // SAFETY: both modules are live, and the globals are the first one's.
        unsafe { berthPrepareImport(other.as_mut_ptr(), self.raw(), kept.as_ptr(), kept.len()) };
        self.inner.link_in_module(other).map_err(|error| anyhow!("{}", error.to_string_lossy()))
    }
}
