//! What the host pass calls around MPI's calls. What [`mpi`] cannot vouch for settles.

use super::host::{__berth_check_flush, Line, at};
use super::or_fail;
use crate::address::{HostAddress, HostRange};
use crate::coherence::{self, Use, requests};
use crate::{mpi, os};
use berth_summary::Touch;
use std::cell::Cell;
use std::mem::ManuallyDrop;

thread_local! {
    /// The requests that the thread's current call may complete. It has no destructor, since an exit
    /// handler may make such a call.
    static AWAITED: Cell<ManuallyDrop<Vec<usize>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

#[unsafe(no_mangle)]
extern "C" fn __berth_check_message(
    line: Line,
    touch: Touch,
    start: HostAddress,
    count: i64,
    datatype: usize,
) {
    let Some(ranges) = mpi::library().map(|mpi| mpi.bytes_of(start, count, datatype)) else {
        return;
    };
    at(line, |deferred, cause| {
        deferred.announce(&ranges, touch, cause)?;
        // MPI may be given a device address, which a queued kernel uses.
        let uses: Vec<_> = ranges.iter().map(|&one| Use::host(one, touch != Touch::Read)).collect();
        deferred.schedule.wait_for(&uses)
    });
}

#[unsafe(no_mangle)]
extern "C" fn __berth_check_operation(line: Line, operation: usize) {
    if !mpi::library().is_some_and(|mpi| mpi.is_own_operation(operation)) {
        __berth_check_flush(line);
    }
}

/// After a non-blocking call.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_posted(
    touch: Touch,
    start: HostAddress,
    count: i64,
    datatype: usize,
    request: HostAddress,
) {
    let Some(mpi) = mpi::library() else { return };
    let count = if touch == Touch::Read { 0 } else { count };
    let post = || {
        for handle in mpi.active_requests(request, 1) {
            coherence::post(handle, &mpi.bytes_of(start, count, datatype));
        }
        Ok(())
    };
    os::keeping_errno(|| or_fail(post));
}

/// Before a call that may complete requests.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_requests(line: Line, list: HostAddress, count: i64) {
    let Some((mpi, count)) = mpi::library().zip(usize::try_from(count).ok()) else { return };
    let handles = HostRange { start: list, bytes: count * mpi.handle_bytes };
    at(line, |deferred, cause| deferred.announce(&[handles], Touch::Write, cause));
    let active = mpi.active_requests(list, count);
    let receiving = requests::receiving(&active);
    AWAITED.set(ManuallyDrop::new(active));
    match receiving {
        Some(ranges) => at(line, |deferred, cause| deferred.announce(&ranges, Touch::Write, cause)),
        None => __berth_check_flush(line),
    }
}

/// After that call, which has taken the complete requests off the list.
#[unsafe(no_mangle)]
extern "C" fn __berth_check_completed(list: HostAddress, count: i64) {
    let mut ended = ManuallyDrop::into_inner(AWAITED.take());
    if let Some(mpi) = (!ended.is_empty()).then(mpi::library).flatten() {
        let active = mpi.active_requests(list, count as usize);
        ended.retain(|handle| !active.contains(handle));
        requests::end(&ended);
    }
}
