//! What `runtime/wrappers/pages.c` calls before a system call that may change which pages lie behind an
//! address. A pin there ends first, since the driver would go on copying the old pages. It also
//! tells what `mmap` has made.

use crate::or_fail;
use berth_core::coherence;
use berth_memory::extents::{Extent, Kind, heap, mappings};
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
    match number {
        libc::SYS_madvise if !HARMLESS_ADVICE.contains(&(c as c_int)) => replace(a, b),
        // Without MAP_FIXED, the program may have unmapped what was at the address.
        libc::SYS_mmap if a != 0 => {
            if !has(d, libc::MAP_ANONYMOUS) || has(d, libc::MAP_SHARED) {
                coherence::note_overlay();
            }
            replace(a, b);
        }
        libc::SYS_munmap | libc::SYS_mprotect | libc::SYS_pkey_mprotect => forget(a, b),
        libc::SYS_mremap => {
            forget(a, b);
            replace(a, b);
            if has(d, libc::MREMAP_FIXED) {
                coherence::note_overlay();
                forget(e, c);
                replace(e, c);
            }
        }
        libc::SYS_shmat if b != 0 => {
            coherence::note_overlay();
            forget(b, usize::MAX);
            replace(b, usize::MAX);
        }
        _ => {}
    }
}

/// Other processes may change shared memory at any time, so only private memory gets an extent. POSIX leaves it
/// open whether that shows later changes of a file.
#[unsafe(no_mangle)]
extern "C" fn __berth_mapped(
    start: usize,
    &[wanted, bytes, access, kind, file, offset]: &[usize; 6],
) {
    if !heap::is_watched() || start == libc::MAP_FAILED as usize {
        return;
    }
    // One array may go on from a mapping into the next, if the program has placed that.
    if wanted != 0 {
        return forget(start.saturating_sub(os::PAGE), bytes + 2 * os::PAGE);
    }
    forget(start, bytes);
    let is_anonymous = has(kind, libc::MAP_ANONYMOUS);
    os::keeping_errno(|| {
        // A page past the file's end cannot be read.
        let in_file = || os::file_bytes(file as c_int).unwrap_or(0).saturating_sub(offset);
        let bytes = if is_anonymous { bytes } else { bytes.min(in_file()) };
        // Memory that is not reserved may be far more than there is.
        let is_plain = kind as c_int & (libc::MAP_SHARED | libc::MAP_NORESERVE) == 0;
        if has(access, libc::PROT_READ) && is_plain && bytes > 0 {
            mappings::add(Extent {
                range: HostRange { start: HostAddress(start), bytes },
                kind: if has(access, libc::PROT_WRITE) { Kind::Global } else { Kind::Constant },
            });
        }
    });
}

fn has(flags: usize, wanted: c_int) -> bool {
    flags as c_int & wanted == wanted
}

fn pages(start: usize, bytes: usize) -> HostRange {
    let bytes = bytes.checked_next_multiple_of(os::PAGE).unwrap_or(usize::MAX);
    HostRange { start: HostAddress(start), bytes: bytes.min(usize::MAX - start) }
}

fn forget(start: usize, bytes: usize) {
    os::keeping_errno(|| mappings::remove(pages(start, bytes)));
}

fn replace(start: usize, bytes: usize) {
    os::keeping_errno(|| {
        or_fail(|| {
            pinning::give_up(pages(start, bytes));
            Ok(())
        })
    });
}
