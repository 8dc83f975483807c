//! What the runtime asks of the unwinder.

use crate::address::HostAddress;
use std::ffi::{c_int, c_void};

type Visit = extern "C" fn(*mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    safe fn _Unwind_FindEnclosingFunction(return_address: HostAddress) -> HostAddress;
    fn _Unwind_Backtrace(visit: Visit, found: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> HostAddress;
}

/// Null if no table for unwinding covers the address.
pub fn function_holding(return_address: HostAddress) -> HostAddress {
    _Unwind_FindEnclosingFunction(return_address)
}

/// Those of the calling thread, from its first frame on.
pub fn return_addresses() -> Vec<HostAddress> {
    extern "C" fn visit(frame: *mut c_void, found: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a frame, and the vector below.
        unsafe { (*found.cast::<Vec<HostAddress>>()).push(_Unwind_GetIP(frame)) };
        0
    }
    let mut found = Vec::<HostAddress>::new();
    // SAFETY: the vector outlives the walk.
    unsafe { _Unwind_Backtrace(visit, (&raw mut found).cast()) };
    found.into_iter().rev().filter(|address| address.0 != 0).collect()
}
