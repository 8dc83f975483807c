//! Stands in front of the calls that change which pages lie behind an address, through the linker's `--wrap`.
//! A pin there ends first, since the driver would go on copying the old pages.
//!
//! The runtime exports none of their own names: Open MPI would patch those in place of the C library's.

use super::or_fail;
use crate::address::{HostAddress, HostRange};
use crate::{coherence, os, pinning};
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const HARMLESS_ADVICE: [c_int; 10] = [
    libc::MADV_NORMAL,
    libc::MADV_RANDOM,
    libc::MADV_SEQUENTIAL,
    libc::MADV_WILLNEED,
    libc::MADV_HUGEPAGE,
    libc::MADV_NOHUGEPAGE,
    libc::MADV_DONTDUMP,
    libc::MADV_DODUMP,
    libc::MADV_POPULATE_READ,
    libc::MADV_POPULATE_WRITE,
];

/// Defines a wrapper, with the system call that its arguments are for. None takes more than seven words.
macro_rules! wrappers {
    ($($wrapper:ident = $name:literal, $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $wrapper(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize) -> usize {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            let call: Option<i64> = $call;
            match call {
                Some(number) => before(number, [a, b, c, d, e]),
                None => before(a as i64, [b, c, d, e, f]),
            }
            real(&REAL, $name)(a, b, c, d, e, f, g)
        }
    )*};
}

wrappers! {
    __wrap_madvise = c"madvise", Some(libc::SYS_madvise);
    __wrap_mmap = c"mmap", Some(libc::SYS_mmap);
    __wrap_mmap64 = c"mmap64", Some(libc::SYS_mmap);
    __wrap_mremap = c"mremap", Some(libc::SYS_mremap);
    __wrap_shmat = c"shmat", Some(libc::SYS_shmat);
    __wrap_syscall = c"syscall", None;
}

type Real = extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;

/// By name, since in a program that holds the runtime a plain call would come back to the wrapper.
fn real(known: &AtomicUsize, name: &CStr) -> Real {
    if known.load(Relaxed) == 0 {
        known.store(os::symbol(name).unwrap_or_default().0, Relaxed);
    }
    // SAFETY: the C library defines it, and takes its arguments as words.
    unsafe { std::mem::transmute::<usize, Real>(known.load(Relaxed)) }
}

fn before(number: i64, [a, b, c, d, e]: [usize; 5]) {
    let has = |flags: usize, wanted: c_int| flags as c_int & wanted == wanted;
    match number {
        libc::SYS_madvise if !HARMLESS_ADVICE.contains(&(c as c_int)) => replace(a, b),
        libc::SYS_mmap if has(d, libc::MAP_FIXED) => {
            if !has(d, libc::MAP_ANONYMOUS) || has(d, libc::MAP_SHARED) {
                coherence::note_overlay();
            }
            replace(a, b);
        }
        libc::SYS_mremap => {
            replace(a, b);
            if has(d, libc::MREMAP_FIXED) {
                coherence::note_overlay();
                replace(e, c);
            }
        }
        libc::SYS_shmat if has(c, libc::SHM_REMAP) => {
            coherence::note_overlay();
            replace(b, usize::MAX);
        }
        _ => {}
    }
}

fn replace(start: usize, bytes: usize) {
    let bytes = bytes.checked_next_multiple_of(os::PAGE).unwrap_or(usize::MAX);
    let pages = HostRange { start: HostAddress(start), bytes: bytes.min(usize::MAX - start) };
    os::keeping_errno(|| or_fail(|| Ok(pinning::give_up(pages))));
}
