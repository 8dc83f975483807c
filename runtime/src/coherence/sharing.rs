//! Finds whether other processes can see memory that work is put off on. A message may tell them to use it.

use super::{Cause, Deferred};
use crate::address::HostRange;
use crate::os;
use anyhow::Result;
use std::time::Instant;

/// A program that settles often spends at most this share of its time on reading its mappings.
const MOST_SHARE: u32 = 20;

#[derive(Default)]
pub struct SharedMemory {
    /// The program maps memory only in calls that settle, so this holds until nothing is pending.
    regions: Option<Vec<HostRange>>,
    next_reading: Option<Instant>,
}

impl SharedMemory {
    pub fn forget(&mut self) {
        self.regions = None;
    }

    fn regions(&mut self) -> Option<&[HostRange]> {
        let start = Instant::now();
        if self.regions.is_none() && self.next_reading.is_none_or(|next| next <= start) {
            self.regions = os::shared_regions();
            self.next_reading = Some(start + MOST_SHARE * start.elapsed());
        }
        self.regions.as_deref()
    }
}

impl Deferred {
    pub fn settle_if_shared(&mut self, cause: Cause) -> Result<()> {
        let is_apart = |&region: &HostRange| self.ledger.first_in(region).is_none();
        let is_private = self.ledger.is_empty()
            || self.shared.regions().is_some_and(|all| all.iter().all(is_apart));
        if is_private { Ok(()) } else { self.settle(cause) }
    }
}
