//! Finds the memory that only this process reaches, and at one address. Work on any other is never put off,
//! since another process, a second view or a file could show it at any time.

use berth_memory::pinning;
use berth_sys::address::{HostAddress, HostRange};
use berth_sys::foreign::Abilities;
use berth_sys::os;
use rangemap::RangeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A program that flushes often spends at most this share of its time on reading its mappings, beyond a
/// first budget.
const MOST_SHARE: u32 = 20;
const FIRST_BUDGET: Duration = Duration::from_millis(50);

static HAS_OVERLAYS: AtomicBool = AtomicBool::new(false);

pub struct PrivateMemory {
    /// The program maps memory only in calls that flush, so this holds until nothing is pending.
    regions: RangeSet<HostAddress>,
    /// What was asked about meanwhile, and is not private.
    others: RangeSet<HostAddress>,
    since: Instant,
    spent: Duration,
}

/// The program has mapped a file or shared memory over addresses that it had already.
pub fn note_overlay() {
    HAS_OVERLAYS.store(true, Relaxed);
}

/// Otherwise the heap and the files' variables are private.
pub fn may_have_overlays(abilities: &Abilities) -> bool {
    abilities.remaps || HAS_OVERLAYS.load(Relaxed)
}

impl PrivateMemory {
    pub fn new() -> PrivateMemory {
        let [regions, others] = Default::default();
        PrivateMemory { regions, others, since: Instant::now(), spent: Duration::ZERO }
    }

    pub fn forget(&mut self) {
        self.regions.clear();
        self.others.clear();
    }

    pub fn contains(&mut self, range: HostRange, abilities: &Abilities) -> bool {
        let is_allocated = || {
            os::break_start()
                .is_some_and(|start| start <= range.start && range.end() <= os::break_end())
                || abilities.files.at(range.start).is_some_and(|file| file.range.contains(range))
                || pinning::is_private(range)
        };
        os::frames().is_some_and(|frames| frames.contains(range))
            || (!may_have_overlays(abilities) && is_allocated())
            || self.is_listed(range, abilities)
    }

    fn is_listed(&mut self, range: HostRange, abilities: &Abilities) -> bool {
        let is_in = |regions: &RangeSet<_>| regions.gaps(&range.span()).next().is_none();
        // The heap grows with no flush, so a range that is not listed may be new.
        let is_known = is_in(&self.regions) || is_in(&self.others);
        if !is_known && self.spent < FIRST_BUDGET + self.since.elapsed() / MOST_SHARE {
            let start = Instant::now();
            let is_variables = |start| abilities.files.at(start).is_some();
            self.regions = os::private_regions(is_variables);
            self.spent += start.elapsed();
            if !is_in(&self.regions) {
                self.others.insert(range.span());
            }
        }
        is_in(&self.regions)
    }
}
