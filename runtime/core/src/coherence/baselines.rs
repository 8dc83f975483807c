//! Copies back only what kernels have changed, where they may write parts of a range and a message or
//! another thread may write the rest meanwhile.
//!
//! A *baseline* is a block with the range as the device had it when the host's value last was the same.
//! Only the bytes that differ from it go to the host.

use super::Deferred;
use super::directory::{Holder, Link, Part};
use crate::uses::Use;
use anyhow::Result;
use berth_abi::Touch;
use berth_backend::{Direction, Piece};
use berth_memory::{Block, Packing, Pieces};
use berth_sys::address::HostRange;
use std::sync::Arc;

/// The most that is compared at a time.
const STEP_BYTES: usize = 16 << 20;

impl Deferred {
    /// Before a kernel that may write these ranges of a mirror, which has their current value. `None` if
    /// their downloads are all owed already.
    pub fn take_baseline(
        &mut self,
        mirror: &Arc<Block>,
        ranges: &[HostRange],
    ) -> Result<Option<Arc<Block>>> {
        let same = |&range| self.directory.within(range, |link| link.holder == Holder::Both);
        let pieces: Pieces = ranges.iter().flat_map(same).map(|(part, _)| part).collect();
        if pieces.is_empty() {
            return Ok(None);
        }
        let packing = Packing::of(pieces.clone());
        let baseline = self.with_room(|deferred| deferred.device.memory.block(packing.bytes, 0))?;
        baseline.set_packing(packing);
        let copy = |&part: &HostRange| Piece {
            from: mirror.copy_of(part).start.0,
            to: baseline.copy_of(part).start.0,
            bytes: part.bytes,
        };
        let copies: Vec<_> = pieces.iter().map(copy).collect();
        let uses = [Use::device(mirror.range, false), Use::device(baseline.range, true)];
        let stream = self.schedule.stream_for(&uses);
        self.schedule.run(stream, &uses, [mirror, &baseline], |stream| {
            stream.busy_queue()?.copy_many(&copies)
        })?;
        Ok(Some(baseline))
    }

    /// Once the kernel's writes are noted.
    pub fn keep_baseline(&mut self, baseline: &Arc<Block>) {
        let pieces = baseline.packing().into_iter().flat_map(|packing| packing.pieces.iter());
        pieces.for_each(|&piece| self.directory.set_baseline(piece, baseline));
    }

    /// A construct knows of no baselines.
    pub(super) fn end_baselines(&mut self, range: HostRange) -> Result<()> {
        let parts: Vec<_> = self.directory.baselines_in(range).map(|(part, _)| part).collect();
        if parts.is_empty() {
            Ok(())
        } else {
            self.touch(&parts, Touch::Write, super::Cause::Construct)
        }
    }

    /// Makes the downloads of those parts that have a baseline.
    pub(super) fn download_changes(&mut self, parts: &[Part]) -> Result<()> {
        for (range, link) in parts {
            for (part, baseline) in self.directory.baselines_in(*range).collect::<Vec<_>>() {
                let (old, new) = (baseline.copy_of(part), link.block.copy_of(part));
                let uses =
                    [Use::device(old, false), Use::device(new, false), Use::host(part, true)];
                self.schedule.wait_for(&uses)?;
                for offset in (0..part.bytes).step_by(STEP_BYTES) {
                    let bytes = STEP_BYTES.min(part.bytes - offset);
                    let stream = self.schedule.stream(0);
                    let old = stream.read(old.part(offset, bytes))?;
                    part.part(offset, bytes)
                        .write_changes(&old, &stream.read(new.part(offset, bytes))?);
                }
                link.row.moved(Direction::ToHost, 2 * part.bytes);
                self.directory.set(part, Link { holder: Holder::Both, ..link.clone() });
            }
        }
        Ok(())
    }
}
