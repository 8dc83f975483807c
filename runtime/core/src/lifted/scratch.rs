//! Gives a kernel its [`ScratchBlock`]s. Where they would be too large, the loop runs as several launches.

use super::Work;
use crate::coherence::Deferred;
use crate::launch::Argument;
use anyhow::Result;
use berth_abi::WARP;
use berth_abi::lifted::{COUNTS, ScratchBlock};

/// A launch's blocks take at most the first, or up to the second if it would otherwise have too few threads.
const BYTES: [usize; 2] = [512 << 20, 8 << 30];
const LEAST_THREADS: usize = 1 << 15;

pub struct Scratch {
    /// The most iterations of the outermost loop that one launch may run.
    pub outer: usize,
    pub arguments: Vec<Argument>,
}

/// Each iteration has so many `threads`.
pub fn allocate(
    deferred: &mut Deferred,
    work: &Work,
    blocks: &[ScratchBlock],
    threads: usize,
) -> Result<Scratch> {
    let bytes = |block: &ScratchBlock, outer: usize| {
        let iterations = outer * work.inner_iterations();
        let copies = match block.is_shared {
            true => iterations,
            false => (iterations * threads).next_multiple_of(WARP as usize),
        };
        copies.saturating_mul(block.bytes)
    };
    let all = work.words[COUNTS];
    let total = blocks.iter().map(|block| bytes(block, all)).fold(0, usize::saturating_add);
    let [usual, most] = BYTES.map(|limit| limit / total.div_ceil(all).max(1));
    let wanted = LEAST_THREADS.div_ceil(work.inner_iterations() * threads);
    // A reduction's result is that of one launch.
    let launches =
        if work.of.record_bytes > 0 { 1 } else { all.div_ceil(wanted.clamp(usual, most).max(1)) };
    let outer = all.div_ceil(launches);
    let allocate = |block: &ScratchBlock| {
        let bytes = bytes(block, outer);
        deferred.schedule.reclaim(bytes)?;
        let block = deferred.with_room(|deferred| deferred.device.memory.block(bytes, 0))?;
        Ok(Argument { value: block.range.start, block: Some(block) })
    };
    Ok(Scratch { outer, arguments: blocks.iter().map(allocate).collect::<Result<_>>()? })
}
