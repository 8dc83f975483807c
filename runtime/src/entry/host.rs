//! What the host pass calls between deferred constructs. `line` is `file:line`, for the report.
//!
//! These sit between any two statements of the program, so they keep `errno`.

use super::or_fail;
use super::threads::has_threads;
use crate::address::{HostAddress, HostRange};
use crate::coherence::{self, Cause, Deferred};
use crate::{os, providers, sweep};
use anyhow::Result;
use berth_summary::{Provider, Touch};
use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;

/// A string is fetched by aligned pieces, which never reach into a page that it does not.
const STRING_PIECE: usize = 64;

#[unsafe(export_name = "__berth_is_pending")]
pub static PENDING: AtomicU32 = AtomicU32::new(0);

/// A C string of the host pass's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Line(*const c_char);

impl Line {
    fn cause(&self) -> Cause<'static> {
        // SAFETY: the line is a constant C string.
        Cause::Line(unsafe { CStr::from_ptr(self.0) })
    }
}

pub(super) fn at(line: Line, call: impl FnOnce(&mut Deferred, Cause) -> Result<()>) {
    os::keeping_errno(|| or_fail(|| coherence::for_host(|deferred| call(deferred, line.cause()))));
}

/// For a debugger, and for a program that reads its data in ways that it hides from the compiler.
#[unsafe(no_mangle)]
extern "C" fn berth_settle() {
    __berth_check_flush(Line(c"berth_settle".as_ptr()));
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn __berth_check_flush(line: Line) {
    os::keeping_errno(|| or_fail(|| coherence::settle(line.cause())));
}

#[unsafe(no_mangle)]
extern "C" fn __berth_check_wait(line: Line) {
    at(line, |deferred, _| deferred.schedule.wait());
}

#[unsafe(no_mangle)]
extern "C" fn __berth_check_access(line: Line, touch: Touch, start: HostAddress, bytes: usize) {
    let range = HostRange { start, bytes: bytes.min(usize::MAX - start.0) };
    at(line, |deferred, cause| deferred.announce(&[range], touch, cause));
}

/// All the accesses of one instruction in a nest of loops. `repeats` leaves out the first round.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_sweep(
    line: Line,
    touch: Touch,
    start: usize,
    bytes: usize,
    step_0: i64,
    repeats_0: u64,
    step_1: i64,
    repeats_1: u64,
    step_2: i64,
    repeats_2: u64,
) {
    let loops: [_; berth_summary::SWEEP_LOOPS] =
        [(step_0, repeats_0), (step_1, repeats_1), (step_2, repeats_2)];
    let loops = loops.map(|(step, repeats)| (step, repeats.saturating_add(1)));
    at(line, |deferred, cause| {
        let (ranges, is_exact) = sweep::host_ranges(start, bytes, &loops);
        deferred.announce(&ranges, if is_exact { touch } else { touch.min(Touch::Write) }, cause)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_check_string(line: Line, mut start: HostAddress) {
    at(line, |deferred, cause| {
        // A number that is parsed need not be followed by an end of the string.
        let goes_on =
            |start: HostAddress| !start.0.is_multiple_of(os::PAGE) || os::is_readable(start);
        while start != HostAddress(0) && !deferred.is_settled() {
            let piece = HostRange { start, bytes: STRING_PIECE - start.0 % STRING_PIECE };
            deferred.announce(&[piece], Touch::Read, cause)?;
            // SAFETY: the program is about to read a string here.
            if unsafe { libc::strnlen(start.as_ptr(), piece.bytes) } < piece.bytes {
                break;
            }
            start = piece.end();
            if !goes_on(start) {
                return deferred.settle(cause);
            }
        }
        Ok(())
    });
}

/// Before `free` or `delete`, which is an overwrite of the whole block, or `realloc`, which is a write.
#[unsafe(no_mangle)]
unsafe extern "C" fn __berth_check_block(line: Line, touch: Touch, start: HostAddress) {
    at(line, |deferred, cause| {
        // SAFETY: the program is about to hand this block back, and the check of the provider has found
        // the allocator to be the C library's.
        let bytes = unsafe { libc::malloc_usable_size(start.as_ptr()) };
        deferred.announce(&[HostRange { start, bytes }], touch, cause)
    });
}

/// Before `operator new`.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_new(line: Line) {
    if os::has_new_handler() {
        __berth_check_flush(line);
    }
}

/// Before the other checks of a library's call, which hold only if this is true. Another thread may learn
/// of a result through a message.
#[unsafe(no_mangle)]
pub(super) extern "C" fn __berth_check_provider(
    line: Line,
    provider: Provider,
    function: HostAddress,
) -> bool {
    let is_known =
        providers::provides(provider, function) && !(provider == Provider::Mpi && has_threads());
    if !is_known {
        __berth_check_flush(line);
    }
    is_known
}

/// The arrays of variable length below this address are about to end.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_stack(line: Line, boundary: HostAddress) {
    let ended = HostRange::between(os::stack_position().min(boundary)..boundary);
    at(line, |deferred, cause| deferred.touch(&[ended], Touch::Overwrite, cause));
}
