//! The MPI requests that host code has started since it last flushed, with the bytes that each receives.
//!
//! Those bytes belong to the host until the request's wait. Code that the compiler has not seen may reuse a
//! handle, but only after a flush, which forgets them all. Their bytes may then arrive at any time.

use berth_sys::address::{HostAddress, HostRange};
use berth_sys::lock::{Mutex, rank};
use rangemap::RangeSet;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A handle stays after its wait, since MPI may give one to several requests that are complete at once.
static RECEIVING: Mutex<BTreeMap<usize, RangeSet<HostAddress>>, rank::Receiving> =
    Mutex::new(BTreeMap::new());
/// What forgotten requests receive, until a later request for the same bytes completes.
static UNCLAIMED: LazyLock<Mutex<RangeSet<HostAddress>, rank::Unclaimed>> =
    LazyLock::new(Mutex::default);
/// The host's checks stay on meanwhile.
static ARE_KNOWN: AtomicBool = AtomicBool::new(false);

pub(super) fn add(handle: usize, receives: &[HostRange]) {
    RECEIVING.lock().entry(handle).or_default().extend(receives.iter().map(|one| one.span()));
    ARE_KNOWN.store(true, Relaxed);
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
        let spans = all.get_mut(handle).map(std::mem::take).unwrap_or_default();
        spans.into_iter().for_each(|span| UNCLAIMED.lock().remove(span));
    }
}

/// The parts of a range that a request may be writing.
pub(super) fn receiving_in(range: HostRange) -> Vec<HostRange> {
    let (all, unclaimed) = (RECEIVING.lock(), UNCLAIMED.lock());
    let spans = all.values().chain([&*unclaimed]).flat_map(|spans| spans.overlapping(range.span()));
    spans.filter_map(|span| HostRange::between(span.clone()).intersection(range)).collect()
}

pub(super) fn are_known() -> bool {
    ARE_KNOWN.load(Relaxed)
}

pub(super) fn forget() {
    if ARE_KNOWN.swap(false, Relaxed) {
        let all = std::mem::take(&mut *RECEIVING.lock());
        UNCLAIMED.lock().extend(all.into_values().flatten());
    }
}
