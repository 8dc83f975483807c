//! Stands in front of the program's allocator, to learn where large blocks begin and end, and to take
//! back managed ones.
//!
//! These run for every allocation of every library, so for ordinary memory they take no lock,
//! allocate nothing and use no thread-local storage.
//! They are never inlined: this library's own calls of `malloc` must reach
//! the allocator that the program uses, which need not be this one.

use super::or_fail;
use crate::address::{HostAddress, HostRange};
use crate::{managed, pinning};
use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

type Pointer = *mut c_void;

/// The definitions that come after this library's.
struct Next {
    malloc: extern "C" fn(usize) -> Pointer,
    calloc: extern "C" fn(usize, usize) -> Pointer,
    aligned_alloc: extern "C" fn(usize, usize) -> Pointer,
    memalign: extern "C" fn(usize, usize) -> Pointer,
    valloc: extern "C" fn(usize) -> Pointer,
    posix_memalign: unsafe extern "C" fn(*mut Pointer, usize, usize) -> c_int,
    realloc: unsafe extern "C" fn(Pointer, usize) -> Pointer,
    free: unsafe extern "C" fn(Pointer),
    malloc_usable_size: unsafe extern "C" fn(Pointer) -> usize,
}

/// All are found at the process's first allocation, because `dlsym` frees the message of an earlier
/// failure. From glibc 2.34 on it allocates nothing when it succeeds.
static NEXT: LazyLock<Next> = LazyLock::new(|| Next {
    malloc: next(c"malloc"),
    calloc: next(c"calloc"),
    aligned_alloc: next(c"aligned_alloc"),
    memalign: next(c"memalign"),
    valloc: next(c"valloc"),
    posix_memalign: next(c"posix_memalign"),
    realloc: next(c"realloc"),
    free: next(c"free"),
    malloc_usable_size: next(c"malloc_usable_size"),
});

pub(super) fn next<Function>(name: &CStr) -> Function {
    // SAFETY: the C library defines each function, with the type that its caller gives it.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
}

fn noted(memory: Pointer, bytes: usize) -> Pointer {
    pinning::allocated(HostRange { start: HostAddress(memory as usize), bytes });
    memory
}

/// Defines an allocation function that returns `$bytes` of new memory.
macro_rules! allocating {
    ($($name:ident($($parameter:ident),*) => $bytes:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $name($($parameter: usize),*) -> Pointer {
            noted((NEXT.$name)($($parameter),*), $bytes)
        }
    )*};
}

allocating! {
    malloc(bytes) => bytes;
    calloc(count, bytes) => count.wrapping_mul(bytes);
    aligned_alloc(alignment, bytes) => bytes;
    memalign(alignment, bytes) => bytes;
    valloc(bytes) => bytes;
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn posix_memalign(result: *mut Pointer, alignment: usize, bytes: usize) -> c_int {
    // SAFETY: the program made this very call, which sets `result` when it succeeds.
    unsafe {
        let status = (NEXT.posix_memalign)(result, alignment, bytes);
        if status == 0 {
            noted(*result, bytes);
        }
        status
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn realloc(memory: Pointer, bytes: usize) -> Pointer {
    if let Some(start) = as_managed(memory) {
        return super::managed::reallocate(start, bytes).as_ptr();
    }
    pinning::forget(HostAddress(memory as usize));
    // SAFETY: the program made this very call.
    noted(unsafe { (NEXT.realloc)(memory, bytes) }, bytes)
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn free(memory: Pointer) {
    if let Some(start) = as_managed(memory) {
        return or_fail(|| managed::free(start));
    }
    pinning::forget(HostAddress(memory as usize));
    // SAFETY: the program made this very call.
    unsafe { (NEXT.free)(memory) }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn malloc_usable_size(memory: Pointer) -> usize {
    match as_managed(memory) {
        Some(start) => or_fail(|| managed::block(start)).bytes,
        // SAFETY: the program made this very call.
        None => unsafe { (NEXT.malloc_usable_size)(memory) },
    }
}

fn as_managed(memory: Pointer) -> Option<HostAddress> {
    Some(HostAddress(memory as usize)).filter(|&start| managed::owns(start))
}
