//! What `runtime/wrappers/pages.c` calls before a system call that may change which pages lie behind an
//! address. A pin there ends first, since the driver would go on copying the old pages.

use crate::or_fail;
use berth_core::coherence;
use berth_memory::pinning;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::os;
use std::ffi::c_int;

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

#[unsafe(no_mangle)]
extern "C" fn __berth_remapping(number: i64, &[a, b, c, d, e]: &[usize; 5]) {
    let has = |flags: usize, wanted: c_int| flags as c_int & wanted == wanted;
    match number {
        libc::SYS_madvise if !HARMLESS_ADVICE.contains(&(c as c_int)) => replace(a, b),
        // Without MAP_FIXED, the program may have unmapped what was at the address.
        libc::SYS_mmap if a != 0 => {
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
        libc::SYS_shmat if b != 0 => {
            coherence::note_overlay();
            replace(b, usize::MAX);
        }
        _ => {}
    }
}

fn replace(start: usize, bytes: usize) {
    let bytes = bytes.checked_next_multiple_of(os::PAGE).unwrap_or(usize::MAX);
    let pages = HostRange { start: HostAddress(start), bytes: bytes.min(usize::MAX - start) };
    os::keeping_errno(|| {
        or_fail(|| {
            pinning::give_up(pages);
            Ok(())
        })
    });
}
