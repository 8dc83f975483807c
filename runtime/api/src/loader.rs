//! Stands in front of `dlopen`, since a new library may be able to tell that a block is pinned, or need the
//! device memory that the pool holds.

use crate::or_fail;
use berth_core::{coherence, program};
use berth_memory::pinning;
use berth_sys::address::HostAddress;
use berth_sys::files::{self, Owner};
use berth_sys::os::{self, Next};
use berth_sys::{foreign, pending};
use std::ffi::{CStr, c_char, c_int};

static OPEN: Next = Next::new(c"dlopen");
static OPEN_APART: Next = Next::new(c"dlmopen");

pub(crate) fn look_up_all() {
    OPEN.address();
    OPEN_APART.address();
}

/// Defines a function of the loader's. It jumps to the real one, which searches the paths of the file
/// that it will return to.
macro_rules! opening {
    ($name:ident, $before:ident) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "mov rcx, [rsp]",
                "push rdi; push rsi; push rdx",
                ".cfi_adjust_cfa_offset 24",
                "call {}",
                "pop rdx; pop rsi; pop rdi",
                ".cfi_adjust_cfa_offset -24",
                "jmp rax",
                ".cfi_endproc",
                sym $before
            )
        }
    };
}

opening!(dlopen, before_dlopen);
opening!(dlmopen, before_dlmopen);

extern "C" fn before_dlopen(
    path: *const c_char,
    mode: c_int,
    _: usize,
    caller: HostAddress,
) -> usize {
    if mode & libc::RTLD_NOLOAD == 0 {
        note(path, mode & libc::RTLD_DEEPBIND != 0, caller);
    }
    OPEN.address() as usize
}

extern "C" fn before_dlmopen(
    _: usize,
    path: *const c_char,
    _: c_int,
    caller: HostAddress,
) -> usize {
    note(path, true, caller);
    OPEN_APART.address() as usize
}

fn note(path: *const c_char, binds_privately: bool, caller: HostAddress) {
    if path.is_null() || os::own_code().holds(caller) || files::is_in(caller, Owner::CudaDriver) {
        return;
    }
    // SAFETY: the program made this very call.
    let path = unsafe { CStr::from_ptr(path) }.to_string_lossy();
    let opening = || {
        foreign::note_opening(caller, os::file_name(&path));
        let is_programs = || foreign::abilities().files.is_programs(caller);
        if pending::has_work() && is_programs() {
            coherence::note_foreign_code();
        }
        if binds_privately && is_programs() {
            foreign::note_private_bindings();
        }
        if pinning::is_pinning_process() || program::has_looked_for_devices() {
            let may_use_cuda = foreign::is_cuda_file(os::file_name(&path)) || is_programs();
            if may_use_cuda {
                pinning::end_all();
                let opened = program::opened_devices().into_iter();
                let working = opened.filter(|device| device.backend.loss().is_none());
                working.for_each(|device| device.memory.leave_room());
            }
        }
        Ok(())
    };
    os::keeping_errno(|| or_fail(opening));
}
