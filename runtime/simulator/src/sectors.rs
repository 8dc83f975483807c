//! Counts the 32-byte sectors of global memory that a warp's instructions touch.
//!
//! Each thread leaves a trace, and this replays a warp's traces in step. Where threads have diverged, those that are
//! furthest back go first, so they meet again as early as a GPU's do.

use crate::lanes::{LANES, lanes_in};
use berth_abi::simulator::Site;
use std::collections::VecDeque;

const SECTOR_BYTES: usize = 32;
/// A thread with so long a trace waits for the rest of its warp.
const LONGEST_TRACE: usize = 256;

pub struct Trace {
    steps: VecDeque<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    /// The least is the furthest back.
    place: u64,
    start: usize,
    /// 0 where the thread only waits for others.
    bytes: usize,
    width: usize,
}

impl Trace {
    pub const fn new() -> Trace {
        Trace { steps: VecDeque::new() }
    }

    /// `depth` is how much of its stack the thread uses.
    #[inline]
    pub fn add(&mut self, site: &Site, depth: usize, start: usize, bytes: usize) {
        let place = u64::from(!(depth as u32)) << 32 | u64::from(site.order);
        self.steps.push_back(Step { place, start, bytes, width: site.width });
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.steps.len() >= LONGEST_TRACE
    }
}

/// Returns the sectors of all that it can replay. It stops at the end of a trace whose thread is `running`, by lane.
/// One that polls does not count, since it may be waiting for a thread whose trace is full.
pub fn replay(traces: &mut [Trace], running: u32) -> usize {
    let (mut sectors, mut together) = (0, [Step { place: 0, start: 0, bytes: 0, width: 1 }; LANES]);
    loop {
        let (mut first, mut lanes) = (u64::MAX, 0_u32);
        for (lane, trace) in traces.iter().enumerate() {
            match trace.steps.front() {
                Some(step) if step.place == first => lanes |= 1 << lane,
                Some(step) if step.place < first => (first, lanes) = (step.place, 1 << lane),
                None if running >> lane & 1 != 0 => return sectors,
                _ => {}
            }
        }
        if lanes == 0 {
            return sectors;
        }
        let mut count = 0;
        for step in lanes_in(lanes).filter_map(|lane| traces[lane].steps.pop_front()) {
            together[count] = step;
            count += usize::from(step.bytes > 0);
        }
        sectors += sectors_of(&together[..count]);
    }
}

/// One instruction makes these accesses, or as many instructions as the longest needs.
#[inline]
fn sectors_of(steps: &[Step]) -> usize {
    let (mut all, mut offset, mut seen) = (0, 0, [0; LANES]);
    loop {
        let (mut count, mut highest) = (0, 0);
        for step in steps.iter().filter(|step| offset < step.bytes) {
            let sector = (step.start + offset) / SECTOR_BYTES;
            if sector > highest || (sector < highest && !seen[..count].contains(&sector)) {
                (seen[count], highest) = (sector, highest.max(sector));
                count += 1;
            }
        }
        all += count;
        offset += steps.first().map_or(0, |step| step.width);
        if steps.iter().all(|step| offset >= step.bytes) {
            return all;
        }
    }
}
