//! What the host pass calls: pinned allocations, and the switches that were given when compiling.
//!
//! The allocations come from the program's own allocator, whichever that is. Where it is not behind
//! [`crate::allocator`], the registry never hears of them and they are ordinary memory.

use crate::or_fail;
use berth_abi::Optimisation;
use berth_memory::extents::heap;
use berth_memory::pinning::{self, stack};
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os::HUGE_PAGE;
use berth_sys::{providers, settings};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_malloc(
    bytes: usize,
    malloc: extern "C" fn(usize) -> HostAddress,
) -> HostAddress {
    let is_hook = || providers::is_heap_hook(HostAddress(malloc as usize));
    let mut start = HostAddress(0);
    // On the edge of a huge page, all of the block can be made of them.
    if bytes >= 2 * HUGE_PAGE && settings::is_on(Optimisation::Pin) && is_hook() {
        // SAFETY: it writes `start` if it succeeds.
        unsafe { libc::posix_memalign((&raw mut start).cast(), HUGE_PAGE, bytes) };
    }
    if start.0 == 0 {
        start = malloc(bytes);
    }
    // The block is the program's, although this library has asked for it.
    if heap::is_watched() && is_hook() {
        heap::add(HostRange { start, bytes });
    }
    pinning::expect(start);
    start
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_heap(start: HostAddress) {
    pinning::expect(start);
}

/// How many calls of Flang's library are under way that may allocate an array and fill it.
static FILLING: AtomicIsize = AtomicIsize::new(0);

/// With 1 before such a call, and -1 after it. Huge pages are only had before the first touch.
#[unsafe(no_mangle)]
extern "C" fn __berth_count_filling(change: isize) {
    FILLING.fetch_add(change, Relaxed);
}

pub fn wants_huge_pages() -> bool {
    FILLING.load(Relaxed) > 0 && settings::is_on(Optimisation::Pin)
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_global(start: HostAddress, bytes: usize) {
    pinning::add_expected(HostRange { start, bytes });
}

#[unsafe(no_mangle)]
extern "C" fn __berth_pin_stack(start: HostAddress, bytes: usize) {
    if bytes >= berth_abi::PIN_BYTES as usize {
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
