//! Managed memory for the plugin's `--berth-memory=managed`, for `berth/managed.h` and for libomp.
//!
//! With no device each of them gives ordinary memory.

use crate::or_fail;
use anyhow::{Result, ensure};
use berth_abi::checks::Provider;
use berth_core::program;
use berth_memory::managed;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{foreign, providers};
use std::ffi::c_int;

/// Exchanges a block that the program has just allocated for a managed one.
fn exchange(
    is_hooked: bool,
    block: HostRange,
    alignment: usize,
    keeps_contents: bool,
) -> Result<HostAddress> {
    if block.start == HostAddress(0) || managed::owns(block.start) {
        return Ok(block.start);
    }
    let Some(start) = program::allocate_managed(block.bytes, alignment)? else {
        return Ok(block.start);
    };
    ensure!(
        is_hooked,
        "a managed heap needs Berth's free, but another allocator or a sanitizer is in front of it; link the executable itself with berth-cc, and without that"
    );
    if keeps_contents {
        block.copy_to(start);
    }
    // SAFETY: the block is from malloc, and the program has not seen it.
    unsafe { libc::free(block.start.as_ptr()) };
    Ok(start)
}

/// Defines what follows an allocation by `function`, with whether the block's contents count.
macro_rules! exchanging {
    ($($name:ident: $keeps_contents:literal),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(function: HostAddress, start: HostAddress, bytes: usize, alignment: usize) -> HostAddress {
            let block = HostRange { start, bytes };
            or_fail(|| exchange(providers::is_heap_hook(function), block, alignment, $keeps_contents))
        }
    )*};
}

exchanging!(__berth_exchange: false, __berth_exchange_contents: true);

/// A program's own `operator new` is left alone. Its calls of `malloc` are exchanged like any other.
#[unsafe(no_mangle)]
extern "C" fn __berth_exchange_new(
    function: HostAddress,
    start: HostAddress,
    bytes: usize,
    alignment: usize,
) -> HostAddress {
    let block = HostRange { start, bytes };
    or_fail(|| match providers::provides(Provider::Operators, function) {
        true => exchange(foreign::hooks().fronts_heap, block, alignment, false),
        false => Ok(start),
    })
}

/// After `posix_memalign`.
#[unsafe(no_mangle)]
extern "C" fn __berth_exchange_stored(
    function: HostAddress,
    status: c_int,
    result: &mut HostAddress,
    alignment: usize,
    bytes: usize,
) {
    if status == 0 {
        *result = __berth_exchange(function, *result, bytes, alignment);
    }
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
    match or_fail(|| Ok(program::allocate_managed(bytes, alignment))) {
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
