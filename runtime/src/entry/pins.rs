//! What the host pass calls: pinned allocations, and the switches that were given when compiling.
//!
//! The allocations come from the program's own allocator, whichever that is. Where it is not behind
//! [`super::allocator`], the registry never hears of them and they are ordinary memory.

use super::or_fail;
use crate::address::{HostAddress, HostRange};
use crate::extents::heap;
use crate::os::HUGE_PAGE;
use crate::pinning::{self, stack};
use crate::settings;
use berth_summary::Optimisation;
use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    fn valloc(bytes: usize) -> *mut c_void;
}

/// The block is the program's, although this library has asked for it.
fn expected(memory: *mut c_void, bytes: usize) -> *mut c_void {
    let start = HostAddress(memory as usize);
    __berth_pin_heap(start);
    if heap::is_watched() && pinning::sees_the_heap() {
        heap::add(HostRange { start, bytes });
    }
    memory
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pinned_malloc(bytes: usize) -> *mut c_void {
    let mut memory = std::ptr::null_mut();
    // On the edge of a huge page, all of the block can be made of them.
    let aligns =
        bytes >= 2 * HUGE_PAGE && pinning::sees_the_heap() && settings::is_on(Optimisation::Pin);
    // SAFETY: posix_memalign writes `memory`; malloc takes no pointer.
    let memory = unsafe {
        if aligns && libc::posix_memalign(&mut memory, HUGE_PAGE, bytes) == 0 {
            memory
        } else {
            libc::malloc(bytes)
        }
    };
    expected(memory, bytes)
}

/// Defines a pinned form of an allocation function that returns its memory.
macro_rules! pinned {
    ($($name:ident = $original:path, ($($parameter:ident: $kind:ty),*) => $bytes:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $kind),*) -> *mut c_void {
            // SAFETY: the program made this very call.
            expected(unsafe { $original($($parameter),*) }, $bytes)
        }
    )*};
}

pinned! {
    __berth_pinned_calloc = libc::calloc, (count: usize, bytes: usize) => count.wrapping_mul(bytes);
    __berth_pinned_realloc = libc::realloc, (memory: *mut c_void, bytes: usize) => bytes;
    __berth_pinned_aligned_alloc = libc::aligned_alloc, (alignment: usize, bytes: usize) => bytes;
    __berth_pinned_memalign = libc::memalign, (alignment: usize, bytes: usize) => bytes;
    __berth_pinned_valloc = valloc, (bytes: usize) => bytes;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_pinned_posix_memalign(
    result: *mut *mut c_void,
    alignment: usize,
    bytes: usize,
) -> c_int {
    // SAFETY: the program made this very call, which sets `result` when it succeeds.
    unsafe {
        let status = libc::posix_memalign(result, alignment, bytes);
        if status == 0 {
            expected(*result, bytes);
        }
        status
    }
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_heap(start: HostAddress) {
    pinning::expect(start);
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_global(start: HostAddress, bytes: usize) {
    pinning::add_expected(HostRange { start, bytes });
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_stack(start: HostAddress, bytes: usize) {
    if bytes >= berth_summary::PIN_BYTES as usize {
        stack::add(HostRange { start, bytes });
    }
}

/// Ends the pin on a local or global array.
#[unsafe(no_mangle)]
extern "C" fn __berth_unpin(start: HostAddress) {
    stack::end_where(|array| array.start == start);
    pinning::forget(start);
}

#[unsafe(no_mangle)]
extern "C" fn __berth_unpin_stack_below(boundary: HostAddress) {
    stack::end_below(boundary);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_disable(list: *const c_char) {
    // SAFETY: the plugin passes a C string.
    or_fail(|| settings::disable(&unsafe { CStr::from_ptr(list) }.to_string_lossy()));
}
