//! The state of a host thread that its arithmetic reads or leaves behind, and that a device does not
//! share: the floating-point modes, the flags of exceptions, and `errno`.

use berth_sys::foreign;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Parts of MXCSR, which libomp copies to a team's threads.
const MASKS: u32 = 0x1f80;
const ROUNDING: u32 = 0x6000;
const FLUSHING: u32 = 0x8040;

static HAS_INLINE_TEST: AtomicBool = AtomicBool::new(false);
static PRINTS_ERRNO: AtomicBool = AtomicBool::new(false);

/// This thread's floating-point modes.
pub fn modes() -> u32 {
    let mut state = 0_u32;
    // SAFETY: it writes the four bytes.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags))
    };
    state & (MASKS | ROUNDING | FLUSHING)
}

/// Why a loop that starts now has to run on the host.
pub fn obstacle(ignores_subnormals: bool) -> Option<&'static str> {
    let modes = modes();
    Some(match () {
        () if modes & ROUNDING != 0 => "the program has changed the rounding mode",
        () if modes & MASKS != MASKS => "the program traps floating-point exceptions",
        () if modes & FLUSHING != 0 && !ignores_subnormals => {
            "the program flushes subnormal numbers to zero"
        }
        () if HAS_INLINE_TEST.load(Relaxed) || foreign::abilities().tests_exceptions => {
            "the program may test the flags of floating-point exceptions"
        }
        () => return None,
    })
}

/// A file may test the flags with no import that shows it.
pub fn note_exception_test() {
    HAS_INLINE_TEST.store(true, Relaxed);
}

/// A file has a format with `%m`.
pub fn note_printed_errno() {
    PRINTS_ERRNO.store(true, Relaxed);
}

pub fn may_read_errno() -> bool {
    PRINTS_ERRNO.load(Relaxed) || foreign::abilities().reads_errno
}

#[inline]
pub fn errno() -> c_int {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

#[inline]
pub fn set_errno(errno: c_int) {
    // SAFETY: errno is this thread's.
    unsafe { *libc::__errno_location() = errno };
}
