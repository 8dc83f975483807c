//! Managed memory for the plugin's `--berth-memory=managed`, for `berth/managed.h` and for libomp.
//!
//! With no device each of them gives ordinary memory.

use super::or_fail;
use crate::address::{HostAddress, HostRange};
use crate::{managed, os, pinning};
use anyhow::{Result, ensure};
use std::ffi::c_int;

/// Exchanges a block that the program has just allocated for a managed one.
fn exchange(block: HostRange, alignment: usize, keeps_contents: bool) -> Result<HostAddress> {
    if block.start == HostAddress(0) || managed::owns(block.start) {
        return Ok(block.start);
    }
    let Some(start) = managed::allocate(block.bytes, alignment)? else { return Ok(block.start) };
    ensure!(
        pinning::sees_the_heap(),
        "a managed heap needs Berth's free, but another allocator or a sanitizer is in front of it; link the executable itself with berth-cc, and without that"
    );
    if keeps_contents {
        block.copy_to(start);
    }
    // SAFETY: the block is from malloc, and the program has not seen it.
    unsafe { libc::free(block.start.as_ptr()) };
    Ok(start)
}

#[unsafe(no_mangle)]
extern "C" fn __berth_manage(start: HostAddress, bytes: usize, alignment: usize) -> HostAddress {
    or_fail(|| exchange(HostRange { start, bytes }, alignment, false))
}

#[unsafe(no_mangle)]
extern "C" fn __berth_manage_contents(
    start: HostAddress,
    bytes: usize,
    alignment: usize,
) -> HostAddress {
    or_fail(|| exchange(HostRange { start, bytes }, alignment, true))
}

/// A program's own `operator new` is left alone. Its calls of `malloc` are exchanged like any other.
#[unsafe(no_mangle)]
extern "C" fn __berth_manage_new(
    start: HostAddress,
    bytes: usize,
    alignment: usize,
) -> HostAddress {
    if os::has_standard_new() { __berth_manage(start, bytes, alignment) } else { start }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_managed_posix_memalign(
    result: &mut HostAddress,
    alignment: usize,
    bytes: usize,
) -> c_int {
    // SAFETY: the program made this very call.
    let status =
        unsafe { libc::posix_memalign(std::ptr::from_mut(result).cast(), alignment, bytes) };
    if status == 0 {
        *result = __berth_manage(*result, bytes, alignment);
    }
    status
}

/// `realloc` of a managed block.
pub fn reallocate(start: HostAddress, bytes: usize) -> HostAddress {
    let old = or_fail(|| managed::block(start));
    if (old.bytes / 2..=old.bytes).contains(&bytes) {
        return start;
    }
    let new = berth_managed_alloc(bytes, managed::ALIGNMENT);
    if new != HostAddress(0) {
        old.part(0, bytes).copy_to(new);
        or_fail(|| managed::free(start));
    }
    new
}

/// Returns null if there is no room.
#[unsafe(no_mangle)]
extern "C" fn berth_managed_alloc(bytes: usize, alignment: usize) -> HostAddress {
    match or_fail(|| Ok(managed::allocate(bytes, alignment))) {
        Ok(Some(start)) => start,
        // SAFETY: it takes no pointer.
        Ok(None) => HostAddress(unsafe { libc::memalign(alignment, bytes.max(1)) } as usize),
        Err(_) => HostAddress(0),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn berth_managed_free(start: HostAddress) {
    match managed::owns(start) {
        true => or_fail(|| managed::free(start)),
        // SAFETY: it is null, or ordinary memory from `berth_managed_alloc`.
        false => unsafe { libc::free(start.as_ptr()) },
    }
}

/// Defines a pair that libomp looks up by name, for one of its `llvm_omp_target_*_mem_alloc`.
macro_rules! libomp_allocator {
    ($($allocate:ident $free:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $allocate(bytes: usize, _device: c_int) -> HostAddress {
            berth_managed_alloc(bytes, managed::ALIGNMENT)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $free(start: HostAddress, _device: c_int) {
            // SAFETY: it is from the function above.
            unsafe { berth_managed_free(start) }
        }
    )*};
}

libomp_allocator!(llvm_omp_target_alloc_host llvm_omp_target_free_host, llvm_omp_target_alloc_shared llvm_omp_target_free_shared);
