//! A few intervals that cover all the host memory with work pending, so that a check of any other memory takes
//! no lock.
//!
//! One thread at a time changes them. They only grow until nothing is pending, so a reader may see them at any
//! moment: an interval that it has to see was added before the two threads last synchronised.

use crate::address::HostRange;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const INTERVALS: usize = 24;
/// Ranges that are this close share an interval.
const GAP_BYTES: usize = 64;

struct Filter {
    intervals: [[AtomicUsize; 2]; INTERVALS],
    count: AtomicUsize,
}

static FILTER: Filter = Filter::new();

#[inline]
pub fn may_overlap(range: HostRange) -> bool {
    FILTER.may_overlap(range)
}

pub fn add(range: HostRange) {
    FILTER.add(range);
}

pub(super) fn clear() {
    FILTER.count.store(0, Release);
}

impl Filter {
    const fn new() -> Filter {
        let intervals = [const { [const { AtomicUsize::new(0) }; 2] }; INTERVALS];
        Filter { intervals, count: AtomicUsize::new(0) }
    }

    #[inline]
    fn used(&self) -> &[[AtomicUsize; 2]] {
        &self.intervals[..self.count.load(Acquire)]
    }

    #[inline]
    fn may_overlap(&self, range: HostRange) -> bool {
        let (first, last) = (range.start.0, range.end().0);
        self.used()
            .iter()
            .any(|[start, end]| start.load(Relaxed) < last && first < end.load(Relaxed))
    }

    fn add(&self, range: HostRange) {
        let (first, last, used) = (range.start.0, range.end().0, self.used());
        let growth = |[start, end]: &&[AtomicUsize; 2]| {
            start.load(Relaxed).saturating_sub(first) + last.saturating_sub(end.load(Relaxed))
        };
        let is_near =
            |nearest: &_| used.len() == INTERVALS || growth(nearest) <= range.bytes + GAP_BYTES;
        if let Some([start, end]) = used.iter().min_by_key(growth).filter(is_near) {
            start.store(first.min(start.load(Relaxed)), Relaxed);
            end.store(last.max(end.load(Relaxed)), Relaxed);
        } else {
            let [start, end] = &self.intervals[used.len()];
            start.store(first, Relaxed);
            end.store(last, Relaxed);
            self.count.store(used.len() + 1, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::HostAddress;

    #[test]
    fn it_covers_all_that_was_added_and_no_more_while_it_has_room() {
        let (mut random, filter, mut added) =
            (fastrand::Rng::with_seed(3), Filter::new(), Vec::new());
        for _ in 0..200 {
            let start = HostAddress(random.usize(1..1 << 20) << 20);
            let range = HostRange { start, bytes: random.usize(1..1 << 16) };
            assert!(added.len() > INTERVALS || !filter.may_overlap(range));
            filter.add(range);
            added.push(range);
            let ends =
                added.iter().flat_map(|range| [range.part(0, 1), range.part(range.bytes - 1, 1)]);
            assert!(ends.into_iter().all(|byte| filter.may_overlap(byte)));
        }
    }
}
