//! Stands in front of the program's allocator, to learn where large blocks begin and end.
//!
//! These run for every allocation of every library, so they take no lock, allocate nothing and use
//! no thread-local storage. They are never inlined: this library's own calls of `malloc` must reach
//! the allocator that the program uses, which need not be this one.

use crate::address::{HostAddress, HostRange};
use crate::pinning;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The next definition of a function after this library's, with the function's own type.
macro_rules! next {
    ($name:literal as fn($($kind:ty),*) $(-> $result:ty)?) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
        // SAFETY: the C library defines the function, with this type.
        unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($kind),*) $(-> $result)?>(find_next(&ADDRESS, $name)) }
    }};
}

/// `dlsym` allocates only when it fails, from glibc 2.34 on.
fn find_next(cache: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        // SAFETY: dlsym only reads the name.
        cache.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    cache.load(Relaxed)
}

fn noted(memory: *mut c_void, bytes: usize) -> *mut c_void {
    pinning::allocated(HostRange { start: HostAddress(memory as usize), bytes });
    memory
}

/// Defines an allocation function that returns `$bytes` of new memory.
macro_rules! allocating {
    ($($name:ident $symbol:literal ($($parameter:ident),*) => $bytes:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $name($($parameter: usize),*) -> *mut c_void {
            let next = next!($symbol as fn($(allocating!(@word $parameter)),*) -> *mut c_void);
            // SAFETY: it takes no pointer.
            noted(unsafe { next($($parameter),*) }, $bytes)
        }
    )*};
    (@word $parameter:ident) => { usize };
}

allocating! {
    malloc c"malloc" (bytes) => bytes;
    calloc c"calloc" (count, bytes) => count.wrapping_mul(bytes);
    aligned_alloc c"aligned_alloc" (alignment, bytes) => bytes;
    memalign c"memalign" (alignment, bytes) => bytes;
    valloc c"valloc" (bytes) => bytes;
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn posix_memalign(
    result: *mut *mut c_void,
    alignment: usize,
    bytes: usize,
) -> c_int {
    let next = next!(c"posix_memalign" as fn(*mut *mut c_void, usize, usize) -> c_int);
    // SAFETY: the program made this very call, which sets `result` when it succeeds.
    unsafe {
        let status = next(result, alignment, bytes);
        if status == 0 {
            noted(*result, bytes);
        }
        status
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn realloc(memory: *mut c_void, bytes: usize) -> *mut c_void {
    pinning::forget(HostAddress(memory as usize));
    let next = next!(c"realloc" as fn(*mut c_void, usize) -> *mut c_void);
    // SAFETY: the program made this very call.
    noted(unsafe { next(memory, bytes) }, bytes)
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn free(memory: *mut c_void) {
    pinning::forget(HostAddress(memory as usize));
    let next = next!(c"free" as fn(*mut c_void));
    // SAFETY: the program made this very call.
    unsafe { next(memory) }
}
