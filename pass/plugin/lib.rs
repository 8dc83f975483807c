//! The plugin for one LLVM: the passes, which are the same for all, and the shim as compiled for it.

use berth_pass as _;
use std::ffi::{c_char, c_void};

unsafe extern "C" {
    fn berthRegister(builder: *mut c_void);
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    #[cfg(llvm = "22")]
    before_code_generation: *const c_void,
}

#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: if cfg!(llvm = "19") { 1 } else { 2 },
        name: c"berth".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: berthRegister,
        #[cfg(llvm = "22")]
        before_code_generation: std::ptr::null(),
    }
}
