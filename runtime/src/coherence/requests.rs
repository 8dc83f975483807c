//! The MPI requests that host code has started since it last settled, with the bytes that each receives.
//!
//! Those bytes belong to the host until the request's wait. Code that the compiler has not seen may reuse a
//! handle, but only after settling, which forgets them all.

use crate::address::{HostAddress, HostRange};
use parking_lot::Mutex;
use rangemap::RangeSet;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// While a request is known, host code announces its accesses. Before the first construct nothing else
/// would end that.
const MOST_ANNOUNCEMENTS: usize = 2000;

/// A handle stays after its wait, since MPI may give one to several requests that are complete at once.
static RECEIVING: Mutex<BTreeMap<usize, RangeSet<HostAddress>>> = Mutex::new(BTreeMap::new());
/// 0 when no request is known.
static ANNOUNCEMENTS_LEFT: AtomicUsize = AtomicUsize::new(0);

pub(super) fn add(handle: usize, receives: &[HostRange]) {
    RECEIVING.lock().entry(handle).or_default().extend(receives.iter().map(|one| one.span()));
    ANNOUNCEMENTS_LEFT.store(MOST_ANNOUNCEMENTS, Relaxed);
}

/// What the requests receive, unless one of them is unknown.
pub fn receiving(handles: &[usize]) -> Option<Vec<HostRange>> {
    let (all, mut ranges) = (RECEIVING.lock(), Vec::new());
    for handle in handles {
        ranges.extend(all.get(handle)?.iter().cloned().map(HostRange::between));
    }
    Some(ranges)
}

pub fn end(handles: &[usize]) {
    let mut all = RECEIVING.lock();
    for handle in handles {
        all.entry(*handle).and_modify(RangeSet::clear);
    }
}

/// The parts of a range that a request may be writing.
pub(super) fn receiving_in(range: HostRange) -> Vec<HostRange> {
    if !are_known() {
        return Vec::new();
    }
    let all = RECEIVING.lock();
    let spans = all.values().flat_map(|spans| spans.overlapping(range.span()));
    spans.filter_map(|span| HostRange::between(span.clone()).intersection(range)).collect()
}

pub(super) fn are_known() -> bool {
    ANNOUNCEMENTS_LEFT.load(Relaxed) > 0
}

/// For a call from the host pass's code before the first deferred construct.
pub(super) fn count_announcement() {
    match ANNOUNCEMENTS_LEFT.load(Relaxed) {
        0 | 1 => forget(),
        left => ANNOUNCEMENTS_LEFT.store(left - 1, Relaxed),
    }
}

pub(super) fn forget() {
    if ANNOUNCEMENTS_LEFT.swap(0, Relaxed) > 0 {
        RECEIVING.lock().clear();
    }
}
