//! Checks one launch's accesses to global and constant memory.

use crate::memory::{self, Kind};
use berth_abi::simulator::Traits;
use std::collections::BTreeMap;
use std::ops::Range;

const PIECE_BYTES: usize = 2048;
const READ_ONLY: u8 = 1;
const WRITTEN: u8 = 2;
/// So many blocks are found with no search.
const RECENT: usize = 8;

#[derive(Default)]
pub struct Accesses {
    /// The latest first.
    recent: Vec<Block>,
    /// The others that the launch has used, by their starts.
    earlier: BTreeMap<usize, Block>,
}

struct Block {
    range: Range<usize>,
    kind: Kind,
    /// For each byte, what the launch has done to it. A piece is made at its first use.
    uses: Vec<Option<Box<[u8; PIECE_BYTES]>>>,
}

/// Returns what had been done to any of the bytes.
#[inline(always)]
fn mark(uses: &mut [u8], with: u8) -> u8 {
    let found = uses.iter().fold(0, |found, byte| found | byte);
    uses.fill(with);
    found
}

impl Accesses {
    /// Tells whether it is in global memory. The error says what is wrong with it.
    #[inline]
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
        let (mut offset, end, mut found) =
            (access.start - block.range.start, access.end - block.range.start, 0);
        while offset < end {
            let piece = block.uses[offset / PIECE_BYTES].get_or_insert_with(|| Box::new([0; _]));
            let uses = &mut piece[offset % PIECE_BYTES..];
            let bytes = uses.len().min(end - offset);
            // A length that is known here makes it one instruction.
            found |= match bytes {
                4 => mark(&mut uses[..4], own),
                8 => mark(&mut uses[..8], own),
                _ => mark(&mut uses[..bytes], own),
            };
            offset += bytes;
        }
        match (found & other, own) {
            (0, _) => Ok(!traits.contains(Traits::TEXTURE)),
            (_, WRITTEN) => Err("where the kernel has read by the read-only path".into()),
            _ => Err("by the read-only path, where the kernel has written".into()),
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

    #[cold]
    fn recall(&mut self, address: usize) -> Option<()> {
        let (range, kind) = memory::usable_at(address)?;
        let known = self.earlier.remove(&range.start).filter(|block| block.range == range);
        self.recent.insert(
            0,
            known.unwrap_or_else(|| Block {
                uses: vec![None; range.len().div_ceil(PIECE_BYTES)],
                range,
                kind,
            }),
        );
        let oldest = self.recent.drain(RECENT.min(self.recent.len())..);
        self.earlier.extend(oldest.map(|block| (block.range.start, block)));
        Some(())
    }
}
