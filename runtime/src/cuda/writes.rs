//! Whether a kernel has written a mapped block since its last update.
//!
//! Where a launch cannot prove it, the kernel's watcher sets a flag, which the update waits for. With no
//! watcher the block's bytes are compared, which misses a kernel that only stores what is there already.

use super::parameters::Parameters;
use crate::address::DeviceRange;
use crate::backend::cuda_program::Geometry;
use crate::copy::Lane;
use crate::memory::{Block, Memory};
use anyhow::Result;
use berth_summary::Condition;
use berth_summary::cuda::{Pointer, Signature};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

const FLAG_BYTES: usize = 4;
const PIECE_BYTES: usize = 16 << 20;
/// Fills a block that holds nothing yet, so that no result of a kernel looks like what was there.
const FILLER: u8 = 0xa5;

/// A proof is tried for the first thread, for one in the middle and for the last.
const WITNESSES: [fn(usize) -> usize; 3] = [|_| 0, |size| size / 2, |size| size.saturating_sub(1)];

#[derive(Default)]
pub struct Writes {
    pub is_sure: bool,
    /// The watchers of some launches set it if they write.
    flag: Option<Arc<Block>>,
    /// Of the block's bytes before a launch with no watcher.
    digest: Option<u128>,
    has_contents: bool,
}

pub fn is_proved(
    pointer: &Pointer,
    signature: &Signature,
    parameters: &Parameters,
    geometry: Geometry,
) -> bool {
    WITNESSES.into_iter().any(|place| {
        let words = parameters.terms(signature, geometry, place);
        pointer.writes_if.iter().any(|all| all.iter().all(|one: &Condition| one.holds(&words)))
    })
}

fn digest(range: DeviceRange, lane: &mut Lane) -> Result<u128> {
    let mut hasher = Xxh3::new();
    range
        .pieces(PIECE_BYTES)
        .try_for_each(|piece| lane.read(piece).map(|bytes| hasher.update(&bytes)))?;
    Ok(hasher.digest128())
}

impl Writes {
    /// A watcher of the block follows in this lane.
    pub fn flag_for_watcher(
        &mut self,
        memory: &Arc<Memory>,
        lane: &mut Lane,
    ) -> Result<Arc<Block>> {
        if let Some(flag) = &self.flag {
            return Ok(flag.clone());
        }
        let flag = memory.block(FLAG_BYTES, 0)?;
        lane.write(&[0; FLAG_BYTES], flag.range.start)?;
        Ok(self.flag.insert(flag).clone())
    }

    /// To be called with nothing pending, before a launch with no watcher.
    pub fn remember_bytes(&mut self, block: &Block, lane: &mut Lane) -> Result<()> {
        self.read_flag(lane)?;
        if self.is_sure || self.digest.is_some() {
            return Ok(());
        }
        if !self.has_contents {
            let filler = vec![FILLER; block.range.bytes.min(PIECE_BYTES)];
            block
                .range
                .pieces(PIECE_BYTES)
                .try_for_each(|piece| lane.write(&filler[..piece.bytes], piece.start))?;
            lane.flush()?;
        }
        self.digest = Some(digest(block.range, lane)?);
        Ok(())
    }

    /// [`Writes::take`] has to look at the block or at its flag, once the kernels that write it are done.
    pub fn is_in_doubt(&self) -> bool {
        !self.is_sure && (self.flag.is_some() || self.digest.is_some())
    }

    /// For an update, after which the block has its contents and counts as not written.
    pub fn take(&mut self, block: &Block, lane: &mut Lane) -> Result<bool> {
        self.read_flag(lane)?;
        let is_written = match self.digest {
            Some(before) if !self.is_sure => digest(block.range, lane)? != before,
            _ => self.is_sure,
        };
        *self = Writes { has_contents: true, ..Writes::default() };
        Ok(is_written)
    }

    fn read_flag(&mut self, lane: &mut Lane) -> Result<()> {
        if let Some(flag) = self.flag.take().filter(|_| !self.is_sure) {
            self.is_sure = lane.read(flag.range)? != [0; FLAG_BYTES];
        }
        Ok(())
    }
}
