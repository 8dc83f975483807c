//! The constant memory that an image's kernels share for their tables.
//!
//! A slot is overwritten only when no launch holds it. A launch shares another's slot only once
//! that launch has finished, so the copy is complete, and only if the table has not changed since.
//! A deferred launch lets go of its slots when it is queued; the schedule orders their next use.

use crate::uses::Use;
use anyhow::Result;
use berth_backend::{Piece, Queue};
use berth_memory::{Block, Stamp};
use berth_sys::address::{DeviceAddress, DeviceRange};
use berth_sys::lock::{Mutex, rank};
use std::collections::BTreeMap;

/// A table keeps its address's remainder by this, and so its alignment.
const ALIGNMENT: usize = 64;

pub struct Arena {
    range: DeviceRange,
    /// By offset.
    slots: Mutex<BTreeMap<usize, Slot>, rank::Arena>,
}

struct Slot {
    bytes: usize,
    launches: usize,
    /// What it holds, once that may be shared.
    contents: Option<Stamp>,
}

/// One launch's hold on a slot.
pub struct Table<'a> {
    arena: &'a Arena,
    slot: usize,
    source: DeviceRange,
    stamp: Option<Stamp>,
    is_filled: bool,
}

impl Arena {
    /// An image with no tables has no arena.
    pub fn new(range: Option<DeviceRange>) -> Arena {
        Arena {
            range: range.unwrap_or(DeviceRange { start: DeviceAddress(0), bytes: 0 }),
            slots: Mutex::default(),
        }
    }

    /// The slot that already holds the block's present contents.
    pub fn find(&self, block: &Block) -> Option<Table<'_>> {
        let stamp = Some(block.stamp()?);
        let mut slots = self.slots.lock();
        let (&offset, slot) = slots.iter_mut().find(|(_, slot)| slot.contents == stamp)?;
        slot.launches += 1;
        Some(Table { arena: self, slot: offset, source: block.range, stamp, is_filled: true })
    }

    /// A slot for the block. When there is no room, all that no launch holds make way.
    pub fn reserve(&self, block: &Block) -> Option<Table<'_>> {
        let bytes = (block.range.start.0 % ALIGNMENT + block.range.bytes)
            .max(1)
            .next_multiple_of(ALIGNMENT);
        let mut slots = self.slots.lock();
        let offset = self.first_gap(&slots, bytes).or_else(|| {
            slots.retain(|_, slot| slot.launches > 0);
            self.first_gap(&slots, bytes)
        })?;
        slots.insert(offset, Slot { bytes, launches: 1, contents: None });
        Some(Table {
            arena: self,
            slot: offset,
            source: block.range,
            stamp: block.stamp(),
            is_filled: false,
        })
    }

    fn first_gap(&self, slots: &BTreeMap<usize, Slot>, bytes: usize) -> Option<usize> {
        let starts = [0].into_iter().chain(slots.iter().map(|(offset, slot)| offset + slot.bytes));
        let ends = slots.keys().copied().chain([self.range.bytes]);
        starts.zip(ends).find(|(start, end)| start + bytes <= *end).map(|(start, _)| start)
    }
}

impl Table<'_> {
    /// The offset in the arena that stands for an address in, or near, the table's block.
    pub fn offset_of(&self, address: DeviceAddress) -> usize {
        (self.slot + self.source.start.0 % ALIGNMENT).wrapping_add(address - self.source.start)
    }

    fn place(&self) -> DeviceRange {
        DeviceRange {
            start: self.arena.range.start + self.offset_of(self.source.start),
            ..self.source
        }
    }

    /// Of filling it, and of reading it.
    pub fn uses(&self) -> impl Iterator<Item = Use> {
        let source = (!self.is_filled).then(|| Use::device(self.source, false));
        source.into_iter().chain([Use::device(self.place(), !self.is_filled)])
    }

    pub fn fill(&mut self, queue: &mut dyn Queue) -> Result<()> {
        if !self.is_filled {
            let (from, to) = (self.source.start.0, self.place().start.0);
            queue.copy_many(&[Piece { from, to, bytes: self.source.bytes }])?;
            self.is_filled = true;
        }
        Ok(())
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        let mut slots = self.arena.slots.lock();
        let slot = slots.get_mut(&self.slot).expect("a held slot stays");
        slot.launches -= 1;
        slot.contents = self.stamp.filter(|_| self.is_filled);
        if slot.contents.is_none() {
            slots.remove(&self.slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arena(bytes: usize) -> Arena {
        Arena::new(Some(DeviceRange { start: DeviceAddress(1 << 20), bytes }))
    }

    fn block(start: usize, bytes: usize) -> Block {
        Block::borrowed(DeviceRange { start: DeviceAddress(start), bytes })
    }

    fn run_launch(mut table: Table) {
        table.is_filled = true;
    }

    #[test]
    fn a_table_is_shared_only_when_complete_and_unchanged() {
        let (arena, block) = (arena(1024), block(4096, 100));
        drop(arena.reserve(&block));
        assert!(arena.find(&block).is_none(), "never filled");
        let running = arena.reserve(&block).unwrap();
        assert!(arena.find(&block).is_none(), "still being filled");
        run_launch(running);
        assert!(arena.find(&block).is_some());
        block.mark_changed();
        assert!(arena.find(&block).is_none(), "changed");
        block.expose();
        run_launch(arena.reserve(&block).unwrap());
        assert!(arena.find(&block).is_none(), "may change unseen");
    }

    #[test]
    fn running_launches_never_lose_their_slots() {
        let (arena, mut random) = (arena(4096), fastrand::Rng::with_seed(7));
        let (mut running, mut refused) = (Vec::<Table>::new(), 0);
        let span = |table: &Table| DeviceRange {
            start: DeviceAddress(table.offset_of(table.source.start)),
            bytes: table.source.bytes,
        };
        for _ in 0..5000 {
            if random.bool() && !running.is_empty() {
                run_launch(running.swap_remove(random.usize(..running.len())));
            } else if let Some(table) =
                arena.reserve(&block(random.usize(..9999), random.usize(1..900)))
            {
                assert!(
                    span(&table).end().0 <= 4096
                        && span(&table).start.0 % 64 == table.source.start.0 % 64
                );
                assert!(running.iter().all(|other| !span(other).overlaps(span(&table))));
                running.push(table);
            } else {
                assert!(!running.is_empty());
                refused += 1;
            }
        }
        assert!(refused > 0);
    }
}
