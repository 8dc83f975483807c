//! Checks one launch's accesses to global and constant memory, and counts their sectors.

use crate::memory::{self, Kind};
use berth_abi::simulator::{Site, Traits};
use std::collections::BTreeMap;
use std::ops::Range;

const SECTOR_BYTES: usize = 32;
const READ_ONLY: u8 = 1;
const WRITTEN: u8 = 2;
/// So many blocks are found with no search.
const RECENT: usize = 8;

#[derive(Default)]
pub struct Accesses {
    pub sectors: usize,
    /// The latest first.
    recent: Vec<Block>,
    /// The others that the launch has used, by their starts.
    earlier: BTreeMap<usize, Block>,
}

struct Block {
    range: Range<usize>,
    kind: Kind,
    /// For each byte, what the launch has done to it.
    uses: Vec<u8>,
}

impl Accesses {
    /// Tells whether it is in global memory. The error says what is wrong with it.
    pub fn check(&mut self, traits: Traits, access: Range<usize>) -> Result<bool, String> {
        let block = self.block_at(access.start).filter(|block| access.end <= block.range.end);
        let block = block.ok_or_else(|| memory::describe(access.clone()))?;
        let (own, other) = match (traits.contains(Traits::WRITES), block.kind) {
            (true, Kind::Constant | Kind::ReadOnly) => return Err("in constant memory".into()),
            (true, _) => (WRITTEN, READ_ONLY),
            (false, Kind::Constant) => return Ok(false),
            (false, _) if traits.contains(Traits::READ_ONLY) => (READ_ONLY, WRITTEN),
            (false, _) => return Ok(true),
        };
        let uses = &mut block.uses[access.start - block.range.start..][..access.len()];
        let found = uses.iter_mut().fold(0, |found, byte| found | std::mem::replace(byte, own));
        match (found & other, own) {
            (0, _) => Ok(!traits.contains(Traits::TEXTURE)),
            (_, WRITTEN) => Err("where the kernel has read by the read-only path".into()),
            _ => Err("by the read-only path, where the kernel has written".into()),
        }
    }

    /// One instruction of a warp makes these accesses, or as many instructions as the longest needs.
    pub fn count(&mut self, site: &Site, accesses: &[Range<usize>]) {
        let longest = accesses.iter().map(Range::len).max().unwrap_or(0);
        let mut sectors = [0; 32];
        for offset in (0..longest).step_by(site.width) {
            let mut count = 0;
            for access in accesses.iter().filter(|access| offset < access.len()) {
                let sector = (access.start + offset) / SECTOR_BYTES;
                if !sectors[..count].iter().rev().any(|&seen| seen == sector) {
                    sectors[count] = sector;
                    count += 1;
                }
            }
            self.sectors += count;
        }
    }

    /// The block of the heap that starts here is freed.
    pub fn forget(&mut self, start: usize) {
        self.recent.retain(|block| block.range.start != start);
        self.earlier.remove(&start);
    }

    #[inline]
    fn block_at(&mut self, address: usize) -> Option<&mut Block> {
        let index = self.recent.iter().position(|block| block.range.contains(&address));
        let index = index.or_else(|| self.recall(address).map(|()| 0))?;
        Some(&mut self.recent[index])
    }

    fn recall(&mut self, address: usize) -> Option<()> {
        let (range, kind) = memory::usable_at(address)?;
        let known = self.earlier.remove(&range.start).filter(|block| block.range == range);
        self.recent
            .insert(0, known.unwrap_or_else(|| Block { uses: vec![0; range.len()], range, kind }));
        let oldest = self.recent.drain(RECENT.min(self.recent.len())..);
        self.earlier.extend(oldest.map(|block| (block.range.start, block)));
        Some(())
    }
}
