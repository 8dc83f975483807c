//! The ranges in which a thread has lately found the host's bytes current, so that its next reads there take no lock.
//!
//! All threads forget theirs whenever a device comes to hold the only copy of any byte. A reader that has to see
//! that has synchronised with the launching thread since.

use crate::address::{HostAddress, HostRange};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const RANGES: usize = 8;

struct Recent {
    epoch: Cell<u64>,
    ranges: [Cell<HostRange>; RANGES],
    /// How many have been added in that epoch.
    added: Cell<usize>,
}

static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static RECENT: Recent = const {
        let ranges = [const { Cell::new(HostRange { start: HostAddress(0), bytes: 0 }) }; RANGES];
        Recent { epoch: Cell::new(0), ranges, added: Cell::new(0) }
    };
}

#[inline]
pub fn holds(range: HostRange) -> bool {
    RECENT.with(|recent| {
        let known = &recent.ranges[..recent.added.get().min(RANGES)];
        recent.epoch.get() == EPOCH.load(Relaxed)
            && known.iter().any(|current| current.get().contains(range))
    })
}

/// The caller holds the lock under which [`forget_all`] is called.
pub fn add(range: HostRange) {
    RECENT.with(|recent| {
        let epoch = EPOCH.load(Relaxed);
        let added = if recent.epoch.replace(epoch) == epoch { recent.added.get() } else { 0 };
        recent.ranges[added % RANGES].set(range);
        recent.added.set(added + 1);
    });
}

pub fn forget_all() {
    EPOCH.fetch_add(1, Relaxed);
}
