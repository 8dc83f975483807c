//! What the host pass calls around MPI's calls. What [`mpi`] cannot vouch for flushes.

use super::control::if_provided;
use super::{Line, flush};
use berth_abi::Touch;
use berth_abi::checks::IN_FORTRAN;
use berth_core::coherence::{self, Cause, requests};
use berth_core::uses::Use;
use berth_sys::address::HostAddress;
use berth_sys::mpi::{self, Requests};
use std::cell::Cell;
use std::mem::ManuallyDrop;

thread_local! {
    /// The requests that the thread's current call may complete. It has no destructor, since an exit
    /// handler may make such a call.
    static AWAITED: Cell<ManuallyDrop<Vec<usize>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

pub(super) extern "C" fn message(
    line: Line,
    touch: Touch,
    start: HostAddress,
    count: i64,
    datatype: usize,
) {
    let check = |cause: Cause| {
        let ranges =
            mpi::library().map(|mpi| mpi.bytes_of(start, count, datatype)).unwrap_or_default();
        coherence::touch(&ranges, touch, cause)?;
        // MPI may be given a device address, which a queued kernel uses.
        let uses: Vec<_> =
            ranges.iter().map(|&range| Use::host(range, touch != Touch::Read)).collect();
        coherence::for_host(|deferred| deferred.on_each(|device| device.schedule.wait_for(&uses)))
    };
    if_provided(line, || line.run(check));
}

pub(super) extern "C" fn operation(line: Line, operation: usize) {
    if_provided(line, || {
        if !mpi::library().is_some_and(|mpi| mpi.is_own_operation(operation)) {
            flush(line);
        }
    });
}

/// After a non-blocking call. A file with constructs calls it also while nothing is pending.
#[unsafe(no_mangle)]
pub(super) extern "C" fn __berth_posted(
    line: Line,
    touch: Touch,
    start: HostAddress,
    count: i64,
    datatype: usize,
    request: HostAddress,
) {
    let Some(mpi) = mpi::library() else { return };
    let count = if touch == Touch::Read { 0 } else { count };
    line.run(|_| {
        for handle in mpi
            .active_requests(Requests { start: request, count: 1 | datatype & IN_FORTRAN as usize })
        {
            coherence::post(handle, &mpi.bytes_of(start, count, datatype));
        }
        Ok(())
    });
}

/// Before a call that may complete requests.
pub(super) extern "C" fn requests(line: Line, start: HostAddress, count: usize) {
    let (Some(mpi), list) = (mpi::library(), Requests { start, count }) else { return };
    if_provided(line, || {
        line.touch(&[mpi.slots_of(list)], Touch::Write);
        let active = mpi.active_requests(list);
        let receiving = requests::receiving(&active);
        AWAITED.set(ManuallyDrop::new(active));
        receiving.map_or_else(|| flush(line), |ranges| line.touch(&ranges, Touch::Write));
    });
}

/// After that call, which has taken the complete requests off the list.
pub(super) extern "C" fn completed(_: Line, start: HostAddress, count: usize) {
    let mut ended = ManuallyDrop::into_inner(AWAITED.take());
    if let Some(mpi) = (!ended.is_empty()).then(mpi::library).flatten() {
        let active = mpi.active_requests(Requests { start, count });
        ended.retain(|handle| !active.contains(handle));
        requests::end(&ended);
    }
}
