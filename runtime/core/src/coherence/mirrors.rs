//! A *mirror* is a block that stands for pieces of the host's memory in lifted loops. No construct
//! maps it: what a kernel reads is current in it, and what a kernel writes is the host's value from
//! then on. It lives as long as bytes are linked to it.

use super::directory::{Holder, Link};
use super::{Deferred, HAS_MIRRORS, sharing};
use crate::uses::Use;
use anyhow::Result;
use berth_abi::Touch;
use berth_backend::{Direction, Piece};
use berth_memory::transfer::Transfer;
use berth_memory::{Block, Packing, Pieces};
use berth_report::Row;
use berth_sys::address::HostRange;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug)]
pub struct SharedMemory;

impl fmt::Display for SharedMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("its memory is shared with a file or another process")
    }
}

impl std::error::Error for SharedMemory {}

impl Deferred {
    /// A mirror that has room for the pieces. One that holds some of them already is best, unless
    /// most of it is other rows.
    pub fn mirror_for(&mut self, pieces: &Pieces) -> Result<Arc<Block>> {
        HAS_MIRRORS.store(true, Relaxed);
        let fits = |packing: &Packing| {
            pieces.iter().all(|&one| packing.pieces.contain(one))
                && (pieces.len() == 1 || 2 * pieces.len() >= packing.pieces.len())
        };
        let holder =
            pieces.iter().find_map(|&piece| self.directory.first_in(piece)).map(|link| &link.block);
        if let Some(block) = holder.filter(|block| block.packing().is_some_and(fits)) {
            return Ok(block.clone());
        }
        let is_private = |&piece: &HostRange| self.private.contains(piece, &self.abilities);
        if sharing::may_have_overlays(&self.abilities) && !pieces.iter().all(is_private) {
            return Err(SharedMemory.into());
        }
        let packing = Packing::of(pieces.clone());
        self.schedule.reclaim(packing.bytes)?;
        let block = self.with_room(|deferred| deferred.device.memory.block(packing.bytes, 0))?;
        block.set_packing(packing);
        block.set_kept(true);
        Ok(block)
    }

    /// Makes a mirror's copy of these ranges current: from another block where one has it, or else
    /// from the host.
    pub fn fill(&mut self, mirror: &Arc<Block>, ranges: &[HostRange], row: Row) -> Result<()> {
        self.touch_others(ranges, Touch::Read)?;
        self.pay_uploads_from(ranges)?;
        let (mut owed, mut sources, mut moves) = (Vec::new(), Vec::<Arc<Block>>::new(), Vec::new());
        for &range in ranges {
            for (part, old) in self.directory.apart_from(range, mirror) {
                let link = Link {
                    block: mirror.clone(),
                    holder: old.as_ref().map_or(Holder::Both, |old| old.holder),
                    row,
                };
                match old {
                    Some(Link { block, .. }) => {
                        moves.push(Piece {
                            from: block.copy_of(part).start.0,
                            to: mirror.copy_of(part).start.0,
                            bytes: part.bytes,
                        });
                        sources.extend(
                            (!sources.last().is_some_and(|last| Arc::ptr_eq(last, &block)))
                                .then_some(block),
                        );
                    }
                    None => owed.push(Transfer {
                        direction: Direction::ToDevice,
                        host: part,
                        device: mirror.copy_of(part).start,
                        block: mirror.clone(),
                        row,
                    }),
                }
                self.directory.set(part, link);
            }
        }
        if !moves.is_empty() {
            let uses: Vec<_> = sources
                .iter()
                .map(|block| Use::device(block.range, false))
                .chain([Use::device(mirror.range, true)])
                .collect();
            mirror.mark_changed();
            let stream = self.schedule.stream_for(&uses);
            self.schedule.run(stream, &uses, sources.iter().chain([mirror]), |stream| {
                stream.busy_queue()?.copy_many(&moves)
            })?;
        }
        self.send(owed, None)
    }

    /// A kernel that is queued writes these ranges in a mirror, and leaves none of their bytes
    /// undefined.
    pub fn note_written(
        &mut self,
        mirror: &Arc<Block>,
        ranges: &[HostRange],
        row: Row,
    ) -> Result<()> {
        self.touch_others(ranges, Touch::Overwrite)?;
        self.pay_uploads_from(ranges)?;
        for &range in ranges {
            let held = self
                .directory
                .within(range, |link| link.is_to(mirror) && link.holder == Holder::Device);
            if held.iter().map(|(part, _)| part.bytes).sum::<usize>() < range.bytes {
                self.directory
                    .set(range, Link { block: mirror.clone(), holder: Holder::Device, row });
            }
        }
        Ok(())
    }

    /// A mapping that waits for the host's bytes gets them before they change.
    fn pay_uploads_from(&mut self, ranges: &[HostRange]) -> Result<()> {
        let owed = (ranges.iter().filter(|_| self.directory.may_owe_uploads()))
            .flat_map(|&range| self.directory.within(range, |link| link.holder == Holder::Host));
        self.upload(owed.collect(), None)
    }
}
