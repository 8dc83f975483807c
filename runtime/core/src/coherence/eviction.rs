//! Gives up kept copies when they pass their limit or the device is full, the least recently used first.

use super::directory::{Holder, Part};
use super::{Cause, Deferred};
use anyhow::Result;
use berth_memory::OutOfMemory;
use std::sync::Arc;

/// Each eviction looks at every link, so it gives up at least one in so many of the kept blocks.
const LEAST_SHARE: usize = 8;

impl Deferred {
    /// If an allocation fails, gives up kept blocks until it succeeds.
    pub fn with_room<T>(&mut self, allocate: impl Fn(&mut Deferred) -> Result<T>) -> Result<T> {
        loop {
            match allocate(self) {
                Err(error) if !error.is::<OutOfMemory>() || self.keeps_links => return Err(error),
                Err(_) if self.evict()? => {}
                Err(_) => return self.flush_device(Cause::Room).and_then(|()| allocate(self)),
                done => return done,
            }
        }
    }

    /// To be called once the construct's plans are dropped.
    pub fn keep_within_limit(&mut self) -> Result<()> {
        let is_over = |deferred: &Deferred| deferred.device.memory.room_to_keep().is_none();
        // Unfinished work holds blocks that nothing is linked to.
        if is_over(self) {
            self.schedule.wait()?;
        }
        while is_over(self) && self.evict()? {}
        Ok(())
    }

    /// Tells whether there was a block to give up.
    fn evict(&mut self) -> Result<bool> {
        let mut kept = self.directory.everywhere(|link| link.block.is_kept());
        kept.sort_by_key(|(_, link)| (link.block.last_use(), Arc::as_ptr(&link.block)));
        let blocks: Vec<_> =
            kept.chunk_by(|(_, link), (_, next)| link.is_to(&next.block)).collect();
        let oldest: Vec<Part> = blocks[..blocks.len().div_ceil(LEAST_SHARE)].concat();
        let owed = oldest.iter().filter(|(_, link)| link.holder == Holder::Device);
        self.download(owed.cloned().collect(), Cause::Room)?;
        oldest.iter().for_each(|&(range, _)| self.directory.remove(range));
        self.schedule.wait()?;
        Ok(!oldest.is_empty())
    }
}
