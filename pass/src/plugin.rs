//! What the shim calls. No panic gets past them.

use crate::llvm::{Module, Text};
use crate::options::Options;
use crate::pipeline;
use anyhow::{Result, anyhow};
use llvm_sys::prelude::LLVMModuleRef;
use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[repr(C)]
struct RawOptions {
    runtime: Text,
    fortran: Text,
    disable: Text,
    place: Text,
    variants: Text,
    memory: Text,
    checks: Text,
    link: Text,
    auto: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn berthHasPass(name: Text) -> bool {
    // SAFETY: the name lives for this call.
    pipeline::has_pass(&unsafe { name.get() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn berthRunPass(
    name: Text,
    module: LLVMModuleRef,
    pipeline: *mut c_void,
    options: &RawOptions,
) {
    // SAFETY: the shim passes a live module, its pipeline and strings that outlive this call.
    let (module, name, paths, words) = unsafe {
        let words = [
            options.disable,
            options.place,
            options.variants,
            options.memory,
            options.checks,
            options.link,
        ]
        .map(|text| text.get());
        (
            Module::borrow(module, pipeline),
            name.get(),
            [options.runtime.bytes(), options.fortran.bytes()],
            words,
        )
    };
    let run = || -> Result<()> {
        let options = Options::parse(
            paths.map(OsStr::from_bytes),
            words.each_ref().map(|word| &**word),
            options.auto,
        )?;
        pipeline::run(&name, &module, &options)
    };
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        Err(anyhow!("internal error in {name}; please report it, and try --berth-disable=all"))
    });
    if let Err(error) = outcome {
        module.error(&format!("berth: {error:#}"));
    }
}
