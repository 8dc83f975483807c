//! For `BERTH_CHECK`: compares the bytes that the directory says both sides hold, whose copies are skipped.

use super::directory::Holder;
use super::{Deferred, requests};
use crate::check;
use anyhow::Result;
use berth_memory::Block;
use berth_sys::address::{HostAddress, HostRange};
use rangemap::RangeSet;

impl Deferred {
    /// Waits for all work.
    pub fn verify(&mut self, range: HostRange) -> Result<()> {
        self.schedule.wait()?;
        let arriving: RangeSet<_> =
            requests::receiving_in(range).iter().map(|one| one.span()).collect();
        for (part, link) in self.directory.within(range, |link| link.holder == Holder::Both) {
            for host in arriving.gaps(&part.span()).map(HostRange::between) {
                check::compare(host, &link.block, link.row, self.schedule.stream(0))?;
            }
        }
        Ok(())
    }

    /// Verifies what the block is a copy of, and returns the part of that which is linked.
    pub fn verify_block(&mut self, block: &Block) -> Result<RangeSet<HostAddress>> {
        let pieces = block.packing().into_iter().flat_map(|packing| packing.pieces.iter().copied());
        let originals: Vec<_> = block.original_of(block.range).into_iter().chain(pieces).collect();
        originals.iter().try_for_each(|&range| self.verify(range))?;
        let linked = originals.iter().flat_map(|&range| self.directory.within(range, |_| true));
        Ok(linked.map(|(part, _)| part.span()).collect())
    }
}
