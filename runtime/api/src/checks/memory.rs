//! The checks of the host's own accesses, and of the memory that it frees.

use super::control::if_provided;
use super::{Line, flush};
use berth_abi::Touch;
use berth_abi::checks::STRIDED_LOOPS;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::{checked, os};

/// A string is fetched by aligned pieces, which never reach into a page that it does not.
const STRING_PIECE: usize = 64;

pub(super) extern "C" fn access(line: Line, touch: Touch, start: HostAddress, bytes: usize) {
    line.touch(&[HostRange { start, bytes: bytes.min(usize::MAX - start.0) }], touch);
}

/// All the accesses of one instruction in a nest of loops. `repeats` leaves out the first iteration.
pub(super) extern "C" fn strided(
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
    let loops: [_; STRIDED_LOOPS] = [(step_0, repeats_0), (step_1, repeats_1), (step_2, repeats_2)];
    let loops = loops.map(|(step, repeats)| (step, repeats.saturating_add(1)));
    if !checked::filter::may_overlap(berth_sys::strided::host_hull(start, bytes, &loops)) {
        return line.count();
    }
    let (ranges, is_exact) =
        os::keeping_errno(|| berth_sys::strided::host_ranges(start, bytes, &loops));
    line.touch(&ranges, if is_exact { touch } else { touch.min(Touch::Write) });
}

pub(super) unsafe extern "C" fn string(line: Line, mut start: HostAddress) {
    if_provided(line, || {
        while start != HostAddress(0) && checked::are_on() {
            let piece = HostRange { start, bytes: STRING_PIECE - start.0 % STRING_PIECE };
            line.touch(&[piece], Touch::Read);
            // SAFETY: the program is about to read a string here.
            if unsafe { libc::strnlen(start.as_ptr(), piece.bytes) } < piece.bytes {
                break;
            }
            start = piece.end();
            // A number that is parsed need not be followed by an end of the string.
            if start.0.is_multiple_of(os::PAGE) && !os::keeping_errno(|| os::is_readable(start)) {
                return flush(line);
            }
        }
    });
}

/// Before `free` or `delete`, which is an overwrite of the whole block, or `realloc`, which is a write.
pub(super) extern "C" fn block(line: Line, touch: Touch, start: HostAddress) {
    if_provided(line, || {
        line.touch(&[HostRange { start, bytes: os::usable_bytes(start) }], touch);
    });
}

/// Before `operator new`.
pub(super) extern "C" fn new(line: Line) {
    if os::keeping_errno(os::has_new_handler) {
        flush(line);
    }
}

/// The arrays of variable length below this address are about to end.
pub(super) extern "C" fn stack(line: Line, boundary: HostAddress) {
    line.touch(
        &[HostRange::between(os::stack_position().min(boundary)..boundary)],
        Touch::Overwrite,
    );
}
