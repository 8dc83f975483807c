//! The state of a host thread that its arithmetic reads or leaves behind, and that a device does not
//! share: the floating-point modes, the flags of exceptions, and `errno`.

use crate::imports;
use parking_lot::Mutex;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Parts of MXCSR, which libomp copies to a team's threads.
const MASKS: u32 = 0x1f80;
const ROUNDING: u32 = 0x6000;
const FLUSHING: u32 = 0x8040;

const EXCEPTION_TESTS: [&str; 2] = ["fetestexcept", "fetestexceptflag"];
const ERRNO_READERS: [&str; 6] = ["__errno_location", "perror", "err", "verr", "warn", "vwarn"];
/// These look at neither, but for what their own code has just left there.
const SYSTEM_LIBRARIES: [&str; 16] = [
    "ld-linux",
    "libc.",
    "libc++",
    "libcu",
    "libdl.",
    "libgcc_s",
    "libgfortran",
    "libiomp",
    "libm.",
    "libnv",
    "libomp",
    "libpthread",
    "libquadmath",
    "librt.",
    "libstdc++",
    "libunwind",
];

static HAS_INLINE_TEST: AtomicBool = AtomicBool::new(false);

/// What some loaded file may look at.
#[derive(Clone, Copy)]
struct Readers {
    exceptions: bool,
    errno: bool,
}

/// Why a region that starts now has to run as its original.
pub fn obstacle(ignores_subnormals: bool) -> Option<&'static str> {
    let mut modes = 0_u32;
    // SAFETY: it writes the four bytes.
    unsafe {
        std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut modes, options(nostack, preserves_flags))
    };
    Some(match () {
        () if modes & ROUNDING != 0 => "the program has changed the rounding mode",
        () if modes & MASKS != MASKS => "the program traps floating-point exceptions",
        () if modes & FLUSHING != 0 && !ignores_subnormals => {
            "the program flushes subnormal numbers to zero"
        }
        () if HAS_INLINE_TEST.load(Relaxed) || readers().exceptions => {
            "the program may test the flags of floating-point exceptions"
        }
        () => return None,
    })
}

/// A file may test the flags with no import that shows it.
pub fn note_exception_test() {
    HAS_INLINE_TEST.store(true, Relaxed);
}

pub fn may_read_errno() -> bool {
    readers().errno
}

pub fn errno() -> c_int {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

pub fn set_errno(errno: c_int) {
    // SAFETY: errno is this thread's.
    unsafe { *libc::__errno_location() = errno };
}

fn readers() -> Readers {
    static KNOWN: Mutex<Option<(u64, Readers)>> = Mutex::new(None);
    let (loads, mut known) = (files_ever_loaded(), KNOWN.lock());
    let imports_any = |names: &[&str]| {
        imports::any_file(&SYSTEM_LIBRARIES, |file| {
            file.imports.iter().any(|name| names.contains(&name.as_str()))
        })
    };
    known.take_if(|(then, _)| *then != loads);
    let find = || Readers {
        exceptions: imports_any(&EXCEPTION_TESTS),
        errno: imports_any(&ERRNO_READERS),
    };
    known.get_or_insert_with(|| (loads, find())).1
}

fn files_ever_loaded() -> u64 {
    unsafe extern "C" fn first(
        file: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a file, and `count` is the variable below.
        unsafe { *count.cast() = (*file).dlpi_adds };
        1
    }
    let mut count = 0_u64;
    // SAFETY: the variable outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}
