//! Making the same functions in the host's compilation and in the device's, and moving them from
//! the host's module to the device's.

use super::shim::Text;
use super::{Module, Value};
use anyhow::{Result, anyhow};
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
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
    fn berthCompilerArguments() -> Text;
}

/// The command line of the compiler that loaded the plugin.
pub fn compiler_arguments() -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: the shim keeps the string for good.
    unsafe { berthCompilerArguments().bytes() }.split(|&byte| byte == 0)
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
